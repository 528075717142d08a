"""An additive Cox model and a blend as plain text."""

import numpy as np
import pandas as pd

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.fitting import AUTO
from pysurvtree.additive.solving import MOST_SMOOTH_TERMS
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.held_out import HeldOut
from pysurvtree.display.forest_text import how_scored
from pysurvtree.display.words import counted
from pysurvtree.estimator.model import FittedModel

Parts = tuple[str, pd.DataFrame | None, str]  # a heading, a table if there is one, and a note on it
MOST_TERMS_LISTED = 20


def _data_lines(model: FittedModel) -> list[str]:
    formula = model.schema.formula
    return [*([f"Formula: {formula.text}"] if formula else []), str(model.counts)]


def additive_method(model: FittedAdditive) -> str:
    penalty = model.settings["penalty"]
    terms = "linear and smooth terms" if model.settings["smooth"] else "linear terms"
    return f"{terms}, " + (
        "penalties learnt from the data" if penalty == AUTO else f"the ridge penalty {penalty:g}"
    )


def largest_terms(model: FittedAdditive) -> pd.DataFrame:
    """Each cause's, largest first."""
    table, n_predictors = model.table, len(model.spread)
    order = np.argsort(-model.spread.T, axis=1, kind="stable")[:, :MOST_TERMS_LISTED]
    return table.iloc[(order + n_predictors * np.arange(len(order))[:, None]).ravel()]


def additive_parts(model: FittedAdditive, rows: object) -> Parts:
    heading = [f"{model.name}: {additive_method(model)}", *_data_lines(model), ""]
    notes = [
        "spread is the standard deviation of a predictor's term in the log hazard. df is its effective number of",
        "parameters, of which smooth_df are spent on curvature. effect() gives hazard ratios with limits.",
    ]
    if len(model.spread) > MOST_TERMS_LISTED:
        notes.append(
            f"These are the largest {MOST_TERMS_LISTED} of {len(model.spread):,} terms. terms_ has them all."
        )
    if any(0 < np.isinf(of_cause).mean() < 1 for of_cause in model.penalties.T if len(of_cause)):
        notes.append(
            f"For each cause, only the {MOST_SMOOTH_TERMS} predictors that looked most curved have smooth parts."
        )
    return "\n".join(heading), largest_terms(model), "\n".join(notes)


def blend_parts(model: FittedBlend, rows: HeldOut | None) -> Parts:
    summary, forest, weight = model.summaries(rows)["blend"], model.grown, model.additive_weight
    is_learnt = model.settings["additive_weight"] == AUTO
    how = (
        "as given"
        if not is_learnt
        else "equal"
        if summary.scores is None
        else "learnt from held-out predictions"
    )
    lines = [
        f"{model.name}: {1 - weight:.2f} × forest + {weight:.2f} × additive Cox model, weights {how}",
        *_data_lines(model),
        f"Forest: {counted(len(forest.ensemble.members), 'tree')}, {forest.growth.description}; "
        f"leaves of at least {counted(forest.growth.limits.min_samples_leaf, 'row')}",
        f"Additive model: {additive_method(model.solved)}",
        "",
    ]
    if summary.scores is None:
        return "\n".join([*lines, f"There are no held-out scores. {summary.problem}"]), None, ""
    n_folds = min(model.settings["n_folds"], forest.sampler.n_clusters)
    folds = f"{n_folds} folds{' of whole clusters' * forest.sampler.is_clustered}"
    lines.append(
        f"Held out, on {counted(summary.n_rows, 'row')}: the forest out of bag, the additive model in {folds}"
    )
    notes = [
        how_scored(summary, model.counts.has_entry),
        *["ipa is the share of that score which the predictors remove."] * (not model.counts.has_entry),
        "These rows also chose the forest's settings and any learnt weights, so their scores are slightly optimistic.",
    ]
    return "\n".join(lines), model.score_table(rows), "\n".join(notes)

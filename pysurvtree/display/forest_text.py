"""A forest as plain text."""

import pandas as pd

from pysurvtree.display.words import counted
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary
from pysurvtree.kernels.growing.search import ALL_CUTS


def forest_parts(model: FittedForest, rows: OutOfBag | None) -> tuple[str, pd.DataFrame | None, str]:
    """The settings, the out-of-bag scores if there are any, and how those were computed."""
    bag = model.summary(rows)
    limits, formula = model.growth.limits, model.schema.formula
    cuts = "all cuts" if limits.n_cuts == ALL_CUTS else counted(limits.n_cuts, "random cut")
    lines = [
        f"{model.name}: {counted(len(model.ensemble.members), 'tree')}, {model.growth.description}",
        *([f"Formula: {formula.text}"] if formula else []),
        str(model.counts),
        f"Each tree: {model.sampler}; leaves of at least {counted(limits.min_samples_leaf, 'row')}",
        f"Each node: {counted(limits.max_features, 'predictor')}, {cuts}",
        *(
            [f"These settings are the best of {n_tried} tried, so the scores below are slightly optimistic."]
            if model.tuning is not None and (n_tried := len(model.tuning)) > 1
            else []
        ),
        "",
    ]
    lines.append(
        f"There are no out-of-bag scores. {bag.problem}"
        if bag.scores is None
        else f"Out of bag, on {counted(bag.n_rows, 'row')}"
    )
    return "\n".join(lines), bag.scores, how_scored(bag, model.counts.has_entry)


def how_scored(bag: OutOfBagSummary, has_entry: bool) -> str:
    few = " The clusters are few, so concordance pairs only rows of the same one." * bag.within_clusters
    if has_entry:
        return f"With entry times, concordance is Harrell's for each cause's hazard, and there is no Brier score.{few}"
    end = (
        "the end of follow-up"
        if bag.concordance_horizon is None
        else f"the horizon {bag.concordance_horizon:.4g}"
    )
    return (
        f"Concordance is up to {end}. The Brier score is averaged over the times 0 to {bag.horizon:.4g}.{few}"
    )

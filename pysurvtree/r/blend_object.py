"""Additive Cox models and blends as lists, each with the source code of a function that predicts."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.terms import FactorTerm
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.held_out import HeldOut
from pysurvtree.r.forest_object import DEFAULT_N_TIMES, forest_list, time_grid
from pysurvtree.r.objects import call_of
from pysurvtree.r.recipes import caution, predictors_recipe, source


def _term(model: FittedAdditive, feature: int) -> dict[str, Any]:
    """With its coefficients multiplied in, and a column for each cause."""
    term, coef = model.terms.terms[feature], model.hazards.coef[model.terms.columns_of(feature)]
    if isinstance(term, FactorTerm):
        return {"levels": term.effect(np.arange(len(term.shares), dtype=float), coef)}
    at_low, missing = term.effect(np.array([term.low, np.nan]), coef)
    slopes = term.rotation @ coef[: term.rotation.shape[1]]
    return {
        "low": term.low,
        "high": term.high,
        "bend": term.bend,
        "slopes": slopes,
        "intercept": at_low,
        "missing": missing,
    }


def _shared(model: FittedAdditive | FittedBlend, event_times: np.ndarray, function: str) -> dict[str, Any]:
    return {
        "call": call_of(model),
        "causes": np.array(model.causes, dtype=object),
        "time.interest": time_grid(event_times, DEFAULT_N_TIMES),
        "caution": caution(model),
        "predict.source": source(function),
    }


def additive_list(model: FittedAdditive, rows: object) -> dict[str, Any]:
    names, hazards = model.schema.encoding.names, model.hazards
    return {
        **_shared(model, hazards.time, "predict_additive"),
        "table": model.table.reset_index(),
        "terms": {name: _term(model, feature) for feature, name in enumerate(names)},
        "baseline": {"time": hazards.time, "log.jumps": hazards.log_jumps.T},
        "recipe": predictors_recipe(model, list(range(len(names)))),
    }


def blend_list(model: FittedBlend, rows: HeldOut | None) -> dict[str, Any]:
    held, is_scored = model.rows_from(rows), model.summaries(rows)["blend"].scores is not None
    return {
        **_shared(model, model.grown.ensemble.event_times, "predict_blend"),
        "weights": pd.Series({"forest": 1 - model.additive_weight, "additive": model.additive_weight}),
        "scores": model.score_table(rows).reset_index() if is_scored else None,
        "forest": forest_list(model.forest, held.forest),
        "additive": additive_list(model.additive, None),
    }

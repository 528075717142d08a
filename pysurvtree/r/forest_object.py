"""Forests as lists with randomForestSRC's field names and order of axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.dataset import Schema
from pysurvtree.engine.structure import Tree
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.pooling import ALL, FIRST, PooledEnsemble
from pysurvtree.r.objects import call_of
from pysurvtree.r.recipes import caution, predictors_recipe, source
from pysurvtree.r.thresholds import thresholds_for_r
from pysurvtree.r.values import Value

DEFAULT_N_TIMES = 150


def time_grid(event_times: Floats, ntime: Any) -> Floats:
    """`time.interest`: so many event times, evenly spaced by rank; or the last event time by each one given."""
    if np.size(ntime) > 1:
        places = np.maximum(np.searchsorted(event_times, ntime, side="right") - 1, 0)
    else:
        count = min(int(ntime or len(event_times)), len(event_times))
        places = np.linspace(1, len(event_times), count).round().astype(int) - 1
    return np.asarray(event_times[np.unique(places)])


def cause_names(schema: Schema, prefix: str = "event") -> list[str]:
    """As in the original, numbered causes are counted from 1, whatever their codes."""
    causes = enumerate(schema.coding.causes, 1)
    return [f"{prefix}.{cause if isinstance(cause, str) else number}" for number, cause in causes]


def predictions(
    schema: Schema,
    grid: Floats,
    curves: Callable[[Floats, bool], Floats],
    suffix: str = "",
) -> dict[str, Any]:
    """The fields of predictions. `curves` gives rows x causes x times of incidence or, if told so, of hazard."""
    cif, chf = curves(grid, False), curves(grid, True)
    fields: dict[str, Any] = {"predicted": chf[:, 0].sum(axis=1), "survival": 1 - cif[:, 0], "chf": chf[:, 0]}
    if len(schema.coding.causes) > 1:
        fields = {
            "predicted": Value(cif[:, :, :-1] @ np.diff(grid), {"dimnames": (None, cause_names(schema))}),
            "cif": Value(cif.swapaxes(1, 2), {"dimnames": (None, None, cause_names(schema, "CIF"))}),
            "chf": Value(chf.swapaxes(1, 2), {"dimnames": (None, None, cause_names(schema, "condCHF"))}),
        }
    return {name + suffix: value for name, value in fields.items()}


def out_of_bag_predictions(bag: OutOfBag, grid: Floats) -> dict[str, Any]:
    def curves(times: Floats, hazard: bool) -> Floats:
        return bag.data.in_users_order(bag.curves(times, hazard))

    return predictions(bag.training.data.schema, grid, curves, ".oob")


def by_cause(schema: Schema, values: Floats) -> Any:
    """A vector, or with competing risks a matrix."""
    return values[:, 0] if values.shape[1] == 1 else Value(values, {"dimnames": (None, cause_names(schema))})


def family(schema: Schema) -> str:
    return "surv-CR" if len(schema.coding.causes) > 1 else "surv"


def leaf_counts(model: FittedForest) -> Integers:
    return np.array([(len(member.nodes.feature) + 1) // 2 for member in model.ensemble.members])


def error_rates(schema: Schema, n_trees: int, errors: pd.DataFrame) -> Any:
    """Trees x causes, NA but for the numbers of trees in the index of `errors`."""
    return by_cause(schema, errors.reindex(range(1, n_trees + 1)).to_numpy(float))


def final_errors(model: FittedForest, rows: OutOfBag | None) -> pd.DataFrame:
    scores = model.summary(rows).scores
    errors = np.full(len(model.causes), np.nan) if scores is None else 1 - scores["concordance"].to_numpy()
    return pd.DataFrame([errors], [len(model.ensemble.members)])


def description(model: FittedForest, rows: OutOfBag | None, grid: Floats) -> dict[str, Any]:
    """The fields that say what was grown."""
    members, competes = model.ensemble.members, len(model.causes) > 1
    return {
        "call": call_of(model),
        "family": family(model.schema),
        "n": model.counts.n_rows,
        "ndead": model.counts.n_events,
        "ntree": len(members),
        "mtry": model.growth.limits.max_features,
        "nodesize": model.growth.limits.min_samples_leaf,
        "splitrule": "logrankCR"
        if competes and model.settings["criterion"] == "modified_gray"
        else "logrank",
        "nsplit": model.chosen["n_cuts"] or 0,
        "xvar.names": model.schema.encoding.names,
        "leaf.count": leaf_counts(model),
        "time.interest": grid,
        "err.rate": error_rates(model.schema, len(members), final_errors(model, rows)),
    }


def forest_list(model: FittedForest, rows: OutOfBag | None) -> dict[str, Any]:
    ensemble, schema = model.ensemble, model.schema
    grid = time_grid(ensemble.event_times, DEFAULT_N_TIMES)
    pooled = ensemble if isinstance(ensemble, PooledEnsemble) else None
    width = ensemble.n_causes + bool(pooled)
    values = None if rows is None else rows.training.data.values
    thresholds = thresholds_for_r(schema, [Tree(member.nodes) for member in ensemble.members], values)
    trees = tuple(
        {
            "variable": np.ma.masked_less(member.nodes.feature + 1, 1),
            "threshold": thresholds[number],
            "right": np.ma.masked_less(member.nodes.right + 1, 1),
            "missing.left": member.nodes.missing_left,
            "level.start": np.ma.masked_less(member.nodes.level_start, 0),
            "level.left": member.nodes.level_left,
            "jumps": {
                "node": np.repeat(np.arange(1, len(member.jumps.start)), np.diff(member.jumps.start)),
                "time": ensemble.event_times[member.jumps.slot // width],
                "cause": member.jumps.slot % width + 1,
                "cif": member.jumps.incidence,
                "chf": member.jumps.hazard,
            },
            **({"totals": pooled.totals[number]} if pooled else {}),
        }
        for number, member in enumerate(ensemble.members)
    )
    return {
        **description(model, rows, grid),
        **({} if rows is None else out_of_bag_predictions(model.rows_from(rows), grid)),
        "causes": np.array(model.causes, dtype=object),
        "recipe": predictors_recipe(model, list(range(len(schema.encoding.predictors)))),
        "forest": trees,
        **(
            {"pooled": {"time": pooled.event_times, "chf": pooled.overall[ALL], "cif": pooled.overall[FIRST]}}
            if pooled
            else {}
        ),
        "caution": caution(model),
        "predict.source": source("predict_forest"),
    }

"""What the R functions with the original packages' names call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pysurvtree.estimator.base import holding
from pysurvtree.r.named import cmprsk, mst, simulation
from pysurvtree.r.named.conventions import Result
from pysurvtree.r.named.forests import (
    concordance,
    depths,
    effects,
    fits,
    imputation,
    predictions,
    resampling,
    tuning,
)
from pysurvtree.r.named.forests.growing import GROWING
from pysurvtree.r.named.forests.leaves import OUTPUTS
from pysurvtree.r.values import Value
from pysurvtree.r_package.answers import WithModel

_OF_FORESTS = {
    "n_estimators": "ntree",
    "max_features": "mtry",
    "max_depth": "nodedepth",
    "n_cuts": "nsplit",
    "max_samples": "sampsize",
    "inbag": "samp",
    "cause_weights": "cause",
    "feature_weights": "xvar.wt",
}
_OF_MST = {
    "max_features": "mtry",
    "max_depth": "maxdepth",
    "min_samples_split": "minsplit",
    "min_samples_leaf": "minbucket",
    "min_events": "minevents",
    "n_cuts": "nCutPoints",
    "n_resamples": "B",
    "weights_data": "weights_data",
    "weights_test": "weights_test",
}


def _with_row_numbers(fit: Result) -> dict[str, Any]:
    """R restores the names of the rows that were kept."""
    return {**fit.described().data, "rows": None if fit["xvar"] is None else np.asarray(fit["xvar"].index)}


def rfsrc(anonymous: bool = False, **arguments: Any) -> WithModel:
    fit = fits.rfsrc(**arguments)
    if not anonymous:
        return WithModel(_with_row_numbers(fit), fit.model)
    forest = fit.model
    # Without the rows, the scores must be in the saved model.
    model = replace(forest.model_, scores=forest.model_.summary(forest.rows_))
    fields = _with_row_numbers(fit) | {"typical": fits.typical_values(forest.rows_.training.data)}
    return WithModel(fields, holding(forest, model, None))


def predict(**arguments: Any) -> dict[str, Any]:
    return _with_row_numbers(predictions.predict_rfsrc(**arguments)) | {"forest": None}


def tune(**arguments: Any) -> Any:
    found = tuning.tune(**arguments)
    fields = {"results": found.results, "optimal": found.optimal}
    return (
        fields
        if found.rf is None
        else WithModel(fields | {"rf": _with_row_numbers(found.rf)}, found.rf.model)
    )


def predict_crr(object: dict[str, Any], **arguments: Any) -> Value:
    return Value(cmprsk.predict_crr(Result(object), **arguments), {"class": "predict.crr"})


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "rfsrc": rfsrc,
    "predict": predict,
    "max.subtree": depths.max_subtree,
    "var.select": depths.var_select,
    "tune": tune,
    "tune.nodesize": tuning.tune_nodesize,
    "get.cindex": concordance.get_cindex,
    "get.tree": effects.tree_nodes,
    "partial": effects.partial,
    "subsample": resampling.subsample,
    "holdout.vimp": resampling.holdout_vimp,
    "impute": imputation.impute,
    "crr": cmprsk.crr,
    "predict.crr": predict_crr,
    "cuminc": cmprsk.cuminc,
    "timepoints": cmprsk.timepoints,
    "MST": mst.MST,
    "rmultime": simulation.rmultime,
}


def spellings(function: str) -> dict[str, str]:
    """R's name for each of Python's that a message may hold."""
    callables = (*FUNCTIONS.values(), fits.rfsrc, predictions.predict_rfsrc)
    names = [
        *GROWING,
        *OUTPUTS,
        *tuning.ARGUMENTS,
        *(name for own in callables for name in [own.__name__, *own.__annotations__]),
    ]
    dotted = {name: name.replace("_", ".") for name in names}
    return (
        dotted
        | {"random_state": "seed", "n_jobs": "rf.cores"}
        | (_OF_MST if function == "MST" else _OF_FORESTS)
    )

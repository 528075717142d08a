"""What the R functions for pysurvtree's own methods call."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

import pysurvtree as pst
from pysurvtree.errors import InputError
from pysurvtree.r.export import describe
from pysurvtree.r.named.conventions import refuse_others
from pysurvtree.r_package.answers import WithModel
from pysurvtree.r_package.audits import validate, validate_crr, validate_cuminc, validate_mst, validate_rfsrc
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree

_OF_THE_FIT = ("weights", "test", "censoring_time", "censoring_group")
_OF_THE_ORIGINALS = {"ntree": "n_estimators", "mtry": "max_features", "nodesize": "min_samples_leaf"}
_TABLES = (
    *("scores", "contrasts", "calibration", "calibration_groups", "net_benefit", "net_benefit_contrasts"),
    *("over_time", "observed", "groups", "trend", "membership"),
)


def _checked(name: str, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    known = inspect.signature(function).parameters
    refuse_others(name, arguments, known, known)
    return function(**arguments)


def _table(thing: Any) -> pd.DataFrame:
    """Labels of mixed types, such as a cause's number beside "all causes", become text."""
    table = describe(thing.to_frame() if isinstance(thing, pd.Series) else thing, False)
    return pd.DataFrame(table).reset_index(drop=True)


def _fitted(estimator: Any) -> WithModel:
    model = estimator.model_
    is_tree = isinstance(model, FittedTree | FittedGroups)
    fields = {
        "text": str(estimator).replace("which prune(", "which prune_tree(tree, "),
        "causes": np.array(model.causes, dtype=object),
        "party": describe(estimator, False) if is_tree else None,
    }
    return WithModel(fields, estimator)


def fit(
    estimator: str, formula: str, data: pd.DataFrame, drawn_seed: int, cores: int, **settings: Any
) -> WithModel:
    kind = getattr(pst, estimator)
    for name in settings.keys() & _OF_THE_ORIGINALS.keys():
        raise InputError(f"{estimator} has no {name}. Here that setting is {_OF_THE_ORIGINALS[name]}.")
    of_fit = {name: settings.pop(name) for name in _OF_THE_FIT if name in settings}
    defaults = {"random_state": drawn_seed, "n_jobs": cores}
    settings = {
        name: value for name, value in defaults.items() if name in inspect.signature(kind).parameters
    } | settings
    made = _checked(estimator, kind, settings)
    return _fitted(_checked(estimator, made.fit_formula, {"formula": formula, "data": data, **of_fit}))


def _method(model: Any, name: str, arguments: dict[str, Any]) -> Any:
    if not hasattr(type(model), name):
        raise InputError(f"This does not apply to a {model.model_.name}.")
    return _checked(name, getattr(model, name), arguments)


def refit(model: Any, name: str, **arguments: Any) -> WithModel:
    return _fitted(_method(model, name, arguments))


def table(model: Any, name: str, **arguments: Any) -> pd.DataFrame:
    return _table(_method(model, name, arguments))


def summary(model: Any, **others: Any) -> pd.DataFrame:
    refuse_others("summary", others, ())
    name = type(model).__name__
    if name in ("CompetingRisksForest", "CompetingRisksBlend"):
        return _table(model.oob_scores() if name == "CompetingRisksForest" else model.held_out_scores())
    if isinstance(model.model_, FittedTree | FittedGroups):
        return _table(model.table if isinstance(model.model_, FittedGroups) else model.nodes_)
    return _table(model.terms_ if name == "AdditiveCox" else model.summary())


def coefficients(model: Any, conf_level: float = 0.95) -> dict[str, Any]:
    """The `table`, and the `covariance` unless the limits rest on adjusted errors, which no covariance gives."""
    if not isinstance(model, pst.FineGray | pst.CauseSpecificCox):
        raise InputError(f"A {model.model_.name} has no table of coefficients. Use summary.")
    parts = model.models_.values() if isinstance(model, pst.CauseSpecificCox) else [model]
    is_adjusted = any(part.adjusted_errors_ for part in parts)
    covariance = None if is_adjusted else linalg.block_diag(*(part.covariance_ for part in parts))
    return {"table": _table(model.summary(conf_level)), "covariance": covariance}


def risk(model: Any, newdata: pd.DataFrame, times: Any, cause: Any, **others: Any) -> Any:
    refuse_others("predict", others, ("newdata", "times", "cause"))
    return np.asarray(model.predict_risk(newdata, times, cause))


def _assessment(result: Any) -> dict[str, Any]:
    tables = {name: _table(getattr(result, name)) for name in _TABLES if hasattr(result, name)}
    return {"text": repr(result), **tables, "notes": np.array(result.notes, dtype=object)}


def assess(**arguments: Any) -> dict[str, Any]:
    return _assessment(_checked("assess", pst.assess, arguments))


def cross_assess(**arguments: Any) -> dict[str, Any]:
    return _assessment(_checked("cross_assess", pst.cross_assess, arguments))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        fit,
        refit,
        table,
        summary,
        coefficients,
        risk,
        assess,
        cross_assess,
        validate,
        validate_crr,
        validate_cuminc,
        validate_mst,
        validate_rfsrc,
    )
}

"""The pieces that several kinds of model share, to and from the saved form.

Kernels check no bounds, so whatever they index with is checked here as it is read.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.formula.evaluate import require_known_functions
from pysurvtree.data.formula.model import Formula
from pysurvtree.data.formula.syntax import Call, Expression, deparse, parse
from pysurvtree.data.histories import Histories
from pysurvtree.data.observations import Observations
from pysurvtree.data.predictors import Encoding, Predictor
from pysurvtree.data.status import StatusCoding
from pysurvtree.data.surv import Surv
from pysurvtree.engine.growing import Growth
from pysurvtree.errors import InputError
from pysurvtree.kernels.growing.search import Limits
from pysurvtree.kernels.nodes import LEAF, Nodes, empty_nodes

Saved = dict[str, Any]


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit together")


def checked(array: Any, dtype: Any, *shape: int) -> np.ndarray:
    """A saved array, if it has this type and shape. A length of -1 may be anything."""
    fits = array.dtype == dtype and all(
        wanted in (-1, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    require(fits, "the arrays")
    return np.asarray(array)


class UnsavedFunction:
    """Stands for a function among a loaded model's settings, since no code is saved."""

    def __call__(self, times: Any) -> NoReturn:
        raise InputError(
            "A saved model holds no functions. Set time_varying or time_weights again before refitting."
        )

    def __repr__(self) -> str:
        return "<a function that was not saved>"


def save_setting(value: Any) -> Any:
    if callable(value):
        return {"function": None}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return {"items": [[key, save_setting(item)] for key, item in value.items()]}
    return (
        [save_setting(item) for item in value]
        if isinstance(value, list | tuple | np.ndarray | pd.Series | range)
        else value
    )


def read_setting(saved: Any) -> Any:
    if isinstance(saved, dict):
        return (
            UnsavedFunction()
            if "function" in saved
            else {key: read_setting(item) for key, item in saved["items"]}
        )
    return [read_setting(item) for item in saved] if isinstance(saved, list) else saved


def save_schema(schema: Schema) -> Saved:
    formula = schema.formula
    return {
        "formula": formula
        and {
            "text": formula.text,
            "outcome": deparse(formula.outcome),
            "terms": [[deparse(variable) for variable in term] for term in formula.terms],
            "cluster": formula.cluster and deparse(formula.cluster),
            "has_frailty": formula.has_frailty,
            "strata": [deparse(part) for part in formula.strata],
            "weights": formula.weights,
        },
        "predictors": [asdict(predictor) for predictor in schema.encoding.predictors],
        "by_name": schema.encoding.by_name,
        "status": asdict(schema.coding),
        "strata": schema.strata,
        "is_clustered": schema.is_clustered,
        "is_weighted": schema.is_weighted,
        "extra_columns": schema.extra_columns,
    }


def _expression(text: str) -> Expression:
    expression = parse(text)
    require_known_functions(expression)
    return expression


def _formula(saved: Saved) -> Formula:
    outcome = _expression(saved["outcome"])
    if not isinstance(outcome, Call):
        raise ValueError("the formula has no outcome")
    return Formula(
        str(saved["text"]),
        outcome,
        tuple(tuple(map(_expression, term)) for term in saved["terms"]),
        _expression(saved["cluster"]) if saved["cluster"] else None,
        bool(saved["has_frailty"]),
        tuple(map(_expression, saved["strata"])),
        saved["weights"],
    )


def read_schema(saved: Saved) -> Schema:
    predictors = tuple(
        Predictor(
            str(one["name"]),
            None if one["levels"] is None else tuple(map(str, one["levels"])),
            bool(one["ordered"]),
        )
        for one in saved["predictors"]
    )
    status = saved["status"]
    return Schema(
        _formula(saved["formula"]) if saved["formula"] else None,
        Encoding(predictors, bool(saved["by_name"])),
        StatusCoding(status["censored"], tuple(status["causes"]), bool(status["assumes_one_event"])),
        tuple(map(str, saved["strata"])),
        bool(saved["is_clustered"]),
        bool(saved["is_weighted"]),
        dict(saved["extra_columns"]),
    )


def save_growth(growth: Growth) -> Saved:
    return vars(growth) | {"limits": growth.limits._asdict()}


def read_growth(saved: Saved, schema: Schema) -> Growth:
    limits = Limits(**{name: kind(saved["limits"][name]) for name, kind in Limits.__annotations__.items()})
    sizes = (
        limits.max_features,
        limits.min_samples_leaf,
        limits.min_clusters,
        limits.n_cuts,
        saved["n_rows"],
    )
    require(
        min(sizes) >= 1 and limits.max_depth >= 0 and limits.max_features <= len(schema.encoding.predictors),
        "the limits",
    )
    return Growth(
        str(saved["description"]),
        limits,
        int(saved["n_rows"]),
        bool(saved["by_cluster"]),
        str(saved["reason"]),
    )


def read_nodes(saved: Saved, schema: Schema) -> Nodes:
    n_nodes = len(saved["feature"])
    nodes = Nodes._make(
        checked(saved[name], like.dtype, -1 if name == "level_left" else n_nodes)
        for name, like in empty_nodes(0, 0)._asdict().items()
    )
    is_split = nodes.feature != LEAF
    # In preorder, the branches that are still open come to an end at the last node, and no sooner.
    still_open = np.cumsum(2 * is_split - 1)
    require(n_nodes and still_open[-1] == -1 and (still_open[:-1] >= 0).all(), "the nodes")
    splits = np.flatnonzero(is_split)
    by_level = np.argsort(np.append(0, still_open[:-1]), kind="stable")
    next_on_level = np.empty(n_nodes, np.int64)
    next_on_level[by_level] = np.append(by_level[1:], -1)
    require(
        (nodes.right[splits] == next_on_level[splits]).all() and (nodes.right[~is_split] == LEAF).all(),
        "the nodes",
    )
    n_levels = np.array(
        [len(one.levels or ()) if one.is_nominal else -1 for one in schema.encoding.predictors]
    )
    require(
        (nodes.feature[splits] >= 0).all() and (nodes.feature < len(n_levels)).all(),
        "the splits and predictors",
    )
    needed, start = n_levels[nodes.feature[splits]], nodes.level_start[splits]
    require(
        np.where(needed < 0, start == -1, (start >= 0) & (start + needed <= len(nodes.level_left))).all(),
        "the splits and levels",
    )
    return nodes


def save_rows(data: Dataset) -> Saved:
    rows = data.rows
    return {
        "values": data.values,
        "time": rows.y.time,
        "entry": rows.y.entry,
        "status": rows.y.status,
        "weight": rows.weight,
        "cluster": rows.cluster,
        "cluster_labels": [label(one) for one in rows.cluster_labels],
        "stratum": rows.stratum,
        "histories": rows.histories and rows.histories._asdict(),
    }


def read_rows(saved: Saved, schema: Schema) -> Dataset:
    predictors, n_rows = schema.encoding.predictors, len(saved["time"])
    time, weight = (checked(saved[name], np.float64, n_rows) for name in ("time", "weight"))
    status, cluster, stratum = (
        checked(saved[name], np.int32, n_rows) for name in ("status", "cluster", "stratum")
    )
    entry = None if saved["entry"] is None else checked(saved["entry"], np.float64, n_rows)
    values = checked(saved["values"], np.float64, n_rows, len(predictors))
    require(
        np.isfinite(time + weight).all() and (weight > 0).all() and (entry is None or (entry < time).all()),
        "the rows",
    )
    for codes, end in (
        (status, len(schema.coding.causes) + 1),
        (cluster, 2**28),
        (stratum, max(len(schema.strata), 1)),
    ):
        require(((codes >= 0) & (codes < end)).all(), "the rows")
    for column, predictor in zip(values.T, predictors, strict=True):
        require(
            predictor.levels is None
            or np.isin(column[~np.isnan(column)], range(len(predictor.levels))).all(),
            "the rows and levels",
        )
    y = Surv.from_codes(time, entry, status, schema.coding)
    histories = None
    if chains := saved["histories"]:
        subject = checked(chains["subject"], np.int64, n_rows)
        require(((subject >= 0) & (subject < 2**28)).all(), "the rows")
        histories = Histories(
            subject, checked(chains["after_event"], np.bool_, n_rows), bool(chains["are_clusters"])
        )
    labels = list(saved["cluster_labels"])
    return Dataset(
        schema,
        Observations(
            y,
            weight,
            cluster,
            labels,
            stratum,
            schema.strata,
            schema.is_clustered,
            schema.is_weighted,
            bool((weight % 1).any()),
            histories,
        ),
        values,
    )

"""The pieces that several kinds of model share, to and from the saved form."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.fingerprint import Fingerprint
from pysurvtree.data.formula.evaluate import require_known_functions
from pysurvtree.data.formula.learning import LEARNING_FUNCTIONS
from pysurvtree.data.formula.model import Formula
from pysurvtree.data.formula.syntax import Call, Expression, deparse, parse, symbols
from pysurvtree.data.histories import Histories
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.predictors import Encoding, Predictor
from pysurvtree.data.status import StatusCoding
from pysurvtree.data.surv import Surv
from pysurvtree.engine.growing import Growth
from pysurvtree.estimator.model import UnsavedFunction
from pysurvtree.kernels.growing.search import Limits
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.storage.fields import (
    ANY,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    Saved,
    array,
    doubles,
    optional,
    plain,
    record,
    require,
    sequence,
)


def save_setting(value: Any) -> Any:
    if callable(value):
        return {"function": None}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return {"items": [[key, save_setting(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | set | np.ndarray | pd.Series | range):
        return [save_setting(item) for item in value]
    return value


def read_setting(saved: Any) -> Any:
    if isinstance(saved, dict) and "function" in saved:
        return UnsavedFunction()
    if isinstance(saved, dict):
        return {key: read_setting(item) for key, item in saved["items"]}
    return [read_setting(item) for item in saved] if isinstance(saved, list) else saved


def _expression(text: str) -> Expression:
    expression = parse(text)
    require_known_functions(expression, (*LEARNING_FUNCTIONS, "offset", "strata", "list"))
    return expression


EXPRESSION = Field(lambda saved, sizes: _expression(saved), deparse)
_FORMULA = record(
    Formula,
    text=TEXT,
    outcome=EXPRESSION,
    terms=sequence(sequence(EXPRESSION)),
    cluster=optional(EXPRESSION),
    has_frailty=FLAG,
    strata=sequence(EXPRESSION),
    weights=optional(TEXT),
    learnt=sequence(sequence(EXPRESSION)),
    adjusted=sequence(sequence(EXPRESSION)),
    treatment=optional(EXPRESSION),
    only_in_roles=sequence(sequence(EXPRESSION)),
)
_ENCODING = record(
    Encoding,
    predictors=sequence(record(Predictor, name=TEXT, levels=optional(sequence(TEXT)), ordered=FLAG)),
    by_name=FLAG,
)
FINGERPRINT = optional(record(Fingerprint, digest=TEXT, bits=sequence(INTEGER)))
_SCHEMA = record(
    dict,
    formula=optional(_FORMULA),
    status=record(StatusCoding, censored=ANY, causes=sequence(ANY), assumes_one_event=FLAG).kept_as("coding"),
    strata=sequence(TEXT),
    is_clustered=FLAG,
    is_weighted=FLAG,
    extra_columns=plain(dict),
    fingerprint=FINGERPRINT,
)
COUNTS = record(
    Counts,
    n_rows=INTEGER,
    n_events=INTEGER,
    n_clusters=optional(INTEGER),
    total_time=NUMBER,
    n_strata=INTEGER,
    status=TEXT,
    is_weighted=FLAG,
    has_entry=FLAG,
    left_out=plain(dict),
    has_sampling_weights=FLAG,
    has_recurrences=FLAG,
    predictors_change=FLAG,
)
_LIMITS = record(
    Limits,
    max_depth=INTEGER,
    max_features=INTEGER,
    min_samples_split=INTEGER,
    min_events=INTEGER,
    last_counted_status=INTEGER,
    min_samples_leaf=INTEGER,
    min_expected_events=NUMBER,
    min_clusters=INTEGER,
    n_cuts=INTEGER,
    random_cuts=FLAG,
)
PARTITION = record(
    dict,
    growth=record(Growth, description=TEXT, limits=_LIMITS, n_rows=INTEGER, by_cluster=FLAG, reason=TEXT),
    digest=TEXT,
)
NODES = record(
    Nodes,
    feature=array(np.int32, "nodes"),
    right=array(np.int32, "nodes"),
    threshold=doubles("nodes"),
    missing_left=array(np.bool_, "nodes"),
    level_start=array(np.int32, "nodes"),
    level_left=array(np.bool_, -1),
    statistic=doubles("nodes"),
)
_OUTCOME = record(
    SimpleNamespace, time=doubles("rows"), entry=optional(doubles("rows")), status=array(np.int32, "rows")
)
_OBSERVATIONS = record(
    dict,
    weight=doubles("rows"),
    cluster=array(np.int32, "rows"),
    cluster_labels=sequence(Field(TEXT.read, label), list),
    stratum=array(np.int32, "rows"),
    histories=optional(
        record(
            Histories, subject=array(np.int64, "rows"), after_event=array(np.bool_, "rows"), are_clusters=FLAG
        )
    ),
)


def save_schema(schema: Schema) -> Saved:
    return {**_SCHEMA.write(schema), **_ENCODING.write(schema.encoding)}


def read_schema(saved: Saved) -> Schema:
    schema = Schema(encoding=_ENCODING.read(saved, {}), **_SCHEMA.read(saved, {}))
    require(schema.formula is None or isinstance(schema.formula.outcome, Call), "the formula's parts")
    for written, form in schema.formula.learnt if schema.formula else ():
        require(isinstance(form, Call) and symbols(form) <= symbols(written), "the formula's parts")
    if formula := schema.formula:
        in_roles = {
            *formula.adjusted,
            *formula.only_in_roles,
            *[(formula.treatment,)] * bool(formula.treatment),
        }
        require(in_roles <= set(formula.terms), "the formula's parts")
        require(len(formula.variables) == len(schema.encoding.predictors), "the formula and the predictors")
    return schema


def read_partition(saved: Saved, schema: Schema) -> dict[str, Any]:
    """The fields that trees and forests share."""
    fields: dict[str, Any] = PARTITION.read(saved, {})
    limits, n_rows = fields["growth"].limits, fields["growth"].n_rows
    sizes = (limits.max_features, limits.min_samples_leaf, limits.min_clusters, limits.n_cuts, n_rows)
    require(
        min(sizes) >= 1 and limits.max_depth >= 0 and limits.max_features <= len(schema.encoding.predictors),
        "the limits",
    )
    return fields


def read_nodes(saved: Saved, schema: Schema) -> Nodes:
    nodes: Nodes = NODES.read(saved, {})
    n_nodes = len(nodes.feature)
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
    return {"values": data.values, **_OUTCOME.write(data.rows.y), **_OBSERVATIONS.write(data.rows)}


def read_rows(saved: Saved, schema: Schema) -> Dataset:
    predictors, sizes = schema.encoding.predictors, {"rows": len(saved["time"])}
    values, y = doubles("rows", len(predictors)).read(saved["values"], sizes), _OUTCOME.read(saved, sizes)
    rows = Observations(
        Surv.from_codes(y.time, y.entry, y.status, schema.coding),
        strata=schema.strata,
        is_clustered=schema.is_clustered,
        is_weighted=schema.is_weighted,
        has_sampling_weights=bool((saved["weight"] % 1).any()),
        **_OBSERVATIONS.read(saved, sizes),
    )
    require(np.isfinite(y.time + rows.weight).all() and (rows.weight > 0).all(), "the rows")
    require(y.entry is None or (y.entry < y.time).all(), "the rows")
    for codes, end in (
        (y.status, len(schema.coding.causes) + 1),
        (rows.cluster, 2**28),
        (rows.histories.subject if rows.histories else rows.cluster, 2**28),
        (rows.stratum, max(len(schema.strata), 1)),
    ):
        require(((codes >= 0) & (codes < end)).all(), "the rows")
    for column, predictor in zip(values.T, predictors, strict=True):
        require(
            predictor.levels is None
            or np.isin(column[~np.isnan(column)], range(len(predictor.levels))).all(),
            "the rows and levels",
        )
    return Dataset(schema, rows, values)

"""Counting the pairs that a risk score orders correctly."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.columns import as_column, as_numbers, refuse_rows, require_same_order
from pysurvtree.data.surv import Surv
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.kernels.prediction.concordance import sweep_pairs


def rows_with_predictions(predicted: Floats, n_rows: int) -> Flags:
    """A regression predicts nothing for a row with a missing predictor. It is scored, as it is fitted, on the rest."""
    if len(predicted) != n_rows:
        raise InputError(f"X has {len(predicted)} rows, but y has {n_rows}.")
    known = ~np.isnan(predicted.reshape(n_rows, -1)).any(axis=1)
    if not known.any():
        raise InputError("Every row has a missing predictor, so none can be scored.")
    if not known.all():
        message = f"{(~known).sum():,} of {n_rows:,} rows have no prediction, and were left out of the score."
        warnings.warn(message, PysurvtreeWarning, stacklevel=5)
    return np.asarray(known)


def read_risk(risk: Any, y: Surv, *columns: Any) -> Floats:
    require_same_order(risk, y, *columns)
    column = as_column(risk, "The risk", len(y))
    values = as_numbers(column, "The risk")
    refuse_rows(column, np.isnan(values), "The risk is missing")
    return values


class Side(NamedTuple):
    """The cases or the controls of some pairs. A case is compared with the controls of a lower key."""

    rows: Integers
    key: Integers
    weight: Floats


def ranks(risk: Floats) -> Integers:
    return np.unique(risk, return_inverse=True)[1]


def controls_of_each(cases: Side, controls: Side, rank: Integers, group: Codes | None = None) -> Floats:
    """Two rows: each case's weight of controls that rank lower, with ties as half, and of all its controls.

    With `group`, a case is compared only within its own.
    """
    case_keys, (rows, keys, weight) = cases.key, controls
    if group is not None:
        span = 2 * np.abs(np.concatenate([case_keys, keys])).max(initial=0) + 4
        of_case, of_control = (span * group[side.rows].astype(np.int64) for side in (cases, controls))
        case_keys, keys = of_case + case_keys, np.concatenate([of_control + keys, of_control + span // 2])
        rows, weight = np.tile(rows, 2), np.concatenate([weight, -weight])
    order = np.argsort(np.concatenate([case_keys, keys]), kind="stable")
    found = np.empty((2, len(case_keys)))
    sweep_pairs(order, rank[np.concatenate([cases.rows, rows])], weight, np.zeros(rank.max() + 2), found)
    return found


def count_pairs(cases: Side, controls: Side, rank: Integers, group: Codes | None = None) -> Floats:
    """The weight of the concordant pairs, and of all pairs."""
    return controls_of_each(cases, controls, rank, group) @ cases.weight


def with_twins_tied(
    count: Callable[[Codes | None], Floats], group: Codes | None, twins: Codes | None
) -> Floats:
    """What `count` gives within groups, if the pairs of rows with the same predictors count as ties.

    A model gives such twins one risk. Out of bag their risks differ, and against their outcomes: the row that fails
    is predicted from those that do not. Twins must be in one group.
    """
    found = count(group)
    if twins is not None:
        concordant, pairs = count(twins)
        found[0] += pairs / 2 - concordant
    return found


def twins_of(values: Floats, group: Codes | None) -> Codes | None:
    """Numbers the sets of rows that share their group and all their predictors. None if no two do."""
    columns = pd.DataFrame(values + 0.0).assign(group=0 if group is None else group)
    codes, distinct = pd.factorize(pd.util.hash_pandas_object(columns, index=False))
    return codes.astype(np.int32) if len(distinct) < len(values) else None


def share_concordant(concordant: float, comparable: float) -> float:
    if not comparable > 0:
        raise InputError("No pair of rows can be compared: there is no event that another row outlasts.")
    return float(concordant / comparable)

"""Counting the pairs that a risk score orders correctly."""

import warnings
from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats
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


def count_pairs(
    case_keys: Any,
    case_risk: Floats,
    case_weight: Floats,
    control_keys: Any,
    control_risk: Floats,
    control_weight: Floats,
    groups: tuple[Codes, Codes] | None = None,
) -> Floats:
    """The weight of the concordant pairs and of all pairs, when a case is compared with the controls of a lower key.

    With `groups`, of the cases and of the controls, it is compared only within its own.
    """
    if groups is not None:
        span = 2 * np.abs(np.concatenate([case_keys, control_keys])).max(initial=0) + 4
        of_case, of_control = (span * group.astype(np.int64) for group in groups)
        case_keys = of_case + case_keys
        control_keys = np.concatenate([of_control + control_keys, of_control + span // 2])
        control_risk = np.tile(control_risk, 2)
        control_weight = np.concatenate([control_weight, -control_weight])
    keys = np.concatenate([case_keys, control_keys])
    order = np.argsort(keys, kind="stable")
    distinct, rank = np.unique(np.concatenate([case_risk, control_risk]), return_inverse=True)
    weight = np.concatenate([case_weight, control_weight])
    return np.array(
        sweep_pairs(order < len(case_keys), rank[order], weight[order], np.zeros(len(distinct) + 1))
    )


def share_concordant(concordant: float, comparable: float) -> float:
    if not comparable > 0:
        raise InputError("No pair of rows can be compared: there is no event that another row outlasts.")
    return float(concordant / comparable)

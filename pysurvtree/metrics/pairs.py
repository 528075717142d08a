"""Counting the pairs that a risk score orders correctly."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column, as_numbers, refuse_rows
from pysurvtree.errors import InputError
from pysurvtree.kernels.concordance import sweep_pairs


def read_risk(risk: Any, n_rows: int) -> Floats:
    column = as_column(risk, "The risk", n_rows)
    values = as_numbers(column, "The risk")
    refuse_rows(column, np.isnan(values), "The risk is missing")
    return values


def count_pairs(
    case_keys: Any,
    case_risk: Floats,
    case_weight: Floats,
    pool_keys: Any,
    pool_risk: Floats,
    pool_weight: Floats,
) -> Floats:
    """The weight of the concordant pairs and of all pairs, when a case meets the entries with a lower key."""
    keys = np.concatenate([case_keys, pool_keys])
    order = np.argsort(keys, kind="stable")
    distinct, rank = np.unique(np.concatenate([case_risk, pool_risk]), return_inverse=True)
    weight = np.concatenate([case_weight, pool_weight])
    return np.array(
        sweep_pairs(order < len(case_keys), rank[order], weight[order], np.zeros(len(distinct) + 1))
    )


def share_concordant(counts: Floats) -> float:
    if not counts[1] > 0:
        raise InputError("No pair of rows can be compared: there is no event that another row outlasts.")
    return float(counts[0] / counts[1])

"""Recognising single rows and clusters by their contents."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from pysurvtree.data.observations import Observations

Hashes = NDArray[np.uint64]
# Rows are taken for the same patients if this many times as many recur as chance would give, and this surely.
_EXCESS, _CHANCE = 3.0, 1e-6


def row_hashes(*columns: Any) -> Hashes:
    """In single precision, which a number keeps through a text file."""
    with np.errstate(over="ignore"):
        singles = np.column_stack(columns).astype(np.float32) + np.float32(0)
    singles[np.isnan(singles)] = -np.inf
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(singles), index=False), np.uint64)


def cluster_hashes(hashes: Hashes, rows: Observations) -> Hashes:
    """Of each cluster's contents, whatever it is called and however its rows are sorted."""
    totals = np.zeros(rows.cluster.max() + 1, np.uint64)
    np.add.at(totals, rows.cluster, hashes)
    return totals


def count_seen(hashes: Hashes, seen: Hashes) -> int:
    """How many of the rows are in the fit; 0 if chance explains them, as it may with coarse values.

    Of the rows that the fit has just once, as many recur by chance as the fit's own pairs foretell (Good, 1953).
    """
    distinct, counts = np.unique(seen, return_counts=True)
    n_recurring = int(np.isin(distinct[counts == 1], hashes).sum())
    by_chance = 2 * (np.count_nonzero(counts == 2) + 0.5) * len(hashes) / len(seen)
    is_plain = n_recurring > _EXCESS * by_chance and stats.poisson.sf(n_recurring - 1, by_chance) < _CHANCE
    return min(int(np.isin(hashes, distinct).sum()), len(seen)) if is_plain else 0

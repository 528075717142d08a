"""Recognising rows that a model has seen, on which its predictions look better than they are."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.regression.problem import OnlyClusters
from pysurvtree.tree.fitted import FittedTree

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


class Overlap:
    """How some rows relate to those of a model's fit. A row is known by its time and its predictors."""

    def __init__(self, estimator: SurvivalEstimator[Any, Any], X: Any, rows: Observations) -> None:
        self.model, self.X, self.rows, kept = estimator.model_, X, rows, estimator.rows_
        kept = kept.training if isinstance(kept, OutOfBag) else kept
        self.fitted: Dataset | None = None if kept is None or isinstance(kept, OnlyClusters) else kept.data
        takes_missing = isinstance(self.model, FittedPartition)
        spare = self.model.spare_features if isinstance(self.model, FittedPartition) else ()
        self.values: Floats = self.model.schema.values(
            X, takes_missing and self.model.unknown_as_missing, spare=spare
        )
        self.is_usable: Flags = (rows.weight > 0) & (takes_missing | ~np.isnan(self.values).any(axis=1))
        self.hashes = row_hashes(rows.y.time, self.values)[self.is_usable]
        self.seen = None
        if self.fitted is not None:
            given = np.where(np.isnan(self.values).all(axis=0), np.nan, self.fitted.values)
            self.seen = row_hashes(self.fitted.rows.y.time, given)

    @property
    def is_whole_fit(self) -> bool:
        if self.seen is not None:
            return np.array_equal(np.sort(self.hashes), np.sort(self.seen))
        with suppress(InputError):
            if not self.model.schema.difference_from_fit(self._as_fitted()):
                return True
        return bool(self.model.counts.describe(self.rows.take(self.is_usable)))

    @property
    def is_test_sample(self) -> bool:
        """Whether they are those by which a tree's size was chosen."""
        if isinstance(self.model, FittedTree) and self.model.test_fingerprint:
            with suppress(InputError):
                return (
                    self.model.schema.fingerprint_of(self._as_fitted()).digest
                    == self.model.test_fingerprint.digest
                )
        return False

    def _as_fitted(self) -> Any:
        rows = self.rows
        cluster = np.array(rows.cluster_labels, object)[rows.cluster] if rows.is_clustered else None
        return self.X if self.model.schema.formula else {"X": self.X, "y": rows.y, "cluster": cluster}

    @property
    def n_seen(self) -> int:
        """How many of the rows are in the fit; 0 if chance explains them, as it may with coarse values.

        Of the rows that the fit has just once, as many recur by chance as the fit's own pairs foretell (Good, 1953).
        """
        if self.seen is None:
            return 0
        distinct, counts = np.unique(self.seen, return_counts=True)
        n_recurring = int(np.isin(distinct[counts == 1], self.hashes).sum())
        by_chance = 2 * (np.count_nonzero(counts == 2) + 0.5) * len(self.hashes) / len(self.seen)
        is_plain = (
            n_recurring > _EXCESS * by_chance and stats.poisson.sf(n_recurring - 1, by_chance) < _CHANCE
        )
        return int(np.isin(self.hashes, distinct).sum()) if is_plain else 0

    def places_in_fit(self) -> Integers | None:
        """For each usable row of the whole fit, its place there. None if they have other outcomes there."""
        if self.fitted is None or self.seen is None:
            return None
        sides = (self.rows.take(self.is_usable), self.hashes), (self.fitted.rows, self.seen)
        given, fitted = (
            np.lexsort(
                (
                    cluster_hashes(hashes + rows.y.status.astype(np.uint64), rows)[rows.cluster],
                    rows.weight,
                    rows.y.status,
                    hashes,
                )
            )
            for rows, hashes in sides
        )
        is_alike = np.array_equal(sides[0][0].y.status[given], self.fitted.rows.y.status[fitted])
        return fitted[np.argsort(given)] if is_alike else None

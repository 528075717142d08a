"""Recognising rows that a model has seen, on which its predictions look better than they are."""

from contextlib import suppress
from typing import Any

import numpy as np

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.data.row_hashes import cluster_hashes, count_seen, row_hashes
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.regression.problem import OnlyClusters
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree


class Overlap:
    """How some rows relate to those of a model's fit. A row is known by its time and its predictors."""

    def __init__(self, estimator: SurvivalEstimator[Any, Any], X: Any, rows: Observations) -> None:
        self.model, self.X, self.rows, kept = estimator.model_, X, rows, estimator.rows_
        kept = kept.training if isinstance(kept, OutOfBag) else kept
        self.fitted: Dataset | None = None if kept is None or isinstance(kept, OnlyClusters) else kept.data
        takes_missing = isinstance(self.model, FittedPartition | IncidenceModel)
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
        is_same = self.seen is not None and np.array_equal(np.sort(self.hashes), np.sort(self.seen))
        # Groups may have kept other rows than those that grew their tree, of which only the fingerprint tells.
        if is_same or (self.seen is not None and not isinstance(self.model, FittedGroups)):
            return is_same
        with suppress(InputError):
            if not self.model.schema.difference_from_fit(self._as_fitted()):
                return True
        return bool(self.model.counts.describe(self.rows.take(self.is_usable)))

    @property
    def is_test_sample(self) -> bool:
        """Whether they are those by which a tree's size was chosen."""
        tree = self.model.tree if isinstance(self.model, FittedGroups) else self.model
        if isinstance(tree, FittedTree) and tree.test_fingerprint:
            with suppress(InputError):
                return tree.schema.fingerprint_of(self._as_fitted()).digest == tree.test_fingerprint.digest
        return False

    def _as_fitted(self) -> Any:
        rows = self.rows
        cluster = np.array(rows.cluster_labels, object)[rows.cluster] if rows.is_clustered else None
        return self.X if self.model.schema.formula else {"X": self.X, "y": rows.y, "cluster": cluster}

    @property
    def n_seen(self) -> int:
        return 0 if self.seen is None else count_seen(self.hashes, self.seen)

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

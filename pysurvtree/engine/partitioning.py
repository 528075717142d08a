"""What trees and forests share as estimators: their checks of the input, and their size limits."""

import warnings
from itertools import compress
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.syntax import deparse
from pysurvtree.data.histories import plainly_chain
from pysurvtree.engine.growing import Growth, features_per_node
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.kernels.growing.search import ALL_CUTS, Limits

_ANY_DEPTH = 2**31
NO_ROWS = "This model was saved without its rows. Pass the data that it was fitted on as data=."


class PartitioningEstimator(SurvivalEstimator):
    """The base of trees and forests."""

    max_depth: int | None
    max_features: int | float | str | None
    min_samples_split: int
    min_samples_leaf: int | str
    n_cuts: int | str | None
    unknown_levels: str
    n_jobs: int | None
    progress: bool | None
    random_state: Any
    growth_: Growth
    rows_digest_: str  # only after loading

    @property
    def _unknown_as_missing(self) -> bool:
        return settings.one_of("unknown_levels", self.unknown_levels, ("error", "missing")) == "missing"

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.progress)

    def _values(self, X: Any) -> Floats:
        self._require_fitted()
        return self.schema_.values(X, self._unknown_as_missing, for_thresholds=True)

    @property
    def _training(self) -> Training | None:
        """The rows of the fit, unless the model was loaded without them."""
        raise NotImplementedError

    @property
    def _digest(self) -> str:
        return self.rows_digest_ if self._training is None else self._training.digest

    def _require_same_rows(self, training: Training) -> None:
        if training.digest != self._digest:
            raise InputError(
                f"This needs the {self.growth_.n_rows:,} rows that the model was fitted on, in any order. "
                f"These {len(training):,} rows differ from them."
            )

    def _check_input(self, data: Dataset) -> None:
        settings.one_of("unknown_levels", self.unknown_levels, ("error", "missing"))
        if not data.schema.encoding.predictors:
            raise InputError("There are no predictors to split on. Give at least one.")
        for term in data.schema.formula.terms if data.schema.formula else ():
            if len(term) > 1:
                names = [deparse(variable) for variable in term]
                raise InputError(
                    f"Trees find interactions by themselves, so {':'.join(names)} is not a predictor. "
                    f"Write {' + '.join(names)}, or I({' * '.join(names)}) for the product."
                )
        data.rows.require_events()
        _refuse_unnamed_subjects(data)
        if empty := list(compress(data.schema.encoding.names, np.isnan(data.values).all(axis=0).flat)):
            warnings.warn(
                f"There are no values of {listing(empty)} to split on.", PysurvtreeWarning, stacklevel=4
            )

    def _limits(
        self,
        data: Dataset,
        min_events: int,
        min_expected_events: float,
        min_clusters: int,
        last_counted_status: int,
        random_cuts: bool = False,
    ) -> Limits:
        return Limits(
            _ANY_DEPTH if self.max_depth is None else settings.whole_number("max_depth", self.max_depth, 0),
            features_per_node(self.max_features, data.values.shape[1]),
            settings.whole_number("min_samples_split", self.min_samples_split, 2),
            settings.whole_number("min_events", min_events, 0),
            last_counted_status,
            settings.whole_number("min_samples_leaf", self.min_samples_leaf, 1),
            settings.number("min_expected_events", min_expected_events, 0),
            settings.whole_number("min_clusters", min_clusters, 1),
            ALL_CUTS if self.n_cuts is None else settings.whole_number("n_cuts", self.n_cuts, 1),
            random_cuts,
        )


def _refuse_unnamed_subjects(data: Dataset) -> None:
    """Resampling would put a subject's rows on both sides, and noise would then look like signal."""
    rows = data.rows
    if rows.y.entry is None or rows.is_clustered:
        return
    if rows.histories or plainly_chain(rows.y.entry, rows.y.time, rows.y.event, data.values.T):
        raise InputError(
            "Many rows start where or just after others stop, so they are pieces of the same subjects, but no "
            "cluster is named. Add cluster(id) to the formula, or pass cluster=, with each row's subject. If every "
            "row really is another subject, give each row a cluster of its own."
        )

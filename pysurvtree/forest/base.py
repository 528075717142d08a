"""How a forest's settings and data become its trees."""

import contextlib
import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import column_named
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.engine.growing import Grower, Growth
from pysurvtree.engine.partitioning import NO_ROWS, PartitioningEstimator
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.forest.fitted import FittedForest, ForestData
from pysurvtree.forest.out_of_bag import NothingOutOfBagError, OutOfBag, OutOfBagSummary
from pysurvtree.forest.rule import forest_rule, read_cause_weights
from pysurvtree.forest.sampling import Sampler
from pysurvtree.forest.tuning import AUTO, PILOT_TREES, UNTUNED, Choice, Trials, grid, search


class BaseForest(PartitioningEstimator):
    """Fitting and tuning."""

    n_estimators: int
    criterion: str
    combine: str
    cause_weights: Any
    time_weights: Callable[[Floats], Any] | None
    bootstrap: bool
    max_samples: int | float | None
    chosen_: Choice
    tuning_: pd.DataFrame
    fitted_: FittedForest | None  # None if the model was loaded without its rows
    saved_summary_: OutOfBagSummary  # only after loading

    def fit(
        self,
        X: Any,
        y: Any,
        cluster: Any = None,
        strata: Any = None,
        sample_weight: Any = None,
        *,
        inbag: Any = None,
        censoring_time: Any = None,
    ) -> Self:
        """Grow the forest. It refuses `strata`.

        `inbag` is trees x rows of counts, in place of random samples. `censoring_time` is when each row
        would have been censored, if that is known: a row with a competing event is at risk until then.
        """
        self._forget_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        return self._fit(given.noting("censoring_time", censoring_time), inbag, censoring_time)

    def fit_formula(
        self,
        formula: str,
        data: pd.DataFrame,
        weights: Any = None,
        *,
        inbag: Any = None,
        censoring_time: Any = None,
    ) -> Self:
        """Fit from an R formula. `weights` and `censoring_time` are columns' names, or values."""
        self._forget_fit()
        given = Dataset.from_formula(formula, data, weights, not_predictor=censoring_time)
        return self._fit(
            given.noting("censoring_time", censoring_time),
            inbag,
            column_named(data, censoring_time) if isinstance(censoring_time, str) else censoring_time,
        )

    def _fit(self, given: Dataset, inbag: Any, censoring_time: Any) -> Self:
        self._check_input(given)
        data, entropy = ForestData.read(given, censoring_time), seed_sequence(self.random_state).entropy
        n_trees, cluster = settings.whole_number("n_estimators", self.n_estimators, 1), data.training.cluster
        if inbag is None:
            sampler = Sampler.read(cluster, self.bootstrap, self.max_samples)
        else:
            sampler = Sampler.following(
                inbag, (n_trees, data.n_given), data.source, cluster, self.bootstrap, self.max_samples
            )
        given_choice = {name: getattr(self, name) for name in UNTUNED}
        choice = {name: UNTUNED[name] if value == AUTO else value for name, value in given_choice.items()}
        if AUTO in (self.max_features, self.min_samples_leaf) and self.max_depth != 0:
            trials = self._trials(data, sampler, entropy, min(n_trees, PILOT_TREES))
            with contextlib.suppress(NothingOutOfBagError):
                choice = search(given_choice, len(data.training), data.training.data.values.shape[1], trials)
                self.tuning_ = trials.table
        self._adopt(data, sampler, entropy, choice)
        self.causes_, self.counts_ = list(given.rows.y.causes), data.counts
        self._keep_schema(given.schema)
        return self

    def _grower(self, data: ForestData, choice: Choice) -> Grower:
        training, causes = data.training, data.training.data.rows.y.causes
        limits = (
            copy.copy(self)
            .set_params(**choice)
            ._limits(training.data, 1, 0.0, 1, len(causes), random_cuts=True)
        )
        weights = read_cause_weights(self.cause_weights, causes)
        rule = forest_rule(
            self.criterion, choice["combine"], weights, self.time_weights, data.censoring_time, training
        )
        return Grower(training, rule, limits)

    def _trials(
        self, data: ForestData, sampler: Sampler, entropy: Any, n_trees: int, times: Any = None
    ) -> Trials:
        # All candidates see the same samples, so that chance does not decide between them.
        def pilot(choice: Choice) -> OutOfBag:
            grower = self._grower(data, choice)
            return FittedForest.grow(
                data, grower, sampler, entropy, n_trees, self._workers, "Tuning"
            ).out_of_bag

        return Trials(pilot, read_cause_weights(self.cause_weights, data.training.data.rows.y.causes), times)

    def _adopt(self, data: ForestData, sampler: Sampler, entropy: Any, choice: Choice) -> None:
        grower = self._grower(data, choice)
        self.fitted_ = forest = FittedForest.grow(
            data, grower, sampler, entropy, self.n_estimators, self._workers
        )
        self.ensemble_, self.growth_, self.sampler_, self.entropy_ = (
            forest.ensemble,
            Growth.of(grower),
            sampler,
            entropy,
        )
        self.chosen_ = choice | {"max_features": grower.limits.max_features}
        if self.max_depth != 0 and all(len(member.nodes.feature) == 1 for member in self.ensemble_.members):
            message = f"No tree split: no cut leaves min_samples_leaf={choice['min_samples_leaf']} rows on both sides."
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)

    def _regrown(
        self, choice: Choice, share: float, data: ForestData, seeds: np.random.SeedSequence
    ) -> FittedForest:
        """A like forest on other rows, in one thread. Each tree draws this share of the clusters."""
        sampler, entropy = (
            Sampler.read(data.training.cluster, self.bootstrap, share),
            int(seeds.generate_state(1, np.uint64)[0]),
        )
        return FittedForest.grow(
            data, self._grower(data, choice), sampler, entropy, self.n_estimators, Workers(1, False)
        )

    def _with(self, data: ForestData) -> FittedForest:
        return FittedForest(data, self.sampler_, self.entropy_, self.ensemble_, self._workers)

    @property
    def _training(self) -> Training | None:
        return None if self.fitted_ is None else self.fitted_.data.training

    def _forest(self, data: Any = None) -> FittedForest:
        """The forest with the rows of its fit: its own, or those of `data`."""
        self._require_fitted()
        if data is None:
            if self.fitted_ is None:
                raise InputError(NO_ROWS)
            return self.fitted_
        return self._with_rows(self.schema_.read(data), self.schema_.extra_values(data).get("censoring_time"))

    def _with_rows(self, given: Dataset, censoring_time: Any) -> FittedForest:
        rows = ForestData.read(given, censoring_time)
        self._require_same_rows(rows.training)
        return self._with(rows)

    def tune(
        self,
        min_samples_leaf: Any = None,
        max_features: Any = None,
        *,
        times: Any = None,
        n_estimators: int | None = None,
        data: Any = None,
    ) -> Self:
        """A copy, refitted with the pair of these settings that has the least out-of-bag Brier score.

        Unlike the search of "auto", it tries all pairs, on at most 200 trees. Its `tuning_` lists them.
        """
        rows = self._forest(data).data
        n_trees = (
            min(self.n_estimators, 200)
            if n_estimators is None
            else settings.whole_number("n_estimators", n_estimators, 1)
        )
        if self.sampler_.counts is not None and n_trees > self.n_estimators:
            raise InputError(f"The given in-bag counts serve only {self.n_estimators} trees.")
        trials = self._trials(rows, self.sampler_, self.entropy_, n_trees, times)
        candidates = grid(min_samples_leaf, max_features, len(rows.training), self.n_features_in_)
        best = min((self.chosen_ | candidate for candidate in candidates), key=trials.error)
        tuned: Self = copy.copy(self).set_params(**best)
        tuned._adopt(rows, self.sampler_, self.entropy_, best)
        tuned.tuning_ = trials.table
        return tuned

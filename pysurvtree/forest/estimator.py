"""The random forest for competing risks."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import column_named
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.data.surv import as_surv, cause_number
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.fitted import FittedForest, ForestData
from pysurvtree.forest.importance import ALL_CAUSES, noise_importance
from pysurvtree.forest.minimal_depth import MinimalDepth, minimal_depth
from pysurvtree.forest.out_of_bag import OutOfBagSummary
from pysurvtree.forest.rule import forest_rule, read_cause_weights
from pysurvtree.forest.sampling import Sampler
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.calibration import Calibration, calibration
from pysurvtree.metrics.scores import mean_concordance
from pysurvtree.nonparametric.steps import read_times
from pysurvtree.tree.growing import Grower, Growth
from pysurvtree.tree.partitioning import NO_ROWS, PartitioningEstimator
from pysurvtree.tree.structure import Tree
from pysurvtree.tree.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TUNED_LEAF_SIZES = (3, 5, 10, 20, 40, 80)


class CompetingRisksForest(PartitioningEstimator):
    """A random forest for competing risks; with one cause, a random survival forest.

    Trees are grown on whole clusters, so out-of-bag error is honest for clustered data.

    Parameters
    ----------
    criterion : "modified_gray" splits on the incidence of each cause, "logrank" on its hazard.
    combine : "chi2" adds the causes' statistics. "sum" adds their scores, as randomForestSRC does,
        and misses a predictor that raises one cause and lowers another.
    cause_weights : a list in the order of `causes_`, or a mapping from causes, in which others get 0.
    time_weights : a function from an array of times to their weights in the statistic.
    max_features : predictors tried at a node: "sqrt", None for all, a number or a share.
    n_cuts : random cuts tried per predictor, or None for all.
    bootstrap, max_samples : draw with replacement or not, and how many clusters: a share or a number.
        By default 0.632 of them without replacement, or as many as there are with it.
    max_depth, min_samples_split, min_samples_leaf : limits, in distinct rows.
    unknown_levels, n_jobs, progress, random_state : as for `ClusteredSurvivalTree`.

    Attributes
    ----------
    causes_ : the causes' labels, in the order of every axis of causes.
    oob_mortality_ : rows x causes of years lost, out of bag.

    Out-of-bag results need the rows of the fit. A model that was saved without them takes them as `data=`.
    """

    n_estimators: int
    criterion: str
    combine: str
    cause_weights: Any
    time_weights: Callable[[Floats], Any] | None
    bootstrap: bool
    max_samples: int | float | None
    tuning_: pd.DataFrame
    fitted_: FittedForest | None  # None if the model was loaded without its rows
    saved_summary_: OutOfBagSummary  # only after loading

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        criterion: str = "modified_gray",
        combine: str = "chi2",
        cause_weights: Any = None,
        time_weights: Callable[[Floats], Any] | None = None,
        max_features: int | float | str | None = "sqrt",
        min_samples_split: int = 2,
        min_samples_leaf: int = 10,
        max_depth: int | None = None,
        n_cuts: int | None = 10,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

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
        data = ForestData.read(given, censoring_time)
        self._grow(data, inbag, seed_sequence(self.random_state))
        if self.max_depth != 0 and all(len(member.nodes.feature) == 1 for member in self.ensemble_.members):
            message = (
                f"No tree split: no cut leaves min_samples_leaf={self.min_samples_leaf} rows on both sides."
            )
            warnings.warn(message, PysurvtreeWarning, stacklevel=3)
        self.causes_, self.counts_ = list(given.rows.y.causes), data.counts
        self._keep_schema(given.schema)
        return self

    def _grow(self, data: ForestData, inbag: Any, seeds: np.random.SeedSequence) -> FittedForest:
        training, n_trees = data.training, settings.whole_number("n_estimators", self.n_estimators, 1)
        limits = self._limits(training.data, 1, 0.0, 1, len(training.data.rows.y.causes), random_cuts=True)
        weights = read_cause_weights(self.cause_weights, training.data.rows.y.causes)
        rule = forest_rule(
            self.criterion, self.combine, weights, self.time_weights, data.censoring_time, training, limits
        )
        if inbag is None:
            sampler = Sampler.read(training.cluster, self.bootstrap, self.max_samples)
        else:
            sampler = Sampler.following(
                inbag,
                (n_trees, data.n_given),
                data.source,
                training.cluster,
                self.bootstrap,
                self.max_samples,
            )
        # A tree keeps two and a half doubles per event in its sample, and some two hundred besides.
        require_room((n_trees, 2 * int(training.data.rows.y.event.sum()) + 200), "Grow fewer trees.")
        grower = Grower(training, rule, limits)
        self.ensemble_ = Ensemble.grow(grower, sampler, seeds.spawn(n_trees), self._workers)
        self.growth_, self.sampler_, self.entropy_ = Growth.of(grower), sampler, seeds.entropy
        self.fitted_ = forest = self._with(data)
        return forest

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

    @property
    def _out_of_bag_summary(self) -> OutOfBagSummary:
        self._require_fitted()
        return self.saved_summary_ if self.fitted_ is None else self.fitted_.out_of_bag.summary

    def _curves(self, X: Any, times: Any, hazard: bool = False, by_cause: bool = True) -> Floats:
        values, times = self._values(X), read_times(times)
        return self.ensemble_.curves(
            values, times, self._workers, hazard=hazard, out_of_bag=False, by_cause=by_cause
        )

    def _oob_curves(self, times: Any, data: Any, hazard: bool = False, by_cause: bool = True) -> Floats:
        rows, times = self._forest(data).data, read_times(times)
        require_room((2, rows.n_given, len(self.causes_) if by_cause else 1, len(times)), FEWER_ROWS_OR_TIMES)
        values = rows.training.data.values
        return rows.in_users_order(
            self.ensemble_.curves(
                values, times, self._workers, hazard=hazard, out_of_bag=True, by_cause=by_cause
            )
        )

    def predict_cif(self, X: Any, times: Any) -> Floats:
        """Rows x causes x times of cumulative incidence."""
        return self._curves(X, times)

    def predict_cumulative_hazard(self, X: Any, times: Any) -> Floats:
        """Rows x causes x times of cause-specific cumulative hazard."""
        return self._curves(X, times, hazard=True)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Rows x times of the chance of no event of any cause."""
        return _complement(self._curves(X, times, by_cause=False))

    def predict_mortality(self, X: Any, tau: float | None = None) -> Floats:
        """Rows x causes of time lost: the incidence integrated to `tau`, by default the last observed time."""
        values = self._values(X)
        return self.ensemble_.years_lost(values, _read_tau(tau), self._workers, out_of_bag=False)

    def predict(self, X: Any) -> Floats:
        """Each row's time lost to all causes, weighted by `cause_weights`. Higher is worse."""
        return self.predict_mortality(X) @ read_cause_weights(self.cause_weights, tuple(self.causes_))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean over the causes, weighted by `cause_weights`, of Wolbers' concordance."""
        risks, causes = self.predict_mortality(X), tuple(self.causes_)
        return mean_concordance(
            as_surv(y), risks, causes, read_cause_weights(self.cause_weights, causes), sample_weight
        )

    def oob_cif(self, times: Any, data: Any = None) -> Floats:
        """`predict_cif` for the rows of the fit, out of bag. NaN for a row that every tree has seen."""
        return self._oob_curves(times, data)

    def oob_cumulative_hazard(self, times: Any, data: Any = None) -> Floats:
        return self._oob_curves(times, data, hazard=True)

    def oob_survival(self, times: Any, data: Any = None) -> Floats:
        return _complement(self._oob_curves(times, data, by_cause=False))

    def oob_mortality(self, tau: float | None = None, data: Any = None) -> Floats:
        forest = self._forest(data)
        values = forest.data.training.data.values
        return forest.data.in_users_order(
            forest.ensemble.years_lost(values, _read_tau(tau), self._workers, out_of_bag=True)
        )

    @property
    def oob_mortality_(self) -> Floats:
        return self._forest().data.in_users_order(self._forest().out_of_bag.years_lost)

    def oob_scores(self, times: Any = None, data: Any = None) -> pd.DataFrame:
        """Per cause, the out-of-bag concordance and integrated Brier score beside the null model's.

        By default the integral takes 20 equal steps to the 90th percentile of the observed times.
        """
        if times is not None or data is not None:
            return self._forest(data).out_of_bag.scores(times)
        summary = self._out_of_bag_summary
        if summary.scores is None:
            raise InputError(summary.problem)
        return summary.scores.copy()

    def oob_calibration(
        self, time: float, cause: Any = None, *, n_groups: int = 10, data: Any = None
    ) -> Calibration:
        """Out-of-bag against observed incidence at one time."""
        bag = self._forest(data).out_of_bag
        incidence = bag.ensemble.curves(
            bag.values, read_times(time), self._workers, hazard=False, out_of_bag=True
        )
        return calibration(
            bag.outcome.y,
            incidence[bag.is_scored],
            time,
            cause,
            n_groups=n_groups,
            weights=bag.outcome.weight,
        )

    def error_path(self, data: Any = None) -> pd.DataFrame:
        """One minus the out-of-bag concordance of each cause, as trees are added."""
        return self._forest(data).out_of_bag.error_path()

    def inbag_counts(self, tree: int, data: Any = None) -> Integers:
        """How often each row is in the sample of a tree, numbered from 0."""
        forest = self._forest(data)
        if settings.whole_number("tree", tree, 0) >= len(forest.ensemble.members):
            raise InputError(f"tree must be below the number of trees, {len(forest.ensemble.members)}.")
        return forest.inbag_counts(tree)

    def importance(
        self, method: str = "random", *, data: Any = None, random_state: Any = None
    ) -> pd.DataFrame:
        """Predictors x causes: the rise in out-of-bag error, one minus concordance, when a predictor is noise.

        At a split on it, a row goes to a "random" daughter, to the other one ("anti"), or by another
        row's value ("permutation"). The last column is the mean over all causes.
        """
        seeds = seed_sequence(self.random_state if random_state is None else random_state).spawn(1)[0]
        return noise_importance(self._forest(data).out_of_bag, method, seeds, self._workers)

    def minimal_depth(self) -> MinimalDepth:
        """Each predictor's mean depth of first split, and the threshold that noise would reach."""
        self._require_fitted()
        return minimal_depth(
            [Tree(member.nodes) for member in self.ensemble_.members], self.schema_.encoding.names
        )

    def select_variables(self, cause: Any = None, *, method: str = "random", data: Any = None) -> list[str]:
        """The predictors under the minimal-depth threshold with positive importance for a cause, or over all."""
        self._require_fitted()
        column = ALL_CAUSES if cause is None else self.causes_[cause_number(tuple(self.causes_), cause) - 1]
        importance = self.importance(method, data=data)[column]
        return [name for name in self.minimal_depth().selected if importance[name] > 0]

    def tune(
        self,
        min_samples_leaf: Sequence[int] = _TUNED_LEAF_SIZES,
        max_features: Sequence[Any] | None = None,
        *,
        times: Any = None,
        n_estimators: int | None = None,
        data: Any = None,
    ) -> Self:
        """A copy, refitted with the pair of these settings that has the least out-of-bag Brier score.

        Its `tuning_` lists all pairs. By default, √p, p/2 and p predictors are tried, on at most 200 trees.
        """
        forest, n_features = self._forest(data), self.n_features_in_
        if max_features is None:
            max_features = sorted({math.ceil(math.sqrt(n_features)), math.ceil(n_features / 2), n_features})
        counts = self.sampler_.counts
        inbag = None if counts is None else forest.data.in_users_order(counts.T.astype(float), 0).T
        if n_estimators is None:
            n_estimators = min(self.n_estimators, 200) if inbag is None else self.n_estimators
        weights = read_cause_weights(self.cause_weights, tuple(self.causes_))
        # All candidates see the same samples, so that chance does not decide between them.
        entropy = self.entropy_
        candidates = [
            {"min_samples_leaf": leaf, "max_features": tried}
            for leaf, tried in product(np.atleast_1d(min_samples_leaf).tolist(), max_features)
        ]
        if not candidates:
            raise InputError("tune needs at least one value of min_samples_leaf and of max_features.")
        errors = []
        for candidate in candidates:
            trial = (
                copy.copy(self)
                .set_params(n_estimators=n_estimators, **candidate)
                ._grow(forest.data, inbag, np.random.SeedSequence(entropy))
            )
            errors.append(np.average(trial.out_of_bag.scores(times)["integrated_brier"], weights=weights))
        tuned: Self = copy.copy(self).set_params(**candidates[int(np.argmin(errors))])
        tuned._grow(forest.data, inbag, np.random.SeedSequence(entropy))
        tuned.tuning_ = pd.DataFrame(candidates).assign(integrated_brier=errors)
        return tuned

    def plot(self, X: Any = None, *, data: Any = None) -> "Figure":
        """Draw the incidence of each cause for a few rows, or the spread of the out-of-bag curves."""
        from pysurvtree.display.forest_plots import plot_out_of_bag_incidence, plot_row_incidence

        if X is None:
            return plot_out_of_bag_incidence(self._forest(data).out_of_bag)
        settings.refuse_unused("data", data is not None, False, "beside X")
        values = self._values(X)
        return plot_row_incidence(
            self.ensemble_, values, getattr(X, "index", None), self.causes_, self._workers
        )

    def plot_error(self, ax: "Axes | None" = None, *, data: Any = None) -> "Axes":
        """Draw `error_path`."""
        from pysurvtree.display.forest_plots import plot_error_path

        return plot_error_path(self.error_path(data), ax)

    def summary(self) -> str:
        """The settings, the data and the out-of-bag scores, as text."""
        from pysurvtree.display.text import forest_text

        return forest_text(self)

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)


def _read_tau(tau: Any) -> float | None:
    return None if tau is None else settings.number("tau", tau, 0)


def _complement(incidence: Floats) -> Floats:
    return np.subtract(1.0, incidence[:, 0], out=incidence[:, 0])

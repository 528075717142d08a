"""The random forest for competing risks."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.predictors import column_named
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_time, read_times
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, SurvivalEstimator, holding
from pysurvtree.forest.dependence import PartialDependence, partial_dependence
from pysurvtree.forest.fitted import FittedForest, complement
from pysurvtree.forest.fitting import fit_forest, tune_forest
from pysurvtree.forest.importance import ALL_CAUSES, noise_importance
from pysurvtree.forest.minimal_depth import MinimalDepth, minimal_depth
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.subsampling import importance_limits
from pysurvtree.forest.tuning import Choice
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.by_cause import mean_concordance
from pysurvtree.metrics.calibration import Calibration, calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class CompetingRisksForest(SurvivalEstimator[FittedForest, OutOfBag]):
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
    max_depth, min_samples_split, min_samples_leaf : limits, in distinct rows. While `min_samples_leaf` or
        `max_features` is "auto", pilot forests choose whatever is "auto". Otherwise "auto" is 10 cuts, and "chi2".
    unknown_levels, n_jobs, progress, random_state : as for `ClusteredSurvivalTree`.

    Attributes
    ----------
    causes_ : the causes' labels, in the order of every axis of causes.
    chosen_ : the four settings that can be "auto", as the trees were grown with them.
    tuning_ : the settings that were tried, with their errors.
    horizon_ : the time up to which the out-of-bag concordance and the importance count events. None with entry times.
    oob_mortality_ : rows x causes of years lost, out of bag.

    Out-of-bag results need the rows of the fit. A model that was saved without them takes them as `data=`.
    """

    causes_ = FromModel[list[Any]]()
    chosen_ = FromModel[Choice]()

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        criterion: str = "modified_gray",
        combine: str = "auto",
        cause_weights: Any = None,
        time_weights: Callable[[Floats], Any] | None = None,
        max_features: int | float | str | None = "auto",
        min_samples_split: int = 2,
        min_samples_leaf: int | str = "auto",
        max_depth: int | None = None,
        n_cuts: int | str | None = "auto",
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
        chosen = self._start_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        given = given.noting("censoring_time", censoring_time)
        self.model_, self.rows_ = fit_forest(chosen, given, inbag, censoring_time)
        return self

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
        chosen = self._start_fit()
        given = Dataset.from_formula(formula, data, weights, not_predictor=censoring_time)
        values = column_named(data, censoring_time) if isinstance(censoring_time, str) else censoring_time
        self.model_, self.rows_ = fit_forest(
            chosen, given.noting("censoring_time", censoring_time), inbag, values
        )
        return self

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
        rows = self._out_of_bag(data).data
        return holding(
            self, *tune_forest(self.model_, rows, min_samples_leaf, max_features, times, n_estimators)
        )

    @property
    def tuning_(self) -> pd.DataFrame:
        if self.model_.tuning is None:
            raise AttributeError("This forest has no tuning_, because no settings were tried.")
        return self.model_.tuning

    def _out_of_bag(self, data: Any) -> OutOfBag:
        return self.model_.rows_from(self.rows_, data)

    def _oob_curves(self, times: Any, data: Any, hazard: bool = False, by_cause: bool = True) -> Floats:
        bag, times = self._out_of_bag(data), read_times(times)
        require_room(
            (2, bag.data.n_given, len(self.causes_) if by_cause else 1, len(times)), FEWER_ROWS_OR_TIMES
        )
        return bag.data.in_users_order(bag.curves(times, hazard, by_cause))

    def predict_cif(self, X: Any, times: Any) -> Floats:
        """Rows x causes x times of cumulative incidence."""
        self.model_.warn_of_fixed_values()
        return labelled(self.model_.curves(X, times), self.causes_)

    def predict_cumulative_hazard(self, X: Any, times: Any) -> Floats:
        """Rows x causes x times of cause-specific cumulative hazard. If events recur, it is their mean number."""
        return self.model_.curves(X, times, hazard=True)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Rows x times of the chance of no event of any cause."""
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times)

    def predict_mortality(self, X: Any, tau: float | None = None) -> Floats:
        """Rows x causes of time lost: the incidence integrated to `tau`, by default the last observed time."""
        return self.model_.time_lost(X, _read_tau(tau))

    def predict(self, X: Any) -> Floats:
        """Each row's time lost to all causes, weighted by `cause_weights`. Higher is worse."""
        return self.predict_mortality(X) @ self.model_.cause_weights

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean concordance of the causes, weighted by `cause_weights`.

        It is Wolbers', up to the horizon at which enough rows remain, or with entry times Harrell's.
        """
        y, causes = self.model_.schema.outcome(X, y, sample_weight), tuple(self.causes_)
        return mean_concordance(
            y, partial(self.model_.rankings, X), causes, self.model_.cause_weights, sample_weight
        )

    def oob_cif(self, times: Any, data: Any = None) -> Floats:
        """`predict_cif` for the rows of the fit, out of bag. NaN for a row that every tree has seen."""
        return labelled(self._oob_curves(times, data), self.causes_)

    def oob_cumulative_hazard(self, times: Any, data: Any = None) -> Floats:
        return self._oob_curves(times, data, hazard=True)

    def oob_survival(self, times: Any, data: Any = None) -> Floats:
        return complement(self._oob_curves(times, data, by_cause=False))

    def oob_mortality(self, tau: float | None = None, data: Any = None) -> Floats:
        bag = self._out_of_bag(data)
        return bag.data.in_users_order(
            bag.ensemble.years_lost(bag.values, _read_tau(tau), bag.workers, out_of_bag=True)
        )

    @property
    def oob_mortality_(self) -> Floats:
        return self.oob_mortality()

    @property
    def horizon_(self) -> float | None:
        return self.model_.summary(self.rows_).concordance_horizon

    def oob_scores(self, times: Any = None, data: Any = None) -> pd.DataFrame:
        """Per cause, the out-of-bag concordance and integrated Brier score beside the null model's.

        Concordance stops at `horizon_`.
        By default the integral takes 20 equal steps to the 90th percentile of the observed times.
        """
        if times is not None or data is not None:
            return self._out_of_bag(data).scores(times)
        summary = self.model_.summary(self.rows_)
        if summary.scores is None:
            raise InputError(summary.problem)
        return summary.scores.copy()

    def oob_calibration(
        self, time: float, cause: Any = None, *, n_groups: int = 10, data: Any = None
    ) -> Calibration:
        """Out-of-bag against observed incidence at one time."""
        bag = self._out_of_bag(data)
        return calibration(
            bag.outcome.y,
            labelled(bag.curves(read_times(time))[bag.is_scored], self.causes_),
            time,
            cause,
            n_groups=n_groups,
            cluster=bag.rows.cluster[bag.is_scored] if bag.rows.is_clustered else None,
            weights=bag.outcome.weight,
        )

    def error_path(self, data: Any = None) -> pd.DataFrame:
        """One minus the out-of-bag concordance of each cause, as trees are added."""
        return self._out_of_bag(data).error_path()

    def inbag_counts(self, tree: int, data: Any = None) -> Integers:
        """How often each row is in the sample of a tree, numbered from 0."""
        rows, n_trees = self._out_of_bag(data).data, len(self.model_.ensemble.members)
        if settings.whole_number("tree", tree, 0) >= n_trees:
            raise InputError(f"tree must be below the number of trees, {n_trees}.")
        return np.bincount(rows.source[self.model_.sample(tree, rows)], minlength=rows.n_given)

    def importance(
        self, method: str = "random", *, data: Any = None, random_state: Any = None
    ) -> pd.DataFrame:
        """Predictors x causes: the rise in out-of-bag error, one minus concordance, when a predictor is noise.

        At a split on it, a row goes to a "random" daughter, to the other one ("anti"), or by another
        row's value ("permutation"). The last column is the mean over all causes.
        """
        seeds = self.model_.seeds(random_state).spawn(1)[0]
        return noise_importance(self._out_of_bag(data), method, seeds, self.model_.workers)

    @property
    def feature_importances_(self) -> Floats:
        """For scikit-learn's selectors: the mean `importance` in the order of the predictors, and at least 0."""
        return np.maximum(
            self.importance().loc[self.model_.schema.encoding.names, ALL_CAUSES].to_numpy(), 0.0
        )

    def minimal_depth(self) -> MinimalDepth:
        """Each predictor's mean depth of first split, and the threshold that noise would reach."""
        return minimal_depth(
            [Tree(member.nodes) for member in self.model_.ensemble.members], self.model_.schema.encoding.names
        )

    def select_variables(self, cause: Any = None, *, method: str = "random", data: Any = None) -> list[str]:
        """The predictors under the minimal-depth threshold with positive importance for a cause, or over all."""
        column = ALL_CAUSES if cause is None else self.causes_[cause_number(tuple(self.causes_), cause) - 1]
        importance = self.importance(method, data=data)[column]
        return [name for name in self.minimal_depth().selected if importance[name] > 0]

    def importance_limits(
        self,
        method: str = "random",
        *,
        n_subsamples: int = 50,
        share: float = 0.2,
        conf_level: float = 0.95,
        data: Any = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """`importance` for each predictor and cause, with its standard error and confidence limits.

        They come from `n_subsamples` further forests, each on this `share` of the clusters.
        """
        estimate = self.importance(method, data=data, random_state=random_state)
        seeds = self.model_.seeds(random_state).spawn(2)[1]
        return importance_limits(
            self.model_,
            self._out_of_bag(data),
            estimate,
            method,
            settings.probability("share", share),
            settings.probability("conf_level", conf_level),
            seeds.spawn(settings.whole_number("n_subsamples", n_subsamples, 2)),
        )

    def partial_dependence(
        self,
        predictor: str,
        times: Any = None,
        *,
        tau: float | None = None,
        values: Any = None,
        data: Any = None,
    ) -> PartialDependence:
        """The rows' mean years lost, and incidence at `times`, when all are given each of a predictor's `values`.

        By default those are its levels or up to 20 quantiles. The mean is over the rows of the fit, with their
        weights, or equally over the predictors in `data`.
        """
        own = self._out_of_bag(None).training.data if data is None else None
        rows = self.model_.values(data) if own is None else own.values
        weights = np.ones(len(rows)) if own is None else own.rows.weight
        return partial_dependence(
            self.model_.ensemble,
            self.model_.schema,
            rows,
            weights,
            self.model_.place_of(predictor),
            times,
            _read_tau(tau),
            values,
            self.model_.workers,
        )

    def plot(self, X: Any = None, *, data: Any = None) -> "Figure":
        """Draw the incidence of each cause for a few rows, or the spread of the out-of-bag curves."""
        if X is None:
            return door.figure(self.model_, None, self._out_of_bag(data))
        settings.refuse_unused("data", data is not None, False, "beside X")
        return door.figure(self.model_, X, None)

    def plot_error(self, ax: "Axes | None" = None, *, data: Any = None) -> "Axes":
        """Draw `error_path`."""
        return door.axes(self._out_of_bag(data), ax)

    def report(self, data: Any = None) -> "Findings":
        """The results for a clinician's page or a script: it has `to_html(path)` and `to_json(path)`."""
        return cast("Findings", door.make("report", self.model_, self, data))

    def summary(self) -> str:
        """The settings, the data and the out-of-bag scores, as text."""
        return door.text(self.model_, self.rows_)


def _read_tau(tau: Any) -> float | None:
    return None if tau is None else read_time("tau", tau)

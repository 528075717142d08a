"""The random forest for competing risks."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.paths import Paths
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_time, read_times
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError, suggestion
from pysurvtree.forest.base import BaseForest
from pysurvtree.forest.dependence import PartialDependence, partial_dependence
from pysurvtree.forest.importance import ALL_CAUSES, noise_importance
from pysurvtree.forest.minimal_depth import MinimalDepth, minimal_depth
from pysurvtree.forest.out_of_bag import OutOfBagSummary
from pysurvtree.forest.rule import read_cause_weights
from pysurvtree.forest.subsampling import importance_limits
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.by_cause import mean_concordance
from pysurvtree.metrics.calibration import Calibration, calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class CompetingRisksForest(BaseForest):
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
        incidence = self._curves(X, times)
        self._warn_of_fixed_values()
        return labelled(incidence, self.causes_)

    def _risk(self, X: Any, times: Any, cause: int) -> Floats:
        return self.predict_cif(X, times)[:, cause - 1]

    def _along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        values, ensemble = self._values(X), self.ensemble_

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return ensemble.hazard_steps(values[rows], grid, self._workers)

        jump_times = ensemble.event_times if ensemble.n_causes > 1 else np.empty(0)
        return paths.predict(times, hazards, tuple(self.causes_), jump_times, lambda hazard: np.exp(-hazard))

    def predict_cumulative_hazard(self, X: Any, times: Any) -> Floats:
        """Rows x causes x times of cause-specific cumulative hazard. If events recur, it is their mean number."""
        return self._curves(X, times, hazard=True)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Rows x times of the chance of no event of any cause."""
        survival = _complement(self._curves(X, times, by_cause=False))
        self._warn_of_fixed_values()
        return survival

    def predict_mortality(self, X: Any, tau: float | None = None) -> Floats:
        """Rows x causes of time lost: the incidence integrated to `tau`, by default the last observed time."""
        values = self._values(X)
        return self.ensemble_.years_lost(values, _read_tau(tau), self._workers, out_of_bag=False)

    def predict(self, X: Any) -> Floats:
        """Each row's time lost to all causes, weighted by `cause_weights`. Higher is worse."""
        return self.predict_mortality(X) @ read_cause_weights(self.cause_weights, tuple(self.causes_))

    def _risks(self, X: Any, tau: float | None) -> Floats:
        values, risks = self._values(X), self.ensemble_.leaf_risks(tau, self.counts_.has_entry)
        return self.ensemble_.leaf_means(risks, values, self._workers, out_of_bag=False)

    def _ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self._risks(X, tau)[:, cause_number(tuple(self.causes_), cause) - 1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean concordance of the causes, weighted by `cause_weights`.

        It is Wolbers', up to the horizon at which enough rows remain, or with entry times Harrell's.
        """
        self._require_fitted()
        y, causes = self.schema_.outcome(X, y, sample_weight), tuple(self.causes_)
        cause_weights = read_cause_weights(self.cause_weights, causes)
        return mean_concordance(y, partial(self._risks, X), causes, cause_weights, sample_weight)

    def oob_cif(self, times: Any, data: Any = None) -> Floats:
        """`predict_cif` for the rows of the fit, out of bag. NaN for a row that every tree has seen."""
        return labelled(self._oob_curves(times, data), self.causes_)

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
        return self.oob_mortality()

    @property
    def horizon_(self) -> float | None:
        return self._out_of_bag_summary.concordance_horizon

    def oob_scores(self, times: Any = None, data: Any = None) -> pd.DataFrame:
        """Per cause, the out-of-bag concordance and integrated Brier score beside the null model's.

        Concordance stops at `horizon_`.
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
            labelled(incidence[bag.is_scored], self.causes_),
            time,
            cause,
            n_groups=n_groups,
            cluster=bag.rows.cluster[bag.is_scored] if bag.rows.is_clustered else None,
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

    @property
    def feature_importances_(self) -> Floats:
        """For scikit-learn's selectors: the mean `importance` in the order of the predictors, and at least 0."""
        return np.maximum(self.importance().loc[self.schema_.encoding.names, ALL_CAUSES].to_numpy(), 0.0)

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
        forest, estimate = self._forest(data), self.importance(method, data=data, random_state=random_state)
        if self.sampler_.counts is not None:
            raise InputError(
                "Subsamples need random samples for their trees, so this forest must not have inbag."
            )
        seeds = seed_sequence(self.random_state if random_state is None else random_state).spawn(2)[1]
        # The copy leaves this forest behind when the task goes to other machines.
        blank = clone(self)
        return importance_limits(
            forest,
            estimate,
            partial(blank._regrown, self.chosen_, self.sampler_.n_drawn / self.sampler_.n_clusters),
            method,
            settings.probability("share", share),
            settings.probability("conf_level", conf_level),
            seeds.spawn(settings.whole_number("n_subsamples", n_subsamples, 2)),
        )

    def _place_of(self, predictor: str) -> int:
        names = self.schema_.encoding.names
        if predictor not in names:
            raise InputError(
                f"The forest has no predictor {predictor!r}. {suggestion(str(predictor), names)}"
            )
        return names.index(predictor)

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
        self._require_fitted()
        own = self._forest().data.training.data if data is None else None
        rows = self._values(data) if own is None else own.values
        weights = np.ones(len(rows)) if own is None else own.rows.weight
        return partial_dependence(
            self.ensemble_,
            self.schema_,
            rows,
            weights,
            self._place_of(predictor),
            times,
            _read_tau(tau),
            values,
            self._workers,
        )

    def plot(self, X: Any = None, *, data: Any = None) -> "Figure":
        """Draw the incidence of each cause for a few rows, or the spread of the out-of-bag curves."""
        from pysurvtree.display.forest_plots import plot_out_of_bag_incidence, plot_row_incidence

        if X is None:
            return plot_out_of_bag_incidence(self._forest(data).out_of_bag, self.counts_)
        settings.refuse_unused("data", data is not None, False, "beside X")
        values = self._values(X)
        return plot_row_incidence(
            self.ensemble_, values, getattr(X, "index", None), self.causes_, self.counts_, self._workers
        )

    def plot_error(self, ax: "Axes | None" = None, *, data: Any = None) -> "Axes":
        """Draw `error_path`."""
        from pysurvtree.display.forest_plots import plot_error_path

        return plot_error_path(self.error_path(data), ax)

    def report(self, data: Any = None) -> "Findings":
        """The results for a clinician's page or a script: it has `to_html(path)` and `to_json(path)`."""
        from pysurvtree.display.findings import forest_findings

        return forest_findings(self, data)

    def summary(self) -> str:
        """The settings, the data and the out-of-bag scores, as text."""
        from pysurvtree.display.text import forest_text

        return forest_text(self)

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)


def _read_tau(tau: Any) -> float | None:
    return None if tau is None else read_time("tau", tau)


def _complement(incidence: Floats) -> Floats:
    return np.subtract(1.0, incidence[:, 0], out=incidence[:, 0])

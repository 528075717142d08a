"""The random forest for competing risks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.predictors import column_named
from pysurvtree.data.times import read_times
from pysurvtree.engine.incidence_estimator import IncidenceEstimator, read_tau
from pysurvtree.engine.incidence_model import complement
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, holding
from pysurvtree.forest.dependence import PartialDependence, partial_dependence
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.fitting import fit_forest, tune_forest
from pysurvtree.forest.importance import ALL_CAUSES, noise_importance
from pysurvtree.forest.minimal_depth import MinimalDepth, minimal_depth
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.selection import DEFAULT_LEVEL, p_values
from pysurvtree.forest.subsampling import importance_limits
from pysurvtree.forest.tuning import Choice
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.calibration import Calibration, calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class CompetingRisksForest(IncidenceEstimator[FittedForest, OutOfBag]):
    """A random forest for competing risks, which with one cause is a random survival forest.

    It predicts the cumulative incidence of every cause by averaging many trees, each grown on a random sample
    of the data and with a random choice of predictors at each node. It takes clusters, case weights and
    start-stop rows, but no strata. A row gets the mean over the trees of the Aalen-Johansen curves of its leaves. If
    rows entered late, the risk sets of those leaves are pooled first.

    The rows that are not in a tree's sample are *out of bag* for that tree. Predicting each row from only those
    trees estimates the prediction error without a test set. Samples consist of whole clusters, so that this
    estimate is honest for clustered data too.

    No fixed settings suit both strong and weak signals. So if `max_features` or `min_samples_leaf` is "auto",
    pilot forests of up to 40 trees choose all settings that are "auto", by the out-of-bag Brier score or, with
    entry times, the concordance. That can take as long again as growing 500 trees, and makes the
    out-of-bag scores slightly optimistic. To skip it, set both.

    Parameters
    ----------
    n_estimators : int, default 500
        The number of trees.
    criterion : {"modified_gray", "logrank"}, default "modified_gray"
        The splitting rule. "modified_gray" compares the cumulative incidence of each cause, and "logrank" its
        cause-specific hazard. With one cause they are the same. A competing event before entry is never seen,
        so with entry times and several causes only "logrank" is valid.
    combine : {"auto", "chi2", "sum"}, default "auto"
        How the causes' statistics are combined. "chi2" adds them. "sum" adds their signed scores before
        squaring, as R's randomForestSRC does. That is better at finding a predictor that acts on all causes in
        the same direction, but misses one that raises one cause and lowers another. Without pilot forests,
        "auto" is "chi2".
    cause_weights : array-like of shape (n_causes,) or dict, optional
        How much each cause counts in the splitting rule, the tuning, `predict` and `score`. Give a list in the
        order of `causes_`, or a dict such as `{"death": 1}`, in which causes that are left out get 0. By
        default each has the weight 1.
    time_weights : callable, optional
        How much each time counts in the splitting rule. The function takes an array of times, and returns a
        weight for each, or an array of causes × times. By default all times count equally.
    max_features : int or float or "sqrt" or "auto" or None, default "auto"
        How many of the p predictors are drawn at random and tried at a node: a number, a share of them, "sqrt"
        for √p rounded up, or None for all. If none of them can split the node, more are drawn. "auto" chooses
        among √p, 2√p and 4√p, up to p.
    min_samples_split : int, default 2
        The number of distinct rows that a node needs to be split.
    min_samples_leaf : int or "auto", default "auto"
        The least number of distinct rows in a leaf. Larger leaves give smoother predictions. "auto" chooses
        among 3, 5, 10, 20, 40, 80, 160 and 320, as far as they suit the number of rows and their weights.
    max_depth : int, optional
        The largest number of splits between the root and a leaf. By default there is no limit.
    n_cuts : int or "auto" or None, default "auto"
        How many random cut points are tried for each predictor, or None for all. "auto" chooses between 1 and
        10, and without pilot forests it is 10.
    bootstrap : bool, default False
        Whether each tree's sample is drawn with replacement.
    max_samples : int or float, optional
        The size of each tree's sample, as a number or a share of the clusters, or of the rows if there are no
        clusters. By default it is 0.632 of them without replacement, and as many as there are with it.
    unknown_levels : {"error", "missing"}, default "error"
        What happens at prediction to a level of a factor that the fit neither saw nor found among the column's
        categories. It is an error, or it is treated as a missing value.
    n_jobs : int or None, default -1
        The number of threads: -1 for all cores, and None for one. It never changes a result.
    progress : bool, optional
        Whether to show a progress bar. By default one is shown only on a terminal.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed of the samples, and of the predictors and cut points that are tried. By default each fit draws
        afresh.

    Attributes
    ----------
    causes_ : list
        The causes' labels, in the order of every axis of causes.
    chosen_ : dict
        The values of `max_features`, `min_samples_leaf`, `n_cuts` and `combine` that the trees were grown with,
        whether they were given or "auto". `max_features` is a number of predictors here.
    tuning_ : pandas.DataFrame
        One row for each combination of those four settings that the pilot forests or `tune` tried, with a
        column for each setting. The last column is the out-of-bag error: `integrated_brier`, or with entry
        times `discordance`, which is one minus the concordance. From pilot forests, it is an estimate of the
        whole forest's error. If no settings were tried, this attribute does not exist.
    horizon_ : float or None
        The time up to which the out-of-bag concordance and the importance count events, since later ones would
        get huge censoring weights. It is the median follow-up, kept between the median of the event times and
        the 90th percentile of all times. With entry times it is None, and all events count.
    oob_mortality_ : ndarray of shape (n_rows, n_causes)
        The result of `oob_mortality()`: the time that each row of the fit is predicted, out of bag, to lose to
        each cause by the last observed time.
    n_features_in_ : int
        The number of predictors.
    feature_names_in_ : ndarray of shape (n_predictors,)
        The predictors' names. After a fit on an array, whose columns have no names, this attribute does not
        exist.
    feature_importances_ : ndarray of shape (n_predictors,)
        The column `"all causes"` of `importance()` in the order of the predictors, with negative values set to
        0, for scikit-learn's selectors. It is computed anew each time that it is read.

    Notes
    -----
    Out-of-bag results need the rows of the fit. A model that was saved without them takes them as `data`, and
    cannot give `oob_mortality_` or `feature_importances_`.

    A setting that is changed after a fit, as by `set_params`, has no effect until the next fit. The exceptions
    are `n_jobs`, `progress` and `unknown_levels`, which take effect at once.

    References
    ----------
    Ishwaran, Gerds, Kogalur, Moore, Gange and Lau (2014). Random survival forests for competing risks.
    *Biostatistics* 15.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> forest = pst.CompetingRisksForest(100, random_state=1)
    >>> forest = forest.fit_formula("Surv(time, status) ~ age + bili + albumin + sex", pbc)
    >>> forest.predict_cif(pbc, times=[1000, 2000, 3000]).shape
    (418, 2, 3)
    >>> forest.oob_scores()[["events", "concordance", "integrated_brier"]].round(2)
           events  concordance  integrated_brier
    cause
    1          25         0.70              0.03
    2         161         0.79              0.12
    >>> forest.importance()[2].idxmax()  # the most important predictor of death
    'bili'
    """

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
        """Choose the settings that are "auto", and grow the forest.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The predictors. Text, logical and categorical columns are factors. Rows with missing values are
            kept, and each split learns where to send them.
        y : Surv
            The outcome, with one cause or several. A structured array in the layout of scikit-survival is
            accepted too.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster. By default the rows are independent. If subjects have several start-stop rows,
            name the subject here.
        strata : None
            A forest refuses strata. Use that column as a predictor instead.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts, and if any weight is fractional, all are sampling weights.
            Rows of weight zero are left out.
        inbag : array-like of shape (n_estimators, n_rows), optional
            How often each row is in each tree's sample, in place of random samples. All rows of a cluster must
            have the same count, and `bootstrap` and `max_samples` must keep their defaults.
        censoring_time : array-like of shape (n_rows,), optional
            The time at which each row would have been censored, if that is known. The modified Gray rule keeps
            a row with a competing event at risk: until this time, or by default throughout. It is refused with
            `criterion="logrank"` and with entry times.

        Returns
        -------
        self
            The fitted forest.
        """
        chosen = self._start_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight, censoring_time=censoring_time)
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
        """Choose the settings that are "auto" and grow the forest, from an R formula and a data frame.

        Parameters
        ----------
        formula : str
            The outcome and the predictors, with any `cluster()` term, as in
            `"Surv(time, status) ~ age + sex + cluster(id)"`. Interactions, `strata()` and `frailty()` are
            refused.
        data : data frame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights, as the name of a column or as one value for each row. Whole numbers are counts, and if
            any weight is fractional, all are sampling weights. Rows of weight zero are left out. Give a name if
            the weights will have to be read from another data frame, such as the `data` of a later call.
        inbag : array-like of shape (n_estimators, n_rows), optional
            How often each row is in each tree's sample, in place of random samples. All rows of a cluster must
            have the same count, and `bootstrap` and `max_samples` must keep their defaults.
        censoring_time : str or array-like of shape (n_rows,), optional
            The time at which each row would have been censored, if that is known, as the name of a column or as
            values. The modified Gray rule keeps a row with a competing event at risk: until this time, or by
            default throughout. It is refused with `criterion="logrank"` and with entry times.

        Returns
        -------
        self
            The fitted forest.
        """
        chosen = self._start_fit()
        given = Dataset.from_formula(
            formula, data, weights, not_predictor=censoring_time, censoring_time=censoring_time
        )
        values = column_named(data, censoring_time) if isinstance(censoring_time, str) else censoring_time
        self.model_, self.rows_ = fit_forest(chosen, given, inbag, values)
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
        """Search a grid of leaf sizes and predictors per node, and refit a copy of the forest with the best pair.

        Unlike the search for "auto" settings, which moves one setting at a time, this one tries all pairs. The
        best has the lowest out-of-bag integrated Brier score, or with entry times the highest concordance,
        averaged over the causes with `cause_weights`. All pairs are tried on the same samples, and `n_cuts` and
        `combine` stay as in `chosen_`.

        Parameters
        ----------
        min_samples_leaf : int or list of int, optional
            The least numbers of rows in a leaf to try. By default they are all that "auto" chooses among.
        max_features : int or float or "sqrt" or list, optional
            The numbers or shares of the predictors to try at a node. By default they are all that "auto"
            chooses among.
        times : array-like of shape (n_times,), optional
            The times over which the Brier score is averaged. By default they are 20 equal steps from 0 to the
            90th percentile of the observed times. They are refused with entry times.
        n_estimators : int, optional
            The number of trees in each trial. By default it is that of this forest, but at most 200. The copy
            always has as many trees as this forest.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        CompetingRisksForest
            The refitted copy, whose `tuning_` lists the pairs with their errors. This forest is not changed.
        """
        rows = self._out_of_bag(data).data
        return holding(
            self, *tune_forest(self.model_, rows, min_samples_leaf, max_features, times, n_estimators)
        )

    @property
    def tuning_(self) -> pd.DataFrame:
        """The settings that were tried, with their out-of-bag errors."""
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

    def predict_cumulative_hazard(self, X: Any, times: Any) -> Floats:
        """Predict the cause-specific cumulative hazard of every cause at each time.

        A row gets the mean over the trees of the Nelson-Aalen curves of its leaves. If rows entered late, the
        risk sets of those leaves are pooled first. If events recur, the result is their mean number.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
            The cumulative hazards, with the causes in the order of `causes_`.
        """
        return self.model_.cumulative_hazard(X, times)

    def oob_cif(self, times: Any, data: Any = None) -> Floats:
        """Predict the cumulative incidence of every cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The probability of an event of each cause by each time, with the causes in the order of `causes_`.
        """
        return labelled(self._oob_curves(times, data), self.causes_)

    def oob_cumulative_hazard(self, times: Any, data: Any = None) -> Floats:
        """Predict the cause-specific cumulative hazards for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
            The cumulative hazards, with the causes in the order of `causes_`. If events recur, they are their
            mean numbers.
        """
        return self._oob_curves(times, data, hazard=True)

    def oob_survival(self, times: Any, data: Any = None) -> Floats:
        """Predict the probability of no event of any cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            One minus the sum of the causes' cumulative incidences.
        """
        return complement(self._oob_curves(times, data, by_cause=False))

    def oob_mortality(self, tau: float | None = None, data: Any = None) -> Floats:
        """Predict the time lost to each cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        tau : float, optional
            The time up to which the incidence is integrated. By default it is the last observed time in the
            fit.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes)
            The cumulative incidence integrated up to `tau`, in the units of the data, with the causes in the
            order of `causes_`.
        """
        bag = self._out_of_bag(data)
        return bag.data.in_users_order(
            bag.ensemble.years_lost(bag.values, read_tau(tau), bag.workers, out_of_bag=True)
        )

    @property
    def oob_mortality_(self) -> Floats:
        """The result of `oob_mortality()`, the time lost out of bag by the last observed time."""
        return self.oob_mortality()

    @property
    def horizon_(self) -> float | None:
        """The time up to which the out-of-bag concordance counts events, or None with entry times."""
        return self.model_.summary(self.rows_).concordance_horizon

    def oob_scores(self, times: Any = None, data: Any = None) -> pd.DataFrame:
        """Estimate how well the forest predicts each cause, by the out-of-bag concordance and Brier score.

        The concordance is Wolbers', and counts events up to `horizon_`. With entry times it is Harrell's, and
        there is no Brier score, because censoring weights ignore delayed entry.

        Among few clusters, the one with the worst outcomes is predicted from better ones, and so seems to have
        the lowest risk. With under 10 effective clusters, the concordance therefore compares only rows of the
        same cluster, and the model without predictors also leaves out each row's own cluster.

        Parameters
        ----------
        times : array-like of shape (n_times,), optional
            The times over which the Brier score is averaged. By default they are 20 equal steps from 0 to the
            90th percentile of the observed times. They are refused with entry times.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`. With the default times they are not needed.

        Returns
        -------
        pandas.DataFrame
            One row for each cause, indexed by its label. It has the number of `events` among the scored rows,
            the `concordance`, for which higher is better, and the `integrated_brier` score, for which lower is
            better. `null_concordance` and `null_integrated_brier` are those of a model without predictors.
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
        """Compare the out-of-bag predictions of incidence with the observed incidence at one time.

        The rows are divided into groups at the quantiles of their predictions, as in `metrics.calibration`,
        with the clusters and weights of the fit. A forest with entry times is refused.

        Parameters
        ----------
        time : float
            The time of the predictions. It may not be past the end of follow-up.
        cause : label, optional
            The cause whose events are predicted. It may be left out if there is only one.
        n_groups : int, default 10
            The number of groups. Tied predictions stay together, so there can be fewer.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        Calibration
            The table of the groups, which can be plotted.
        """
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
        """Follow the out-of-bag error as trees are added, to see whether there are enough of them.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        pandas.DataFrame
            One minus the out-of-bag concordance, with a column for each cause. The index `n_trees` has up to 25
            numbers of trees, which are evenly spaced on a log scale and end with the whole forest.
        """
        return self._out_of_bag(data).error_path()

    def inbag_counts(self, tree: int, data: Any = None) -> Integers:
        """Count how often each row of the fit is in the sample of one tree.

        Parameters
        ----------
        tree : int
            The number of the tree, from 0.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The counts, in the order of the data of the fit, or of `data`.
            A row that is out of bag, or whose weight is zero,
            has 0.
        """
        rows, n_trees = self._out_of_bag(data).data, len(self.model_.ensemble.members)
        if settings.whole_number("tree", tree, 0) >= n_trees:
            raise InputError(f"tree must be below the number of trees, {n_trees}.")
        return np.bincount(rows.source[self.model_.sample(tree, rows)], minlength=rows.n_given)

    def importance(
        self, method: str = "random", *, data: Any = None, random_state: Any = None
    ) -> pd.DataFrame:
        """Measure the importance of each predictor by the rise in the out-of-bag error when it is turned into noise.

        The error is one minus the concordance of `oob_scores`. The trees are not grown again, but do not use
        the predictor's values when they predict. `importance_limits` adds confidence intervals.

        Parameters
        ----------
        method : {"random", "anti", "permutation"}, default "random"
            Where a row goes at a split on the predictor: to a child chosen at random, to the child that it does
            not belong to, or where another row's value would send it. With "permutation", a predictor that is
            constant within clusters is permuted between whole clusters.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the noise. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            One row for each predictor, indexed by its name, with the most important first. Each cause has a
            column under its label, and the last column, `"all causes"`, is their mean, weighted by their events.
            A value near or below 0 means that the forest does as well without the predictor.
            `pysurvtree.plot_importance` draws the table.
        """
        return self._importance(self._out_of_bag(data), method, random_state)

    def _importance(self, bag: OutOfBag, method: str, random_state: Any) -> pd.DataFrame:
        return noise_importance(bag, method, self.model_.seeds(random_state).spawn(1)[0])

    @property
    def feature_importances_(self) -> Floats:
        """The mean `importance()` in the order of the predictors and at least 0, for scikit-learn's selectors."""
        return np.maximum(
            self.importance().loc[self.model_.schema.encoding.names, ALL_CAUSES].to_numpy(), 0.0
        )

    def minimal_depth(self) -> MinimalDepth:
        """Find how near the root the trees first split on each predictor.

        Strong predictors tend to be split on early, so a low depth marks an important one. The measure uses
        only the shape of the trees, and is the same for all causes.

        Returns
        -------
        MinimalDepth
            Each predictor's mean depth of first split, and the threshold that a predictor of pure noise is
            expected to have.
        """
        return minimal_depth(
            [Tree(member.nodes) for member in self.model_.ensemble.members], self.model_.schema.encoding.names
        )

    def select_variables(
        self, cause: Any = None, *, method: str = "random", level: float = DEFAULT_LEVEL, data: Any = None
    ) -> list[str]:
        """Select the predictors that are more important than noise of their kind.

        They are those that `selection_table` marks as selected, and the arguments are as there.

        Parameters
        ----------
        cause : label, optional
            The cause whose importance counts. By default it is the mean over all causes.
        method : {"random", "anti", "permutation"}, default "random"
            The kind of `importance`.
        level : float, default 0.03
            The share of the noise predictors that may be selected.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them.

        Returns
        -------
        list of str
            The names of the selected predictors, from the strongest evidence to the weakest.
        """
        table = self.selection_table(cause, method=method, level=level, data=data)
        return list(table.index[table["selected"]])

    def selection_table(
        self, cause: Any = None, *, method: str = "random", level: float = DEFAULT_LEVEL, data: Any = None
    ) -> pd.DataFrame:
        """Compare each predictor's importance with that of permuted copies, which are known to be noise.

        Further forests with these settings are grown on the predictors together with the copies, ten at most at the
        default level. A predictor is compared with copies that offer about as many cuts, and that vary between
        clusters as it does. The `random_state` of the fit is used.

        The comparison is with noise that is independent of everything. So a predictor that only stands in for a
        correlated one can be selected too.

        Parameters
        ----------
        cause : label, optional
            The cause whose importance counts. By default it is the mean over all causes.
        method : {"random", "anti", "permutation"}, default "random"
            The kind of `importance`.
        level : float, default 0.03
            The share of the noise predictors that may be selected, from 0.001. A lower one needs more forests.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them.

        Returns
        -------
        pandas.DataFrame
            One row for each predictor, lowest `p_value` first. That is the share of the copies that are at least as
            important, and it is not adjusted for the number of predictors. It and the `importance` are medians over
            the further forests. A predictor is `selected` if its p-value is at most `level`, and its importance is
            positive.
        """
        column = ALL_CAUSES if cause is None else self.causes_[self.model_.place_of_cause(cause)]
        level = settings.number("level", settings.probability("level", level), 0.001)
        return p_values(
            self.model_, self._out_of_bag(data), column, method, level, self.model_.seeds(None).spawn(3)[2]
        )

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
        """Estimate the importance of each predictor with its standard error and confidence limits.

        Further forests with the same settings are grown on subsamples of the clusters, or of the rows if there
        are no clusters. The spread of their importance gives the variance, by the delete-d jackknife. The
        limits use the normal distribution, or with under 30 effective clusters Student's t. A forest is refused
        if it has under 10 effective clusters, or was fitted with `inbag`.

        Parameters
        ----------
        method : {"random", "anti", "permutation"}, default "random"
            Where a row goes at a split on the predictor: to a child chosen at random, to the child that it does
            not belong to, or where another row's value would send it.
        n_subsamples : int, default 50
            The number of further forests, at least 2.
        share : float, default 0.2
            The share of the clusters in each subsample.
        conf_level : float, default 0.95
            The level of the confidence limits.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the noise and of the further forests. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            One row for each `predictor` and `cause`, which form the index, with `"all causes"` among the
            causes. It has the `importance`, its `std_error`, and the limits `lower` and `upper`. The last three
            are NaN for a cause that has too few events in over a tenth of the subsamples.
            `pysurvtree.plot_importance` draws the table.

        References
        ----------
        Ishwaran and Lu (2019). Standard errors and confidence intervals for variable importance in random
        forest regression, classification, and survival. *Statistics in Medicine* 38.
        """
        bag = self._out_of_bag(data)
        estimate = self._importance(bag, method, random_state)
        seeds = self.model_.seeds(random_state).spawn(2)[1]
        return importance_limits(
            self.model_,
            bag,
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
        """Show how the predictions depend on one predictor, on average over the others.

        All rows are given the same value of the predictor, and their predictions are averaged. This is repeated
        for each of `values`. The other predictors keep their values, even those that were computed from the
        same column.

        Parameters
        ----------
        predictor : str
            The name of the predictor. After `fit_formula` it is the term, such as `"log(bili)"`.
        times : float or array-like of shape (n_times,), optional
            The times at which the cumulative incidence is wanted. By default only the time lost is computed.
        tau : float, optional
            The time up to which time lost is counted. By default it is the last observed time in the fit.
        values : array-like of shape (n_values,), optional
            The values to give the predictor. By default they are the levels or distinct values that the rows
            have. If a numeric predictor has more than 20, they are up to 20 quantiles from 2.5% to 97.5%.
        data : data frame or array-like of shape (n_rows, n_predictors), optional
            The predictors of the rows to average over, with equal weights. They need no outcome. By default the
            mean is over the rows of the fit, with their weights, so a model that was saved without its rows
            needs this argument.

        Returns
        -------
        PartialDependence
            The mean time lost to each cause, and its mean incidence at `times`, for each value.
        """
        own = self._out_of_bag(None).training.data if data is None else None
        return partial_dependence(self.model_, own, data, predictor, times, read_tau(tau), values)

    def plot(self, X: Any = None, *, data: Any = None) -> "Figure":
        """Draw the predicted incidence of a few rows, or the spread of the out-of-bag curves.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors), optional
            Up to 14 rows, each of which gets a curve. Without them, the plot shows the median and the middle
            80% of the out-of-bag predictions, beside the observed incidence.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`. It may not be given together with `X`.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, with a panel for each cause.
        """
        if X is None:
            return door.figure(self.model_, None, self._out_of_bag(data))
        settings.refuse_unused("data", data is not None, False, "beside X")
        return door.figure(self.model_, X, None)

    def plot_error(self, ax: "Axes | None" = None, *, data: Any = None) -> "Axes":
        """Draw `error_path`, the out-of-bag error of each cause against the number of trees.

        Once the curves are flat, more trees would gain little.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self._out_of_bag(data), ax)

    def report(self, data: Any = None, *, times: Any = None) -> "Findings":
        """Gather the results for a page that a clinician can read, or for a script.

        The report has the out-of-bag scores, the spread of the predicted curves, and the importance and minimal
        depth of the predictors. It holds no rows.
        [Reports](../reports.md#what-reports-and-plots-reveal) lists what it reveals.

        The report leads with the figures that `assess` gives out of bag.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        times : float or array-like of shape (n_times,), optional
            The times by which the predicted risks are judged. By default there is one, the horizon up to which
            enough rows remain, rounded down to two digits.

        Returns
        -------
        Findings
            The results. Its `to_html(path)` writes a page that needs no other file, and its `to_json(path)`
            writes them for other programs.
        """
        return cast("Findings", door.make("report", self.model_, self, data, times))

    def summary(self) -> str:
        """Describe the settings, the data and the out-of-bag scores.

        Returns
        -------
        str
            The text that printing the fitted forest shows.
        """
        return door.text(self.model_, self.rows_)

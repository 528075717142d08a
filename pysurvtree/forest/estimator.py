"""The random forest for competing risks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, cast

import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import column_named
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, holding
from pysurvtree.forest.fitting import fit_forest, tune_forest
from pysurvtree.forest.inspection_methods import InspectionMethods
from pysurvtree.forest.tuning import Choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class CompetingRisksForest(InspectionMethods):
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
    feature_weights : array-like of shape (n_predictors,) or dict, optional
        Each predictor's relative chance of being drawn at a node. One of weight 0 is never used. Give a list in the
        order of the predictors, or a dict such as `{"age": 5}`, in which those that are left out get 1. By default
        all have the same chance, which the threshold of `minimal_depth` assumes and `select_variables` requires.
    min_samples_split : int, default 2
        The number of distinct rows that a node needs to be split.
    count_repeats : bool, default False
        Whether a row counts towards `min_samples_split` as often as it was drawn, as in R's randomForestSRC.
    min_samples_leaf : int or "auto", default "auto"
        The least number of distinct rows in a leaf. Larger leaves give smoother predictions. "auto" chooses
        among 3, 5, 10, 20, 40, 80, 160 and 320, as far as they suit the number of rows and their weights.
    max_depth : int, optional
        The largest number of splits between the root and a leaf. By default there is no limit.
    n_cuts : int or "auto" or None, default "auto"
        How many random cut points are tried for each predictor, or None for all. "auto" chooses between 1 and
        10, and without pilot forests it is 10.
    distinct_cuts : bool, default False
        Whether random cuts are drawn as in R's randomForestSRC: among a node's distinct values, or for a factor among
        all subsets of its levels. By default up to 12 are the values of random rows, which is faster and tries rare
        values less often, and over 10 levels are cut in the order of their outcomes.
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
        feature_weights: Any = None,
        min_samples_split: int = 2,
        count_repeats: bool = False,
        min_samples_leaf: int | str = "auto",
        max_depth: int | None = None,
        n_cuts: int | str | None = "auto",
        distinct_cuts: bool = False,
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

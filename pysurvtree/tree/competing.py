"""The survival tree for competing risks."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.surv import cause_number, cause_numbers
from pysurvtree.data.times import read_time
from pysurvtree.engine.growing import SplitRule
from pysurvtree.estimator.base import FromModel
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.by_cause import mean_concordance
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Incidence, Prognosis
from pysurvtree.tree.prognostic import PrognosticTree
from pysurvtree.tree.split_rules import competing_rule


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedCompetingTree(FittedTree):
    name = "CompetingRisksTree"

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        y = data.rows.y
        y.require_clear_causes()
        causes, rho = cause_numbers(y.causes, chosen["cause"]), settings.number("rho", chosen["rho"])
        return competing_rule(criterion, chosen, causes, rho, data), Incidence(tuple(causes), rho)

    def meant_cause(self, cause: Any) -> Any:
        own = self.prognosis.causes
        return self.causes[own[0] - 1] if cause is None and len(own) == 1 else cause

    def incidence(self, X: Any, times: Any, strata: Any) -> Floats:
        return self.curves_at(X, times, strata, CauseCurve.at)

    def time_lost(self, X: Any, tau: float | None, strata: Any = None) -> Floats:
        horizon = self.last_time if tau is None else read_time("tau", tau)

        def area(curve: CauseCurve, end: Floats) -> Floats:
            return np.diff(curve.estimate, prepend=0.0) @ np.maximum(end - curve.time, 0)

        return self.curves_at(X, horizon, strata, area)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        incidence = self.curves_at(X, times, strata, CauseCurve.at)
        return incidence[:, cause_number(self.schema.coding.causes, cause) - 1]

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.time_lost(X, tau)[:, cause_number(self.schema.coding.causes, cause) - 1]

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        incidence = self.incidence(X, times, None)
        return {f"incidence_{label(cause)}": incidence[:, place] for place, cause in enumerate(self.causes)}


class CompetingRisksTree(PrognosticTree[FittedCompetingTree]):
    """A tree that separates rows by their cumulative incidence of one cause, or of several.

    It finds groups with different chances of an event when events of other causes can prevent it. It takes
    clusters and case weights, but no entry times. The events that its nodes and its size limits count are those
    of the chosen causes.

    A fit grows a large tree, choosing at each node the split with the largest test statistic. It then prunes
    the weakest branches one after another, and keeps the subtree that is estimated to do best on new data.
    Printing the fitted estimator shows that tree.

    The statistics assume independent rows. With clusters, each is therefore divided by the design effect of its
    split, the factor by which the correlation within clusters inflates it.

    Parameters
    ----------
    criterion : {"fine_gray", "gray"}, default "fine_gray"
        The test statistic by which splits are compared: the likelihood ratio of Fine and Gray's model, or
        Gray's test. Only "gray" takes strata or several causes.
    cause : label or list of labels, optional
        The cause whose incidence is compared, by its label in the data. It may be left out if there is only
        one. With "gray", a list grows the composite-event tree, whose test compares the incidences of all those
        causes at once.
    rho : float, default 0.0
        The power in the weight function of Gray's test, for `criterion="gray"`. A positive value gives more
        weight to early differences.
    selection : {"bootstrap", "test_sample", "cross_validation", "none"}, default "bootstrap"
        How the size is chosen. A subtree's goodness of split, G, is the sum of the statistics of its splits. It
        is too high on the rows that chose those splits, so it must be validated.

        - "bootstrap" subtracts a bootstrap estimate of the optimism.
        - "test_sample" computes G on the rows that the fit is given as `test`, or else on a third of the data
          that is held out. The tree is not refitted to all rows afterwards.
        - "cross_validation" averages G over the held-out folds of repeated 3-fold cross-validation.
        - "none" keeps the large tree.
    n_resamples : int, optional
        The number of bootstrap samples, by default 30, or of repeats of the cross-validation, by default 10.
    resample : {"auto", "cluster", "row"}, default "auto"
        Whether samples and folds are made of whole clusters or of single rows. Rows of a cluster are
        correlated, so "auto" draws clusters. With fewer than 10 effective clusters, however, there are too few
        different samples. It then draws rows. The effective number of clusters is (Σ size)² / Σ size².
    optimism : {"size", "alpha"}, default "size"
        How a bootstrap tree is matched to each subtree: by the number of splits, or by the complexity parameter
        α. The published procedure, which tends to subtract too much, is "alpha" with `resample="row"`.
    reversed_splits : {"count", "zero"}, default "count"
        What a split adds to G on a test sample or a held-out fold if its effect there has the opposite sign:
        its statistic, as in the published methods, or nothing. The composite test has no sign, and takes only
        "count".
    pruning : {"split_complexity", "segal"}, default "split_complexity"
        Which branch is pruned first: the one whose splits have the smallest mean statistic (LeBlanc and
        Crowley, 1993), or the one whose largest statistic is smallest (Segal, 1988).
    penalty : float or "log_n", optional
        What is subtracted from a subtree's validated G for each split, so that a larger penalty gives a smaller
        tree. By default it is 4 for one cause, and for several the 95th percentile of χ² on that many degrees
        of freedom. "log_n" is the number of chosen causes times the logarithm of the number of rows, or of
        those in the test sample if there is one.
    max_leaves : int, optional
        The most leaves that the tree may have. The size is chosen among the subtrees that are no larger.
    standard_errors : float, default 0
        Take the smallest subtree whose score is within this many standard errors of the highest. With 1, the tree
        is often far smaller, and predicts about as well.
    cuts : dict, optional
        The only thresholds at which some numeric predictors may be split, as in `{"age": [50, 65]}`. A row with
        the threshold's own value goes with the lower ones.
    cut_digits : int, optional
        The other numeric predictors are split only at numbers with this many significant digits, such as 0.13 or
        450 for 2. The search finds the best of those. A predictor that none of them would split, such as the years
        1991 to 1999, gets as many more digits as it needs.
    max_features : int or float or "sqrt", optional
        How many predictors are drawn at random and tried at a node: a number, a share of them, or "sqrt" for
        the square root of their number, rounded up. By default all are tried.
    max_depth : int or None, default 10
        The largest number of splits between the root and a leaf, or None for no limit.
    min_samples_split : int, default 20
        The number of rows that a node needs to be split. Rows count once each, whatever their weights.
    min_samples_leaf : int, default 7
        The number of rows that each child of a split needs.
    min_events : int, default 3
        The number of events of the chosen causes that a node needs to be split.
    min_expected_events : float, optional
        The number of events that each child must be expected to have if the split has no effect. The composite
        statistic is large for a small child that happens to have no events, so the default is 5 for several
        causes. For one it is 0.
    min_clusters : int, optional
        The number of clusters that each child needs. A few clusters say little about how much clusters differ
        by chance, so with under 50 effective clusters the default is a fifth of that effective number.
        Otherwise it is 1.
    n_cuts : int, optional
        An approximation for large data: only this many evenly spaced cut points of each predictor are tried. By
        default all are.
    unknown_levels : {"error", "missing"}, default "error"
        What happens at prediction to a level of a factor that the fit neither saw nor found among the column's
        categories. It is an error, or it is treated as a missing value.
    n_jobs : int or None, default -1
        The number of threads: -1 for all cores, and None for one. It never changes a result.
    progress : bool, optional
        Whether to show a progress bar. By default one is shown only on a terminal.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed of the resampling, and of the draws for `max_features`. The same number gives the same tree,
        whatever the order of the rows. By default each fit draws afresh.

    Attributes
    ----------
    causes_ : list
        The labels of all causes in the data, chosen or not, in the order of every axis of causes.
    criterion_ : str
        The criterion that was used.
    nodes_ : pandas.DataFrame
        One row for each node of the chosen tree, in preorder, which is the order in which they are printed.

        - `node` is its number, from 1 at the root, and `parent` is that of its parent. The root's `depth` is 0.
        - `feature` is the predictor that it is split on, and `statistic` is the statistic of the split.
        - A row goes to the left child if its value is at most `threshold`, or if its level is among
          `left_levels`. `missing_left` says whether a missing value does.
        - `n` and `events` are unweighted counts of its learning rows, the rows that grew the tree.
        - `risk` is the ratio of its observed to its expected events, printed as O/E.
        - `is_leaf` marks the leaves, in which the columns that describe a split are missing.
    n_leaves_ : int
        The number of leaves of the chosen tree.
    pruning_path_ : pandas.DataFrame
        One row for each of the nested subtrees, from the large tree to the root. It has the size `n_leaves`,
        the complexity parameter `alpha` at which pruning reaches the subtree, its goodness of split `G` on the
        learning rows, the estimate `G_validated` for new rows, and the `score`, which is that estimate less the
        penalty, with its `std_error`. By default the fit chooses the highest score. With `selection="none"`, the
        last three columns are NaN.
    kink_ : int
        The number of leaves at the kink that `plot_pruning` marks.
    n_features_in_ : int
        The number of predictors.
    feature_names_in_ : ndarray of shape (n_predictors,)
        The predictors' names. After a fit on an array, whose columns have no names, this attribute does not
        exist.
    feature_importances_ : ndarray of shape (n_predictors,)
        The result of `importance()` in the order of the predictors, with negative values set to 0, for
        scikit-learn's selectors. It is computed anew each time that it is read.

    Notes
    -----
    So that no setting is ignored unnoticed, one that could have no effect on the fit is an error.

    A setting that is changed after a fit, as by `set_params`, has no effect until the next fit. The exceptions
    are `n_jobs`, `progress` and `unknown_levels`, which take effect at once.

    References
    ----------
    Ibrahim and Kudus (2009). Decision tree for prognostic classification of multivariate survival data and
    competing risks.

    Fine and Gray (1999), *JASA* 94.

    Gray (1988), *Annals of Statistics* 16.

    LeBlanc and Crowley (1993). Survival trees by goodness of split. *JASA* 88.

    Segal (1988), *Biometrics* 44.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> tree = pst.CompetingRisksTree(cause=2, max_depth=2, random_state=1)
    >>> tree = tree.fit_formula("Surv(time, status) ~ age + bili + albumin", pbc)
    >>> tree.n_leaves_, tree.causes_
    (4, [1, 2])
    >>> tree.rules()[7]
    'bili > 1.9 and age > 43.0664'
    >>> tree.predict_risk(pbc[:2], times=[1826, 3652]).round(2)  # death within 5 and 10 years
    array([[0.72, 0.93],
           [0.15, 0.49]])
    """

    _model_type = FittedCompetingTree
    causes_ = FromModel[list[Any]]()

    def __init__(
        self,
        criterion: str = "fine_gray",
        *,
        cause: Any = None,
        rho: float = 0.0,
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "auto",
        optimism: str = "size",
        reversed_splits: str = "count",
        pruning: str = "split_complexity",
        penalty: float | str | None = None,
        max_leaves: int | None = None,
        standard_errors: float = 0,
        cuts: Any = None,
        cut_digits: int | None = None,
        max_features: int | float | str | None = None,
        max_depth: int | None = 10,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        min_events: int = 3,
        min_expected_events: float | None = None,
        min_clusters: int | None = None,
        n_cuts: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_cif(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the cumulative incidence of every cause at each time.

        A row gets the Aalen-Johansen curves of its leaf. With strata, they are the leaf's curves in the row's
        stratum. If no learning row of that stratum is in the leaf, the prediction is NaN, with a warning.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The probability of an event of each cause by each time, with the causes in the order of `causes_`.
        """
        return labelled(self.model_.incidence(X, times, strata), self.causes_)

    def predict_mortality(self, X: Any, tau: float | None = None, strata: Any = None) -> Floats:
        """Predict the time lost to each cause, which is its cumulative incidence integrated up to `tau`.

        It sums up a curve in one number, by which rows can be ranked.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        tau : float, optional
            The time up to which the incidence is integrated. By default it is the last observed time in the
            fit.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes)
            The expected time lost, in the units of the data, with the causes in the order of `causes_`.
        """
        return self.model_.time_lost(X, tau, strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Measure how well the tree ranks some rows, by Wolbers' concordance of their predicted time lost.

        Late in follow-up, the few rows that remain get huge censoring weights. So events and time lost are
        counted only up to a horizon, which is the median follow-up of these rows, kept between the median of
        their event times and the 90th percentile of all their times. On the rows of the fit, the result is
        optimistic.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The predictors of the rows to score. After `fit_formula`, it is a data frame with the columns that
            they are computed from.
        y : Surv
            The outcome of those rows.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`. They
            select each row's curve, and rows of different strata are still compared.

        Returns
        -------
        float
            The concordance, averaged over the tree's chosen causes: 1 for a perfect order, and about 0.5 for a
            random one.
        """
        risks_by, causes = partial(self.predict_mortality, X, strata=strata), tuple(self.causes_)
        is_chosen = np.isin(np.arange(1, len(causes) + 1), self.model_.prognosis.causes)
        y = self.model_.schema.outcome(X, y, sample_weight)
        return mean_concordance(y, risks_by, causes, is_chosen.astype(float), sample_weight)

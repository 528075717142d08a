"""The survival tree for clustered failure times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.engine.growing import SplitRule
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Prognosis, SingleEvent
from pysurvtree.tree.prognostic import PrognosticTree
from pysurvtree.tree.split_rules import choose_criterion, clustered_rule


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedClusteredTree(FittedTree):
    name = "ClusteredSurvivalTree"

    choose_criterion = staticmethod(choose_criterion)

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        data.rows.y.require_one_event_type()
        if data.rows.y.entry is None:
            settings.refuse_unused("min_at_risk", chosen["min_at_risk"], 10, "without entry times")
        rule = clustered_rule(criterion, chosen, data)
        return rule, SingleEvent(
            chosen["ties"] == "efron", settings.whole_number("min_at_risk", chosen["min_at_risk"], 0)
        )

    def survival(self, X: Any, times: Any, strata: Any) -> Floats:
        return self.curves_at(X, times, strata, SurvivalCurve.at)

    def mean_events(self, X: Any, times: Any, strata: Any) -> Floats:
        if not self.mean_curves:
            raise InputError(
                "No subject has an event after its first in the rows of the fit. Use predict_survival."
            )
        return self.curves_at(X, times, strata, lambda curve, at: curve.at(at)[0], self.mean_curves)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        cause_number(self.schema.coding.causes, cause)
        return 1 - self.curves_at(X, times, strata, SurvivalCurve.at)

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.relative_risk[self.leaves_of(X)]

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        leaves = self.leaves_of(X)

        def steps(curve: SurvivalCurve, grid: Floats) -> Floats:
            # Once the curve is at zero, whoever arrives in the leaf later has no better chance.
            survival = curve.at(grid)
            logs = np.log(np.maximum(survival, np.finfo(float).tiny))
            return np.where(survival > 0, -np.diff(logs, prepend=0.0), -logs)[None]

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return self._of_leaves(leaves[rows], stratum[rows], grid, steps, self.curves)

        return paths.predict(times, hazards, (True,), np.empty(0), lambda hazard: np.exp(-hazard))

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        means = {"mean_events": self.mean_events(X, times, None)} if self.mean_curves else {}
        return {"survival": self.survival(X, times, None)} | means


class ClusteredSurvivalTree(PrognosticTree[FittedClusteredTree]):
    """A survival tree whose splits allow for correlation between the rows of a cluster.

    It finds groups with different prognoses when failure times come in clusters, such as the eyes of a patient,
    the patients of a hospital or the recurrent events of a subject. It is for one kind of event, and takes
    strata, case weights and start-stop rows.

    A fit grows a large tree, choosing at each node the split with the largest test statistic. It then prunes
    the weakest branches one after another, and keeps the subtree that is estimated to do best on new data.
    Printing the fitted estimator shows that tree.

    Parameters
    ----------
    criterion : str, default "auto"
        The test statistic by which splits are compared. A robust statistic needs no model of the correlation,
        but does need many clusters. A frailty statistic measures effects within clusters.

        - "auto" is "frailty_score" with under 50 effective clusters, and otherwise "robust_logrank". It is also
          "robust_logrank" if no cluster can have more than one event. The effective number of clusters is (Σ
          size)² / Σ size².
        - "robust_logrank" is the robust score test of a Cox model.
        - "robust_wald" is the robust Wald test of a Cox model.
        - "frailty_score" is the score test of a Cox model with a gamma frailty.
        - "gamma_frailty" is the Wald test of that model. It refits the model at every cut point, and is the
          slowest.
        - "exp_frailty" is the score test of an exponential model with a gamma frailty, for hazards that are
          roughly constant.
        - "logrank" is the ordinary log-rank test, for independent rows.
        - "stratified_logrank" is the log-rank test stratified by cluster. It cannot split on a predictor that
          is constant within clusters.
    ties : {"efron", "breslow"}, default "efron"
        The approximation for tied event times in the two robust criteria, "frailty_score" and "gamma_frailty".
    information : {"reduced", "full"}, default "reduced"
        The information in the score test of "exp_frailty". The full information also allows for the estimation
        of the frailty's variance, as R's MST does. It can come near zero in a small node, and then inflates the
        statistic.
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
        different samples. It then draws rows, provided that the criterion is "frailty_score", "exp_frailty" or
        "stratified_logrank" and that no subject has several start-stop rows.
    optimism : {"size", "alpha"}, default "size"
        How a bootstrap tree is matched to each subtree: by the number of splits, or by the complexity parameter
        α. The published procedure, which tends to subtract too much, is "alpha" with `resample="row"`.
    reversed_splits : {"count", "zero"}, default "count"
        What a split adds to G on a test sample or a held-out fold if its effect there has the opposite sign:
        its statistic, as in the published methods, or nothing.
    pruning : {"split_complexity", "segal"}, default "split_complexity"
        Which branch is pruned first: the one whose splits have the smallest mean statistic (LeBlanc and
        Crowley, 1993), or the one whose largest statistic is smallest (Segal, 1988).
    penalty : float or "log_n", default 4
        What is subtracted from a subtree's validated G for each split, so that a larger penalty gives a smaller
        tree. The default is close to the 95th percentile of χ² on one degree of freedom. "log_n" is the
        logarithm of the number of rows, or of those in the test sample if there is one.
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
        The number of events that a node needs to be split.
    min_expected_events : float, optional
        The number of events that each child must be expected to have if the split has no effect. A robust
        statistic is large for a small child that happens to have no events, so the default is 5 for the two
        robust criteria, as it is for "frailty_score". For the others it is 0.
    min_clusters : int, optional
        The number of clusters that each child needs. A sandwich variance from few clusters is too small, so the
        default is 20 for "robust_wald". For the three frailty criteria with under 50 effective clusters, it is
        a fifth of that effective number. Otherwise it is 1.
    min_at_risk : int, default 10
        With entry times, a leaf can have almost nobody at risk at some times. Whenever it has fewer rows at
        risk than this, its curve borrows hazard from its ancestors. With 0, the curve is the plain Kaplan-Meier
        estimate.
    n_cuts : int, optional
        An approximation for large data: only this many evenly spaced cut points of each predictor are tried. By
        default all are.
    shortlist : int, optional
        An approximation for "robust_wald" and "gamma_frailty": the model is fitted only at this many cut points
        of each predictor, those that the robust score test ranks highest. By default it is fitted at all of
        them.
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
    criterion_ : str
        The criterion that was used, which is never "auto".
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
    Calhoun, Su, Nunn and Fan (2018). Constructing multivariate survival trees: the MST package for R. *Journal
    of Statistical Software* 83.

    Fan, Nunn and Su (2009). Multivariate exponential survival trees and their application to tooth prognosis.
    *Computational Statistics and Data Analysis* 53.

    LeBlanc and Crowley (1993). Survival trees by goodness of split. *JASA* 88.

    Segal (1988), *Biometrics* 44.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")  # one eye of each patient was treated
    >>> tree = pst.ClusteredSurvivalTree(random_state=1)
    >>> tree = tree.fit_formula("Surv(futime, status) ~ trt + age + risk + cluster(id)", eyes)
    >>> tree.criterion_
    'robust_logrank'
    >>> tree.rules()
    {3: 'trt = 0 and risk <= 9', 4: 'trt = 0 and risk > 9', 5: 'trt = 1'}
    >>> tree.predict_survival(eyes[:2], times=[24, 48]).round(2)
    array([[0.81, 0.71],
           [0.72, 0.6 ]])
    """

    _model_type = FittedClusteredTree

    def __init__(
        self,
        criterion: str = "auto",
        *,
        ties: str = "efron",
        information: str = "reduced",
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "auto",
        optimism: str = "size",
        reversed_splits: str = "count",
        pruning: str = "split_complexity",
        penalty: float | str = 4,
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
        min_at_risk: int = 10,
        n_cuts: int | None = None,
        shortlist: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the probability of being free of the event at each time.

        A row gets the Kaplan-Meier curve of its leaf, which with entry times may borrow hazard as `min_at_risk`
        says. If events recur, the curve is for the first. With strata, it is the leaf's curve in the row's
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
        ndarray of shape (n_rows, n_times)
            The survival probability of each row at each time.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times, strata)

    def predict_mean_events(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the mean number of recurrent events by each time.

        A row gets the curve of its leaf in its stratum, as `mean_cumulative` estimates it, except that a leaf
        with few rows at risk borrows hazard as `min_at_risk` says. Some subject in the fit must have had an
        event after its first.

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
        ndarray of shape (n_rows, n_times)
            The mean number of events for each row by each time.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.mean_events(X, times, strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Measure how well the tree ranks some rows, by Harrell's concordance of `predict`.

        With strata, only rows of the same stratum are compared. On the rows of the fit, the result is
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
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`.

        Returns
        -------
        float
            The concordance: 1 for a perfect order, and about 0.5 for a random one.
        """
        risk = self.predict(X)
        stratum = self.model_.schema.stratum_numbers(X, strata, len(risk))
        return harrell_concordance(
            self.model_.schema.outcome(X, y, sample_weight), risk, strata=stratum, weights=sample_weight
        )

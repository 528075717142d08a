"""The blend of a forest and an additive Cox model."""

from typing import TYPE_CHECKING, Any, Self, cast

import pandas as pd

from pysurvtree.additive.estimator import AdditiveCox
from pysurvtree.additive.fitted import AdditiveRows
from pysurvtree.arrays import Floats
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.fitting import fit_blend
from pysurvtree.blend.held_out import HeldOut
from pysurvtree.blend.importance import permutation_importance
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.times import read_times
from pysurvtree.engine.incidence_estimator import IncidenceEstimator, read_tau
from pysurvtree.estimator import door
from pysurvtree.estimator.base import holding
from pysurvtree.forest.dependence import PartialDependence, partial_dependence
from pysurvtree.forest.estimator import CompetingRisksForest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class CompetingRisksBlend(IncidenceEstimator[FittedBlend, HeldOut]):
    """The weighted mean of a forest and an additive Cox model, for prediction whatever the shape of the truth.

    The additive model is the better one where effects are smooth and add up. The forest is better where they have
    steps or interactions, or change in time. The weights are learnt from predictions for rows whose cluster the
    members have not seen: out of bag for the forest, and by cross-validation for the additive model. They minimise
    the integrated Brier score, and are shrunk towards one half as far as that minimum is uncertain. With entry
    times, a Poisson likelihood takes the place of the Brier score.

    All causes and times share the weights, so every incidence rises with time, and their sum is at most 1. It takes
    one cause or several, and the input of `CompetingRisksForest`.

    Parameters
    ----------
    n_estimators : int, default 500
        The number of trees.
    additive_weight : float or "auto", default "auto"
        The additive model's weight, from 0 to 1. The forest has the rest. By default it is learnt.
    n_folds : int, default 5
        The number of folds of whole clusters in which the additive model is cross-validated, penalties and all.
        If there are fewer clusters, each is a fold.
    cause_weights : array-like of shape (n_causes,) or dict, optional
        How much each cause counts in the forest, in learning the weights, and in `predict` and `score`. Give a list
        in the order of `causes_`, or a dict in which causes that are left out get 0. By default each has 1.
    criterion : {"auto", "modified_gray", "logrank"}, default "auto"
        The forest's splitting rule. "auto" is "logrank" with entry times, and otherwise "modified_gray".
    max_features : int or float or "sqrt" or "auto" or None, default "auto"
        How many predictors the forest tries at a node, as for `CompetingRisksForest`.
    min_samples_leaf : int or "auto", default "auto"
        The least number of rows in a leaf, as for `CompetingRisksForest`.
    penalty : float or "auto", default "auto"
        The additive model's penalty, as for `AdditiveCox`.
    smooth : bool, default True
        Whether the additive model has smooth terms.
    unknown_levels : {"error", "missing"}, default "error"
        Whether a level of a factor that the fit did not know is an error at prediction, or a missing value.
    n_jobs : int or None, default -1
        The number of threads: -1 for all cores, and None for one. It never changes a result.
    progress : bool, optional
        Whether to show a progress bar. By default one is shown only on a terminal.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed of the forest and of the folds. By default each fit draws afresh.

    Attributes
    ----------
    causes_ : list
        The causes' labels, in the order of every axis of causes.
    weights_ : dict
        The weights of "forest" and "additive", which add up to 1.
    forest_ : CompetingRisksForest
        The fitted forest. It is the one that `CompetingRisksForest` grows with the same settings and seed.
    additive_ : AdditiveCox
        The additive model, fitted on all the rows.
    n_features_in_ : int
        The number of predictors.
    feature_names_in_ : ndarray of shape (n_predictors,)
        The predictors' names. After a fit on an array, this attribute does not exist.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> data = pst.datasets.simulate_competing("linear", n_rows=300, random_state=1)
    >>> blend = pst.CompetingRisksBlend(100, random_state=1).fit_formula("Surv(time, status) ~ .", data)
    >>> blend.weights_["additive"] > 0.75  # the truth is additive here
    True
    >>> blend.predict_risk(data, times=[10, 50], cause=1).shape
    (300, 2)
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        additive_weight: float | str = "auto",
        n_folds: int = 5,
        cause_weights: Any = None,
        criterion: str = "auto",
        max_features: int | float | str | None = "auto",
        min_samples_leaf: int | str = "auto",
        penalty: float | str = "auto",
        smooth: bool = True,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit both members, and learn their weights.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The predictors, which may be numbers or factors, and may have missing values.
        y : Surv
            The outcome, which may have several causes, and entry times.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster, which samples and folds keep whole. If subjects have several start-stop rows, name
            the subject here.
        strata : None
            A blend refuses strata. Use that column as a predictor instead.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights, as for `CompetingRisksForest`.

        Returns
        -------
        self
            The fitted blend.
        """
        chosen = self._start_fit()
        self.model_, self.rows_ = fit_blend(chosen, Dataset.from_arrays(X, y, cluster, strata, sample_weight))
        return self

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit both members and learn their weights, from an R formula and a data frame.

        Parameters
        ----------
        formula : str
            The outcome and the plain predictors, as in `"Surv(time, status) ~ age + sex + cluster(id)"`. The members
            find curves and interactions by themselves, so those are refused, as are `strata()` and `frailty()`.
        data : data frame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            The name of a column of case weights, or their values.

        Returns
        -------
        self
            The fitted blend.
        """
        chosen = self._start_fit()
        self.model_, self.rows_ = fit_blend(chosen, Dataset.from_formula(formula, data, weights))
        return self

    @property
    def weights_(self) -> dict[str, float]:
        """The members' weights."""
        return {"forest": 1 - self.model_.additive_weight, "additive": self.model_.additive_weight}

    @property
    def forest_(self) -> CompetingRisksForest:
        """The fitted forest."""
        return holding(CompetingRisksForest(), self.model_.forest, self._held_out.forest)

    @property
    def additive_(self) -> AdditiveCox:
        """The fitted additive model."""
        return holding(AdditiveCox(), self.model_.additive, AdditiveRows(self._held_out.training.data))

    @property
    def _held_out(self) -> HeldOut:
        return self.model_.rows_from(self.rows_)

    def held_out_scores(self) -> pd.DataFrame:
        """Estimate how well the members and the blend predict rows whose cluster they have not seen.

        The measures are those of `CompetingRisksForest.oob_scores`. The forest's settings and the weights were
        chosen by these same predictions, so their scores are slightly optimistic. The additive model's are slightly
        pessimistic, since each fold lacks some of the rows. `cross_assess` repeats the whole fit in folds.

        Returns
        -------
        pandas.DataFrame
            A row for each `cause` and `member` ("forest", "additive" or "blend"), which form the index. It has the
            member's `weight`, the `events`, the `concordance`, the `integrated_brier` score, and the `ipa`, which is
            the share of that score which the predictors remove. With entry times the last two are left out.
        """
        return self.model_.score_table(self.rows_)

    def held_out_cif(self, times: Any) -> Floats:
        """Predict the cumulative incidence for the rows of the fit, from members that have not seen their cluster.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The rows are in the order of the data. One that is in every tree's sample, or whose weight is zero,
            gets NaN.
        """
        held = self._held_out
        return labelled(held.data.in_users_order(held.curves(read_times(times))), self.causes_)

    def importance(self, *, random_state: Any = None) -> pd.DataFrame:
        """Measure each predictor's importance by the held-out concordance that is lost when it is permuted.

        It is permuted in both members, which are not fitted again. A predictor that is constant within clusters is
        permuted between whole clusters.

        Parameters
        ----------
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the permutations. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            The table of `CompetingRisksForest.importance`, which `pysurvtree.plot_importance` draws.
        """
        return permutation_importance(self._held_out, self.model_.forest.seeds(random_state).spawn(1)[0])

    def partial_dependence(
        self,
        predictor: str,
        times: Any = None,
        *,
        tau: float | None = None,
        values: Any = None,
        data: Any = None,
    ) -> PartialDependence:
        """Average the predictions over the rows, with one predictor set to each of some values in turn.

        Parameters
        ----------
        predictor : str
            The name of the predictor, or its term in the formula.
        times : float or array-like of shape (n_times,), optional
            The times at which the incidence is wanted, besides the time lost.
        tau : float, optional
            The end of the time lost. By default it is the last observed time.
        values : array-like of shape (n_values,), optional
            By default they are the predictor's levels, or up to 20 of its quantiles.
        data : data frame or array-like of shape (n_rows, n_predictors), optional
            Other rows to average over than those of the fit.

        Returns
        -------
        PartialDependence
            The means for each value and cause, as `CompetingRisksForest.partial_dependence` gives them.
        """
        own = self._held_out.training.data if data is None else None
        return partial_dependence(self.model_, own, data, predictor, times, read_tau(tau), values)

    def plot(self, X: Any = None) -> "Figure":
        """Draw the predicted incidence of up to 14 rows, or else the spread of the held-out curves.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors), optional
            The rows, each of which gets a curve.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, with a panel for each cause.
        """
        return door.figure(self.model_, X, self._held_out if X is None else None)

    def report(self, *, times: Any = None) -> "Findings":
        """Gather the held-out scores, the members' weights, the additive effects and the importance for a page.

        Parameters
        ----------
        times : float or array-like of shape (n_times,), optional
            The times by which the risks are judged. By default there is one, up to which enough rows remain.

        Returns
        -------
        Findings
            The results, with the methods `to_html(path)` and `to_json(path)`. They hold no rows.
        """
        return cast("Findings", door.make("report", self.model_, self, times))

    def summary(self) -> str:
        """Describe the data, and each member's weight and held-out scores.

        Returns
        -------
        str
            The text that printing the fitted blend shows.
        """
        return door.text(self.model_, self.rows_)

"""The predictions that the forest, the additive model and their blend offer alike."""

from functools import partial
from typing import Any, TypeVar

from pysurvtree.arrays import Floats
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.times import read_time
from pysurvtree.engine.explanation import Explanation
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.estimator.base import FromModel, Rows, SurvivalEstimator
from pysurvtree.metrics.by_cause import mean_concordance

Model = TypeVar("Model", bound=IncidenceModel)


class IncidenceEstimator(SurvivalEstimator[Model, Rows]):
    """The base of the estimators that predict the incidence of every cause, also where values are missing."""

    causes_ = FromModel[list[Any]]()

    def predict_cif(self, X: Any, times: Any) -> Floats:
        """Predict the cumulative incidence of every cause at each time.

        If events recur, the incidence is that of a first event.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The probability of an event of each cause by each time, with the causes in the order of `causes_`.
        """
        self.model_.warn_of_fixed_values()
        return labelled(self.model_.curves(X, times), self.causes_)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Predict the probability of having had no event of any cause by each time.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            One minus the sum of the causes' cumulative incidences.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times)

    def predict_mortality(self, X: Any, tau: float | None = None) -> Floats:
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

        Returns
        -------
        ndarray of shape (n_rows, n_causes)
            The expected time lost, in the units of the data, with the causes in the order of `causes_`.
        """
        return self.model_.time_lost(X, read_tau(tau))

    def predict(self, X: Any) -> Floats:
        """Predict a risk score for each row, the time that it loses to all causes.

        For probabilities, use `predict_risk` or `predict_cif`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.

        Returns
        -------
        ndarray of shape (n_rows,)
            The sum of `predict_mortality` over the causes, weighted by any `cause_weights`. Higher is worse.
        """
        return self.predict_mortality(X) @ self.model_.cause_weights

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure how well the model ranks some rows, by the mean concordance of the causes.

        It is Wolbers' concordance of the predicted time lost, up to the median follow-up of these rows, kept
        between the median of their event times and the 90th percentile of all their times. Its censoring weights
        ignore delayed entry, so with entry times it is Harrell's concordance. On the rows of the fit the result is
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

        Returns
        -------
        float
            The mean over the causes that have pairs to compare, weighted by any `cause_weights`. It is 1 for a
            perfect order, and about 0.5 for a random one.
        """
        y, causes = self.model_.schema.outcome(X, y, sample_weight), tuple(self.causes_)
        return mean_concordance(
            y, partial(self.model_.rankings, X), causes, self.model_.cause_weights, sample_weight
        )

    def explain(self, X: Any, time: float, cause: Any = None) -> Explanation:
        """Divide each row's predicted risk among its predictors, by their exact SHAP values.

        A predictor's value is the change in the risk when it becomes known, averaged over all orders in which the
        predictors could become known. In a forest, an unknown predictor sends the row both ways at a split, in the
        proportions of the fit's rows. In an additive model it has its mean effect on the log hazards. A blend has
        the weighted mean of its members' values.

        A forest or a blend is refused if rows entered late. With four or more causes, an additive model or a blend
        may have up to 23 predictors.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to explain. After `fit_formula`, it is a data frame with the columns that the predictors are
            computed from.
        time : float
            The time by which the risk is predicted. It may not be past the end of follow-up.
        cause : label, optional
            The cause whose risk is explained. It may be left out if there is only one.

        Returns
        -------
        Explanation
            The values, which can be plotted or handed to the shap package.

        References
        ----------
        Lundberg and others (2020). From local explanations to global understanding with explainable AI for trees.
        *Nature Machine Intelligence* 2.
        """
        self._refuse_unknowable_cause(cause)
        self.model_.warn_of_fixed_values()
        return self.model_.explain(self.rows_, X, time, cause)


def read_tau(tau: Any) -> float | None:
    return None if tau is None else read_time("tau", tau)

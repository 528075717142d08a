"""What the regression estimators share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.design import Design
from pysurvtree.data.observations import Observations
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, SurvivalEstimator
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.regression.contrasts import term_tests
from pysurvtree.regression.effects import Effect, effect
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import KeptRows, Problem, RegressionRows
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pysurvtree.display.findings import Findings

Model = TypeVar("Model", bound=FittedRegression)


class Regression(SurvivalEstimator[Model, KeptRows]):
    """The base of the regression models."""

    coef_ = FromModel[Floats]()
    coef_names_ = FromModel[list[str]]()
    covariance_ = FromModel[Floats]()
    adjusted_errors_ = FromModel[AdjustedErrors | None]()
    log_likelihood_ = FromModel[float]()
    aic_ = FromModel[float]()
    follow_up_ = FromModel[Floats]()

    def _estimate(self, problem: Problem) -> Model:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model with each column of `X` as a main effect.

        Rows with a missing predictor are left out, with a warning. An infinite coefficient, a collinear
        column or a failure to converge raises `FitError`.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The predictors. Text, logical and categorical columns are factors, and get R's default contrasts.
        y : Surv
            The outcome, which may have entry times. A structured array in scikit-survival's layout is
            accepted too.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster. The frailty models need it, and `CoxModel` uses it for robust errors. By
            default the rows are independent.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum. Every stratum has its own baseline hazard.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts. If any is fractional, they are all sampling weights, and
            the tests then use robust errors by default.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        return self._fit(self._start_fit(), Dataset.from_arrays(X, y, cluster, strata, sample_weight), X)

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit the model from an R formula.

        Rows with a missing predictor are left out, with a warning. An infinite coefficient, a collinear
        column or a failure to converge raises `FitError`.

        Parameters
        ----------
        formula : str
            A formula such as `"Surv(time, status) ~ trt * sex + log(age) + strata(centre) + cluster(id)"`. In
            a frailty model, `frailty(id)` may name the cluster.
        data : pandas.DataFrame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights, as a column's name or one value per row. Whole numbers are counts. If any is
            fractional, they are all sampling weights, and the tests then use robust errors by default.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        return self._fit(self._start_fit(), Dataset.from_formula(formula, data, weights), data)

    def _fit(self, chosen: Settings, given: Dataset, X: Any, censoring_group: Any = None) -> Self:
        return self.fit_rows(chosen, RegressionRows.of(given, X, censoring_group))

    def fit_rows(self, chosen: Settings, rows: RegressionRows, design: Design | None = None) -> Self:
        """For a fit that is part of another analysis, perhaps with only some of the terms."""
        self.model_, self.rows_ = self._estimate(Problem.of(chosen, rows, design)), rows
        return self

    def predict(self, X: Any) -> Floats:
        """Compute each row's linear predictor, x′β.

        It is not centred, and includes any offset but no intercept or frailty. If effects vary in time, no one
        number orders the rows, so a `FineGray` with `time_varying` refuses this call.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.

        Returns
        -------
        ndarray of shape (n_rows,)
            The linear predictor, which is higher for a higher hazard. It is NaN where a predictor is missing.
        """
        return self.model_.linear_predictor(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Estimate Harrell's concordance of the linear predictor, within strata.

        It is the share of comparable pairs in which the row that fails first has the higher `predict`, as R's
        `concordance` gives for a Cox model. In a model for one of several causes, the others count as
        censoring. Rows with a missing predictor are left out.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to judge the model on. The columns of a data frame are matched to those of the fit by
            name.
        y : Surv
            The outcome of those rows.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. By default all rows count equally.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.

        Returns
        -------
        float
            The concordance: 1 for a perfect order, and about 0.5 for a random one.
        """
        risk, rows = self._scored_rows(self.predict(X), X, y, sample_weight, strata)
        cause = self.model_.meant_cause(None)
        own_events = rows.y if cause is None else rows.y.only(rows.y.cause_number(cause))
        return harrell_concordance(own_events, risk, strata=rows.stratum, weights=rows.weight)

    def _scored_rows(
        self, risk: Floats, X: Any, y: Any, weights: Any, strata: Any
    ) -> tuple[Floats, Observations]:
        """The predictions and outcomes of the rows that have all their predictors."""
        stratum = self.model_.schema.stratum_numbers(X, strata, len(risk))
        rows = Observations.read(self.model_.schema.outcome(X, y, weights), None, None, weights)
        known = rows_with_predictions(risk, len(rows))
        return risk[known], replace(rows, stratum=stratum).take(known)

    def effect(
        self,
        predictor: str,
        values: Any = None,
        *,
        reference: float | None = None,
        at: Mapping[str, Any] | None = None,
        conf_level: float = 0.95,
    ) -> Effect:
        """Compute the hazard ratio of a numeric column across its range, with pointwise limits.

        The coefficients of a spline mean little one by one. This follows the column through all the terms that it
        enters, such as `ns(age, 3)`, `log(age)` or `age:sex`, and compares each value with a reference.

        Parameters
        ----------
        predictor : str
            The name of a numeric column of the data, such as "age".
        values : array-like of shape (n_values,), optional
            The values to compare. By default they run from the 1st to the 99th percentile of the rows of the fit.
        reference : float, optional
            The value whose hazard ratio is 1. By default it is the median.
        at : dict, optional
            One value of each column that `predictor` interacts with, as in `{"sex": "f"}`.
        conf_level : float, default 0.95
            The confidence level of the limits.

        Returns
        -------
        Effect
            The `table` of hazard ratios, with a `plot` method.
        """
        level = settings.probability("conf_level", conf_level)
        rows = self.rows_ if isinstance(self.rows_, RegressionRows) else None
        return effect(self.model_, rows, predictor, values, reference, at, level)

    def test_terms(self) -> pd.DataFrame:
        """Test each term as a whole, given all the others, by Wald's test.

        This gives one p-value to a spline or a factor that has several coefficients. It uses the errors that the
        summary uses. To test terms in their order, or by the likelihood ratio, use `anova`.

        Returns
        -------
        pandas.DataFrame
            A row for each term, with the columns `statistic`, `df` and `p_value`.
        """
        return term_tests(self.model_)

    def plot(self, ax: "Axes | None" = None, *, conf_level: float = 0.95) -> "Axes":
        """Draw each coefficient's hazard ratio with its limits.

        The coefficients of splines and polynomials are not hazard ratios that can be read, so such a term has
        only its p-value here. `effect` draws it.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        conf_level : float, default 0.95
            The confidence level of the limits.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self.model_, ax, settings.probability("conf_level", conf_level))

    def report(self, data: Any = None, *, conf_level: float = 0.95) -> "Findings":
        """Gather the results for a page, or for a script.

        The report has the data, the hazard ratios, the test of each term, the effect of each spline and, for a Cox
        model, the test of proportional hazards.

        Parameters
        ----------
        data : pandas.DataFrame or dict, optional
            The rows of the fit. They are needed only if the model was saved without them.
        conf_level : float, default 0.95
            The confidence level of the hazard ratios' limits.

        Returns
        -------
        Findings
            The report, which `to_html` and `to_json` write.
        """
        return cast(
            "Findings",
            door.make("report", self.model_, self, data, settings.probability("conf_level", conf_level)),
        )

    def summary(self, conf_level: float = 0.95) -> Summary:
        """Tabulate the coefficients with their standard errors, tests, hazard ratios and confidence limits.

        Parameters
        ----------
        conf_level : float, default 0.95
            The confidence level of the hazard ratios' limits.

        Returns
        -------
        Summary
            Its `table` is a data frame with a row for each coefficient. Printing it also shows the size of
            the data, the likelihood and any tests of the whole model.
        """
        return self.model_.summary(settings.probability("conf_level", conf_level))

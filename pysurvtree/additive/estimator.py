"""The additive Cox model."""

from typing import TYPE_CHECKING, Any, Self, cast

import pandas as pd

from pysurvtree.additive.effects import effect_table
from pysurvtree.additive.fitted import AdditiveRows, FittedAdditive
from pysurvtree.additive.fitting import fit_additive
from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.times import read_times
from pysurvtree.engine.incidence_estimator import IncidenceEstimator
from pysurvtree.estimator import door

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class AdditiveCox(IncidenceEstimator[FittedAdditive, AdditiveRows]):
    """A Cox model for each cause, with penalised linear and smooth terms whose penalties set themselves.

    The log hazard of a cause is a sum with one term for each predictor. A number has a linear part and three
    smooth columns, and a factor has an effect for each level. Each part has its own ridge penalty, so a predictor
    without an effect is shrunk almost to nothing, and a straight effect stays straight.

    It takes the forest's input: missing values, clusters, weights, start-stop rows, and more predictors than rows.
    The penalties keep every coefficient finite, so the fit exists even if a category has no events. If events
    recur, it models the first. It uses no random numbers.

    Parameters
    ----------
    penalty : float or "auto", default "auto"
        A number θ, at least 1e-6, subtracts θ/2 times the sum of all squared coefficients from the log-likelihood,
        as `ridge(theta = θ)` does in R. "auto" learns a penalty for each part of each predictor, and allows for
        clusters and sampling weights in doing so. It gives smooth parts to at most 40 predictors for each cause,
        those that show the most curvature.
    smooth : bool, default True
        Whether numbers and ordered factors have smooth parts. Without them, their effects are linear.
    clip : bool, default True
        Whether a number's effect is held constant far out in its tails, so that a few outliers cannot steer the fit.
        That starts 1.25 times as far from the median as the 0.5% and 99.5% quantiles. In any case the effect is
        constant beyond the values that the fit saw.
    unknown_levels : {"error", "missing"}, default "error"
        What happens at prediction to a level of a factor that the fit neither saw nor found among the column's
        categories. It is an error, or it is treated as a missing value.

    Attributes
    ----------
    causes_ : list
        The causes' labels, in the order of every axis of causes.
    terms_ : pandas.DataFrame
        A row for each `cause` and `predictor`, which form the index. `spread` is the standard deviation of the term
        over the rows, on the scale of the log hazard. `df` is its effective number of parameters, and `smooth_df`
        the part of that which is spent on curvature.
    coef_ : pandas.DataFrame
        The coefficients, with a row for each column of `design_matrix`, and a column for each cause.
    penalties_ : pandas.DataFrame
        The penalty θ of each coefficient, in the same layout. It is infinite for a part that was left out.
    n_features_in_ : int
        The number of predictors.
    feature_names_in_ : ndarray of shape (n_predictors,)
        The predictors' names. After a fit on an array, this attribute does not exist.

    Notes
    -----
    A missing value has an effect of its own if the fit met some in that predictor, and otherwise the mean effect.
    Ties follow Efron's rule. [Methods](../methods.md#the-additive-cox-model) has the formulas.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> model = pst.AdditiveCox().fit_formula("Surv(time, status) ~ age + bili + albumin + chol + sex", pbc)
    >>> model.terms_.loc[2, "smooth_df"].idxmax()  # the most curved effect on death
    'bili'
    >>> model.predict_cif(pbc, times=[1000, 2000, 3000]).shape
    (418, 2, 3)
    """

    def __init__(
        self,
        penalty: float | str = "auto",
        *,
        smooth: bool = True,
        clip: bool = True,
        unknown_levels: str = "error",
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit the coefficients and their penalties.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The predictors. Text, logical and categorical columns are factors. Rows with missing values are kept.
        y : Surv
            The outcome, with one cause or several.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster. By default the rows are independent.
        strata : None
            Strata are refused. Use that column as a predictor instead.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts, and if any weight is fractional, all are sampling weights.

        Returns
        -------
        self
            The fitted model.
        """
        chosen = self._start_fit()
        self.model_, self.rows_ = fit_additive(
            chosen, Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        )
        return self

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit the coefficients and their penalties, from an R formula and a data frame.

        Parameters
        ----------
        formula : str
            The outcome and the predictors, with any `cluster()` term. Interactions, splines, offsets, `strata()`
            and `frailty()` are refused.
        data : data frame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights as for `fit`, or the name of their column.

        Returns
        -------
        self
            The fitted model.
        """
        chosen = self._start_fit()
        self.model_, self.rows_ = fit_additive(chosen, Dataset.from_formula(formula, data, weights))
        return self

    @property
    def terms_(self) -> pd.DataFrame:
        """The size and the degrees of freedom of each predictor's term, by cause."""
        return self.model_.table

    @property
    def coef_(self) -> pd.DataFrame:
        """The coefficients of the columns of `design_matrix`, by cause."""
        return self.model_.by_column(self.model_.hazards.coef)

    @property
    def penalties_(self) -> pd.DataFrame:
        """The penalty of each coefficient, by cause."""
        return self.model_.by_column(self.model_.column_penalties)

    def design_matrix(self, X: Any) -> pd.DataFrame:
        """Compute the columns that the coefficients multiply.

        With these columns and `penalties_`, a `coxph` with `ridge(scale = FALSE)` terms gives `coef_`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows, as for `predict_risk`.

        Returns
        -------
        pandas.DataFrame
            Its columns are labelled by the `predictor`, the `part` ("linear", "smooth", "levels" or "missing") and
            their `number` in that part. Each has the mean 0 over the rows of the fit.
        """
        model, index = self.model_, X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(model.terms.matrix(model.values(X)), index, model.columns)

    def predict_cumulative_hazard(self, X: Any, times: Any) -> Floats:
        """Predict the cause-specific cumulative hazard of every cause at each time.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows, as for `predict_risk`.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
            The cumulative hazards, with the causes in the order of `causes_`.
        """
        model = self.model_
        return model.hazards.cumulative(model.linear_of(model.values(X)), read_times(times))

    def effect(
        self,
        predictor: str,
        cause: Any = None,
        *,
        values: Any = None,
        reference: Any = None,
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """Tabulate the cause-specific hazard ratio of one predictor across its values, with limits.

        The hazard ratio is the one that the model predicts with, and so is shrunk towards 1. The limits lie around
        the estimate without this predictor's own shrinkage, and are widened if need be to hold the shrunken one. So
        an effect that was shrunk to nothing keeps wide limits, unless the data do show that it is small. They allow
        for clusters.

        Parameters
        ----------
        predictor : str
            The name of the predictor. After `fit_formula` it is the term, such as `"log(bili)"`.
        cause : label, optional
            The cause whose hazard is meant. It may be left out if there is only one.
        values : array-like of shape (n_values,), optional
            Values of the term, so for `"log(bili)"` logarithms. By default they are a factor's levels or a grid over a
            number's range, and then a missing value if the fit met any.
        reference : float or label, optional
            The value against which the others are compared. By default it is the median, the lower of two values,
            or the first level of an unordered factor.
        conf_level : float, default 0.95
            The level of the limits, which hold for one value at a time.

        Returns
        -------
        pandas.DataFrame
            A row for each `value`, with the `reference`, the model's `hazard_ratio`, the `unshrunk` one with the
            `std_error` of its logarithm, and the limits `lower` and `upper`.
        """
        self._refuse_unknowable_cause(cause)
        model, level = self.model_, settings.probability("conf_level", conf_level)
        return effect_table(
            model, model.place_of(predictor), model.place_of_cause(cause), values, reference, level
        )

    def plot(self, predictors: Any = None, cause: Any = None) -> "Figure":
        """Draw each predictor's hazard ratios with their 95% limits, as `effect` gives them.

        Parameters
        ----------
        predictors : str or list of str, optional
            Up to 24 predictors to draw. By default they are the 12 with the largest `spread`.
        cause : label, optional
            The cause to draw. By default each cause has a curve in every panel.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, with a panel for each predictor.
        """
        self._refuse_unknowable_cause(cause)
        return door.figure(self.model_, predictors, cause)

    def report(self, data: Any = None) -> "Findings":
        """Gather the effects and their plots for a page, or for a script.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        Findings
            The results, with the methods `to_html(path)` and `to_json(path)`.
        """
        return cast("Findings", door.make("report", self.model_, self.model_.rows_from(self.rows_, data)))

    def summary(self) -> str:
        """Describe the data and the terms.

        Returns
        -------
        str
            The text that printing the fitted model shows.
        """
        return door.text(self.model_, self.rows_)

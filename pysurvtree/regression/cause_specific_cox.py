"""One Cox model for each cause, as one estimator."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import FitError, InputError
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, SurvivalEstimator, holding
from pysurvtree.estimator.model import FittedModel, Settings
from pysurvtree.metrics.by_cause import mean_concordance
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters, pointwise_limits
from pysurvtree.regression.cause_specific import combined_incidence
from pysurvtree.regression.cox import CoxModel, FittedCox
from pysurvtree.regression.prediction_errors import (
    HazardInfluence,
    errors_of_incidence,
    prediction_table,
    require_few_passes,
)
from pysurvtree.regression.problem import RegressionRows, rows_of_fit
from pysurvtree.regression.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


def settings_for_cause(chosen: Settings, cause: Any) -> Settings:
    return {"cause": cause, "robust": chosen["robust"], "ties": chosen["ties"]}


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedCauseSpecificCox(FittedModel):
    name = "CauseSpecificCox"
    models: tuple[FittedCox, ...]  # in the order of the causes

    @property
    def log_likelihood(self) -> float:
        return sum(model.log_likelihood for model in self.models)

    @property
    def aic(self) -> float:
        return sum(model.aic for model in self.models)

    @property
    def follow_up(self) -> Floats:
        return self.models[0].follow_up

    @property
    def last_time(self) -> float:
        return self.models[0].last_time

    def incidence(self, X: Any, times: Any, strata: Any) -> Floats:
        return combined_incidence(self.models, X, read_times(times), strata, self.settings["product_limit"])

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        place = cause_number(self.schema.coding.causes, cause) - 1
        return self.incidence(X, times, strata)[:, place]

    def rankings(self, X: Any, tau: float | None, strata: Any = None) -> Floats:
        return self.incidence(X, self.last_time if tau is None else tau, strata)[:, :, 0]

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.rankings(X, tau)[:, cause_number(self.schema.coding.causes, cause) - 1]

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        if self.settings["product_limit"]:
            raise InputError(
                "A path takes each step's hazards as constant rates. Fit with product_limit=False."
            )
        by_cause = [model.hazards_along(X, stratum) for model in self.models]

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return np.concatenate([own(rows, grid) for own in by_cause], axis=1)

        jump_times = np.unique(np.concatenate([model.survival_baseline.time for model in self.models]))
        return paths.predict(
            times, hazards, self.schema.coding.causes, jump_times, lambda hazard: np.exp(-hazard)
        )

    def row_columns(self, X: Any) -> dict[str, Any]:
        pairs = zip(self.causes, self.models, strict=True)
        return {f"linear_predictor_{label(cause)}": model.linear_predictor(X) for cause, model in pairs}

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        incidence = self.incidence(X, times, None)
        columns = {
            f"incidence_{label(cause)}": incidence[:, place] for place, cause in enumerate(self.causes)
        }
        return columns | {"survival": np.maximum(1 - incidence.sum(axis=1), 0.0)}

    def follow_up_of(self, X: Any) -> Floats:
        return self.models[0].follow_up_of(X)

    def summary(self, level: float = 0.95) -> Summary:
        parts = {cause: model.summary(level) for cause, model in zip(self.causes, self.models, strict=True)}
        title = f"Cause-specific Cox models, {self.settings['ties'].title()} ties"
        notes = [
            line
            for (cause, part), model in zip(parts.items(), self.models, strict=True)
            for line in (
                f"Cause {label(cause)}, {model.n_events:,} events:",
                *(f"  {note}" for note in part.notes),
            )
        ]
        return Summary(
            "\n".join([title, *parts[self.causes[0]].heading.splitlines()[1:]]),
            pd.concat({cause: part.table for cause, part in parts.items()}, names=["cause"]),
            tuple(notes),
        )


class CauseSpecificCox(SurvivalEstimator[FittedCauseSpecificCox, RegressionRows]):
    """A Cox model for the hazard of each competing cause, which together predict every cause's incidence.

    Each cause j has its own baseline hazard and coefficients, and its model takes the other causes as censoring.
    With Λⱼ a row's cumulative hazard of cause j, and S its probability of no event, the incidence is

        Fⱼ(t) = ∫ S(u−) dΛⱼ(u), from 0 to t.

    The fits equal those of `riskRegression::CSC`. Unlike those of separate Fine-Gray models, the incidences never
    add up to more than 1.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The approximation to the partial likelihood at tied event times.
    robust : bool, optional
        Whether to use the sandwich variance. By default it is used if there are clusters or fractional weights.
    product_limit : bool, default False
        How the hazards at an event time become probabilities. By default they act as constant rates, as in
        `cause_specific_incidence` and in R's `survfit` of a multi-state `coxph`. With True they are themselves the
        probabilities, as in riskRegression's `predict`. The two differ little unless few rows are at risk. The
        time for True grows with the rows times the event times.

    Attributes
    ----------
    models_ : dict of CoxModel
        The fitted model of each cause, by its label. Each has its own residuals, effects and tests.
    causes_ : list
        The causes' labels, in the order of `predict_cif`.
    log_likelihood_ : float
        The sum of the models' log partial likelihoods.
    aic_ : float
        The sum of their values of Akaike's criterion.
    follow_up_ : ndarray of shape (n_strata,)
        The last observed time in each stratum, past which the data say nothing.
    n_features_in_ : int
        The number of predictors, before factors and interactions are expanded into columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The predictors' names. A model that was fitted on an array does not have this attribute.

    References
    ----------
    Ozenne, Sørensen, Scheike, Torp-Pedersen and Gerds (2017), *The R Journal* 9.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> model = pst.CauseSpecificCox().fit_formula("Surv(time, status) ~ age + log(bili)", pbc)
    >>> model.summary().table["hazard_ratio"].round(2)
    cause  term
    1      age          0.92
           log(bili)    2.05
    2      age          1.04
           log(bili)    2.76
    Name: hazard_ratio, dtype: float64
    >>> model.predict_table(pbc[1:2], times=[2000]).round(3)
       row  cause    time  estimate  std_error  lower  upper
    0    1      1  2000.0     0.014      0.005  0.006  0.027
    1    1      2  2000.0     0.196      0.022  0.154  0.242
    """

    causes_ = FromModel[list[Any]]()
    log_likelihood_ = FromModel[float]()
    aic_ = FromModel[float]()
    follow_up_ = FromModel[Floats]()

    def __init__(
        self, ties: str = "efron", *, robust: bool | None = None, product_limit: bool = False
    ) -> None:
        self._keep_parameters(locals())

    @property
    def models_(self) -> dict[Any, CoxModel]:
        pairs = zip(self.model_.causes, self.model_.models, strict=True)
        return {cause: holding(CoxModel(), model, self.rows_) for cause, model in pairs}

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit each cause's model with each column of `X` as a main effect.

        Rows with a missing predictor are left out, with a warning.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The predictors. Text, logical and categorical columns are factors, and get R's default contrasts.
        y : Surv
            The outcome, which may have entry times.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster, for robust errors. By default the rows are independent.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum. Every stratum has its own baseline hazards.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts. If any is fractional, they are all sampling weights.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        return self._fit(self._start_fit(), Dataset.from_arrays(X, y, cluster, strata, sample_weight), X)

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit each cause's model from one R formula.

        Rows with a missing predictor are left out, with a warning.

        Parameters
        ----------
        formula : str
            A formula such as `"Surv(time, status) ~ ns(age, df = 3) + sex + cluster(id)"`.
        data : pandas.DataFrame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights, as a column's name or one value per row. Whole numbers are counts. If any is
            fractional, they are all sampling weights.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        return self._fit(self._start_fit(), Dataset.from_formula(formula, data, weights), data)

    def _fit(self, chosen: Settings, given: Dataset, X: Any) -> Self:
        if chosen["product_limit"] not in (True, False):
            raise InputError(f"product_limit must be True or False, not {chosen['product_limit']!r}.")
        given.rows.y.require_clear_causes()
        rows, models = RegressionRows.of(given, X), []
        rows.data.rows.require_events()
        for cause in given.rows.y.causes:
            own = settings_for_cause(chosen, cause)
            try:
                models.append(CoxModel(**own).fit_rows(own, rows).model_)
            except FitError as error:
                raise FitError(
                    f"For the cause {cause!r}: {error} Or fit a CoxModel(cause=...) with its own predictors for "
                    "each cause, and combine them with cause_specific_incidence."
                ) from None
        self.model_ = FittedCauseSpecificCox(
            settings=chosen, schema=given.schema, counts=models[0].counts, models=tuple(models)
        )
        self.rows_ = rows
        return self

    def predict_cif(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the cumulative incidence of every cause at each time.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from `X`.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The incidence, with the causes in the order of `causes_`. A row with a missing predictor is NaN.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.incidence(X, times, strata)

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the probability of having had no event of any cause by each time.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            One minus the sum of the incidences.
        """
        return np.asarray(np.maximum(1 - self.predict_cif(X, times, strata).sum(axis=1), 0.0))

    def predict_table(
        self, X: Any, times: Any, strata: Any = None, *, conf_level: float = 0.95, data: Any = None
    ) -> pd.DataFrame:
        """Predict the cumulative incidence of every cause, with its standard error and limits.

        The error comes from the influence of each row of the fit, summed within clusters, on all the baseline
        hazards and coefficients. The limits are on the log-log scale, and use Student's t with under 30 effective
        clusters. With `product_limit=True`, the table is that of riskRegression's `predict(se = TRUE)`.
        If times are tied, its errors differ by a few percent, as its influences are then not survival's `dfbeta`.

        Each distinct row of `X` costs a pass over the rows of the fit for each time and cause.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from `X`.
        conf_level : float, default 0.95
            The level of the pointwise confidence limits.
        data : pandas.DataFrame or dict, optional
            The rows of the fit. They are needed only if the model was saved without them.

        Returns
        -------
        pandas.DataFrame
            A row for each `row` of `X`, `cause` and `time`, with the columns `estimate`, `std_error`, `lower` and
            `upper`. These are NaN past the end of follow-up, and for a row with a missing predictor.
        """
        model, times, level = self.model_, read_times(times), settings.probability("conf_level", conf_level)
        first, rows = model.models[0], rows_of_fit(model, self.rows_, data)
        values = first.values(X)
        stratum = model.schema.stratum_numbers(X, strata, len(values))
        is_complete = ~np.isnan(values).any(axis=1)
        described = np.column_stack([stratum, first.design.offset(values), first.design.matrix(values)])
        distinct, place = np.unique(described[is_complete], axis=0, return_inverse=True)
        require_few_passes(
            len(distinct) * len(times) * len(model.models) ** 2, len(rows.data), "rows and times"
        )
        incidence = np.asarray(self.predict_cif(X, times, strata))
        causes = [HazardInfluence(one.at_estimate(rows), one.is_robust) for one in model.models]
        errors = np.full(incidence.shape, np.nan)
        with np.errstate(over="ignore", invalid="ignore"):
            found = [
                errors_of_incidence(
                    causes, row[2:], row[1], int(row[0]), times, model.settings["product_limit"]
                )
                for row in distinct
            ]
        errors[is_complete] = np.reshape(found, (len(distinct), *incidence.shape[1:]))[place.ravel()]
        margin = critical_value(level, few_clusters(rows.data.rows)) * errors
        limits = pointwise_limits(np.where(incidence > 0, incidence, np.nan), margin, "log-log")
        lower, upper = np.where(incidence == 0, 0.0, limits)
        columns = {"estimate": incidence, "std_error": errors, "lower": lower, "upper": upper}
        return prediction_table(X, model.causes, times, columns, model.follow_up[stratum])

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Measure how well the model ranks some rows, by the mean of the causes' concordances.

        Each is Wolbers' concordance of the predicted incidence at a horizon, up to which events count. That is the
        horizon of `concordance_scorer`. Rows with a missing predictor are left out.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to judge the model on.
        y : Surv
            The outcome of those rows.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. They also weight the censoring curve.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from `X`.

        Returns
        -------
        float
            The concordance: 1 for a perfect order, and about 0.5 for a random one.
        """
        model = self.model_
        y = model.schema.outcome(X, y, sample_weight)
        known = rows_with_predictions(model.models[0].linear_predictor(X), len(y))
        weights = None if sample_weight is None else Observations.read(y, weights=sample_weight).weight[known]
        return mean_concordance(
            y[known],
            lambda tau: model.rankings(X, tau, strata)[known],
            model.schema.coding.causes,
            np.ones(len(model.models)),
            weights,
        )

    def summary(self, conf_level: float = 0.95) -> Summary:
        """Tabulate every cause's coefficients with their errors, tests, hazard ratios and confidence limits.

        Parameters
        ----------
        conf_level : float, default 0.95
            The confidence level of the hazard ratios' limits.

        Returns
        -------
        Summary
            Its `table` has a row for each cause and coefficient.
        """
        return self.model_.summary(settings.probability("conf_level", conf_level))

    def plot(self, *, conf_level: float = 0.95) -> "Figure":
        """Draw the hazard ratios with their limits, in a panel for each cause.

        Parameters
        ----------
        conf_level : float, default 0.95
            The confidence level of the limits.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return door.figure(self.model_, settings.probability("conf_level", conf_level))

    def report(self, data: Any = None, *, conf_level: float = 0.95) -> "Findings":
        """Gather the results for a page, or for a script. It has what a `CoxModel`'s has, for each cause.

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

"""Cox's proportional hazards model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import FromModel
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters, pointwise_limits
from pysurvtree.nonparametric.kaplan_meier import CONF_TYPES
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import PartialLikelihood, cluster_sums
from pysurvtree.regression.prediction_errors import HazardInfluence, prediction_table
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.proportional import (
    Cox,
    FittedProportionalHazards,
    first_event_baseline,
)
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.small_samples import (
    adjusted_errors,
    cluster_shortage,
    robust_score_test,
    standardised_form,
)
from pysurvtree.regression.summary import describe_tests, tabulate_tests


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedCox(FittedProportionalHazards):
    name = "CoxModel"
    naive_covariance: Floats
    null_log_likelihood: float
    tests: pd.DataFrame
    n_events: int  # of its cause
    is_robust: bool

    @property
    def tests_are_robust(self) -> bool:
        return self.is_robust

    @property
    def has_valid_likelihood(self) -> bool:
        return not self.is_robust

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        cause, ties = self.settings["cause"], self.settings["ties"]
        about = "" if cause is None else f" for the hazard of cause {label(cause)} ({self.n_events:,} events)"
        errors = (
            {"naive_se": self.naive_covariance, "robust_se": self.covariance}
            if self.is_robust
            else {"se": self.covariance}
        )
        caveat = ["The likelihood ratio and plain score tests assume independent rows."] * self.is_robust
        notes = [f"Partial log-likelihood: {self.log_likelihood:.4f}", *describe_tests(self.tests), *caveat]
        return f"Cox model{about}, {ties.title()} ties", errors, notes

    def survival_of(self, cumulative_hazard: Floats) -> Floats:
        if len(self.causes) > 1:
            raise InputError(
                "One cause's hazard does not give a probability. Use CauseSpecificCox, which fits them all."
            )
        return np.exp(-cumulative_hazard)

    def ranking_at(self, X: Any, times: Any, cause: Any) -> Floats:
        return self.cumulative_hazard(X, times, None)

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        if len(self.causes) > 1:
            return {"cumulative_hazard": self.cumulative_hazard(X, times, None)}
        means = {"mean_events": self.cumulative_hazard(X, times, None)} if self.counts.has_recurrences else {}
        return super().curve_columns(X, times) | means


class CoxModel(Cox[FittedCox]):
    """Cox's proportional hazards model, with robust standard errors for clustered rows.

    A row with the predictors x has the hazard

        λ(t | x) = λ₀(t) exp(x′β),

    where each stratum's baseline hazard λ₀ is left unspecified, and β maximises the partial likelihood. The
    fit equals R's `coxph`. Clusters change the standard errors but not the coefficients, which compare whole
    populations. For the effect within a cluster, use `GammaFrailtyCox`.

    With few clusters the sandwich variance is too small, so the summary's tests and limits then use Bell and
    McCaffrey's correction. `coef_` and `covariance_` remain those of R.

    When causes compete, the hazard of one does not determine a probability, so `predict_risk` and
    `predict_survival` refuse such a model. `CauseSpecificCox` fits one for each cause, and combines them. If
    the causes need different predictors, combine their models with `cause_specific_incidence`.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The approximation to the partial likelihood at tied event times.
    cause : label, optional
        Among competing causes, the one whose cause-specific hazard is modelled. The others count as
        censoring. It may be left out if there is only one.
    robust : bool, optional
        Whether to use the sandwich variance. By default it is used, as in R, if there are clusters or
        fractional weights. Clusters would have no effect without it, so `False` is refused with them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coef,)
        The log hazard ratios, β.
    coef_names_ : list of str
        The coefficients' names, as R writes them.
    covariance_ : ndarray of shape (n_coef, n_coef)
        The covariance of the coefficients: the sandwich if that is used, and otherwise `naive_covariance_`.
    naive_covariance_ : ndarray of shape (n_coef, n_coef)
        The inverse of the information matrix, which assumes independent rows.
    adjusted_errors_ : AdjustedErrors or None
        The `std_error` and `df` that the summary's tests and limits use in place of the sandwich, if there
        are fewer than 30 effective clusters, or if a level of a predictor occurs in fewer than 10. Otherwise,
        and without the sandwich, it is None.
    log_likelihood_ : float
        The log partial likelihood at `coef_`.
    null_log_likelihood_ : float
        The log partial likelihood when all coefficients are zero.
    aic_ : float
        Akaike's criterion, from the partial likelihood, as R's `AIC`.
    tests_ : pandas.DataFrame
        The tests that all coefficients are zero, with the columns `statistic`, `df` and `p_value`. Its rows
        are "likelihood ratio", "score" and "Wald", or with the sandwich variance "likelihood ratio", "score",
        "robust score" and "robust Wald". If a p-value is corrected for few clusters or few events, the column
        `uncorrected_p_value` has R's. A p-value is NaN if the clusters are too few to give one.
    follow_up_ : ndarray of shape (n_strata,)
        The last observed time in each stratum, past which the data say nothing. Without strata it has one
        value.
    n_features_in_ : int
        The number of predictors, before factors and interactions are expanded into columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The predictors' names. A model that was fitted on an array does not have this attribute.

    References
    ----------
    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with multi-stage
    samples. *Survey Methodology* 28.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + risk + cluster(id)", eyes)
    >>> model.summary().table[["coef", "naive_se", "robust_se", "hazard_ratio"]].round(3)
           coef  naive_se  robust_se  hazard_ratio
    term
    trt  -0.778     0.169      0.150         0.459
    risk  0.146     0.056      0.059         1.157
    >>> model.predict_survival(eyes[:2], times=[12, 60]).round(3)
    array([[0.903, 0.709],
           [0.801, 0.473]])
    """

    naive_covariance_ = FromModel[Floats]()
    null_log_likelihood_ = FromModel[float]()
    tests_ = FromModel[pd.DataFrame]()

    def __init__(self, ties: str = "efron", *, cause: Any = None, robust: bool | None = None) -> None:
        self.ties = ties
        self.cause = cause
        self.robust = robust

    def _estimate(self, problem: Problem) -> FittedCox:
        rows = problem.rows
        efron = settings.one_of("ties", self.ties, ("efron", "breslow")) == "efron"
        if problem.has_frailty_term:
            raise InputError(
                "CoxModel has no frailty. Use GammaFrailtyCox, or write cluster(...) for robust errors."
            )
        if self.robust not in (None, True, False):
            raise InputError(f"robust must be True, False or None, not {self.robust!r}.")
        if self.robust is False and rows.is_clustered:
            raise InputError(
                "With robust=False the clusters would have no effect. Leave out one or the other."
            )
        fails = problem.events_of(self.cause)
        table = RiskTable(rows, fails)
        of_row, of_step = table.blocks()
        scaled = Scaled.of(problem.columns, of_row)
        likelihood = PartialLikelihood(table, scaled.matrix, efron, problem.offset)
        null, peak = likelihood.fit(problem.names)
        naive = covariance = inverse(peak.information)
        at_peak = likelihood.hazard_fit(likelihood.linear(peak.parameters))
        n_coef = len(problem.names)
        tests = {
            "likelihood ratio": (2 * (peak.loglik - null.loglik), n_coef),
            "score": (float(null.score @ null.step()), n_coef),
        }
        p_values, adjusted = {}, None
        coef = scaled.to_coef @ peak.parameters
        is_robust = rows.needs_robust_errors if self.robust is None else bool(self.robust)
        if self.robust is None:
            rows.warn_of_unnamed_subjects(stacklevel=6)
        if is_robust and n_coef:
            influence = naive @ cluster_sums(likelihood.score_residuals(peak.parameters), rows)
            covariance = influence @ influence.T
            score_test = robust_score_test(rows, likelihood, null, scaled, problem.groupings())
            tests["robust score"] = score_test.uncorrected.statistic, score_test.uncorrected.df
            if score_test.correction:
                p_values["robust score"] = score_test.p_value
            shortage = cluster_shortage(rows, of_row >= 0, problem.groupings())
            if shortage:
                adjusted = adjusted_errors(
                    shortage,
                    rows,
                    scaled,
                    at_peak.expected,
                    scaled.to_coef @ influence,
                    scaled.on_data_scale(naive),
                )
        wald = "robust Wald" if is_robust else "Wald"
        tests[wald] = standardised_form(peak.parameters, covariance, naive)
        if adjusted:
            p_values[wald] = adjusted.wald_p_value(*tests[wald], scaled.on_data_scale(covariance))
        return FittedCox(
            **problem.shared_fields(),
            coef=coef,
            covariance=scaled.on_data_scale(covariance),
            naive_covariance=scaled.on_data_scale(naive),
            adjusted_errors=adjusted,
            log_likelihood=peak.loglik,
            null_log_likelihood=null.loglik,
            tests=tabulate_tests(tests if n_coef else {}, p_values),
            n_events=int(fails.sum()),
            is_robust=is_robust,
            baseline=Baseline.of(at_peak, (scaled.centres @ coef)[of_step]),
            first_baseline=first_event_baseline(rows, fails, problem.linear(coef), efron),
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the survival probability of each row at each time.

        It is exp(−Λ₀(t) exp(x′β)), with Λ₀ the cumulative baseline hazard, as R's `survfit` gives for a Cox
        model. If events recur, the rate of all events is not the hazard of a first, so Λ₀ is then estimated
        from first events alone.

        When causes compete, the hazard of one gives no probability, so the call is refused. Use
        `cause_specific_incidence` instead.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The probability of no event by each time, which is NaN for a row with a missing predictor.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times, strata)

    def predict_table(
        self,
        X: Any,
        times: Any,
        strata: Any = None,
        *,
        conf_level: float = 0.95,
        conf_type: str = "log",
        data: Any = None,
    ) -> pd.DataFrame:
        """Predict the survival probability of each row at each time, with its standard error and limits.

        For independent rows, the result equals R's `survfit` of a Cox model. With clusters or sampling weights,
        `survfit` takes the baseline hazard's error from the model, which is too small. Here the whole error is
        then robust, and with under 30 effective clusters the limits use Student's t.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.
        conf_level : float, default 0.95
            The level of the pointwise confidence limits.
        conf_type : {"log", "log-log", "plain"}, default "log"
            The scale on which the limits are symmetric, as `conf.type` in R.
        data : pandas.DataFrame or dict, optional
            The rows of the fit. They are needed only if the model was saved without them.

        Returns
        -------
        pandas.DataFrame
            A row for each `row` of `X` and each `time`. `estimate` is the probability of no event by then, so
            `cause` is always "event-free". `std_error`, `lower` and `upper` follow. All four are NaN past the end
            of follow-up, and for a row with a missing predictor.
        """
        model, times = self.model_, read_times(times)
        settings.probability("conf_level", conf_level)
        settings.one_of("conf_type", conf_type, CONF_TYPES)
        survival, values = self.predict_survival(X, times, strata), model.values(X)
        at = model.at_estimate(model.rows_from(self.rows_, data))
        stratum = model.schema.stratum_numbers(X, strata, len(values))
        errors = survival * HazardInfluence(at, model.is_robust).errors_of_hazard(
            model.design.matrix(values), model.design.offset(values), stratum, times
        )
        margin = critical_value(conf_level, few_clusters(at.problem.rows)) * errors
        inside = np.where(errors > 0, survival, np.nan)
        lower, upper = np.where(errors == 0, survival, pointwise_limits(inside, margin, conf_type)).clip(0, 1)
        columns = {"estimate": survival, "std_error": errors, "lower": lower, "upper": upper}
        return prediction_table(X, ["event-free"], times, columns, model.follow_up[stratum])

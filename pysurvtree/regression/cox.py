"""Cox's proportional hazards model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import FromModel
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import PartialLikelihood, cluster_sums
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.proportional import (
    FittedProportionalHazards,
    ProportionalHazards,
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
                "One cause's hazard does not give a probability. Fit each cause, and use cause_specific_incidence."
            )
        return np.exp(-cumulative_hazard)

    def ranking_at(self, X: Any, times: Any, cause: Any) -> Floats:
        return self.cumulative_hazard(X, times, None)

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        if len(self.causes) > 1:
            return {"cumulative_hazard": self.cumulative_hazard(X, times, None)}
        means = {"mean_events": self.cumulative_hazard(X, times, None)} if self.counts.has_recurrences else {}
        return super().curve_columns(X, times) | means


class CoxModel(ProportionalHazards[FittedCox]):
    """R's `coxph`.

    Parameters
    ----------
    ties : "efron" or "breslow".
    cause : among competing causes, the one whose hazard is modelled. The others count as censoring.
    robust : whether to use the sandwich variance. By default it is used, as in R, with clusters or
        fractional weights.

    Attributes
    ----------
    coef_, coef_names_, covariance_ : the covariance is the robust one if that is used.
    naive_covariance_ : the inverse information.
    log_likelihood_, null_log_likelihood_ : partial likelihoods.
    tests_ : a data frame of the tests that all coefficients are zero.
    adjusted_errors_ : with few clusters, the `std_error` and `df` that the summary's tests and limits use; else None.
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
        likelihood = PartialLikelihood(table, scaled.matrix, efron)
        null, peak = likelihood.fit(problem.names)
        naive = covariance = inverse(peak.information)
        at_peak = likelihood.hazard_fit(scaled.matrix @ peak.parameters)
        n_coef = len(problem.names)
        tests = {
            "likelihood ratio": (2 * (peak.loglik - null.loglik), n_coef),
            "score": (float(null.score @ null.step()), n_coef),
        }
        p_values, adjusted = {}, None
        coef = scaled.to_coef @ peak.parameters
        is_robust = rows.needs_robust_errors if self.robust is None else bool(self.robust)
        if self.robust is None:
            rows.warn_of_unnamed_subjects(stacklevel=5)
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
            first_baseline=first_event_baseline(rows, fails, problem.columns @ coef, efron),
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times, as `survfit` gives for a Cox model. If events recur, the baseline is that of first events."""
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times, strata)

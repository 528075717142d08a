"""Cox's proportional hazards model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.surv import as_surv
from pysurvtree.errors import InputError
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.chi_square import quadratic_form
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import read_times, step_values
from pysurvtree.regression.base import Problem
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import Baseline, PartialLikelihood, cluster_sums
from pysurvtree.regression.proportional import ProportionalHazards
from pysurvtree.regression.summary import describe_tests, tabulate_tests

_BLOCK_CELLS = 2**20


class CoxModel(ProportionalHazards):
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
    """

    def __init__(self, ties: str = "efron", *, cause: Any = None, robust: bool | None = None) -> None:
        self.ties = ties
        self.cause = cause
        self.robust = robust

    def _estimate(self, problem: Problem, has_frailty_term: bool) -> None:
        rows = problem.rows
        efron = settings.one_of("ties", self.ties, ("efron", "breslow")) == "efron"
        if has_frailty_term:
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
        likelihood = PartialLikelihood(table, problem.matrix, efron)
        null, peak = likelihood.fit(problem.names)
        naive = covariance = inverse(peak.information)
        n_coef = len(problem.names)
        tests = {
            "likelihood ratio": (2 * (peak.loglik - null.loglik), n_coef),
            "score": (float(null.score @ null.step()), n_coef),
        }
        self.is_robust_ = rows.needs_robust_errors if self.robust is None else bool(self.robust)
        if self.is_robust_:
            at_null, at_peak = (
                cluster_sums(likelihood.score_residuals(point.parameters), rows) for point in (null, peak)
            )
            covariance = naive @ (at_peak @ at_peak.T) @ naive
            tests["robust score"] = quadratic_form(null.score, at_null @ at_null.T, 0.0)
        tests["robust Wald" if self.is_robust_ else "Wald"] = quadratic_form(peak.parameters, covariance, 0.0)
        self.coef_ = peak.parameters / problem.scale
        self.covariance_, self.naive_covariance_ = (
            problem.on_data_scale(covariance),
            problem.on_data_scale(naive),
        )
        self.log_likelihood_, self.null_log_likelihood_ = peak.loglik, null.loglik
        self.tests_, self.n_events_ = tabulate_tests(tests if n_coef else {}), int(fails.sum())
        self.baseline_ = Baseline.of(
            table, likelihood.jumps(peak.parameters), float(problem.centre @ self.coef_)
        )

    def _describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        cause = (
            ""
            if self.cause is None
            else f" for the hazard of cause {label(self.cause)} ({self.n_events_:,} events)"
        )
        errors = (
            {"naive_se": self.naive_covariance_, "robust_se": self.covariance_}
            if self.is_robust_
            else {"se": self.covariance_}
        )
        caveat = ["The likelihood ratio and plain score tests assume independent rows."] * self.is_robust_
        notes = [f"Partial log-likelihood: {self.log_likelihood_:.4f}", *describe_tests(self.tests_), *caveat]
        return f"Cox model{cause}, {self.ties.title()} ties", errors, notes

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times, as `survfit` gives for a Cox model."""
        self._require_fitted()
        if len(self.schema_.coding.causes) > 1:
            raise InputError(
                "One cause's hazard does not give a probability. Fit each cause, and use cause_specific_incidence."
            )
        return np.exp(-self.predict_cumulative_hazard(X, times, strata))

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict` within strata, with other causes as censoring."""
        y = as_surv(y)
        return super().score(
            X, y if self.cause is None else y.only(y.cause_number(self.cause)), sample_weight, strata
        )


def cause_specific_incidence(models: Sequence[CoxModel], X: Any, times: Any, strata: Any = None) -> Floats:
    """Rows x causes x times of incidence, from one `CoxModel(cause=...)` per cause, in the models' order.

    It equals `survfit` of a multi-state `coxph`: over a step, the hazards act as constant rates.
    """
    _require_one_model_per_cause(models)
    times = read_times(times)
    risks = np.array([np.exp(model.predict(X) - model.baseline_.centre) for model in models])
    require_room((risks.shape[1], len(models), len(times)), FEWER_ROWS_OR_TIMES)
    if strata is not None and not any(model.schema_.strata for model in models):
        raise InputError("The models were fitted without strata, so they take no strata=.")
    numbers = [
        model.schema_.stratum_numbers(X, strata if model.schema_.strata else None, risks.shape[1])
        for model in models
    ]
    combinations, combination_of_row = np.unique(np.array(numbers).T, axis=0, return_inverse=True)
    incidence = np.empty((risks.shape[1], len(models), len(times)))
    for index, combination in enumerate(combinations):
        baselines = [
            model.baseline_.of_stratum(number) for model, number in zip(models, combination, strict=True)
        ]
        grid = np.unique(np.concatenate([event_times for event_times, _ in baselines]))
        grid = grid[grid <= times.max(initial=0)]
        jumps = np.diff([step_values(at, np.cumsum(jump), grid, 0.0) for at, jump in baselines], prepend=0.0)
        members = np.flatnonzero(combination_of_row.ravel() == index)
        for rows in np.array_split(members, 1 + len(members) * jumps.size // _BLOCK_CELLS):
            hazard = risks.T[rows, :, None] * jumps
            total = hazard.sum(axis=1, keepdims=True)
            leaving = np.exp(total - total.cumsum(axis=2)) * -np.expm1(-total)
            incidence[rows] = step_values(
                grid, (hazard * leaving / np.where(total > 0, total, 1)).cumsum(axis=2), times, 0.0
            )
    incidence[np.isnan(risks).any(axis=0)] = np.nan
    return incidence


def _require_one_model_per_cause(models: Sequence[CoxModel]) -> None:
    if not models or not all(
        isinstance(model, CoxModel) and model.__sklearn_is_fitted__() for model in models
    ):
        raise InputError("models must be a list of fitted CoxModel(cause=...), one for each cause.")
    causes = sorted(map(label, models[0].schema_.coding.causes))
    if sorted(label(model.cause) for model in models) != causes:
        raise InputError(
            f"Incidence depends on every cause's hazard. Give one CoxModel(cause=...) for each of {', '.join(causes)}."
        )

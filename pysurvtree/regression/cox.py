"""Cox's proportional hazards model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.surv import Surv, cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.regression.base import Problem
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import PartialLikelihood, cluster_sums
from pysurvtree.regression.proportional import ProportionalHazards
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.small_samples import (
    adjusted_errors,
    cluster_shortage,
    robust_score_test,
    standardised_form,
)
from pysurvtree.regression.summary import describe_tests, tabulate_tests

_BLOCK_CELLS = 2**20
_NO_SURVIVORS = 7.0  # a log hazard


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
    adjusted_errors_ : with few clusters, the `std_error` and `df` that the summary's tests and limits use; else None.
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
        p_values = {}
        self.coef_ = scaled.to_coef @ peak.parameters
        self.is_robust_ = rows.needs_robust_errors if self.robust is None else bool(self.robust)
        if self.robust is None:
            rows.warn_of_unnamed_subjects(stacklevel=5)
        if self.is_robust_ and n_coef:
            influence = naive @ cluster_sums(likelihood.score_residuals(peak.parameters), rows)
            covariance = influence @ influence.T
            score_test = robust_score_test(rows, likelihood, null, scaled, problem.groupings())
            tests["robust score"] = score_test.uncorrected.statistic, score_test.uncorrected.df
            if score_test.correction:
                p_values["robust score"] = score_test.p_value
            shortage = cluster_shortage(rows, of_row >= 0, problem.groupings())
            if shortage:
                self.adjusted_errors_ = adjusted_errors(
                    shortage,
                    rows,
                    scaled,
                    at_peak.expected,
                    scaled.to_coef @ influence,
                    scaled.on_data_scale(naive),
                )
        wald = "robust Wald" if self.is_robust_ else "Wald"
        tests[wald] = standardised_form(peak.parameters, covariance, naive)
        self.covariance_, self.naive_covariance_ = map(scaled.on_data_scale, (covariance, naive))
        if self.adjusted_errors_:
            p_values[wald] = self.adjusted_errors_.wald_p_value(*tests[wald], self.covariance_)
        self.log_likelihood_, self.null_log_likelihood_ = peak.loglik, null.loglik
        self.tests_, self.n_events_ = tabulate_tests(tests if n_coef else {}, p_values), int(fails.sum())
        self.baseline_ = Baseline.of(at_peak, (scaled.centres @ self.coef_)[of_step])
        self._fit_first_baseline(rows, fails, problem.columns @ self.coef_, efron)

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
        """Rows x times, as `survfit` gives for a Cox model. If events recur, the baseline is that of first events."""
        self._require_fitted()
        self._warn_of_fixed_values()
        return self._survival_of(self._hazard_from(self._survival_baseline, X, times, strata))

    def _survival_of(self, cumulative_hazard: Floats) -> Floats:
        if len(self.schema_.coding.causes) > 1:
            raise InputError(
                "One cause's hazard does not give a probability. Fit each cause, and use cause_specific_incidence."
            )
        return np.exp(-cumulative_hazard)

    def _own_cause(self, cause: Any) -> Any:
        return self._chosen_cause(self.cause, cause)

    def _ranking_at(self, X: Any, times: Any, cause: Any) -> Floats:
        return self.predict_cumulative_hazard(X, times)

    def _own_events(self, y: Surv) -> Surv:
        return y if self.cause is None else y.only(y.cause_number(self.cause))


def cause_specific_incidence(models: Sequence[CoxModel], X: Any, times: Any, strata: Any = None) -> Floats:
    """Rows x causes x times of incidence, from one `CoxModel(cause=...)` per cause, in the models' order.

    It equals `survfit` of a multi-state `coxph`: over a step, the hazards act as constant rates. The result
    remembers its causes, so the metrics find a cause by its label.
    """
    _require_one_model_per_cause(models)
    models[0]._warn_of_fixed_values()
    times = read_times(times)
    risks = np.array([model.predict(X) for model in models])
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
        baselines = list(zip((model._survival_baseline for model in models), combination, strict=True))
        grid = np.unique(np.concatenate([one.time[one.steps_of(number)] for one, number in baselines]))
        grid = grid[grid <= times.max(initial=0)]
        jumps = np.array([one.log_jumps(number, grid) for one, number in baselines])
        members = np.flatnonzero(combination_of_row.ravel() == index)
        for rows in np.array_split(members, 1 + len(members) * jumps.size // _BLOCK_CELLS):
            logs = risks.T[rows, :, None] + jumps
            # Hazards that leave no survivor are lowered alike, which keeps the causes' shares.
            hazard = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True) - _NO_SURVIVORS, 0.0))
            total = hazard.sum(axis=1, keepdims=True)
            leaving = np.exp(total - total.cumsum(axis=2)) * -np.expm1(-total)
            incidence[rows] = step_values(
                grid, (hazard * leaving / np.where(total > 0, total, 1)).cumsum(axis=2), times, 0.0
            )
    incidence[np.isnan(risks).any(axis=0)] = np.nan
    causes = models[0].schema_.coding.causes
    return labelled(incidence, [causes[cause_number(causes, model.cause) - 1] for model in models])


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

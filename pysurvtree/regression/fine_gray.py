"""Fine and Gray's regression on the cumulative incidence of one cause."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import complete_levels, label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import column_named
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, suggestion
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.scores import concordance
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.nonparametric.subdistribution import SubdistributionTable
from pysurvtree.regression.base import Problem
from pysurvtree.regression.baseline import Baseline, capped_exp
from pysurvtree.regression.fine_gray_likelihood import FineGrayLikelihood, TimeVaryingLikelihood
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import cluster_sums
from pysurvtree.regression.proportional import ProportionalHazards
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.small_samples import adjusted_errors, cluster_shortage, standardised_form
from pysurvtree.regression.summary import describe_tests, tabulate_tests

MOST_CENSORING_GROUPS = 100
_BLOCK_CELLS = 2**20

TimeFunction = Callable[[Floats], Any]


class FineGray(ProportionalHazards):
    """R's `cmprsk::crr`. Hazards here are subdistribution hazards.

    Parameters
    ----------
    cause : the cause whose incidence is modelled.
    time_varying : maps a coefficient's name to a function of an array of times, or to a list of them.
        Each adds the column times that function to the model, as crr's `cov2` and `tf` do.

    Attributes
    ----------
    coef_, coef_names_, covariance_ : the covariance is crr's sandwich, which allows for the estimate of
        the censoring curve. With clusters, it sums the rows' influence within them.
    naive_covariance_ : the inverse information.
    log_likelihood_, null_log_likelihood_ : pseudo-likelihoods.
    score_by_time_ : event times x coefficients, crr's `res`. A trend in it speaks against proportional hazards.
    """

    def __init__(
        self,
        cause: Any = None,
        *,
        time_varying: Mapping[str, TimeFunction | list[TimeFunction]] | None = None,
    ) -> None:
        self.cause = cause
        self.time_varying = time_varying

    def fit(
        self,
        X: Any,
        y: Any,
        cluster: Any = None,
        strata: Any = None,
        sample_weight: Any = None,
        *,
        censoring_group: Any = None,
    ) -> Self:
        """Each `censoring_group` gets its own censoring curve, as with crr's `cengroup`. `strata` is refused."""
        self._forget_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        return self._fit(_with_groups(given.noting("censoring_group", censoring_group), censoring_group))

    def fit_formula(
        self, formula: str, data: pd.DataFrame, weights: Any = None, *, censoring_group: Any = None
    ) -> Self:
        """Fit from an R formula. `weights` and `censoring_group` are columns' names, or values."""
        self._forget_fit()
        given = Dataset.from_formula(formula, data, weights).noting("censoring_group", censoring_group)
        return self._fit(
            _with_groups(
                given,
                column_named(data, censoring_group) if isinstance(censoring_group, str) else censoring_group,
            )
        )

    def _estimate(self, problem: Problem, has_frailty_term: bool) -> None:
        rows = problem.rows
        if has_frailty_term:
            raise InputError("FineGray has no frailty. Write cluster(...) for robust errors.")
        fails = problem.events_of(rows.y.causes[rows.y.cause_number(self.cause) - 1])
        table = SubdistributionTable(replace(rows, stratum=np.zeros_like(rows.stratum)), fails, rows.stratum)
        names, self.columns_, self.factors_ = self._effects(problem.names, table.time)
        spread = np.abs(self.factors_).max(axis=0)
        of_row = table.blocks()[0]
        scaled = Scaled.of(problem.columns, of_row, mix_columns=not self.time_varying)
        likelihood, to_coef = FineGrayLikelihood(table, scaled.matrix, rows.y.time), scaled.to_coef
        if self.time_varying:
            likelihood = TimeVaryingLikelihood(
                table, scaled.matrix[:, self.columns_], rows.y.time, self.factors_ / spread
            )
            to_coef = np.diag(np.diag(to_coef)[self.columns_] / spread)
        null, peak = likelihood.fit(names)
        naive, residuals = inverse(peak.information), likelihood.influence(peak.parameters)
        # Whole weights count rows, each with its own influence. Otherwise a row or a cluster is one draw.
        influence = naive @ (
            cluster_sums(residuals, rows) if rows.needs_robust_errors else residuals * np.sqrt(rows.weight)
        )
        covariance = influence @ influence.T
        self.coef_, self.coef_names_, self.centre_ = (
            to_coef @ peak.parameters,
            names,
            scaled.centres[0, self.columns_],
        )
        self.covariance_, self.naive_covariance_ = map(
            replace(scaled, to_coef=to_coef).on_data_scale, (covariance, naive)
        )
        self.log_likelihood_, self.null_log_likelihood_ = peak.loglik, null.loglik
        self.score_by_time_ = likelihood.score_by_time(peak.parameters) @ np.linalg.inv(to_coef)
        tests = {
            "pseudo-likelihood ratio": (2 * (peak.loglik - null.loglik), len(names)),
            "robust Wald": standardised_form(peak.parameters, covariance, naive),
        }
        p_values = {}
        if names and (shortage := cluster_shortage(rows, of_row >= 0, problem.groupings())):
            expected = likelihood.expected(peak.parameters)
            self.adjusted_errors_ = adjusted_errors(
                shortage, rows, scaled, expected, to_coef @ influence, self.naive_covariance_, self.columns_
            )
            p_values["robust Wald"] = self.adjusted_errors_.wald_p_value(
                *tests["robust Wald"], self.covariance_
            )
        self.tests_, self.n_events_ = tabulate_tests(tests if names else {}, p_values), int(fails.sum())
        jumps, shift = likelihood.jumps(peak.parameters)
        centre = shift + (0.0 if self.time_varying else self.centre_ @ self.coef_)
        self.baseline_ = Baseline(table.time, table.stratum.astype(np.int32), jumps, centre)

    def _effects(self, names: list[str], times: Floats) -> tuple[list[str], list[int], Floats]:
        return _time_effects(self.time_varying, names, times)

    def _describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        cause = label(self.schema_.coding.causes[0] if self.cause is None else self.cause)
        return (
            f"Fine-Gray model for the incidence of cause {cause} ({self.n_events_:,} events)",
            {"naive_se": self.naive_covariance_, "robust_se": self.covariance_},
            [
                f"Pseudo-log-likelihood: {self.log_likelihood_:.4f}",
                *describe_tests(self.tests_),
                "Of the two, only the Wald test has a valid p-value.",
            ],
        )

    def predict(self, X: Any) -> Floats:
        """Each row's linear predictor, not centred. Higher is worse."""
        self._refuse_time_effects()
        return super().predict(X)

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time when all predictors are zero."""
        table = super().baseline_hazard()
        if self.time_varying:
            centre = self.baseline_.centre + self.factors_ @ (self.centre_ * self.coef_)
            table["cumulative_hazard"] = np.cumsum(replace(self.baseline_, centre=centre).at_zero())
        return table

    def _refuse_time_effects(self) -> None:
        if self.time_varying:
            raise InputError(
                "With effects that vary in time, no one number orders the rows. Use predict_cif."
            )

    def predict_cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times."""
        if not self.time_varying:
            return super().predict_cumulative_hazard(X, times, strata)
        terms, times = (self._matrix(X)[:, self.columns_] - self.centre_) * self.coef_, read_times(times)
        self.schema_.stratum_numbers(X, strata, len(terms))
        require_room((3, len(terms), len(times)), FEWER_ROWS_OR_TIMES)
        baseline = self.baseline_
        blocks = np.array_split(terms, 1 + len(terms) * len(baseline.time) // _BLOCK_CELLS)
        hazard = np.concatenate(
            [
                step_values(
                    baseline.time,
                    (capped_exp(block @ self.factors_.T - baseline.centre) * baseline.jump).cumsum(axis=1),
                    times,
                    0.0,
                )
                for block in blocks
            ]
        )
        return np.where(np.isnan(terms).any(axis=1, keepdims=True), np.nan, hazard)

    def predict_cif(self, X: Any, times: Any) -> Floats:
        """Rows x times: the cumulative incidence of the model's one cause."""
        return -np.expm1(-self.predict_cumulative_hazard(X, times))

    def _own_cause(self, cause: Any) -> Any:
        return self._chosen_cause(self.cause, cause)

    def _risk(self, X: Any, times: Any, cause: int) -> Floats:
        return self.predict_cif(X, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Wolbers' concordance of `predict` for the model's cause, up to the horizon at which enough rows remain."""
        risk, rows = self._scored_rows(X, y, sample_weight, strata)
        return concordance(
            rows.y, risk, self.cause, CensoredOutcome(rows.y, rows.weight).horizon, weights=rows.weight
        )


def _with_groups(given: Dataset, censoring_group: Any) -> Dataset:
    """The censoring groups travel with the rows in the place of strata, which this model does not have."""
    if given.rows.strata:
        raise InputError("FineGray takes no strata. Use that column as a predictor, or as censoring_group.")
    if given.rows.y.entry is not None:
        raise InputError("FineGray does not take entry times. CoxModel(cause=...) does.")
    if censoring_group is None:
        return given
    groups, labels = complete_levels(censoring_group, "The censoring group", len(given))
    if len(labels) > MOST_CENSORING_GROUPS:
        raise InputError(
            f"There may be up to {MOST_CENSORING_GROUPS} censoring groups, not {len(labels):,}. Merge them."
        )
    return replace(given, rows=replace(given.rows, stratum=groups))


def _time_effects(time_varying: Any, names: list[str], times: Floats) -> tuple[list[str], list[int], Floats]:
    """All coefficients' names, their columns of the model matrix, and their factors at each event time."""
    if time_varying is not None and not isinstance(time_varying, Mapping):
        raise InputError("time_varying must map names to functions of time, as in {'age': numpy.log}.")
    if not time_varying:
        return names, list(range(len(names))), np.ones((1, len(names)))
    all_names, columns, factors = list(names), list(range(len(names))), [np.ones(len(times))] * len(names)
    for name, given in time_varying.items():
        if name not in names:
            raise InputError(
                f"time_varying names {name!r}, which is not a coefficient. {suggestion(str(name), names)}"
            )
        functions = list(given) if isinstance(given, list | tuple) else [given]
        for number, function in enumerate(functions, 1):
            with np.errstate(all="ignore"):
                values = np.asarray(function(times) if callable(function) else np.nan, dtype=float)
            if values.shape != times.shape or not np.isfinite(values).all() or not values.any():
                raise InputError(
                    f"time_varying for {name!r} must be a function that is finite at each event time, and not all zero."
                )
            all_names.append(f"{name}:f{number if len(functions) > 1 else ''}(time)")
            columns.append(names.index(name))
            factors.append(values)
    return all_names, columns, np.column_stack(factors)

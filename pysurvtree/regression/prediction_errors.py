"""Standard errors of a Cox model's predictions, from those of its baseline hazard and of its coefficients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.residuals import AtEstimate

MOST_PASSES_OVER_ROWS = 5 * 10**9


class HazardInfluence:
    """How the rows of a fit move its hazard of a first event. Columns are the scaled ones, around one centre."""

    def __init__(self, at: AtEstimate, is_robust: bool) -> None:
        problem, rows = at.problem, at.problem.rows
        self._at, self._centre, self.is_robust = at, np.median(problem.columns, axis=0), is_robust
        is_first = ~rows.histories.after_event if rows.histories else np.ones(len(rows), bool)
        self.rows = rows.take(is_first)
        self.table = RiskTable(self.rows, at.table.fails[is_first])
        self._offset = float(np.median(problem.offset))
        columns, linear = self.read(problem.columns[is_first], problem.offset[is_first])
        self.fit = HazardFit(self.table, self.table.tie_parts(at.likelihood.efron), linear)
        fit, self._unshift = self.fit, np.exp(-self.fit.risks.shift)
        self.jump = fit.per_step(fit.jump) * self._unshift
        means = [fit.per_step(fit.jump * fit.mean(column)) * self._unshift for column in columns.T]
        self.jump_times_mean = np.reshape(means, (len(means), self.table.n_steps)).T

    def read(self, columns: Floats, offset: Floats) -> tuple[Floats, Floats]:
        """Rows of the model matrix as scaled columns, and their linear predictors."""
        scaled = (columns - self._centre) @ self._at.scaled.to_coef
        return scaled, scaled @ self._at.parameters + offset - self._offset

    def steps_of(self, stratum: int, time: float) -> slice:
        start, stop = np.searchsorted(self.table.stratum, [stratum, stratum + 1])
        return slice(start, start + np.searchsorted(self.table.time[start:stop], time, side="right"))

    def _by_cluster(self, rows: Any, per_row: Floats) -> Floats:
        """Whole weights count rows, each with its own influence. Otherwise a row or a cluster is one draw."""
        weight = rows.weight if self.is_robust else np.sqrt(rows.weight)
        return np.bincount(rows.cluster, weight * per_row, self._at.problem.rows.cluster.max() + 1).astype(
            float
        )

    @cached_property
    def on_parameters(self) -> Floats:
        """Parameters x clusters."""
        rows = self._at.problem.rows
        sums = [self._by_cluster(rows, column) for column in self._at.scores.T]
        return inverse(self._at.information) @ np.reshape(sums, (len(sums), rows.cluster.max() + 1))

    def on_jumps(self, steps: slice, factors: Floats | float) -> Floats:
        """Each cluster's influence on a sum of the jumps at these steps, times factors, at fixed coefficients."""
        per_step = np.zeros(self.table.n_steps)
        per_step[steps] = factors * self._unshift[steps]
        per_row = self.fit.martingale_integral(per_step[self.fit.parts.step] / self.fit.at_risk)
        return self._by_cluster(self.rows, per_row)

    def errors_of_hazard(self, columns: Floats, offset: Floats, stratum: Codes, times: Floats) -> Floats:
        """Rows x times: that of the cumulative hazard, which without robust errors is `survfit`'s."""
        (scaled, linear), variance = self.read(columns, offset), np.empty((len(columns), len(times)))
        members = pd.Series(stratum).groupby(stratum).indices
        if self.is_robust:
            require_few_passes(len(members) * len(times), len(self.rows), "strata and times")
        covariance = (
            self.on_parameters @ self.on_parameters.T if self.is_robust else inverse(self._at.information)
        )
        of_jumps = self.fit.per_step(self.fit.jump / self.fit.at_risk) * self._unshift**2
        for number, rows in members.items():
            whole = self.steps_of(int(number), np.inf)  # type: ignore[call-overload]
            hazard, of_means, own = (
                np.cumsum(np.insert(values[whole], 0, 0.0, axis=0), axis=0)
                for values in (self.jump, self.jump_times_mean, of_jumps)
            )
            for index, n_steps in enumerate(np.searchsorted(self.table.time[whole], times, side="right")):
                slopes, of_baseline = scaled[rows] * hazard[n_steps] - of_means[n_steps], own[n_steps]
                if self.is_robust:
                    influence = self.on_jumps(slice(whole.start, whole.start + n_steps), 1.0)
                    of_baseline = influence @ influence + 2 * slopes @ (self.on_parameters @ influence)
                variance[rows, index] = of_baseline + ((slopes @ covariance) * slopes).sum(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.exp(linear)[:, None] * np.sqrt(np.maximum(variance, 0.0)))


def require_few_passes(n_passes: int, n_rows: int, what: str) -> None:
    if n_passes * n_rows > MOST_PASSES_OVER_ROWS:
        raise InputError(
            f"These limits take {n_passes:,} passes over the {n_rows:,} rows of the fit, and the limit is "
            f"{MOST_PASSES_OVER_ROWS:,} rows in all. Ask for fewer {what}, or use predict_risk, which has no limits."
        )


def errors_of_incidence(
    causes: Sequence[HazardInfluence],
    columns: Floats,
    offset: float,
    stratum: int,
    times: Floats,
    product_limit: bool,
) -> Floats:
    """Causes x times, for one row of the model matrix, by the infinitesimal jackknife."""
    steps = [cause.steps_of(stratum, times.max(initial=0.0)) for cause in causes]
    grid = np.unique(
        np.concatenate([cause.table.time[own] for cause, own in zip(causes, steps, strict=True)])
    )
    hazards, parts = np.zeros((len(causes), len(grid))), []
    for hazard, cause, own in zip(hazards, causes, steps, strict=True):
        scaled, linear = cause.read(columns[None], np.array([offset]))
        place, risk = np.searchsorted(grid, cause.table.time[own]), np.exp(linear[0])
        hazard[place] = risk * cause.jump[own]
        slopes = risk * (np.outer(cause.jump[own], scaled[0]) - cause.jump_times_mean[own])
        parts.append((cause, own, place, risk, slopes))
    before, leaving, change = _steps(hazards.sum(axis=0), product_limit)
    errors = np.empty((len(causes), len(times)))
    for target, index in np.ndindex(errors.shape):
        counts = before * (grid <= times[index])
        jumps = counts * leaving * hazards[target]
        # A hazard of any cause lowers all the later jumps of the incidence.
        shared = counts * change * hazards[target] - (jumps.sum() - np.cumsum(jumps))
        influence: Any = 0.0
        for number, (cause, own, place, risk, slopes) in enumerate(parts):
            gradient = (shared + counts * leaving * (number == target))[place]
            influence = (
                influence + cause.on_jumps(own, risk * gradient) + gradient @ slopes @ cause.on_parameters
            )
        errors[target, index] = np.sqrt(influence @ influence)
    return errors


def _steps(total: Floats, product_limit: bool) -> tuple[Floats, Floats, Floats]:
    """From all causes' hazard at each step: the survival before it, the events per hazard, and their derivative."""
    if product_limit:
        return np.append(1.0, np.cumprod(np.maximum(1 - total, 0.0)))[:-1], np.ones(len(total)), 0 * total
    safe = np.maximum(total, 1e-300)
    leaving = -np.expm1(-safe) / safe
    change = np.where(total < 1e-5, total / 3 - 0.5, (np.exp(-total) - leaving) / np.maximum(total, 1e-5))
    return np.exp(total - np.cumsum(total)), leaving, change


def prediction_table(
    X: Any, causes: Sequence[Any], times: Floats, columns: dict[str, Floats], follow_up: Floats
) -> pd.DataFrame:
    """From arrays of rows x causes x times. Nothing is known past each row's `follow_up`."""
    labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(follow_up))
    row, cause, time = np.indices((len(labels), len(causes), len(times))).reshape(3, -1)
    keys = {"row": labels.to_flat_index()[row], "cause": pd.Index(causes)[cause], "time": times[time]}
    is_known = times[time] <= follow_up[row]
    return pd.DataFrame(
        keys | {name: np.where(is_known, np.ravel(one), np.nan) for name, one in columns.items()}
    )

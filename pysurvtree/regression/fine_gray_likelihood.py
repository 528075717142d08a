"""Fine and Gray's likelihood, with each row's influence through the estimate of the censoring curve.

A row's influence on the score is its score residual, plus the integral of q(u) / (number at risk) against
its censoring martingale. q(u) is the part of the compensator that comes from rows whose competing event
is before u, at the event times from u on (Fine and Gray, 1999, section 4).
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.subdistribution import CensoringGroup, SubdistributionTable, tail_sums
from pysurvtree.regression.newton import Point
from pysurvtree.regression.partial_likelihood import PartialLikelihood

_BLOCK_CELLS = 2**21


class SubdistributionLikelihood(PartialLikelihood):
    """The likelihood on any table of subdistribution risk sets, whose weights it takes as known."""

    def __init__(self, table: RiskTable, matrix: Floats, offset: Floats) -> None:
        super().__init__(table, matrix, False, offset)

    def influence(self, coef: Floats) -> Floats:
        """Return each row's influence on the score, as columns x rows and before case weights."""
        return self.score_residuals(coef)

    def score_by_time(self, coef: Floats) -> Floats:
        """Return what each event time adds to the score, as event times x columns."""
        fit, table = self.hazard_fit(self.linear(coef)), self.table
        terms = [
            table.sum_failing(table.weight * column) - table.events * fit.mean(column)
            for column in self.matrix.T
        ]
        return np.reshape(terms, (len(coef), table.n_steps)).T

    def jumps(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the baseline hazard's jump at each event time, and the linear predictor to which it refers."""
        fit = self.hazard_fit(self.linear(coef))
        return fit.jump, fit.risks.shift


class FineGrayLikelihood(SubdistributionLikelihood):
    """The likelihood with effects that are constant in time, for which every sum over a risk set is cumulative."""

    table: SubdistributionTable

    def __init__(self, table: SubdistributionTable, matrix: Floats, offset: Floats, time: Floats) -> None:
        super().__init__(table, matrix, offset)
        self.time = time

    def influence(self, coef: Floats) -> Floats:
        influence = self.score_residuals(coef)
        for group, by_column in zip(self.table.groups, self.dependence_on_censoring(coef), strict=True):
            is_censored = self.table.is_censored[group.rows]
            for total, dependence in zip(influence, by_column, strict=True):
                per_row = dependence / group.at_risk
                total[group.rows] += (
                    is_censored * per_row[group.place]
                    - np.cumsum(per_row * group.censored / group.at_risk)[group.place]
                )
        return influence

    def _counts_before(self, group: CensoringGroup) -> tuple[np.ndarray, np.ndarray]:
        """Count, for each time u of the group, the competing events and the event times before it."""
        n_competing = np.searchsorted(self.time[group.competing], group.times)
        return n_competing, np.searchsorted(self.table.time, group.times)

    def _share_of_events(self, group: CensoringGroup) -> Floats:
        """Return the group's share of each time's events, as crr counts only a group's own events in its q."""
        weight = np.zeros(len(self.time))
        weight[group.rows] = self.table.weight[group.rows]
        return self.table.sum_failing(weight) / self.table.events

    def dependence_on_censoring(self, coef: Floats) -> list[Floats]:
        """Return q(u) for each censoring group, as columns x the group's times."""
        fit = self.hazard_fit(self.linear(coef))
        found = [np.zeros((len(coef), len(group.times))) for group in self.table.groups]
        for index, column in enumerate(self.matrix.T):
            mean = fit.mean(column)
            for (group, dependence), (risks, factor) in product(
                zip(self.table.groups, found, strict=True), fit.risks.bands()
            ):
                earlier, step = self._counts_before(group)
                risk = (risks * self.table.weight)[group.competing] * group.inverse_censoring
                jump = group.censoring_at_step * fit.jump * factor * self._share_of_events(group)
                dependence[index] += (
                    _cumulative(risk * column[group.competing])[earlier] * tail_sums(jump)[step]
                )
                dependence[index] -= _cumulative(risk)[earlier] * tail_sums(jump * mean)[step]
        return found


class TimeVaryingLikelihood(FineGrayLikelihood):
    """The likelihood in which column k is multiplied by `factors[step, k]` at each event time.

    An evaluation costs rows x event times. It goes through the times in blocks, to bound the memory.
    """

    def __init__(
        self, table: SubdistributionTable, matrix: Floats, offset: Floats, time: Floats, factors: Floats
    ) -> None:
        super().__init__(table, matrix, offset, time)
        self.factors = factors
        self.failing = (
            np.array([table.sum_failing(table.weight * column) for column in self.matrix.T]).T * factors
        )

    def _blocks(self, coef: Floats) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """Yield each block of event times with its expected events, its columns' means and its log total risks.

        The expected events are times x rows, and the means and totals are over each time's risk set.
        """
        for steps, weights in self.table.weight_blocks(max(_BLOCK_CELLS // len(self.matrix), 1)):
            linear = np.where(
                weights > 0, (self.factors[steps] * coef) @ self.matrix.T + self.offset, -np.inf
            )
            highest = linear.max(axis=1)
            risk = weights * np.exp(linear - highest[:, None]) * self.table.weight
            at_risk = risk.sum(axis=1)
            jumps = self.table.events[steps] / at_risk
            yield (
                steps,
                risk * jumps[:, None],
                risk @ self.matrix * self.factors[steps] / at_risk[:, None],
                np.log(at_risk) + highest,
            )

    def evaluate(self, coef: Floats) -> Point:
        score = self.failing.sum(axis=0)
        loglik, information = (
            float(score @ coef + np.sum(self.events * self.offset)),
            np.zeros((len(coef), len(coef))),
        )
        distinct, kind = np.unique(self.factors, axis=1, return_inverse=True)
        for steps, expected, mean, log_risks in self._blocks(coef):
            events = self.table.events[steps]
            loglik -= float(events @ log_risks)
            score = score - events @ mean
            information -= (mean.T * events) @ mean
            for index, factor in enumerate(distinct[steps].T):
                has_factor = kind.ravel() == index
                information[has_factor] += self.matrix[:, has_factor].T @ (
                    self.matrix * (expected.T @ (self.factors[steps] * factor[:, None]))
                )
        return Point(coef, loglik, score, information)

    def score_residuals(self, coef: Floats) -> Floats:
        table = self.table
        residuals, means = np.zeros(self.matrix.shape), np.empty(self.factors.shape)
        for steps, expected, mean, _ in self._blocks(coef):
            residuals -= (
                self.matrix * (expected.T @ self.factors[steps]) - expected.T @ mean
            ) / table.weight[:, None]
            means[steps] = mean
        event_step = table.stop[table.fails] - 1
        residuals[table.fails] += self.matrix[table.fails] * self.factors[event_step] - means[event_step]
        return residuals.T

    def score_by_time(self, coef: Floats) -> Floats:
        means = np.concatenate([mean for _, _, mean, _ in self._blocks(coef)])
        return np.asarray(self.failing - self.table.events[:, None] * means)

    def expected(self, coef: Floats) -> Floats:
        return np.asarray(
            sum(expected.sum(axis=0) for _, expected, *_ in self._blocks(coef)) / self.table.weight
        )

    def jumps(self, coef: Floats) -> tuple[Floats, Floats]:
        log_risks = np.concatenate([log_risks for *_, log_risks in self._blocks(coef)])
        return self.table.events, log_risks

    def dependence_on_censoring(self, coef: Floats) -> list[Floats]:
        found = [np.zeros((len(coef), len(group.times))) for group in self.table.groups]
        for steps, expected, mean, _ in self._blocks(coef):
            for group, dependence in zip(self.table.groups, found, strict=True):
                earlier, step = self._counts_before(group)
                is_from_u_on = np.arange(steps.start, steps.stop)[:, None] >= step
                counts = is_from_u_on * self._share_of_events(group)[steps, None]
                for index, column in enumerate(self.matrix.T):
                    centred = (
                        np.outer(self.factors[steps, index], column[group.competing]) - mean[:, index, None]
                    )
                    dependence[index] += (
                        _cumulative(expected[:, group.competing] * centred)[:, earlier] * counts
                    ).sum(axis=0)
        return found


def _cumulative(values: Floats) -> Floats:
    """Running sums along the last axis, after a zero."""
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)

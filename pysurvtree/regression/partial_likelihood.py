"""The partial likelihood of Cox's and of Fine and Gray's model, and the baseline that goes with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.regression.newton import Point, maximise, refuse_collinear


class PartialLikelihood:
    """Each evaluation costs a few passes over the rows per column."""

    def __init__(self, table: RiskTable, matrix: Floats, efron: bool) -> None:
        self.table, self.matrix, self.parts = table, np.asfortranarray(matrix), table.tie_parts(efron)
        self.events = table.weight * table.fails

    def hazard_fit(self, linear: Floats) -> HazardFit:
        return HazardFit(self.table, self.parts, np.exp(linear))

    def loglik(self, linear: Floats, fit: HazardFit) -> float:
        return float(self.events @ linear - fit.events @ np.log(fit.at_risk))

    def evaluate(self, coef: Floats) -> Point:
        linear = self.matrix @ coef
        fit = self.hazard_fit(linear)
        score = (self.events - self.table.weight * fit.expected) @ self.matrix
        return Point(coef, self.loglik(linear, fit), score, self.information(fit))

    def information(self, fit: HazardFit) -> Floats:
        means = np.array([fit.mean(column) for column in self.matrix.T]).reshape(-1, len(fit.events))
        return np.asarray(
            (self.matrix.T * (self.table.weight * fit.expected)) @ self.matrix
            - (means * fit.events) @ means.T
        )

    def score_residuals(self, coef: Floats) -> Floats:
        """Columns x rows, before case weights."""
        fit = self.hazard_fit(self.matrix @ coef)
        return np.array([fit.score_residuals(column) for column in self.matrix.T]).reshape(
            self.matrix.T.shape
        )

    def jumps(self, coef: Floats) -> Floats:
        """The baseline hazard at each step."""
        fit = self.hazard_fit(self.matrix @ coef)
        return fit.per_step(fit.jump)

    def fit(self, names: list[str]) -> tuple[Point, Point]:
        """The likelihood at zero and at its peak."""
        null = self.evaluate(np.zeros(len(names)))
        refuse_collinear(null.information, names, self.events.sum())
        return null, maximise(self.evaluate, null, names)


def cluster_sums(residuals: Floats, rows: Observations) -> Floats:
    """Columns x clusters of weighted residuals."""
    sums = [np.bincount(rows.cluster, rows.weight * column) for column in residuals]
    return np.array(sums, dtype=float).reshape(len(residuals), rows.cluster.max() + 1)


@dataclass(frozen=True)
class Baseline:
    """The hazard's jumps for a row whose linear predictor is `centre`. Near the data, exp cannot overflow."""

    time: Floats
    stratum: Codes
    jump: Floats
    centre: float

    @classmethod
    def of(cls, table: RiskTable, jumps: Floats, centre: float) -> Self:
        return cls(table.time, table.stratum.astype(np.int32), jumps, centre)

    def of_stratum(self, stratum: int) -> tuple[Floats, Floats]:
        """Its event times and jumps."""
        steps = slice(*np.searchsorted(self.stratum, [stratum, stratum + 1]))
        return self.time[steps], self.jump[steps]

    def cumulative_hazard(self, linear: Floats, stratum: Codes, times: Floats) -> Floats:
        """Rows x times."""
        require_room((3, len(linear), len(times)), FEWER_ROWS_OR_TIMES)
        strata, place = np.unique(stratum, return_inverse=True)
        curves = np.empty((len(strata), len(times)))
        for curve, (event_times, jumps) in zip(curves, map(self.of_stratum, strata), strict=True):
            curve[:] = step_values(event_times, np.cumsum(jumps), times, 0.0)
        return np.asarray(np.exp(linear - self.centre)[:, None] * curves[place])

"""The baseline hazard of a proportional model, and the hazards that follow for other rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pysurvtree.arrays import Codes, Floats
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.steps import step_values

# A hazard of exp(this) leaves no survivors, and sums of such hazards are still finite.
_LARGEST_LOG_HAZARD = 600.0


def capped_exp(log_hazard: Floats) -> Floats:
    return np.exp(np.minimum(log_hazard, _LARGEST_LOG_HAZARD))


@dataclass(frozen=True)
class Baseline:
    """Each jump is for a row whose linear predictor is that step's `centre`, which lies among the rows at risk."""

    time: Floats
    stratum: Codes
    jump: Floats
    centre: Floats

    @classmethod
    def of(cls, fit: HazardFit, centre: Floats) -> Self:
        """`centre` is what the fit's linear predictors lack, at each step."""
        table = fit.table
        return cls(
            table.time, table.stratum.astype(np.int32), fit.per_step(fit.jump), centre + fit.risks.shift
        )

    def steps_of(self, stratum: int) -> slice:
        return slice(*np.searchsorted(self.stratum, [stratum, stratum + 1]))

    def at_zero(self) -> Floats:
        """The jumps when all predictors are zero, which can be so far from the data that they overflow."""
        with np.errstate(over="ignore"):
            return self.jump * np.exp(-self.centre)

    def log_jumps(self, stratum: int, grid: Floats) -> Floats:
        """For a linear predictor of 0, the log of the hazard from each ascending time of the grid back to the last."""
        steps, totals = self.steps_of(stratum), np.full(len(grid) + 1, -np.inf)
        np.logaddexp.at(
            totals, np.searchsorted(grid, self.time[steps]), np.log(self.jump[steps]) - self.centre[steps]
        )
        return totals[:-1]

    def cumulative_hazard(self, linear: Floats, stratum: Codes, times: Floats) -> Floats:
        """Rows x times."""
        require_room((3, len(linear), len(times)), FEWER_ROWS_OR_TIMES)
        hazard, order = np.empty((len(linear), len(times))), np.argsort(stratum, kind="stable")
        numbers, starts = np.unique(stratum[order], return_index=True)
        for number, rows in zip(numbers, np.split(order, starts[1:]), strict=False):
            steps = self.steps_of(number)
            time, jump, centre = self.time[steps], self.jump[steps], self.centre[steps]
            if len(centre) and not np.ptp(centre):
                hazard[rows] = np.outer(
                    capped_exp(linear[rows] - centre[0]), step_values(time, np.cumsum(jump), times, 0.0)
                )
            else:
                logs = step_values(time, np.logaddexp.accumulate(np.log(jump) - centre), times, -np.inf)
                hazard[rows] = capped_exp(linear[rows, None] + logs)
        return hazard

"""The coefficients and baseline hazards of all causes, and the curves that follow from linear predictors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.engine.borrowing import MIN_AT_RISK, filled_size
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.regression.baseline import capped_exp
from pysurvtree.regression.incidence_integral import incidence_at, time_lost


@dataclass(frozen=True)
class Hazards:
    """Linear predictors are rows x causes."""

    coef: Floats  # columns x causes
    time: Floats  # of the events of all causes
    log_jumps: Floats  # causes x times, for a linear predictor of 0
    typical: Floats  # for each cause, the linear predictor whose hazard is that of all the rows together

    @classmethod
    def of(cls, rows: Observations, matrix: Floats, coef: Floats) -> Self:
        """Rows that fail at one time leave the risk set by Efron's rule, whatever their causes.

        If each cause had only its own events leave, coarse times would give too little incidence.
        """
        table, linear = RiskTable(rows), matrix @ coef
        parts, jumps = table.tie_parts(True), np.empty((coef.shape[1], table.n_steps))
        # As in a forest, a few early entrants must not decide everyone's curve.
        filled = table.at_risk / filled_size(rows, table, MIN_AT_RISK) if table.first.any() else 1.0
        exposure = rows.weight * table.expected_events()
        for cause, own in enumerate(linear.T):
            fit = HazardFit(table, parts, own)
            share = table.sum_failing(rows.weight * (rows.y.status == cause + 1)) / table.events
            with np.errstate(divide="ignore"):
                jumps[cause] = np.log(fit.per_step(fit.jump) * share * filled) - fit.risks.shift
        typical = (
            special.logsumexp(linear, axis=0, b=exposure[:, None] / exposure.sum())
            if table.n_steps
            else np.zeros(len(jumps))
        )
        return cls(coef, table.time, jumps, np.asarray(typical))

    def incidence(self, linear: Floats, times: Floats) -> Floats:
        """Rows x causes x times."""
        require_room((3, *linear.shape, len(times)), FEWER_ROWS_OR_TIMES)
        found = incidence_at(linear, self.log_jumps, np.searchsorted(self.time, times, side="right"))
        return np.minimum(found, 1.0, out=found)

    def cumulative(self, linear: Floats, times: Floats) -> Floats:
        """Rows x causes x times of hazard."""
        require_room((3, *linear.shape, len(times)), FEWER_ROWS_OR_TIMES)
        baseline = step_values(self.time, np.logaddexp.accumulate(self.log_jumps, axis=1), times, -np.inf)
        return capped_exp(linear[:, :, None] + baseline)

    def time_lost(self, linear: Floats, tau: float) -> Floats:
        """Rows x causes."""
        return time_lost(linear, self.log_jumps, self.time, tau)

    def rankings(self, linear: Floats, tau: float, has_entry: bool) -> Floats:
        """On the scale of a forest's: the time lost or, with entry times, the observed over the expected events."""
        return capped_exp(linear - self.typical) if has_entry else self.time_lost(linear, tau)

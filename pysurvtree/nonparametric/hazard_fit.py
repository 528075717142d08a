"""The baseline hazard that fits given relative risks, and the sums that partial likelihoods are made of."""

from functools import cached_property

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.nonparametric.risk_table import RiskTable, TieParts
from pysurvtree.nonparametric.spans import RelativeRisks


class HazardFit:
    """Values are per row, before case weights, or per part: a step of the risk table, or a piece of a tied one.

    A step's sums of risks, and so its jumps, are relative to its `risks.shift`.
    """

    def __init__(self, table: RiskTable, parts: TieParts, linear: Floats) -> None:
        self.table, self.parts, self.risks = table, parts, RelativeRisks(table, linear)
        self.risk_at_failure = np.exp(table.fails * (linear - table.at_failure(self.risks.shift)))
        self.events = parts.share * table.events[parts.step]
        self.at_risk = self._sum_at_risk(table.weight)
        self.jump = self.events / self.at_risk

    def _sum_at_risk(self, values: Floats) -> Floats:
        sums = self.risks.sum_at_risk(values)
        if len(self.parts.step) == self.table.n_steps:
            return sums
        failing = self.table.sum_failing(self.risk_at_failure * values)
        return np.asarray(sums[self.parts.step] - self.parts.downweight * failing[self.parts.step])

    def per_step(self, per_part: Floats) -> Floats:
        return np.bincount(self.parts.step, per_part, self.table.n_steps).astype(float)

    def mean(self, per_row: Floats) -> Floats:
        """Per part, the mean over the risk set, weighted by risk."""
        return self._sum_at_risk(self.table.weight * per_row) / self.at_risk

    def integral(self, per_part: Floats) -> Floats:
        """Per row, the integral against its own cumulative hazard."""
        jumps = self.jump * per_part
        whole = self.risks.over_follow_up(self.per_step(jumps))
        if len(self.parts.step) > self.table.n_steps:
            whole -= self.risk_at_failure * self.table.at_failure(
                self.per_step(jumps * self.parts.downweight)
            )
        return whole

    @cached_property
    def expected(self) -> Floats:
        return self.integral(np.ones(len(self.jump)))

    def at_own_event(self, per_part: Floats) -> Floats:
        """Per row, the mean over the parts of the step at which it fails; 0 for a censored row."""
        return self.table.at_failure(self.per_step(per_part * self.parts.share))

    def martingale_integral(self, per_part: Floats) -> Floats:
        """Per row, the integral against its observed less its expected events."""
        return self.at_own_event(per_part) - self.integral(per_part)

    def score_residuals(self, column: Floats) -> Floats:
        """Each row's share of the score for this column."""
        return column * (self.table.fails - self.expected) - self.martingale_integral(self.mean(column))

"""Fine and Gray's risk sets, in which a row with a competing event stays at risk with a decreasing weight."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.censoring import CensoringCurve
from pysurvtree.nonparametric.risk_table import RiskTable


class CensoringGroup(CensoringCurve):
    """The `members` of `rows`, which share one censoring curve G."""

    def __init__(self, rows: Observations, members: Integers, table: RiskTable) -> None:
        super().__init__(rows.take(members), events_leave_first=False)
        competing = members[(rows.y.event & ~table.fails)[members]]
        self.rows, self.competing = members, competing[np.argsort(rows.y.time[competing], kind="stable")]
        # 1 / G(t-) at each competing event
        self.inverse_censoring = 1 / self.before(rows.y.time[self.competing])
        self.censoring_at_step = self.before(table.time)  # G(t-) at each event of the cause

    def before(self, times: Floats) -> Floats:
        """As in crr, those censored at time zero count before it, and G is zero past the group's follow-up."""
        return np.where(times > self.times[-1], 0.0, super().before(np.maximum(times, np.nextafter(0, 1))))


class SubdistributionTable(RiskTable):
    """For rows of one stratum, without entry times. A staying row has the weight G(t-) / G(its own time-)."""

    def __init__(self, rows: Observations, fails: Flags, censoring_group: Codes | None = None) -> None:
        self.groups: list[CensoringGroup] = []
        super().__init__(rows, fails)
        self.is_censored = ~rows.y.event
        labels = np.zeros(len(rows), np.int32) if censoring_group is None else censoring_group
        self.groups = [
            CensoringGroup(rows, np.flatnonzero(labels == label), self) for label in np.unique(labels)
        ]
        self.at_risk = self.sum_at_risk(self.weight)

    def sum_at_risk(self, values: Floats) -> Floats:
        sums = super().sum_at_risk(values)
        for group in self.groups:
            joining = np.bincount(
                self.stop[group.competing],
                values[group.competing] * group.inverse_censoring,
                self.n_steps + 1,
            )
            sums = sums + group.censoring_at_step * np.cumsum(joining[:-1])
        return sums

    def over_follow_up(self, per_step: Floats) -> Floats:
        sums = super().over_follow_up(per_step)
        for group in self.groups:
            sums[group.competing] += (
                group.inverse_censoring
                * tail_sums(group.censoring_at_step * per_step)[self.stop[group.competing]]
            )
        return sums

    def weight_blocks(self, size: int) -> Iterator[tuple[slice, Floats]]:
        """Runs of `size` steps, each with its steps x rows of risk-set weights, before case weights."""
        for start in range(0, self.n_steps, size):
            steps = slice(start, min(start + size, self.n_steps))
            weights = (np.arange(steps.start, steps.stop)[:, None] < self.stop).astype(float)
            for group in self.groups:
                staying = np.outer(group.censoring_at_step[steps], group.inverse_censoring)
                weights[:, group.competing] = np.where(weights[:, group.competing] > 0, 1.0, staying)
            yield steps, weights


def expected_incidence(rows: Observations, fails: Flags) -> Floats:
    """Each row's expected events under Fine and Gray's model without predictors, within its stratum."""
    expected = np.empty(len(rows))
    for members in pd.Series(rows.stratum).groupby(rows.stratum).indices.values():
        expected[members] = SubdistributionTable(rows.take(members), fails[members]).expected_events()
    return expected


def tail_sums(per_step: Floats) -> Floats:
    """Sums from each step to the last, and a zero after them."""
    return np.append(np.cumsum(per_step[::-1])[::-1], 0.0)

"""Fine and Gray's risk sets, in which a row with a competing event stays at risk with a decreasing weight."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.censoring import CensoringCurve
from pysurvtree.nonparametric.risk_table import RiskTable, ratio_or_zero
from pysurvtree.nonparametric.spans import Spans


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


class GeskusTable(RiskTable):
    """For rows with strata or entry times, as `survival::finegray` expands them (Geskus, 2011).

    A staying row has the weight W(t) / W(its own time), where W is the chance of being under observation: of having
    entered, and of not being censored. In each stratum and censoring group, W is in proportion to the number at
    risk over the Kaplan-Meier curve of all causes just before.
    """

    def __init__(self, rows: Observations, fails: Flags, censoring_group: Codes) -> None:
        self._stays: list[tuple[Floats, Floats]] = []  # for each group: 1 / W per row, and W per step
        super().__init__(rows, fails)
        self._row_stratum, every_cause = rows.stratum, RiskTable(rows)
        stays = rows.y.event & ~fails
        ends = np.searchsorted(self.stratum, rows.stratum, side="right")
        self._staying = Spans(self.stop * stays, ends * stays, self.n_steps)
        own_steps = np.unique(every_cause.stop[fails] - 1)
        for members in (censoring_group == group for group in np.unique(censoring_group)):
            observed = _under_observation(every_cause, rows.weight * members)
            inverse = ratio_or_zero(1.0 * (stays & members), every_cause.at_failure(observed))
            self._stays.append((inverse, observed[own_steps]))
        self.at_risk = self.sum_at_risk(self.weight)

    def sum_at_risk(self, values: Floats) -> Floats:
        staying = (by_step * self._staying.sum_at_risk(by_row * values) for by_row, by_step in self._stays)
        return sum(staying, super().sum_at_risk(values))

    def over_follow_up(self, per_step: Floats) -> Floats:
        staying = (
            by_row * self._staying.over_follow_up(by_step * per_step) for by_row, by_step in self._stays
        )
        return sum(staying, super().over_follow_up(per_step))

    def blocks(self) -> tuple[Integers, Integers]:
        """The strata, since staying rows link all the steps of one."""
        return np.where(self.over_follow_up(np.ones(self.n_steps)) > 0, self._row_stratum, -1), self.stratum


def _under_observation(table: RiskTable, weight: Floats) -> Floats:
    at_risk = table.sum_at_risk(weight)
    surviving = pd.Series(1 - ratio_or_zero(table.sum_failing(weight), at_risk))
    survival = surviving.where(surviving > 1e-11, 0.0).groupby(table.stratum).cumprod()
    before = np.asarray(survival.groupby(table.stratum).shift(fill_value=1.0), float)
    if (is_reentered := (before == 0) & (at_risk > 0)).any():
        raise InputError(
            f"Everyone at risk had failed before some of those at risk at time {table.time[is_reentered][0]:g} "
            "entered, so the weights of the Fine-Gray model are undefined. Start follow-up at a time when more "
            "rows are at risk, merge small strata, or use CauseSpecificCox."
        )
    return ratio_or_zero(at_risk, before)


def expected_incidence(rows: Observations, fails: Flags) -> Floats:
    """Each row's expected events under Fine and Gray's model without predictors, within its stratum."""
    expected = np.empty(len(rows))
    for members in pd.Series(rows.stratum).groupby(rows.stratum).indices.values():
        expected[members] = SubdistributionTable(rows.take(members), fails[members]).expected_events()
    return expected


def tail_sums(per_step: Floats) -> Floats:
    """Sums from each step to the last, and a zero after them."""
    return np.append(np.cumsum(per_step[::-1])[::-1], 0.0)

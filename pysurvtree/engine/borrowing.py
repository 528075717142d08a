"""Curves for sets of start-stop rows, of which few or none may be at risk at some times.

A set that nobody has entered yet would survive for certain, and one whose only row fails would not survive at all. So
a risk set of under `min_at_risk` rows is filled up with rows that have the hazard of the set's parent, times the
set's own hazard ratio against that parent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.memory import require_room
from pysurvtree.nonparametric.cause_curve import CauseCurve, hazard_curve
from pysurvtree.nonparametric.cluster_variance import cluster_covariances, few_clusters
from pysurvtree.nonparametric.kaplan_meier import (
    SurvivalCurve,
    counts_at_entries,
    counts_at_exits,
    survival_curve,
)
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values

# Added to the observed and to the expected events, so that a set without events keeps some hazard.
PRIOR_EVENTS = 0.5
MIN_AT_RISK = 10  # for the models that have no setting min_at_risk
Curve = TypeVar("Curve", SurvivalCurve, CauseCurve)


@dataclass(frozen=True)
class Hierarchy:
    """Nested sets of rows in preorder. A set holds the rows whose leaf is from itself up to its `end`."""

    parent: Integers
    end: Integers
    leaf_of_row: Integers

    @classmethod
    def flat(cls, group_of_row: Integers) -> "Hierarchy":
        """Groups from 1, under the set 0 of all rows."""
        groups = np.arange(1, group_of_row.max() + 1)
        return cls(np.append(-1, 0 * groups), np.append(len(groups), groups) + 1, group_of_row)


@dataclass(frozen=True)
class _Hazard:
    """One set's hazard at each event time of its stratum."""

    rows: Observations  # of the stratum
    table: RiskTable
    member: Flags
    at_risk: Floats
    events: Floats
    size: Floats  # of the risk set, once it is filled up
    borrowed: Floats
    n_events: float

    @property
    def jumps(self) -> Floats:
        return np.minimum(self.events / self.size + self.borrowed, 1.0)

    def variance(self, per_event: Floats) -> Floats:
        """Of the sum of `per_event` over the events, with the uncertainty of what was borrowed."""
        expected = per_event * np.divide(
            self.events, self.at_risk, out=np.zeros(len(per_event)), where=self.events > 0
        )
        own = np.cumsum(per_event**2 * self.events)
        if self.rows.needs_robust_errors:
            members = replace(self.rows, weight=self.rows.weight * self.member)
            terms = [(self.table.at_failure(per_event), expected)]
            own = cluster_covariances(members, self.table, terms)[0, 0]
        borrowed = np.cumsum(self.borrowed) ** 2 / (self.n_events + PRIOR_EVENTS) + np.cumsum(
            self.borrowed**2
        )
        return np.asarray(np.maximum(own, 0.0) + borrowed)

    def survival_curve(self) -> SurvivalCurve:
        own, table = self.rows.take(self.member), self.table
        survival = np.cumprod(1 - self.jumps, dtype=float)
        variance = self.variance(1 / np.where(survival > 0, self.size * (1 - self.jumps), np.inf))
        exits, *counts = counts_at_exits(own)
        time = np.union1d(exits, table.time)
        n_risk, n_event, n_censor = columns = np.zeros((3, len(time)))
        n_risk[np.searchsorted(time, table.time)] = self.at_risk
        columns[:, np.searchsorted(time, exits)] = counts
        return SurvivalCurve(
            time,
            n_risk,
            n_event,
            n_censor,
            step_values(table.time, survival, time, 1.0),
            step_values(table.time, np.where(survival > 0, survival * np.sqrt(variance), np.nan), time, 0.0),
            counts_at_entries(own),
            len(own),
            few_clusters(own),
            borrows=True,
        )

    def mean_curve(self) -> CauseCurve:
        own, time = self.rows.take(self.member), self.table.time
        return replace(
            hazard_curve(own),
            time=time,
            n_risk=self.at_risk,
            n_event=self.events[None],
            estimate=np.cumsum(self.jumps)[None],
            variance=self.variance(1 / self.size)[None],
            last_time=float(max(own.y.time.max(), time[-1])),
            borrows=True,
        )


def weight_of_one_row(rows: Observations) -> float:
    """Whole weights count rows, and sampling weights do not."""
    return float(rows.weight.mean()) if rows.has_sampling_weights else 1.0


def filled_size(rows: Observations, table: RiskTable, min_at_risk: float) -> Floats:
    """For all the rows of a stratum, which have no parent: those yet to enter stand in, with no events."""
    remaining = np.cumsum(np.bincount(table.stop, rows.weight, table.n_steps + 1)[:0:-1])[::-1]
    return np.maximum(table.at_risk, np.minimum(min_at_risk * weight_of_one_row(rows), remaining))


def _hazards(rows: Observations, sets: Hierarchy, min_at_risk: int) -> Iterator[tuple[int, _Hazard]]:
    """Of the leaves, for the rows of one stratum."""
    table, unit = RiskTable(rows), weight_of_one_row(rows)
    ancestors: list[tuple[int, Floats]] = []
    for node, (parent, end) in enumerate(zip(sets.parent, sets.end, strict=True)):
        member = (sets.leaf_of_row >= node) & (sets.leaf_of_row < end)
        at_risk, events = table.sum_at_risk(rows.weight * member), table.sum_failing(rows.weight * member)
        n_events = float(events.sum() / unit)
        size, borrowed = filled_size(rows, table, min_at_risk), np.zeros(table.n_steps)
        if parent >= 0:
            while ancestors[-1][0] != parent:
                ancestors.pop()
            inherited = ancestors[-1][1]
            ratio = (n_events + PRIOR_EVENTS) / (at_risk @ inherited / unit + PRIOR_EVENTS)
            size = np.maximum(at_risk, min_at_risk * unit)
            borrowed = (1 - at_risk / size) * (1 - (1 - inherited) ** ratio)
        hazard = _Hazard(rows, table, member, at_risk, events, size, borrowed, n_events)
        ancestors.append((node, hazard.jumps))
        if end == node + 1:
            yield node, hazard


def _is_entered_late(rows: Observations, leaf_of_row: Integers, leaves: Integers) -> bool:
    """Whether some leaf has no rows, or gains rows at risk from one event time to the next."""
    table = RiskTable(rows)
    if not table.n_steps:
        return False
    cells = np.concatenate([leaf_of_row, leaf_of_row]) * (table.n_steps + 1) + np.concatenate(
        [table.first, table.stop]
    )
    distinct, place = np.unique(cells, return_inverse=True)
    gains = np.bincount(place, np.repeat([1.0, -1.0], len(rows)))
    return bool(
        (gains[distinct % (table.n_steps + 1) > 0] > 0).any() or not np.isin(leaves, leaf_of_row).all()
    )


def _curves(
    rows: Observations,
    counted: Flags,
    sets: Hierarchy,
    min_at_risk: int,
    plain: Callable[[Observations], Curve],
    filled: Callable[[_Hazard], Curve],
) -> dict[int, dict[int, Curve]]:
    curves: dict[int, dict[int, Curve]] = {int(leaf): {} for leaf in np.unique(sets.leaf_of_row)}
    for stratum in np.unique(rows.stratum).tolist():
        leaves = np.unique(sets.leaf_of_row[rows.stratum == stratum])
        used = counted & (rows.stratum == stratum)
        own, own_sets = rows.take(used), replace(sets, leaf_of_row=sets.leaf_of_row[used])
        if min_at_risk and rows.y.entry is not None and _is_entered_late(own, own_sets.leaf_of_row, leaves):
            require_room((8, len(leaves), int(own.y.event.sum())), "Prune the tree, or set min_at_risk=0.")
            found = {
                leaf: filled(hazard)
                for leaf, hazard in _hazards(own, own_sets, min_at_risk)
                if leaf in leaves
            }
        else:
            found = {
                leaf: plain(own.take(own_sets.leaf_of_row == leaf))
                for leaf in np.unique(own_sets.leaf_of_row)
            }
        for leaf, curve in found.items():
            curves[int(leaf)][stratum] = curve
    return curves


def survival_curves(
    rows: Observations, sets: Hierarchy, min_at_risk: int
) -> dict[int, dict[int, SurvivalCurve]]:
    """By leaf, then by the strata that it has rows of: the chance of being free of a first event."""
    counted = ~rows.histories.after_event if rows.histories else np.ones(len(rows), np.bool_)
    return _curves(rows, counted, sets, min_at_risk, survival_curve, _Hazard.survival_curve)


def mean_curves(rows: Observations, sets: Hierarchy, min_at_risk: int) -> dict[int, dict[int, CauseCurve]]:
    """The same for the mean number of events. Empty unless they recur."""
    if not rows.has_recurrences:
        return {}
    return _curves(rows, np.ones(len(rows), np.bool_), sets, min_at_risk, hazard_curve, _Hazard.mean_curve)

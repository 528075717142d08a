"""The cluster-robust log-rank statistic: the robust score test of a Cox model with one indicator.

A row's score residual is its martingale residual if it goes left, plus a term that depends only on
the steps at which it enters and leaves. That term is tabulated for 16 cuts at a time, and one pass
over the rows in cluster order then gives all 16 variances.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, null_fit
from pysurvtree.kernels.outcome import NodeClusters, Outcome, node_clusters, number_clusters
from pysurvtree.kernels.risk_sets import RiskSets, build_risk_sets, risk_sets
from pysurvtree.kernels.vectors.lanes import WIDTH, broadcast, from_lane, lane_table, load, store
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

# Rounding leaves a variance of about 1e-30 of the node's scale where the true one is zero.
_ZERO_VARIANCE = 1e-22
_SCORE, _VARIANCE = range(2)


class _Slots(NamedTuple):
    """Each step has two slots: 2 * step for the rows that fail at it, and the next for those that survive it.

    At a step, a slot adds to the score residual its `at_risk_factor` times the left child's weight at risk,
    less its `event_factor` times the weight of the left child's events.
    """

    hazard: Floats  # cumulative
    at_risk_factor: Floats
    event_factor: Floats
    table: Floats  # slots x cuts: those terms, summed over the steps up to the slot


class _ClusterOrder(NamedTuple):
    """The node's rows, cluster by cluster."""

    sorter: Sorter
    bins: Indices
    exit_slot: Indices
    entry_slot: Indices
    weight: Floats
    residual: Floats  # the martingale residual
    ends_cluster: Floats  # 1 or 0: a factor is faster than a branch that cannot be predicted


class RobustLogRank(NamedTuple):
    """`coxph(Surv(...) ~ z + cluster(id))$rscore`."""

    outcome: Outcome
    null: NullFit
    efron: bool
    sets: RiskSets
    clusters: NodeClusters
    slots: _Slots
    ordered: _ClusterOrder
    n_steps: Integers  # one element
    least_variance: Floats  # one element: a variance up to this is rounding error
    sums: Floats  # (_SCORE, _VARIANCE) x the cuts of one block

    def prepare(self, rows: Indices) -> bool:
        self.n_steps[0] = build_risk_sets(self.outcome, rows, self.sets)
        _tabulate_steps(self.sets, self.n_steps[0], self.efron, self.slots)
        number_clusters(self.outcome, rows, self.clusters)
        ordered, hazard = self.ordered, self.slots.hazard
        sort_positions(self.clusters.of_row, len(rows), ordered.sorter)
        scale = 0.0
        for index in range(len(rows)):
            position = ordered.sorter.order[index]
            fails = self.outcome.status[rows[position]] > 0
            weight = self.outcome.weight[rows[position]]
            ordered.exit_slot[index] = 2 * self.sets.last[position] + 1 - fails
            ordered.entry_slot[index] = 2 * self.sets.entered[position] + 1
            expected = hazard[ordered.exit_slot[index]] - hazard[ordered.entry_slot[index]]
            self.null.expected[position] = expected
            self.null.residual[position] = fails - expected
            ordered.weight[index] = weight
            ordered.residual[index] = fails - expected
            ordered.ends_cluster[index] = (
                index + 1 == len(rows)
                or self.clusters.of_row[position] != self.clusters.of_row[ordered.sorter.order[index + 1]]
            )
            scale += (weight * (fails + expected)) ** 2
        self.least_variance[0] = _ZERO_VARIANCE * scale
        return scale > 0

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        ordered = self.ordered
        for index in range(len(rows)):
            ordered.bins[index] = bins[ordered.sorter.order[index]]
        has_entry = len(self.outcome.entry) > 0
        for block in range(first, stop, WIDTH):
            _tabulate_block(ordered, len(rows), has_entry, block, self.sets, self.n_steps[0], self.slots)
            _sum_residuals(ordered, len(rows), has_entry, block, self.slots.table, self.sums)
            for lane in range(min(WIDTH, stop - block)):
                score, variance = self.sums[_SCORE, lane], self.sums[_VARIANCE, lane]
                scores[block + lane] = score * score / variance if variance > self.least_variance[0] else 0.0


def robust_log_rank(outcome: Outcome, rows: Indices, efron: bool) -> RobustLogRank:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    n_rows = len(rows)
    sets = risk_sets(outcome, rows)
    n_slots = 2 * len(sets.time)
    return RobustLogRank(
        outcome,
        null_fit(n_rows),
        efron,
        sets,
        node_clusters(outcome, rows),
        _Slots(np.empty(n_slots), np.empty(n_slots), np.empty(n_slots), lane_table(n_slots)),
        _ClusterOrder(sorter(n_rows), *np.empty((3, n_rows), np.uint32), *np.empty((3, n_rows))),
        np.zeros(1, np.int64),
        np.zeros(1),
        lane_table(2),
    )


@helper
def _tabulate_steps(sets: RiskSets, n_steps: int, efron: bool, slots: _Slots) -> None:
    """Fill the slots' hazards and factors, which are the same for every cut."""
    hazard = 0.0
    for step in range(n_steps):
        failing, surviving = 2 * step, 2 * step + 1
        if sets.n_failing[step] == 0:
            hazard = 0.0
        for slot in (failing, surviving):
            slots.hazard[slot] = hazard
            slots.at_risk_factor[slot] = slots.event_factor[slot] = 0.0
        n_parts = sets.n_failing[step] if efron else min(sets.n_failing[step], 1)
        for part in range(n_parts):
            downweight = part / n_parts
            at_risk = sets.at_risk[step] - downweight * sets.events[step]
            jump = sets.events[step] / n_parts / at_risk
            slots.hazard[surviving] += jump
            slots.hazard[failing] += jump * (1 - downweight)
            slots.at_risk_factor[surviving] += jump / at_risk
            slots.event_factor[surviving] += downweight * jump / at_risk
            term = (jump * (1 - downweight) - 1 / n_parts) / at_risk
            slots.at_risk_factor[failing] += term
            slots.event_factor[failing] += downweight * term
        hazard = slots.hazard[surviving]


@helper
def _tabulate_block(
    ordered: _ClusterOrder,
    n_rows: int,
    has_entry: bool,
    block: int,
    sets: RiskSets,
    n_steps: int,
    slots: _Slots,
) -> None:
    """Fill `slots.table` for the `WIDTH` cuts from `block` on."""
    table = slots.table
    for slot in range(2 * n_steps):
        store(table, slot, broadcast(0.0))
    for index in range(n_rows):
        left = from_lane(ordered.bins[index] - block, ordered.weight[index])
        store(table, ordered.exit_slot[index], load(table, ordered.exit_slot[index]) + left)
        if has_entry:
            store(table, ordered.entry_slot[index], load(table, ordered.entry_slot[index]) - left)
    at_risk = broadcast(0.0)
    for step in range(n_steps - 1, -1, -1):
        events = load(table, 2 * step)
        at_risk = at_risk + (events + load(table, 2 * step + 1)) if sets.n_failing[step] else broadcast(0.0)
        for slot in (2 * step, 2 * step + 1):
            store(table, slot, at_risk * slots.at_risk_factor[slot] - events * slots.event_factor[slot])
    cumulative = broadcast(0.0)
    for step in range(n_steps):
        if sets.n_failing[step] == 0:
            cumulative = broadcast(0.0)
        store(table, 2 * step, cumulative + load(table, 2 * step))
        cumulative += load(table, 2 * step + 1)
        store(table, 2 * step + 1, cumulative)


@helper
def _sum_residuals(
    ordered: _ClusterOrder, n_rows: int, has_entry: bool, block: int, table: Floats, sums: Floats
) -> None:
    """Sum the score residuals for the scores, and the squares of the clusters' sums for the variances."""
    score = variance = of_cluster = broadcast(0.0)
    for index in range(n_rows):
        residual = load(table, ordered.exit_slot[index]) + from_lane(
            ordered.bins[index] - block, ordered.residual[index]
        )
        if has_entry:
            residual -= load(table, ordered.entry_slot[index])
        residual *= ordered.weight[index]
        score += residual
        of_cluster = of_cluster * (1 - ordered.ends_cluster[max(index - 1, 0)]) + residual
        variance += of_cluster * ordered.ends_cluster[index] * of_cluster
    store(sums, _SCORE, score)
    store(sums, _VARIANCE, variance)

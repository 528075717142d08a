"""The cluster-robust log-rank statistic: the robust score test of a Cox model with one indicator.

A row's score residual is its martingale residual if it goes left, plus a term that depends only on the steps at
which it enters and leaves. That term is tabulated for four cuts at a time. The clusters' totals of the residuals are
Az, linear in the indicator z, and the variance is z'A'Az. The same passes in reverse give A'Az for the bounds.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import (
    Contest,
    NullFit,
    live_range,
    null_fit,
    settle,
    sum_on_the_left,
)
from pysurvtree.kernels.criteria.projection import Projection, choose_anchors, project, projection
from pysurvtree.kernels.outcome import NodeClusters, Outcome, node_clusters, number_clusters
from pysurvtree.kernels.risk_sets import RiskSets, build_risk_sets, count_parts, risk_sets
from pysurvtree.kernels.vectors.lanes import (
    QUAD,
    Lanes,
    if_above,
    lane_of,
    load_quad,
    quad,
    quad_table,
    store_quad,
)
from pysurvtree.kernels.vectors.quads import add_to_quad, cell_of, clear_quads, counting_from, in_all_lanes

# Rounding leaves a variance of about 1e-30 of the node's scale where the true one is zero.
_ZERO_VARIANCE = 1e-22
# A lower bound of a variance comes from running sums, and may be off by this multiple of such a zero.
_BOUND_ROUNDING = 1e7
N_ROWS, N_STEPS, N_CLUSTERS = range(3)


class Residuals(NamedTuple):
    """What gives a node's score residuals.

    Each step has two slots: 2 * step for the rows that fail at it, and the next for those that survive it. At a step,
    a slot adds to the score residual its `at_risk_factor` times the left child's weight at risk, less its
    `event_factor` times the weight of the left child's events.
    """

    has_entry: bool
    sizes: Integers  # N_ROWS, N_STEPS and N_CLUSTERS
    exit_slot: Indices  # per row
    entry_slot: Indices
    cluster: Indices
    weight: Floats
    martingale: Floats  # the residual, weighted
    n_failing: Codes  # per step
    at_risk_factor: Floats  # per slot
    event_factor: Floats
    table: Floats  # slots x cuts
    totals: Floats  # clusters x cuts


class RobustLogRank(NamedTuple):
    """`coxph(Surv(...) ~ z + cluster(id))$rscore`."""

    outcome: Outcome
    null: NullFit
    efron: bool
    sets: RiskSets
    clusters: NodeClusters
    hazard: Floats  # per slot, cumulative
    residuals: Residuals
    projection: Projection
    n_steps: Integers  # one element
    least_variance: Floats  # one element: a variance up to this is rounding error

    def prepare(self, rows: Indices) -> bool:
        residuals, hazard = self.residuals, self.hazard
        self.n_steps[0] = residuals.sizes[N_STEPS] = build_risk_sets(self.outcome, rows, self.sets)
        residuals.sizes[N_ROWS] = len(rows)
        residuals.sizes[N_CLUSTERS] = number_clusters(self.outcome, rows, self.clusters)
        _tabulate_steps(self.sets, self.efron, hazard, residuals)
        scale = 0.0
        for position in range(len(rows)):
            fails = self.outcome.status[rows[position]] > 0
            residuals.weight[position] = weight = self.outcome.weight[rows[position]]
            residuals.exit_slot[position] = 2 * self.sets.last[position] + 1 - fails
            residuals.entry_slot[position] = 2 * self.sets.entered[position] + 1
            expected = hazard[residuals.exit_slot[position]] - hazard[residuals.entry_slot[position]]
            self.null.expected[position] = expected
            self.null.residual[position] = fails - expected
            residuals.martingale[position] = weight * (fails - expected)
            scale += (weight * (fails + expected)) ** 2
        self.least_variance[0] = _ZERO_VARIANCE * scale
        return scale > 0

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        for block in range(first, stop, QUAD):
            if self.outcome.halt[0]:
                return
            cuts = counting_from(block)
            statistics = _statistics(self.residuals, bins, cuts, self.least_variance[0], self.projection.gram)
            for lane in range(min(QUAD, stop - block)):
                scores[block + lane] = lane_of(statistics, lane)

    def exhaustive_up_to(self) -> int:
        return 3 * QUAD

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        (first, stop), anchors, least = live_range(contest), self.projection.anchors, self.least_variance[0]
        choose_anchors(contest, anchors)
        cuts = quad(anchors[0], anchors[1], anchors[2], anchors[3])
        statistics = _statistics(self.residuals, bins, cuts, least, self.projection.gram)
        for lane in range(QUAD):
            settle(contest, anchors[lane], lane_of(statistics, lane))
        if len(contest.live) <= QUAD:
            return
        if contest.leader < 0:
            sum_on_the_left(self.residuals.martingale, len(rows), bins, first, stop, self.projection.score)
        _sum_products(self.residuals, bins, first, stop, self.projection.products)
        project(self.projection, contest, least, _BOUND_ROUNDING * least)


def robust_log_rank(outcome: Outcome, rows: Indices, efron: bool) -> RobustLogRank:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    n_rows, sets, clusters = len(rows), risk_sets(outcome, rows), node_clusters(outcome, rows)
    n_slots = 2 * len(sets.time)
    residuals = Residuals(
        len(outcome.entry) > 0,
        np.zeros(3, np.int64),
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint32),
        clusters.of_row,
        np.empty(n_rows),
        np.empty(n_rows),
        sets.n_failing,
        np.empty(n_slots),
        np.empty(n_slots),
        quad_table(n_slots),
        quad_table(n_rows),
    )
    return RobustLogRank(
        outcome,
        null_fit(n_rows),
        efron,
        sets,
        clusters,
        np.empty(n_slots),
        residuals,
        projection(n_rows),
        np.zeros(1, np.int64),
        np.zeros(1),
    )


@helper
def _tabulate_steps(sets: RiskSets, efron: bool, hazard: Floats, residuals: Residuals) -> None:
    """Fill the slots' hazards and factors, which are the same for every cut."""
    at_risk_factor, event_factor, before = residuals.at_risk_factor, residuals.event_factor, 0.0
    for step in range(residuals.sizes[N_STEPS]):
        failing, surviving = 2 * step, 2 * step + 1
        if sets.n_failing[step] == 0:
            before = 0.0
        for slot in (failing, surviving):
            hazard[slot] = before
            at_risk_factor[slot] = event_factor[slot] = 0.0
        n_parts = count_parts(sets, step, efron)
        for part in range(n_parts):
            downweight = part / n_parts
            at_risk = sets.at_risk[step] - downweight * sets.events[step]
            jump = sets.events[step] / n_parts / at_risk
            hazard[surviving] += jump
            hazard[failing] += jump * (1 - downweight)
            at_risk_factor[surviving] += jump / at_risk
            event_factor[surviving] += downweight * jump / at_risk
            term = (jump * (1 - downweight) - 1 / n_parts) / at_risk
            at_risk_factor[failing] += term
            event_factor[failing] += downweight * term
        before = hazard[surviving]


@helper
def tabulate_left(residuals: Residuals, bins: Indices, cuts: Lanes) -> None:
    """Put the weight of the left child's events in each step's first slot, and its weight at risk in the second."""
    table = residuals.table
    clear_quads(table, 0, 2 * residuals.sizes[N_STEPS])
    for position in range(residuals.sizes[N_ROWS]):
        left = if_above(bins[position], cuts, 0.0, residuals.weight[position])
        add_to_quad(table, residuals.exit_slot[position], left)
        if residuals.has_entry:
            add_to_quad(table, residuals.entry_slot[position], 0.0 - left)
    at_risk = in_all_lanes(0.0)
    for step in range(residuals.sizes[N_STEPS] - 1, -1, -1):
        at_risk += load_quad(table, 2 * step) + load_quad(table, 2 * step + 1)
        if residuals.n_failing[step] == 0:
            at_risk = in_all_lanes(0.0)
        store_quad(table, 2 * step + 1, at_risk)


@helper
def _statistics(
    residuals: Residuals, bins: Indices, cuts: Lanes, least_variance: float, gram: Floats
) -> Lanes:
    """Return four cuts' statistics. Leave Az in `residuals.totals`, and the cuts' covariances in `gram`."""
    table, totals = residuals.table, residuals.totals
    at_risk_factor, event_factor = residuals.at_risk_factor, residuals.event_factor
    tabulate_left(residuals, bins, cuts)
    cumulative = in_all_lanes(0.0)
    for step in range(residuals.sizes[N_STEPS]):
        failing, surviving = 2 * step, 2 * step + 1
        events, at_risk = load_quad(table, failing), load_quad(table, surviving)
        if residuals.n_failing[step] == 0:
            cumulative = in_all_lanes(0.0)
        store_quad(
            table, failing, cumulative + (at_risk * at_risk_factor[failing] - events * event_factor[failing])
        )
        cumulative += at_risk * at_risk_factor[surviving] - events * event_factor[surviving]
        store_quad(table, surviving, cumulative)
    clear_quads(totals, 0, residuals.sizes[N_CLUSTERS])
    for position in range(residuals.sizes[N_ROWS]):
        term = load_quad(table, residuals.exit_slot[position])
        if residuals.has_entry:
            term -= load_quad(table, residuals.entry_slot[position])
        own = if_above(bins[position], cuts, 0.0, residuals.martingale[position])
        add_to_quad(totals, residuals.cluster[position], term * residuals.weight[position] + own)
    score = one = two = three = four = in_all_lanes(0.0)
    for cluster in range(residuals.sizes[N_CLUSTERS]):
        summed = load_quad(totals, cluster)
        score = score + summed
        one, two = one + summed * lane_of(summed, 0), two + summed * lane_of(summed, 1)
        three, four = three + summed * lane_of(summed, 2), four + summed * lane_of(summed, 3)
    for lane, covariances in enumerate((one, two, three, four)):
        store_quad(gram, lane, covariances)
    variance = quad(gram[0, 0], gram[1, 1], gram[2, 2], gram[3, 3])
    return if_above(variance, least_variance, score * score / variance, 0.0)


@helper
def _sum_products(residuals: Residuals, bins: Indices, first: int, stop: int, products: Floats) -> None:
    """Multiply `residuals.totals` by A', through the passes of `_statistics` in reverse, and sum the rows by cell."""
    table, totals, n_steps = residuals.table, residuals.totals, residuals.sizes[N_STEPS]
    at_risk_factor, event_factor = residuals.at_risk_factor, residuals.event_factor
    clear_quads(table, 0, 2 * n_steps)
    for position in range(residuals.sizes[N_ROWS]):
        weighted = load_quad(totals, residuals.cluster[position]) * residuals.weight[position]
        add_to_quad(table, residuals.exit_slot[position], weighted)
        if residuals.has_entry:
            add_to_quad(table, residuals.entry_slot[position], 0.0 - weighted)
    later = in_all_lanes(0.0)
    for step in range(n_steps - 1, -1, -1):
        failing, surviving = 2 * step, 2 * step + 1
        fail, survive = load_quad(table, failing), later + load_quad(table, surviving)
        store_quad(table, failing, fail * event_factor[failing] + survive * event_factor[surviving])
        store_quad(table, surviving, fail * at_risk_factor[failing] + survive * at_risk_factor[surviving])
        later = survive + fail if residuals.n_failing[step] else in_all_lanes(0.0)
    cumulative = in_all_lanes(0.0)
    for step in range(n_steps):
        cumulative += load_quad(table, 2 * step + 1)
        if residuals.n_failing[step] == 0:
            cumulative = in_all_lanes(0.0)
        store_quad(table, 2 * step, cumulative - load_quad(table, 2 * step))
        store_quad(table, 2 * step + 1, cumulative)
    clear_quads(products, first, stop + 1)
    for position in range(residuals.sizes[N_ROWS]):
        term = load_quad(table, residuals.exit_slot[position])
        if residuals.has_entry:
            term -= load_quad(table, residuals.entry_slot[position])
        own = load_quad(totals, residuals.cluster[position]) * residuals.martingale[position]
        add_to_quad(products, cell_of(bins[position], first, stop), term * residuals.weight[position] + own)

"""The Wald statistic of a Cox model with one indicator and a cluster-robust variance.

Four neighbouring cuts are fitted at once, each in a lane, starting from the coefficient of the cut before them.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, prepare_node
from pysurvtree.kernels.criteria.robust_log_rank import (
    N_CLUSTERS,
    N_ROWS,
    N_STEPS,
    Residuals,
    RobustLogRank,
    robust_log_rank,
    tabulate_left,
)
from pysurvtree.kernels.fits.two_sample import CONVERGED, MOST_ITERATIONS, ZERO_WEIGHT, newton_step
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import RiskSets, count_parts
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
from pysurvtree.kernels.vectors.quads import add_to_quad, clear_quads, counting_from, in_all_lanes


class _Parts(NamedTuple):
    """The parts of all steps under the rule for ties, as `RiskSets` describes them, in one list."""

    n_parts: Integers  # one element
    step: Indices
    is_first: Floats  # of its step: 1 or 0, since a factor is faster than a branch that cannot be predicted
    continues: Floats  # 0 for the first part of a stratum, and else 1
    downweight: Floats
    share: Floats  # one over the number of the step's parts
    events: Floats  # that share of the step's events
    at_risk: Floats
    left: Floats  # parts x cuts: the left child's weight at risk


class RobustWald(NamedTuple):
    """`coxph(Surv(...) ~ z + cluster(id))$wald.test`. A cut whose coefficient is infinite gets 0."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets, its slots and its null fit
    parts: _Parts
    on_right: Floats  # slots x cuts: the score residual of a row on the right that is at risk from the start
    beta: Floats  # per lane

    def prepare(self, rows: Indices) -> bool:
        is_informative = prepare_node(self.node, rows)
        _list_parts(self.node.sets, self.node.n_steps[0], self.node.efron, self.parts)
        return is_informative

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        node, residuals, start = self.node, self.node.residuals, 0.0
        for block in range(first, stop, QUAD):
            if self.outcome.halt[0]:
                return
            cuts = counting_from(block)
            tabulate_left(residuals, bins, cuts)
            is_finite, events = _compare_sides(node.sets, residuals)
            is_finite = if_above(stop, cuts, is_finite, 0.0)
            store_quad(self.beta, 0, is_finite * start)
            ratio, information = _fit(self.parts, residuals.table, events, is_finite, self.beta)
            variance = _variance(self.parts, residuals, bins, cuts, ratio, self.on_right)
            for lane in range(min(QUAD, stop - block)):
                scores[block + lane] = 0.0
                if lane_of(is_finite, lane) and lane_of(variance, lane) > node.least_variance[0]:
                    start = self.beta[lane]
                    scores[block + lane] = (start * lane_of(information, lane)) ** 2 / lane_of(variance, lane)


def robust_wald(outcome: Outcome, rows: Indices, efron: bool) -> RobustWald:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    node = robust_log_rank(outcome, rows, efron)
    n_steps = len(node.sets.time)  # there are no more parts than that
    parts = _Parts._make(
        [np.zeros(1, np.int64), np.empty(n_steps, np.uint32), *np.empty((6, n_steps)), quad_table(n_steps)]
    )
    return RobustWald(outcome, node.null, node, parts, quad_table(2 * n_steps), np.empty(QUAD))


@helper
def _list_parts(sets: RiskSets, n_steps: int, efron: bool, parts: _Parts) -> None:
    index = 0
    for step in range(1, n_steps):
        n_parts = count_parts(sets, step, efron)
        for part in range(n_parts):
            parts.step[index], parts.is_first[index] = step, part == 0
            parts.continues[index] = part > 0 or sets.n_failing[step - 1] > 0
            parts.downweight[index], parts.share[index] = part / n_parts, 1 / n_parts
            parts.events[index] = sets.events[step] / n_parts
            parts.at_risk[index] = sets.at_risk[step] - parts.downweight[index] * sets.events[step]
            index += 1
    parts.n_parts[0] = index


@helper
def _compare_sides(sets: RiskSets, residuals: Residuals) -> tuple[Lanes, Lanes]:
    """Return 1 where each side has an event while the other is at risk, else 0; and the left child's events."""
    left_fails = right_fails = total = in_all_lanes(0.0)
    for step in range(residuals.sizes[N_STEPS]):
        events, at_risk = load_quad(residuals.table, 2 * step), load_quad(residuals.table, 2 * step + 1)
        least_at_risk, least_events = ZERO_WEIGHT * sets.at_risk[step], ZERO_WEIGHT * sets.events[step]
        has_right = if_above(sets.at_risk[step] - at_risk, least_at_risk, 1.0, 0.0)
        has_left = if_above(at_risk, least_at_risk, 1.0, 0.0)
        left_fails = left_fails + if_above(events, least_events, has_right, 0.0)
        right_fails = right_fails + if_above(sets.events[step] - events, least_events, has_left, 0.0)
        total = total + events
    return if_above(left_fails * right_fails, 0.0, 1.0, 0.0), total


@helper
def _fit(parts: _Parts, table: Floats, events: Lanes, is_finite: Lanes, beta: Floats) -> tuple[Lanes, Lanes]:
    """Improve `beta` by Newton's method, and return the hazard ratios and the information."""
    for part in range(parts.n_parts[0]):
        slot = 2 * parts.step[part]
        store_quad(
            parts.left, part, load_quad(table, slot + 1) - load_quad(table, slot) * parts.downweight[part]
        )
    ratio = information = in_all_lanes(1.0)
    for _ in range(MOST_ITERATIONS):
        ratio = quad(math.exp(beta[0]), math.exp(beta[1]), math.exp(beta[2]), math.exp(beta[3]))
        expected = information = in_all_lanes(0.0)
        for part in range(parts.n_parts[0]):
            left = load_quad(parts.left, part)
            mean = ratio * left / ((ratio - 1) * left + parts.at_risk[part])
            expected = expected + mean * parts.events[part]
            information = information + mean * parts.events[part] * (1 - mean)
        changes, has_moved = if_above(is_finite, 0.0, (events - expected) / information, 0.0), False
        for lane in range(QUAD):
            if abs(lane_of(changes, lane)) >= CONVERGED:
                beta[lane] += newton_step(lane_of(changes, lane))
                has_moved = True
        if not has_moved:
            break
    return ratio, information


@helper
def _variance(
    parts: _Parts, residuals: Residuals, bins: Indices, cuts: Lanes, ratio: Lanes, on_right: Floats
) -> Lanes:
    """Return the sum of the squared score residuals of the clusters, at these hazard ratios."""
    on_left, totals = residuals.table, residuals.totals
    # No part writes the slots that open a stratum.
    clear_quads(on_left, 0, 2 * residuals.sizes[N_STEPS])
    clear_quads(on_right, 0, 2 * residuals.sizes[N_STEPS])
    # A failing row's residual is that of a surviving one, and this much more.
    left_surviving = right_surviving = left_more = right_more = in_all_lanes(0.0)
    for part in range(parts.n_parts[0]):
        left, slot, carried = load_quad(parts.left, part), 2 * parts.step[part], 1 - parts.is_first[part]
        reciprocal = 1 / ((ratio - 1) * left + parts.at_risk[part])
        mean, jump = ratio * left * reciprocal, reciprocal * parts.events[part]
        left_surviving = left_surviving * parts.continues[part] - (1 - mean) * ratio * jump
        right_surviving = right_surviving * parts.continues[part] + mean * jump
        left_more = left_more * carried + (1 - mean) * (
            ratio * jump * parts.downweight[part] + parts.share[part]
        )
        right_more = right_more * carried - mean * (jump * parts.downweight[part] + parts.share[part])
        store_quad(on_left, slot, left_surviving + left_more)
        store_quad(on_right, slot, right_surviving + right_more)
        store_quad(on_left, slot + 1, left_surviving)
        store_quad(on_right, slot + 1, right_surviving)
    clear_quads(totals, 0, residuals.sizes[N_CLUSTERS])
    for position in range(residuals.sizes[N_ROWS]):
        place, slot = bins[position], residuals.exit_slot[position]
        residual = if_above(place, cuts, load_quad(on_right, slot), load_quad(on_left, slot))
        if residuals.has_entry:
            slot = residuals.entry_slot[position]
            residual -= if_above(place, cuts, load_quad(on_right, slot), load_quad(on_left, slot))
        add_to_quad(totals, residuals.cluster[position], residual * residuals.weight[position])
    variance = in_all_lanes(0.0)
    for cluster in range(residuals.sizes[N_CLUSTERS]):
        variance += load_quad(totals, cluster) * load_quad(totals, cluster)
    return variance

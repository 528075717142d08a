"""The Wald statistic of a Cox model with one indicator and a cluster-robust variance."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, prepare_node
from pysurvtree.kernels.criteria.robust_log_rank import RobustLogRank, robust_log_rank
from pysurvtree.kernels.fits.two_sample import (
    Sides,
    count_left,
    fit_indicator,
    sides_of,
    sides_that_fail_first,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices

_LEFT, _RIGHT = range(2)


class RobustWald(NamedTuple):
    """`coxph(Surv(...) ~ z + cluster(id))$wald.test`. A cut whose coefficient is infinite gets 0."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets, its order of the rows and its null fit
    sides: Sides
    n_parts: Indices  # per step, the number of terms under the rule for ties
    residual: Floats  # slots x sides: the score residual of a row that is at risk from the start

    def prepare(self, rows: Indices) -> bool:
        is_informative = prepare_node(self.node, rows)
        count_parts(self.node, self.n_parts)
        return is_informative

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        node, n_steps = self.node, self.node.n_steps[0]
        ordered = node.ordered
        for index in range(len(rows)):
            ordered.bins[index] = bins[ordered.sorter.order[index]]
        beta = 0.0
        for cut in indices(first, stop):
            scores[cut] = 0.0
            count_left(self.outcome, rows, bins, cut, node.sets, n_steps, self.sides)
            if sides_that_fail_first(self.sides, n_steps) != (True, True):
                continue
            beta, information = fit_indicator(self.sides, self.n_parts, n_steps, beta)
            _tabulate_residuals(self.sides, self.n_parts, n_steps, math.exp(beta), self.residual)
            variance = of_cluster = 0.0
            for index in range(len(rows)):
                side = np.uint32(ordered.bins[index] > cut)
                at_exit = self.residual[ordered.exit_slot[index], side]
                at_entry = self.residual[ordered.entry_slot[index], side]
                of_cluster += ordered.weight[index] * (at_exit - at_entry)
                variance += ordered.ends_cluster[index] * of_cluster**2
                of_cluster *= 1 - ordered.ends_cluster[index]
            if variance > node.least_variance[0]:
                scores[cut] = (beta * information) ** 2 / variance


def robust_wald(outcome: Outcome, rows: Indices, efron: bool) -> RobustWald:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    node = robust_log_rank(outcome, rows, efron)
    n_steps = len(node.sets.time)
    n_parts, residual = np.empty(n_steps, np.uint32), np.empty((2 * n_steps, 2))
    return RobustWald(outcome, node.null, node, sides_of(node.sets), n_parts, residual)


@helper
def count_parts(node: RobustLogRank, n_parts: Indices) -> None:
    """How many parts each step of a prepared node has under its rule for ties."""
    for step in range(node.n_steps[0]):
        n_parts[step] = node.sets.n_failing[step] if node.efron else min(node.sets.n_failing[step], 1)


@helper
def _tabulate_residuals(sides: Sides, n_parts: Indices, n_steps: int, ratio: float, residual: Floats) -> None:
    """Fill the score residuals of a row that fails at each step and of one that survives it, at this hazard ratio."""
    left_surviving = right_surviving = 0.0
    for step in range(n_steps):
        if n_parts[step] == 0:
            left_surviving = right_surviving = 0.0
        left_failing, right_failing = left_surviving, right_surviving
        for part in range(n_parts[step]):
            downweight = part / n_parts[step]
            left = sides.left_at_risk[step] - downweight * sides.left_events[step]
            at_risk = sides.at_risk[step] - downweight * sides.events[step] + (ratio - 1) * left
            mean, jump = ratio * left / at_risk, sides.events[step] / n_parts[step] / at_risk
            left_surviving -= (1 - mean) * ratio * jump
            right_surviving += mean * jump
            left_failing += (1 - mean) * (1 / n_parts[step] - (1 - downweight) * ratio * jump)
            right_failing -= mean * (1 / n_parts[step] - (1 - downweight) * jump)
        residual[2 * step, _LEFT], residual[2 * step, _RIGHT] = left_failing, right_failing
        residual[2 * step + 1, _LEFT], residual[2 * step + 1, _RIGHT] = left_surviving, right_surviving

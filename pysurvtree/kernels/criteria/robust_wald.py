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


class RobustWald(NamedTuple):
    """`coxph(Surv(...) ~ z + cluster(id))$wald.test`. A cut whose coefficient is infinite has none."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets, its order of the rows and its null fit
    sides: Sides
    n_parts: Indices
    residual: Floats  # by slot and side: a row's score residual, but for its entry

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
                residual = (
                    self.residual[ordered.exit_slot[index], side]
                    - self.residual[ordered.entry_slot[index], side]
                )
                of_cluster += ordered.weight[index] * residual
                variance += ordered.ends_cluster[index] * of_cluster**2
                of_cluster *= 1 - ordered.ends_cluster[index]
            if variance > node.least_variance[0]:
                scores[cut] = (beta * information) ** 2 / variance


def robust_wald(outcome: Outcome, rows: Indices, efron: bool) -> RobustWald:
    """The criterion, with room for any node of this sample."""
    node = robust_log_rank(outcome, rows, efron)
    n_steps = len(node.sets.time)
    return RobustWald(
        outcome,
        node.null,
        node,
        sides_of(node.sets),
        np.empty(n_steps, np.uint32),
        np.empty((2 * n_steps, 2)),
    )


@helper
def count_parts(node: RobustLogRank, n_parts: Indices) -> None:
    """How many parts each step of a prepared node has under its rule for ties."""
    for step in range(node.n_steps[0]):
        n_parts[step] = node.sets.n_failing[step] if node.efron else min(node.sets.n_failing[step], 1)


@helper
def _tabulate_residuals(sides: Sides, n_parts: Indices, n_steps: int, ratio: float, residual: Floats) -> None:
    left_so_far = right_so_far = 0.0
    for step in range(n_steps):
        if n_parts[step] == 0:
            left_so_far = right_so_far = 0.0
        left_failing, right_failing = left_so_far, right_so_far
        for part in range(n_parts[step]):
            faded = part / n_parts[step]
            left = sides.left_at_risk[step] - faded * sides.left_events[step]
            at_risk = sides.at_risk[step] - faded * sides.events[step] + (ratio - 1) * left
            share, jump = ratio * left / at_risk, sides.events[step] / n_parts[step] / at_risk
            left_so_far -= (1 - share) * ratio * jump
            right_so_far += share * jump
            left_failing += (1 - share) * (1 / n_parts[step] - (1 - faded) * ratio * jump)
            right_failing -= share * (1 / n_parts[step] - (1 - faded) * jump)
        residual[2 * step, 0], residual[2 * step, 1] = left_failing, right_failing
        residual[2 * step + 1, 0], residual[2 * step + 1, 1] = left_so_far, right_so_far

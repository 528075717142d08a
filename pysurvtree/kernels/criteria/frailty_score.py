"""The score test for a split in a Cox model with gamma frailty, which is fitted once per node.

The score U is a running sum over the cuts. The information is z'Qz, where z marks the left child and Q is the
rows' information with the baseline and the frailties projected out. One product Qz costs a few passes over the rows,
and bounds the information of every other cut from below.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.gamma_frailty import FIRST_THETA, prepare_frailty_rows
from pysurvtree.kernels.criteria.interface import Contest, NullFit, live_range, settle, sum_on_the_left
from pysurvtree.kernels.criteria.projection import project
from pysurvtree.kernels.criteria.robust_log_rank import RobustLogRank, robust_log_rank
from pysurvtree.kernels.fits.cox_frailty_fit import (
    CoxFrailty,
    cox_frailty,
    evaluate,
    fit_theta,
    information_for,
    row_product,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.lanes import QUAD
from pysurvtree.kernels.vectors.quads import cell_of, clear_quads

# The information is a difference of sums. Below this share of the events, it is rounding error.
ZERO_INFORMATION = 1e-10
# A bound on the information is only as accurate as the solver, so a cut is skipped only if it loses by far more.
SOLVER_MARGIN = 1e-4
_THETA, _EVENTS = range(2)


class FrailtyScore(NamedTuple):
    """U² / I."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets, its clusters and its projection
    fit: CoxFrailty
    score_term: Floats  # per row, the weighted martingale residual
    left: Floats  # per row, the indicator of one cut
    expected: Floats  # per cut, the events expected on the left
    state: Floats  # the node's _THETA and its expected _EVENTS

    def prepare(self, rows: Indices) -> bool:
        fit = self.fit
        if not prepare_frailty_rows(self.node, fit, rows, True):
            return False
        n_clusters = fit.n_clusters[0]
        for position in range(len(rows)):
            fit.rows.left[position] = 0.0
        for index in range(n_clusters + 1):
            fit.parameters[index] = 0.0
        fit.events[n_clusters] = 0.0
        theta = fit_theta(fit, FIRST_THETA, np.nan)[0] if n_clusters > 1 else 0.0
        if np.isnan(theta):
            return False
        if theta == 0:
            for index in range(n_clusters):
                fit.parameters[index] = 0.0
            evaluate(fit, np.inf)
        events = 0.0
        for position in range(len(rows)):
            weight = fit.rows.weight[position]
            self.null.expected[position] = fit.rows.expected[position] / weight
            self.null.residual[position] = fit.rows.fails[position] - self.null.expected[position]
            self.score_term[position] = weight * self.null.residual[position]
            events += fit.rows.expected[position]
        self.state[_THETA], self.state[_EVENTS] = theta, events
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        sum_on_the_left(self.score_term, len(rows), bins, first, stop, scores)
        least = ZERO_INFORMATION * self.state[_EVENTS]
        for cut in indices(first, stop):
            mark_left(self.left, len(rows), bins, cut)
            information = information_for(self.fit, self.state[_THETA], self.left)
            scores[cut] = scores[cut] ** 2 / information if information > least else 0.0

    def exhaustive_up_to(self) -> int:
        return 1

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        """Each product costs a solution of the frailties' equations, so a round has a single anchor."""
        fit, projection, (first, stop) = self.fit, self.node.projection, live_range(contest)
        if contest.leader < 0:
            sum_on_the_left(self.score_term, len(rows), bins, first, stop, projection.score)
            sum_on_the_left(fit.rows.expected, len(rows), bins, first, stop, self.expected)
        anchor = most_promising(contest.live, projection.score, self.expected, self.state[_EVENTS])
        mark_left(self.left, len(rows), bins, anchor)
        information = information_for(fit, self.state[_THETA], self.left)
        least = ZERO_INFORMATION * self.state[_EVENTS]
        is_informative = information > least
        settle(contest, anchor, projection.score[anchor] ** 2 / information if is_informative else 0.0)
        clear_quads(projection.products, first, stop + 1)
        for position in range(len(rows) * is_informative):
            cell = cell_of(bins[position], first, stop)
            projection.products[cell, 0] += row_product(fit, fit.vector, position)
        clear_quads(projection.gram, 0, QUAD)
        projection.gram[0, 0] = information * (1 + SOLVER_MARGIN) if is_informative else 0.0
        project(projection, contest, least, least)


def frailty_score(outcome: Outcome, rows: Indices, efron: bool) -> FrailtyScore:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    node, n_rows = robust_log_rank(outcome, rows, efron), len(rows)
    fit = cox_frailty(node.sets, node.clusters.of_row, len(outcome.entry) > 0)
    return FrailtyScore(
        outcome,
        node.null,
        node,
        fit,
        np.empty(n_rows),
        np.empty(n_rows),
        np.empty(n_rows),
        np.zeros(2),
    )


@helper
def most_promising(live: Indices, score: Floats, expected: Floats, events: float) -> int:
    """Return the live cut with the highest (O - E)² / E."""
    chosen, highest = live[0], 0.0
    for cut in live:
        rough = score[cut] ** 2 / max(
            expected[cut] * (events - expected[cut]), ZERO_INFORMATION * events * events
        )
        if rough > highest:
            chosen, highest = cut, rough
    return int(chosen)


@helper
def mark_left(left: Floats, n_rows: int, bins: Indices, cut: int) -> None:
    for position in range(n_rows):
        left[position] = bins[position] <= cut

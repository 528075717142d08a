"""The score test for a split in a Cox model with gamma frailty, which is fitted once per node.

The score U is a running sum over the cuts. The information is z'Qz, where z marks the left child and Q is the
rows' information with the baseline and the frailties projected out. One product Qz costs a few passes over the rows,
and by the Cauchy-Schwarz inequality it bounds the information of every other cut from below. So only the few cuts
that could still be the best are scored, and the best one is found exactly.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.gamma_frailty import FIRST_THETA, prepare_frailty_rows
from pysurvtree.kernels.criteria.interface import NullFit, sum_on_the_left
from pysurvtree.kernels.criteria.robust_log_rank import RobustLogRank, robust_log_rank
from pysurvtree.kernels.fits.cox_frailty_fit import (
    CoxFrailty,
    cox_frailty,
    evaluate,
    fit_theta,
    multiply,
    row_product,
    solve,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices

# The information is a difference of sums. Below this share of the events, it is rounding error.
_ZERO_INFORMATION = 1e-10
# A bound on the information is only as accurate as the solver, so a cut is skipped only if it loses by far more.
_SOLVER_TOLERANCE, _MARGIN = 1e-7, 1e-4
_THETA, _EVENTS, _BEST_SO_FAR = range(3)


class _PerCut(NamedTuple):
    score: Floats  # U
    expected: Floats  # the events expected on the left
    product: Floats  # z'Qz0, for the cut z0 that was scored last
    least_information: Floats  # the lower bound; infinite once the cut has been scored


class FrailtyScore(NamedTuple):
    """U² / I. Of several cuts, those that cannot beat the node's best so far get 0."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets and its clusters
    fit: CoxFrailty
    score_term: Floats  # per row, the weighted martingale residual
    row_products: Floats  # per row, Qz for the cut that was scored last
    per_cut: _PerCut
    state: Floats  # the node's _THETA, its expected _EVENTS, and its _BEST_SO_FAR statistic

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
        theta = fit_theta(fit, FIRST_THETA) if n_clusters > 1 else 0.0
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
        self.state[_THETA], self.state[_EVENTS], self.state[_BEST_SO_FAR] = theta, events, 0.0
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        per_cut, events = self.per_cut, self.state[_EVENTS]
        sum_on_the_left(self.score_term, len(rows), bins, first, stop, per_cut.score)
        sum_on_the_left(self.fit.rows.expected, len(rows), bins, first, stop, per_cut.expected)
        for cut in indices(first, stop):
            scores[cut] = per_cut.least_information[cut] = 0.0
        chosen = first if stop - first == 1 else _most_promising(self, first, stop)
        while chosen >= 0:
            information = _information(self, len(rows), bins, chosen)
            per_cut.least_information[chosen] = np.inf
            if information > _ZERO_INFORMATION * events:
                scores[chosen] = per_cut.score[chosen] ** 2 / information
                self.state[_BEST_SO_FAR] = max(self.state[_BEST_SO_FAR], scores[chosen])
                sum_on_the_left(self.row_products, len(rows), bins, first, stop, per_cut.product)
                for cut in indices(first, stop):
                    bound = per_cut.product[cut] ** 2 / information
                    per_cut.least_information[cut] = max(per_cut.least_information[cut], bound)
            chosen = _most_promising(self, first, stop)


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
        _PerCut(*np.empty((4, n_rows + 1))),
        np.zeros(3),
    )


@helper
def _most_promising(criterion: FrailtyScore, first: int, stop: int) -> int:
    """Return the cut with the highest (O - E)² / E among those that could still win, or -1 if none could."""
    per_cut, events = criterion.per_cut, criterion.state[_EVENTS]
    to_beat = criterion.state[_BEST_SO_FAR] * (1 - _MARGIN)
    chosen, highest = -1, 0.0
    for cut in indices(first, stop):
        squared, expected = per_cut.score[cut] ** 2, per_cut.expected[cut]
        least = per_cut.least_information[cut]
        if least < np.inf and squared >= to_beat * least:
            rough = squared / max(expected * (events - expected), _ZERO_INFORMATION * events * events)
            if rough > highest:
                chosen, highest = cut, rough
    return chosen


@helper
def _information(criterion: FrailtyScore, n_rows: int, bins: Indices, cut: int) -> float:
    """Return z'Qz, and leave Qz in `row_products`."""
    fit, n_clusters, theta = criterion.fit, criterion.fit.n_clusters[0], criterion.state[_THETA]
    direction, product, frailties = fit.vector, fit.right_side, fit.solution
    for index in range(n_clusters + 1):
        direction[index] = index == n_clusters
    _mark_left(fit, n_rows, bins, cut)
    multiply(fit, theta if theta > 0 else np.inf, direction, product)
    if theta > 0:
        # Project the frailties out: find the change in their logs that comes closest to the split's effect.
        product[n_clusters] = 0.0
        _mark_left(fit, n_rows, bins, -1)
        solve(fit, theta, _SOLVER_TOLERANCE)
        for cluster in range(n_clusters):
            direction[cluster] = -frailties[cluster]
        _mark_left(fit, n_rows, bins, cut)
        multiply(fit, theta, direction, product)
    for position in range(n_rows):
        criterion.row_products[position] = row_product(fit, direction, position)
    information = 0.0
    for index in range(n_clusters + 1):
        information += direction[index] * product[index]
    return information


@helper
def _mark_left(fit: CoxFrailty, n_rows: int, bins: Indices, cut: int) -> None:
    for position in range(n_rows):
        fit.rows.left[position] = bins[position] <= cut

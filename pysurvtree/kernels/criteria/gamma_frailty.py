"""The Wald statistic for a split in a Cox model with gamma frailty, refitted to convergence at every cut."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, prepare_node
from pysurvtree.kernels.criteria.robust_log_rank import RobustLogRank, robust_log_rank
from pysurvtree.kernels.fits.cox_frailty_fit import CoxFrailty, cox_frailty, fit_theta, multiply, solve
from pysurvtree.kernels.fits.frailty_sums import MOST_EXACT_CLUSTERS, sum_squared_shares
from pysurvtree.kernels.fits.two_sample import (
    Sides,
    count_left,
    fit_indicator,
    sides_of,
    sides_that_fail_first,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import count_parts
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

FIRST_THETA = 0.5
LEAST_START = 1e-3  # the search is in log θ, so it cannot start from a neighbour's zero


class GammaFrailty(NamedTuple):
    """Wald for z in `coxph(Surv(...) ~ z + frailty(id))`. A cut whose coefficient is infinite gets 0."""

    outcome: Outcome
    null: NullFit
    node: RobustLogRank  # for its risk sets, its clusters and its null fit
    sides: Sides
    fit: CoxFrailty
    by_entry: Sorter  # the rows in order of entry
    by_exit: Indices  # and in order of exit, which is their own
    work: Floats  # for `sum_squared_shares`
    weighted_counts: bool

    def prepare(self, rows: Indices) -> bool:
        if not prepare_frailty_rows(self.node, self.fit, rows, self.weighted_counts):
            return False
        sort_positions(self.node.sets.entered, len(rows), self.by_entry)
        return bool(self.fit.n_clusters[0] > 1)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        fit, n_steps, n_clusters = self.fit, self.fit.n_steps[0], self.fit.n_clusters[0]
        theta = bend = np.nan
        for cut in indices(first, stop):
            if self.outcome.halt[0]:
                return
            scores[cut] = 0.0
            count_left(self.outcome, rows, bins, cut, fit.sets, n_steps, self.sides)
            if sides_that_fail_first(self.sides, n_steps) != (True, True):
                continue
            on_left = 0.0
            for position in range(len(rows)):
                fit.rows.left[position] = bins[position] <= cut
                on_left += fit.rows.left[position] * fit.rows.fails[position] * fit.rows.weight[position]
            fit.events[n_clusters] = on_left
            # Each cut starts from its neighbour's fit.
            if np.isnan(theta):
                theta = FIRST_THETA
                for index in range(n_clusters + 1):
                    fit.parameters[index] = 0.0
            theta, bend = fit_theta(fit, max(theta, LEAST_START), bend)
            if theta == 0:
                beta, information = fit_indicator(
                    self.sides, fit.n_parts, n_steps, fit.parameters[n_clusters]
                )
                scores[cut] = beta * beta * information
            elif theta > 0:
                information = _information(fit, theta, self.by_entry.order, self.by_exit, self.work)
                scores[cut] = fit.parameters[n_clusters] ** 2 * max(information, 0.0)


def gamma_frailty(outcome: Outcome, rows: Indices, efron: bool, weighted_counts: bool) -> GammaFrailty:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    node, n_rows = robust_log_rank(outcome, rows, efron), len(rows)
    fit = cox_frailty(node.sets, node.clusters.of_row, len(outcome.entry) > 0)
    return GammaFrailty(
        outcome,
        node.null,
        node,
        sides_of(node.sets),
        fit,
        sorter(n_rows),
        np.arange(n_rows, dtype=np.uint32),
        np.empty((3, n_rows)),
        weighted_counts,
    )


@helper
def prepare_frailty_rows(node: RobustLogRank, fit: CoxFrailty, rows: Indices, weighted_counts: bool) -> bool:
    """Prepare the node, and enter its rows and clusters in the fit. Return False if it has no events.

    Without `weighted_counts`, the frailty's likelihood counts events without their weights, as R's does.
    """
    if not prepare_node(node, rows):
        return False
    for step in range(node.n_steps[0]):
        fit.n_parts[step] = count_parts(node.sets, step, node.efron)
    n_clusters = 0
    for position in range(len(rows)):
        cluster, fails = fit.rows.cluster[position], node.outcome.status[rows[position]] > 0
        if cluster == n_clusters:
            fit.counts[cluster] = fit.events[cluster] = 0.0
            n_clusters += 1
        fit.rows.weight[position], fit.rows.fails[position] = node.outcome.weight[rows[position]], fails
        fit.rows.base[position] = 1.0
        fit.rows.slot[position] = 2 * node.sets.last[position] + 1 - fails
        fit.counts[cluster] += fails * (fit.rows.weight[position] if weighted_counts else 1.0)
        fit.events[cluster] += fails * fit.rows.weight[position]
    fit.n_rows[0], fit.n_steps[0], fit.n_clusters[0] = len(rows), node.n_steps[0], n_clusters
    return True


@helper
def _information(fit: CoxFrailty, theta: float, by_entry: Indices, by_exit: Indices, work: Floats) -> float:
    """The inverse variance of the coefficient. Like R, it takes the frailties' block as diagonal if they are many."""
    n_rows, n_steps, n_clusters = fit.n_rows[0], fit.n_steps[0], fit.n_clusters[0]
    unit, column = fit.right_side, fit.solution
    for index in range(n_clusters + 1):
        unit[index] = index == n_clusters
    if n_clusters <= MOST_EXACT_CLUSTERS:
        solve(fit, theta, 1e-12)
        return float(1 / column[n_clusters])
    multiply(fit, theta, unit, column)
    rows, squares = fit.rows, fit.vector[:n_clusters]
    sum_squared_shares(
        rows.cluster,
        rows.risk,
        rows.fails,
        fit.sets.entered,
        fit.sets.last,
        by_entry[:n_rows],
        by_exit[:n_rows],
        fit.curvature[:n_steps],
        squares,
        work,
    )
    information = column[n_clusters]
    for cluster in range(n_clusters):
        information -= column[cluster] ** 2 / (fit.diagonal[cluster] - squares[cluster])
    return float(information)

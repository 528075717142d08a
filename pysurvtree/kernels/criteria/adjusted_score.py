"""The score test for a split in a Cox model that holds known predictors: plain, cluster-robust, or with a frailty.

The score U is a running sum of the model's residuals. Its variance is z'Vz, where z marks the left child. V is the
information Q with the known predictors projected out. For the robust test it is A'A, where Az holds the clusters'
totals of the score residuals, less their regression on those of the known predictors. One product Vz bounds the
variance of every other cut from below.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.adjusted_node import (
    EVENTS,
    THETA,
    AdjustedNode,
    add_multiple,
    adjusted_node,
    fit_adjusted,
    inner,
)
from pysurvtree.kernels.criteria.frailty_score import (
    SOLVER_MARGIN,
    ZERO_INFORMATION,
    mark_left,
    most_promising,
)
from pysurvtree.kernels.criteria.interface import Contest, NullFit, live_range, settle, sum_on_the_left
from pysurvtree.kernels.criteria.projection import project
from pysurvtree.kernels.fits.cox_frailty_fit import (
    CoxFrailty,
    information_for,
    over_follow_up,
    row_product,
    sum_risk_sets,
)
from pysurvtree.kernels.outcome import Covariates, Outcome
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.lanes import QUAD
from pysurvtree.kernels.vectors.quads import cell_of, clear_quads

# A split that keeps less than this share of its variance is one of the known predictors over again.
_EXPLAINED = 1e-6


class _Sandwich(NamedTuple):
    """The work arrays of the robust test."""

    mean_factors: (
        Floats  # steps x 2: of the sums over the risk set and over the events, in a value's mean there
    )
    basis: Floats  # columns x clusters: orthonormal, for the known predictors' totals
    totals: Floats  # per cluster
    zeros: Floats  # per cluster


class AdjustedScore(NamedTuple):
    """`score` or `rscore` of `coxph(Surv(...) ~ z + x, init = c(0, fitted), iter.max = 0)`."""

    outcome: Outcome
    null: NullFit
    model: AdjustedNode
    is_robust: bool
    sandwich: _Sandwich
    left: Floats  # per row, the indicator of one cut
    product: Floats  # per row, V times that
    expected: Floats  # per cut, the events expected on the left

    def prepare(self, rows: Indices) -> bool:
        model = self.model
        if not fit_adjusted(model, rows):
            return False
        # What little is left of the known predictors' own scores must not count for a split.
        for index in range(len(model.basis)):
            score = inner(model.basis[index], model.martingale, len(rows))
            add_multiple(model.martingale, -score, model.products[index], len(rows))
        if self.is_robust:
            _prepare_sandwich(model, self.sandwich, rows, self.left)
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        sum_on_the_left(self.model.martingale, len(rows), bins, first, stop, scores)
        for cut in indices(first, stop):
            mark_left(self.left, len(rows), bins, cut)
            variance = _variance(self.model, self.is_robust, self.sandwich, self.left, self.product)
            scores[cut] = scores[cut] ** 2 / variance if variance > 0 else 0.0

    def exhaustive_up_to(self) -> int:
        return 1

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        model, projection, (first, stop) = self.model, self.model.node.projection, live_range(contest)
        if contest.leader < 0:
            sum_on_the_left(model.martingale, len(rows), bins, first, stop, projection.score)
            sum_on_the_left(model.fit.rows.expected, len(rows), bins, first, stop, self.expected)
        anchor = most_promising(contest.live, projection.score, self.expected, model.state[EVENTS])
        mark_left(self.left, len(rows), bins, anchor)
        variance = _variance(model, self.is_robust, self.sandwich, self.left, self.product)
        settle(contest, anchor, projection.score[anchor] ** 2 / variance if variance > 0 else 0.0)
        if self.is_robust and variance > 0:
            _spread_totals(model.fit, self.sandwich, self.product)
        clear_quads(projection.products, first, stop + 1)
        for position in range(len(rows) * (variance > 0)):
            projection.products[cell_of(bins[position], first, stop), 0] += self.product[position]
        clear_quads(projection.gram, 0, QUAD)
        projection.gram[0, 0] = variance * (1 + SOLVER_MARGIN)
        least = ZERO_INFORMATION * model.state[EVENTS]
        project(projection, contest, least, least)


def adjusted_score(
    outcome: Outcome,
    rows: Indices,
    covariates: Covariates,
    efron: bool,
    is_robust: bool,
    models_frailty: bool,
) -> AdjustedScore:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    model, n_rows = adjusted_node(outcome, rows, covariates, efron, models_frailty), len(rows)
    sandwich = _Sandwich(
        np.empty((len(model.node.sets.time), 2)),
        np.empty((len(covariates.columns) * is_robust, n_rows)),
        np.empty(n_rows + 1),
        np.zeros(n_rows),
    )
    return AdjustedScore(outcome, model.node.null, model, is_robust, sandwich, *np.empty((3, n_rows)))


@helper
def _variance(
    model: AdjustedNode, is_robust: bool, sandwich: _Sandwich, left: Floats, product: Floats
) -> float:
    """Return z'Vz, or 0 if the cut has no statistic. Leave Az in `sandwich.totals`, or else Vz in `product`."""
    fit, n_rows, n_clusters = model.fit, model.fit.n_rows[0], model.fit.n_clusters[0]
    if is_robust:
        whole = _total_by_cluster(fit, sandwich, left, sandwich.totals)
        variance = _less_known(sandwich.totals, sandwich.basis, n_clusters)
    else:
        variance = whole = information_for(fit, model.state[THETA], left)
        for position in range(n_rows):
            product[position] = row_product(fit, fit.vector, position)
        for index in range(len(model.products)):
            overlap = inner(model.products[index], left, n_rows)
            add_multiple(product, -overlap, model.products[index], n_rows)
            variance -= overlap * overlap
    return variance if variance > max(_EXPLAINED * whole, ZERO_INFORMATION * model.state[EVENTS]) else 0.0


@helper
def _less_known(totals: Floats, basis: Floats, n_clusters: int) -> float:
    """Take the basis out of the totals, and return their sum of squares."""
    for index in range(len(basis)):
        add_multiple(totals, -inner(totals, basis[index], n_clusters), basis[index], n_clusters)
    return inner(totals, totals, n_clusters)


@helper
def _prepare_sandwich(model: AdjustedNode, sandwich: _Sandwich, rows: Indices, column: Floats) -> None:
    fit, n_clusters = model.fit, model.fit.n_clusters[0]
    for position in range(len(rows)):
        fit.rows.left[position] = 1.0
    sum_risk_sets(fit, sandwich.zeros, 1.0)
    for step in range(fit.n_steps[0]):
        of_risk_set = of_events = 0.0
        for part in range(fit.n_parts[step]):
            downweight = part / fit.n_parts[step]
            share = 1 / (fit.n_parts[step] * (fit.by_slot[2 * step + 1] - downweight * fit.by_slot[2 * step]))
            of_risk_set += share
            of_events += share * downweight
        sandwich.mean_factors[step, 0], sandwich.mean_factors[step, 1] = of_risk_set, of_events
    for index in range(len(sandwich.basis)):
        totals, given = sandwich.basis[index], model.covariates.columns[index]
        for position in range(len(rows)):
            column[position] = given[rows[position]] - given[rows[0]]
        _total_by_cluster(fit, sandwich, column, totals)
        squares = _less_known(totals, sandwich.basis[:index], n_clusters)
        scale = 1 / math.sqrt(squares) if squares > ZERO_INFORMATION * model.state[EVENTS] else 0.0
        for cluster in range(n_clusters):
            totals[cluster] *= scale


@helper
def _total_by_cluster(fit: CoxFrailty, sandwich: _Sandwich, values: Floats, totals: Floats) -> float:
    """Write the clusters' totals of a column's score residuals, and return their sum of squares.

    A row's residual is its value less the mean at its event, if it fails, and then less its entry of Qv.
    """
    rows, n_clusters = fit.rows, fit.n_clusters[0]
    information_for(fit, 0.0, values)
    for cluster in range(n_clusters):
        totals[cluster] = -fit.right_side[cluster]
    sum_risk_sets(fit, sandwich.zeros, 1.0)
    for position in range(fit.n_rows[0]):
        if rows.fails[position]:
            step = fit.sets.last[position]
            mean = sandwich.mean_factors[step, 0] * fit.by_slot[2 * step + 1]
            mean -= sandwich.mean_factors[step, 1] * fit.by_slot[2 * step]
            totals[rows.cluster[position]] += rows.weight[position] * (values[position] - mean)
    return inner(totals, totals, n_clusters)


@helper
def _spread_totals(fit: CoxFrailty, sandwich: _Sandwich, product: Floats) -> None:
    """Write A' times `sandwich.totals` into `product`: the steps of `_total_by_cluster`, transposed."""
    rows, by_slot, totals = fit.rows, fit.by_slot, sandwich.totals
    for position in range(fit.n_rows[0]):
        product[position] = totals[rows.cluster[position]]
    information_for(fit, 0.0, product)
    for position in range(fit.n_rows[0]):
        product[position] = -row_product(fit, fit.vector, position)
    for step in range(fit.n_steps[0]):
        by_slot[2 * step] = 0.0
    for position in range(fit.n_rows[0]):
        of_event = rows.fails[position] * rows.weight[position] * totals[rows.cluster[position]]
        by_slot[2 * fit.sets.last[position]] += of_event
        product[position] += of_event
    running = 0.0
    for step in range(fit.n_steps[0]):
        of_events = by_slot[2 * step]
        running = running + sandwich.mean_factors[step, 0] * of_events if fit.n_parts[step] else 0.0
        by_slot[2 * step], by_slot[2 * step + 1] = (
            running - sandwich.mean_factors[step, 1] * of_events,
            running,
        )
    for position in range(fit.n_rows[0]):
        product[position] -= rows.risk[position] * over_follow_up(fit, position)

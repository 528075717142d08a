"""A node's Cox model with gamma frailty and one indicator, by penalised partial likelihood.

The parameters are the clusters' log frailties and, last, the indicator's coefficient. Newton's steps
come from conjugate gradients, for which a product with the information matrix is two passes over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Flags, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.fits.frailty_sums import profile_slope
from pysurvtree.kernels.fits.variance_search import LARGEST_VARIANCE
from pysurvtree.kernels.risk_sets import RiskSets

_MOST_ITERATIONS = 100
_SMALLEST_THETA = 1e-7


class FrailtyRows(NamedTuple):
    """Per row of the node. A row's slot is twice its last step, and one more unless it fails there."""

    cluster: Indices
    slot: Indices
    weight: Floats
    fails: Flags
    left: Floats  # 1 or 0
    risk: Floats  # with the case weight
    expected: Floats  # with the case weight


class CoxFrailty(NamedTuple):
    """A node, its fit and scratch space."""

    sets: RiskSets
    n_parts: Indices
    rows: FrailtyRows
    has_entry: bool
    sizes: Integers  # rows, steps, clusters
    counts: Floats  # events per cluster
    events: Floats  # weighted, per parameter
    parameters: Floats
    frailty: Floats  # exp of the parameters
    expected: Floats  # per parameter
    diagonal: Floats  # of the penalised information, without the risk sets' means
    curvature: Floats  # steps x 3, as `sum_squared_shares` takes it
    by_slot: Floats
    vectors: Floats


def cox_frailty(sets: RiskSets, cluster: Indices, has_entry: bool) -> CoxFrailty:
    """Room for any node that these risk sets have room for."""
    n_rows, n_steps = len(cluster), len(sets.time)
    weight, left, risk, expected = np.zeros((4, n_rows))
    rows = FrailtyRows(
        cluster, np.empty(n_rows, np.uint32), weight, np.empty(n_rows, np.bool_), left, risk, expected
    )
    counts, events, parameters, frailty, in_all, diagonal = np.zeros((6, n_rows + 1))
    return CoxFrailty(
        sets,
        np.empty(n_steps, np.uint32),
        rows,
        has_entry,
        np.zeros(3, np.int64),
        counts,
        events,
        parameters,
        frailty,
        in_all,
        diagonal,
        np.empty((n_steps, 3)),
        np.empty(2 * n_steps),
        np.empty((5, n_rows + 1)),
    )


@helper
def _sum_risk_sets(fit: CoxFrailty, of_cluster: Floats, of_left: float) -> None:
    """Sum risk * (a cluster's value + `of_left` on the left): failing rows in even slots, all at risk in odd."""
    rows, by_slot = fit.rows, fit.by_slot
    for slot in range(2 * fit.sizes[1]):
        by_slot[slot] = 0.0
    for row in range(fit.sizes[0]):
        value = rows.risk[row] * (of_cluster[rows.cluster[row]] + of_left * rows.left[row])
        by_slot[rows.slot[row]] += value
        if fit.has_entry:
            by_slot[2 * fit.sets.entered[row] + 1] -= value
    running = 0.0
    for step in range(fit.sizes[1] - 1, -1, -1):
        running = running + by_slot[2 * step] + by_slot[2 * step + 1] if fit.n_parts[step] else 0.0
        by_slot[2 * step + 1] = running


@helper
def _over_follow_up(fit: CoxFrailty, row: int) -> float:
    """A row's integral, once `by_slot` holds running sums."""
    whole = fit.by_slot[fit.rows.slot[row]]
    return float(whole - fit.by_slot[2 * fit.sets.entered[row] + 1] if fit.has_entry else whole)


@helper
def evaluate(fit: CoxFrailty, theta: float) -> None:
    """The expected events at the current parameters."""
    rows, by_slot, n_clusters, ones = fit.rows, fit.by_slot, fit.sizes[2], fit.vectors[0]
    for index in range(n_clusters + 1):
        fit.frailty[index], fit.expected[index], ones[index] = math.exp(fit.parameters[index]), 0.0, 1.0
    extra = fit.frailty[n_clusters] - 1
    for row in range(fit.sizes[0]):
        rows.risk[row] = rows.weight[row] * fit.frailty[rows.cluster[row]] * (1 + extra * rows.left[row])
    _sum_risk_sets(fit, ones, 0.0)
    hazard = 0.0
    for step in range(fit.sizes[1]):
        failing, at_risk, n_parts = by_slot[2 * step], by_slot[2 * step + 1], fit.n_parts[step]
        hazard = hazard if n_parts else 0.0
        lost = plain = once = twice = 0.0
        for part in range(n_parts):
            faded = part / n_parts
            per_risk = 1 / (at_risk - faded * failing)
            jump = fit.sets.events[step] / n_parts * per_risk
            hazard += jump
            lost += faded * jump
            plain, once, twice = (
                plain + jump * per_risk,
                once + jump * per_risk * faded,
                twice + jump * per_risk * faded**2,
            )
        fit.curvature[step, 0], fit.curvature[step, 1], fit.curvature[step, 2] = plain, once, twice
        by_slot[2 * step], by_slot[2 * step + 1] = hazard - lost, hazard
    on_left = 0.0
    for row in range(fit.sizes[0]):
        rows.expected[row] = expected = rows.risk[row] * _over_follow_up(fit, row)
        fit.expected[rows.cluster[row]] += expected
        on_left += expected * rows.left[row]
    fit.expected[n_clusters], fit.diagonal[n_clusters] = on_left, on_left if on_left > 0 else 1.0
    for cluster in range(n_clusters):
        fit.diagonal[cluster] = fit.expected[cluster] + fit.frailty[cluster] / theta


@inlined
def row_product(fit: CoxFrailty, vector: Floats, row: int) -> float:
    """One row's part in the product that `multiply` formed last."""
    rows = fit.rows
    own = vector[rows.cluster[row]] + vector[fit.sizes[2]] * rows.left[row]
    return float(rows.expected[row] * own - rows.risk[row] * _over_follow_up(fit, row))


@helper
def multiply(fit: CoxFrailty, theta: float, vector: Floats, product: Floats) -> None:
    """The penalised information times a vector."""
    rows, by_slot, n_clusters = fit.rows, fit.by_slot, fit.sizes[2]
    of_left = vector[n_clusters]
    _sum_risk_sets(fit, vector, of_left)
    running = 0.0
    for step in range(fit.sizes[1]):
        failing, at_risk, curvature = by_slot[2 * step], by_slot[2 * step + 1], fit.curvature[step]
        running = running + curvature[0] * at_risk - curvature[1] * failing if fit.n_parts[step] else 0.0
        by_slot[2 * step], by_slot[2 * step + 1] = (
            running - curvature[1] * at_risk + curvature[2] * failing,
            running,
        )
    for cluster in range(n_clusters):
        product[cluster] = vector[cluster] * fit.frailty[cluster] / theta
    on_left = 0.0
    for row in range(fit.sizes[0]):
        value = row_product(fit, vector, row)
        product[rows.cluster[row]] += value
        on_left += value * rows.left[row]
    product[n_clusters] = on_left


@helper
def solve(fit: CoxFrailty, theta: float, tolerance: float) -> None:
    """Solve information * `vectors[2]` = `vectors[1]`, which is used up."""
    residual, solution, direction, product = fit.vectors[1], fit.vectors[2], fit.vectors[3], fit.vectors[4]
    size = fit.sizes[2] + 1
    norm = 0.0
    for index in range(size):
        solution[index], direction[index] = 0.0, residual[index] / fit.diagonal[index]
        norm += residual[index] * direction[index]
    goal = max(norm * tolerance**2, 1e-28)
    for _ in range(10 * _MOST_ITERATIONS):
        if not norm > goal:
            return
        multiply(fit, theta, direction, product)
        curvature = next_norm = 0.0
        for index in range(size):
            curvature += direction[index] * product[index]
        for index in range(size):
            solution[index] += norm / curvature * direction[index]
            residual[index] -= norm / curvature * product[index]
            next_norm += residual[index] ** 2 / fit.diagonal[index]
        for index in range(size):
            direction[index] = residual[index] / fit.diagonal[index] + next_norm / norm * direction[index]
        norm = next_norm


@helper
def slope_at(fit: CoxFrailty, theta: float, tolerance: float) -> float:
    """Fit at a positive θ from the current parameters, and return the profile's slope; NaN on failure."""
    n_clusters, score, step = fit.sizes[2], fit.vectors[1], fit.vectors[2]
    reach = np.inf
    for _ in range(_MOST_ITERATIONS):
        evaluate(fit, theta)
        if reach < tolerance:
            for cluster in range(n_clusters):
                score[cluster] = fit.expected[cluster] / fit.frailty[cluster]
            return profile_slope(fit.counts[:n_clusters], fit.events, score, theta)
        for cluster in range(n_clusters):
            score[cluster] = (
                fit.events[cluster] - fit.expected[cluster] - math.expm1(fit.parameters[cluster]) / theta
            )
        score[n_clusters] = fit.events[n_clusters] - fit.expected[n_clusters]
        solve(fit, theta, 1e-3)
        reach = 1e-300
        for index in range(n_clusters + 1):
            reach = max(reach, 2 * abs(step[index]))
        # The curvature changes by about exp(reach) at most along the step, so this length gains.
        for index in range(n_clusters + 1):
            fit.parameters[index] += math.log1p(reach) / reach * step[index]
    return np.nan


@helper
def fit_theta(fit: CoxFrailty, start: float) -> float:
    """Climb the profile likelihood from a positive θ to its peak. 0 at the boundary, and NaN on failure.

    The steps are secants in log θ, which grow until the slope changes sign.
    """
    low, high = -np.inf, np.inf
    position, stride = math.log(start), 0.02
    previous, previous_slope = np.nan, np.nan
    for _ in range(_MOST_ITERATIONS):
        theta = math.exp(position)
        if not _SMALLEST_THETA < theta < LARGEST_VARIANCE:
            return 0.0 if theta <= _SMALLEST_THETA else np.nan
        slope = slope_at(fit, theta, 1e-6)
        if slope != slope:
            return np.nan
        low, high = (position, high) if slope > 0 else (low, position)
        change = -slope * (position - previous) / (slope - previous_slope)
        if abs(change) < 1e-9 or high - low < 1e-9:
            return theta
        previous, previous_slope = position, slope
        if high - low < np.inf:
            position = position + change if low < position + change < high else (low + high) / 2
        else:
            position += (
                change if change * slope > 0 and abs(change) < stride else math.copysign(stride, slope)
            )
            stride = min(8 * stride, 3.0)
    return np.nan

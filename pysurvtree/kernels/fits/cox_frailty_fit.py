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
_SHORTEST_SECANT = 1e-7
_PROJECTION_TOLERANCE = 1e-7


class FrailtyRows(NamedTuple):
    """The values of each row of the node."""

    cluster: Indices
    slot: Indices  # twice the row's last step, and one more unless it fails there
    fails: Flags
    weight: Floats
    left: Floats  # the indicator: 1 in the left child, and 0 in the right
    base: Floats  # exp of any other terms of the linear predictor
    risk: Floats  # exp of the linear predictor, times the case weight
    expected: Floats  # expected events, times the case weight


class CoxFrailty(NamedTuple):
    """A node, its fit and the work arrays. The arrays from `counts` to `product` have a value per parameter."""

    sets: RiskSets
    n_parts: Indices  # per step, the number of terms under the rule for ties
    rows: FrailtyRows
    has_entry: bool
    curvature: Floats  # steps x 3: the sums over a step's parts of events * downweight^k / at risk², by k
    by_slot: Floats  # two sums per step: for the rows that fail at it, and for all who are at risk
    n_rows: Integers  # one element each, as kernels set them for each node
    n_steps: Integers
    n_clusters: Integers
    counts: Floats  # the events that the frailty's likelihood counts
    events: Floats  # weighted
    parameters: Floats
    frailty: Floats  # exp of the parameters
    expected: Floats
    diagonal: Floats  # of the penalised information, without the risk sets' means: the preconditioner
    vector: Floats  # general work space, which `evaluate` and `slope_at` overwrite
    right_side: Floats  # the input of `solve`, which turns it into the residual
    solution: Floats  # the output of `solve`
    direction: Floats  # the search direction of conjugate gradients
    product: Floats  # the information times `direction`


def cox_frailty(sets: RiskSets, cluster: Indices, has_entry: bool) -> CoxFrailty:
    """Allocate the arrays for any node that these risk sets are large enough for."""
    n_rows, n_steps = len(cluster), len(sets.time)
    rows = FrailtyRows(cluster, np.empty_like(cluster), np.empty(n_rows, np.bool_), *np.zeros((5, n_rows)))
    n_parts, curvature, by_slot = np.empty(n_steps, np.uint32), np.empty((n_steps, 3)), np.empty(2 * n_steps)
    sizes, per_parameter = np.zeros((3, 1), np.int64), np.zeros((11, n_rows + 1))
    return CoxFrailty(sets, n_parts, rows, has_entry, curvature, by_slot, *sizes, *per_parameter)


@helper
def sum_risk_sets(fit: CoxFrailty, of_cluster: Floats, of_left: float) -> None:
    """Sum each row's risk times its value: its cluster's, plus `of_left` if the row is on the left.

    A step's even slot gets the sum over the rows that fail at it, and its odd slot that over the risk set.
    """
    rows, by_slot = fit.rows, fit.by_slot
    for slot in range(2 * fit.n_steps[0]):
        by_slot[slot] = 0.0
    for row in range(fit.n_rows[0]):
        value = rows.risk[row] * (of_cluster[rows.cluster[row]] + of_left * rows.left[row])
        by_slot[rows.slot[row]] += value
        if fit.has_entry:
            by_slot[2 * fit.sets.entered[row] + 1] -= value
    running = 0.0
    for step in range(fit.n_steps[0] - 1, -1, -1):
        running = running + by_slot[2 * step] + by_slot[2 * step + 1] if fit.n_parts[step] else 0.0
        by_slot[2 * step + 1] = running


@inlined
def over_follow_up(fit: CoxFrailty, row: int) -> float:
    """Return the sum over a row's steps at risk, once `by_slot` holds cumulative sums."""
    whole = fit.by_slot[fit.rows.slot[row]]
    return float(whole - fit.by_slot[2 * fit.sets.entered[row] + 1] if fit.has_entry else whole)


@helper
def evaluate(fit: CoxFrailty, theta: float) -> None:
    """Compute the risks, the expected events and the terms of the information at the current parameters."""
    rows, by_slot, n_clusters, ones = fit.rows, fit.by_slot, fit.n_clusters[0], fit.vector
    for index in range(n_clusters + 1):
        fit.frailty[index], fit.expected[index], ones[index] = math.exp(fit.parameters[index]), 0.0, 1.0
    excess_risk = fit.frailty[n_clusters] - 1
    for row in range(fit.n_rows[0]):
        hazard_ratio = rows.base[row] * (1 + excess_risk * rows.left[row])
        rows.risk[row] = rows.weight[row] * fit.frailty[rows.cluster[row]] * hazard_ratio
    sum_risk_sets(fit, ones, 0.0)
    hazard = 0.0
    for step in range(fit.n_steps[0]):
        failing, at_risk, n_parts = by_slot[2 * step], by_slot[2 * step + 1], fit.n_parts[step]
        hazard = hazard if n_parts else 0.0
        # The rows that fail at the step are downweighted in its later parts, so they miss some of its hazard.
        missed = constant = linear = quadratic = 0.0
        for part in range(n_parts):
            downweight = part / n_parts
            inverse_risk = 1 / (at_risk - downweight * failing)
            jump = fit.sets.events[step] / n_parts * inverse_risk
            hazard += jump
            missed += downweight * jump
            constant += jump * inverse_risk
            linear += jump * inverse_risk * downweight
            quadratic += jump * inverse_risk * downweight**2
        fit.curvature[step, 0], fit.curvature[step, 1], fit.curvature[step, 2] = constant, linear, quadratic
        by_slot[2 * step], by_slot[2 * step + 1] = hazard - missed, hazard
    on_left = 0.0
    for row in range(fit.n_rows[0]):
        rows.expected[row] = expected = rows.risk[row] * over_follow_up(fit, row)
        fit.expected[rows.cluster[row]] += expected
        on_left += expected * rows.left[row]
    fit.expected[n_clusters], fit.diagonal[n_clusters] = on_left, on_left if on_left > 0 else 1.0
    for cluster in range(n_clusters):
        fit.diagonal[cluster] = fit.expected[cluster] + fit.frailty[cluster] / theta


@inlined
def row_product(fit: CoxFrailty, vector: Floats, row: int) -> float:
    """Return one row's contribution to the product that `multiply` formed last."""
    rows = fit.rows
    change = vector[rows.cluster[row]] + vector[fit.n_clusters[0]] * rows.left[row]
    return float(rows.expected[row] * change - rows.risk[row] * over_follow_up(fit, row))


@helper
def multiply(fit: CoxFrailty, theta: float, vector: Floats, product: Floats) -> None:
    """Write the penalised information times `vector` into `product`."""
    rows, by_slot, n_clusters = fit.rows, fit.by_slot, fit.n_clusters[0]
    of_left = vector[n_clusters]
    sum_risk_sets(fit, vector, of_left)
    running = 0.0
    for step in range(fit.n_steps[0]):
        failing, at_risk = by_slot[2 * step], by_slot[2 * step + 1]
        constant, linear, quadratic = fit.curvature[step, 0], fit.curvature[step, 1], fit.curvature[step, 2]
        running = running + constant * at_risk - linear * failing if fit.n_parts[step] else 0.0
        by_slot[2 * step], by_slot[2 * step + 1] = running - linear * at_risk + quadratic * failing, running
    for cluster in range(n_clusters):
        product[cluster] = vector[cluster] * fit.frailty[cluster] / theta
    on_left = 0.0
    for row in range(fit.n_rows[0]):
        value = row_product(fit, vector, row)
        product[rows.cluster[row]] += value
        on_left += value * rows.left[row]
    product[n_clusters] = on_left


@helper
def solve(fit: CoxFrailty, theta: float, tolerance: float) -> None:
    """Solve information * `solution` = `right_side` by conjugate gradients, overwriting `right_side`."""
    residual, solution, direction, product = fit.right_side, fit.solution, fit.direction, fit.product
    size = fit.n_clusters[0] + 1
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
def information_for(fit: CoxFrailty, theta: float, values: Floats) -> float:
    """Return v'Qv, the information for a further column v, with the baseline and the frailties projected out.

    It leaves the fit so that `row_product` of its `vector` gives Qv.
    """
    n_rows, n_clusters = fit.n_rows[0], fit.n_clusters[0]
    direction, product, frailties = fit.vector, fit.right_side, fit.solution
    for index in range(n_clusters + 1):
        direction[index] = index == n_clusters
    for row in range(n_rows):
        fit.rows.left[row] = values[row]
    multiply(fit, theta if theta > 0 else np.inf, direction, product)
    if theta > 0:
        # Find the change in the frailties' logs that comes closest to the column's effect.
        product[n_clusters] = 0.0
        for row in range(n_rows):
            fit.rows.left[row] = 0.0
        solve(fit, theta, _PROJECTION_TOLERANCE)
        for cluster in range(n_clusters):
            direction[cluster] = -frailties[cluster]
        for row in range(n_rows):
            fit.rows.left[row] = values[row]
        multiply(fit, theta, direction, product)
    information = 0.0
    for index in range(n_clusters + 1):
        information += direction[index] * product[index]
    return information


@helper
def slope_at(fit: CoxFrailty, theta: float, tolerance: float) -> float:
    """Fit at a positive θ from the current parameters, and return the profile's slope; NaN on failure."""
    n_clusters, score, step, hazard = fit.n_clusters[0], fit.right_side, fit.solution, fit.vector
    max_change = np.inf
    for _ in range(_MOST_ITERATIONS):
        evaluate(fit, theta)
        if max_change < tolerance:
            for cluster in range(n_clusters):
                hazard[cluster] = fit.expected[cluster] / fit.frailty[cluster]
            return profile_slope(fit.counts[:n_clusters], fit.events, hazard, theta)
        for cluster in range(n_clusters):
            penalty = math.expm1(fit.parameters[cluster]) / theta
            score[cluster] = fit.events[cluster] - fit.expected[cluster] - penalty
        score[n_clusters] = fit.events[n_clusters] - fit.expected[n_clusters]
        solve(fit, theta, 1e-3)
        max_change = 1e-300
        for index in range(n_clusters + 1):
            max_change = max(max_change, 2 * abs(step[index]))
        # The curvature changes by a factor of about exp(max_change) at most, so this length raises the likelihood.
        for index in range(n_clusters + 1):
            fit.parameters[index] += math.log1p(max_change) / max_change * step[index]
    return np.nan


@helper
def fit_theta(fit: CoxFrailty, start: float, bend: float) -> tuple[float, float]:
    """Climb the profile likelihood from a positive θ to the nearest peak: 0 at the boundary, and NaN on failure.

    `bend` is the derivative of the profile's slope in log θ, or NaN. It is returned with θ, for the next cut.

    A tree fits this model at every cut, starting from the neighbouring cut's θ, so it cannot afford the grid
    of `highest_peak`. The steps are secants in log θ, with a limit that grows until the slope changes sign.
    """
    low, high = -np.inf, np.inf
    log_theta, longest = math.log(start), 0.02
    previous, previous_slope = np.nan, np.nan
    for _ in range(_MOST_ITERATIONS):
        theta = math.exp(log_theta)
        if not _SMALLEST_THETA < theta < LARGEST_VARIANCE:
            return 0.0 if theta <= _SMALLEST_THETA else np.nan, np.nan
        slope = slope_at(fit, theta, 1e-6)
        if math.isnan(slope):
            return np.nan, np.nan
        low, high = (log_theta, high) if slope > 0 else (low, log_theta)
        # A secant over a tiny step is mostly the error of the two fits.
        if abs(log_theta - previous) > _SHORTEST_SECANT or (math.isnan(bend) and log_theta != previous):
            bend = (slope - previous_slope) / (log_theta - previous)
        change = -slope / bend
        if abs(change) < 1e-9 or high - low < 1e-9:
            return theta, bend
        previous, previous_slope = log_theta, slope
        if high - low < np.inf:
            log_theta = log_theta + change if low < log_theta + change < high else (low + high) / 2
        else:
            is_safe = change * slope > 0 and abs(change) < longest
            log_theta += change if is_safe else math.copysign(longest, slope)
            longest = min(8 * longest, 3.0)
    return np.nan, np.nan

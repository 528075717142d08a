"""The Cox model of one indicator, from the two sides' totals at each step."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import RiskSets

MOST_ITERATIONS, CONVERGED = 100, 1e-12
# A side's weight at risk is a difference of sums. Below this share of the total, it is rounding error.
ZERO_WEIGHT = 1e-11


class Sides(NamedTuple):
    """The weights at each step, in all and in the left child. The right child has the difference."""

    at_risk: Floats
    events: Floats
    left_at_risk: Floats
    left_events: Floats


def sides_of(sets: RiskSets) -> Sides:
    return Sides(sets.at_risk, sets.events, np.empty(len(sets.time)), np.empty(len(sets.time)))


@helper
def count_left(
    outcome: Outcome, rows: Indices, bins: Indices, cut: int, sets: RiskSets, n_steps: int, sides: Sides
) -> None:
    """Fill the left side's totals for one cut."""
    for step in range(n_steps):
        sides.left_at_risk[step] = sides.left_events[step] = 0.0
    for position in range(len(rows)):
        weight = outcome.weight[rows[position]] * (bins[position] <= cut)
        sides.left_at_risk[sets.last[position]] += weight
        sides.left_events[sets.last[position]] += weight * (outcome.status[rows[position]] > 0)
        if len(outcome.entry):
            sides.left_at_risk[sets.entered[position]] -= weight
    running = 0.0
    for step in range(n_steps - 1, -1, -1):
        running = running + sides.left_at_risk[step] if sets.n_failing[step] else 0.0
        sides.left_at_risk[step] = running


@helper
def sides_that_fail_first(sides: Sides, n_steps: int) -> tuple[bool, bool]:
    """Whether each side has an event while the other is at risk. The coefficient is finite if both do."""
    left = right = False
    for step in range(n_steps):
        least_at_risk, least_events = ZERO_WEIGHT * sides.at_risk[step], ZERO_WEIGHT * sides.events[step]
        if sides.events[step] > 0:
            left_events, left_at_risk = sides.left_events[step], sides.left_at_risk[step]
            left |= left_events > least_events and sides.at_risk[step] - left_at_risk > least_at_risk
            right |= sides.events[step] - left_events > least_events and left_at_risk > least_at_risk
    return left, right


@helper
def fit_indicator(sides: Sides, n_parts: Indices, n_steps: int, start: float) -> tuple[float, float]:
    """Return the coefficient, which must be finite, and its information, by Newton's method from `start`.

    A step's tied events are split into `n_parts` terms, as `RiskSets` describes.
    """
    beta, information = start, 0.0
    for _ in range(MOST_ITERATIONS):
        ratio = math.exp(beta)
        score = information = 0.0
        for step in range(n_steps):
            score += sides.left_events[step]
            for part in range(n_parts[step]):
                downweight = part / n_parts[step]
                left = sides.left_at_risk[step] - downweight * sides.left_events[step]
                at_risk = sides.at_risk[step] - downweight * sides.events[step] + (ratio - 1) * left
                mean = ratio * left / at_risk
                expected = mean * sides.events[step] / n_parts[step]
                score -= expected
                information += expected * (1 - mean)
        change = score / information
        if abs(change) < CONVERGED:
            break
        beta += newton_step(change)
    return beta, information


@inlined
def newton_step(change: float) -> float:
    """The curvature changes by a factor of at most exp(|change|), so a step this long raises the likelihood."""
    return math.copysign(math.log1p(abs(change)), change)

"""The likelihood ratio for a split in Fine and Gray's model."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import CAUSE, COMPETING, CauseCells, cause_cells, prepare_cells
from pysurvtree.kernels.criteria.interface import Contest, NullFit, settle
from pysurvtree.kernels.criteria.likelihood_bound import (
    EVENTS,
    LEAST_WEIGHT,
    BoundScratch,
    ExtendedRiskSets,
    bound_likelihood_ratios,
    bound_scratch,
    extended_risk_sets,
)
from pysurvtree.kernels.fits.two_sample import ZERO_WEIGHT, Sides, fit_indicator, sides_that_fail_first
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices

# Bounds around a coefficient cost as much as fitting this many cuts.
_FITS_PER_BOUND = 3


class FineGraySplit(NamedTuple):
    """`2 * (loglik - loglik.null)` of `crr`, or its limit if the coefficient is infinite. For one stratum."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    sets: ExtendedRiskSets
    sides: Sides
    left_staying: Floats  # per step
    n_parts: Indices  # all 1: Breslow's ties
    scratch: BoundScratch

    def prepare(self, rows: Indices) -> bool:
        has_events = prepare_cells(self.cells, rows)
        _keep_steps_of_the_cause(self.cells, rows, self.sets)
        return has_events

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        for cut in indices(first, stop):
            scores[cut] = _fit(self.sets, len(rows), bins, cut, self.sides, self.left_staying, self.n_parts)[
                0
            ]

    def exhaustive_up_to(self) -> int:
        return 0

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        """The first round bounds around a coefficient of zero, and each later one around the leader's."""
        beta = 0.0
        if contest.leader >= 0:
            statistic, beta = _fit(
                self.sets, len(rows), bins, contest.leader, self.sides, self.left_staying, self.n_parts
            )
            settle(contest, contest.leader, statistic)
        if contest.leader < 0 or len(contest.live) > _FITS_PER_BOUND:
            bound_likelihood_ratios(self.sets, len(rows), bins, beta, self.scratch, contest)


def fine_gray(outcome: Outcome, rows: Indices, cause: int) -> FineGraySplit:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, [cause])
    n_steps = len(cells.sets.time)
    sets = extended_risk_sets(len(rows), n_steps)
    return FineGraySplit(
        cells.outcome,
        cells.null,
        cells,
        sets,
        Sides(sets.at_risk, sets.events, np.empty(n_steps), np.empty(n_steps)),
        np.empty(n_steps),
        np.ones(n_steps, np.uint32),
        bound_scratch(len(rows), n_steps),
    )


@helper
def _keep_steps_of_the_cause(cells: CauseCells, rows: Indices, sets: ExtendedRiskSets) -> None:
    sets.at_risk[0], sets.events[0], sets.uncensored[0] = 1.0, 0.0, 0.0
    step, of_any_cause, events, least_weight = 0, 0, 0.0, np.inf
    for position in range(len(rows)):
        if cells.sets.last[position] > of_any_cause:
            of_any_cause += 1
            if cells.exits[CAUSE, of_any_cause] > 0:
                step += 1
                sets.at_risk[step] = cells.extended_at_risk[of_any_cause]
                sets.events[step] = cells.exits[CAUSE, of_any_cause]
                sets.uncensored[step] = cells.uncensored[of_any_cause]
        weight, kind = cells.outcome.weight[rows[position]], cells.outcome.status[rows[position]]
        sets.last[position], sets.weight[position] = step, weight
        sets.failing[position] = weight * (kind == CAUSE)
        sets.staying[position] = weight / cells.uncensored[of_any_cause] if kind == COMPETING else 0.0
        sets.expected[position] = weight * cells.null.expected[position]
        events, least_weight = events + sets.failing[position], min(least_weight, weight)
    sets.n_steps[0], sets.totals[EVENTS], sets.totals[LEAST_WEIGHT] = step + 1, events, least_weight


@helper
def _fit(
    sets: ExtendedRiskSets,
    n_rows: int,
    bins: Indices,
    cut: int,
    sides: Sides,
    staying: Floats,
    n_parts: Indices,
) -> tuple[float, float]:
    """Return a cut's statistic, and its coefficient if that is finite, or else 0."""
    n_steps = sets.n_steps[0]
    for step in range(n_steps):
        sides.left_at_risk[step] = sides.left_events[step] = staying[step] = 0.0
    for position in range(n_rows):
        last, is_left = sets.last[position], bins[position] <= cut
        sides.left_at_risk[last] += is_left * sets.weight[position]
        sides.left_events[last] += is_left * sets.failing[position]
        staying[last] += is_left * sets.staying[position]
    running = 0.0
    for step in range(n_steps - 1, 0, -1):
        sides.left_at_risk[step] = running = running + sides.left_at_risk[step]
    sides.left_at_risk[0] = running = 0.0
    for step in range(1, n_steps):
        running += staying[step - 1]
        sides.left_at_risk[step] += sets.uncensored[step] * running
    left_fails, right_fails = sides_that_fail_first(sides, n_steps)
    if left_fails and right_fails:
        beta = fit_indicator(sides, n_parts, n_steps, 0.0)[0]
        return max(2 * _gain(sides, n_steps, beta), 0.0), beta
    return 2 * _limit_of_gain(sides, n_steps, left_fails) if left_fails or right_fails else 0.0, 0.0


@helper
def _gain(sides: Sides, n_steps: int, beta: float) -> float:
    """Return the log partial likelihood at `beta`, less that at zero."""
    excess_risk, gain = math.expm1(beta), 0.0
    for step in range(n_steps):
        gain += beta * sides.left_events[step]
        gain -= sides.events[step] * math.log1p(excess_risk * sides.left_at_risk[step] / sides.at_risk[step])
    return gain


@helper
def _limit_of_gain(sides: Sides, n_steps: int, left_fails: bool) -> float:
    """Return the gain at an infinite coefficient, where only the failing side counts in a risk set that it is in."""
    gain = 0.0
    for step in range(n_steps):
        share = sides.left_at_risk[step] / sides.at_risk[step]
        share = share if left_fails else 1 - share
        if share > ZERO_WEIGHT:
            gain -= sides.events[step] * math.log(share)
    return gain

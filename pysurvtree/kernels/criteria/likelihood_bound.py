"""Ceilings of Fine and Gray's likelihood ratio for all the cuts of a series.

With p the left child's share of a risk set and d its events, the log likelihood gains βO - Σ d log(1 + p(e^β - 1))
over that at zero, where O is the left child's events. The logarithm is concave in p, so its chord between two knots
gives a higher likelihood, for every β. At one β, that likelihood's value, score and information are running sums over
the rows. By Jensen's inequality, it can rise from there no more than a binomial one with the same mean and variance.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.chords import Knots, choose_knots, lower_ends, piece_of, upper_ends
from pysurvtree.kernels.criteria.interface import Contest, live_range, lower_ceiling
from pysurvtree.kernels.vectors.lanes import QUAD, if_above, lane_of, load_quad, quad, quad_table, store_quad
from pysurvtree.kernels.vectors.quads import add_to_quad, cell_of, clear_quads, in_all_lanes

EVENTS, LEAST_WEIGHT = range(2)
_INFORMATION, _EXPECTED, _LOGARITHM, _OBSERVED = range(4)
# The running sums may be off by this share of the events, as long as the coefficient is no larger than this.
_ROUNDING, _LARGEST_COEFFICIENT = 1e-12, 5.0


class ExtendedRiskSets(NamedTuple):
    """A node's risk sets at the event times of the cause, as steps from 1. Step 0 comes before them, and is empty."""

    last: Indices  # per row, the last step up to its own time
    weight: Floats
    failing: Floats  # its weight, if it fails of the cause
    staying: Floats  # its weight over the censoring curve at its time, if it has a competing event
    expected: Floats  # events, weighted
    at_risk: Floats  # per step
    events: Floats
    uncensored: Floats
    n_steps: Integers  # one element
    totals: Floats  # the weight of the EVENTS, and the LEAST_WEIGHT of a row


def extended_risk_sets(n_rows: int, n_steps: int) -> ExtendedRiskSets:
    per_row, per_step = np.empty((4, n_rows)), np.empty((3, n_steps))
    return ExtendedRiskSets._make(
        [np.empty(n_rows, np.uint32), *per_row, *per_step, np.zeros(1, np.int64), np.zeros(2)]
    )


class BoundScratch(NamedTuple):
    shares: Floats  # steps x pieces: p at the piece's end
    before: Floats  # steps x pieces: the chords' slopes in a row's weight, summed up to the step
    after: Floats  # and summed over the later steps, each times the censoring curve
    row_terms: Floats  # (_INFORMATION, _EXPECTED, _LOGARITHM) x rows
    sums: Floats  # cells x those and _OBSERVED


def bound_scratch(n_rows: int, n_steps: int) -> BoundScratch:
    return BoundScratch._make([*quad_table(3, n_steps), np.empty((3, n_rows)), quad_table(n_rows + 1)])


@helper
def bound_likelihood_ratios(
    sets: ExtendedRiskSets, n_rows: int, bins: Indices, beta: float, scratch: BoundScratch, contest: Contest
) -> None:
    """Lower the live cuts' ceilings. They come closest for the cuts whose coefficient is near `beta`."""
    (first, stop), knots, terms = live_range(contest), choose_knots(contest), scratch.row_terms
    beta = min(max(beta, -_LARGEST_COEFFICIENT), _LARGEST_COEFFICIENT)
    _tabulate_shares(sets, n_rows, bins, knots, scratch)
    for kind in range(len(terms) if beta else 1):
        _tabulate_slopes(sets, beta, kind, scratch)
        for position in range(n_rows):
            last, piece = sets.last[position], piece_of(knots, bins[position])
            while_at_risk = sets.weight[position] * scratch.before[last, piece]
            terms[kind, position] = while_at_risk + sets.staying[position] * scratch.after[last, piece]
    expected = terms[_EXPECTED] if beta else sets.expected
    clear_quads(scratch.sums, first, stop + 1)
    for position in range(n_rows):
        logarithm = terms[_LOGARITHM, position] if beta else 0.0
        own = quad(terms[_INFORMATION, position], expected[position], logarithm, sets.failing[position])
        add_to_quad(scratch.sums, cell_of(bins[position], first, stop), own)
    events, rounding = sets.totals[EVENTS], _ROUNDING * sets.totals[EVENTS]
    steepness = max(math.log(sets.at_risk[1] / sets.totals[LEAST_WEIGHT]), 1.0)
    running, cell = in_all_lanes(0.0), first
    for cut in contest.live:
        while cell <= cut:
            running += load_quad(scratch.sums, cell)
            cell += 1
        observed, mean = lane_of(running, _OBSERVED), lane_of(running, _EXPECTED)
        information = lane_of(running, _INFORMATION) - rounding
        gain = beta * observed - lane_of(running, _LOGARITHM) + (10 * rounding if beta else 0.0)
        # Of the two sides, take the one with more events than expected. Without an excess, the larger serves best.
        excess = observed - mean
        is_left = excess > 0 if abs(excess) > rounding else 2 * mean > events
        mean = mean if is_left else events - mean
        rise = _most_rise(
            abs(excess) + 2 * rounding, mean - rounding, information, contest.to_beat / 4 - gain
        )
        if beta == 0:
            # For a side with hardly any events: -log(1 - p) <= p + steepness p² where a row of the other side fails.
            other = events - mean + rounding
            rise = min(rise, other + steepness * (other - information))
        lower_ceiling(contest, cut, 2 * (gain + rise))
    if beta == 0 and contest.leader >= 0:
        _bound_sides_without_events(scratch.sums, events, contest)


@helper
def _bound_sides_without_events(sums: Floats, events: float, contest: Contest) -> None:
    """If a side of the settled leader has no events, its gain is -Σ d log(1 - p), with p that side's share.

    As rows leave that side, the gain falls by at least their expected events.
    """
    (first, stop), leader, rounding = live_range(contest), contest.leader, _ROUNDING * events
    for cell in range(first + 1, stop):
        add_to_quad(sums, cell, load_quad(sums, cell - 1))
    none_left, none_right = sums[leader, _OBSERVED] == 0, events - sums[leader, _OBSERVED] <= rounding
    for cut in contest.live:
        if (none_left and cut < leader) or (none_right and cut > leader):
            lost = abs(sums[cut, _EXPECTED] - sums[leader, _EXPECTED])
            lower_ceiling(contest, cut, contest.scores[leader] - 2 * lost + 100 * rounding)


@inlined
def _most_rise(excess: float, mean: float, variance: float, harmless: float) -> float:
    """Return the gain of a binomial likelihood at `mean + excess` events, or a cheaper bound if that is `harmless`."""
    if mean <= 0 or variance <= 0:
        return np.inf
    probability = max(1 - variance / mean, _ROUNDING)
    variance = min(variance, mean * (1 - _ROUNDING))
    used = excess * probability / variance  # the share of the failures that the excess turns into successes
    if used >= 1:
        return np.inf
    quadratic = excess * excess / (2 * variance * (1 - used))
    if quadratic < harmless:
        return quadratic
    return (mean + excess) * math.log1p(excess / mean) + (variance / probability - excess) * math.log1p(-used)


@helper
def _tabulate_shares(
    sets: ExtendedRiskSets, n_rows: int, bins: Indices, knots: Knots, scratch: BoundScratch
) -> None:
    """Rows are in order of time, and every step has one. So the last sum that is written for a step is complete."""
    ends, running = upper_ends(knots), in_all_lanes(0.0)
    for position in range(n_rows - 1, -1, -1):
        running += if_above(bins[position], ends, 0.0, sets.weight[position])
        store_quad(scratch.shares, sets.last[position], running)
    running = in_all_lanes(0.0)
    store_quad(scratch.after, 0, running)
    for position in range(n_rows):
        running += if_above(bins[position], ends, 0.0, sets.staying[position])
        store_quad(scratch.after, sets.last[position], running)
    for step in range(1, sets.n_steps[0]):
        left = load_quad(scratch.shares, step) + load_quad(scratch.after, step - 1) * sets.uncensored[step]
        store_quad(scratch.shares, step, left / sets.at_risk[step])


@helper
def _tabulate_slopes(sets: ExtendedRiskSets, beta: float, kind: int, scratch: BoundScratch) -> None:
    """Sum the slopes of the chords of log r, of q = p e^β / r, or of q (1 - q), where r = 1 + p (e^β - 1)."""
    ratio, excess_risk, running = math.exp(beta), math.expm1(beta), in_all_lanes(0.0)
    store_quad(scratch.before, 0, running)
    for step in range(1, sets.n_steps[0]):
        high = load_quad(scratch.shares, step)
        low, over_high = lower_ends(high), 1 / (high * excess_risk + 1)
        over_low = lower_ends(over_high - 1) + 1
        if kind == _LOGARITHM:
            store_quad(scratch.after, step, (high - low) * excess_risk * over_low)
            for piece in range(QUAD):
                change = scratch.after[step, piece]
                scratch.after[step, piece] = math.log1p(change) / change if change else 1.0
            slope = load_quad(scratch.after, step) * excess_risk * over_low
        else:
            slope = over_low * over_high * ratio
            if kind == _INFORMATION:
                slope *= 1 - (low * over_low + high * over_high) * ratio
        slope *= sets.events[step] / sets.at_risk[step]
        running += slope
        store_quad(scratch.before, step, running)
        store_quad(scratch.after, step, slope * sets.uncensored[step])
    running = in_all_lanes(0.0)
    for step in range(sets.n_steps[0] - 1, 0, -1):
        own = load_quad(scratch.after, step)
        store_quad(scratch.after, step, running)
        running += own
    store_quad(scratch.after, 0, running)

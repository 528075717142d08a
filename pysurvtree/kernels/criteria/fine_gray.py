"""The likelihood ratio for a split in Fine and Gray's model."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import (
    BOTH,
    CAUSE,
    COMPETING,
    LEFT,
    CauseCells,
    cause_cells,
    move_to_cut,
    prepare_cells,
    start_cuts,
)
from pysurvtree.kernels.criteria.interface import NullFit
from pysurvtree.kernels.fits.two_sample import ZERO_WEIGHT, Sides, fit_indicator, sides_that_fail_first
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices


class FineGraySplit(NamedTuple):
    """`2 * (loglik - loglik.null)` of `crr`, or its limit if the coefficient is infinite. For one stratum."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    sides: Sides  # at the steps with an event of the cause
    n_parts: Indices  # all 1: Breslow's ties

    def prepare(self, rows: Indices) -> bool:
        return prepare_cells(self.cells, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        cells, sides = self.cells, self.sides
        start_cuts(cells, len(rows), bins)
        beta = 0.0
        for cut in indices(first, stop):
            move_to_cut(cells, rows, bins, cut)
            n_steps, competing = 0, 0.0
            for step in range(1, cells.n_steps[0]):
                sides.at_risk[n_steps] = cells.extended_at_risk[step]
                sides.events[n_steps] = cells.exits[BOTH, step, CAUSE]
                sides.left_at_risk[n_steps] = cells.at_risk[LEFT, step] + cells.uncensored[step] * competing
                sides.left_events[n_steps] = cells.exits[LEFT, step, CAUSE]
                competing += cells.exits[LEFT, step, COMPETING] / cells.uncensored[step]
                n_steps += cells.exits[BOTH, step, CAUSE] > 0
            left_fails, right_fails = sides_that_fail_first(sides, n_steps)
            if left_fails and right_fails:
                beta = fit_indicator(sides, self.n_parts, n_steps, beta)[0]
                scores[cut] = max(2 * _gain(sides, n_steps, beta), 0.0)
            elif left_fails or right_fails:
                scores[cut] = 2 * _limit_of_gain(sides, n_steps, left_fails)
            else:
                scores[cut] = 0.0


def fine_gray(outcome: Outcome, rows: Indices, cause: int) -> FineGraySplit:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, [cause])
    n_steps = len(cells.sets.time)
    return FineGraySplit(
        cells.outcome, cells.null, cells, Sides(*np.empty((4, n_steps))), np.ones(n_steps, np.uint32)
    )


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

"""Gray's statistic for two sides. No bound is known for it, so every cut is scored, four at a time."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import CAUSE, COMPETING, CauseCells, cause_cells, prepare_cells
from pysurvtree.kernels.criteria.hypergeometric import ZERO_SURVIVORS
from pysurvtree.kernels.criteria.interface import NullFit
from pysurvtree.kernels.criteria.two_sides import (
    BOTH,
    LEFT,
    RIGHT,
    TwoSides,
    gray_score,
    tabulate_sides,
    two_sides,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.lanes import QUAD, Lanes, if_above, lane_of, load_quad
from pysurvtree.kernels.vectors.quads import in_all_lanes, unless_zero

# With sampling weights one row can outweigh its risk set, and Gray's factor for ties would make the variance negative.
# So it is floored where the events are further than this from a whole number.
WHOLE_NUMBER_TOLERANCE = 1e-9


class Gray(NamedTuple):
    """`cuminc(time, status, z, strata, rho)$Tests`."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    sides: TwoSides
    rho: float

    def prepare(self, rows: Indices) -> bool:
        return prepare_cells(self.cells, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        for block in range(first, stop, QUAD):
            if self.outcome.halt[0]:
                return
            tabulate_sides(self.cells, rows, bins, block, self.sides)
            score = gray_score(self.cells, self.sides, CAUSE, self.rho)
            variances = _variance(self.cells, self.sides)
            for lane in range(min(QUAD, stop - block)):
                variance = lane_of(variances, lane)
                scores[block + lane] = lane_of(score, lane) ** 2 / variance if 0 < variance < np.inf else 0.0


def gray(outcome: Outcome, rows: Indices, cause: int, rho: float) -> Gray:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, [cause])
    return Gray(cells.outcome, cells.null, cells, two_sides(cells), rho)


@helper
def _variance(cells: CauseCells, sides: TwoSides) -> Lanes:
    """Gray (1988), equation 2.10, summed backwards because each term looks at all later steps."""
    variance = later = in_all_lanes(0.0)
    for step in range(cells.n_steps[0] - 1, -1, -1):
        time_weight, events = load_quad(sides.time_weight, step), cells.exits[CAUSE, step]
        left_size, right_size = load_quad(sides.size[LEFT], step), load_quad(sides.size[RIGHT], step)
        over_total, pooled = 1 / (left_size + right_size), load_quad(sides.one_minus_cif[BOTH], step)
        direct, terms = time_weight * left_size * right_size * over_total, in_all_lanes(0.0)
        for side in range(2):
            size, at_risk = load_quad(sides.size[side], step), load_quad(sides.at_risk[side], step)
            survival, over_size = load_quad(sides.survival[side], step), 1 / size
            ratio = if_above(survival, 0.0, (pooled - over_total * events) / survival, 0.0)
            influence = direct + (1 - ratio) * later
            of_events = influence * influence * events * over_total * over_size
            if events > 1:
                n_pooled = (left_size + right_size) * at_risk * over_size
                tie_factor = if_above(n_pooled, 1.0, 1 - (events - 1) / (n_pooled - 1), 1.0)
                if abs(events - np.rint(events)) > WHOLE_NUMBER_TOLERANCE:
                    tie_factor = if_above(tie_factor, 0.0, tie_factor, 0.0)
                of_events *= tie_factor
            terms += of_events
            if cells.exits[COMPETING, step] > 0:
                competing, influence = (
                    load_quad(sides.exits[side, COMPETING], step),
                    ratio * later * over_size,
                )
                survivors = at_risk - competing
                spread = competing * survivors / (at_risk - if_above(competing, 1.0, 1.0, competing))
                terms += if_above(survivors, at_risk * ZERO_SURVIVORS, influence * influence * spread, 0.0)
        variance = variance + unless_zero(time_weight, terms)
        later = unless_zero(time_weight, later + direct * events * over_total / pooled)
    return variance

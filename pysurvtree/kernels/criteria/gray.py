"""Gray's statistic for two sides."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import (
    BOTH,
    CAUSE,
    COMPETING,
    LEFT,
    RIGHT,
    CauseCells,
    cause_cells,
    move_to_cut,
    prepare_cells,
    start_cuts,
    tabulate_sizes,
)
from pysurvtree.kernels.criteria.hypergeometric import variance_factor
from pysurvtree.kernels.criteria.interface import NullFit
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices

# With sampling weights one row can outweigh its risk set, and Gray's factor for ties would make the variance negative.
# So it is floored where the events are further than this from a whole number.
WHOLE_NUMBER_TOLERANCE = 1e-9


class GrayTerms(NamedTuple):
    """The terms of each step, for one cause. Where a side has nobody at risk, `time_weight` is 0."""

    survival: Floats  # sides x steps, after the step
    size: Floats  # sides x steps: Gray's h, the number at risk over the survival before the step
    one_minus_cif: Floats  # 3 x steps: 1 - the incidence before the step, on each side and pooled
    time_weight: Floats  # the pooled 1 - incidence, to the power rho
    left_share: Floats  # of the adjusted risk set


class Gray(NamedTuple):
    """`cuminc(time, status, z, strata, rho)$Tests`."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    terms: GrayTerms
    rho: float

    def prepare(self, rows: Indices) -> bool:
        return prepare_cells(self.cells, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        start_cuts(self.cells, len(rows), bins)
        for cut in indices(first, stop):
            move_to_cut(self.cells, rows, bins, cut)
            tabulate_sizes(self.cells, self.terms.survival, self.terms.size)
            score = gray_score(self.cells, self.terms, CAUSE, self.rho)
            variance = _variance(self.cells, self.terms)
            scores[cut] = score * score / variance if 0 < variance < np.inf else 0.0


def gray_terms(n_steps: int) -> GrayTerms:
    return GrayTerms(
        np.empty((2, n_steps)), np.empty((2, n_steps)), np.empty((3, n_steps)), *np.empty((2, n_steps))
    )


def gray(outcome: Outcome, rows: Indices, cause: int, rho: float) -> Gray:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, [cause])
    return Gray(cells.outcome, cells.null, cells, gray_terms(len(cells.sets.time)), rho)


@helper
def gray_score(cells: CauseCells, terms: GrayTerms, kind: int, rho: float) -> float:
    """Return the left side's score for one cause. `terms` must hold the sizes, and the rest of it is filled here."""
    score, left, right, pooled = 0.0, 1.0, 1.0, 1.0
    for step in range(cells.n_steps[0]):
        if cells.sets.n_failing[step] == 0:
            left = right = pooled = 1.0
        terms.one_minus_cif[LEFT, step], terms.one_minus_cif[RIGHT, step] = left, right
        terms.one_minus_cif[BOTH, step] = pooled
        left_size, right_size = terms.size[LEFT, step], terms.size[RIGHT, step]
        events = cells.exits[BOTH, step, kind]
        terms.time_weight[step] = 0.0
        if left_size > 0 and right_size > 0:
            terms.time_weight[step] = pooled**rho if rho else 1.0
            terms.left_share[step] = share = left_size * left / (left_size * left + right_size * right)
            score += terms.time_weight[step] * (cells.exits[LEFT, step, kind] - events * share)
            left -= cells.exits[LEFT, step, kind] / left_size
            right -= cells.exits[RIGHT, step, kind] / right_size
            pooled -= events / (left_size + right_size)
    return score


@helper
def _variance(cells: CauseCells, terms: GrayTerms) -> float:
    """Gray (1988), equation 2.10, summed backwards because each term looks at all later steps."""
    variance = later = 0.0
    for step in range(cells.n_steps[0] - 1, -1, -1):
        if terms.time_weight[step] == 0:
            later = 0.0
            continue
        total_size, events = terms.size[LEFT, step] + terms.size[RIGHT, step], cells.exits[BOTH, step, CAUSE]
        direct = terms.time_weight[step] * terms.size[LEFT, step] * terms.size[RIGHT, step] / total_size
        for side in (LEFT, RIGHT):
            size, at_risk = terms.size[side, step], cells.at_risk[side, step]
            survival, competing = terms.survival[side, step], cells.exits[side, step, COMPETING]
            ratio = (
                (terms.one_minus_cif[BOTH, step] - events / total_size) / survival if survival > 0 else 0.0
            )
            n_pooled = total_size * at_risk / size
            tie_factor = 1 - (events - 1) / (n_pooled - 1) if events > 1 and n_pooled > 1 else 1.0
            if abs(events - np.rint(events)) > WHOLE_NUMBER_TOLERANCE:
                tie_factor = max(tie_factor, 0.0)
            variance += (direct + (1 - ratio) * later) ** 2 * tie_factor * events / (total_size * size)
            variance += (ratio * later * at_risk / size) ** 2 * variance_factor(competing, at_risk)
        later += direct * events / (total_size * terms.one_minus_cif[BOTH, step])
    return variance

"""Gray's scores for several causes, tested together against their infinitesimal-jackknife covariance.

A row's influence is the derivative of the scores in its case weight. It depends only on the row's side,
last step and kind of exit, and one backward pass of the chain rule gives it for all of them.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import CauseCells, cause_cells, prepare_cells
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
from pysurvtree.kernels.vectors.lanes import QUAD, if_above, load_quad, quad_table, store_quad
from pysurvtree.kernels.vectors.linear_algebra import generalised_form
from pysurvtree.kernels.vectors.quads import add_to_quad, clear_quads, in_all_lanes, unless_zero

# A score's derivative in the weight that is at risk at a step, that has any event there, and that has its own.
_AT_RISK, _ANY_EVENT, _OWN_EVENT = range(3)
_INCIDENCE, _SURVIVAL = range(2)


class CompositeGray(NamedTuple):
    """Z' V⁻ Z, on as many degrees of freedom as there are causes. The first five arrays hold quads of four cuts."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    sides: TwoSides
    rho: float
    derivatives: Floats  # causes x sides x steps x (_AT_RISK, _ANY_EVENT, _OWN_EVENT)
    adjoints: Floats  # (_INCIDENCE, _SURVIVAL) x sides: the later steps' score, differentiated in those
    influence: Floats  # on each score, of a row with one side, last step and kind of exit
    cause_scores: Floats  # Z
    covariance: Floats  # V
    one_cut: Floats  # the rows of V, and then Z

    def prepare(self, rows: Indices) -> bool:
        return prepare_cells(self.cells, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        cells, sides, n_causes = self.cells, self.sides, len(self.covariance)
        for block in range(first, stop, QUAD):
            if self.outcome.halt[0]:
                return
            tabulate_sides(cells, rows, bins, block, sides)
            for cause in range(n_causes):
                store_quad(self.cause_scores, cause, gray_score(cells, sides, cause + 1, self.rho))
                _differentiate(cells, sides, cause + 1, self.rho, self.adjoints, self.derivatives[cause])
            _sum_influences(cells, sides.exits, self.derivatives, self.influence, self.covariance)
            for lane in range(min(QUAD, stop - block)):
                for one in range(n_causes):
                    self.one_cut[n_causes, one] = self.cause_scores[one, lane]
                    for other in range(n_causes):
                        self.one_cut[one, other] = self.covariance[one, other, lane]
                statistic = generalised_form(self.one_cut[:n_causes], self.one_cut[n_causes])
                scores[block + lane] = statistic if statistic < np.inf else 0.0


def composite_gray(outcome: Outcome, rows: Indices, causes: list[int], rho: float) -> CompositeGray:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, causes)
    n_steps, n_causes = len(cells.sets.time), len(causes)
    return CompositeGray(
        cells.outcome,
        cells.null,
        cells,
        two_sides(cells),
        rho,
        quad_table(n_causes, 2, n_steps, 3),
        quad_table(2, 2),
        quad_table(n_causes),
        quad_table(n_causes),
        quad_table(n_causes, n_causes),
        np.empty((n_causes + 1, n_causes)),
    )


@helper
def _differentiate(
    cells: CauseCells, sides: TwoSides, kind: int, rho: float, adjoints: Floats, derivatives: Floats
) -> None:
    """Fill one cause's `derivatives` by the chain rule, from the last step to the first.

    Each `by_x` is the derivative in x of the score from this step on. `by_pooled` is that in the pooled
    incidence, and `by_adjusted` that in the side's adjusted risk set. A step without weight sets them all to zero.
    """
    by_pooled = in_all_lanes(0.0)
    for which in range(2):
        clear_quads(adjoints[which], 0, 2)
    for step in range(cells.n_steps[0] - 1, -1, -1):
        time_weight, events = load_quad(sides.time_weight, step), cells.exits[kind, step]
        share, left_size = load_quad(sides.left_share, step), load_quad(sides.size[LEFT], step)
        over_total = 1 / (left_size + load_quad(sides.size[RIGHT], step))
        over_adjusted = share / (left_size * load_quad(sides.one_minus_cif[LEFT], step))
        for side in range(2):
            by_incidence, by_survival = (
                load_quad(adjoints[_INCIDENCE], side),
                load_quad(adjoints[_SURVIVAL], side),
            )
            size, at_risk = load_quad(sides.size[side], step), load_quad(sides.at_risk[side], step)
            over_size, over_at_risk = 1 / size, 1 / at_risk
            before, after = at_risk / size, load_quad(sides.survival[side], step)
            over_before = size * over_at_risk
            centred = time_weight * ((1.0 - side) - share)
            by_adjusted = centred * -events * over_adjusted
            by_size = by_adjusted * load_quad(sides.one_minus_cif[side], step)
            by_size -= by_pooled * events * over_total * over_total
            by_size -= by_incidence * load_quad(sides.exits[side, kind], step) * over_size * over_size
            slopes = derivatives[side, step]
            in_at_risk = by_size * over_before + by_survival * (before - after) * over_at_risk
            in_own_event = centred + by_pooled * over_total + by_incidence * over_size
            store_quad(slopes, _AT_RISK, unless_zero(time_weight, in_at_risk))
            store_quad(slopes, _ANY_EVENT, unless_zero(time_weight, 0.0 - by_survival * over_size))
            store_quad(slopes, _OWN_EVENT, unless_zero(time_weight, in_own_event))
            by_survival = (by_survival * after - by_size * size) * over_before
            store_quad(adjoints[_SURVIVAL], side, unless_zero(time_weight, by_survival))
            store_quad(
                adjoints[_INCIDENCE], side, unless_zero(time_weight, by_incidence - by_adjusted * size)
            )
        if rho:
            residual = load_quad(sides.exits[LEFT, kind], step) - share * events
            by_pooled -= time_weight * rho / load_quad(sides.one_minus_cif[BOTH], step) * residual
            by_pooled = unless_zero(time_weight, by_pooled)
    for side in range(2):
        for step in range(1, cells.n_steps[0]):
            if cells.sets.n_failing[step]:
                add_to_quad(
                    derivatives[side, step], _AT_RISK, load_quad(derivatives[side, step - 1], _AT_RISK)
                )


@helper
def _sum_influences(
    cells: CauseCells, exits: Floats, derivatives: Floats, influence: Floats, covariance: Floats
) -> None:
    """Fill the lower triangle of `covariance` with the weighted sum of the influences' outer products."""
    n_causes = len(covariance)
    for one in range(n_causes):
        clear_quads(covariance[one], 0, n_causes)
    for kind in range(n_causes + 2):
        for step in range(cells.n_steps[0]):
            for side in range(2 if cells.exits[kind, step] > 0 else 0):
                weight = load_quad(exits[side, kind], step)
                for one in range(n_causes):
                    slopes = derivatives[one, side, step]
                    own = load_quad(slopes, _AT_RISK) + load_quad(slopes, _ANY_EVENT) * (1.0 * (kind > 0))
                    own += load_quad(slopes, _OWN_EVENT) * (1.0 * (kind == one + 1))
                    own = if_above(weight, 0.0, own, 0.0)
                    store_quad(influence, one, own)
                    for other in range(one + 1):
                        add_to_quad(covariance[one], other, weight * own * load_quad(influence, other))

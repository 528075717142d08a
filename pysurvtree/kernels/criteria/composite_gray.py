"""Gray's scores for several causes, tested together against their infinitesimal-jackknife covariance.

A row's influence is the derivative of the scores in its case weight. It depends only on the row's side,
last step and kind of exit, and one backward pass of the chain rule gives it for all of them.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import (
    BOTH,
    LEFT,
    RIGHT,
    CauseCells,
    cause_cells,
    move_to_cut,
    prepare_cells,
    start_cuts,
    tabulate_sizes,
)
from pysurvtree.kernels.criteria.gray import GrayTerms, gray_score, gray_terms
from pysurvtree.kernels.criteria.interface import NullFit
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.linear_algebra import generalised_form

# A score's derivative in the weight that is at risk at a step, that has any event there, and that has its own.
_AT_RISK, _ANY_EVENT, _OWN_EVENT = range(3)
_INCIDENCE, _SURVIVAL = range(2)


class CompositeGray(NamedTuple):
    """Z' V⁻ Z, on as many degrees of freedom as there are causes."""

    outcome: Outcome
    null: NullFit
    cells: CauseCells
    terms: GrayTerms
    rho: float
    derivatives: Floats  # causes x sides x steps x (_AT_RISK, _ANY_EVENT, _OWN_EVENT)
    adjoints: Floats  # (_INCIDENCE, _SURVIVAL) x sides: the later steps' score, differentiated in those
    cause_scores: Floats  # Z
    influence: Floats  # on each score, of a row with one side, last step and kind of exit
    covariance: Floats  # V

    def prepare(self, rows: Indices) -> bool:
        return prepare_cells(self.cells, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        cells, terms = self.cells, self.terms
        start_cuts(cells, len(rows), bins)
        for cut in indices(first, stop):
            move_to_cut(cells, rows, bins, cut)
            tabulate_sizes(cells, terms.survival, terms.size)
            for cause in range(len(self.covariance)):
                self.cause_scores[cause] = gray_score(cells, terms, cause + 1, self.rho)
                _differentiate(cells, terms, cause + 1, self.rho, self.adjoints, self.derivatives[cause])
            _sum_influences(cells, self.derivatives, self.influence, self.covariance)
            statistic = generalised_form(self.covariance, self.cause_scores)
            scores[cut] = statistic if statistic < np.inf else 0.0


def composite_gray(outcome: Outcome, rows: Indices, causes: list[int], rho: float) -> CompositeGray:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    cells = cause_cells(outcome, rows, causes)
    n_steps, n_causes = len(cells.sets.time), len(causes)
    return CompositeGray(
        cells.outcome,
        cells.null,
        cells,
        gray_terms(n_steps),
        rho,
        np.empty((n_causes, 2, n_steps, 3)),
        np.empty((2, 2)),
        np.empty(n_causes),
        np.empty(n_causes),
        np.empty((n_causes, n_causes)),
    )


@helper
def _differentiate(
    cells: CauseCells, terms: GrayTerms, kind: int, rho: float, adjoints: Floats, derivatives: Floats
) -> None:
    """Fill one cause's `derivatives` by the chain rule, from the last step to the first.

    Each `by_x` is the derivative in x of the score from this step on. `by_pooled` is that in the pooled
    incidence, and `by_adjusted` that in the side's adjusted risk set.
    """
    by_incidence, by_survival, by_pooled = adjoints[_INCIDENCE], adjoints[_SURVIVAL], 0.0
    for step in range(cells.n_steps[0] - 1, -1, -1):
        time_weight = terms.time_weight[step]
        if time_weight == 0 or step == cells.n_steps[0] - 1:
            by_incidence[LEFT] = by_incidence[RIGHT] = by_survival[LEFT] = by_survival[RIGHT] = 0.0
            by_pooled = 0.0
        if time_weight == 0:
            for side in (LEFT, RIGHT):
                for which in range(3):
                    derivatives[side, step, which] = 0.0
            continue
        events, share = cells.exits[BOTH, step, kind], terms.left_share[step]
        total_size = terms.size[LEFT, step] + terms.size[RIGHT, step]
        adjusted = terms.size[LEFT, step] * terms.one_minus_cif[LEFT, step] / share
        for side in (LEFT, RIGHT):
            size, at_risk = terms.size[side, step], cells.at_risk[side, step]
            before, after = at_risk / size, terms.survival[side, step]
            centred = time_weight * ((side == LEFT) - share)
            by_adjusted = -centred * events / adjusted
            by_size = by_adjusted * terms.one_minus_cif[side, step] - by_pooled * events / total_size**2
            by_size -= by_incidence[side] * cells.exits[side, step, kind] / size**2
            derivatives[side, step, _AT_RISK] = (
                by_size / before + by_survival[side] * (before - after) / at_risk
            )
            derivatives[side, step, _ANY_EVENT] = -by_survival[side] / size
            derivatives[side, step, _OWN_EVENT] = centred + by_pooled / total_size + by_incidence[side] / size
            by_survival[side] = (by_survival[side] * after - by_size * size) / before
            by_incidence[side] -= by_adjusted * size
        if rho:
            residual = cells.exits[LEFT, step, kind] - events * share
            by_pooled -= rho * time_weight / terms.one_minus_cif[BOTH, step] * residual
    for side in (LEFT, RIGHT):
        for step in range(1, cells.n_steps[0]):
            if cells.sets.n_failing[step]:
                derivatives[side, step, _AT_RISK] += derivatives[side, step - 1, _AT_RISK]


@helper
def _sum_influences(cells: CauseCells, derivatives: Floats, influence: Floats, covariance: Floats) -> None:
    """Fill the lower triangle of `covariance` with the weighted sum of the influences' outer products."""
    n_causes = len(covariance)
    for one in range(n_causes):
        for other in range(n_causes):
            covariance[one, other] = 0.0
    for side in (LEFT, RIGHT):
        for step in range(cells.n_steps[0]):
            for kind in range(n_causes + 2):
                weight = cells.exits[side, step, kind]
                for one in range(n_causes if weight > 0 else 0):
                    slopes = derivatives[one, side, step]
                    of_any_cause = slopes[_AT_RISK] + (kind > 0) * slopes[_ANY_EVENT]
                    influence[one] = of_any_cause + (kind == one + 1) * slopes[_OWN_EVENT]
                    for other in range(one + 1):
                        covariance[one, other] += weight * influence[one] * influence[other]

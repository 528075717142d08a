"""Ceilings of a score statistic U² / V, where U is linear in the indicator z of the left child, and V = z'Qz.

Take a few cuts, the anchors, as the columns of Z. With p = Z'Qz and G = Z'QZ, the Cauchy-Schwarz inequality gives
V >= p' G⁻¹ p for every z. Along nested cuts p is a running sum of the rows of QZ, so one pass bounds them all.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import Contest, lower_ceiling
from pysurvtree.kernels.vectors.lanes import QUAD, lane_of, load_quad, quad_table, store_quad
from pysurvtree.kernels.vectors.quads import add_to_quad, clear_quads, in_all_lanes, total

# Raising G's diagonal by this share keeps the bound true, and its rounding small where anchors are nearly alike.
_RIDGE = 1e-7
# A squared score under this share of the least variance is rounding error.
_ZERO_SCORE = 1e-4
_END_ROWS = 8  # about how many rows lie beyond the outermost cuts


class Projection(NamedTuple):
    """A criterion fills the first three for `project`."""

    score: Floats  # per cut, U
    products: Floats  # cells x anchors: QZ summed over the rows of each `cell_of`
    gram: Floats  # G
    inverse: Floats
    anchors: Integers


def projection(n_rows: int) -> Projection:
    return Projection(
        np.empty(n_rows), quad_table(n_rows + 1), quad_table(QUAD), quad_table(QUAD), np.empty(QUAD, np.int64)
    )


@helper
def choose_anchors(contest: Contest, anchors: Integers) -> None:
    """Spread the anchors over the live cuts, with the leader among them.

    Two cuts are as alike as the log odds of their left shares are close, so the spacing is even on that scale.
    """
    live = contest.live
    if contest.leader < 0:
        reach = math.log1p(len(live) / _END_ROWS)
        for lane in range(QUAD):
            anchors[lane] = live[int((len(live) - 1) / (1 + math.exp(reach * (1 - (2 * lane + 1) / QUAD))))]
        return
    length = 0.0
    for cut in live:
        length += _width(cut, contest.n_cuts)
    for lane in range(QUAD):
        anchors[lane] = live[min(lane, len(live) - 1)]
    lane, leaders_lane, passed = 0, 0, 0.0
    for index in range(len(live) if len(live) > QUAD else 0):
        passed += _width(live[index], contest.n_cuts) * QUAD / length
        if live[index] == contest.leader:
            leaders_lane = min(int(passed), QUAD - 1)
        if lane < QUAD and passed >= lane + 0.5:
            anchors[lane] = live[index]
            lane += 1
    if len(live) > QUAD:
        anchors[leaders_lane] = contest.leader


@helper
def _width(cut: int, n_cuts: int) -> float:
    """In proportion to the change of the log odds at this cut."""
    return 1 / ((cut + float(_END_ROWS)) * (float(n_cuts + _END_ROWS) - cut))


@helper
def project(projection: Projection, contest: Contest, least_variance: float, rounding: float) -> None:
    """Lower the live cuts' ceilings. A variance up to `least_variance` has no statistic, and may be `rounding` off."""
    gram, inverse, products = projection.gram, projection.inverse, projection.products
    clear_quads(inverse, 0, QUAD)
    for lane in range(QUAD):
        gram[lane, lane] += _RIDGE * gram[lane, lane] + rounding
        inverse[lane, lane] = 1.0
    for pivot in range(QUAD):
        size = gram[pivot, pivot]
        of_gram, of_inverse = load_quad(gram, pivot) / size, load_quad(inverse, pivot) / size
        for lane in range(QUAD):
            multiple = -gram[lane, pivot]
            add_to_quad(gram, lane, of_gram * multiple)
            add_to_quad(inverse, lane, of_inverse * multiple)
        store_quad(gram, pivot, of_gram)
        store_quad(inverse, pivot, of_inverse)
    one, two, three, four = (
        load_quad(inverse, 0),
        load_quad(inverse, 1),
        load_quad(inverse, 2),
        load_quad(inverse, 3),
    )
    running, cell = in_all_lanes(0.0), int(contest.live[0])
    for cut in contest.live:
        while cell <= cut:
            running += load_quad(products, cell)
            cell += 1
        solved = one * lane_of(running, 0) + two * lane_of(running, 1)
        solved += three * lane_of(running, 2) + four * lane_of(running, 3)
        variance, squared = total(solved * running) - rounding, projection.score[cut] ** 2
        squared = squared if squared > _ZERO_SCORE * least_variance else 0.0
        lower_ceiling(contest, cut, squared / (variance if variance > least_variance else least_variance))

"""Three cuts, the knots, divide a series into four pieces, in each of which a concave sum is at least its chord.

A quad holds a value of each piece. The first piece starts with no row on the left, and the last ends with all there.
"""

import numpy as np

from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.interface import Contest
from pysurvtree.kernels.vectors.lanes import Lanes, lane_of, quad

Knots = tuple[int, int, int]
# With knots at this share from each end and in the middle, a variance's bound is about as close in every piece.
_OUTER_SHARE = 0.15


@helper
def choose_knots(contest: Contest) -> Knots:
    """Return three live cuts in ascending order. A chord's error is the square of its length, so they enclose all."""
    live, last = contest.live, len(contest.live) - 1
    margin = int(_OUTER_SHARE * last) if contest.leader < 0 else 0
    low, middle, high = np.int64(live[margin]), np.int64(live[last // 2]), np.int64(live[last - margin])
    return low, contest.leader if low < contest.leader < high else middle, high  # type: ignore[return-value]


@inlined
def upper_ends(knots: Knots) -> Lanes:
    """The last cut of each piece."""
    return quad(knots[0], knots[1], knots[2], np.inf)


@inlined
def lower_ends(at_upper_ends: Lanes) -> Lanes:
    """A sum over the left child at the start of each piece, from that at its end."""
    return quad(0.0, lane_of(at_upper_ends, 0), lane_of(at_upper_ends, 1), lane_of(at_upper_ends, 2))


@inlined
def piece_of(knots: Knots, place: int) -> np.uint32:
    """The piece in which the rows of this bin move to the left."""
    return np.uint32(int(place > knots[0]) + int(place > knots[1]) + int(place > knots[2]))

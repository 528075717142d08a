"""The exact search of a series of cuts by bounds.

Every cut starts live, with no ceiling on its statistic. In each round the criterion scores a few live cuts exactly,
and from those lowers the ceilings of all the others, in a few passes over the rows. A cut whose ceiling is clearly
under the best statistic so far, of any predictor, is never scored.
"""

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import MARGIN, Contest, Criterion, bound_cuts
from pysurvtree.kernels.vectors.hints import indices


@helper
def score_contenders(
    criterion: Criterion,
    rows: Indices,
    bins: Indices,
    first: int,
    stop: int,
    to_beat: float,
    live: Indices,
    ceiling: Floats,
    scores: Floats,
) -> None:
    """Score the cuts that could beat or tie with each other and with `to_beat`, which is positive. Others get 0."""
    for cut in indices(first, stop):
        ceiling[cut], scores[cut] = np.inf, 0.0
    n_live, leader = stop - first, -1
    for index in range(n_live):
        live[index] = first + index
    while n_live and not criterion.outcome.halt[0]:
        bound_cuts(criterion, rows, bins, Contest(live[:n_live], leader, stop, to_beat, ceiling, scores))
        for index in range(n_live):
            if scores[live[index]] > to_beat:
                to_beat = scores[live[index]]
        n_kept, highest = 0, 0.0
        for index in range(n_live):
            place = live[index]
            if ceiling[place] >= to_beat * (1 - MARGIN):
                live[n_kept] = place
                n_kept += 1
                if ceiling[place] > highest:
                    leader, highest = int(place), ceiling[place]
        n_live = n_kept

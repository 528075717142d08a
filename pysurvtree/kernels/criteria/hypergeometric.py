"""The variance of the log-rank score, exactly for a few cuts and bounded for many.

The variance is the sum over steps of c * Y_L * (Y - Y_L), where Y is the weight at risk, Y_L the part
of it on the left, and c the step's `variance_factor`.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.chords import Knots, lower_ends, piece_of, upper_ends
from pysurvtree.kernels.criteria.interface import sum_on_the_left
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.lanes import (
    QUAD,
    WIDTH,
    broadcast,
    from_lane,
    if_above,
    lane_of,
    lane_table,
    load,
    load_quad,
    quad_table,
    store,
    store_quad,
)
from pysurvtree.kernels.vectors.quads import add_to_quad, clear_quads, in_all_lanes

# Survivors and variances are differences of sums. Below these shares of those sums, they are rounding error.
ZERO_SURVIVORS, ZERO_VARIANCE = 1e-11, 1e-13
_ZERO_RUNNING_SUM = 1e-14


class Spans(NamedTuple):
    """A node's rows, each at risk at the steps after `entered` up to `last`, and those steps."""

    entered: Indices  # per row
    last: Indices
    weight: Floats
    at_risk: Floats  # per step, Y
    factor: Floats  # per step, c


class VarianceScratch(NamedTuple):
    """The work arrays of `cut_variances` and `least_variances`."""

    table: Floats  # steps x cuts: the change in Y_L at each step
    slopes: Floats  # steps x pieces: the chords' slopes, summed up to the step
    row_terms: Floats


def variance_scratch(n_rows: int, n_steps: int) -> VarianceScratch:
    """Allocate the arrays for nodes of up to this size."""
    return VarianceScratch(lane_table(n_steps + 2), quad_table(n_steps + 1), np.empty(n_rows))


@inlined
def variance_factor(events: float, at_risk: float) -> float:
    """d (Y - d) / (Y² (Y - 1)).

    With fractional weights the 1 becomes min(1, d), which keeps the factor positive and changes
    nothing for whole weights.
    """
    survivors = at_risk - events
    if events <= 0 or survivors <= ZERO_SURVIVORS * at_risk:
        return 0.0
    return events * survivors / (at_risk * at_risk * (at_risk - min(1.0, events)))


@helper
def cut_variances(
    spans: Spans,
    n_rows: int,
    n_steps: int,
    bins: Indices,
    first: int,
    stop: int,
    table: Floats,
    variances: Floats,
) -> None:
    """Write the variance of the cuts from `first` up to `stop`; 0 where it is zero but for rounding.

    It follows Y_L through the steps, with one cut in each lane.
    """
    for block in range(first, stop, WIDTH):
        for step in range(n_steps):
            store(table, step, broadcast(0.0))
        for position in range(n_rows):
            left = from_lane(np.int64(bins[position]) - block, spans.weight[position])
            store(table, spans.last[position], load(table, spans.last[position]) + left)
            if spans.entered[position]:
                store(table, spans.entered[position], load(table, spans.entered[position]) - left)
        left, variance, scale = broadcast(0.0), broadcast(0.0), 0.0
        for step in range(n_steps - 1, 0, -1):
            left += load(table, step)
            variance += left * spans.factor[step] * (spans.at_risk[step] - left)
            scale += spans.factor[step] * spans.at_risk[step] ** 2
        store(table, n_steps, variance)
        for cut in indices(block, min(block + WIDTH, stop)):
            summed = table[n_steps, cut - block]
            variances[cut] = summed if summed > ZERO_VARIANCE * scale else 0.0


@helper
def least_variances(
    spans: Spans,
    n_rows: int,
    n_steps: int,
    bins: Indices,
    first: int,
    stop: int,
    knots: Knots,
    scratch: VarianceScratch,
    variances: Floats,
) -> float:
    """Write a lower bound of each cut's variance, which is exact at the knots. Return what counts as zero.

    Between two knots, Y_L lies between theirs at every step. The step's term is concave in Y_L, so it is at least its
    chord. Chords are linear in the rows, so one running sum bounds all the cuts.
    """
    slopes, ends = scratch.slopes, upper_ends(knots)
    clear_quads(slopes, 0, n_steps)
    for position in range(n_rows):
        left = if_above(bins[position], ends, 0.0, spans.weight[position])
        add_to_quad(slopes, spans.last[position], left)
        if spans.entered[position]:
            add_to_quad(slopes, spans.entered[position], 0.0 - left)
    left, variance, scale = in_all_lanes(0.0), in_all_lanes(0.0), 0.0
    for step in range(n_steps - 1, 0, -1):
        left += load_quad(slopes, step)
        right = spans.at_risk[step] - left
        variance += left * spans.factor[step] * right
        scale += spans.factor[step] * spans.at_risk[step] ** 2
        store_quad(slopes, step, (right - lower_ends(left)) * spans.factor[step])
    cumulative = in_all_lanes(0.0)
    store_quad(slopes, 0, cumulative)
    for step in range(1, n_steps):
        cumulative += load_quad(slopes, step)
        store_quad(slopes, step, cumulative)
    magnitude = 0.0
    for position in range(n_rows):
        piece, last, weight = piece_of(knots, bins[position]), spans.last[position], spans.weight[position]
        scratch.row_terms[position] = weight * (slopes[last, piece] - slopes[spans.entered[position], piece])
        magnitude += weight * (slopes[last, 0] - slopes[last, QUAD - 1])
    sum_on_the_left(scratch.row_terms, n_rows, bins, first, stop, variances)
    for cut in indices(first, stop):
        variances[cut] = max(variances[cut] - _ZERO_RUNNING_SUM * magnitude, 0.0)
    for lane in range(len(knots)):
        exact = lane_of(variance, lane)
        variances[knots[lane]] = exact if exact > ZERO_VARIANCE * scale else 0.0
    return ZERO_VARIANCE * scale

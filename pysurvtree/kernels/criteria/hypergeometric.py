"""The variance of the log-rank score for every cut of a node.

The variance is the sum over steps of c * Y_L * (Y - Y_L), where Y is the weight at risk, Y_L the part
of it on the left, and c the step's `variance_factor`.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.lanes import WIDTH, broadcast, from_lane, lane_table, load, store
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

# A variance is a difference of sums. Below these shares of those sums, it is rounding error.
ZERO_VARIANCE = 1e-11
_ZERO_RUNNING_SUM = 1e-14


class Spans(NamedTuple):
    """A node's rows, each at risk at the steps after `entered` up to `last`, and those steps."""

    entered: Indices  # per row
    last: Indices
    weight: Floats
    at_risk: Floats  # per step, Y
    factor: Floats  # per step, c


class VarianceScratch(NamedTuple):
    """The work arrays of `cut_variances`."""

    sorter: Sorter
    table: Floats  # steps x cuts: the change in Y_L at each step
    linear: Floats  # the cumulative sum of c * Y, the coefficient of Y_L
    quadratic: Floats  # the cumulative sum of c, the coefficient of -Y_L²
    tree_weight: Floats  # a Fenwick tree of the changes in Y_L
    tree_quadratic: Floats  # and one of those changes times `quadratic`


def variance_scratch(n_rows: int, n_steps: int) -> VarianceScratch:
    """Allocate the arrays for nodes of up to this size."""
    return VarianceScratch(sorter(n_rows), lane_table(n_steps + 2), *np.empty((4, n_steps + 1)))


@inlined
def variance_factor(events: float, at_risk: float) -> float:
    """d (Y - d) / (Y² (Y - 1)).

    With fractional weights the 1 becomes min(1, d), which keeps the factor positive and changes
    nothing for whole weights.
    """
    survivors = at_risk - events
    if events <= 0 or survivors <= ZERO_VARIANCE * at_risk:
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
    scratch: VarianceScratch,
    variances: Floats,
) -> None:
    """Write the variance of the cuts from `first` up to `stop`; 0 where it is zero but for rounding."""
    if stop - first <= WIDTH:
        _by_lanes(spans, n_rows, n_steps, bins, first, stop, scratch.table, variances)
    else:
        _by_fenwick_trees(spans, n_rows, n_steps, bins, first, stop, scratch, variances)


@helper
def _by_lanes(
    spans: Spans,
    n_rows: int,
    n_steps: int,
    bins: Indices,
    first: int,
    stop: int,
    table: Floats,
    variances: Floats,
) -> None:
    """For a few cuts, follow Y_L of them all through the steps, with one cut in each lane."""
    for step in range(n_steps):
        store(table, step, broadcast(0.0))
    for position in range(n_rows):
        left = from_lane(bins[position] - first, spans.weight[position])
        store(table, spans.last[position], load(table, spans.last[position]) + left)
        store(table, spans.entered[position], load(table, spans.entered[position]) - left)
    left = variance = broadcast(0.0)
    scale = 0.0
    for step in range(n_steps - 1, -1, -1):
        left += load(table, step)
        variance += left * spans.factor[step] * (spans.at_risk[step] - left)
        scale += spans.factor[step] * spans.at_risk[step] ** 2
    store(table, n_steps, variance)
    for cut in indices(first, stop):
        summed = table[n_steps, cut - first]
        variances[cut] = summed if summed > ZERO_VARIANCE * scale else 0.0


@inlined
def _overlap(scratch: VarianceScratch, step: int) -> float:
    """The sum of c * Y_L over the steps up to this one, given that the trees' weights sum to zero."""
    weight = quadratic = 0.0
    index = step + 1
    while index > 0:
        weight += scratch.tree_weight[index]
        quadratic += scratch.tree_quadratic[index]
        index &= index - 1
    return float(quadratic - weight * scratch.quadratic[step])


@inlined
def _add_to_trees(scratch: VarianceScratch, n_steps: int, step: int, weight: float) -> None:
    quadratic = weight * scratch.quadratic[step]
    index = step + 1
    while index <= n_steps:
        scratch.tree_weight[index] += weight
        scratch.tree_quadratic[index] += quadratic
        index += index & -index


@helper
def _by_fenwick_trees(
    spans: Spans,
    n_rows: int,
    n_steps: int,
    bins: Indices,
    first: int,
    stop: int,
    scratch: VarianceScratch,
    variances: Floats,
) -> None:
    """For many cuts, move the rows to the left one by one, and update the variance in O(log steps) for each."""
    linear = quadratic = 0.0
    for step in range(n_steps):
        linear += spans.factor[step] * spans.at_risk[step]
        quadratic += spans.factor[step]
        scratch.linear[step] = linear
        scratch.quadratic[step] = quadratic
        scratch.tree_weight[step + 1] = scratch.tree_quadratic[step + 1] = 0.0
    scale = 0.0
    for position in range(n_rows):
        scale += spans.weight[position] * scratch.linear[spans.last[position]]
    sort_positions(bins, n_rows, scratch.sorter)
    variance = 0.0
    index = 0
    for cut in indices(first, stop):
        while index < n_rows and bins[scratch.sorter.order[index]] <= cut:
            position = scratch.sorter.order[index]
            entered, last = int(spans.entered[position]), int(spans.last[position])
            weight = spans.weight[position]
            overlap = _overlap(scratch, last) - _overlap(scratch, entered)
            with_itself = weight * (scratch.quadratic[last] - scratch.quadratic[entered])
            variance += weight * (scratch.linear[last] - scratch.linear[entered] - 2 * overlap - with_itself)
            _add_to_trees(scratch, n_steps, last, weight)
            _add_to_trees(scratch, n_steps, entered, -weight)
            index += 1
        variances[cut] = variance if variance > _ZERO_RUNNING_SUM * scale else 0.0

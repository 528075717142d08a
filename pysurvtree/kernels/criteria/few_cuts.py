"""Log-rank scores and variances of up to `MOST_CUTS` cuts at once, which is where a forest spends its time.

Scores are sums of the rows' residuals, so one pass adds each row's quad of values to its bin. Variances need
the weight on the left at every step, so a pass per cause holds all cuts in three quads.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import inlined
from pysurvtree.kernels.vectors.lanes import QUAD, WIDTH, Lanes, aligned, lane_table, load_quad, store_quad

MOST_CUTS = 3 * QUAD
# Rows take turns between copies of the bins, so that a row need not wait for the one before it.
_COPIES = 2
_BIN_SIZE = _COPIES * QUAD
# For each bin, 1 for the cuts at which it is on the left.
_IS_LEFT = lane_table(MOST_CUTS + 1).ravel()
_IS_LEFT[:] = (np.arange(WIDTH) >= np.arange(MOST_CUTS + 1)[:, None]).ravel()


class FewCuts(NamedTuple):
    """Scratch space, and the results."""

    is_left: Floats  # `_IS_LEFT`
    offset: Indices  # per row, where its bin starts in `is_left`
    totals: Floats  # per bin and copy, the sum of its rows' quads
    left_sums: Floats  # values x cuts: each of the rows' values, summed over the left child


def few_cuts(n_rows: int, n_quads: int) -> FewCuts:
    return FewCuts(
        _IS_LEFT,
        np.empty(n_rows, np.uint32),
        aligned((MOST_CUTS + 1) * _BIN_SIZE),
        lane_table(n_quads * QUAD),
    )


@inlined
def sum_left(few: FewCuts, row_values: Floats, n_rows: int, bins: Indices, first: int) -> None:
    """Fill `left_sums` for the cuts from `first`. Each row of `row_values` holds a quad for every row of the node."""
    totals, zero = few.totals, load_quad(few.is_left, MOST_CUTS * WIDTH)
    lowest, highest = np.uint32(first), np.uint32(first + MOST_CUTS)
    for position in range(n_rows):
        few.offset[position] = (min(max(bins[position], lowest), highest) - lowest) * WIDTH
    for block in range(len(row_values)):
        values = row_values[block]
        for start in range(0, (MOST_CUTS + 1) * _BIN_SIZE, QUAD):
            store_quad(totals, start, zero)
        for position in range(n_rows):
            start = few.offset[position] // (WIDTH // _BIN_SIZE) + (position & _COPIES - 1) * QUAD
            store_quad(totals, start, load_quad(totals, start) + load_quad(values, position * QUAD))
        running = zero
        for cut in range(MOST_CUTS):
            running = running + (
                load_quad(totals, cut * _BIN_SIZE) + load_quad(totals, cut * _BIN_SIZE + QUAD)
            )
            store_quad(totals, cut * _BIN_SIZE, running)
            for column in range(QUAD):
                few.left_sums[block * QUAD + column, cut] = totals[cut * _BIN_SIZE + column]


@inlined
def _after_step(
    left: Lanes, variance: Lanes, is_left: Lanes, factor: float, linear: float, weight: float
) -> tuple[Lanes, Lanes]:
    """Add one step's term to four cuts' variances, and take the row that leaves out of their left weights."""
    return left - is_left * weight, variance + left * (linear - left * factor)


@inlined
def left_variances(
    few: FewCuts,
    exit_row: Indices,
    weight: Floats,
    factor: Floats,
    linear: Floats,
    n_steps: int,
    variances: Floats,
) -> None:
    """The sum of Y_L (`linear` - `factor` Y_L) over steps 1 to `n_steps`, after each of which one row leaves.

    The rows' first value in `sum_left` must have been their weight.
    """
    whole = few.left_sums[0]
    low, middle, high = load_quad(whole, 0), load_quad(whole, QUAD), load_quad(whole, 2 * QUAD)
    of_low = of_middle = of_high = load_quad(few.is_left, MOST_CUTS * WIDTH)
    for step in range(1, n_steps + 1):
        offset, terms = few.offset[exit_row[step]], (factor[step], linear[step], weight[step])
        low, of_low = _after_step(low, of_low, load_quad(few.is_left, offset), *terms)
        middle, of_middle = _after_step(middle, of_middle, load_quad(few.is_left, offset + QUAD), *terms)
        high, of_high = _after_step(high, of_high, load_quad(few.is_left, offset + 2 * QUAD), *terms)
    store_quad(variances, 0, of_low)
    store_quad(variances, QUAD, of_middle)
    store_quad(variances, 2 * QUAD, of_high)

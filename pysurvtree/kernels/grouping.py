"""The rows of a node, grouped by their value of one predictor."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.hints import AHEAD, choose, fetch_soon
from pysurvtree.kernels.lanes import WIDTH, count_below, lane_table, load, reaching, spread, store
from pysurvtree.kernels.random import RandomState, random_below
from pysurvtree.kernels.sorting import Sorter, sort_positions, sorter


class Predictors(NamedTuple):
    """Predictors as ranks, which is all that a search for splits needs."""

    # Rows x predictors, so that a small node's rows stay in the cache. A missing value has the code `n_values`.
    codes: Indices
    n_values: Codes
    nominal: Flags  # split by subsets, not by thresholds
    values: Floats  # what the codes stand for, predictor after predictor
    value_start: Integers


class Groups(NamedTuple):
    """Groups in ascending order of code, so missing values come last."""

    of_row: Indices
    code: Indices  # the largest in the group
    n_rows: Codes  # distinct rows
    expected: Floats
    sorter: Sorter
    lanes: Floats


def most_groups(n_rows: int) -> int:
    return max(n_rows, WIDTH) + 1


def groups(n_rows: int) -> Groups:
    """Room to group up to `n_rows` rows."""
    return Groups(
        np.empty(n_rows, np.uint32),
        np.empty(most_groups(n_rows), np.uint32),
        np.empty(most_groups(n_rows), np.int32),
        np.empty(most_groups(n_rows)),
        sorter(n_rows),
        lane_table(2),
    )


@inlined
def gather_codes(predictors: Predictors, features: Codes, rows: Indices, gathered: Indices) -> None:
    """Copy several predictors' codes for a node, so that each row is fetched from memory once."""
    for position in range(len(rows)):
        coming = rows[min(position + AHEAD, len(rows) - 1)]
        for index in range(len(features)):
            fetch_soon(predictors.codes[coming], features[index])
        of_row = predictors.codes[rows[position]]
        for index in range(len(features)):
            gathered[index, position] = of_row[np.uint32(features[index])]


@helper
def group_by_value(codes: Indices, rows: Indices, expected: Floats, found: Groups) -> int:
    """Make one group per distinct value of the node's `codes`, and return how many there are."""
    sort_positions(codes, len(rows), found.sorter)
    group = -1
    previous_row = -1
    for index in range(len(rows)):
        position = found.sorter.order[index]
        if group < 0 or codes[position] != found.code[group]:
            group += 1
            found.code[group] = codes[position]
            found.n_rows[group] = 0
            found.expected[group] = 0.0
        found.of_row[position] = group
        if rows[position] != previous_row:
            previous_row = rows[position]
            found.n_rows[group] += 1
            found.expected[group] += expected[position]
    return group + 1


@inlined
def _draw_thresholds(
    codes: Indices, n_values: int, n_rows: int, n_cuts: int, random: RandomState, lanes: Floats
) -> int:
    """Write distinct codes in ascending order to `lanes[0]`, ending with the largest, and count them."""
    store(lanes, 0, spread(np.inf))
    if n_values <= n_cuts + 1:
        for code in range(n_values):
            lanes[0, code] = code
        return n_values
    store(lanes, 1, spread(n_values - 1.0))
    for lane in range(n_cuts):
        lanes[1, lane] = min(codes[random_below(random, n_rows)], n_values - 1)
    # Each draw goes to its rank, which sorts without a branch. Equal draws leave gaps to close.
    drawn = load(lanes, 1)
    for lane in range(n_cuts + 1):
        lanes[0, count_below(drawn, lanes[1, lane])] = lanes[1, lane]
    n_distinct = 0
    for lane in range(n_cuts + 1):
        threshold = lanes[0, lane]
        lanes[0, lane] = np.inf
        lanes[0, n_distinct] = threshold
        n_distinct += threshold < np.inf
    return n_distinct


@inlined
def group_between_random_cuts(
    codes: Indices, n_values: int, rows: Indices, n_cuts: int, random: RandomState, found: Groups
) -> int:
    """Group by fewer than `WIDTH` thresholds, the values of random rows, without sorting the node.

    Groups may be empty, and their expected events are not counted. Returns how many there are.
    """
    n_known = _draw_thresholds(codes, n_values, len(rows), n_cuts, random, found.lanes)
    thresholds = load(found.lanes, 0)
    up_to = spread(0.0)
    previous_row = -1
    n_distinct = 0
    for position in range(len(rows)):
        code = float(codes[position])
        is_new = rows[position] != previous_row
        previous_row = rows[position]
        found.of_row[position] = count_below(thresholds, code)
        up_to += reaching(thresholds, code, choose(is_new, 1, 0))
        n_distinct += is_new
    store(found.lanes, 1, up_to)
    below = 0
    for group in range(n_known):
        found.code[group] = found.lanes[0, group]
        found.n_rows[group] = int(found.lanes[1, group]) - below
        found.expected[group] = 0.0
        below = int(found.lanes[1, group])
    found.code[n_known], found.n_rows[n_known], found.expected[n_known] = n_values, n_distinct - below, 0.0
    return n_known + (below < n_distinct)

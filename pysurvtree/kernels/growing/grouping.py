"""The rows of a node, grouped by their value of one predictor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysurvtree.arrays import Codes, Flags, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.vectors.hints import choose, count_bits
from pysurvtree.kernels.vectors.lanes import WIDTH, count_below, load, store, where_at_least
from pysurvtree.kernels.vectors.random import RandomState, random_below
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

_NO_RANK = 2**31 - 1
_GATHERED_ROWS = 256
# A node with few of a predictor's many values is sorted sooner than the bits of them all are counted.
_MOST_WORDS_PER_ROW = 8
_ONE = np.uint64(1)
Words = NDArray[np.uint64]
_THRESHOLDS, _DRAWS = range(2)
_COUNTS = _DRAWS  # once the thresholds are sorted, this row is free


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
    expected: Floats  # events
    sorter: Sorter
    is_present: Words  # a bit for each code
    present_before: Indices  # per word, the bits that are set in those before it
    ranks: Codes  # rows of lanes: the sorted _THRESHOLDS, and their _DRAWS or the _COUNTS of rows up to each


def most_groups(n_rows: int) -> int:
    return max(n_rows, WIDTH) + 1


def groups(n_rows: int, n_values: int) -> Groups:
    """Allocate the arrays to group up to `n_rows` rows, by predictors of up to `n_values` values."""
    return Groups(
        np.empty(n_rows, np.uint32),
        np.empty(most_groups(n_rows), np.uint32),
        np.empty(most_groups(n_rows), np.int32),
        np.empty(most_groups(n_rows)),
        sorter(n_rows),
        np.empty((n_values >> 6) + 1, np.uint64),
        np.empty((n_values >> 6) + 1, np.uint32),
        np.empty((2, WIDTH), np.int32),
    )


@inlined
def gather_codes(predictors: Predictors, features: Codes, rows: Indices, gathered: Indices) -> None:
    """Copy several predictors' codes for a node, so that each row is fetched from memory once."""
    for start in range(0, len(rows), _GATHERED_ROWS):
        for index in range(len(features)):
            feature, target = np.uint32(features[index]), gathered[index, start:]
            some = rows[start : start + _GATHERED_ROWS]
            for position in range(len(some)):
                target[position] = predictors.codes[some[position], feature]


@helper
def group_by_value(codes: Indices, n_values: int, rows: Indices, expected: Floats, found: Groups) -> int:
    """Make one group per distinct value of the node's `codes`, and return how many there are."""
    n_words = (n_values >> 6) + 1
    if n_words <= _MOST_WORDS_PER_ROW * len(rows):
        n_groups = _rank_by_bits(
            codes, len(rows), found.is_present[:n_words], found.present_before, found.of_row
        )
    else:
        n_groups = _rank_by_sorting(codes, len(rows), found.sorter, found.of_row)
    for group in range(n_groups):
        found.n_rows[group], found.expected[group] = 0, 0.0
    previous_row = -1
    for position in range(len(rows)):
        place, is_first_copy = found.of_row[position], rows[position] != previous_row
        previous_row = rows[position]
        found.code[place] = codes[position]
        found.n_rows[place] += is_first_copy
        found.expected[place] += is_first_copy * expected[position]
    return n_groups


@inlined
def _rank_by_bits(
    codes: Indices, n_rows: int, is_present: Words, present_before: Indices, ranks: Indices
) -> int:
    """Rank the codes without sorting, by counting the bits under each one's own. The bits stay in the cache."""
    for word in range(len(is_present)):
        is_present[word] = 0
    for position in range(n_rows):
        is_present[np.uint32(codes[position] >> 6)] |= _ONE << np.uint64(codes[position] & 63)
    n_present = 0
    for word in range(len(is_present)):
        present_before[word] = n_present
        n_present += count_bits(is_present[word])
    for position in range(n_rows):
        own, below = np.uint32(codes[position] >> 6), (_ONE << np.uint64(codes[position] & 63)) - _ONE
        ranks[position] = present_before[own] + count_bits(is_present[own] & below)
    return n_present


@inlined
def _rank_by_sorting(codes: Indices, n_rows: int, scratch: Sorter, ranks: Indices) -> int:
    sort_positions(codes, n_rows, scratch)
    rank, previous = -1, -1
    for index in range(n_rows):
        position = scratch.order[index]
        rank += codes[position] != previous
        ranks[position], previous = rank, codes[position]
    return rank + 1


@inlined
def _draw_thresholds(
    codes: Indices, n_values: int, n_rows: int, n_cuts: int, random: RandomState, ranks: Codes
) -> int:
    """Write distinct codes in ascending order to `ranks[_THRESHOLDS]`, ending with the largest, and count them."""
    for lane in range(WIDTH):
        ranks[_THRESHOLDS, lane], ranks[_DRAWS, lane] = _NO_RANK, n_values - 1
    if n_values <= n_cuts + 1:
        for code in range(n_values):
            ranks[_THRESHOLDS, code] = code
        return n_values
    for lane in range(n_cuts):
        ranks[_DRAWS, lane] = min(codes[np.uint64(random_below(random, n_rows))], n_values - 1)
    # Each draw goes to its rank, which sorts without a branch. Equal draws leave gaps to close.
    drawn = load(ranks, _DRAWS)
    for lane in range(n_cuts + 1):
        ranks[_THRESHOLDS, np.uint64(count_below(drawn, ranks[_DRAWS, lane]))] = ranks[_DRAWS, lane]
    n_distinct = 0
    for lane in range(n_cuts + 1):
        threshold = ranks[_THRESHOLDS, lane]
        ranks[_THRESHOLDS, lane] = _NO_RANK
        ranks[_THRESHOLDS, np.uint64(n_distinct)] = threshold
        n_distinct += threshold < _NO_RANK
    return n_distinct


@inlined
def group_between_random_cuts(
    codes: Indices,
    n_values: int,
    rows: Indices,
    has_repeats: bool,
    n_cuts: int,
    random: RandomState,
    found: Groups,
) -> int:
    """Group by a few thresholds, the values of random rows, without sorting the node.

    Groups may be empty, and their expected events are not counted. Returns how many there are.
    """
    n_known = _draw_thresholds(codes, n_values, len(rows), n_cuts, random, found.ranks)
    thresholds = load(found.ranks, _THRESHOLDS)
    up_to = where_at_least(thresholds, 0, 0)
    for position in range(len(rows)):
        code = codes[position]
        found.of_row[position] = count_below(thresholds, code)
        up_to += where_at_least(thresholds, code, 1)
    for position in range(1, len(rows) * has_repeats):
        is_copy = choose(rows[position] == rows[position - 1], 1, 0)
        up_to -= where_at_least(thresholds, codes[position], is_copy)
    store(found.ranks, _COUNTS, up_to)
    below = 0
    for group in range(n_known):
        found.code[group], found.expected[group] = found.ranks[_THRESHOLDS, group], 0.0
        found.n_rows[group], below = found.ranks[_COUNTS, group] - below, found.ranks[_COUNTS, group]
    # The first unused lane counts every row.
    n_distinct = found.ranks[_COUNTS, n_known]
    found.code[n_known], found.n_rows[n_known], found.expected[n_known] = n_values, n_distinct - below, 0.0
    return int(n_known + (below < n_distinct))

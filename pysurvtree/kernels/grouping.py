"""The rows of a node, grouped by their value of one predictor."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.sorting import Sorter, sort_positions, sorter


class Predictors(NamedTuple):
    """Predictors as ranks, which is all that a search for splits needs."""

    codes: Indices  # predictors x rows; a missing value has the code `n_values`, above all others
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


def groups(n_rows: int) -> Groups:
    """Room to group up to `n_rows` rows."""
    return Groups(
        np.empty(n_rows, np.uint32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows + 1, np.int32),
        np.empty(n_rows + 1),
        sorter(n_rows),
    )


@helper
def group_by_value(codes: Indices, rows: Indices, expected: Floats, found: Groups) -> int:
    """Make one group per distinct value, and return how many there are."""
    keys = found.of_row
    for position in range(len(rows)):
        keys[position] = codes[rows[position]]
    sort_positions(keys, len(rows), found.sorter)
    group = -1
    previous_row = -1
    for index in range(len(rows)):
        position = found.sorter.order[index]
        if group < 0 or keys[position] != found.code[group]:
            group += 1
            found.code[group] = keys[position]
            found.n_rows[group] = 0
            found.expected[group] = 0.0
        keys[position] = group
        if rows[position] != previous_row:
            previous_row = rows[position]
            found.n_rows[group] += 1
            found.expected[group] += expected[position]
    return group + 1

"""The one structure behind every tree, and how rows are divided at a node."""

from typing import Any, NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices
from pysurvtree.kernels.compiler import inlined

LEAF = -1
# A threshold is some row's own value, which a text file with 15 digits moves by up to a twentieth of this share.
SAME_NUMBER = 1e-13


class Nodes(NamedTuple):
    """A binary tree in preorder: a node's left child is the next node.

    Rows are routed by a matrix of floats, which holds a category as its level's number and a missing
    value as NaN.
    """

    feature: Codes  # LEAF at a leaf
    right: Codes
    threshold: Floats  # `x <= reach(threshold)` goes left; NaN for a split by categories
    missing_left: Flags
    level_start: Codes  # where a split by categories begins in `level_left`; else -1
    level_left: Flags  # for each such split, one flag per level of its predictor
    statistic: Floats


def empty_nodes(n_nodes: int, n_level_flags: int) -> Nodes:
    """Allocate the arrays for a tree."""
    return Nodes(
        np.empty(n_nodes, np.int32),
        np.empty(n_nodes, np.int32),
        np.empty(n_nodes),
        np.empty(n_nodes, np.bool_),
        np.empty(n_nodes, np.int32),
        np.empty(n_level_flags, np.bool_),
        np.empty(n_nodes),
    )


@inlined
def reach(threshold: Any) -> Any:
    """The largest value that goes left: one that exceeds the threshold only by rounding stays on its side."""
    return threshold + SAME_NUMBER * np.abs(threshold)


@inlined
def partition(rows: Indices, sides: Indices, spare: Indices) -> int:
    """Move the rows with side 0 before those with side 1, keeping their order; return how many they are."""
    n_left = n_right = 0
    for position in range(len(rows)):
        # Writing to both places costs less than a branch that cannot be predicted.
        rows[np.uint64(n_left)] = spare[np.uint64(n_right)] = rows[position]
        n_left += 1 - sides[position]
        n_right += sides[position]
    right_rows = rows[n_left:]
    for index in range(n_right):
        right_rows[index] = spare[index]
    return n_left

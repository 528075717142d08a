"""The one structure behind every tree, and how rows find their way down it."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices
from pysurvtree.kernels.compiler import inlined, kernel
from pysurvtree.kernels.hints import choose

LEAF = -1
_BLOCK = 128


class Nodes(NamedTuple):
    """A binary tree in preorder: a node's left child is the next node.

    Rows are routed by a matrix of floats, which holds a category as its level's number and a missing
    value as NaN.
    """

    feature: Codes  # LEAF at a leaf
    right: Codes
    threshold: Floats  # `x <= threshold` goes left; NaN for a split by categories
    missing_left: Flags
    level_start: Codes  # where a split by categories begins in `level_left`; else -1
    level_left: Flags  # for each such split, one flag per level of its predictor
    statistic: Floats


def empty_nodes(n_nodes: int, n_level_flags: int) -> Nodes:
    """Room for a tree."""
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
def goes_left(nodes: Nodes, node: int, value: float) -> bool:
    """Whether a value of the node's predictor is sent to the left child."""
    if value != value:
        return bool(nodes.missing_left[node])
    if nodes.level_start[node] >= 0:
        return bool(nodes.level_left[nodes.level_start[node] + int(value)])
    return bool(value <= nodes.threshold[node])


@inlined
def child(nodes: Nodes, node: int, left: bool) -> int:
    return choose(left, node + 1, nodes.right[node])


@inlined
def child_for(nodes: Nodes, node: int, value: float) -> int:
    """The child that a value goes to, with the common case free of branches."""
    found = child(nodes, node, value <= nodes.threshold[node])
    if value != value or nodes.level_start[node] >= 0:
        found = child(nodes, node, goes_left(nodes, node, value))
    return found


def find_leaves(nodes: Nodes, values: Floats, rows: Indices) -> Indices:
    """The leaf that each of these rows of `values` ends in."""
    leaves = np.zeros(len(rows), np.uint32)
    if len(nodes.feature) > 1:
        _descend(nodes, values, rows, np.empty((2, _BLOCK), np.uint32), leaves)
    return leaves


@kernel
def _descend(nodes: Nodes, values: Floats, rows: Indices, scratch: Indices, leaves: Indices) -> None:
    moving, goes_on = scratch[0], scratch[1]
    # A block of rows goes down a level at a time, so that the processor can overlap their loads.
    for block in range(0, len(rows), len(moving)):
        n_moving = min(len(moving), len(rows) - block)
        for slot in range(n_moving):
            moving[slot] = block + slot
        while n_moving:
            for slot in range(n_moving):
                index = moving[slot]
                node = leaves[index]
                value = values[rows[index], np.uint32(nodes.feature[node])]
                leaves[index] = node = child_for(nodes, node, value)
                goes_on[slot] = nodes.feature[np.uint32(node)] != LEAF
            # A loop of its own: in the one above, each row would wait for the last one's place in the list.
            still_moving = 0
            for slot in range(n_moving):
                moving[np.uint32(still_moving)] = moving[slot]
                still_moving += goes_on[slot]
            n_moving = still_moving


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

"""Sending rows down a tree.

Rows go down together, node by node. The test at a node is then the same for a run of rows, and the loops
have no branch that depends on the data.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined, kernel
from pysurvtree.kernels.nodes import LEAF, Nodes, partition, reach
from pysurvtree.kernels.vectors.random import RandomState, random_share

NO_NOISE, RANDOM, PERMUTATION, ANTI = range(4)
# The lists hold the rows, their leaves, their sides at the current node, and work space for `partition`.
ORDER, LEAVES, _SIDES, _SPARE = range(4)
_NODE, _START, _END = range(3)  # of a pending branch and its rows


class Noise(NamedTuple):
    """What happens at the splits on one group of predictors."""

    group: int
    group_of_node: Codes
    left_share: Floats  # per node, the chance that a row sent at random goes left
    method: int
    donors: Indices  # under permutation, the row whose value each row takes
    random: RandomState


def routing_scratch(nodes: Nodes, n_rows: int) -> tuple[Indices, Integers]:
    """Allocate the lists of rows, and the stack of the branches that are still to be descended."""
    return np.empty((4, n_rows), np.uint32), np.empty((len(nodes.feature) // 2 + 1, 3), np.int64)


@inlined
def _level_goes_left(nodes: Nodes, node: int, level: float) -> bool:
    if level != level:
        return bool(nodes.missing_left[node])
    return bool(nodes.level_left[nodes.level_start[node] + int(level)])


@inlined
def find_sides(nodes: Nodes, node: int, values: Floats, rows: Indices, sides: Indices) -> None:
    """0 for each row that goes left, and 1 for the others."""
    feature, threshold = np.uint32(nodes.feature[node]), reach(nodes.threshold[node])
    if nodes.level_start[node] >= 0:
        for position in range(len(rows)):
            sides[position] = not _level_goes_left(nodes, node, values[rows[position], feature])
    elif nodes.missing_left[node]:
        for position in range(len(rows)):
            sides[position] = values[rows[position], feature] > threshold
    else:
        for position in range(len(rows)):
            sides[position] = not values[rows[position], feature] <= threshold


@inlined
def _find_noised_sides(
    nodes: Nodes, node: int, values: Floats, rows: Indices, noise: Noise, sides: Indices
) -> None:
    if noise.method == RANDOM:
        for position in range(len(rows)):
            sides[position] = random_share(noise.random) >= noise.left_share[node]
        return
    for position in range(len(rows)):
        sides[position] = noise.donors[rows[position]] if noise.method == PERMUTATION else rows[position]
    find_sides(nodes, node, values, sides[: len(rows)], sides)
    for position in range(len(rows) * (noise.method == ANTI)):
        sides[position] ^= 1


@helper
def descend(
    nodes: Nodes, root: int, values: Floats, n_rows: int, noise: Noise, lists: Indices, pending: Integers
) -> None:
    """Sort the first rows in `lists[ORDER]` by their leaf under `root`, and put those in `lists[LEAVES]`."""
    pending[0, _NODE], pending[0, _START], pending[0, _END], n_pending = root, 0, n_rows, 1
    while n_pending:
        n_pending -= 1
        node, start, end = pending[n_pending, _NODE], pending[n_pending, _START], pending[n_pending, _END]
        while nodes.feature[node] != LEAF:
            rows = lists[ORDER, start:end]
            if noise.group_of_node[node] == noise.group:
                _find_noised_sides(nodes, node, values, rows, noise, lists[_SIDES])
            else:
                find_sides(nodes, node, values, rows, lists[_SIDES])
            middle = start + partition(rows, lists[_SIDES], lists[_SPARE])
            if middle == start:
                node = nodes.right[node]
                continue
            pending[n_pending, _NODE] = nodes.right[node]
            pending[n_pending, _START], pending[n_pending, _END] = middle, end
            n_pending += middle < end
            node, end = node + 1, middle
        leaves = lists[LEAVES, start:end]
        for position in range(len(leaves)):
            leaves[position] = node


@kernel
def _descend_plainly(
    nodes: Nodes, values: Floats, unused: RandomState, lists: Indices, pending: Integers
) -> None:
    none = Noise(LEAF, nodes.feature, nodes.threshold, NO_NOISE, lists[_SPARE], unused)
    descend(nodes, 0, values, lists.shape[1], none, lists, pending)


def sort_into_leaves(nodes: Nodes, values: Floats, rows: Indices) -> tuple[Indices, Indices]:
    """These rows of `values` leaf by leaf, and the leaf of each."""
    lists, pending = routing_scratch(nodes, len(rows))
    lists[ORDER] = rows
    _descend_plainly(nodes, values, np.empty(1, np.uint64), lists, pending)
    return lists[ORDER], lists[LEAVES]

"""The statistics of a finished tree's splits on other rows."""

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import kernel
from pysurvtree.kernels.criteria.interface import Criterion, prepare_node, score_cuts
from pysurvtree.kernels.nodes import LEAF, Nodes, empty_nodes, partition
from pysurvtree.kernels.prediction.descent import find_sides


def rescore(nodes: Nodes, criterion: Criterion, values: Floats, rows: Indices) -> Floats:
    """Each split's statistic on the rows that reach it, without size limits; 0 where it has none.

    It is negative if the left child has fewer events than expected.
    """
    statistics = np.zeros(len(nodes.feature))
    starts, ends = np.zeros(len(statistics), np.int64), np.full(len(statistics), len(rows), np.int64)
    sides, spare = np.empty((2, len(rows)), np.uint32)
    _rescore(nodes, criterion, values, rows.copy(), starts, ends, sides, spare, statistics)
    return statistics


def split_statistic(criterion: Criterion, rows: Indices, sides: Indices) -> float:
    """The statistic of one split, with side 0 on the left."""
    stump = empty_nodes(3, 0)
    stump.feature[:], stump.right[0], stump.threshold[0], stump.level_start[0] = (0, LEAF, LEAF), 2, 0.0, -1
    values = np.zeros((len(criterion.outcome.time), 1))
    values[rows, 0] = sides
    return abs(float(rescore(stump, criterion, values, rows)[0]))


@kernel
def _rescore(
    nodes: Nodes,
    criterion: Criterion,
    values: Floats,
    rows: Indices,
    starts: Integers,
    ends: Integers,
    sides: Indices,
    spare: Indices,
    statistics: Floats,
) -> None:
    """Each node's rows run from its start to its end, which its parent sets as it partitions its own."""
    for node in range(len(nodes.feature)):
        if nodes.feature[node] == LEAF:
            continue
        start, end = starts[node], ends[node]
        members = rows[start:end]
        find_sides(nodes, node, values, members, sides)
        n_right = 0
        for position in range(len(members)):
            n_right += sides[position]
        if 0 < n_right < len(members) and prepare_node(criterion, members):
            score_cuts(criterion, members, sides, 0, 1, statistics[node:])
            left_residual = 0.0
            for position in range(len(members)):
                weight = criterion.outcome.weight[members[position]]
                left_residual += (sides[position] == 0) * weight * criterion.null.residual[position]
            statistics[node] *= -1.0 if left_residual < 0 else 1.0
        middle = start + partition(members, sides, spare)
        starts[node + 1], ends[node + 1] = start, middle
        starts[nodes.right[node]], ends[nodes.right[node]] = middle, end

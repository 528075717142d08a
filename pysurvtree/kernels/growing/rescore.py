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
    spans = np.zeros((len(statistics), 2), np.int64)
    spans[0, 1] = len(rows)
    _rescore(nodes, criterion, values, rows.copy(), spans, np.empty((2, len(rows)), np.uint32), statistics)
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
    spans: Integers,
    scratch: Indices,
    statistics: Floats,
) -> None:
    sides, spare = scratch[0], scratch[1]
    for node in range(len(nodes.feature)):
        if nodes.feature[node] == LEAF:
            continue
        start, end = spans[node, 0], spans[node, 1]
        members = rows[start:end]
        find_sides(nodes, node, values, members, sides)
        n_right = 0
        for position in range(len(members)):
            n_right += sides[position]
        if 0 < n_right < len(members) and prepare_node(criterion, members):
            score_cuts(criterion, members, sides, 0, 1, statistics[node:])
            surplus = 0.0
            for position in range(len(members)):
                weight = criterion.outcome.weight[members[position]]
                surplus += (sides[position] == 0) * weight * criterion.null.residual[position]
            statistics[node] *= -1.0 if surplus < 0 else 1.0
        middle = start + partition(members, sides, spare)
        spans[node + 1, 0], spans[node + 1, 1] = start, middle
        spans[nodes.right[node], 0], spans[nodes.right[node], 1] = middle, end

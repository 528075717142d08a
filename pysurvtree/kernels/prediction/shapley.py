"""Shapley values of one tree, where a predictor that is left out sends a row both ways in the fit's proportions.

A Shapley value is the integral over q in [0, 1] of a predictor's effect when each other one is known with chance q. A
leaf's weight is then a product over the predictors on its path, and so a polynomial in q, for which Gauss's rule is
exact. The splits on one predictor along a path are merged by letting each undo the one before.
"""

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import inlined, kernel
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.kernels.prediction.descent import find_sides


@kernel
def trace_paths(nodes: Nodes, cover: Floats, parent: Codes, earlier: Codes, passing: Floats) -> None:
    """Sum `cover` up from the leaves, and describe the split that leads to each node.

    `earlier` is the last node on its path that a split on the same predictor leads to, or the root. `passing` is the
    share of the rows that those splits let through together.
    """
    for node in range(len(cover) - 1, -1, -1):
        if nodes.feature[node] != LEAF:
            cover[node] = cover[node + 1] + cover[nodes.right[node]]
            parent[node + 1] = parent[nodes.right[node]] = node
    passing[0] = 1.0
    for node in range(1, len(cover)):
        above = parent[node]
        while above and nodes.feature[parent[above]] != nodes.feature[parent[node]]:
            above = parent[above]
        earlier[node], passing[node] = above, passing[above] * cover[node] / cover[parent[node]]


@inlined
def _chance(follows: float, passing: float, known: float) -> float:
    return known * follows + (1 - known) * passing


@kernel
def add_shapley_values(
    nodes: Nodes,
    parent: Codes,
    earlier: Codes,
    passing: Floats,
    leaf_value: Floats,
    values: Floats,
    points: Floats,
    weights: Floats,
    row_and_side: Indices,
    follows: Floats,
    reach: Floats,
    totals: Floats,
) -> None:
    """Add to `totals`, rows x predictors. `row_and_side`, `follows` and `reach`, nodes x points, are work space."""
    for row in range(len(values)):
        row_and_side[0], follows[0] = row, 1.0
        for point in range(len(points)):
            reach[0, point] = weights[point]
        for node in range(1, len(parent)):
            above, before = parent[node], earlier[node]
            find_sides(nodes, above, values, row_and_side[:1], row_and_side[1:])
            follows[node] = follows[before] * (row_and_side[1] == (node != above + 1))
            for point, known in enumerate(points):
                gain = _chance(follows[node], passing[node], known) / _chance(
                    follows[before], passing[before], known
                )
                reach[node, point] = reach[above, point] * gain
        # On the way up, `reach` becomes each branch's sum of its leaves' weights times their values.
        for node in range(len(parent) - 1, 0, -1):
            before, total = earlier[node], 0.0
            for point, known in enumerate(points):
                if nodes.feature[node] == LEAF:
                    reach[node, point] *= leaf_value[node]
                else:
                    reach[node, point] = reach[node + 1, point] + reach[nodes.right[node], point]
                own = (follows[node] - passing[node]) / _chance(follows[node], passing[node], known)
                undone = (follows[before] - passing[before]) / _chance(
                    follows[before], passing[before], known
                )
                total += reach[node, point] * (own - undone)
            totals[row, nodes.feature[parent[node]]] += total

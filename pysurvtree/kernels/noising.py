"""Where rows end up when one predictor at a time is turned into noise."""

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import inlined, kernel
from pysurvtree.kernels.nodes import LEAF, Nodes, child, goes_left
from pysurvtree.kernels.random import RandomState, random_below

RANDOM, PERMUTATION, ANTI = range(3)


@inlined
def _noised_leaf(
    nodes: Nodes, node: int, row: Floats, method: int, borrowed: float, random: RandomState
) -> int:
    """Go down from the first split on a predictor."""
    feature = nodes.feature[node]
    while nodes.feature[node] != LEAF:
        left = goes_left(nodes, node, row[nodes.feature[node]])
        if nodes.feature[node] == feature:
            if method == PERMUTATION:
                left = goes_left(nodes, node, borrowed)
            else:
                left = not left if method == ANTI else random_below(random, 2) == 0
        node = child(nodes, node, left)
    return node


@kernel
def add_noised_changes(
    nodes: Nodes,
    per_node: Floats,
    values: Floats,
    rows: Indices,
    leaves: Indices,
    method: int,
    donors: Indices,
    donor_kind: Codes,
    random: RandomState,
    last_seen: Integers,
    changes: Floats,
) -> None:
    """Add to `changes`, rows x predictors x causes, how noise in a predictor changes a row's leaf value.

    Only the predictors on a row's own path can change it. Under permutation, the row at `index` takes
    a predictor's value from the row `donors[donor_kind[predictor], index]`.
    """
    for index in range(len(rows)):
        row, node = rows[index], 0
        while nodes.feature[node] != LEAF:
            feature = nodes.feature[node]
            if last_seen[feature] != index:
                last_seen[feature] = index
                borrowed = (
                    values[donors[donor_kind[feature], index], feature] if method == PERMUTATION else 0.0
                )
                leaf = _noised_leaf(nodes, node, values[row], method, borrowed, random)
                for cause in range(per_node.shape[1]):
                    changes[row, feature, cause] += per_node[leaf, cause] - per_node[leaves[index], cause]
            node = child(nodes, node, leaves[index] < nodes.right[node])

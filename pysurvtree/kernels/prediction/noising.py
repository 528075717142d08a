"""Where rows end up when one group of predictors at a time is turned into noise."""

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import inlined, kernel
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.kernels.prediction.descent import LEAVES, ORDER, Noise, descend
from pysurvtree.kernels.vectors.random import RandomState


@inlined
def _branch_end(nodes: Nodes, node: int) -> int:
    while nodes.feature[node] != LEAF:
        node = nodes.right[node]
    return node + 1


@kernel
def add_noised_changes(
    nodes: Nodes,
    group_of_node: Codes,
    left_share: Floats,
    per_node: Floats,
    values: Floats,
    rows: Indices,
    first_row: Integers,
    own_values: Floats,
    method: int,
    donors: Indices,
    donor_kind: Codes,
    random: RandomState,
    noised_until: Integers,
    lists: Indices,
    pending: Integers,
    changes: Floats,
) -> None:
    """Add to `changes`, groups x rows x causes, how noise in a group of predictors changes a row's leaf value.

    `rows` are sorted by their own leaf, those of a node start at its `first_row`, and `own_values` are those
    leaves' values by row. Noise acts only from a group's first split on a path, so rows go down again
    from there. Under permutation, a group's values come from the rows `donors[donor_kind[group]]`.
    `noised_until` starts as zeros, and holds for each group the end of the last branch that was descended again.
    A node whose group is LEAF is left alone.
    """
    for node in range(len(nodes.feature)):
        group = group_of_node[node] + 0  # widened to 64 bits, so that `descend` is compiled for one type
        if group == LEAF or node < noised_until[group]:
            continue
        noised_until[group] = end = _branch_end(nodes, node)
        members, changed = rows[first_row[node] : first_row[end]], changes[group]
        for position in range(len(members)):
            lists[ORDER, position] = members[position]
        descend(
            nodes,
            node,
            values,
            len(members),
            Noise(group, group_of_node, left_share, method, donors[donor_kind[group]], random),
            lists,
            pending,
        )
        for position in range(len(members)):
            row, leaf = lists[ORDER, position], lists[LEAVES, position]
            for cause in range(per_node.shape[1]):
                changed[row, cause] += per_node[leaf, cause] - own_values[row, cause]

"""A grown tree, apart from how it was grown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.kernels.prediction.descent import sort_into_leaves


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered from 0 in preorder, so a branch is a run of consecutive nodes."""

    nodes: Nodes

    def __len__(self) -> int:
        return len(self.nodes.feature)

    @property
    def is_split(self) -> Flags:
        return np.not_equal(self.nodes.feature, LEAF)

    @property
    def leaves(self) -> Integers:
        return np.flatnonzero(~self.is_split)

    @cached_property
    def parent(self) -> Integers:
        """-1 for the root."""
        parent = np.full(len(self), -1)
        splits = np.flatnonzero(self.is_split)
        parent[splits + 1] = parent[self.nodes.right[splits]] = splits
        return parent

    @cached_property
    def depth(self) -> Integers:
        depth = np.zeros(len(self), np.int64)
        ancestor = self.parent
        while (ancestor >= 0).any():
            depth += ancestor >= 0
            ancestor = np.where(ancestor >= 0, self.parent[ancestor], -1)
        return depth

    @cached_property
    def branch_end(self) -> Integers:
        """One past the last node under each node."""
        last = np.where(self.is_split, self.nodes.right, np.arange(len(self)))
        while (last[last] != last).any():
            last = last[last]
        return last.astype(np.int64) + 1

    def branch_sums(self, per_node: Floats | Integers | Flags) -> Floats:
        """For each node, the sum of a value over the node and all under it."""
        totals = per_node.astype(float)
        for node in np.flatnonzero(self.is_split)[::-1]:
            totals[node] += totals[node + 1] + totals[self.nodes.right[node]]
        return totals

    def sizes(self, leaves: Integers) -> Integers:
        """How many of the rows with these leaves pass through each node."""
        before = np.append(0, np.bincount(leaves, minlength=len(self)).cumsum())
        return np.asarray(before[self.branch_end] - before[:-1])

    def path_to(self, node: int) -> list[tuple[int, bool]]:
        """The splits from the root down to a node, each with whether the way goes left."""
        path = []
        while node > 0:
            parent = int(self.parent[node])
            path.append((parent, node == parent + 1))
            node = parent
        return path[::-1]

    def apply(self, values: Floats) -> Integers:
        """The leaf of each row."""
        rows, leaves = sort_into_leaves(self.nodes, values, np.arange(len(values), dtype=np.uint32))
        leaf_of_row = np.empty(len(values), np.int64)
        leaf_of_row[rows] = leaves
        return leaf_of_row

    def levels_left(self, node: int, n_levels: int) -> Flags:
        """Which levels of a categorical predictor a split sends left."""
        start = self.nodes.level_start[node]
        if start < 0:
            return np.asarray(np.less_equal(np.arange(n_levels), self.nodes.threshold[node]))
        return self.nodes.level_left[start : start + n_levels]

    def keeping(self, splits: Flags) -> "Tree":
        """The subtree with only these splits. With a split, its ancestors must be kept."""
        old = self.nodes
        stays = np.append(True, splits[self.parent[1:]])
        number = (np.cumsum(stays) - 1).astype(np.int32)
        return Tree(
            Nodes(
                np.where(splits, old.feature, LEAF)[stays],
                np.where(splits, number[old.right], LEAF)[stays],
                np.where(splits, old.threshold, np.nan)[stays],
                (splits & old.missing_left)[stays],
                np.where(splits, old.level_start, -1)[stays],
                old.level_left,
                np.where(splits, old.statistic, 0.0)[stays],
            )
        )

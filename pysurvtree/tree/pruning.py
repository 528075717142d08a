"""Nested subtrees, from a large tree down to its root."""

from dataclasses import dataclass

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.engine.structure import Tree
from pysurvtree.kernels.growing.search import TIE_TOLERANCE

METHODS = ("split_complexity", "segal")


@dataclass(frozen=True)
class PruningPath:
    """Subtree 0 is the whole tree, and the last is the root alone."""

    tree: Tree
    method: str
    alpha: Floats  # per subtree: the strength of the branch whose cutting made it
    lasts_until: Integers  # per node: the first subtree in which it is not a split

    def subtree(self, index: int) -> Tree:
        return self.tree.keeping(self.lasts_until > index)

    def totals(self, per_node: Floats) -> Floats:
        """Per subtree, the sum of a value over its splits."""
        removed = np.bincount(self.lasts_until, per_node, len(self.alpha))
        return np.append(np.cumsum(removed[:0:-1])[::-1], 0.0)

    @property
    def n_splits(self) -> Integers:
        return self.totals(np.ones(len(self.tree))).astype(np.int64)

    @property
    def typical_alpha(self) -> Floats:
        """The geometric middle of the penalties for which each subtree is best."""
        return np.append(np.sqrt(self.alpha[:-1] * self.alpha[1:]), np.inf)

    @property
    def kink(self) -> int:
        """The size whose weakest link lies farthest under the line from the smallest tree's to the largest's."""
        sizes, weakest = self.n_splits[-2::-1] + 1, self.alpha[:0:-1]
        if len(sizes) == 0:
            return 1
        return int(sizes[np.argmax(np.interp(sizes, sizes[[0, -1]], weakest[[0, -1]]) - weakest)])

    def best_at(self, penalties: Floats) -> Integers:
        """The subtree that each penalty leads to."""
        return np.searchsorted(self.alpha, penalties, side="right") - 1

    def splits_by_strength(self) -> Integers:
        """The splits from the last to be pruned to the first, parents before their children."""
        return np.argsort(-self.lasts_until, kind="stable")[: self.tree.is_split.sum()]


def pruning_path(tree: Tree, method: str) -> PruningPath:
    """Cut the weakest branch, again and again.

    A branch's strength is its mean statistic for "split_complexity" (LeBlanc and Crowley, 1993), and its
    largest for "segal" (Segal, 1988).
    """
    statistic, right, parent = tree.nodes.statistic.tolist(), tree.nodes.right.tolist(), tree.parent.tolist()
    totals, counts, largest = ([0.0] * len(tree) for _ in range(3))
    strength = np.full(len(tree), np.inf)

    def weigh(node: int) -> None:
        totals[node] = statistic[node] + totals[node + 1] + totals[right[node]]
        counts[node] = 1 + counts[node + 1] + counts[right[node]]
        largest[node] = max(statistic[node], largest[node + 1], largest[right[node]])
        strength[node] = largest[node] if method == "segal" else totals[node] / counts[node]

    for node in np.flatnonzero(tree.is_split)[::-1].tolist():
        weigh(node)
    lasts_until = np.zeros(len(tree), np.int64)
    alpha = [0.0]
    while counts[0]:
        # Of equally weak branches the first goes, which is the larger if one holds the other.
        weakest = int(np.argmax(strength <= strength.min() * (1 + TIE_TOLERANCE)))
        branch = slice(weakest, tree.branch_end[weakest])
        lasts_until[branch][np.isfinite(strength[branch])] = len(alpha)
        alpha.append(max(strength[weakest], alpha[-1]))
        strength[branch] = np.inf
        totals[weakest] = counts[weakest] = largest[weakest] = 0.0
        node = parent[weakest]
        while node >= 0:
            weigh(node)
            node = parent[node]
    return PruningPath(tree, method, np.array(alpha), lasts_until)

"""Nested subtrees, from a large tree down to its root."""

from dataclasses import dataclass

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.search import TIE_TOLERANCE
from pysurvtree.tree.structure import Tree


@dataclass(frozen=True)
class PruningPath:
    """Subtree 0 is the whole tree, and the last is the root alone."""

    tree: Tree
    alpha: Floats  # per subtree: the penalty from which it is the best one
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

    def best_at(self, penalties: Floats) -> Integers:
        """The subtree that each penalty leads to."""
        return np.searchsorted(self.alpha, penalties, side="right") - 1

    def splits_by_strength(self) -> Integers:
        """The splits from the last to be pruned to the first, parents before their children."""
        return np.argsort(-self.lasts_until, kind="stable")[: self.tree.is_split.sum()]


def split_complexity_path(tree: Tree) -> PruningPath:
    """Cut the branch with the least mean statistic, again and again (LeBlanc and Crowley, 1993)."""
    statistic, right, parent = tree.nodes.statistic.tolist(), tree.nodes.right.tolist(), tree.parent.tolist()
    totals, counts = tree.branch_sums(tree.nodes.statistic).tolist(), tree.branch_sums(tree.is_split).tolist()
    strength = np.array(
        [total / count if count else np.inf for total, count in zip(totals, counts, strict=True)]
    )
    lasts_until = np.zeros(len(tree), np.int64)
    alpha = [0.0]
    while counts[0]:
        # Of equally weak branches the first goes, which is the larger if one holds the other.
        weakest = int(np.argmax(strength <= strength.min() * (1 + TIE_TOLERANCE)))
        branch = slice(weakest, tree.branch_end[weakest])
        lasts_until[branch][np.isfinite(strength[branch])] = len(alpha)
        alpha.append(max(strength[weakest], alpha[-1]))
        strength[branch] = np.inf
        totals[weakest] = counts[weakest] = 0.0
        node = parent[weakest]
        while node >= 0:
            totals[node] = statistic[node] + totals[node + 1] + totals[right[node]]
            counts[node] = 1 + counts[node + 1] + counts[right[node]]
            strength[node] = totals[node] / counts[node]
            node = parent[node]
    return PruningPath(tree, np.array(alpha), lasts_until)

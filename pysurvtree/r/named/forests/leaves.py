"""randomForestSRC's optional outputs, which all follow from the leaves that rows fall in."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.forest import neighbours
from pysurvtree.memory import require_room
from pysurvtree.r.named.forests.scoring import Grown
from pysurvtree.r.values import Value

_OF_PAIRS, _OF_TREES = ("inbag", "oob", "all"), ("all.trees", "by.tree")
_CHOICES = {
    "membership": (),
    "case_depth": (),
    "proximity": _OF_PAIRS,
    "distance": _OF_PAIRS,
    "forest_wt": _OF_PAIRS,
    "var_used": _OF_TREES,
    "split_depth": _OF_TREES,
}
OUTPUTS = tuple(_CHOICES)


def take_outputs(arguments: dict[str, Any]) -> dict[str, Any]:
    """Move these out of a function's further arguments. Each that is asked for is True or one of its choices."""
    asked = {}
    for name, choices in _CHOICES.items():
        value = arguments.pop(name, False)
        value = {"TRUE": True, "FALSE": False}.get(value, value) if isinstance(value, str) else value
        if not isinstance(value, bool | np.bool_):
            if not choices:
                raise InputError(f"{name} must be True or False, not {value!r}.")
            settings.one_of(name, value, choices)
        if value:
            asked[name] = value
    return asked


def inbag_counts(grown: Grown) -> Integers:
    """Rows x trees, in the user's order."""
    rows = grown.bag.data
    samples = (rows.source[grown.model.sample(int(tree), rows)] for tree in grown.numbers)
    return np.column_stack([np.bincount(sample, minlength=rows.n_given) for sample in samples])


class Placed:
    """Rows in the trees' leaves: those of the fit, or other `values`. Each public method gives one field."""

    def __init__(self, grown: Grown, values: Floats | None = None) -> None:
        self._grown, self._are_own, self._trees = grown, values is None, neighbours.trees_of(grown.ensemble)
        self._names = grown.model.schema.encoding.names
        self._leaves = self._own_leaves if values is None else neighbours.leaves_of(grown.ensemble, values)

    @cached_property
    def _own_leaves(self) -> Integers:
        bag = self._grown.bag
        return neighbours.leaves_of(self._grown.ensemble, bag.data.in_users_order(bag.values))

    @cached_property
    def _inbag(self) -> Integers:
        return inbag_counts(self._grown)

    def fields(self, asked: dict[str, Any]) -> dict[str, Any]:
        found = {name.replace("_", "."): getattr(self, name)(choice) for name, choice in asked.items()}
        return found | ({"inbag": self._inbag} if "membership" in asked and self._are_own else {})

    def _by_leaf(self, per_node: list[Any]) -> Any:
        """Trees x rows."""
        return np.array([own[leaves] for own, leaves in zip(per_node, self._leaves.T, strict=True)])

    def _counted(self, choice: Any) -> Flags:
        """Rows x trees: whether the tree counts for the row."""
        if choice == "all" or (choice is True and not self._are_own):
            return np.ones(self._leaves.shape, bool)
        if not self._are_own:
            raise InputError(f"New rows are in no tree's sample, so {choice!r} does not apply. Use 'all'.")
        return np.asarray((self._inbag == 0) == (choice == "oob"))

    def membership(self, choice: Any) -> Any:
        return self._by_leaf([np.cumsum(~tree.is_split) for tree in self._trees]).T

    def case_depth(self, choice: Any) -> Any:
        return self._by_leaf([tree.depth for tree in self._trees])

    def proximity(self, choice: Any) -> Floats:
        return neighbours.proximity(self._leaves, self._counted(choice))

    def distance(self, choice: Any) -> Floats:
        """The share of the steps from the root to two rows' leaves that come after their ways part."""
        counted = self._counted(choice).astype(float)
        require_room((4, len(counted), len(counted)), "Use fewer rows.")
        totals = np.zeros((len(counted),) * 2)
        for tree, leaves, used in zip(self._trees, self.membership(True).T - 1, counted.T, strict=True):
            totals += _leaf_distances(tree)[np.ix_(leaves, leaves)] * np.outer(used, used)
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / (counted @ counted.T))

    def forest_wt(self, choice: Any) -> Floats:
        """Rows x rows of the fit: the mean share that each of those has in the row's leaf."""
        counted = self._counted("oob" if choice == "oob" else "all")
        shares = [
            counts / np.maximum(np.bincount(leaves, counts)[leaves], 1)
            for leaves, counts in zip(self._own_leaves.T, self._inbag.T, strict=True)
        ]
        totals = neighbours.sums_in_shared_leaves(
            self._leaves, counted, self._own_leaves, np.column_stack(shares)
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / counted.sum(axis=1, keepdims=True))

    def var_used(self, choice: Any) -> Any:
        counts = np.array(
            [
                np.bincount(tree.nodes.feature[tree.is_split], minlength=len(self._names))
                for tree in self._trees
            ]
        )
        return (
            Value(counts, {"dimnames": (None, self._names)})
            if choice == "by.tree"
            else pd.Series(counts.sum(axis=0), self._names)
        )

    def split_depth(self, choice: Any) -> Any:
        """The level, from 1 at the root, of the first split on each predictor on a row's way down."""
        require_room((2, *self._leaves.shape, len(self._names)), "Use fewer rows or trees.")
        levels = self._by_leaf([_first_levels(tree, len(self._names)) for tree in self._trees])
        return levels.transpose(1, 2, 0) if choice == "by.tree" else levels.mean(axis=0)


def _leaf_distances(tree: Tree) -> Floats:
    leaves = tree.leaves
    # In preorder, the node after a leaf is the right child of the split that parts it from the next leaf.
    parting = np.append(0, tree.depth[leaves[:-1] + 1] - 1).astype(float)
    later = np.arange(len(leaves))[:, None] < np.arange(len(leaves))
    shared = np.minimum.accumulate(np.where(later, parting, np.inf), axis=1)
    upper = np.where(
        later, 1 - 2 * shared / np.maximum(tree.depth[leaves, None] + tree.depth[leaves], 1), 0.0
    )
    return np.asarray(upper + upper.T)


def _first_levels(tree: Tree, n_features: int) -> Floats:
    """Nodes x predictors. One that is not on the way gets the level of the tree's deepest leaf."""
    levels = np.full((len(tree), n_features), tree.depth.max() + 1.0)
    for node in np.flatnonzero(tree.is_split)[::-1]:
        levels[node : tree.branch_end[node], tree.nodes.feature[node]] = tree.depth[node] + 1
    return levels

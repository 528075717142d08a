"""What rows that share leaves say about each other: their proximity, and their missing values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.columns import is_category, label
from pysurvtree.data.predictors import Predictor
from pysurvtree.engine.structure import Tree
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.memory import require_room


def trees_of(ensemble: Ensemble) -> list[Tree]:
    return [Tree(member.nodes) for member in ensemble.members]


def leaves_of(ensemble: Ensemble, values: Floats) -> Integers:
    """Rows x trees of the leaves' nodes, from 0."""
    require_room((2, len(values), len(ensemble.members)), "Use fewer rows.")
    return np.column_stack([tree.apply(values) for tree in trees_of(ensemble)])


def sums_in_shared_leaves(leaves: Integers, weights: Any, others: Integers, their_weights: Any) -> Floats:
    """Rows x others: the product of their weights, summed over the trees in which they share a leaf.

    Leaves and weights are rows x trees.
    """
    require_room((4, len(leaves), len(others)), "Use fewer rows.")
    n_trees, n_nodes = leaves.shape[1], max(leaves.max(initial=0), others.max(initial=0)) + 1

    def indicators(nodes: Integers, values: Any) -> Any:
        columns, starts = nodes + n_nodes * np.arange(n_trees), np.arange(len(nodes) + 1) * n_trees
        cells = np.broadcast_to(values, nodes.shape).astype(float)
        return sparse.csr_array((cells.ravel(), columns.ravel(), starts), (len(nodes), n_nodes * n_trees))

    return np.asarray((indicators(leaves, weights) @ indicators(others, their_weights).T).toarray())


def proximity(leaves: Integers, counted: Flags | None = None) -> Floats:
    """The share of the trees in which two rows share a leaf, among the trees in which both are `counted`."""
    weights = np.ones(leaves.shape) if counted is None else counted.astype(float)
    with np.errstate(invalid="ignore"):
        return sums_in_shared_leaves(leaves, weights, leaves, weights) / (weights @ weights.T)


def filled_at_random(values: Floats, known: Floats, generator: np.random.Generator) -> Floats:
    """Each missing value is drawn from those that `known` has in its column."""
    filled = values.copy()
    for feature in np.flatnonzero(np.isnan(values).any(axis=0)):
        missing, pool = np.isnan(values[:, feature]), known[~np.isnan(known[:, feature]), feature]
        if len(pool):
            filled[missing, feature] = generator.choice(pool, missing.sum())
    return filled


def imputed(
    values: Floats,
    predictors: Sequence[Predictor],
    leaves_by_tree: Iterable[Integers],
    weights: Floats | None = None,
) -> Floats:
    """A missing number becomes the mean, and a missing level the most frequent, in the row's leaves.

    Each row counts with its weight. Where none of a row's leaves has a known value, all rows stand in.
    """
    weights = np.ones(len(values)) if weights is None else weights
    gaps = [
        _Gaps(feature, values[:, feature], predictors[feature], weights)
        for feature in np.flatnonzero(
            np.isnan(values).any(axis=0) & ~np.isnan(values[weights > 0]).all(axis=0)
        ).tolist()
    ]
    for leaves in leaves_by_tree if gaps else ():
        for column in gaps:
            column.add(leaves)
    result = values.copy()
    for column in gaps:
        result[column.missing, column.feature] = column.estimates()
    return result


class _Gaps:
    """The missing values of one predictor, each with totals of its neighbours' known ones."""

    def __init__(self, feature: int, x: Floats, predictor: Predictor, weights: Floats) -> None:
        self.feature, self.missing, self.is_number = feature, np.isnan(x), predictor.levels is None
        self.known, self.weights = x[~self.missing], weights[~self.missing]
        self.totals = np.zeros((self.missing.sum(), 2 if predictor.levels is None else len(predictor.levels)))

    def sums(self, leaves: Integers) -> Floats:
        """In the leaf of each missing value: the known ones' weight and sum, or else their weight by level."""
        n_nodes, width, own = leaves.max() + 1, self.totals.shape[1], leaves[~self.missing]
        if self.is_number:
            parts = [np.bincount(own, part, n_nodes) for part in (self.weights, self.weights * self.known)]
            return np.column_stack(parts)[leaves[self.missing]].astype(float)
        cells = np.bincount(own * width + self.known.astype(int), self.weights, n_nodes * width)
        return cells.reshape(n_nodes, width)[leaves[self.missing]].astype(float)

    def add(self, leaves: Integers) -> None:
        """Each tree has one vote, since a large leaf says less about a row than a small one."""
        sums = self.sums(leaves)
        weight = sums[:, :1] if self.is_number else sums.sum(axis=1, keepdims=True)
        self.totals += sums / np.where(weight > 0, weight, 1.0)

    def estimates(self) -> Any:
        of_all = self.sums(np.zeros(len(self.missing), np.int64))
        totals = np.where(self.totals.any(axis=1, keepdims=True), self.totals, of_all)
        return totals[:, 1] / totals[:, 0] if self.is_number else totals.argmax(axis=1)


def imputed_by_forest(
    ensemble: Ensemble,
    values: Floats,
    predictors: Sequence[Predictor],
    weights: Floats,
    generator: np.random.Generator,
) -> Floats:
    """A missing value goes down each tree at random.

    The side that a split has learnt for missing values would give them only the neighbours on that side.
    """
    trees, is_known = trees_of(ensemble), ~np.isnan(values) & (weights > 0)[:, None]
    leaves = (_leaves_by_chance(tree, values, is_known, generator) for tree in trees)
    return imputed(values, predictors, leaves, weights)


def _leaves_by_chance(
    tree: Tree, values: Floats, is_known: Flags, generator: np.random.Generator
) -> Integers:
    """Each split sends the missing values the way of one of its rows with a known value."""
    leaves, missing_left = tree.apply(values), tree.nodes.missing_left.copy()
    for feature in np.intersect1d(tree.nodes.feature, np.flatnonzero(~is_known.all(axis=0))):
        sizes, splits = (
            tree.sizes(leaves[is_known[:, feature]]),
            np.flatnonzero(tree.nodes.feature == feature),
        )
        missing_left[splits] = generator.random(len(splits)) * sizes[splits] < sizes[splits + 1]
    return Tree(tree.nodes._replace(missing_left=missing_left)).apply(values)


def with_values(
    frame: pd.DataFrame, predictors: Sequence[Predictor], before: Floats, after: Floats
) -> pd.DataFrame:
    """The predictors' columns, with the cells that were missing `before` filled in."""
    filled = frame.copy()
    for place in np.flatnonzero((np.isnan(before) & ~np.isnan(after)).any(axis=0)).tolist():
        name, levels, missing = frame.columns[place], predictors[place].levels, np.isnan(before[:, place])
        filled[name] = (
            after[:, place]
            if levels is None
            else _with_levels(frame[name], missing, np.array(levels)[after[missing, place].astype(int)])
        )
    return filled


def _with_levels(column: pd.Series, missing: Flags, labels: Any) -> Any:
    own: Any = column.cat.categories if is_category(column) else column.dropna().unique()
    spelt = {"FALSE": False, "TRUE": True} | {label(value): value for value in own}
    cells = column.to_numpy(object, copy=True)
    cells[missing] = added = [spelt.get(text, text) for text in labels.tolist()]
    if is_category(column):
        return pd.Categorical(cells, list(dict.fromkeys([*own, *added])), column.cat.ordered)
    return pd.Series(cells, column.index).infer_objects()

"""The group that a tree which never saw a row would give it.

A fold's tree has leaves and groups of its own, of other sizes and perhaps more or fewer. So it only ranks the rows,
and that ranking is cut into sets of the same sizes as the groups that are judged.
"""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.tree.fitted import FittedTree, node_risks


def ranked_groups(
    fold: FittedTree, training: Training, X: Any, judged: FittedTree, final: Integers, lots: Integers
) -> Integers:
    """For all the rows, by the fold's tree and the rows that it was fitted on. `final` are the judged groups.

    Rows rank by the fold's group, and then by their leaf's O/E. A cut seldom falls between two leaves, and parting
    one at random would understate the judged groups, whose own borders are splits. So further splits order a
    leaf's rows: as many as the judged tree has, or as validation supports. More would overstate the groups. `lots`
    decide the rest, and rows that draw the same one stay together.
    """
    values, path, scores = fold.values(X), fold.candidates.path, fold.candidates.scores
    supported = 0 if np.isnan(scores).any() else path.n_splits[np.argmax(scores)]
    n_splits = max(supported, judged.n_leaves - 1, fold.n_leaves - 1)
    finer, leaves = path.subtree(max(int(np.sum(path.n_splits >= n_splits)) - 1, 0)), fold.tree.apply(values)
    places = _places(finer, node_risks(finer, fold.learning_rows(training), fold.prognosis))
    keys = np.column_stack([fold.groups_of(X), fold.relative_risk[leaves], places[finer.apply(values)], lots])
    _, block, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2)[block.ravel()]
    return np.asarray(np.searchsorted(np.cumsum(np.bincount(final)), middles))


def _places(tree: Tree, risks: Floats) -> Integers:
    """Each node's place in preorder, if the child of lower risk always came first."""
    places, sizes = np.zeros(len(tree), np.int64), tree.branch_end - np.arange(len(tree))
    for node in np.flatnonzero(tree.is_split):
        lower, higher = sorted((node + 1, tree.nodes.right[node]), key=risks.__getitem__)
        places[lower], places[higher] = places[node] + 1, places[node] + 1 + sizes[lower]
    return places

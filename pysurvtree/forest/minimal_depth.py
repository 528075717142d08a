"""How near the root each predictor first splits, and how near a predictor of noise would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pysurvtree.engine.structure import Tree
from pysurvtree.estimator import door

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class MinimalDepth:
    """How near the root each predictor is first split on, as a forest's `minimal_depth` returns it.

    Strong predictors tend to be split on early. A predictor's minimal depth in a tree is the depth of its first
    split, which is 0 at the root, or the depth of the tree if it has none.

    Attributes
    ----------
    depth : pandas.Series
        The mean minimal depth over the trees, by the predictor's name, lowest first.
    threshold : float
        The mean minimal depth that a predictor would have if all were noise, so that every split chose one at
        random.
    selected : list of str
        The names of the predictors whose depth is below the threshold, lowest first.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> forest = pst.CompetingRisksForest(100, random_state=1)
    >>> forest = forest.fit_formula("Surv(time, status) ~ age + bili + albumin + sex", pbc)
    >>> result = forest.minimal_depth()
    >>> result.depth.round(1).to_dict()
    {'bili': 0.3, 'albumin': 1.5, 'age': 1.8, 'sex': 3.7}
    >>> round(result.threshold, 1), result.selected
    (1.4, ['bili'])
    """

    depth: pd.Series
    threshold: float

    @property
    def selected(self) -> list[str]:
        return list(self.depth.index[self.depth < self.threshold])

    def plot(self, ax: "Axes | None" = None, *, top: int = 25) -> "Axes":
        """Draw each predictor's minimal depth as a point, and the threshold as a line.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        top : int, default 25
            The number of predictors to draw, from the lowest depth on.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self, ax, top)

    def __repr__(self) -> str:
        return f"Minimal depth, threshold {self.threshold:.3f}\n{self.depth.rename_axis(None).round(3).to_string()}"


def minimal_depth(trees: Sequence[Tree], names: list[str]) -> MinimalDepth:
    """The root has depth 0, and a predictor that a tree does not use gets that tree's depth."""
    heights = np.array([tree.depth.max() for tree in trees])
    depths = np.repeat(heights[:, None], len(names), axis=1)
    splits_at = np.zeros(heights.max())
    for first, tree in zip(depths, trees, strict=True):
        np.minimum.at(first, tree.nodes.feature[tree.is_split], tree.depth[tree.is_split])
        splits_at += np.bincount(tree.depth[tree.is_split], minlength=len(splits_at)) / len(trees)
    # Noise is chosen at each split with the chance 1 / p.
    unused = np.append(1.0, (1 - 1 / len(names)) ** np.cumsum(splits_at))
    threshold = -np.diff(unused) @ np.arange(len(splits_at)) + unused[-1] * heights.mean()
    depth = pd.Series(depths.mean(axis=0), pd.Index(names, name="predictor"), name="minimal_depth")
    return MinimalDepth(depth.sort_values(kind="stable"), float(threshold))

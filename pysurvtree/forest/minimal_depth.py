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
    """`depth` is each predictor's mean depth of first split, lowest first. Below `threshold` beats noise."""

    depth: pd.Series
    threshold: float

    @property
    def selected(self) -> list[str]:
        return list(self.depth.index[self.depth < self.threshold])

    def plot(self, ax: "Axes | None" = None, *, top: int = 25) -> "Axes":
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

"""How often the resampled trees of size selection choose each predictor and cut."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.rules import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Stability:
    """How often resampled trees choose each predictor and cut point, as a tree's `stability` returns it.

    The resampled trees are those that chose the size, each pruned to as many splits as the fitted tree has. A
    split that few of them repeat would probably not be found in another sample.

    Attributes
    ----------
    predictors : pandas.DataFrame
        One row for each predictor, indexed by its name, with the most used first. `share` is the share of the
        trees that use it, and `share_at_root` the share that split the root on it. `lower_quartile`,
        `median_cut` and `upper_quartile` describe its thresholds, and are NaN for a factor or an unused
        predictor. `in_tree` says whether the fitted tree uses it.
    cuts : pandas.DataFrame
        One row for each cut, with the commonest first. It has the `predictor`, the `cut` in words, its
        `threshold` if it is numeric, the `share` of the trees that make it, and `in_tree`, which says whether
        the fitted tree does.
    n_trees : int
        The number of resampled trees.
    n_splits : int
        The number of splits of the fitted tree.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")  # one eye of each patient was treated
    >>> tree = pst.ClusteredSurvivalTree(random_state=1)
    >>> tree = tree.fit_formula("Surv(futime, status) ~ trt + age + risk + cluster(id)", eyes)
    >>> tree.stability().predictors[["share", "share_at_root", "in_tree"]].round(2)
               share  share_at_root  in_tree
    predictor
    trt         0.97           0.77     True
    risk        0.70           0.23     True
    age         0.30           0.00    False
    """

    predictors: pd.DataFrame
    cuts: pd.DataFrame
    n_trees: int
    n_splits: int

    def plot(self) -> "Figure":
        """Draw how often each predictor is used, and how often each cut point of the leading predictors.

        It shows the 20 most used predictors, and the cut points of the first four. Those of the fitted tree are
        in colour.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return door.figure(self)

    def __repr__(self) -> str:
        shares = {"share": "{:.0%}".format, "share_at_root": "{:.0%}".format}
        cuts = self.cuts[(np.arange(len(self.cuts)) < 10) | self.cuts["in_tree"]].drop(
            columns=["predictor", "threshold"]
        )
        return "\n".join(
            [
                f"Stability over {self.n_trees} resampled trees, each pruned to {self.n_splits + 1} leaves",
                self.predictors.rename_axis(None).to_string(
                    formatters=shares, float_format="{:.4g}".format, na_rep=""
                ),
                "",
                "The commonest cuts, and those of this tree",
                cuts.to_string(index=False, formatters=shares),
            ]
        )


def _cut(tree: Tree, node: int, wording: Wording) -> tuple[str, str, float]:
    """The predictor, the cut in words, and its threshold if it has one."""
    feature, threshold = int(tree.nodes.feature[node]), float(tree.nodes.threshold[node])
    predictor = wording.predictors[feature]
    if predictor.levels is None and np.isfinite(threshold):
        return predictor.name, str(wording.interval(feature, False, None, f"{threshold:.15g}")), threshold
    if predictor.levels is None:
        return predictor.name, f"{predictor.name} is missing", np.nan
    levels = np.array(predictor.levels)
    left, arrives = tree.levels_left(node, len(levels)), np.ones(len(levels), np.bool_)
    for ancestor, went_left in tree.path_to(node):
        if tree.nodes.feature[ancestor] == tree.nodes.feature[node]:
            arrives &= tree.levels_left(ancestor, len(levels)) == went_left
    if left[arrives].all() or not left[arrives].any():
        return predictor.name, f"{predictor.name} is missing", np.nan
    if predictor.ordered:
        return predictor.name, f"{predictor.name} <= {levels[left][-1]}", np.nan
    # One division has one name, whichever side went left, and leaves out the levels that never get here.
    first = left == left[arrives][0]
    sides = (", ".join(levels[arrives & side]) for side in (first, ~first))
    return predictor.name, f"{predictor.name}: {' | '.join(sides)}", np.nan


def stability(model: FittedTree) -> Stability:
    resampled = model.candidates.resampled
    if not resampled:
        raise InputError("Stability needs resampled trees. Use selection='bootstrap' or 'cross_validation'.")
    own = [_cut(model.tree, int(node), model.wording) for node in np.flatnonzero(model.tree.is_split)]
    if not own:
        raise InputError(
            "This tree has no split. To see how stable a first one would be, prune() to a larger size."
        )
    made = pd.DataFrame(
        [
            (number, node == 0, *_cut(path.tree, int(node), model.wording))
            for number, path in enumerate(resampled)
            for node in path.splits_by_strength()[: len(own)]
        ],
        columns=["tree", "is_root", "predictor", "cut", "threshold"],
    ).astype({"is_root": bool, "threshold": float})
    by_predictor, n_trees = made.groupby("predictor"), len(resampled)
    table = (
        pd.DataFrame(
            {"share": by_predictor["tree"].nunique(), "share_at_root": by_predictor["is_root"].sum()}
        )
        / n_trees
    )
    table = table.reindex(pd.Index(model.split_names, name="predictor"), fill_value=0.0)
    for name, quantile in (("lower_quartile", 0.25), ("median_cut", 0.5), ("upper_quartile", 0.75)):
        table[name] = by_predictor["threshold"].quantile(quantile)
    table["in_tree"] = table.index.isin([name for name, _, _ in own])
    cuts = pd.DataFrame(
        [*own, *made.iloc[:, 2:].itertuples(index=False)], columns=["predictor", "cut", "threshold"]
    ).drop_duplicates("cut")
    cuts["share"] = cuts["cut"].map(made.groupby("cut")["tree"].nunique() / n_trees).fillna(0.0)
    cuts["in_tree"] = cuts["cut"].isin([cut for _, cut, _ in own])
    return Stability(
        table.sort_values("share", ascending=False, kind="stable"),
        cuts.sort_values("share", ascending=False, kind="stable", ignore_index=True),
        n_trees,
        len(own),
    )

"""randomForestSRC's `max.subtree` and `var.select`, which judge predictors by how near the root they split."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.forest.neighbours import trees_of
from pysurvtree.r.named.conventions import Result, refuse_others
from pysurvtree.r.named.forests.growing import GROWING, HARMLESS, Study, grow, place_of_cause, take_growing
from pysurvtree.r.named.forests.scoring import (
    IMPORTANCE_BLOCK,
    Grown,
    Scorer,
    importance_from,
    importance_method,
)
from pysurvtree.r.values import Matrix


def _maximal_subtrees(tree: Tree) -> dict[int, list[int]]:
    """For each predictor that the tree uses, the splits on it that have none above them."""
    roots: dict[int, list[int]] = {}
    for node in np.flatnonzero(tree.is_split).tolist():
        own = roots.setdefault(int(tree.nodes.feature[node]), [])
        if not own or node >= tree.branch_end[own[-1]]:
            own.append(node)
    return roots


def _relative_depths(tree: Tree, root: int, n_features: int) -> Floats:
    """Each predictor's minimal depth within a branch, as a share of the branch's height."""
    branch = slice(root, tree.branch_end[root])
    depth, is_split, found = tree.depth[branch] - tree.depth[root], tree.is_split[branch], np.ones(n_features)
    np.minimum.at(found, tree.nodes.feature[branch][is_split], depth[is_split] / depth.max())
    return found


def _sub_order(trees: list[Tree], roots: list[dict[int, list[int]]], n_features: int) -> Floats:
    total = np.full((n_features, n_features), float(len(trees)))
    for tree, own in zip(trees, roots, strict=True):
        from_root = _relative_depths(tree, 0, n_features)
        for feature, nodes in own.items():
            within = np.mean([_relative_depths(tree, node, n_features) for node in nodes], axis=0)
            within[feature] = from_root[feature]
            total[feature] += within - 1
    return np.asarray(total / len(trees))


def _noise_density(splits: Any, n_features: int, size: int) -> Floats:
    """The chance of each minimal depth for a predictor of noise, in a tree with so many splits at each depth."""
    unused = np.append(1.0, (1 - 1 / n_features) ** np.cumsum(splits))
    return np.asarray(np.pad(-np.diff(unused, append=0.0), (0, size - len(unused))))


def _second_order_mean(splits: Any, n_features: int) -> float:
    """The mean of the second depth at which a predictor of noise is split on."""
    never, once, total = 1.0, 0.0, 0.0
    for missed in (1 - 1 / n_features) ** splits:
        never, once = never * missed, once * missed + never * (1 - missed)
        total += never + once
    return total


def depth_fields(
    trees: list[Tree], names: list[str], n_rows: int, max_order: int, sub_order: bool, conservative: bool
) -> dict[str, Any]:
    # A tree of one leaf says nothing about any predictor.
    trees = [tree for tree in trees if len(tree) > 1]
    if not trees:
        raise InputError("No tree has a split, so there are no depths. Lower nodesize.")
    heights, roots = np.array([tree.depth.max() for tree in trees]), [*map(_maximal_subtrees, trees)]
    depths = np.tile(heights[:, None, None], (1, len(names), max(max_order, 1)))
    counts = np.zeros(len(names))
    for tree, own, found in zip(trees, roots, depths, strict=True):
        for feature, nodes in own.items():
            nearest = np.sort(tree.depth[nodes])[: depths.shape[2]]
            found[feature, : len(nearest)] = nearest
            counts[feature] += 2 * len(nodes) / len(tree.leaves)
    splits = [np.bincount(tree.depth[tree.is_split]) for tree in trees]
    levels = np.arange(heights.max() + 1)
    at_depth = np.column_stack(
        [np.append(own, [0] + [np.nan] * (len(levels) - len(own) - 1)) for own in splits]
    )
    by_mean_shape = conservative and max_order > 0
    shapes = [np.nanmean(at_depth, axis=1)[: round(heights.mean())]] if by_mean_shape else splits
    densities = np.array([_noise_density(shape, len(names), len(levels)) for shape in shapes])
    means, minimal, density = densities @ levels, depths[:, :, 0], densities.mean(axis=0)
    spread = np.sqrt(np.maximum(densities @ levels**2 - means**2, 0)).mean()
    thresholds = {"": means.mean(), ".1se": means.mean() + spread / math.sqrt(n_rows)}
    placed = minimal.mean(axis=0, keepdims=True).round().astype(int) if by_mean_shape else minimal
    columns = ["depth", *(f"depth.{order}" for order in range(2, max_order + 1))]
    order = pd.DataFrame(depths.mean(axis=0), names, columns) if max_order else pd.DataFrame(minimal.T, names)
    return {
        "order": Matrix(order, {"dimnames": (names, None)}),
        "count": pd.Series(counts / len(trees), names),
        "nodes.at.depth": at_depth[1:],
        "sub.order": Matrix(pd.DataFrame(_sub_order(trees, roots, len(names)), names, names))
        if sub_order
        else None,
        **{f"threshold{kind}": float(value) for kind, value in thresholds.items()},
        **{
            f"topvars{kind}": np.array(names)[minimal.mean(axis=0) <= value]
            for kind, value in thresholds.items()
        },
        "percentile": pd.Series(density.cumsum()[np.maximum(placed, 1) - 1].mean(axis=0), names),
        "density": pd.Series(density, levels),
        "second.order.threshold": float(np.mean([_second_order_mean(own, len(names)) for own in shapes])),
    }


def _depths(grown: Grown, max_order: int = 2, sub_order: bool = False, conservative: bool = False) -> Result:
    trees, names = trees_of(grown.ensemble), grown.model.schema.encoding.names
    return Result(depth_fields(trees, names, grown.model.counts.n_rows, max_order, sub_order, conservative))


def max_subtree(
    object: Result, max_order: int = 2, sub_order: bool = False, conservative: bool = False
) -> Result:
    """Compute the minimal depth of a forest's predictors, in the manner of `randomForestSRC::max.subtree`.

    Useful predictors tend to split near the root. A predictor's minimal depth is the depth of its first
    split, averaged over the trees. The root has depth 0, and a tree that does not use the predictor
    contributes its own depth. The threshold is the mean minimal depth of a predictor that is chosen by chance
    alone.

    Parameters
    ----------
    object : Result
        The result of `rfsrc`.
    max_order : int, default 2
        How many depths to give. A maximal subtree is a branch that starts with a split on the predictor and has
        none above it, and the depth of order k is that of the k-th highest. 0 gives the first for each tree.
    sub_order : bool, default False
        Whether to give each predictor's depth within the maximal subtrees of each other, which hints at
        interactions.
    conservative : bool, default False
        Whether the threshold comes from the trees' average shape, and not from the shape of each.

    Returns
    -------
    Result
        Its field `order` is a data frame with a row for each predictor, whose first column `depth` is the
        minimal depth. `threshold` is the threshold, and `topvars` is an array with the names of the
        predictors at or below it. The other fields are the original's too: `count`, `nodes.at.depth`, `sub.order`,
        `threshold.1se`, `topvars.1se`, `percentile`, `density` and `second.order.threshold`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> depths = pst.r.max_subtree(fit)
    >>> depths.order[["depth"]].round(1)
             depth
    age        1.8
    bili       0.4
    albumin    1.0
    >>> depths.topvars.tolist()
    ['bili', 'albumin']
    """
    return _depths(
        Grown.of(object), settings.whole_number("max_order", max_order, 0), sub_order, conservative
    )


def var_select(
    formula: Any = None,
    data: pd.DataFrame | None = None,
    object: Result | None = None,
    cause: Any = None,
    **others: Any,
) -> Result:
    """Select predictors by their minimal depth, with the arguments of `randomForestSRC::var.select`.

    A predictor is selected if its first split is on average nearer the root than chance would put it. Give
    either a forest, or a formula and data from which one is grown. randomForestSRC removed the original in
    version 3.4.

    Parameters
    ----------
    formula : str or Result, optional
        A formula such as `"Surv(time, status) ~ ."`. A result of `rfsrc` in this place is taken as `object`.
    data : pandas.DataFrame, optional
        The columns that the formula names.
    object : Result, optional
        The result of `rfsrc`, whose forest is then used as it is.
    cause : int, optional
        The cause whose importance is reported, counted from 1 in the order of their codes, by default the first.
        If it is given and a forest is grown, the splits are chosen for this cause.
    **others : dict, optional
        If a forest is grown, the arguments of `rfsrc` that set its growth are accepted. Here `ntree` is 1000 by
        default, `nodesize` is 2, and `mtry` is a third of the predictors, rounded up.

        `conservative="high"` takes the conservative threshold of `max_subtree` in the place of the "medium" one,
        and `importance` chooses the kind of importance. `method="md"` and `refit=False` are accepted only at these
        values. Arguments that cannot change the result are ignored, such as `verbose` and those of the other
        methods, and `seed` and `n_jobs` if a forest is given. Any other argument is an error.

    Returns
    -------
    Result
        A list with these fields:

        - `topvars`, an array with the names of the selected predictors, and `modelsize`, their number.
        - `varselect`, a data frame of all the predictors in order of their minimal `depth`, with their
          importance `vimp`.
        - `err.rate`, an array with the forest's out-of-bag error for each cause.
        - `md.obj`, the result of `max_subtree`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> pst.r.var_select(fit, cause=2).topvars.tolist()
    ['bili', 'albumin']
    """
    object = formula if isinstance(formula, Result) else object
    growing = take_growing(others) if object is None else {}
    na_action = others.pop("na_action", "na.omit") if object is None else None
    use_uno = others.pop("use_uno", True) if object is None else None
    level = settings.one_of("conservative", others.pop("conservative", "medium"), ("medium", "high"))
    method = importance_method(others.pop("importance", True)) or "anti"
    harmless = ("n_jobs", "seed", "proximity", "nrep", "K", "nstep", "mvars", *HARMLESS)
    refuse_others("var_select", others, GROWING, harmless, method="md", refit=False)
    if object is not None:
        grown = Grown.of(object)
    elif formula is None or data is None:
        raise InputError("var_select needs a forest, or a formula and data.")
    else:
        study = Study.read(formula, data, str(na_action))
        defaults: dict[str, Any] = {
            "ntree": 1000,
            "nodesize": 2,
            "mtry": math.ceil(len(study.formula.variables) / 3),
        }
        grown = Grown.new(grow(study, cause=cause, **defaults | growing), use_uno=use_uno)
    depths, scorer = _depths(grown, conservative=level == "high"), Scorer(grown)
    groups = [[feature] for feature in range(len(depths.order))]
    importance = importance_from(
        scorer.block_errors(scorer.block_size(None, IMPORTANCE_BLOCK), method, groups)
    )
    chosen = 0 if cause is None else place_of_cause(grown.model.schema.coding.causes, cause)
    table = depths.order[["depth"]].assign(vimp=importance[:, chosen]).sort_values("depth", kind="stable")
    top = np.array(table.index[table["depth"] <= depths.threshold], dtype=np.str_)
    return Result(
        {
            "err.rate": scorer.error,
            "modelsize": len(top),
            "topvars": top,
            "varselect": table,
            "md.obj": depths,
        }
    )

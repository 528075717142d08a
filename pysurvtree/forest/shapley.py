"""Tree SHAP values of a forest's risk at one time."""

import numpy as np
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data.resampling import all_rows
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Member
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.pooling import PooledEnsemble
from pysurvtree.kernels.prediction.descent import sort_into_leaves
from pysurvtree.kernels.prediction.shapley import add_shapley_values, trace_paths


def shapley_values(bag: OutOfBag, values: Floats, time: float, cause: int) -> tuple[float, Floats]:
    """The mean risk of the fit's rows, and rows x predictors of parts of the difference from it. `cause` is from 0."""
    ensemble, own_rows = bag.ensemble, all_rows(len(bag.values))
    if isinstance(ensemble, PooledEnsemble):
        raise InputError(
            "With late entry the trees' risk sets are pooled, so a risk is not a mean over trees and has no tree SHAP "
            "values. Use partial_dependence, or explain an AdditiveCox."
        )
    is_counted = ((ensemble.event_times <= time)[:, None] & (np.arange(ensemble.n_causes) == cause)).ravel()

    def of_tree(member: Member) -> tuple[float, Floats]:
        nodes, jumps, n_nodes = member.nodes, member.jumps, len(member.nodes.feature)
        leaf_of_jump = np.repeat(np.arange(n_nodes), np.diff(jumps.start))
        risk = np.bincount(leaf_of_jump, jumps.incidence * is_counted[jumps.slot], n_nodes).astype(float)
        rows, leaves = sort_into_leaves(nodes, bag.values, own_rows)
        cover = np.bincount(leaves, bag.rows.weight[rows], n_nodes) / bag.rows.weight.sum() + 1e-30
        mean, (parent, earlier), passing = (
            float(cover @ risk),
            np.zeros((2, n_nodes), np.int32),
            np.empty(n_nodes),
        )
        trace_paths(nodes, cover, parent, earlier, passing)
        degree = min(int(Tree(nodes).depth.max()), values.shape[1])
        points, weights = special.roots_sh_legendre(degree // 2 + 1)
        totals, scratch = np.zeros(values.shape), (np.empty(n_nodes), np.empty((n_nodes, len(points))))
        add_shapley_values(
            nodes,
            parent,
            earlier,
            passing,
            risk,
            values,
            points,
            weights,
            np.empty(2, np.uint32),
            *scratch,
            totals,
        )
        return mean, totals

    base, parts = 0.0, np.zeros(values.shape)
    for mean, totals in bag.workers.map(of_tree, ensemble.members, "Explaining", local=True):
        base, parts = base + mean, parts + totals
    return base / len(ensemble.members), parts / len(ensemble.members)

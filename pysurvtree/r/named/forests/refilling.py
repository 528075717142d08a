"""A forest's splits with leaves that are estimated from other rows, for `predict(outcome = "test")`."""

from dataclasses import replace

import numpy as np

from pysurvtree.arrays import Integers
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding
from pysurvtree.forest.ensemble import Ensemble, LeafCurves
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.rows import ForestRows
from pysurvtree.forest.sampling import Sampler
from pysurvtree.kernels.nodes import Nodes
from pysurvtree.kernels.prediction.descent import sort_into_leaves
from pysurvtree.r.named.forests.scoring import Grown


def refilled(grown: Grown, given: Dataset) -> Grown:
    """Each tree draws a sample of these rows as it did of its own, so the rest give an honest error."""
    model, old = grown.model, grown.model.sampler
    if model.counts.has_entry or old.counts is not None:
        raise InputError("outcome='test' needs a forest without entry times, samp and case_wt.")
    given.rows.require_events()
    rows = ForestRows.read(given, None)
    training, curves = rows.training, LeafCurves(rows.training)
    sampler, members = Sampler.read(training.cluster, old.with_replacement, old.n_drawn / old.n_clusters), []
    for number, member in enumerate(model.ensemble.members):
        sample = sampler.redraw(model.entropy, training.cluster, number)
        by_leaf, leaves = sort_into_leaves(member.nodes, training.data.values, sample)
        starts = np.searchsorted(leaves, np.arange(len(member.nodes.feature) + 1))
        members.append(
            curves.member(_avoiding_empty(member.nodes, starts), by_leaf, starts[:-1].astype(np.uint32))
        )
    ensemble = Ensemble(tuple(members), curves.event_times, curves.last_time, curves.n_causes)
    model = replace(model, ensemble=ensemble, sampler=sampler, scores=None)
    return replace(grown, estimator=holding(grown.estimator, model, OutOfBag(ensemble, rows, model.workers)))


def _avoiding_empty(nodes: Nodes, starts: Integers) -> Nodes:
    """A split with no row on one side sends all to the other, since an empty leaf would predict no events."""
    tree = Tree(nodes)
    is_empty = starts[tree.branch_end] == starts[:-1]
    threshold, missing_left, level_left = (
        nodes.threshold.copy(),
        nodes.missing_left.copy(),
        nodes.level_left.copy(),
    )
    ends = np.append(nodes.level_start[nodes.level_start >= 0], len(level_left))
    for node in np.flatnonzero(tree.is_split & ~is_empty & (np.roll(is_empty, -1) | is_empty[nodes.right])):
        missing_left[node] = goes_left = not is_empty[node + 1]
        if (start := nodes.level_start[node]) >= 0:
            level_left[start : ends[ends > start].min()] = goes_left
        else:
            threshold[node] = np.inf if goes_left else -np.finfo(float).max
    return nodes._replace(threshold=threshold, missing_left=missing_left, level_left=level_left)

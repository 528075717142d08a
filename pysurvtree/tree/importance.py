"""Goodness-of-split importance: how much of a tree's out-of-bag goodness a predictor carries."""

from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data import resampling
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError


def split_importance(
    grower: Grower, n_trees: int, seeds: np.random.SeedSequence, workers: Workers
) -> pd.Series:
    """The mean share of G that is lost out of bag when a predictor is permuted, largest first."""
    task = partial(_shares_lost, grower, cluster_level_predictors(grower.training))
    shares = [
        found
        for found in workers.map(task, seeds.spawn(n_trees), "Importance", grower.halt)
        if found is not None
    ]
    if not shares:
        raise InputError(
            "No bootstrap tree has a split that its out-of-bag rows can score. More data are needed."
        )
    names = pd.Index(grower.training.data.schema.encoding.names, name="predictor")
    importance = pd.Series(np.mean(shares, axis=0), names, name="importance").iloc[grower.features]
    return importance.sort_values(ascending=False, kind="stable")


def _shares_lost(grower: Grower, is_cluster_level: Flags, seed: np.random.SeedSequence) -> Floats | None:
    training, generator = grower.training, np.random.default_rng(seed)
    sample = resampling.bootstrap_sample(training.units(grower.by_cluster), generator)
    out_of_bag = resampling.rows_outside(sample, len(training))
    tree = grower.grow(sample, generator)
    goodness = grower.rescore(tree, out_of_bag).sum() if len(out_of_bag) else 0.0
    if goodness <= 0:
        return None
    shares = np.zeros(len(is_cluster_level))
    values = training.data.values.copy()
    for feature in np.unique(tree.nodes.feature[tree.is_split]):
        column = values[out_of_bag, feature]
        cluster = training.cluster[out_of_bag] if is_cluster_level[feature] else None
        values[out_of_bag, feature] = permuted(column, cluster, generator)
        shares[feature] = 1 - grower.rescore(tree, out_of_bag, values).sum() / goodness
        values[out_of_bag, feature] = column
    return shares

"""Selecting predictors by comparing their importance with that of permuted copies.

The importance of noise depends on how many cuts it offers and on how it varies between clusters. So a predictor is
compared only with copies of predictors of its own kind, in forests that are grown on the predictors and copies alike.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.predictors import Encoding
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.fitting import grow_alike
from pysurvtree.forest.importance import noise_importance
from pysurvtree.forest.out_of_bag import OutOfBag

DEFAULT_LEVEL = 0.03
_FEWEST_COPIES, _MOST_COPIES = 10, 200  # of one kind in one forest
_FEWEST_ALIKE = 10  # clusters of about one size, which swap their values
_CLUSTERED = 1.5  # the design effect from which a predictor counts as varying between clusters


def p_values(
    model: FittedForest,
    bag: OutOfBag,
    column: object,
    method: str,
    level: float,
    seeds: np.random.SeedSequence,
) -> pd.DataFrame:
    """Each predictor's importance in this `column`, and the share of copies that reach it."""
    if model.settings["feature_weights"] is not None:
        raise InputError(
            "Selection compares predictors that had equal chances, so fit without feature_weights."
        )
    training, names = bag.training, model.schema.encoding.names
    kind, is_cluster_level = _kinds(training), cluster_level_predictors(training)
    members = [np.flatnonzero(kind == one) for one in np.unique(kind)]
    counts = [int(np.clip(max(len(own), len(names) // 4), _FEWEST_COPIES, _MOST_COPIES)) for own in members]
    # The threshold is then at least the third largest of the copies.
    n_forests = math.ceil(3 / level / min(counts))
    found, of_copies, kind_of_copies = [], [], []
    for seed in seeds.spawn(n_forests):
        of_values, of_trees, of_noise = seed.spawn(3)
        generator = np.random.default_rng(of_values)
        copied = np.concatenate(
            [np.resize(generator.permutation(own), n) for own, n in zip(members, counts, strict=True)]
        )
        copies = [
            _copy(bag.values[:, feature], training.cluster, bool(is_cluster_level[feature]), generator)
            for feature in copied
        ]
        importance = _importance_beside(model, bag, copied, copies, method, of_trees, of_noise)[
            column
        ].to_numpy()
        found.append(importance[: len(names)])
        of_copies.append(importance[len(names) :])
        kind_of_copies.append(kind[copied])
    own, null, of_null = np.array(found), np.concatenate(of_copies), np.concatenate(kind_of_copies)
    chances = np.empty(own.shape)
    for features in members:
        alike = np.sort(null[of_null == kind[features[0]]])
        chances[:, features] = (1 + len(alike) - np.searchsorted(alike, own[:, features])) / (1 + len(alike))
    table = pd.DataFrame(
        {
            "importance": np.median(own, axis=0),
            "p_value": np.median(np.where(np.isnan(own), np.nan, chances), axis=0),
        },
        pd.Index(names, name="predictor"),
    )
    table["selected"] = (table["p_value"] <= level) & (table["importance"] > 0)
    return table.sort_values(["p_value", "importance"], ascending=[True, False], kind="stable")


def _kinds(training: Training) -> Integers:
    predictors, cluster = training.predictors, training.cluster
    n_values = np.array([len(np.unique(codes)) for codes in predictors.codes.T])
    cuts = np.searchsorted([2, 10], n_values) + (predictors.nominal & (n_values > 10))
    if training.n_clusters == len(training):
        return np.asarray(cuts)
    centred = (codes - codes.mean() for codes in predictors.codes.T)
    is_clustered = [np.sum(np.bincount(cluster, x) ** 2) > _CLUSTERED * (x @ x) for x in centred]
    return np.asarray(cuts + 4 * np.where(cluster_level_predictors(training), 2, is_clustered))


def _copy(x: Floats, cluster: Codes, is_cluster_level: bool, generator: np.random.Generator) -> Floats:
    """The same values without their link to the outcome, and about as alike within clusters as they were."""
    if is_cluster_level:
        return permuted(x, cluster, generator)
    # Clusters of about one size stand in a row twice, in two random orders, and each row takes the value opposite.
    sizes = np.bincount(cluster)
    ascending = np.sort(sizes)
    group = np.searchsorted(
        ascending[_FEWEST_ALIKE:][: max(len(sizes) - 2 * _FEWEST_ALIKE + 1, 0) : _FEWEST_ALIKE],
        sizes,
        side="right",
    )
    givers, takers = (
        np.lexsort((generator.random(len(x)), generator.permutation(len(sizes))[cluster], group[cluster]))
        for _ in range(2)
    )
    return x[givers][np.argsort(takers)]


def _importance_beside(
    model: FittedForest,
    bag: OutOfBag,
    copied: Integers,
    copies: list[Floats],
    method: str,
    of_trees: np.random.SeedSequence,
    of_noise: np.random.SeedSequence,
) -> pd.DataFrame:
    """Of the predictors and then the copies."""
    data, own = bag.training.data, model.schema.encoding.predictors
    everyone = [*own, *(own[feature] for feature in copied)]
    encoding = Encoding(tuple(replace(one, name=str(place)) for place, one in enumerate(everyone)), True)
    schema = replace(data.schema, formula=None, encoding=encoding)
    wider = replace(data, schema=schema, values=np.column_stack([data.values, *copies]))
    # A predictor keeps its chance of being tried at a node.
    tried = math.ceil(model.growth.limits.max_features * len(everyone) / len(own))
    forest = grow_alike(model, wider, bag.data.censoring_time, of_trees, {"max_features": tried})
    return noise_importance(forest, method, of_noise).loc[encoding.names]

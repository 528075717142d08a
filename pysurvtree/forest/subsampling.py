"""Confidence limits for importance, from forests on subsamples of the clusters."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.data.dataset import Dataset
from pysurvtree.errors import InputError
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.fitting import grow_alike
from pysurvtree.forest.importance import noise_importance
from pysurvtree.forest.out_of_bag import NothingOutOfBagError, OutOfBag
from pysurvtree.forest.rows import ForestRows
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters


def importance_limits(
    model: FittedForest,
    bag: OutOfBag,
    estimate: pd.DataFrame,
    method: str,
    share: float,
    level: float,
    seeds: list[np.random.SeedSequence],
) -> pd.DataFrame:
    """Normal limits with the delete-d jackknife's variance (Ishwaran and Lu, 2019)."""
    if model.sampler.counts is not None:
        raise InputError(
            "Subsamples need random samples for their trees, so this forest must not have inbag."
        )
    n_clusters = bag.training.n_clusters
    n_drawn = round(share * n_clusters)
    if bag.within_clusters:
        raise InputError(
            "Limits for importance come from subsamples of the clusters, which needs 10 effective ones."
        )
    if not 2 <= n_drawn < n_clusters:
        raise InputError(
            f"share must give a subsample at least 2, and not all, of the {n_clusters:,} clusters."
        )
    # Workers need the settings and not the trees.
    task = partial(
        _importance_in_subsample, replace(model, ensemble=model.ensemble.only([])), bag.data, method, n_drawn
    )
    found = [
        table for table in bag.workers.map(task, seeds, "Subsamples", unit="forest") if table is not None
    ]
    squares = pd.concat([(table - estimate) ** 2 for table in found] or [estimate * np.nan])
    # A subsample without a cause's events has no importance for it. Leaving many out would bias the rest.
    by_predictor = squares.groupby(level=0)
    variance = (
        by_predictor.mean()
        .where(by_predictor.count() >= 0.9 * len(seeds))
        .loc[estimate.index, estimate.columns]
    )
    if variance.isna().all(axis=None):
        raise InputError("Too many subsamples have too few events for an importance. Raise share.")
    error = np.sqrt(variance.to_numpy() * n_drawn / (n_clusters - n_drawn)).ravel()
    centre = estimate.to_numpy().ravel()
    margin = critical_value(level, few_clusters(bag.rows)) * error
    index = pd.MultiIndex.from_product([estimate.index, estimate.columns], names=["predictor", "cause"])
    return pd.DataFrame(
        {"importance": centre, "std_error": error, "lower": centre - margin, "upper": centre + margin}, index
    )


def _importance_in_subsample(
    model: FittedForest, data: ForestRows, method: str, n_drawn: int, seed: np.random.SeedSequence
) -> pd.DataFrame | None:
    of_rows, of_trees, of_noise = seed.spawn(3)
    training = data.training
    rows = np.flatnonzero(
        np.random.default_rng(of_rows).permutation(training.n_clusters)[training.cluster] < n_drawn
    )
    part: Dataset = training.data.take(rows)
    if not part.rows.y.event.any():
        return None
    until = None if data.censoring_time is None else data.censoring_time[rows]
    bag = grow_alike(model, part, until, of_trees, {"n_jobs": 1, "progress": False})
    try:
        return noise_importance(bag, method, of_noise)
    except NothingOutOfBagError:
        return None

"""Shuffling a predictor for its importance, in a way that keeps its level: the row or the cluster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysurvtree.arrays import Codes, Flags
from pysurvtree.engine.training import Training


def cluster_level_predictors(training: Training) -> Flags:
    """Which predictors are constant within every cluster."""
    representative = np.unique(training.cluster, return_index=True)[1][training.cluster]
    return np.array([(codes == codes[representative]).all() for codes in training.predictors.codes.T])


def permuted(column: NDArray[Any], cluster: Codes | None, generator: np.random.Generator) -> NDArray[Any]:
    """The values shuffled between rows or, given the clusters of a cluster-level predictor, between those."""
    if cluster is None:
        return generator.permutation(column)
    _, first_rows, members = np.unique(cluster, return_index=True, return_inverse=True)
    return generator.permutation(column[first_rows])[members]

"""Sending rows down a tree while groups of predictors are turned into noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.data import settings
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.engine.training import Training
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.kernels.prediction.descent import ANTI, PERMUTATION, RANDOM, routing_scratch
from pysurvtree.kernels.prediction.noising import add_noised_changes

METHODS = {"random": RANDOM, "permutation": PERMUTATION, "anti": ANTI}


@dataclass(frozen=True)
class Noising:
    """The predictors of a group turn into noise together, and one group at a time."""

    training: Training
    method: int
    group_of_feature: Codes  # LEAF for a predictor in no group, and in a last place that leaves look up
    is_cluster_level: Codes  # per group

    @classmethod
    def of(cls, training: Training, method: str, groups: Sequence[Sequence[int]] | None = None) -> Self:
        """`groups` share no predictor. By default each predictor is one."""
        code = METHODS[settings.one_of("method", method, METHODS)]
        of_features = cluster_level_predictors(training)
        groups = [[feature] for feature in range(len(of_features))] if groups is None else groups
        group_of_feature = np.full(len(of_features) + 1, LEAF, np.int32)
        for number, features in enumerate(groups):
            group_of_feature[list(features)] = number
        of_groups = np.array([of_features[list(features)].all() for features in groups], np.int32)
        return cls(training, code, group_of_feature, of_groups)

    def __len__(self) -> int:
        return len(self.is_cluster_level)

    def add_changes(
        self,
        nodes: Nodes,
        per_node: Floats,
        rows: Indices,
        leaves: Indices,
        generator: np.random.Generator,
        changes: Floats,
        left_share: Floats | None = None,
    ) -> None:
        """Add to groups x rows x causes how the noise changes the value of the leaf of each of `rows`.

        They are sorted by their `leaves`. `left_share` is each node's chance of sending a row left at random.
        """
        places, own_values = rows.astype(np.intp), np.empty(changes.shape[1:])
        own_values[places] = per_node.take(leaves, axis=0)
        donors = np.empty((2, len(own_values)), np.uint32)
        if self.method == PERMUTATION:
            donors[:, places] = (
                permuted(rows, None, generator),
                permuted(rows, self.training.cluster[rows], generator),
            )
        add_noised_changes(
            nodes,
            self.group_of_feature[nodes.feature],
            np.full(len(per_node), 0.5) if left_share is None else left_share,
            per_node,
            self.training.data.values,
            rows,
            np.searchsorted(leaves, np.arange(len(per_node) + 1, dtype=np.uint32)),
            own_values,
            self.method,
            donors,
            self.is_cluster_level,
            generator.bit_generator.random_raw(1),
            np.zeros(len(self), np.int64),
            *routing_scratch(nodes, len(rows)),
            changes,
        )

"""How much a blend's held-out error rises when a predictor is permuted in both members."""

from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.blend.held_out import HeldOut, mixed
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.forest.importance import ALL_CAUSES, importance_table, noise_changes

_N_PERMUTATIONS = 3


def permutation_importance(held: HeldOut, seeds: np.random.SeedSequence) -> pd.DataFrame:
    """Each tree permutes afresh, which averages much of the noise away. The additive model is scored a few times."""
    of_forest, *own = seeds.spawn(1 + _N_PERMUTATIONS)
    in_forest, folds = noise_changes(held.forest, "permutation", of_forest), held.folds
    is_cluster_level = cluster_level_predictors(held.training)

    def changes_by(seed: np.random.SeedSequence, feature: int) -> Floats:
        x, cluster = held.values[:, feature], held.training.cluster if is_cluster_level[feature] else None
        noise = permuted(x, cluster, np.random.default_rng(seed))
        linear = folds.linear + folds.term(feature, noise) - folds.term(feature, x)
        return np.asarray(
            mixed(in_forest[feature], folds.rankings(linear) - folds.risks, held.additive_weight)
        )

    first, *others = (importance_table(held, partial(changes_by, seed)) for seed in own)
    mean = sum((other.loc[first.index] for other in others), first) / _N_PERMUTATIONS
    return mean.sort_values(ALL_CAUSES, ascending=False, kind="stable")

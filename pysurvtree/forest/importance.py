"""How much a forest's out-of-bag error rises when a predictor is turned into noise."""

from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data import settings
from pysurvtree.forest.ensemble import Member
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.kernels.noising import ANTI, PERMUTATION, RANDOM, add_noised_changes
from pysurvtree.memory import require_room
from pysurvtree.tree.importance import cluster_level_predictors, permuted
from pysurvtree.tree.workers import Workers

METHODS = {"random": RANDOM, "permutation": PERMUTATION, "anti": ANTI}
ALL_CAUSES = "all causes"
# Sums over a fixed split of the trees do not depend on the number of workers.
_N_BATCHES = 8


def noise_importance(
    bag: OutOfBag, method: str, seeds: np.random.SeedSequence, workers: Workers
) -> pd.DataFrame:
    """Predictors x causes, with the mean over the causes, most important first."""
    code = METHODS[settings.one_of("method", method, METHODS)]
    members, is_scored = bag.ensemble.members, bag.is_scored
    shape = (*bag.values.shape, bag.ensemble.n_causes)
    require_room((4, *shape), "Use fewer predictors, or minimal_depth().")
    trees = list(zip(members, seeds.spawn(len(members)), strict=True))
    batches = [trees[start::_N_BATCHES] for start in range(min(_N_BATCHES, len(trees)))]
    task = partial(_batch_changes, bag, code, cluster_level_predictors(bag.training).astype(np.int32), shape)
    halt = np.zeros(1, np.bool_)
    changes = np.zeros(shape)
    for batch in workers.map(task, batches, "Importance", halt, unit="batch"):
        changes += batch
    n_trees = np.zeros(len(is_scored))
    for member in members:
        n_trees[member.rows_out_of_bag(0, len(is_scored))] += 1
    years_lost = bag.years_lost[is_scored]

    def concordances(feature: int) -> Floats:
        return bag.concordances(years_lost + changes[is_scored, feature] / n_trees[is_scored, None])

    baseline = bag.concordances(years_lost)
    noised = np.array(list(workers.map(concordances, range(shape[1]), "Scoring", halt, unit="predictor")))
    names = pd.Index(bag.training.data.schema.encoding.names, name="predictor")
    table = pd.DataFrame(baseline - noised, names, pd.Index(bag.rows.y.causes, dtype=object))
    table[ALL_CAUSES] = table.mean(axis="columns")
    return table.sort_values(ALL_CAUSES, ascending=False, kind="stable")


def _batch_changes(
    bag: OutOfBag,
    method: int,
    donor_kind: Codes,
    shape: tuple[int, ...],
    trees: list[tuple[Member, np.random.SeedSequence]],
) -> Floats:
    changes = np.zeros(shape)
    for member, seed in trees:
        generator = np.random.default_rng(seed)
        rows, leaves = bag.leaves(member)
        donors = np.empty((2, len(rows)), np.uint32)
        if method == PERMUTATION:
            donors[0] = permuted(rows, None, generator)
            donors[1] = permuted(rows, bag.training.cluster[rows], generator)
        random, last_seen = generator.bit_generator.random_raw(1), np.full(shape[1], -1)
        add_noised_changes(
            member.nodes,
            member.years_lost,
            bag.values,
            rows,
            leaves,
            method,
            donors,
            donor_kind,
            random,
            last_seen,
            changes,
        )
    return changes

"""How much a forest's out-of-bag error rises when a predictor is turned into noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data import settings
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.kernels.prediction.descent import ANTI, PERMUTATION, RANDOM, routing_scratch
from pysurvtree.kernels.prediction.noising import add_noised_changes
from pysurvtree.memory import require_room

METHODS = {"random": RANDOM, "permutation": PERMUTATION, "anti": ANTI}
ALL_CAUSES = "all causes"
# Sums over a fixed split of the trees do not depend on the number of workers.
_N_BATCHES = 8


def noise_importance(bag: OutOfBag, method: str, seeds: np.random.SeedSequence) -> pd.DataFrame:
    return importance_table(bag, noise_changes(bag, method, seeds).__getitem__)


def noise_changes(bag: OutOfBag, method: str, seeds: np.random.SeedSequence) -> Floats:
    """Predictors x rows x causes: how noise in each changes the out-of-bag risks."""
    code = METHODS[settings.one_of("method", method, METHODS)]
    members, is_scored, n_features = bag.ensemble.members, bag.is_scored, bag.values.shape[1]
    shape = (n_features, len(is_scored), bag.ensemble.n_causes)
    require_room(
        (2 + min(2 * bag.workers.n_threads, _N_BATCHES), *shape), "Use fewer predictors, or minimal_depth()."
    )
    trees = list(enumerate(seeds.spawn(len(members))))
    batches = [trees[start::_N_BATCHES] for start in range(min(_N_BATCHES, len(trees)))]
    task = partial(_batch_changes, bag, code, cluster_level_predictors(bag.training).astype(np.int32), shape)
    changes, n_trees = np.zeros(shape), np.zeros(len(is_scored))
    for batch, counts in bag.workers.map(task, batches, "Importance", unit="batch"):
        changes += batch
        n_trees += counts
    changes /= np.maximum(n_trees, 1)[:, None]
    return changes


def importance_table(bag: OutOfBag, changes_by: Callable[[int], Floats]) -> pd.DataFrame:
    """Predictors x causes, with the mean over the causes, most important first."""
    is_scored, n_features = bag.is_scored, bag.values.shape[1]
    risks, baseline = bag.risks[is_scored], bag.concordances(bag.risks[is_scored])

    def concordances(feature: int) -> Floats:
        return bag.concordances(risks + changes_by(feature)[is_scored])

    noised = list(bag.workers.map(concordances, range(n_features), "Scoring", unit="predictor", local=True))
    names = pd.Index(bag.training.data.schema.encoding.names, name="predictor")
    table = pd.DataFrame(baseline - np.array(noised), names, pd.Index(bag.rows.y.causes, dtype=object))
    # A rare cause's importance is mostly noise, and would swamp a plain mean.
    events = np.bincount(bag.rows.y.status, bag.rows.weight, table.shape[1] + 1)[1:]
    table[ALL_CAUSES] = (table * events).sum(axis="columns") / (table.notna() * events).sum(axis="columns")
    return table.sort_values(ALL_CAUSES, ascending=False, kind="stable")


def _batch_changes(
    bag: OutOfBag,
    method: int,
    donor_kind: Codes,
    shape: tuple[int, ...],
    trees: list[tuple[int, np.random.SeedSequence]],
) -> tuple[Floats, Floats]:
    """The sums of the changes, and how many of these trees have each row out of bag."""
    changes, own_values, n_trees = np.zeros(shape), np.empty(shape[1:]), np.zeros(shape[1])
    donors = np.empty((2, shape[1]), np.uint32)
    for number, seed in trees:
        generator = np.random.default_rng(seed)
        nodes = bag.ensemble.members[number].nodes
        per_node = bag.leaf_risks[number]
        rows, leaves = bag.leaves(number)
        places = rows.astype(np.intp)
        own_values[places], n_trees[places] = per_node.take(leaves, axis=0), n_trees[places] + 1
        if method == PERMUTATION:
            donors[:, places] = (
                permuted(rows, None, generator),
                permuted(rows, bag.training.cluster[rows], generator),
            )
        first_row = np.searchsorted(leaves, np.arange(len(per_node) + 1, dtype=np.uint32))
        random, noised_until = generator.bit_generator.random_raw(1), np.zeros(shape[0], np.int64)
        scratch = routing_scratch(nodes, len(rows))
        add_noised_changes(
            nodes,
            per_node,
            bag.values,
            rows,
            first_row,
            own_values,
            method,
            donors,
            donor_kind,
            random,
            noised_until,
            *scratch,
            changes,
        )
    return changes, n_trees

"""How much a forest's out-of-bag error rises when a predictor is turned into noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.forest.noising import Noising
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.memory import require_room

ALL_CAUSES = "all causes"
# Sums over a fixed split of the trees do not depend on the number of workers.
_N_BATCHES = 8


def noise_importance(
    bag: OutOfBag, method: str, seeds: np.random.SeedSequence, groups: dict[str, list[int]] | None = None
) -> pd.DataFrame:
    """Of each predictor, or of each of `groups` of them."""
    if groups is None:
        return importance_table(bag, noise_changes(bag, method, seeds).__getitem__)
    # Groups may overlap, so each has its own pass.
    changes = [noise_changes(bag, method, seeds, [features])[0] for features in groups.values()]
    return importance_table(bag, changes.__getitem__, list(groups))


def noise_changes(
    bag: OutOfBag, method: str, seeds: np.random.SeedSequence, groups: list[list[int]] | None = None
) -> Floats:
    """Predictors, or their groups, x rows x causes: how noise in each changes the out-of-bag risks."""
    noising, members, is_scored = (
        Noising.of(bag.training, method, groups),
        bag.ensemble.members,
        bag.is_scored,
    )
    shape = (len(noising), len(is_scored), bag.ensemble.n_causes)
    require_room(
        (2 + min(2 * bag.workers.n_threads, _N_BATCHES), *shape), "Use fewer predictors, or minimal_depth()."
    )
    trees = list(enumerate(seeds.spawn(len(members))))
    batches = [trees[start::_N_BATCHES] for start in range(min(_N_BATCHES, len(trees)))]
    task = partial(_batch_changes, bag, noising, shape)
    changes, n_trees = np.zeros(shape), np.zeros(len(is_scored))
    for batch, counts in bag.workers.map(task, batches, "Importance", unit="batch"):
        changes += batch
        n_trees += counts
    changes /= np.maximum(n_trees, 1)[:, None]
    return changes


def importance_table(
    bag: OutOfBag, changes_by: Callable[[int], Floats], names: list[str] | None = None
) -> pd.DataFrame:
    """Predictors x causes, with the mean over the causes, most important first."""
    is_scored, names = bag.is_scored, names or bag.training.data.schema.encoding.names
    risks, baseline = bag.risks[is_scored], bag.concordances(bag.risks[is_scored])

    def concordances(feature: int) -> Floats:
        return bag.concordances(risks + changes_by(feature)[is_scored])

    noised = list(bag.workers.map(concordances, range(len(names)), "Scoring", unit="predictor", local=True))
    table = pd.DataFrame(
        baseline - np.array(noised),
        pd.Index(names, name="predictor"),
        pd.Index(bag.rows.y.causes, dtype=object),
    )
    # A rare cause's importance is mostly noise, and would swamp a plain mean.
    events = np.bincount(bag.rows.y.status, bag.rows.weight, table.shape[1] + 1)[1:]
    table[ALL_CAUSES] = (table * events).sum(axis="columns") / (table.notna() * events).sum(axis="columns")
    return table.sort_values(ALL_CAUSES, ascending=False, kind="stable")


def _batch_changes(
    bag: OutOfBag, noising: Noising, shape: tuple[int, ...], trees: list[tuple[int, np.random.SeedSequence]]
) -> tuple[Floats, Floats]:
    """The sums of the changes, and how many of these trees have each row out of bag."""
    changes, n_trees = np.zeros(shape), np.zeros(shape[1])
    for number, seed in trees:
        rows, leaves = bag.leaves(number)
        n_trees[rows] += 1
        nodes, generator = bag.ensemble.members[number].nodes, np.random.default_rng(seed)
        noising.add_changes(nodes, bag.leaf_risks[number], rows, leaves, generator, changes)
    return changes, n_trees

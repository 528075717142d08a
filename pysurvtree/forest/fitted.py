"""A grown forest together with the rows that it was grown on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.data.columns import as_column, as_numbers, refuse_rows
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.pooling import PooledEnsemble, enters_late
from pysurvtree.forest.sampling import SUBSAMPLE_SHARE, Sampler
from pysurvtree.memory import require_room


@dataclass(frozen=True)
class ForestData:
    """The input of a forest, checked and sorted once, however many forests are grown on it."""

    training: Training
    source: Integers  # each training row's place in the user's data
    n_given: int
    censoring_time: Floats | None  # of the training rows

    @classmethod
    def read(cls, given: Dataset, censoring_time: Any) -> "ForestData":
        y = given.rows.y
        if given.rows.strata:
            raise InputError("The forest does not take strata. Use that column as a predictor.")
        if given.schema.formula and given.schema.formula.has_frailty:
            raise InputError("The forest does not model a frailty. Write cluster(...) instead.")
        y.require_clear_causes()
        training = Training.prepare(given.with_positive_weight())
        source = np.flatnonzero(given.rows.weight)[training.source]
        if censoring_time is not None:
            column = as_column(censoring_time, "censoring_time", len(y))
            times = as_numbers(column, "censoring_time")
            # Times were merged within rounding, so the same slack applies here.
            too_early = y.event & ~(times >= y.time * (1 - 1e-8))
            refuse_rows(column, too_early, "censoring_time is missing, or earlier than the event,")
            censoring_time = (times * (1 + 1e-12))[source]
        return cls(training, source, len(given), censoring_time)

    @property
    def counts(self) -> Counts:
        return Counts.of(
            self.training.data.rows,
            self.training.data.values,
            with_weight_zero=self.n_given - len(self.source),
        )

    def in_users_order(self, values: Floats) -> Floats:
        """Values of the training rows, with NaN for the rows of weight zero."""
        reordered = np.full((self.n_given, *values.shape[1:]), np.nan)
        reordered[self.source] = values
        return reordered


@dataclass(frozen=True)
class FittedForest:
    data: ForestData
    sampler: Sampler
    entropy: Any
    ensemble: Ensemble
    workers: Workers

    @classmethod
    def grow(
        cls,
        data: ForestData,
        grower: Grower,
        sampler: Sampler,
        entropy: Any,
        n_trees: int,
        workers: Workers,
        title: str = "Growing the forest",
    ) -> "FittedForest":
        y = data.training.data.rows.y
        # In doubles: the jumps, the nodes of leaves that are on average twice their least size, and the rest.
        n_nodes = min(
            SUBSAMPLE_SHARE * len(y) / grower.limits.min_samples_leaf,
            2.0 ** min(grower.limits.max_depth + 1, 62),
        )
        require_room(
            (n_trees, int(1.6 * y.event.sum() + (5 + len(y.causes)) * n_nodes + 200)), "Grow fewer trees."
        )
        seeds = np.random.SeedSequence(entropy).spawn(n_trees)
        forest = cls(data, sampler, entropy, Ensemble.grow(grower, sampler, seeds, workers, title), workers)
        if not enters_late(data.training.data.rows):
            return forest
        return replace(
            forest, ensemble=PooledEnsemble.of(forest.ensemble, data.training, forest.sample, workers)
        )

    @cached_property
    def out_of_bag(self) -> OutOfBag:
        return OutOfBag(self.ensemble, self.data.training, self.workers)

    def sample(self, tree: int) -> Indices:
        """A tree's training rows, drawn again from its seed."""
        seed = np.random.SeedSequence(self.entropy, spawn_key=(tree,))
        return self.sampler.draw(tree, self.data.training.cluster, np.random.default_rng(seed))

    def inbag_counts(self, tree: int) -> Integers:
        return np.bincount(self.data.source[self.sample(tree)], minlength=self.data.n_given)

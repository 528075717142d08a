"""From settings and data to a fitted forest."""

import contextlib
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Indices
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.engine.growing import Grower, Growth
from pysurvtree.engine.partitioning import check_input, read_limits, refuse_adjustment, workers_of
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.model import Settings
from pysurvtree.forest.ensemble import Ensemble, Member
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import NothingOutOfBagError, OutOfBag
from pysurvtree.forest.pilots import Pilot
from pysurvtree.forest.pooling import PooledEnsemble, enters_late
from pysurvtree.forest.rows import ForestRows
from pysurvtree.forest.rule import forest_rule, read_cause_weights, read_draws
from pysurvtree.forest.sampling import SUBSAMPLE_SHARE, Sampler
from pysurvtree.forest.tuning import AUTO, UNTUNED, Choice, Race, Trials, grid, search
from pysurvtree.memory import require_room

_MOST_TUNING_TREES = 200


@dataclass(frozen=True)
class Trainer:
    """Grows forests on the same rows and samples, so that chance does not decide between their settings."""

    settings: Settings
    rows: ForestRows
    sampler: Sampler
    entropy: Any

    def grower(self, choice: Choice) -> Grower:
        chosen, training = {**self.settings, **choice}, self.rows.training
        limits = read_limits(chosen, training.data, 1, 0.0, 1, len(self.cause_weights), random_cuts=True)
        rule = forest_rule(chosen, self.cause_weights, self.rows.censoring_time, training)
        return Grower(training, rule, limits, draws=read_draws(chosen, training.data.schema.encoding.names))

    @property
    def cause_weights(self) -> Floats:
        return read_cause_weights(self.settings["cause_weights"], self.rows.training.data.rows.y.causes)

    def grow(
        self, grower: Grower, title: str, n_trees: int, grown: tuple[Member, ...] = ()
    ) -> tuple[tuple[Member, ...], OutOfBag]:
        """The trees before any pooling, of which `grown` are the first, and the forest."""
        training, workers = self.rows.training, workers_of(self.settings)
        y = training.data.rows.y
        # In doubles: the jumps, the nodes of leaves that are on average twice their least size, and the rest.
        n_nodes = min(
            SUBSAMPLE_SHARE * len(y) / grower.limits.min_samples_leaf,
            2.0 ** min(grower.limits.max_depth + 1, 62),
        )
        require_room(
            (n_trees, int(1.6 * y.event.sum() + (5 + len(y.causes)) * n_nodes + 200)), "Grow fewer trees."
        )
        seeds = np.random.SeedSequence(self.entropy).spawn(n_trees)
        ensemble = Ensemble.grow(grower, self.sampler, seeds, workers, title, grown)
        members = ensemble.members
        if enters_late(training.data.rows):
            ensemble = PooledEnsemble.of(ensemble, training, self.sample, workers)
        return members, OutOfBag(ensemble, self.rows, workers)

    def sample(self, tree: int) -> Indices:
        return self.sampler.redraw(self.entropy, self.rows.training.cluster, tree)

    def trials(self, n_trees: int, times: Any = None) -> Trials:
        return Trials(
            lambda choice: self.grow(self.grower(choice), "Tuning", n_trees)[1], self.cause_weights, times
        )

    def pilot(self, choice: Choice) -> Pilot:
        return Pilot(partial(self.grow, self.grower(choice), "Tuning"))

    def fit(
        self, schema: Schema, choice: Choice, tuning: pd.DataFrame | None, grown: tuple[Member, ...] = ()
    ) -> tuple[FittedForest, OutOfBag]:
        grower = self.grower(choice)
        bag = self.grow(grower, "Growing the forest", self.settings["n_estimators"], grown)[1]
        if grower.limits.max_depth and all(len(member.nodes.feature) == 1 for member in bag.ensemble.members):
            message = f"No tree split: no cut leaves min_samples_leaf={choice['min_samples_leaf']} rows on both sides."
            largest = max(len(self.sample(tree)) for tree in range(len(bag.ensemble.members)))
            if grower.limits.min_samples_split > max(largest, 2):
                message = f"No tree split: a node needs {grower.limits.min_samples_split} rows, which no sample has."
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)
        model = FittedForest(
            settings=self.settings,
            schema=schema,
            counts=self.rows.counts,
            growth=Growth.of(grower),
            digest=self.rows.training.digest,
            ensemble=bag.ensemble,
            sampler=self.sampler,
            entropy=self.entropy,
            chosen=choice | {"max_features": grower.limits.max_features},
            tuning=tuning,
        )
        return model, bag


def fit_forest(
    chosen: Settings, given: Dataset, inbag: Any, censoring_time: Any
) -> tuple[FittedForest, OutOfBag]:
    """Settle what is "auto" with pilot forests, and grow the trees."""
    refuse_adjustment(given.schema, "A forest")
    check_input(chosen, given)
    rows, entropy = ForestRows.read(given, censoring_time), seed_sequence(chosen["random_state"]).entropy
    n_trees, cluster = settings.whole_number("n_estimators", chosen["n_estimators"], 1), rows.training.cluster
    if inbag is None:
        sampler = Sampler.read(cluster, chosen["bootstrap"], chosen["max_samples"])
    else:
        settings.refuse_unused("bootstrap", chosen["bootstrap"], False, "beside inbag")
        settings.refuse_unused("max_samples", chosen["max_samples"], None, "beside inbag")
        sampler = Sampler.following(inbag, (n_trees, rows.n_given), rows.source, cluster)
    trainer, given_choice = Trainer(chosen, rows, sampler, entropy), {name: chosen[name] for name in UNTUNED}
    choice = {name: UNTUNED[name] if value == AUTO else value for name, value in given_choice.items()}
    if AUTO in (chosen["max_features"], chosen["min_samples_leaf"]) and chosen["max_depth"] != 0:
        weights = trainer.cause_weights
        with contextlib.suppress(NothingOutOfBagError):
            start_race = partial(Race, trainer.pilot, weights, n_trees)
            race = search(
                given_choice,
                rows.training.data.rows,
                given.values.shape[1],
                int(np.count_nonzero(weights)),
                start_race,
            )
            return trainer.fit(given.schema, race.best, race.table, race.pilot.members)
    return trainer.fit(given.schema, choice, None)


def tune_forest(
    model: FittedForest, rows: ForestRows, min_samples_leaf: Any, max_features: Any, times: Any, n_trees: Any
) -> tuple[FittedForest, OutOfBag]:
    """Try all pairs, and grow the trees again with the best."""
    n_grown = len(model.ensemble.members)
    trainer = Trainer(model.settings, rows, model.sampler, model.entropy)
    n_trees = (
        min(n_grown, _MOST_TUNING_TREES)
        if n_trees is None
        else settings.whole_number("n_estimators", n_trees, 1)
    )
    if model.sampler.counts is not None and n_trees > n_grown:
        raise InputError(f"The given in-bag counts serve only {n_grown} trees.")
    trials = trainer.trials(n_trees, times)
    candidates = grid(
        min_samples_leaf, max_features, rows.training.data.rows, len(model.schema.encoding.predictors)
    )
    best = min((model.chosen | candidate for candidate in candidates), key=trials.error)
    return replace(trainer, settings={**model.settings, **best}).fit(model.schema, best, trials.table)


def grow_alike(
    model: FittedForest,
    data: Dataset,
    censoring_time: Floats | None,
    seed: np.random.SeedSequence,
    changes: Settings,
) -> OutOfBag:
    """A forest with a fitted one's settings on other rows or predictors, always with random samples."""
    training, sampler = Training.prepare(data), model.sampler
    share = sampler.n_drawn / sampler.n_clusters if sampler.counts is None else None
    chosen = {**model.settings, **model.chosen, **changes}
    until = None if censoring_time is None else censoring_time[training.source]
    trainer = Trainer(
        chosen,
        ForestRows(training, training.source, len(data), until),
        Sampler.read(training.cluster, chosen["bootstrap"], share),
        int(seed.generate_state(1, np.uint64)[0]),
    )
    return trainer.grow(trainer.grower({}), "Growing the forest", chosen["n_estimators"])[1]

"""Predictions for the rows of a blend's fit from members that have not seen their cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from pysurvtree.additive.hazards import Hazards
from pysurvtree.additive.terms import Terms
from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary

Value = TypeVar("Value", float, Floats)


def fold_of_rows(cluster: Codes, n_folds: int, entropy: Any) -> Integers:
    """Whole clusters, dealt at random. No tree's seed has a key of two numbers."""
    generator = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(0, 0)))
    return np.asarray(generator.permutation(int(cluster.max()) + 1)[cluster] % n_folds)


@dataclass(frozen=True)
class Folds:
    """The additive model, fitted without each fold of a forest's training rows."""

    bag: OutOfBag
    terms: Terms
    fold_of_row: Integers
    hazards: tuple[Hazards, ...]

    def _by_fold(self, predict: Callable[[Hazards, Integers], Floats]) -> Floats:
        def of_fold(fold: int) -> Floats:
            return predict(self.hazards[fold], np.flatnonzero(self.fold_of_row == fold))

        found = np.concatenate(
            [*self.bag.workers.map(of_fold, range(len(self.hazards)), "Predicting", unit="fold", local=True)]
        )
        return found[np.argsort(np.argsort(self.fold_of_row, kind="stable"))]

    @cached_property
    def linear(self) -> Floats:
        coef = np.hstack([one.coef for one in self.hazards])
        of_all = self.terms.linear(self.bag.values, coef).reshape(
            len(self.fold_of_row), len(self.hazards), -1
        )
        return of_all[np.arange(len(of_all)), self.fold_of_row]

    def term(self, feature: int, x: Floats) -> Floats:
        """Rows x causes: one predictor's part of `linear`, if it had these values."""
        return self._by_fold(lambda hazards, rows: self.terms.effect(feature, x[rows], hazards.coef))

    def curves(self, times: Floats, hazard: bool) -> Floats:
        linear = self.linear
        return self._by_fold(
            lambda own, rows: (own.cumulative if hazard else own.incidence)(linear[rows], times)
        )

    def rankings(self, linear: Floats) -> Floats:
        tau, has_entry = self.bag.concordance_horizon or self.bag.ensemble.last_time, self.bag.has_entry
        return self._by_fold(lambda hazards, rows: hazards.rankings(linear[rows], tau, has_entry))

    @cached_property
    def risks(self) -> Floats:
        return self.rankings(self.linear)


class HeldOut(OutOfBag):
    """The forest's predictions out of bag, mixed with those of the folds. It is scored as a forest is."""

    source = "held out"

    def __init__(self, forest: OutOfBag, folds: Folds, additive_weight: float) -> None:
        super().__init__(forest.ensemble, forest.data, forest.workers)
        self.forest, self.folds, self.additive_weight = forest, folds, additive_weight

    def curves(self, times: Floats, hazard: bool = False, by_cause: bool = True) -> Floats:
        additive = self.folds.curves(times, hazard)
        additive = additive if by_cause else additive.sum(axis=1, keepdims=True)
        return mixed(self.forest.curves(times, hazard, by_cause), additive, self.additive_weight)

    @cached_property
    def risks(self) -> Floats:
        return mixed(self.forest.risks, self.folds.risks, self.additive_weight)

    @cached_property
    def additive_summary(self) -> OutOfBagSummary:
        """On the same rows as the forest's."""
        return HeldOut(self.forest, self.folds, 1.0).summary


def mixed(forest: Value, additive: Value, additive_weight: float) -> Value:
    return (1 - additive_weight) * forest + additive_weight * additive

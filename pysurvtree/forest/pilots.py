"""Judging a forest's settings by a small pilot forest.

A few trees predict worse than many, and the more so the smaller their leaves. That part of the error halves when the
trees double. So the errors of a pilot and of its two halves give an estimate of the error of the whole forest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pysurvtree.arrays import Flags, Floats
from pysurvtree.forest.ensemble import Member
from pysurvtree.forest.out_of_bag import OutOfBag

_BLOCK_ROWS = 1024


class Judge:
    """Scores pilots that are grown on the same samples as `first`, so that the same rows are out of bag."""

    def __init__(self, first: OutOfBag, cause_weights: Floats, n_final_trees: int) -> None:
        self._first, self._weights, self._n_final_trees = (
            first,
            cause_weights / cause_weights.sum(),
            n_final_trees,
        )
        self._scored = np.flatnonzero(first.is_scored)

    @property
    def measure(self) -> str:
        return "discordance" if self._first.has_entry else "integrated_brier"

    def losses(self, pilot: OutOfBag) -> Floats:
        """Their mean is the estimate. There is one for each scored row, or for the discordance one in all."""
        ensemble, values, workers = pilot.ensemble, pilot.values, pilot.workers
        n_trees = len(ensemble.members)
        parts = [ensemble.only(part) for part in np.array_split(np.arange(n_trees), min(n_trees, 2))]
        if pilot.has_entry:
            tau = self._first.concordance_horizon
            found = [
                part.leaf_means(part.leaf_risks(tau, True), values, workers, out_of_bag=True)
                for part in parts
            ]
        else:
            found = [
                part.curves(values, self._times[:-1], workers, hazard=False, out_of_bag=True)
                for part in parts
            ]
        one, other = found[0], found[-1]
        for half, twin in ((one, other), (other, one)):
            is_unseen = np.isnan(half.reshape(len(half), -1)[:, 0])
            half[is_unseen] = twin[is_unseen]
        # A row is out of bag for about a third of the pilot's trees, but a new row is predicted by all the forest's.
        vanishing = max(1 - n_trees / 3 / self._n_final_trees, 0.0)
        if pilot.has_entry:
            one, other = one[self._scored], other[self._scored]
            whole, *halves = (self._discordance(risks) for risks in ((one + other) / 2, one, other))
            return np.array([whole - vanishing * (np.mean(halves) - whole)])
        losses = np.empty(len(self._scored))
        for start in range(0, len(losses), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            first, second = one[self._scored[block]], other[self._scored[block]]
            errors = ((first + second) / 2 - self._has_failed[block]) ** 2 - vanishing * (
                (first - second) / 2
            ) ** 2
            losses[block] = np.einsum("rct,rt->rc", errors, self._cell_weights[block]) @ self._weights
        return losses

    def _discordance(self, risks: Floats) -> float:
        return 1 - float(np.nan_to_num(self._first.concordances(risks), nan=0.5) @ self._weights)

    @cached_property
    def _times(self) -> Floats:
        return self._first.default_times

    @cached_property
    def _has_failed(self) -> Flags:
        """Rows x causes x times."""
        y, causes = self._first.outcome.y, np.arange(1, len(self._weights) + 1)
        return np.asarray(
            (y.status[:, None] == causes)[:, :, None] & (y.time[:, None, None] <= self._times[:-1])
        )

    @cached_property
    def _cell_weights(self) -> Floats:
        """Rows x times, as in `integrated_brier_score`."""
        outcome = self._first.outcome
        weights = np.column_stack([outcome.weights_at(time) for time in self._times[:-1]])
        return np.asarray(weights * (np.diff(self._times) / self._times[-1] / outcome.weight.mean()))


@dataclass
class Pilot:
    """The first trees of the forest that some settings would give."""

    grow: Callable[[int, tuple[Member, ...]], tuple[tuple[Member, ...], OutOfBag]]
    members: tuple[Member, ...] = ()
    losses: list[Floats] = field(default_factory=list)  # at each size that it has had

    def grow_to(self, n_trees: int) -> OutOfBag:
        self.members, bag = self.grow(n_trees, self.members)
        return bag

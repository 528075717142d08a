"""Choosing a forest's settings by the out-of-bag error of small pilot forests."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.pilots import Judge, Pilot

AUTO = "auto"
# A pilot is scored at each of these sizes, unless it is by then this many standard errors behind the best.
PILOT_SIZES, _HOPELESS = (16, 40), 1.0
# For what is "auto" when nothing can be tuned.
UNTUNED: dict[str, Any] = {"max_features": "sqrt", "min_samples_leaf": 10, "n_cuts": 10, "combine": "chi2"}
_LEAF_SIZES, _FIRST_LEAF_SIZE = (3, 5, 10, 20, 40, 80, 160, 320), 10
# Tiny leaves would gain little in huge data, and their trees would fill the memory.
_MOST_LEAVES = 100_000
_ROWS_PER_WEIGHT_RATIO, _ENOUGH_FOR_A_MEAN = 10, 20

Choice = dict[str, Any]


class Trials:
    """Remembers the out-of-bag error of each choice of a grid."""

    def __init__(self, grow: Callable[[Choice], OutOfBag], cause_weights: Floats, times: Any = None) -> None:
        self._grow, self._cause_weights, self._times = grow, cause_weights, times
        self._errors: dict[tuple[tuple[str, Any], ...], float] = {}
        self._measure = "integrated_brier"

    def error(self, choice: Choice) -> float:
        key = tuple(choice.items())
        if key not in self._errors:
            self._errors[key] = self._error_of(self._grow(choice))
        return self._errors[key]

    def _error_of(self, bag: OutOfBag) -> float:
        if not bag.has_entry or self._times is not None:
            return float(
                np.average(bag.brier_scores(self._times)[self._measure], weights=self._cause_weights)
            )
        self._measure = "discordance"
        concordances = np.nan_to_num(bag.concordances(bag.risks[bag.is_scored]), nan=0.5)
        return 1 - float(np.average(concordances, weights=self._cause_weights))

    @property
    def table(self) -> pd.DataFrame:
        return _table(self._errors, self._measure)


class Race:
    """Holds the best choice so far with its pilot, and the estimated error of each that has been tried."""

    def __init__(
        self, pilot_of: Callable[[Choice], Pilot], cause_weights: Floats, n_trees: int, start: Choice
    ) -> None:
        self._pilot_of, self._sizes = pilot_of, sorted({min(size, n_trees) for size in PILOT_SIZES})
        self.best, self.pilot = start, pilot_of(start)
        for size in self._sizes:
            bag = self.pilot.grow_to(size)
            if not self.pilot.losses:
                self._judge = Judge(bag, cause_weights, n_trees)
            self.pilot.losses.append(self._judge.losses(bag))
        self._errors = {tuple(start.items()): float(self.pilot.losses[-1].mean())}

    def is_won_by(self, choice: Choice) -> bool:
        """Try a choice, which takes the place of the best if its error is lower."""
        if tuple(choice.items()) in self._errors:
            return False
        pilot = self._pilot_of(choice)
        for size, best in zip(self._sizes, self.pilot.losses, strict=True):
            pilot.losses.append(self._judge.losses(pilot.grow_to(size)))
            behind = pilot.losses[-1] - best
            if len(behind) > 1 and behind.mean() > _HOPELESS * behind.std() / math.sqrt(len(behind)):
                break
        self._errors[tuple(choice.items())] = self._errors[tuple(self.best.items())] + behind.mean()
        if behind.mean() < 0:
            self.best, self.pilot = choice, pilot
        return self.pilot is pilot

    @property
    def table(self) -> pd.DataFrame:
        return _table(self._errors, self._judge.measure)


def _table(errors: dict[tuple[tuple[str, Any], ...], float], measure: str) -> pd.DataFrame:
    return pd.DataFrame([dict(key) | {measure: error} for key, error in errors.items()])


def _least_leaf_size(rows: Observations) -> float:
    """A leaf's risk is biased if the leaf may by chance lack its heavy rows, as in a case-cohort study.

    The Brier score hardly notices that, though the mean risk can be doubled.
    """
    counts, totals = np.bincount(rows.y.status), np.bincount(rows.y.status, rows.weight)
    means = totals[counts >= _ENOUGH_FOR_A_MEAN] / counts[counts >= _ENOUGH_FOR_A_MEAN]
    return _ROWS_PER_WEIGHT_RATIO * float(means.max() / means.min() - 1) if len(means) else 0.0


def _search_values(
    rows: Observations, n_features: int, n_causes: int = 1
) -> dict[str, tuple[list[Any], int]]:
    """Each setting's values, and the place at which the search starts. Those that matter most come first."""
    root = math.ceil(math.sqrt(n_features))
    features = sorted({min(root * factor, n_features) for factor in (1, 2, 4)})
    fitting = [size for size in _LEAF_SIZES if size <= max(len(rows) / 8, 3)]
    least = max(len(rows) / _MOST_LEAVES, _least_leaf_size(rows))
    leaves = [size for size in fitting if size >= least] or fitting[-1:]
    return {
        "combine": (["chi2", "sum"] if n_causes > 1 else ["chi2"], 0),
        "min_samples_leaf": (leaves, min(bisect_left(leaves, _FIRST_LEAF_SIZE), len(leaves) - 1)),
        "max_features": (features, min(1, len(features) - 1)),
        "n_cuts": ([1, 10], 0),
    }


def search(
    given: Choice, rows: Observations, n_features: int, n_causes: int, start_race: Callable[[Choice], Race]
) -> Race:
    """Settle what is "auto": move one setting at a time to a neighbouring value, for as long as the error falls."""
    options = {
        name: option
        for name, option in _search_values(rows, n_features, n_causes).items()
        if given[name] == AUTO
    }
    places = {name: start for name, (_, start) in options.items()}

    def choice(at: dict[str, int]) -> Choice:
        return given | {name: options[name][0][place] for name, place in at.items()}

    race, before = start_race(choice(places)), None
    while places != before:
        before = places
        for name, (values, _) in options.items():
            for step in (1, -1):
                while 0 <= places[name] + step < len(values):
                    moved = places | {name: places[name] + step}
                    if not race.is_won_by(choice(moved)):
                        break
                    places = moved
    return race


def grid(min_samples_leaf: Any, max_features: Any, rows: Observations, n_features: int) -> list[Choice]:
    """All pairs of the given values, or of those that the search may try where they are None."""
    given = {"min_samples_leaf": min_samples_leaf, "max_features": max_features}
    options = _search_values(rows, n_features)
    leaves, features = (
        options[name][0] if values is None else np.atleast_1d(np.array(values, dtype=object)).tolist()
        for name, values in given.items()
    )
    if not leaves or not features:
        raise InputError("tune needs at least one value of min_samples_leaf and of max_features.")
    return [{"min_samples_leaf": leaf, "max_features": tried} for leaf in leaves for tried in features]

"""Choosing a forest's settings by the out-of-bag error of small pilot forests."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.errors import InputError
from pysurvtree.forest.out_of_bag import OutOfBag

AUTO = "auto"
PILOT_TREES = 100
# For what is "auto" when nothing can be tuned.
UNTUNED: dict[str, Any] = {"max_features": "sqrt", "min_samples_leaf": 10, "n_cuts": 10, "combine": "chi2"}
_LEAF_SIZES = (3, 5, 10, 20, 40, 80, 160, 320)
# Tiny leaves would gain little in huge data, and their trees would fill the memory.
_MOST_LEAVES = 100_000

Choice = dict[str, Any]


class Trials:
    """Remembers the error of each choice that has been tried."""

    def __init__(self, grow: Callable[[Choice], OutOfBag], cause_weights: Floats, times: Any = None) -> None:
        self._grow, self._cause_weights, self._times = grow, cause_weights, times
        self._errors: dict[tuple[tuple[str, Any], ...], float] = {}
        self._measure = "integrated_brier"

    @property
    def n_causes(self) -> int:
        return int(np.count_nonzero(self._cause_weights))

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
        return pd.DataFrame([dict(key) | {self._measure: error} for key, error in self._errors.items()])


def _search_values(n_rows: int, n_features: int, n_causes: int = 1) -> dict[str, tuple[list[Any], int]]:
    """Each setting's values, and the place at which the search starts."""
    root = math.ceil(math.sqrt(n_features))
    features = sorted({min(root * factor, n_features) for factor in (1, 2, 4)})
    leaves = [size for size in _LEAF_SIZES if n_rows / _MOST_LEAVES <= size <= max(n_rows / 8, 3)] or [
        _LEAF_SIZES[-1]
    ]
    return {
        "max_features": (features, min(1, len(features) - 1)),
        "min_samples_leaf": (leaves, min(1, len(leaves) - 1)),
        "combine": (["chi2", "sum"] if n_causes > 1 else ["chi2"], 0),
        "n_cuts": ([1, 10], 0),
    }


def search(given: Choice, n_rows: int, n_features: int, trials: Trials) -> Choice:
    """Settle what is "auto": move one setting at a time to a neighbouring value, for as long as the error falls."""
    options = {
        name: option
        for name, option in _search_values(n_rows, n_features, trials.n_causes).items()
        if given[name] == AUTO
    }
    places = {name: start for name, (_, start) in options.items()}

    def choice(at: dict[str, int]) -> Choice:
        return given | {name: options[name][0][place] for name, place in at.items()}

    before = None
    while places != before:
        before = places
        for name, (values, _) in options.items():
            for step in (1, -1):
                while 0 <= places[name] + step < len(values):
                    moved = places | {name: places[name] + step}
                    if trials.error(choice(moved)) >= trials.error(choice(places)):
                        break
                    places = moved
    return choice(places)


def grid(min_samples_leaf: Any, max_features: Any, n_rows: int, n_features: int) -> list[Choice]:
    """All pairs of the given values, or of those that the search may try where they are None."""
    given = {"min_samples_leaf": min_samples_leaf, "max_features": max_features}
    options = _search_values(n_rows, n_features)
    leaves, features = (
        options[name][0] if values is None else np.atleast_1d(np.array(values, dtype=object)).tolist()
        for name, values in given.items()
    )
    if not leaves or not features:
        raise InputError("tune needs at least one value of min_samples_leaf and of max_features.")
    return [{"min_samples_leaf": leaf, "max_features": tried} for leaf in leaves for tried in features]

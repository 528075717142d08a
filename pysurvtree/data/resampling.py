"""Samples of whole clusters.

`units` numbers what is drawn: each row's cluster, or the row itself. A sample lists row numbers in
ascending order, once for every time that their unit was drawn.
"""

from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Indices
from pysurvtree.errors import InputError


def seed_sequence(random_state: Any) -> np.random.SeedSequence:
    """The root from which every tree gets its own seed, whichever worker grows it."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return np.random.SeedSequence(int.from_bytes(random_state.bytes(16)))
    if random_state is None or (isinstance(random_state, int | np.integer) and random_state >= 0):
        return np.random.SeedSequence(None if random_state is None else int(random_state))
    raise InputError(
        f"random_state must be None, a whole number from 0 or a NumPy generator, not {random_state!r}."
    )


def all_rows(n_rows: int) -> Indices:
    return np.arange(n_rows, dtype=np.uint32)


def bootstrap_sample(units: Codes, generator: np.random.Generator, n_drawn: int | None = None) -> Indices:
    """Units drawn with replacement; by default as many as there are."""
    n_units = int(units.max()) + 1
    counts = np.bincount(generator.integers(n_units, size=n_drawn or n_units), minlength=n_units)
    return np.repeat(all_rows(len(units)), counts[units])


def rows_outside(sample: Indices, n_rows: int) -> Indices:
    """The rows that a sample leaves out."""
    return np.asarray(all_rows(n_rows)[np.bincount(sample, minlength=n_rows) == 0])


def folds(units: Codes, n_folds: int, generator: np.random.Generator) -> list[Indices]:
    """The rows of each of `n_folds` random, nearly equal sets of units."""
    fold_of_unit = generator.permutation(int(units.max()) + 1) % n_folds
    return [all_rows(len(units))[fold_of_unit[units] == fold] for fold in range(n_folds)]

"""The rows that a forest is grown on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.columns import as_column, as_numbers, refuse_rows
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError


@dataclass(frozen=True)
class ForestRows:
    """The input of a forest, checked and sorted once, however many forests are grown on it."""

    training: Training
    source: Integers  # each training row's place in the user's data
    n_given: int
    censoring_time: Floats | None  # of the training rows

    @classmethod
    def read(cls, given: Dataset, censoring_time: Any, digest: str | None = None) -> "ForestRows":
        """`digest` is that of a fit whose rows these should be."""
        y = given.rows.y
        if given.rows.strata:
            raise InputError("The forest does not take strata. Use that column as a predictor.")
        if given.schema.formula and given.schema.formula.has_frailty:
            raise InputError("The forest does not model a frailty. Write cluster(...) instead.")
        y.require_clear_causes()
        used = given.with_positive_weight()
        training = Training.prepare(used) if digest is None else Training.of_fit(used, digest)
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

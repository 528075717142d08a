"""The input of a regression: complete rows and their model matrix."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.design import Design
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import Settings
from pysurvtree.nonparametric.sampling_weights import rescaled


@dataclass(frozen=True)
class Problem:
    """Complete rows, with sampling weights rescaled, and their model matrix."""

    settings: Settings
    schema: Schema
    counts: Counts
    design: Design
    rows: Observations
    columns: Floats
    values: Floats  # the encoded predictors

    @classmethod
    def of(cls, settings: Settings, given: Dataset) -> Self:
        weighted = given.with_positive_weight()
        data = _complete_rows(weighted)
        data.rows.require_events()
        design, y, cause = Design.learn(data), data.rows.y, settings.get("cause")
        rows = rescaled(data.rows, y.event if cause is None else np.equal(y.status, y.cause_number(cause)))
        counts = Counts.of(
            data.rows,
            data.values,
            with_weight_zero=len(given) - len(weighted),
            with_missing_predictors=len(weighted) - len(data),
        )
        return cls(settings, given.schema, counts, design, rows, design.matrix(data.values), data.values)

    @property
    def names(self) -> list[str]:
        return self.design.names

    @property
    def has_frailty_term(self) -> bool:
        return bool(self.schema.formula and self.schema.formula.has_frailty)

    def shared_fields(self, names: list[str] | None = None) -> dict[str, Any]:
        """The fields of a `FittedRegression` that need no estimate. `names` are for more coefficients than columns."""
        rows, follow_up = self.rows, np.zeros(max(len(self.rows.strata), 1))
        np.maximum.at(follow_up, rows.stratum * bool(rows.strata), rows.y.time)
        return {
            "settings": self.settings,
            "schema": self.schema,
            "counts": self.counts,
            "design": self.design,
            "coef_names": names or self.names,
            "follow_up": follow_up,
        }

    def groupings(self) -> Iterator[Codes]:
        """For each predictor that is a category or has two values, the rows' groups from 0."""
        for column, predictor in zip(self.values.T, self.schema.encoding.predictors, strict=True):
            if predictor.levels is not None or np.isin(column, [column.min(), column.max()]).all():
                yield np.unique(column, return_inverse=True)[1].astype(np.int32)

    def events_of(self, cause: Any) -> Flags:
        """Which rows fail of a cause. None stands for the outcome's only kind of event."""
        y = self.rows.y
        if cause is None:
            y.require_one_event_type()
            return y.event
        fails = np.equal(y.status, y.cause_number(cause))
        if not fails.any():
            raise InputError(f"The rows that can be used have no event of the cause {cause!r}.")
        return fails


def _complete_rows(data: Dataset) -> Dataset:
    missing = np.isnan(data.values)
    incomplete = missing.any(axis=1)
    if not incomplete.any():
        return data
    names = listing(data.schema.encoding.names[index] for index in np.flatnonzero(missing.any(axis=0)))
    if incomplete.all():
        raise InputError(
            f"Every row has a missing value in {names}. Leave out the predictors that are mostly missing."
        )
    message = f"{incomplete.sum():,} of {len(data):,} rows were left out for missing values in {names}."
    warnings.warn(message, PysurvtreeWarning, stacklevel=5)
    return data.take(~incomplete)

"""The input of a regression: complete rows and their model matrix."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.columns import as_data_frame, as_numbers, complete_levels, is_number
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.design import Design
from pysurvtree.data.formula.syntax import Call, symbols
from pysurvtree.data.numerals import as_measured
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.predictors import column_named
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import FittedModel, Settings
from pysurvtree.nonparametric.sampling_weights import rescaled

MOST_CENSORING_GROUPS = 100
TYPICAL_SHARES = (0.01, 0.5, 0.99)


@dataclass(frozen=True)
class RegressionRows:
    """The rows that a regression is fitted on: those with a positive weight and all their predictors."""

    data: Dataset
    labels: pd.Index  # in the user's data
    censoring_group: Codes
    # Of each numeric column that the formula transforms: a low, a middle and a high value.
    typical: dict[str, Floats]
    left_out: dict[str, int]
    places: Integers | None = None  # in the user's data, from 0. A saved file does not hold them

    @property
    def clusters(self) -> list[Any]:
        """The labels of those that have rows."""
        rows = self.data.rows
        return (
            [rows.cluster_labels[number] for number in np.unique(rows.cluster)] if rows.is_clustered else []
        )

    @classmethod
    def of(cls, given: Dataset, X: Any, censoring_group: Any = None) -> Self:
        """`X` holds the columns that `given` was read from."""
        X, has_weight = as_data_frame(X), given.rows.weight > 0
        used = np.flatnonzero(_complete_rows(given, has_weight))
        labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(given))
        left_out = {
            "with_weight_zero": int((~has_weight).sum()),
            "with_missing_predictors": int(has_weight.sum()) - len(used),
        }
        return cls(
            given if len(used) == len(given) else given.take(used),
            labels[used],
            _censoring_groups(censoring_group, len(given))[used],
            _typical_values(given.schema, X, used),
            left_out,
            used,
        )


@dataclass(frozen=True)
class OnlyClusters:
    """What a frailty model's file of format 1 holds of its rows."""

    clusters: list[Any]


KeptRows = RegressionRows | OnlyClusters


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
    censoring_group: Codes

    @classmethod
    def of(cls, settings: Settings, used: RegressionRows, design: Design | None = None) -> Self:
        data = used.data
        data.rows.require_events()
        design, y, cause = design or Design.learn(data), data.rows.y, settings.get("cause")
        rows = rescaled(data.rows, y.event if cause is None else np.equal(y.status, y.cause_number(cause)))
        counts, columns = Counts.of(data.rows, data.values, **used.left_out), design.matrix(data.values)
        return cls(settings, data.schema, counts, design, rows, columns, data.values, used.censoring_group)

    @property
    def names(self) -> list[str]:
        return self.design.names

    @cached_property
    def offset(self) -> Floats:
        return self.design.offset(self.values)

    def linear(self, coef: Floats) -> Floats:
        return self.columns @ coef + self.offset

    @property
    def has_frailty_term(self) -> bool:
        return bool(self.schema.formula and self.schema.formula.has_frailty)

    def require_coefficients(self, wanted: str) -> None:
        if not self.names:
            raise InputError(f"The model has no coefficients, which are needed for {wanted}.")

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
        for feature in sorted({coding.feature for term in self.design.terms for coding in term}):
            column, predictor = self.values[:, feature], self.schema.encoding.predictors[feature]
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


def rows_of_fit(model: FittedModel, kept: KeptRows | None, data: Any) -> RegressionRows:
    """Those that the estimator kept, or the same ones in `data`."""
    if data is None:
        if not isinstance(kept, RegressionRows):
            raise InputError(
                "This model was saved without its rows. Pass them as data=, or save it with rows=True."
            )
        return kept
    schema = model.schema
    with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
        X = data if schema.formula or not isinstance(data, Mapping) else data.get("X")
        rows = RegressionRows.of(schema.read(data), X, schema.extra_values(data).get("censoring_group"))
    difference = schema.difference_from_fit(data) if schema.fingerprint else ""
    if difference or not model.counts.describe(rows.data.rows):
        raise InputError(
            f"This needs the rows that the model was fitted on, in any order. {difference}".strip()
        )
    return rows


def _complete_rows(data: Dataset, among: Flags) -> Flags:
    missing = np.isnan(data.values) & among[:, None]
    incomplete = np.asarray(missing.any(axis=1))
    if not incomplete.any():
        return among
    names = listing(data.schema.encoding.names[index] for index in np.flatnonzero(missing.any(axis=0)))
    if incomplete[among].all():
        raise InputError(
            f"Every row has a missing value in {names}. Leave out the predictors that are mostly missing."
        )
    message = f"{incomplete.sum():,} of {among.sum():,} rows were left out for missing values in {names}."
    warnings.warn(message, PysurvtreeWarning, stacklevel=5)
    return np.asarray(among & ~incomplete)


def _censoring_groups(given: Any, n_rows: int) -> Codes:
    if given is None:
        return np.zeros(n_rows, np.int32)
    groups, labels = complete_levels(given, "The censoring group", n_rows)
    if len(labels) > MOST_CENSORING_GROUPS:
        raise InputError(
            f"There may be up to {MOST_CENSORING_GROUPS} censoring groups, not {len(labels):,}. Merge them."
        )
    return groups


def _typical_values(schema: Schema, X: Any, used: Integers) -> dict[str, Floats]:
    if schema.formula is None:
        return {}
    inside_calls = set().union(*(symbols(one) for one in schema.formula.variables if isinstance(one, Call)))
    columns = {
        name: as_measured(column_named(X, name)) for name in inside_calls & {*schema.formula.columns(X)}
    }
    known = {
        name: as_numbers(one.iloc[used].dropna(), name) for name, one in columns.items() if is_number(one)
    }
    return {
        name: np.quantile(known[name], TYPICAL_SHARES, method="nearest")
        for name in sorted(known)
        if len(known[name])
    }

"""A model's input, whether it came as arrays or as a formula with a data frame."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.columns import as_column, as_data_frame, require_same_order
from pysurvtree.data.fingerprint import Columns, Fingerprint
from pysurvtree.data.formula.evaluate import TRUTH_LETTERS
from pysurvtree.data.formula.model import Formula, outcome_parts, require_frame
from pysurvtree.data.formula.syntax import Expression, Symbol, deparse, symbols
from pysurvtree.data.headers import has_column
from pysurvtree.data.observations import Observations, match_strata
from pysurvtree.data.plausibility import looks_like_identifier
from pysurvtree.data.predictors import Encoding, column_named
from pysurvtree.data.status import StatusCoding
from pysurvtree.data.surv import Surv, as_surv
from pysurvtree.errors import InputError, PysurvtreeWarning, listing

_FIT_ARGUMENTS = {"X", "y", "cluster", "strata", "sample_weight"}


@dataclass(frozen=True)
class Schema:
    """What a fitted model must know to read new rows. It holds none of the rows it was fitted on."""

    formula: Formula | None
    encoding: Encoding
    coding: StatusCoding
    strata: tuple[str, ...]
    is_clustered: bool
    is_weighted: bool
    # A model's own arguments of `fit` that were given, each with its column's name if it had one.
    extra_columns: dict[str, str | None] = field(default_factory=dict)
    fingerprint: Fingerprint | None = None  # of the fit's columns; None in a file of format 1

    @property
    def variables(self) -> list[Expression]:
        """Each predictor as the formula writes it, or as a plain name."""
        return self.formula.variables if self.formula else [*map(Symbol, self.encoding.names)]

    def columns_read(self, X: Any, rows: Observations, extras: Mapping[str, Any]) -> Columns:
        """All that a fit takes from the user. `extras` holds the values of the `extra_columns`."""
        if self.formula:
            columns = [(name, column_named(X, name)) for name in self.formula.columns(X)]
        else:
            X = self.encoding.columns_of(X)
            columns = [(str(role), column) for role, column in rows.y.to_frame().items()]
            columns += [(name, column_named(X, name)) for name in self.encoding.names]
            if rows.is_clustered:
                columns.append(("cluster", pd.Series(rows.cluster_labels).iloc[rows.cluster]))
            if rows.strata:
                columns.append(("strata", pd.Series(rows.strata).iloc[rows.stratum]))
        if self.is_weighted:
            columns.append(("weights", pd.Series(rows.weight)))
        return columns + [(name, as_column(extras[name], name, len(rows))) for name in self.extra_columns]

    def values(
        self,
        X: Any,
        unknown_as_missing: bool = False,
        for_thresholds: bool = False,
        spare: Collection[int] = (),
    ) -> Floats:
        """The encoded predictors of new rows. A data frame may lack the columns of the `spare` ones, which are NaN."""
        if isinstance(X, Dataset):
            return X.values
        X, variables = as_data_frame(X), self.variables
        headers = X.columns if isinstance(X, pd.DataFrame) and self.encoding.by_name else None
        kept = [
            index
            for index, variable in enumerate(variables)
            if headers is None
            or index not in spare
            or all(has_column(name, headers) for name in symbols(variable) - TRUTH_LETTERS.keys())
        ]
        columns = self.formula.predictors(X, [variables[index] for index in kept]) if self.formula else X
        encoding = replace(self.encoding, predictors=tuple(self.encoding.predictors[index] for index in kept))
        found = encoding.encode(columns, unknown_as_missing, for_thresholds)
        if len(kept) == len(variables):
            return found
        values = np.full((len(found), len(variables)), np.nan)
        values[:, kept] = found
        return values

    def predictor_frame(self, X: Any) -> pd.DataFrame:
        """The predictors of new rows before they are encoded, in the model's order."""
        if self.formula:
            return self.formula.predictors(as_data_frame(X))
        X = self.encoding.columns_of(X)
        return pd.DataFrame({name: column_named(X, name) for name in self.encoding.names})

    def stratum_numbers(self, X: Any, strata: Any, n_rows: int) -> Codes:
        """The strata of new rows: as given, or from the columns that the formula names."""
        if isinstance(X, Dataset):
            return X.rows.stratum
        require_same_order(X, strata)
        if self.formula is not None and self.strata:
            if strata is not None:
                raise InputError(
                    "The formula names the strata, so they are read from the data. Leave out strata=."
                )
            strata = self.formula.strata_of(X)
        return match_strata(strata, self.strata, n_rows)

    def outcome(self, X: Any, y: Any, *columns: Any) -> Surv:
        """The outcome of rows that a model is scored on. Its causes are the model's, even if these rows lack one."""
        require_same_order(X, y, *columns)
        outcome = as_surv(y, self.coding)
        fewer, more = sorted((self.coding, outcome.coding), key=lambda coding: len(coding.causes))
        if fewer.is_logical and len(more.causes) > 1:
            raise InputError(
                f"Of the model's status and this outcome's, one is true or false and the other has the causes "
                f"{listing(more.causes)}, so their events cannot be matched. "
                "Give the status in the same form as in the fit."
            )
        return outcome

    def extra_values(self, data: Any) -> dict[str, Any]:
        """The values of `extra_columns` in what `read` takes."""
        values = {}
        for argument, column in self.extra_columns.items():
            if self.formula is None and argument in data:
                values[argument] = data[argument]
            elif column is not None:
                values[argument] = column_named(data, column)
            else:
                fix = "Fit with the name of a column." if self.formula else "Add it to the mapping."
                raise InputError(f"The fit had a {argument}, which these data do not give. {fix}")
        return values

    def read(self, data: Any, unknown_as_missing: bool = False) -> "Dataset":
        """Other rows with their outcome: a data frame for a formula, else a mapping of `fit`'s arguments."""
        X, rows = self._predictors_and_rows(data)
        return Dataset(self, rows, self.values(X, unknown_as_missing))

    def fingerprint_of(self, data: Any) -> Fingerprint:
        """Of other rows, as `read` takes them."""
        return Fingerprint.of(self.columns_read(*self._predictors_and_rows(data), self.extra_values(data)))

    def difference_from_fit(self, data: Any) -> str:
        """How other rows differ from those of the fit, in words. Empty if they do not."""
        if self.fingerprint is None:
            return "The model has no record of its rows."
        columns = self.columns_read(*self._predictors_and_rows(data), self.extra_values(data))
        return self.fingerprint.difference(columns)

    def _predictors_and_rows(self, data: Any) -> tuple[Any, Observations]:
        if self.formula is not None:
            X, rows = require_frame(data), self.formula.observations(data, coding=self.coding)
        elif (
            isinstance(data, Mapping)
            and {"X", "y"} <= data.keys() <= _FIT_ARGUMENTS | self.extra_columns.keys()
        ):
            X = data["X"]
            require_same_order(*data.values())
            rows = Observations.read(
                data["y"], data.get("cluster"), data.get("strata"), data.get("sample_weight")
            )
        else:
            raise InputError(
                'A model fitted without a formula takes other rows as {"X": X, "y": y, "cluster": ...}.'
            )
        for what, fitted, given in (
            ("clusters", self.is_clustered, rows.is_clustered),
            ("strata", bool(self.strata), bool(rows.strata)),
            ("weights", self.is_weighted, rows.is_weighted),
        ):
            if fitted != given:
                fix = (
                    "Pass weights= as the name of a column."
                    if self.formula
                    else "Give both the same arguments."
                )
                raise InputError(f"Only one of the two sets of rows has {what}. {fix}")
        return X, rows


@dataclass(frozen=True)
class Dataset:
    """Rows with their encoded predictors."""

    schema: Schema
    rows: Observations
    values: Floats

    def __post_init__(self) -> None:
        if len(self.values) != len(self.rows):
            raise InputError(f"X has {len(self.values)} rows, but y has {len(self.rows)}.")

    @classmethod
    def from_arrays(cls, X: Any, y: Any, cluster: Any, strata: Any, weights: Any, **extras: Any) -> Self:
        """`extras` are a model's own arguments of `fit` that hold a value for each row."""
        require_same_order(X, y, cluster, strata, weights)
        X = as_data_frame(X)
        if isinstance(X, pd.DataFrame):
            _warn_of_identifiers(_identifiers(X, map(str, X.columns)))
        return cls._learn(None, X, Observations.read(y, cluster, strata, weights), extras)

    @classmethod
    def from_formula(
        cls,
        text: str,
        data: pd.DataFrame,
        weights: Any,
        not_predictor: Any = None,
        as_in_r: bool = False,
        **extras: Any,
    ) -> Self:
        """`not_predictor` is one more column, by name or as its values, that `.` leaves out.

        With `as_in_r`, an identifier that `.` brings in is a warning, not an error, so that R scripts run.
        """
        data = require_frame(data)
        formula = Formula.read(text, data, weights, not_predictor)
        identifiers = _identifiers(data, formula.from_dot)
        if identifiers and not as_in_r:
            name = deparse(Symbol(identifiers[0]))
            raise InputError(
                f"The '.' makes a predictor of {listing(identifiers)}, which looks like an identifier. After it, write "
                f"'- {name}' to leave it out, '+ cluster({name})' if rows share it, or '+ {name}' to use it."
            )
        _warn_of_identifiers(identifiers)
        rows = formula.observations(data, weights)
        if leaked := [
            deparse(part) for part in outcome_parts(formula.outcome)[1:3] if part in formula.variables
        ]:
            message = f"{listing(leaked)} is both in the outcome and a predictor, which flatters the fit."
            warnings.warn(message, PysurvtreeWarning, stacklevel=3)
        return cls._learn(formula, data, rows, extras)

    @classmethod
    def _learn(cls, formula: Formula | None, X: Any, rows: Observations, extras: dict[str, Any]) -> Self:
        predictors = formula.predictors(X, fitting=True) if formula else X
        encoding = Encoding.learn(predictors)
        named = {
            name: value if formula and isinstance(value, str) else None
            for name, value in extras.items()
            if value is not None
        }
        schema = Schema(
            formula, encoding, rows.y.coding, rows.strata, rows.is_clustered, rows.is_weighted, named
        )
        data = cls(schema, rows, encoding.encode(predictors))
        extras |= {name: column_named(X, column) for name, column in named.items() if column}
        fingerprint = Fingerprint.of(schema.columns_read(X, rows, extras))
        return replace(data, schema=replace(schema, fingerprint=fingerprint))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Any) -> Self:
        return replace(
            self, rows=self.rows.take(rows), values=self.values.take(np.arange(len(self))[rows], axis=0)
        )

    def with_positive_weight(self) -> Self:
        return self if self.rows.weight.all() else self.take(np.flatnonzero(self.rows.weight))


def _identifiers(data: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if looks_like_identifier(name, column_named(data, name))]


def _warn_of_identifiers(names: list[str]) -> None:
    if names:
        message = f"The predictors include {listing(names)}, which looks like an identifier."
        warnings.warn(message, PysurvtreeWarning, stacklevel=4)

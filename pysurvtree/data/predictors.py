"""Predictor columns as one matrix of floats, the same way at fitting and at prediction."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from pysurvtree.arrays import Floats, transposed
from pysurvtree.data.columns import (
    as_data_frame,
    as_numbers,
    factorise,
    is_category,
    is_logical,
    is_number,
    is_single_precision,
    label,
    match_levels,
    refuse_respellings,
    refuse_rows,
    usable,
)
from pysurvtree.data.headers import header_name, header_names
from pysurvtree.data.numerals import as_measured
from pysurvtree.data.plausibility import refuse_unlikely_categories
from pysurvtree.errors import InputError, listing

MOST_LEVELS = 2_000


@dataclass(frozen=True)
class Predictor:
    """One column. A category is encoded as its level's number, and a missing value as NaN."""

    name: str
    levels: tuple[str, ...] | None = None  # None for numbers
    ordered: bool = False

    @property
    def is_nominal(self) -> bool:
        return self.levels is not None and not self.ordered

    @classmethod
    def learn(cls, name: str, column: pd.Series) -> Self:
        if is_logical(column) and column.notna().any():
            return cls(name, ("FALSE", "TRUE"))
        if is_number(column) or column.dtype.kind in "mMc":
            return cls(name)
        levels = tuple(map(label, factorise(column)[1]))
        is_declared = is_category(column)
        if not is_declared:
            refuse_unlikely_categories(name, column, levels)
            refuse_respellings(column, levels, f"The predictor {name!r}")
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"The predictor {name!r} has {len(levels):,} categories, and the limit is {MOST_LEVELS:,}. "
                "Merge categories, or leave it out."
            )
        return cls(name, levels, is_declared and bool(column.cat.ordered))

    def encode(self, column: pd.Series, unknown_as_missing: bool) -> Floats:
        if self.levels is None:
            values = as_numbers(column, f"The predictor {self.name!r}")
            refuse_rows(column, np.isinf(values), f"The predictor {self.name!r} is infinite")
            return values
        codes, unknown = match_levels(column, list(self.levels))
        if unknown and not unknown_as_missing:
            raise InputError(
                f"The predictor {self.name!r} has the level {listing(unknown)}, which the model has not seen. "
                f"It knows {listing(self.levels)}. Correct the level, or for a tree, forest or additive model "
                'set unknown_levels="missing".'
            )
        return np.where(codes < 0, np.nan, codes)


@dataclass(frozen=True)
class Encoding:
    """The predictors of a model, in order."""

    predictors: tuple[Predictor, ...]
    by_name: bool  # False if the model was fitted on a plain array

    @classmethod
    def learn(cls, X: Any) -> Self:
        frame, by_name = _as_frame(X)
        repeated = frame.columns[frame.columns.duplicated()]
        if len(repeated):
            raise InputError(f"More than one column is named {listing(repeated.unique())}. Rename them.")
        return cls(
            tuple(Predictor.learn(name, as_measured(usable(frame[name]))) for name in frame.columns), by_name
        )

    @property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    def columns_of(self, X: Any) -> pd.DataFrame:
        """`X` with the predictors' names. A data frame's columns are matched by name."""
        frame, has_names = _as_frame(X)
        if not (has_names and self.by_name):
            if frame.shape[1] != len(self.predictors):
                raise InputError(
                    f"X has {frame.shape[1]} features, but the model is expecting {len(self.predictors)} "
                    f"features as input: {listing(self.names)}."
                )
            return frame.set_axis(self.names, axis="columns")
        return respelt(frame, self.names)

    def encode(self, X: Any, unknown_as_missing: bool = False, for_thresholds: bool = False) -> Floats:
        """Rows x predictors. Other columns of a data frame are not used.

        With `for_thresholds`, a number of single precision becomes the least that it can stand for. It then goes
        left at a threshold that it was rounded from.
        """
        frame = self.columns_of(X)
        values = np.empty((len(self.predictors), len(frame))).T
        for index, predictor in enumerate(self.predictors):
            column = column_named(frame, predictor.name)
            values[:, index] = predictor.encode(column, unknown_as_missing)
            if for_thresholds and predictor.levels is None and is_single_precision(column):
                singles = values[:, index].astype(np.float32)
                midway = (np.nextafter(singles, -np.inf).astype(float) + singles) / 2
                values[:, index] = np.nextafter(midway, np.inf)
        return transposed(values.T)


def column_named(frame: pd.DataFrame, name: str) -> pd.Series:
    """One column of the user's data, or an error that offers the nearest name."""
    frame = cast(pd.DataFrame, as_data_frame(frame))
    if name not in frame.columns:
        frame, name = frame.rename(columns=str), header_name(name, frame.columns)
    column = frame[name]
    if column.ndim > 1:
        raise InputError(f"More than one column is named {name!r}. Rename them.")
    return usable(column)


def respelt(frame: pd.DataFrame, names: Iterable[str], beside: Iterable[str] = ()) -> pd.DataFrame:
    """The data, with the columns that `names` mean spelt as those are. `header_names` has the rules."""
    found = header_names(names, frame.columns, beside)
    spelling = {column: name for name, column in found.items() if column != name}
    return frame.rename(columns=spelling) if spelling else frame


def _as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    X = as_data_frame(X)
    if isinstance(X, pd.DataFrame):
        return (
            X if X.columns.inferred_type == "string" else X.set_axis([*map(str, X.columns)], axis="columns")
        ), True
    if sparse.issparse(X):
        raise InputError("X is a sparse matrix, and sparse input is not supported. Pass X.toarray().")
    array = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    if array.ndim != 2:
        raise InputError(
            f"X must be a data frame or a 2-D array, but has the shape {array.shape}. "
            "Reshape your data to one row per observation."
        )
    return pd.DataFrame(array, columns=[f"x{index}" for index in range(array.shape[1])]), False

"""Single columns: their checks, and the labels and order of their levels."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.numerals import Numeral, as_measured, has_numerals, refuse_lost_spelling
from pysurvtree.data.unreadable import refuse_unreadable
from pysurvtree.errors import InputError, listing


def as_column(values: Any, name: str, n_rows: int | None = None) -> pd.Series:
    """Any one-dimensional input as a series. Columns are matched by position, never by index."""
    if isinstance(values, str):
        raise InputError(
            f"{name} must hold one value per row, not the text {values!r}. Pass the column itself."
        )
    if not isinstance(values, pd.Series):
        if hasattr(values, "to_list") and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
            values = _from_other_library(values)
        if not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray | np.ndarray):
            values = np.asarray(values, dtype=object)
        if values.ndim != 1:
            raise InputError(f"{name} must be one column, but has the shape {values.shape}.")
        values = pd.Series(values)
    if n_rows is not None and len(values) != n_rows:
        raise InputError(f"{name} has {len(values)} values for {n_rows} rows.")
    return usable(values)


def usable(column: pd.Series) -> pd.Series:
    """A column that is about to be used, with the type that its values show."""
    refuse_unreadable(column)
    return column if column.dtype != object or has_numerals(column) else column.infer_objects()


def _from_other_library(column: Any) -> Any:
    """A column of polars, whose Enum lists its levels in order."""
    levels = getattr(getattr(column, "dtype", None), "categories", None)
    if hasattr(levels, "to_list"):
        return pd.Categorical(column.to_list(), levels.to_list(), ordered=True)  # type: ignore[union-attr]
    values = np.asarray(column)
    return pd.Categorical(values) if levels is not None else values


def as_data_frame(data: Any) -> Any:
    """Another library's data frame, such as polars', as one of pandas. Anything else is left as it is."""
    if type(data).__name__ == "LazyFrame":
        raise InputError("A LazyFrame has no rows yet. Call its collect() first.")
    if isinstance(data, pd.DataFrame) or not hasattr(data, "columns"):
        return data
    return pd.DataFrame({str(name): as_column(data[name], str(name)) for name in data.columns})


def require_same_order(*columns: Any) -> None:
    """Refuse pandas objects that have the same rows in different orders, since they are paired by position."""
    indexes = [index for column in columns if isinstance(index := getattr(column, "index", None), pd.Index)]
    for one, other in combinations(indexes, 2):
        if len(one) == len(other) and not one.equals(other) and one.is_unique and one.isin(other).all():
            raise InputError(
                "The inputs have the same index in different orders, and rows are paired by position. "
                "Sort them alike, or pass arrays if the positions are right."
            )


def refuse_rows(column: pd.Series, bad: Flags, problem: str, fix: str = "Correct or remove them.") -> None:
    """Raise an error that names the bad rows by their index, if there are any."""
    if bad.any():
        raise InputError(
            f"{problem} in {'row' if bad.sum() == 1 else 'rows'} {listing(column.index[bad])}. {fix}"
        )


def refuse_missing(column: pd.Series, name: str) -> None:
    """Raise an error that names the rows without a value. Blank text is no value."""
    refuse_rows(column, is_missing(column), f"{name} is missing")


def is_missing(column: pd.Series) -> Flags:
    """Which rows have no value."""
    missing: Flags = column.isna().to_numpy()
    if column.dtype.kind == "O" and not is_category(column):
        try:
            blanks = [
                value for value in column.dropna().unique() if isinstance(value, str) and not value.strip()
            ]
        except TypeError as error:
            raise InputError(
                f"The column {column.name!r} must hold one number or text per row ({error})."
            ) from None
        missing = missing | column.isin(blanks).to_numpy()
    return missing


def is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_logical(column: pd.Series) -> bool:
    """Whether the column holds only true, false and missing values."""
    return not is_category(column) and types.infer_dtype(column) == "boolean"


def is_number(column: pd.Series) -> bool:
    """Whether the column holds only real numbers and missing values."""
    if is_category(column):
        return False
    return types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def as_numbers(column: pd.Series, name: str) -> Floats:
    """The column as floats, with NaN for missing values, and durations in days.

    Text is read only if all of it is numbers.
    """
    column = as_measured(column)
    if column.dtype.kind == "m":
        return np.asarray(pd.to_timedelta(column).to_numpy() / np.timedelta64(1, "D"), dtype=float)
    if is_single_precision(column):
        return _as_written(column.to_numpy(dtype=np.float32, na_value=np.nan))
    if column.dtype.kind in "Mc" or isinstance(column.dtype, pd.PeriodDtype):
        fix = (
            "The difference of two dates is in days, as in Surv(end - start, status) or I(start - born). "
            "For a date itself, add a column of numbers to the data, such as the year."
        ) * (column.dtype.kind != "c")
        raise InputError(f"{name} must be numeric, not {column.dtype}. {fix}")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy().astype(float)
    if is_category(column):
        column = column.astype(object)
    numbers = pd.to_numeric(column, errors="coerce")
    words = numbers.isna().to_numpy() & ~is_missing(column)
    if words.any():
        _refuse_unread_dates(column, words, name)
        refuse_rows(column, words, f"{name} must be numeric, but holds {listing(column[words].unique())}")
    return numbers.to_numpy(dtype=float, na_value=np.nan, copy=True)


def is_single_precision(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4


def _as_written(singles: NDArray[np.float32]) -> Floats:
    """The decimal of up to seven digits that each value stands for, if there is one: 9.8, and not 9.80000019."""
    values = singles.astype(float)
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(values)))
        for digits in (7, 6):
            power = 10.0 ** np.clip(digits - 1 - magnitude, 0, 22)
            rounded = np.round(singles * power) / power
            values = np.where(rounded.astype(np.float32) == singles, rounded, values)
    return values


def with_timestamps(column: pd.Series) -> pd.Series:
    """Python's dates as pandas' own, in any year. Any other column is left as it is."""
    if column.dtype != object or types.infer_dtype(column) not in ("date", "datetime"):
        return column
    moments = [None if pd.isna(cell) else pd.Timestamp(cell).asm8 for cell in column]
    found = pd.Series(np.array(moments, "datetime64[us]"), column.index, name=column.name)
    return found.dt.tz_localize("UTC") if any(getattr(cell, "tzinfo", None) for cell in column) else found


def looks_like_date(value: object) -> bool:
    return bool(
        re.match(r"\d{1,4}[-./]\d\d?[-./]\d{1,4}\b|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}\b", str(value))
    )


def _refuse_unread_dates(column: pd.Series, is_text: Flags, name: str) -> None:
    is_date = is_text & column.map(looks_like_date).to_numpy(bool)
    if 2 * is_date.sum() > is_text.sum():
        others = is_text & ~is_date
        refuse_rows(column, others, f"{name} holds dates, but also {listing(column[others].unique())}")
        raise InputError(
            f"{name} holds dates as text, such as {column[is_date].iloc[0]!r}. Use pandas.to_datetime, or "
            "read the file with read_table. There the dates must all be real, in one format and with four-digit "
            "years. If the order of day and month is open, give day_first= (--day-first or --month-first)."
        )


def respellings(levels: Iterable[Any]) -> list[str]:
    """Two levels that differ only in case, spaces, a closing full stop or the form of a letter; or none."""
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str):
            key = "".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
            if seen.setdefault(key, level) != level:
                return [seen[key], level]
    return []


def refuse_respellings(column: pd.Series, levels: Iterable[Any], name: str) -> None:
    """Text only: the levels of a factor are as the user wants them."""
    if not is_category(column) and (pair := respellings(levels)):
        rarer = min((column.isin([level]).to_numpy() for level in pair), key=np.sum)
        fix = "Spell them alike or, if they really differ, use factor() or a categorical type."
        refuse_rows(column, rarer, f"{name} holds both {pair[0]!r} and {pair[1]!r}, the rarer", fix)


def label(value: object) -> str:
    """A level as R prints it, so that 1, 1.0 and "1" are one level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else f"{value:.15g}"
    return str(value)


def _sort_key(value: Any) -> tuple[bool, Any]:
    if isinstance(value, Numeral):
        return False, (value.number, str(value))
    # Text sorts as in R's usual locales: alphabetically, and lower case first among equals.
    if isinstance(value, int | float | np.number | np.bool_):
        return False, (value, "")
    return True, (str(value).casefold(), str(value).swapcase())


def factorise(column: pd.Series) -> tuple[Codes, list[Any]]:
    """Each row's level number, -1 where missing, and the levels: as declared, or else sorted."""
    if is_category(column):
        return np.asarray(column.cat.codes, np.int32), column.cat.categories.tolist()
    if is_number(column):
        numbers = as_numbers(column, "") if is_single_precision(column) else column
        codes, found = pd.factorize(numbers, sort=True)
        return codes.astype(np.int32), found.tolist()
    codes, found = pd.factorize(column.mask(is_missing(column)))
    by_label = {label(level): level for level in sorted(found.tolist(), key=_sort_key)}
    number = {text: index for index, text in enumerate(by_label)}
    renumbered = np.array([*(number[label(level)] for level in found.tolist()), -1], np.int32)
    return renumbered[codes], list(by_label.values())


def complete_levels(values: Any, name: str, n_rows: int) -> tuple[Codes, list[Any]]:
    """`factorise` for a column that may not be missing, keeping only the levels that occur."""
    column = as_column(values, name, n_rows)
    refuse_missing(column, name)
    codes, levels = factorise(column)
    refuse_respellings(column, levels, name)
    used, codes_of_used = np.unique(codes, return_inverse=True)
    return codes_of_used.astype(np.int32), [levels[code] for code in used]


def match_levels(column: pd.Series, levels: list[str]) -> tuple[Codes, list[str]]:
    """Each row's number among known labels, -1 where missing or unknown, and the unknown labels."""
    codes, found = factorise(column)
    refuse_lost_spelling(column.name, found, levels)
    number = {text: index for index, text in enumerate(levels)}
    renumbered = np.array([*(number.get(label(level), -1) for level in found), -1], np.int32)
    occurs = np.bincount(codes + 1, minlength=len(found) + 1)[1:] > 0
    return renumbered[codes], [label(found[code]) for code in np.flatnonzero(occurs & (renumbered[:-1] < 0))]


def rows_where(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    """The rows that have these values in these columns."""
    chosen = [table[name] == value for name, value in keys.items()]
    return table[np.logical_and.reduce(chosen)] if chosen else table


def combine_levels(frame: pd.DataFrame, role: str = "stratum", with_names: bool = True) -> pd.Series:
    """One categorical with a level, such as "sex=F, arm=2", for each combination that occurs."""
    parts = [complete_levels(column, f"The {role} {name}", len(frame)) for name, column in frame.items()]
    combinations, codes = np.unique(
        np.column_stack([codes for codes, _ in parts]), axis=0, return_inverse=True
    )
    labels = [
        ", ".join(
            f"{name}=" * with_names + label(part[1][code])
            for name, part, code in zip(frame, parts, row, strict=True)
        )
        for row in combinations
    ]
    return pd.Series(pd.Categorical.from_codes(codes.ravel(), pd.Index(labels)), index=frame.index)


def levels_within(combinations: Iterable[str], name: str) -> list[str]:
    """The levels that one variable has in the labels of `combine_levels`, each up to any comma and space."""
    pattern = re.compile(rf"(?:^|, ){re.escape(name)}=(.*?)(?=, |$)")
    return list(dict.fromkeys(level for text in combinations for level in pattern.findall(text)))

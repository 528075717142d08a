"""Columns that were probably not meant as they would be read: stray words among numbers, and identifiers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pysurvtree.data.columns import is_category, is_number, looks_like_date, refuse_rows, respellings
from pysurvtree.errors import InputError, listing

# A column with more distinct values than this is checked for being numbers or an identifier.
_FEW_LEVELS = 10
_LEAST_ROW_NUMBERS = 20
_NUMBER_WITH_UNIT = r"[-+−(<>~$€£ ]{0,3}\d[\d.,' \u00a0\u202f]*[^\d]{0,8}"
_WHO = "pat|patient|pt|subj|usubj|subject|case|record|rec|study|person|participant|sample|row|obs|serial"
_IDENTIFIER = (
    r"(?:.*[\W_])?(?:[a-z]?id|ids|mrn|uuid|identifier|no|nr|num|number|seqn)\W*|id[\W_].*|.*#|patient|subject|participant"
    rf"|(?:{_WHO})[\W_]?(?:id|no|nr|num|number|code)\W*"
)


def _words_among_numbers(levels: Sequence[str]) -> list[str]:
    """The levels that are no numbers, if they are few."""
    words = [level for level in levels if np.isnan(pd.to_numeric(level, errors="coerce"))]
    return words if (2 if len(levels) > _FEW_LEVELS else 3) * len(words) < len(levels) else []


def may_be_mistyped(column: pd.Series) -> bool:
    """Whether an unordered factor looks like numbers with a stray word, or has one level in two spellings."""
    if not is_category(column) or column.cat.ordered:
        return False
    levels = [str(level) for level in column.dropna().unique()]
    return bool(respellings(levels) or (len(levels) > _FEW_LEVELS and _words_among_numbers(levels)))


def refuse_unlikely_categories(name: str, column: pd.Series, levels: Sequence[str]) -> None:
    """For text, which the user has not declared to be categories."""
    if 2 * sum(map(looks_like_date, levels)) > len(levels):
        raise InputError(f"The predictor {name!r} holds dates. Convert it to a number, for example of days.")
    as_factor = f"If they are categories, write factor({name}) or give the column a categorical type."
    if words := _words_among_numbers(levels):
        problem = f"The predictor {name!r} holds numbers, but also {listing(words)}"
        refuse_rows(
            column, column.isin(words).to_numpy(), problem, f"Correct or empty those cells. {as_factor}"
        )
    if len(levels) <= _FEW_LEVELS:
        return
    if 2 * sum(bool(re.fullmatch(_NUMBER_WITH_UNIT, level)) for level in levels) > len(levels):
        raise InputError(
            f"The predictor {name!r} holds numbers stored as text, such as {levels[-1]!r}. "
            f"Convert it to plain numbers, without units or separators of thousands. {as_factor}"
        )
    if 2 * len(levels) > column.count():
        raise InputError(
            f"The predictor {name!r} has {len(levels):,} different values in {column.count():,} rows, like an "
            f"identifier, a date or free text. Leave it out. {as_factor}"
        )


def looks_like_identifier(name: str, column: pd.Series) -> bool:
    """By its name, or because it numbers the rows."""
    values = column.to_numpy(float, na_value=np.nan) if is_number(column) else None
    if values is not None and (values[np.isfinite(values)] % 1).any():
        return False
    if re.fullmatch(_IDENTIFIER, name, re.IGNORECASE) or re.search("[a-z](?:ID|Id)$", name):
        return column.nunique() > _FEW_LEVELS
    if values is None or len(values) < _LEAST_ROW_NUMBERS or not np.isfinite(values).all():
        return False
    # Row numbers leave gaps where rows were dropped, and lose their order when rows are sorted.
    return column.is_unique and bool(np.ptp(values) < 2 * len(values))

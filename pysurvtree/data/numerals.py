"""Numbers whose spelling matters. As ids, 1.1 and 1.10 differ, and as measurements they are the same."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.errors import InputError, listing

_NUMERAL = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


class Numeral(str):
    """A file's text for a number. It is that text as a cluster, stratum or subject, and elsewhere the number."""

    number: int | float

    @classmethod
    def of(cls, text: str, number: float) -> Self:
        numeral = cls(text)
        numeral.number = number
        return numeral


def numerals(texts: pd.Series, numbers: pd.Series) -> pd.Series:
    known = {
        text: Numeral.of(text, number) for text, number in zip(texts, numbers, strict=True) if text == text
    }
    return pd.Series([known.get(text, np.nan) for text in texts], texts.index, object, texts.name)


def has_numerals(column: pd.Series) -> bool:
    """Whether it holds nothing else, apart from missing values."""
    if column.dtype != object:
        return False
    cells = column.to_numpy()
    return all(
        isinstance(cell, Numeral) or (isinstance(cell, float) and cell != cell) for cell in cells
    ) and bool(column.notna().any())


def as_measured(column: pd.Series) -> pd.Series:
    """Numerals as numbers. Any other column is left as it is."""
    if not has_numerals(column):
        return column
    return pd.Series([getattr(cell, "number", cell) for cell in column], column.index, name=column.name)


def as_spelt(column: pd.Series) -> pd.Series:
    """Numerals as plain text. Any other column is left as it is."""
    return column.map(str, na_action="ignore") if has_numerals(column) else column


def numbers_spelt(labels: Iterable[str]) -> dict[str, float]:
    """The number that each label spells, if it does."""
    return {text: float(text.replace(",", ".")) for text in labels if _NUMERAL.fullmatch(text)}


def refuse_lost_spelling(name: object, values: Iterable[Any], labels: Iterable[str]) -> None:
    """The number 1.1 may have been 1.10 in its file, so it cannot choose between those two labels."""
    # Beyond 2^53, different whole numbers have one float.
    spelt = {text: number for text, number in numbers_spelt(labels).items() if abs(number) < 2**53}
    counts = Counter(spelt.values())
    for value in values:
        if not isinstance(value, str) and counts[value] > 1:
            raise InputError(
                f"{name!r} holds the number {value}, which could be any of the model's levels "
                f"{listing(text for text in spelt if spelt[text] == value)}. "
                "Give the column as text, as read_table does with ids=."
            )

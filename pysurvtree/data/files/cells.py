"""From rows of text cells to a table: finding the header, and what each column holds."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import take

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.files.dates import ISO, as_dates, date_formats
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.files.records import Records
from pysurvtree.data.numerals import numerals
from pysurvtree.data.unreadable import table_of, unreadable
from pysurvtree.errors import InputError, PysurvtreeWarning, listing

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "#NULL!", "NaN", "nan", "NULL", "null", "<NA>", ".")
LINES_SAMPLED = 200
_EXACT_DIGITS = 15  # that a float keeps
_ASCII_SPACES = [letter for letter in map(chr, range(128)) if letter.isspace()]
_POINT_NUMBER = r"[-+−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?[Ii]nf"
_COMMA_NUMBER = r"[-+−]?(?:[0-9]+(?:,[0-9]+)?|,[0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})?|0"


@dataclass(frozen=True)
class _Column:
    """A column's distinct texts, on which all the work is done, and each row's place among them."""

    texts: list[str]
    place: Integers  # -1 where the value is missing

    @classmethod
    def of(cls, cells: list[str]) -> Self:
        """With the cells cleaned."""
        # Long numbers seldom repeat, and sorting their values shows that sooner than hashing their texts.
        if len(cells[0]) > _EXACT_DIGITS:
            column = cls(cells, np.arange(len(cells)))
            if column.numbers is not None and _n_distinct(column.numbers.view(np.int64)) == len(cells):
                return column
        place, distinct = pd.factorize(np.fromiter(cells, object, len(cells)))
        column = cls(distinct.tolist(), place)
        if column.joined.isascii() and not any(space in column.joined for space in _ASCII_SPACES):
            return column
        return column.changed([*map(_clean, column.texts)])

    def changed(self, texts: list[Any]) -> Self:
        """With other texts in place of its own. None is missing."""
        merged, distinct = pd.factorize(np.array([*texts, None], object))
        return type(self)(distinct.tolist(), merged[self.place])

    def without_missing_marks(self) -> Self:
        marks = frozenset(MISSING_MARKS)
        return (
            self
            if self.numbers is not None or marks.isdisjoint(self.texts)
            else self.changed([None if text in marks else text for text in self.texts])
        )

    @cached_property
    def joined(self) -> str:
        return "".join(self.texts)

    @cached_property
    def numbers(self) -> Floats | None:
        """The texts as numbers with a decimal point, if they all are. Of these letters, `float` reads just those."""
        if self.joined.encode(errors="replace").translate(None, b"0123456789.eE+-"):
            is_number = self.all_match(_POINT_NUMBER)
            return np.array([float(text.replace("−", "-")) for text in self.texts]) if is_number else None
        try:
            return np.fromiter(map(float, self.texts), float, len(self.texts))
        except ValueError:
            return None

    def all_match(self, pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, self.texts))

    def series(self) -> pd.Series:
        return pd.Series(self.texts, dtype=object)

    def by_row(self, values: pd.Series) -> pd.Series:
        """From a value for each text."""
        return pd.Series(
            take(values.to_numpy(), self.place, allow_fill=True),
            dtype=object if values.dtype == object else None,
        )


def header_place(records: Records) -> int:
    """Above the header there may be a title and notes, which fill few cells."""
    counts = [
        sum(bool(cell.strip()) for cell in records.cells(row)) for row in range(len(records[:LINES_SAMPLED]))
    ]
    return next(place for place, count in enumerate(counts) if 2 * count > max(counts))


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").replace("\u202f", " ").strip()


def table_of_cells(
    records: Records, options: ReadingOptions, points_are_decimal: bool, header_lacks_row_names: bool = False
) -> tuple[pd.DataFrame, TextLayout]:
    """`points_are_decimal` says that 1.250 is no thousand, even if no other number shows it."""
    records = _without_notes(records[header_place(records) :])
    header, body = [""] * header_lacks_row_names + records.cells(0), records[1:]
    if not body:
        raise InputError("The table has a header but no rows.")
    names, written = _named_columns([*map(_clean, header)], body)
    columns = [_without_thousands(cells, options.decimal) for cells in written]
    mark, doubts = (options.decimal, {}) if options.decimal else _decimal_mark(columns, points_are_decimal)
    formats = date_formats(
        {place: cells.series() for place, cells in enumerate(columns) if cells.numbers is None},
        options.day_first,
    )
    ids = {name.lower() for name in options.ids}
    table = []
    for place, (name, texts, cells) in enumerate(zip(names, written, columns, strict=True)):
        if place in doubts:
            table.append(unreadable(doubts[place], len(body)))
        elif place in formats:
            table.append(cells.by_row(as_dates(cells.series(), formats[place])))
        else:
            table.append(_values(texts, cells, mark, name.lower() in ids))
    layout = TextLayout(
        decimal=mark,
        header_line=int(records.line[0]) - "".join(header).count("\n"),
        date_formats={names[place]: form for place, form in formats.items() if form != ISO},
    )
    return table_of(names, table, len(body)), layout


def _is_note(cells: list[str]) -> bool:
    texts = [cell for cell in cells if cell.strip()]
    return len(texts) == 1 and len(texts[0].split()) > 1


def _without_notes(records: Records) -> Records:
    """Under the table and a blank line there may be notes: lines of several words in a single cell."""
    end = len(records)
    while end > 2 and _is_note(records.cells(end - 1)):
        end -= 1
    if end == len(records) or records.line[end] == records.line[end - 1] + 1:
        return records
    warnings.warn(
        f"The notes under the table, from line {records.line[end]}, were not read.",
        PysurvtreeWarning,
        stacklevel=2,
    )
    return records[:end]


def _named_columns(header: list[str], body: Records) -> tuple[list[str], list[_Column]]:
    is_faulty = body.width < len(header) - (not header[-1])
    for row in np.flatnonzero(body.width > len(header)):
        is_faulty[row] = any(map(str.strip, body.cells(row)[len(header) :]))
    if is_faulty.any():
        line, width = body.line[is_faulty.argmax()], body.width[is_faulty.argmax()]
        raise InputError(
            f"Line {line} has {width} cells, but the header has {len(header)}. Correct or remove that line."
        )
    names, columns = [], []
    for index, name in enumerate(header):
        column = _Column.of(body.column(index))
        if not name:
            is_filled = (column.series() != "").to_numpy()[column.place]
            if not is_filled.any() or (index == 0 and len(column.texts) == len(body)):  # R's row names
                continue
            # A stray separator would have moved the cells of that line, so this is never passed over in silence.
            warnings.warn(
                f"Column {index + 1} has values but no name, first in line {body.line[is_filled.argmax()]}, and "
                f"was not read. The header must be one row: {listing(filter(None, header))} was taken for it.",
                PysurvtreeWarning,
                stacklevel=2,
            )
        names.append(name)
        columns.append(column.without_missing_marks())
    return names, columns


def _without_thousands(cells: _Column, given_decimal: str | None) -> _Column:
    """Numbers such as 1,234.5 or 1 234,5 without their separators, if the column or the user shows which those are."""
    for separator, decimal in ((",", r"\."), (r"\.", ","), ("[ ']", "[.,]")):
        grouped = rf"[-+−]?[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+"
        if any(letter in cells.joined for letter in separator.strip("[]\\")) and cells.all_match(
            rf"(?:{grouped}|[-+−]?[0-9]{{1,3}})(?:{decimal}[0-9]+)?"
        ):
            proof = separator if decimal == "[.,]" else f"{separator}.*(?:{separator}|{decimal})"
            if given_decimal == decimal[-1] or any(re.search(proof, cell) for cell in cells.texts):
                return cells.changed([re.sub(separator, "", text) for text in cells.texts])
    return cells


def _decimal_mark(columns: list[_Column], points_are_decimal: bool) -> tuple[str, dict[int, str]]:
    """The decimal mark that the numbers show, and by its place, why a column cannot be read with it.

    "1,250" alone could be either, and is never guessed.
    """
    certain: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for place, cells in enumerate(columns):
        for mark in ".,":
            if mark in cells.joined and _numbers(cells, mark) is not None:
                (doubtful if cells.all_match(_THOUSANDS) else certain)[place] = mark
    unclear = "has {!r}, which may mark decimals or thousands. Say which with decimal= (--decimal)."
    if len(shown := set(certain.values())) == 1:
        # Beside decimal commas, 4.500 would stay text, which a model would then take for 4.5.
        pointed = [place for place, mark in doubtful.items() if mark == "." and shown == {","}]
        return shown.pop(), dict.fromkeys(pointed, unclear.format("."))
    doubts = {
        place: unclear.format(mark)
        for place, mark in doubtful.items()
        if mark == "," or not points_are_decimal
    }
    usual = "." if points_are_decimal or not certain else ","
    mixed = "is in doubt, as some columns have decimal points and others commas. Use one, or set decimal= (--decimal)."
    for place, mark in certain.items():
        # With both 1.1 and 1.10, the column holds codes, and stays text.
        if mark != usual and _typed(columns[place], mark).nunique() == len(columns[place].texts):
            doubts[place] = mixed
    return usual, doubts


def _numbers(cells: _Column, decimal: str) -> Floats | None:
    if decimal == ".":
        return cells.numbers
    if not cells.all_match(_COMMA_NUMBER):
        return None
    return np.array([float(text.replace(",", ".").replace("−", "-")) for text in cells.texts])


def _values(written: _Column, cells: _Column, decimal: str, is_id: bool) -> pd.Series:
    """Numbers keep their text if they are ids, or if reading them would merge two spellings."""
    typed = _typed(cells, decimal)
    values = cells.by_row(typed)
    # Their bits are compared, since the -0.0 that rounding leaves is no other spelling of 0.0.
    if typed.dtype.kind in "if" and (
        is_id or _n_distinct(typed.to_numpy().view(np.int64)) < len(written.texts)
    ):
        if len(typed) == len(written.texts):
            return written.by_row(numerals(written.series(), typed))
        return numerals(written.by_row(written.series()), values)
    return values.astype("boolean") if typed.dtype == bool and values.dtype != bool else values


def _n_distinct(values: Integers) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + (len(values) > 0)


def _typed(cells: _Column, decimal: str) -> pd.Series:
    """A value for each distinct text."""
    if (numbers := _numbers(cells, decimal)) is not None:
        # Long identifiers stay exact: floats would merge them.
        is_whole = not any(letter in cells.joined for letter in ".,eEf") and (cells.place >= 0).all()
        if is_whole and max(map(len, cells.texts)) <= _EXACT_DIGITS:
            return pd.Series(numbers.astype(np.int64))
        if is_whole and cells.all_match(r"[-+−]?[0-9]{1,18}"):
            return pd.Series([int(text.replace("−", "-")) for text in cells.texts], dtype="int64")
        whole = compress(cells.texts, (np.floor(numbers) == numbers).tolist())
        if not any(len(text) > _EXACT_DIGITS and text.isdigit() for text in whole):
            return pd.Series(numbers, dtype=float)
    if cells.all_match("TRUE|FALSE|True|False|true|false"):
        return pd.Series([text.lower() == "true" for text in cells.texts])
    return cells.series()

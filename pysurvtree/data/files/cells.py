"""From rows of text cells to a table: finding the header, and what each column holds."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from pysurvtree.data.files.dates import ISO, as_dates, date_formats
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.numerals import numerals
from pysurvtree.data.unreadable import table_of, unreadable
from pysurvtree.errors import InputError, PysurvtreeWarning, listing

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "#NULL!", "NaN", "nan", "NULL", "null", "<NA>", ".")
LINES_SAMPLED = 200
_POINT_NUMBER = r"[-+−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?[Ii]nf"
_COMMA_NUMBER = r"[-+−]?(?:[0-9]+(?:,[0-9]+)?|,[0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})?|0"


class Record(NamedTuple):
    line: int
    cells: list[str]


def filled(records: Iterable[tuple[int, list[str]]]) -> list[Record]:
    return [Record(line, cells) for line, cells in records if any(map(str.strip, cells))]


def header_place(records: list[Record]) -> int:
    """Above the header there may be a title and notes, which fill few cells."""
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in records[:LINES_SAMPLED]]
    return next(place for place, count in enumerate(counts) if 2 * count > max(counts))


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").replace("\u202f", " ").strip()


def table_of_cells(
    records: list[Record], options: ReadingOptions, points_are_decimal: bool
) -> tuple[pd.DataFrame, TextLayout]:
    """`points_are_decimal` says that 1.250 is no thousand, even if no other number shows it."""
    (header_line, header), *body = _without_notes(records[header_place(records) :])
    if not body:
        raise InputError("The table has a header but no rows.")
    names, written = _named_columns([*map(_clean, header)], body)
    columns = [_without_thousands(cells, options.decimal) for cells in written]
    mark, doubts = (options.decimal, {}) if options.decimal else _decimal_mark(columns, points_are_decimal)
    formats = date_formats(dict(enumerate(columns)), options.day_first)
    ids = {name.lower() for name in options.ids}
    table = []
    for place, (name, texts, cells) in enumerate(zip(names, written, columns, strict=True)):
        if place in doubts:
            table.append(unreadable(doubts[place], len(body)))
        elif place in formats:
            table.append(as_dates(cells, formats[place]))
        else:
            table.append(_spelt_if_needed(texts, _typed(cells, mark), name.lower() in ids))
    layout = TextLayout(
        decimal=mark,
        header_line=header_line - "".join(header).count("\n"),
        date_formats={names[place]: form for place, form in formats.items() if form != ISO},
    )
    return table_of(names, table, len(body)), layout


def _is_note(cells: list[str]) -> bool:
    texts = [cell for cell in cells if cell.strip()]
    return len(texts) == 1 and len(texts[0].split()) > 1


def _without_notes(records: list[Record]) -> list[Record]:
    """Under the table and a blank line there may be notes: lines of several words in a single cell."""
    end = len(records)
    while end > 2 and _is_note(records[end - 1].cells):
        end -= 1
    if end == len(records) or records[end].line == records[end - 1].line + 1:
        return records
    warnings.warn(
        f"The notes under the table, from line {records[end].line}, were not read.",
        PysurvtreeWarning,
        stacklevel=2,
    )
    return records[:end]


def _named_columns(header: list[str], body: list[Record]) -> tuple[list[str], list[pd.Series]]:
    for line, cells in body:
        if len(cells) < len(header) - (not header[-1]) or any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {len(header)}. Correct or remove that line."
            )
    table = pd.DataFrame([cells[: len(header)] for _, cells in body], dtype=object).reindex(
        columns=range(len(header))
    )
    names, columns = [], []
    for index, name in enumerate(header):
        texts = table[index].fillna("").map(_clean).astype(object)
        if not name:
            is_filled = (texts != "").to_numpy()
            if not is_filled.any() or (index == 0 and texts.is_unique):  # R's row names
                continue
            # A stray separator would have moved the cells of that line, so this is never passed over in silence.
            warnings.warn(
                f"Column {index + 1} has values but no name, first in line {body[is_filled.argmax()].line}, and "
                f"was not read. The header must be one row: {listing(filter(None, header))} was taken for it.",
                PysurvtreeWarning,
                stacklevel=2,
            )
        names.append(name)
        columns.append(texts.mask(texts.isin(MISSING_MARKS)))
    return names, columns


def _all_match(cells: pd.Series, pattern: str) -> bool:
    matches = re.compile(pattern).fullmatch
    return all(matches(cell) for cell in cells.dropna().unique())


def _without_thousands(cells: pd.Series, given_decimal: str | None) -> pd.Series:
    """Numbers such as 1,234.5 or 1 234,5 without their separators, if the column or the user shows which those are."""
    for separator, decimal in ((",", r"\."), (r"\.", ","), ("[ ']", "[.,]")):
        grouped = rf"[-+−]?[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+"
        if _all_match(cells, rf"(?:{grouped}|[-+−]?[0-9]{{1,3}})(?:{decimal}[0-9]+)?"):
            proof = separator if decimal == "[.,]" else f"{separator}.*(?:{separator}|{decimal})"
            if given_decimal == decimal[-1] or any(
                re.search(proof, cell) for cell in cells.dropna().unique()
            ):
                return cells.str.replace(separator, "", regex=True)
    return cells


def _decimal_mark(columns: list[pd.Series], points_are_decimal: bool) -> tuple[str, dict[int, str]]:
    """The decimal mark that the numbers show, and by its place, why a column cannot be read with it.

    "1,250" alone could be either, and is never guessed.
    """
    certain: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for place, cells in enumerate(columns):
        for mark, pattern in ((".", _POINT_NUMBER), (",", _COMMA_NUMBER)):
            if _all_match(cells, pattern) and cells.dropna().str.contains(mark, regex=False).any():
                (doubtful if _all_match(cells, _THOUSANDS) else certain)[place] = mark
    if len(shown := set(certain.values())) == 1:
        return shown.pop(), {}
    doubts = {
        place: f"has {mark!r}, which may mark decimals or thousands. Say which with decimal= (--decimal)."
        for place, mark in doubtful.items()
        if mark == "," or not points_are_decimal
    }
    usual = "." if points_are_decimal or not certain else ","
    mixed = "is in doubt, as some columns have decimal points and others commas. Use one, or set decimal= (--decimal)."
    for place, mark in certain.items():
        # With both 1.1 and 1.10, the column holds codes, and stays text.
        if mark != usual and _typed(columns[place], mark).nunique() == columns[place].nunique():
            doubts[place] = mixed
    return usual, doubts


def _spelt_if_needed(texts: pd.Series, values: pd.Series, is_id: bool) -> pd.Series:
    """Numbers keep their text if they are ids, or if reading them would merge two spellings."""
    if values.dtype.kind in "if" and (is_id or values.nunique() < texts.nunique()):
        return numerals(texts, values)
    return values


def _typed(cells: pd.Series, decimal: str) -> pd.Series:
    if _all_match(cells, _POINT_NUMBER if decimal == "." else _COMMA_NUMBER):
        texts = cells.map(lambda cell: cell.replace(",", ".").replace("−", "-"), na_action="ignore")
        # Long identifiers stay exact: floats would merge them.
        if _all_match(texts, r"[-+]?[0-9]{1,18}") and cells.notna().all():
            return texts.astype("int64")
        if not any(len(cell) > 15 and cell.isdigit() for cell in cells.dropna().unique()):
            return texts.astype(float)
    if _all_match(cells, "TRUE|FALSE|True|False|true|false"):
        truth = cells.str.lower().map({"true": True, "false": False})
        return truth.astype("boolean" if cells.isna().any() else bool)
    return cells

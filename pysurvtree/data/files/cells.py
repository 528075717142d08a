"""From rows of text cells to a table: finding the header, and what each column holds."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from pysurvtree.data.files.dates import ISO, as_dates, date_formats
from pysurvtree.data.files.options import ReadingOptions, TextLayout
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
    named = _named_columns([*map(_clean, header)], body)
    columns = {name: _without_thousands(cells, options.decimal) for name, cells in named.items()}
    mark = options.decimal or _decimal_mark(columns, points_are_decimal)
    formats = date_formats(columns, options.day_first)
    table = {
        name: as_dates(cells, formats[name]) if name in formats else _typed(cells, mark)
        for name, cells in columns.items()
    }
    layout = TextLayout(
        decimal=mark,
        header_line=header_line - "".join(header).count("\n"),
        date_formats={name: form for name, form in formats.items() if form != ISO},
    )
    return pd.DataFrame(table), layout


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


def _named_columns(header: list[str], body: list[Record]) -> dict[str, pd.Series]:
    for line, cells in body:
        if len(cells) < len(header) - (not header[-1]) or any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {len(header)}. Correct or remove that line."
            )
    table = pd.DataFrame([cells[: len(header)] for _, cells in body], dtype=object).reindex(
        columns=range(len(header))
    )
    columns = {}
    for index, name in enumerate(header):
        texts = table[index].fillna("").map(_clean)
        if name in columns:
            raise InputError(f"More than one column is named {name!r}. Rename them.")
        if name:
            columns[name] = texts.mask(texts.isin(MISSING_MARKS))
        elif index > 0 and (texts != "").any():
            raise InputError(
                f"Column {index + 1} has values but no name. The header must be one row, with a name for each column: "
                f"{listing(filter(None, header))} was taken for it."
            )
        elif (texts != "").any() and not texts.is_unique:
            raise InputError(
                "The first column has no name, and does not hold row names. Name it, or remove it."
            )
    return columns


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


def _decimal_mark(columns: dict[str, pd.Series], points_are_decimal: bool) -> str:
    """The decimal mark that the numbers show. "1,250" alone could be either, and is never guessed."""
    certain, doubtful = set(), {}
    for name, cells in columns.items():
        for mark, pattern in ((".", _POINT_NUMBER), (",", _COMMA_NUMBER)):
            if _all_match(cells, pattern) and cells.dropna().str.contains(mark, regex=False).any():
                if _all_match(cells, _THOUSANDS):
                    doubtful[mark] = name
                else:
                    certain.add(mark)
    if len(certain) == 1:
        return certain.pop()
    if certain:
        raise InputError(
            "Some columns have decimal points and others decimal commas. Use one, or set decimal= (--decimal)."
        )
    for mark, name in doubtful.items():
        if mark == "," or not points_are_decimal:
            raise InputError(
                f"In column {name!r}, {mark!r} may mark decimals or thousands. Say which with decimal= (--decimal)."
            )
    return "."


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

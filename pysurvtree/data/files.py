"""Reading a table from a file."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from pysurvtree.errors import InputError, listing

MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", ".")
_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 200
_POINT_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf"
_COMMA_NUMBER = r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})?|0"
_NOT_TEXT = {b"PK\x03\x04": "an Excel workbook or a zip archive", b"\xd0\xcf\x11\xe0": "an Excel workbook"}


@dataclass(frozen=True)
class TextLayout:
    """What another program must know to read a delimited file as we do."""

    encoding: str = "utf-8"
    separator: str = ","
    decimal: str = "."
    header_line: int = 1


def read_table(
    path: str | PathLike[str], *, encoding: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read delimited text, such as CSV, or a data frame in an R file (.rds, .rda or .RData).

    Text is UTF-8, UTF-16 or Windows-1252 unless `encoding` says otherwise. `decimal` is "." or ",",
    and is needed only when the numbers themselves leave it open.
    """
    return read_with_layout(path, encoding, decimal)[0]


def read_with_layout(
    path: str | PathLike[str], encoding: str | None, decimal: str | None
) -> tuple[pd.DataFrame, TextLayout | None]:
    """`read_table`, and how the file is laid out if it is text."""
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):
        if encoding or decimal:
            raise InputError("encoding and decimal apply to text files, not to R files. Leave them out.")
        return _read_r_file(path), None
    for signature, kind in _NOT_TEXT.items():
        if content.startswith(signature):
            raise InputError(f"{path} is {kind}. Save the table as CSV.")
    try:
        return _read_delimited(*_decode(content, encoding), decimal)
    except (InputError, csv.Error, UnicodeError, LookupError) as error:
        raise InputError(f"{path}: {error}") from None


def read_r_objects(source: Any, is_rds: bool) -> Any:
    """What an R file holds, from its path or as a binary file."""
    import rdata

    def dates(days: object, attributes: object) -> pd.DatetimeIndex:
        return pd.to_datetime(np.asarray(days, dtype=float), unit="D")

    with warnings.catch_warnings():
        # A tibble's extra classes have no constructor, and need none.
        warnings.filterwarnings("ignore", "Missing constructor")
        constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": dates}
        parsed = rdata.parser.parse_file(source, extension=".rds" if is_rds else ".rda")
        return rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")


def _read_r_file(path: Path) -> pd.DataFrame:
    try:
        content = read_r_objects(path, path.suffix.lower() == ".rds")
    except Exception as error:
        raise InputError(f"{path} cannot be read as an R data file: {error}") from None
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if len(frames) != 1:
        raise InputError(
            f"{path} must hold one data frame, but holds {listing(frames) or 'none'}. Use saveRDS on one."
        )
    frame = next(iter(frames.values()))
    return frame.set_axis([str(name) for name in frame.columns], axis="columns").reset_index(drop=True)


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None:
        raise InputError(
            "This is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV, or name its encoding."
        )
    return str(match), match.encoding


def _records(text: str, separator: str, limit: int | None = None) -> list[tuple[int, list[str]]]:
    """The lines that hold anything, with their numbers."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in islice(reader, limit) if any(map(str.strip, cells))]


def _usual_width(records: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """How many records have the commonest number of cells above one, and that number."""
    widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _read_delimited(text: str, encoding: str, decimal: str | None) -> tuple[pd.DataFrame, TextLayout]:
    text = re.sub(r"\Asep=.", "", text)  # Excel's hint at the separator
    separator = max(_SEPARATORS, key=lambda mark: _usual_width(_records(text, mark, _LINES_SAMPLED)))
    records = _records(text, separator)
    width = _usual_width(records)[1]
    if width == 0:
        raise InputError(
            "No table was found. Its columns must be separated by commas, semicolons, tabs or bars."
        )
    # Above the header there may be a title, which fills a single cell.
    start = next((index for index, (_, cells) in enumerate(records) if sum(map(bool, cells)) > 1), 0)
    header = [name.strip() for name in records[start][1]]
    body = records[start + 1 :]
    if not body:
        raise InputError("The table has a header but no rows.")
    for line, cells in body:
        if len(cells) < len(header) - (not header[-1]) or any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {len(header)}. Correct or remove that line. "
                "From R, write the file with row.names = FALSE."
            )
    table = pd.DataFrame([cells for _, cells in body], dtype=object).reindex(columns=range(len(header)))
    columns = {}
    for index, name in enumerate(header):
        cells_of_column = table[index].fillna("").astype(str).str.strip()
        if name in columns:
            raise InputError(f"More than one column is named {name!r}. Rename them.")
        if name:
            columns[name] = cells_of_column.mask(cells_of_column.isin(MISSING_MARKS))
        elif index > 0 and (cells_of_column != "").any():
            raise InputError(
                f"Column {index + 1} has values but no name. Name it in the header, or remove it."
            )
        elif (cells_of_column != "").any() and not cells_of_column.is_unique:
            raise InputError(
                "The first column has no name, and does not hold row names. Name it, or remove it."
            )
    mark = decimal or _decimal_mark(columns, separator)
    header_line = records[start][0] - "".join(records[start][1]).count("\n")
    layout = TextLayout(encoding, separator, mark, header_line)
    return pd.DataFrame({name: _typed(cells, mark) for name, cells in columns.items()}), layout


def _all_match(cells: pd.Series, pattern: str) -> bool:
    matches = re.compile(pattern).fullmatch
    return all(matches(cell) for cell in cells.dropna().unique())


def _decimal_mark(columns: dict[str, pd.Series], separator: str) -> str:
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
            "Some columns have decimal points and others decimal commas. Use one, or set decimal."
        )
    for mark, name in doubtful.items():
        if mark == "," or separator == ";":
            raise InputError(
                f"In column {name!r}, {mark!r} may mark decimals or thousands. Set decimal to say which."
            )
    return "."


def _typed(cells: pd.Series, decimal: str) -> pd.Series:
    if _all_match(cells, _POINT_NUMBER if decimal == "." else _COMMA_NUMBER):
        texts = cells.str.replace(",", ".") if decimal == "," else cells
        # Long identifiers stay exact: floats would merge them.
        if _all_match(cells, r"[-+]?\d{1,18}") and cells.notna().all():
            return texts.astype("int64")
        if not any(len(cell) > 15 and cell.isdigit() for cell in cells.dropna().unique()):
            return texts.astype(float)
    if _all_match(cells, r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"):
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        return dates if dates.count() == cells.count() else cells
    if _all_match(cells, "TRUE|FALSE|True|False|true|false"):
        truth = cells.str.lower().map({"true": True, "false": False})
        return truth.astype("boolean" if cells.isna().any() else bool)
    return cells

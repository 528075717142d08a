"""CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from pysurvtree.data.files.cells import LINES_SAMPLED, header_place, table_of_cells
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.files.records import Records
from pysurvtree.data.unreadable import unreadable
from pysurvtree.errors import InputError

_SEPARATORS = ",;\t|"


def read_delimited(path: Path, options: ReadingOptions) -> tuple[pd.DataFrame, TextLayout]:
    options.allow_only("encoding", "decimal", "day_first")
    text, encoding, is_whole = _decoded(path.read_bytes(), options.encoding)
    if any(chr(control) in text for control in range(9)):
        raise InputError(
            "This is not text. Give the file its proper ending, such as .xlsx, or name its encoding."
        )
    if hint := re.match("sep=.", text):  # Excel's hint at the separator
        text = text[hint.end() :]
    encoded = text.encode(errors="surrogatepass")
    widths = {mark: _usual_width(_records(encoded, mark, LINES_SAMPLED)) for mark in _SEPARATORS}
    # R's write.table separates by spaces, and quotes its header.
    separator = " " if re.match(r'"[^"\r\n]*" "', text) else max(widths, key=widths.__getitem__)
    records = _records(encoded, separator)
    if not (records.width > 1).any():
        raise InputError(
            "No table was found. Its columns must be separated by commas, semicolons, tabs or bars."
        )
    start = header_place(records)
    _refuse_swallowed_rows(records[start:], separator)
    lacks_row_names = _has_unnamed_row_names(text, records[start:])
    table, layout = table_of_cells(records, options, separator != ";", lacks_row_names)
    for place, (_, column) in enumerate(table.items()):
        # Levels that differ only in the lost letters would become one.
        if not is_whole and any("\ufffd" in str(cell) for cell in column.unique()):
            problem = "holds text in an unknown encoding. Name it with encoding= (--encoding)."
            table.isetitem(place, unreadable(problem, len(table)).to_numpy())
    return table, replace(
        layout, encoding=encoding, separator=separator, header_lacks_row_names=lacks_row_names
    )


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str, bool]:
    """The text, its encoding, and whether every letter could be read."""
    if encoding or not content:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff"), encoding or "utf-8", True
    found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    return (
        found.unicode_markup or "",
        found.original_encoding or "utf-8",
        not found.contains_replacement_characters,
    )


def _records(encoded: bytes, separator: str, limit: int | None = None) -> Records:
    """From UTF-8, which is read piece by piece, where a StringIO would copy all the text for a few lines."""
    lines = io.TextIOWrapper(io.BytesIO(encoded), "utf-8", "surrogatepass")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return Records.filled((reader.line_num, cells) for cells in islice(reader, limit))


def _usual_width(records: Records) -> tuple[int, int]:
    """How many records have the commonest number of cells above one, and that number."""
    widths = Counter(records.width[records.width > 1].tolist())
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _refuse_swallowed_rows(records: Records, separator: str) -> None:
    """A stray quotation mark takes the lines after it into one cell."""
    n_separators = max(records.width[0] - 1, 1)
    for row in np.flatnonzero(np.diff(records.line, prepend=0) > 1):
        last_line, cells = records.line[row], records.cells(row)
        if any("\n" in cell.rstrip("\n") and cell.count(separator) >= n_separators for cell in cells):
            first_line = last_line - "".join(cells).rstrip("\n").count("\n")
            raise InputError(
                f"A quotation mark in line {first_line} opens a cell that takes in whole rows. Remove it."
            )


def _has_unnamed_row_names(text: str, records: Records) -> bool:
    """write.table gives its quoted row names no cell in the header. Any other short header is an error."""
    body = records[1:]
    return bool(
        (body.width == records.width[0] + 1).all()
        and len(re.findall('^"', text, re.MULTILINE)) == len(records)
        and len(set(body.column(0))) == len(body)
        and any(body.column(records.width[0]))
    )

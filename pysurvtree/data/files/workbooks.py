"""Excel and OpenDocument spreadsheets."""

from pathlib import Path
from typing import Any

import pandas as pd

from pysurvtree.data.files.cells import table_of_cells
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.files.records import Records
from pysurvtree.errors import InputError, listing, suggestion

MOST_CELLS = 10**8


def read_workbook(path: Path, options: ReadingOptions) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook

    options.allow_only("sheet", "decimal", "day_first")
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise InputError(f"There is no sheet {options.sheet!r}. {suggestion(str(options.sheet), names)}")
        merges = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in names
            if options.sheet in (None, name)
        }
    # A sheet of notes has a single column.
    tables = {name: sheet for name, sheet in sheets.items() if sheet.width > 1 and sheet.height > 1}
    if len(tables) != 1:
        raise InputError(
            f"The sheets {listing(tables)} all hold tables. Choose one with sheet= (--sheet)."
            if tables
            else "No table was found."
        )
    (sheet,) = tables.values()
    if sheet.width * sheet.height > MOST_CELLS:
        raise InputError(
            f"The sheet spans more than the limit of {MOST_CELLS:,} cells. Clear the stray ones."
        )
    grid = [[_text(cell, options.decimal or ".") for cell in cells] for cells in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    # A cell that is merged down a column holds for all its rows, but is stored only in the first.
    for (first, column), (last, last_column) in (merges and sheet.merged_cell_ranges) or ():
        if column == last_column and first >= top and 0 <= column - left < len(grid[0]):
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    return table_of_cells(Records.filled(enumerate(grid, top + 1)), options, points_are_decimal=True)[0]


def _text(cell: Any, decimal: str) -> str:
    """A number keeps all its digits. As text, cells take the same way as those of a CSV file."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).replace("\0", "")  # some programs pad text with it, and `Records` parts cells by it

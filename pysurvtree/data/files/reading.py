"""`read_table`, which chooses a reader by the file's ending."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from pysurvtree.data.files.delimited import read_delimited
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.files.parquet import read_parquet
from pysurvtree.data.files.r_data import read_r_table
from pysurvtree.data.files.statistical import read_statistical
from pysurvtree.data.files.workbooks import read_workbook
from pysurvtree.data.headers import header_name
from pysurvtree.data.numerals import as_spelt
from pysurvtree.data.plausibility import may_be_mistyped
from pysurvtree.data.predictors import column_named
from pysurvtree.data.unreadable import table_of
from pysurvtree.errors import InputError

R_ENDINGS = (".rds", ".rda", ".rdata")
_READERS = {
    **dict.fromkeys(R_ENDINGS, read_r_table),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), read_statistical),
}
BINARY_ENDINGS = frozenset(_READERS)


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    ids: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Read a table from delimited text, or from an Excel, Parquet, R, SPSS, Stata or SAS file.

    The file's ending says which kind it is, and any unknown ending is taken for text. R's factors, and the
    value labels of SPSS, Stata and SAS, become categorical columns. The options are needed only where the file
    leaves the matter open, and one that does not apply to its kind is refused.

    Parameters
    ----------
    path : str or os.PathLike
        The file. An R file must hold one data frame.
    encoding : str, optional
        The encoding of a text, R, SPSS, Stata or SAS file. In text, UTF-8, UTF-16 and Windows-1252 are
        recognised without it.
    decimal : str, optional
        The decimal mark in text or a workbook, "." or ",". An error asks for it if the numbers leave it open,
        as 1,250 does.
    day_first : bool, optional
        Whether 01/02/2020 in text or a workbook is the first of February. Without it, such a column stays text
        unless a day above 12 shows the order.
    sheet : str, optional
        The name of the sheet to read, if several sheets of a workbook hold tables.
    ids : str or list of str, optional
        Columns of text or a workbook that stay text even if they look like numbers, so that 007 is not 7.

    Returns
    -------
    pandas.DataFrame
        The table, with its rows numbered from 0.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pst.datasets.load("kidney").to_csv("kidney.csv", sep=";", decimal=",", index=False)
    >>> pst.read_table("kidney.csv").head(3)
       id  time  status  age  sex disease  frail
    0   1     8       1   28    1   Other    2.3
    1   1    16       1   28    1   Other    2.3
    2   2    23       1   48    2      GN    1.9
    """
    names = (ids,) if isinstance(ids, str) else tuple(ids)
    table = read_with_layout(path, ReadingOptions(encoding, decimal, day_first, sheet, names))[0]
    for name in names:
        column = column_named(table, name)
        table[header_name(name, table.columns)] = as_spelt(column)
    return table


def read_with_layout(
    path: str | PathLike[str], options: ReadingOptions
) -> tuple[pd.DataFrame, TextLayout | None]:
    """`read_table`, and how the file is laid out if it is text."""
    path = Path(path)
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    reader = _READERS.get(path.suffix.lower())
    try:
        if reader is None:
            return read_delimited(path, options)
        table = reader(path, options)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"{path} cannot be read as a {path.suffix or 'text'} file: {error}") from None
    # Programs make a factor of any text, so being one does not show that a column was meant as categories.
    columns = [
        column.astype(object) if may_be_mistyped(column) else column
        for _, column in table.reset_index(drop=True).items()
    ]
    return table_of([str(name) for name in table.columns], columns, len(table)), None

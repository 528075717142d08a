"""Columns of a file that cannot be read. They keep their place in the table, and are refused only when used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysurvtree.errors import InputError


@dataclass(frozen=True)
class Unreadable:
    """What each cell of such a column holds, so that the reason stays with any choice of rows."""

    problem: str  # goes on from "The column x"

    def __repr__(self) -> str:
        return f"<unreadable: {self.problem.partition('. ')[0].rstrip('.')}>"


def unreadable(problem: str, n_rows: int) -> pd.Series:
    return pd.Series(np.full(n_rows, Unreadable(problem), dtype=object))


def refuse_unreadable(column: pd.Series) -> None:
    if column.dtype == object:
        for cell in column.to_numpy():
            if isinstance(cell, Unreadable):
                raise InputError(f"The column {column.name!r} {cell.problem}")


def table_of(names: Sequence[str], columns: Sequence[pd.Series], n_rows: int) -> pd.DataFrame:
    """Columns may share a name. One without a name is called after its place, so that a formula can leave it out."""
    table = pd.DataFrame(
        {
            place: column
            if name.strip()
            else unreadable("has no name in the file. Name it, or leave it out.", n_rows)
            for place, (name, column) in enumerate(zip(names, columns, strict=True))
        },
        index=pd.RangeIndex(n_rows),
    )
    return table.set_axis(
        [name.strip() or f"unnamed_{place}" for place, name in enumerate(names, 1)], axis="columns"
    )

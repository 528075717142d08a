"""The rows of a text file or sheet, as text cells."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Integers

_BLOCK_ROWS = 256
_BETWEEN_CELLS = "\0"  # which no text holds


@dataclass(frozen=True)
class Records:
    """The rows that are not blank, which may differ in width.

    Each block of rows keeps one string for each column. A string for each cell would take far more memory and time.
    """

    blocks: list[list[str]]
    first: int  # the place of this selection's first row among all
    width: Integers
    line: Integers  # on which each ends
    _last_block: dict[int, list[list[str]]] = field(default_factory=dict)

    @classmethod
    def filled(cls, rows: Iterable[tuple[int, list[str]]]) -> Self:
        """From rows with their lines."""
        kept = (pair for pair in rows if pair[1] and (pair[1][0].strip() or "".join(pair[1]).strip()))
        blocks: list[list[str]] = []
        widths: list[int] = []
        lines: list[int] = []
        while block := list(islice(kept, _BLOCK_ROWS)):
            own_lines, cells = zip(*block, strict=True)
            blocks.append([*map(_BETWEEN_CELLS.join, zip_longest(*cells, fillvalue=""))])
            widths += map(len, cells)
            lines += own_lines
        return cls(blocks, 0, np.array(widths, np.int64), np.array(lines, np.int64))

    def __len__(self) -> int:
        return len(self.width)

    def __getitem__(self, rows: slice) -> Self:
        first = self.first + rows.indices(len(self))[0]
        return replace(self, first=first, width=self.width[rows], line=self.line[rows])

    def cells(self, row: Any) -> list[str]:
        block, place = divmod(self.first + int(row), _BLOCK_ROWS)
        if block not in self._last_block:
            self._last_block.clear()
            self._last_block[block] = [column.split(_BETWEEN_CELLS) for column in self.blocks[block]]
        return [column[place] for column in self._last_block[block][: self.width[row]]]

    def column(self, place: int) -> list[str]:
        """A row that is too short has an empty cell."""
        empty = _BETWEEN_CELLS * (_BLOCK_ROWS - 1)
        text = _BETWEEN_CELLS.join(block[place] if place < len(block) else empty for block in self.blocks)
        return text.split(_BETWEEN_CELLS)[self.first : self.first + len(self)]

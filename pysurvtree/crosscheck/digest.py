"""A digest of the audited columns that R computes too, whatever the order of the rows in its file."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Integers
from pysurvtree.data.fingerprint import ALL_BITS, rounded, safe_bits
from pysurvtree.r.code import literal


@dataclass(frozen=True)
class Digest:
    """The hash of a text that has one line for each row, sorted. `row_texts` in `data.R` writes the same lines."""

    sha256: str
    md5: str  # for R before 4.5, which has no other hash
    bits: list[int]
    places: Integers  # of each row among the sorted lines

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        bits, fields = zip(*(_texts(column) for _, column in frame.items()), strict=True)
        lines = ["\x1f".join(row).encode(errors="replace") + b"\n" for row in zip(*fields, strict=True)]
        order = sorted(range(len(lines)), key=lambda row: lines[row][:-1])
        text = b"".join(lines[row] for row in order)
        md5 = hashlib.md5(text, usedforsecurity=False).hexdigest()
        return cls(hashlib.sha256(text).hexdigest(), md5, list(bits), np.argsort(order))

    def check(self, name: str, data: str) -> str:
        """The R statement that compares it with the digest of a data frame."""
        hashes = literal({"sha256sum": self.sha256, "md5sum": self.md5})
        return f"check_digest({literal(name)}, {hashes}, {data}, {literal(self.bits)})"

    def in_order(self, data: str) -> str:
        """R code for the rows of a data frame in the order that the audit had."""
        return f"in_order({data}, {literal(self.bits)}, {literal(self.places + 1)})"


def _texts(column: pd.Series) -> tuple[int, list[str]]:
    bits = safe_bits(column.to_numpy()) if column.dtype.kind == "f" else ALL_BITS
    codes, values = pd.factorize(column)
    if column.dtype.kind in "fb":
        texts = [f"{value:.17g}".replace("inf", "Inf") for value in rounded(values.to_numpy(float), bits)]
    else:
        texts = [text.strip(" \t\r\n") for text in values]
    return bits, np.array([*texts, ""], object)[codes].tolist()

"""Recognising the columns of a fit when they come again, in any order of rows and perhaps through a text file."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_numbers, factorise, is_category, is_logical, is_number, label
from pysurvtree.errors import listing

Columns = list[tuple[str, pd.Series]]  # with their names, which need not differ
_Words = NDArray[np.uint64]
ALL_BITS = 52  # of a double, after its leading one
# Written with 15 digits, as R writes it, a number moves by up to 45 units in its last binary place.
_TEXT_ERROR = 64
_LARGEST_EXACT = 2**53
_TRUTH = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}


@dataclass(frozen=True)
class Fingerprint:
    """A hash of whole rows. Any change to a column, or to which values share a row, changes it."""

    digest: str
    bits: tuple[int, ...]  # per column, the precision at which its numbers count
    # Per column, a hash of its values and one of how they pair with the first column's. They only name what differs.
    # They are not saved, since a column with few rare values could be guessed from them.
    by_column: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, columns: Columns, bits: tuple[int, ...] = ()) -> Self:
        """With `bits`, it is comparable with the fingerprint that those came from."""
        used_bits, by_column = [], []
        for index, (_, column) in enumerate(columns):
            cells = _cells(column)
            used_bits.append(bits[index] if index < len(bits) else safe_bits(cells))
            hashes = _mixed(rounded(cells, used_bits[-1]).view(np.uint64))
            if index == 0:
                first, rows = hashes, np.zeros_like(hashes)
            by_column.append((int(hashes.sum()), int(hashes @ first)))
            rows = rows * np.uint64(0xD1342543DE82EF95) + hashes
        digest = hashlib.sha256(np.sort(rows).astype("<u8").tobytes()).hexdigest()
        return cls(digest, tuple(used_bits), tuple(by_column))

    def difference(self, columns: Columns) -> str:
        """How these columns differ from those of the fit, in words; empty if they do not."""
        other = self.of(columns, self.bits)
        if other.digest == self.digest:
            return ""
        pairs = list(zip(columns, self.by_column, other.by_column, strict=False))
        if changed := [name for (name, _), own, theirs in pairs if own[0] != theirs[0]]:
            return f"The values of {listing(changed)} are not those of the fit."
        if moved := [name for (name, _), own, theirs in pairs if own != theirs]:
            return f"In the fit, the values of {listing(moved)} were paired otherwise with those of {columns[0][0]!r}."
        return "The fit had other values, or had them in other rows."


def safe_bits(values: Floats) -> int:
    """The highest precision at which these numbers round alike before and after passing through a text file.

    At any fixed precision, some value of a large data set would lie next to a boundary. Typed numbers keep 12 digits.
    """
    if values.dtype.kind != "f" or not (np.floor(values) < values).any():
        return ALL_BITS
    # A value that is near a multiple of 2^k, and of no higher power, rules out rounding to multiples of 2^(k + 1).
    nearest = (values.view(np.uint64) + np.uint64(_TEXT_ERROR)) & ~np.uint64(2 * _TEXT_ERROR - 1)
    ruled_out = int(np.bitwise_or.reduce(nearest & -nearest)) | (2 * _TEXT_ERROR - 1)
    return ALL_BITS - (~ruled_out & (ruled_out + 1)).bit_length()


def rounded(values: Floats, bits: int) -> Floats:
    """To this many binary places after the leading one, with halves away from zero."""
    if bits == ALL_BITS or values.dtype.kind != "f":
        return values
    step = 1 << (ALL_BITS - bits)
    return ((values.view(np.uint64) + np.uint64(step // 2)) & ~np.uint64(step - 1)).view(float)


def plain_numbers(column: pd.Series) -> Floats | None:
    """Numbers with one kind of zero and of NaN, and dates and durations in days. None for any other column."""
    if column.dtype.kind == "M":
        seconds = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")
        values = seconds / np.timedelta64(1, "D")
    elif isinstance(column.dtype, np.dtype) and column.dtype == float:
        values = column.to_numpy()
    elif is_logical(column):
        values = column.to_numpy(float, na_value=np.nan)
    elif column.dtype.kind == "m" or is_number(column):
        values = as_numbers(column, "")
        if column.dtype.kind in "iuO" and (np.abs(values) >= _LARGEST_EXACT).any():
            return None
    else:
        return None
    values = values + 0.0
    values[np.isnan(values)] = np.nan
    return values


def _cells(column: pd.Series) -> Floats:
    """Each value as a number or as the hash of its text. So 7, "7" and a level "7" are alike, as they are in a file."""
    if not is_category(column) and (values := plain_numbers(column)) is not None:
        return values
    codes, levels = factorise(column)
    occurs = np.bincount(codes + 1) > 0
    used, place = np.flatnonzero(occurs) - 1, (np.cumsum(occurs) - 1)[codes + 1]
    texts = [label(levels[code]).strip() for code in used if code >= 0]
    numbers = pd.to_numeric(
        pd.Series([_TRUTH.get(text, text) for text in texts], dtype=object), errors="coerce"
    )
    gaps = len(used) - len(texts)
    if numbers.is_unique and (np.abs(numbers.to_numpy(float)) < _LARGEST_EXACT).all():
        return np.asarray(np.append([np.nan] * gaps, numbers.to_numpy(float) + 0.0)[place])
    hashes = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.asarray(np.frombuffer(bytes(8 * gaps) + b"".join(hashes), "<u8")[place])


def _mixed(words: _Words) -> _Words:
    """Spread each bit over the whole word, as the generator SplitMix64 does."""
    words = words ^ (words >> np.uint64(30))
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words

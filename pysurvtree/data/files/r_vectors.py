"""The values of R's vectors, whatever their class."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysurvtree.data.files import r_format
from pysurvtree.data.files.r_format import Characters, Node

_BYTES, _LATIN_1, _UTF_8, _ASCII = 2, 4, 8, 64
_NOT_VALUES = {r_format.COMPLEX: "complex numbers", r_format.RAW: "raw bytes", r_format.LIST: "a list"}


class NotReadable(Exception):
    """Its text goes on from "The column x", and says what to do."""


def expanded(node: Node) -> Node:
    """An ordinary vector for one that R stored as a recipe (ALTREP)."""
    if node.kind != r_format.ALTREP:
        return node
    recipe, state = node.value
    if recipe in ("compact_intseq", "compact_realseq"):
        length, start, step = state.value
        values = start + step * np.arange(length)
        if recipe == "compact_intseq":
            return Node(r_format.INTEGER, values.astype(np.int32), node.attributes)
        return Node(r_format.DOUBLE, values, node.attributes)
    if recipe.startswith("wrap_"):
        inner = expanded(state.value[1 if state.kind == r_format.PAIRS else 0])
        return Node(inner.kind, inner.value, node.attributes)
    if recipe == "deferred_string":
        numbers, penalty = expanded(state.value[1]), int(state.value[2].value[0])
        is_na = (
            numbers.value == r_format.NA_INTEGER
            if numbers.kind == r_format.INTEGER
            # NA is the NaN whose lower half is 1954. Any other becomes the text "NaN".
            else np.isnan(numbers.value) & (numbers.value.view(np.uint64) % 2**32 == 1954)
        )
        texts = [
            None if missing else (_ASCII, _as_character(number, penalty).encode())
            for number, missing in zip(numbers.value.tolist(), is_na, strict=True)
        ]
        return Node(r_format.TEXT, texts, node.attributes)
    raise NotReadable(f"is stored in a package's own form, {recipe}. Save the file with version = 2.")


def _as_character(number: float, penalty: int) -> str:
    """15 digits, with an exponent if that is shorter by more than the option scipen."""
    if isinstance(number, int):
        return str(number)
    if not math.isfinite(number):
        return {"inf": "Inf", "-inf": "-Inf"}.get(str(number), "NaN")
    digits, exponent = f"{number + 0.0:.14e}".split("e")
    digits = digits.rstrip("0").rstrip(".")
    scientific = f"{digits}e{exponent}"
    fixed = f"{number + 0.0:.{max(len(digits.partition('.')[2]) - int(exponent), 0)}f}"
    return fixed if len(fixed) <= len(scientific) + penalty else scientific


@dataclass(frozen=True)
class Vectors:
    """Reads the vectors of one file. `encoding` is that of text which R has not marked with its own."""

    encoding: str

    def text(self, characters: Characters, errors: str = "strict") -> str | None:
        if characters is None:
            return None
        marks, content = characters
        if marks & _BYTES and errors == "strict":
            raise NotReadable("holds bytes without an encoding. Convert it with iconv.")
        # R reads what it marks as Latin-1 as Windows-1252.
        encoding = "utf-8" if marks & (_UTF_8 | _ASCII) else "cp1252" if marks & _LATIN_1 else self.encoding
        try:
            return content.decode(encoding, errors)
        except UnicodeDecodeError:
            fix = (
                "Name its encoding with encoding= (--encoding)."
                if not marks & _UTF_8
                else "Convert it with iconv."
            )
            raise NotReadable(f"holds text that is not in {encoding}. {fix}") from None

    def words(self, node: Node, attribute: str) -> list[str]:
        """An attribute such as the names or the class. NA is empty."""
        if attribute not in node.attributes:
            return []
        return [self.text(word, "replace") or "" for word in expanded(node.attributes[attribute]).value]

    def values(self, node: Node) -> Any:
        """A flat array. NA is NaN among doubles, None among texts, and otherwise masked."""
        node = expanded(node)
        if node.kind == r_format.TEXT:
            texts = {characters: self.text(characters) for characters in set(node.value)}
            return np.array([texts[characters] for characters in node.value], dtype=object)
        if node.kind == r_format.DOUBLE and "integer64" in self.words(node, "class"):
            return np.ma.masked_equal(node.value.view(np.int64), -(2**63))
        if node.kind == r_format.DOUBLE:
            # R's NA is a signalling NaN, on which NumPy would warn.
            return np.where(np.isnan(node.value), np.nan, node.value)
        if node.kind in (r_format.INTEGER, r_format.LOGICAL):
            values = np.ma.masked_equal(node.value, r_format.NA_INTEGER)
            return values.astype(bool if node.kind == r_format.LOGICAL else np.int64)
        raise NotReadable(
            f"holds {_NOT_VALUES.get(node.kind, 'no data')}. Make plain columns of it, or leave it out."
        )

    def shape(self, node: Node) -> tuple[int, ...]:
        """Empty unless it is a matrix or an array."""
        return tuple(self.values(node.attributes["dim"]).tolist()) if "dim" in node.attributes else ()

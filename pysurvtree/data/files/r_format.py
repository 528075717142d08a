"""R's serialisation, as the chapter "Serialization Formats" of R Internals describes it.

Vectors, lists and their attributes are kept. Functions, environments and byte code are only passed over, but all
of them must be, since one that stands before a data frame would otherwise hide it.
"""

import bz2
import gzip
import lzma
import re
import struct
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pysurvtree.errors import InputError

SYMBOL, PAIRS, CALL, ENVIRONMENT, CHARACTERS = 1, 2, 6, 4, 9
LOGICAL, INTEGER, DOUBLE, COMPLEX, TEXT, LIST, EXPRESSIONS, RAW = 10, 13, 14, 15, 16, 19, 20, 24
BYTE_CODE, POINTER, WEAK_REFERENCE, S4, ALTREP, NULL, REFERENCE = 21, 22, 23, 25, 238, 254, 255
NA_INTEGER = -(2**31)
NA_DOUBLE = float(np.uint64(0x7FF8_0000_0000_0000 + 1954).view(float))
_LINKED = (PAIRS, CALL, 3, 5, 17)  # also closures, promises and dots
_PRIMITIVES = (7, 8)
_CONSTANTS = (241, 242, 250, 251, 252, 253, NULL)  # such as the global environment
_BY_NAME = (247, 248, 249)  # packages and namespaces
_CODE_WITH_ATTRIBUTES, _CODE_SEEN_BEFORE, _CODE_SEEN_AGAIN = (239, 240), 243, 244
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_ESCAPES = dict(zip(b"ntvbrfa", b"\n\t\v\b\r\f\a", strict=True))

# The bits that give a text's encoding, and its bytes. None is NA.
Characters = tuple[int, bytes] | None


@dataclass(slots=True)
class Node:
    """One R object. A link of a pairlist has the value (tag, item, rest), and an ALTREP (its class, its state)."""

    kind: int
    value: Any = None
    attributes: dict[str, "Node"] = field(default_factory=dict, repr=False)

    def pairs(self) -> Iterator[tuple[str, "Node"]]:
        link = self
        while link.kind == PAIRS:
            tag, item, link = link.value
            yield tag, item


class _Binary:
    def __init__(self, content: bytes, place: int, order: str) -> None:
        self.content, self.place, self.order = content, place, order
        self.unpack = struct.Struct(f"{order}i").unpack_from

    def integer(self) -> int:
        self.place += 4
        return int(self.unpack(self.content, self.place - 4)[0])

    def numbers(self, kind: str, count: int) -> np.ndarray:
        values = np.frombuffer(self.content, self.order + kind, count, self.place)
        self.place += values.nbytes
        return values.astype(kind)

    def text(self, length: int) -> bytes:
        self.place += length
        return self.content[self.place - length : self.place]


class _Ascii:
    def __init__(self, content: bytes) -> None:
        self.words = content.split()[::-1]

    def integer(self) -> int:
        word = self.words.pop()
        return NA_INTEGER if word == b"NA" else int(word)

    def byte(self) -> int:
        return int(self.words.pop(), 16)

    def double(self) -> float:
        word = self.words.pop().decode()
        return NA_DOUBLE if word == "NA" else float.fromhex(word) if "x" in word else float(word)

    def numbers(self, kind: str, count: int) -> np.ndarray:
        read = {"i4": self.integer, "f8": self.double, "u1": self.byte}[kind]
        return np.array([read() for _ in range(count)], kind)

    def text(self, length: int) -> bytes:
        def unescaped(match: re.Match[bytes]) -> bytes:
            return bytes([int(match[1], 8) if match[1] else _ESCAPES.get(match[2][0], match[2][0])])

        return re.sub(rb"\\(?:([0-7]{3})|(.))", unescaped, self.words.pop()) if length else b""


class _Reader:
    def __init__(self, stream: _Binary | _Ascii) -> None:
        self.stream = stream
        self.seen: list[Node] = []

    def read(self) -> Node:
        """`item` yields to ask for the next object. Without recursion, a long formula cannot exhaust the stack."""
        waiting, answer = [self.item()], None
        while waiting:
            try:
                waiting[-1].send(answer)
            except StopIteration as finished:
                waiting.pop()
                answer = finished.value
            else:
                waiting.append(self.item())
                answer = None
        assert isinstance(answer, Node)
        return answer

    def length(self) -> int:
        length = self.stream.integer()
        if length < 0:
            raise ValueError("a vector has an impossible length")
        return length

    def characters(self, flags: int) -> Characters:
        length = self.stream.integer()
        return None if length < 0 else (flags >> 12, self.stream.text(length))

    def texts(self) -> list[Characters]:
        return [self.characters(self.stream.integer()) for _ in range(self.length())]

    def item(self) -> Generator[None, Any, Node]:
        flags = self.stream.integer()
        node = Node(kind := flags & 255)
        if kind == REFERENCE:
            return self.seen[(flags >> 8 or self.stream.integer()) - 1]
        if kind in (SYMBOL, ENVIRONMENT, POINTER, WEAK_REFERENCE, *_BY_NAME):
            self.seen.append(node)
        if kind in _LINKED:
            if flags & _HAS_ATTRIBUTES:
                yield
            tag = (yield).value if flags & _HAS_TAG else ""
            node.value = (tag, (yield), (yield))
        elif kind == ALTREP:
            description, state, attributes = (yield), (yield), (yield)
            node.value, node.attributes = (description.value[1].value, state), dict(attributes.pairs())
        else:
            node.value = yield from self.content(flags)
            if flags & _HAS_ATTRIBUTES:
                node.attributes = dict((yield).pairs())
        return node

    def content(self, flags: int) -> Generator[None, Any, Any]:
        kind, stream = flags & 255, self.stream
        if kind in (LOGICAL, INTEGER, DOUBLE, RAW):
            return stream.numbers({DOUBLE: "f8", RAW: "u1"}.get(kind, "i4"), self.length())
        if kind == COMPLEX:
            return stream.numbers("f8", 2 * self.length()).view(complex)
        if kind == TEXT:
            return self.texts()
        if kind == CHARACTERS:
            return self.characters(flags)
        if kind == SYMBOL:
            return (yield).value[1].decode(errors="replace")
        if kind in (LIST, EXPRESSIONS):
            return (yield from self.items(self.length()))
        if kind == ENVIRONMENT:
            stream.integer()  # whether it is locked
            yield from self.items(4)
        elif kind == POINTER:
            yield from self.items(2)
        elif kind in _BY_NAME:
            stream.integer()
            self.texts()
        elif kind in _PRIMITIVES:
            stream.text(self.length())
        elif kind == BYTE_CODE:
            stream.integer()  # how many of its calls occur twice
            yield from self.byte_code()
        elif kind not in (S4, WEAK_REFERENCE, *_CONSTANTS):
            raise ValueError(f"R has no object of the type {kind}")
        return None

    def items(self, count: int) -> Generator[None, Any, list[Node]]:
        found = []
        for _ in range(count):
            found.append((yield))
        return found

    def byte_code(self) -> Generator[None, Any, None]:
        """Instructions, and then constants. Each of those, and each half of a call among them, follows its type."""
        yield
        n_left = self.length()
        while n_left:
            kind, n_left = self.stream.integer(), n_left - 1
            if kind == _CODE_SEEN_AGAIN:
                _, kind = self.stream.integer(), self.stream.integer()
            if kind == _CODE_SEEN_BEFORE:
                self.stream.integer()
            elif kind in (PAIRS, CALL, *_CODE_WITH_ATTRIBUTES):
                yield from self.items(1 + (kind in _CODE_WITH_ATTRIBUTES))
                n_left += 2
            else:
                yield
                n_left += self.length() if kind == BYTE_CODE else 0


def unserialise(content: bytes) -> tuple[Node, str | None]:
    """The object in an .rds file, or the pairlist in an .RData file, and the encoding that its R used."""
    for start, decompress in _DECOMPRESSORS.items():
        if content.startswith(start):
            content = decompress(content)
    header = re.match(rb"(?:RD[XAB][23]\r?\n)?([XAB])\r?\n", content)
    if header is None:
        raise InputError("It was not written by R's save or saveRDS, or not compressed by gzip, bzip2 or xz.")
    stream = (
        _Ascii(content[header.end() :])
        if header[1] == b"A"
        else _Binary(content, header.end(), ">" if header[1] == b"X" else "<")
    )
    version = stream.numbers("i4", 3)[0]
    encoding = stream.text(stream.integer()).decode() if version == 3 else None
    return _Reader(stream).read(), encoding

"""A small language in which the saved format is written out: each field's name, type and shape.

The names in a file are those that stand in these declarations, whatever the code calls its attributes. Kernels check
no bounds, so every array is checked as it is read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Saved = dict[str, Any]
Sizes = dict[str, int]  # the lengths of named axes, as far as they are known


class Field(NamedTuple):
    read: Callable[[Any, Sizes], Any]
    write: Callable[[Any], Any] = lambda value: value
    attribute: str = ""  # if it is not the field's name in the file

    def kept_as(self, attribute: str) -> "Field":
        return self._replace(attribute=attribute)


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit together")


def plain(kind: Callable[[Any], Any]) -> Field:
    return Field(lambda saved, sizes: kind(saved))


INTEGER, NUMBER, TEXT, FLAG, ANY = map(plain, (int, float, str, bool, lambda saved: saved))


def array(dtype: Any, *shape: str | int) -> Field:
    """Axes of one name have one length in a record and in those inside it. An axis of -1 may have any."""

    def read(saved: Any, sizes: Sizes) -> np.ndarray:
        for axis, length in zip(shape, saved.shape, strict=True):
            wanted = sizes.setdefault(axis, length) if isinstance(axis, str) else axis
            require(saved.dtype == dtype and wanted in (-1, length), "the arrays")
        return np.asarray(saved)

    return Field(read)


def doubles(*shape: str | int) -> Field:
    return array(np.float64, *shape)


def optional(field: Field) -> Field:
    return Field(
        lambda saved, sizes: None if saved is None else field.read(saved, sizes),
        lambda value: None if value is None else field.write(value),
    )


def sequence(field: Field, kind: type = tuple) -> Field:
    return Field(
        lambda saved, sizes: kind(field.read(item, sizes) for item in saved),
        lambda values: [field.write(value) for value in values],
    )


def record(build: Callable[..., Any], /, **fields: Field) -> Field:
    """An object whose attributes are these fields. With `dict` to build it, it is read as keyword arguments."""

    def read(saved: Saved, sizes: Sizes) -> Any:
        own = dict(sizes)
        return build(
            **{field.attribute or name: field.read(saved[name], own) for name, field in fields.items()}
        )

    def write(value: Any) -> Saved:
        return {name: field.write(getattr(value, field.attribute or name)) for name, field in fields.items()}

    return Field(read, write)

"""Describing R objects in Python, and serialising them as R does.

A dict is a named list and a tuple an unnamed one. A number, text, list or array is a vector, a series is
a named vector, and NaN is NA.
"""

import io
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from rdata.missing import R_FLOAT_NA
from rdata.parser import CharFlags, RData, RExtraInfo, RObject, RObjectInfo, RObjectType, RVersions
from rdata.unparser._xdr import UnparserXDR

from pysurvtree.data.columns import as_numbers, is_logical, is_number, is_single_precision, label
from pysurvtree.data.formula.syntax import Call, Constant, Symbol

_VERSIONS = RVersions(format=3, serialized=0x40000, minimum=0x30500)
_EPOCH = date(1970, 1, 1).toordinal()
_LARGEST_EXACT = 2**53
_BASE, _NULL, _HAS_TAG = RObjectType.BASEENV.value, RObjectType.NILVALUE.value, 1 << 10


@runtime_checkable
class Described(Protocol):
    """The result of an R-named function, which knows its own form in R."""

    def described(self) -> Any: ...


@dataclass(frozen=True)
class Value:
    """Any description, with more attributes."""

    data: Any
    attributes: dict[str, Any] = field(default_factory=dict)


def classed(data: Any, *classes: str, **attributes: Any) -> Value:
    return Value(data, {**attributes, "class": list(classes)})


class Matrix(Value):
    """A data frame of numbers that is a matrix in R."""


@dataclass(frozen=True, eq=False)
class Environment:
    """Its parent is R's base package, so a name that it lacks is never sought in the user's workspace."""

    variables: dict[str, Any]


@dataclass(frozen=True)
class Function:
    """The function that this source code gives. The code is parsed at each call, so reading a file runs none."""

    source: str


def call(function: str, /, *arguments: Any, **keywords: Any) -> Call:
    """A call, whose arguments are expressions or descriptions."""
    return Call(function, arguments, tuple(keywords.items()))


def serialise(description: Any) -> bytes:
    """What R's `unserialize` reads; compressed, it is an .rds file."""
    content = io.BytesIO()
    _Writer(content).unparse_r_data(RData(_VERSIONS, RExtraInfo("UTF-8"), _built(description, {})))
    return content.getvalue()


class _Writer(UnparserXDR):
    """Adds the environments and functions that rdata cannot write."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        # R numbers symbols and environments as it reads them, and an environment is later named by its number.
        self.n_numbered = 0
        self.numbers: dict[Environment, int] = {}

    def unparse_r_object(self, obj: RObject) -> None:
        kind, value = obj.info.type, obj.value
        if kind is RObjectType.ENV and value in self.numbers:
            self.unparse_int(self.numbers[value] << 8 | RObjectType.REF.value)
        elif kind is RObjectType.ENV:
            self.numbers[value] = self.n_numbered = self.n_numbered + 1
            self._write(kind.value, 0, _BASE, _pairs(list(value.variables.items())), _NULL, _NULL)
        elif kind is RObjectType.CLO:
            code = call("eval", call("parse", text=value.source, **{"keep.source": False}))
            self._write(kind.value | _HAS_TAG, _BASE)
            self._write(
                RObjectType.LIST.value | _HAS_TAG, _symbol("..."), RObjectType.MISSINGARG.value, _NULL
            )
            self._write(RObjectType.LANG.value, _built(code, {}), _pairs([(None, Symbol("..."))]))
        else:
            self.n_numbered += kind is RObjectType.SYM
            super().unparse_r_object(obj)

    def _write(self, *parts: int | RObject) -> None:
        for part in parts:
            self.unparse_int(part) if isinstance(part, int) else self.unparse_r_object(part)


def _node(
    kind: RObjectType,
    value: Any,
    attributes: dict[str, Any] | None = None,
    tag: str | None = None,
    flags: int = 0,
) -> RObject:
    attributes = {name: item for name, item in (attributes or {}).items() if item is not None}
    info = RObjectInfo(kind, "class" in attributes, bool(attributes), tag is not None, flags, 0)
    return RObject(
        info,
        value,
        _pairs(list(attributes.items())) if attributes else None,
        None if tag is None else _symbol(tag),
    )


def _text(text: str | None) -> RObject:
    if text is None:
        return _node(RObjectType.CHAR, None)
    flags = CharFlags.ASCII if text.isascii() else CharFlags.UTF8
    return _node(RObjectType.CHAR, text.replace("\0", "\ufffd").encode(errors="replace"), flags=flags)


def _symbol(name: str) -> RObject:
    return _node(RObjectType.SYM, _text(name))


def _pairs(items: list[tuple[str | None, Any]]) -> RObject:
    rest = _node(RObjectType.NILVALUE, None)
    for tag, item in reversed(items):
        rest = _node(RObjectType.LIST, (_built(item, {}), rest), tag=tag)
    return rest


def _built(value: Any, attributes: dict[str, Any]) -> RObject:
    match value:
        case Matrix(frame):
            rows = None if isinstance(frame.index, pd.RangeIndex) else _labels(frame.index)
            return _built(
                frame.to_numpy(float),
                {"dimnames": (rows, _labels(frame.columns))} | value.attributes | attributes,
            )
        case Value(data, own):
            return _built(data, own | attributes)
        case None:
            return _node(RObjectType.NILVALUE, None)
        case Environment():
            return _node(RObjectType.ENV, value)
        case Function():
            return _node(RObjectType.CLO, value)
        case Symbol(name):
            return _symbol(name)
        case Constant(constant):
            return _built(constant, attributes)
        case Call(function, arguments, keywords):
            return _node(
                RObjectType.LANG,
                (_symbol(function), _pairs([*((None, item) for item in arguments), *keywords])),
                attributes,
            )
        case dict():
            return _built(tuple(value.values()), {"names": _labels(value)} | attributes)
        case tuple():
            return _node(RObjectType.VEC, [_built(item, {}) for item in value], attributes)
        case pd.DataFrame():
            is_numbered = value.index.dtype.kind in "iu" or not value.index.is_unique
            rows = np.ma.array([0, -len(value)], mask=[True, False]) if is_numbered else _labels(value.index)
            columns = tuple(_column(column) for _, column in value.items())
            return _built(
                columns,
                {"names": _labels(value.columns), "row.names": rows, "class": "data.frame"} | attributes,
            )
        case pd.Series():
            return _built(_column(value), {"names": _labels(value.index)} | attributes)
        case Described():
            return _built(value.described(), attributes)
    return _vector(np.atleast_1d(value), attributes)


def _labels(values: Any) -> np.ndarray:
    return np.array([label(value) for value in values], dtype=object)


def _column(column: pd.Series) -> Any:
    missing = column.isna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = np.ma.array(column.cat.codes.to_numpy(np.int32) + 1, mask=missing)
        return classed(
            codes, *["ordered"] * bool(column.cat.ordered), "factor", levels=_labels(column.cat.categories)
        )
    if column.dtype.kind == "M":
        instants = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        seconds = (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return classed(seconds, "POSIXct", "POSIXt", tzone="UTC")
    if pd.api.types.infer_dtype(column) == "date":
        return classed(
            np.array([np.nan if pd.isna(day) else day.toordinal() - _EPOCH for day in column], float), "Date"
        )
    if column.dtype.kind == "m":
        return classed(as_numbers(column, ""), "difftime", units="days")
    if is_logical(column):
        return np.ma.array(column.to_numpy(bool, na_value=False), mask=missing)
    if is_single_precision(column):
        return as_numbers(column, "")
    # Long identifiers would lose their last digits as R's numbers, so they become text.
    is_long = pd.api.types.infer_dtype(column) == "integer" and any(
        abs(int(end)) > _LARGEST_EXACT for end in column.dropna().agg(["min", "max"]).dropna()
    )
    if is_number(column) and not is_long:
        return column.to_numpy(float, na_value=np.nan)
    if any(isinstance(cell, list) for cell in column):
        return tuple(column)
    return np.where(missing, None, _labels(column))  # type: ignore[call-overload]


def _vector(array: np.ndarray, attributes: dict[str, Any]) -> RObject:
    attributes = ({"dim": list(array.shape)} if array.ndim > 1 else {}) | attributes
    flat = array.ravel("F")
    if flat.dtype.kind in "OU":
        return _node(
            RObjectType.STR, [_text(None if text is None else label(text)) for text in flat], attributes
        )
    if flat.dtype.kind == "f":
        missing = np.isnan(flat)
        return _node(
            RObjectType.REAL, np.where(missing, R_FLOAT_NA, flat) if missing.any() else flat, attributes
        )
    return _node(RObjectType.LGL if flat.dtype.kind == "b" else RObjectType.INT, flat, attributes)

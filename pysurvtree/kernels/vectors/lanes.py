"""Short vectors held in registers, mostly with one lane per candidate cut.

numba keeps a loop's running sums in memory when they are array elements. With these types they stay in
registers, and one vector instruction serves several lanes. There are `WIDTH` doubles, `WIDTH` integers
for ranks, and quads of four doubles. The Python bodies below say what each operation means; compiled
code uses the instructions registered after them.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from pysurvtree.arrays import Floats

WIDTH, QUAD = 16, 4
Lanes = Any


def broadcast(value: float) -> Lanes:
    """The same double in every lane."""
    return np.full(WIDTH, value)


def from_lane(first: int | np.int64, value: float) -> Lanes:
    """`value` in the lanes numbered `first` or higher, and zero below."""
    return np.where(np.arange(WIDTH) >= first, value, 0.0)


def where_at_least(ranks: Lanes, bound: int, value: int) -> Lanes:
    """`value` in the lanes that hold `bound` or more, and zero in the others."""
    return np.where(ranks >= bound, value, 0)


def count_below(ranks: Lanes, bound: int) -> int:
    """How many lanes hold less than `bound`."""
    return int(np.count_nonzero(ranks < bound))


def load(table: Any, row: int) -> Lanes:
    """One row of a table of doubles or of 32-bit ranks, with `WIDTH` columns."""
    return np.array(table[row])


def store(table: Any, row: int, lanes: Lanes) -> None:
    """Write the lanes into one row of a table with `WIDTH` columns."""
    table[row] = lanes


def load_quad(array: Floats, start: int) -> Lanes:
    """Return the four doubles from `start` on, or that row of a table of quads."""
    return np.array(array[start] if array.ndim == 2 else array[start : start + QUAD])


def store_quad(array: Floats, start: int, lanes: Lanes) -> None:
    """Write four doubles from `start` on, or into that row of a table of quads."""
    array[start if array.ndim == 2 else slice(start, start + QUAD)] = lanes


def quad(first: float, second: float, third: float, fourth: float) -> Lanes:
    return np.array([first, second, third, fourth], float)


def lane_of(lanes: Lanes, lane: int) -> float:
    return cast(float, lanes[lane])


def if_above(value: Lanes, bound: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Choose in each lane of a quad. Any of the four may be a plain number."""
    return np.where(value > bound, then, otherwise) * np.ones(QUAD)


def aligned(size: int) -> Floats:
    """Uninitialised doubles, placed so that no load of lanes straddles two cache lines."""
    memory = np.empty(size + 8)
    skip = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[skip : skip + size]


def lane_table(n_rows: int) -> Floats:
    """Allocate a table whose rows `load` and `store` can move."""
    return aligned(n_rows * WIDTH).reshape(n_rows, WIDTH)


def quad_table(*shape: int) -> Floats:
    """Allocate an array of quads."""
    return aligned(math.prod(shape) * QUAD).reshape(*shape, QUAD)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(name=f"pysurvtree.Lanes({element}, {width})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.element == types.float64 else ir.IntType(32), self.width)


_DOUBLES, _RANKS, _QUAD = (
    _LanesType(*kind) for kind in ((types.float64, WIDTH), (types.int32, WIDTH), (types.float64, QUAD))
)
_ROW_OF = {types.float64[:, ::1]: _DOUBLES, types.int32[:, ::1]: _RANKS}
_HOLDS_QUADS = (types.float64[::1], types.float64[:, ::1])


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _as_vectors(
    context: Any, builder: Any, kinds: Any, values: Sequence[Any], lanes: _LanesType
) -> list[Any]:
    def to_vector(value: Any, kind: Any) -> Any:
        scalar = context.cast(builder, value, kind, lanes.element)
        first = builder.insert_element(lanes.vector(ir.Undefined), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.width)(None))

    return [
        value if kind == lanes else to_vector(value, kind) for value, kind in zip(values, kinds, strict=True)
    ]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Sequence[Any], lanes: _LanesType) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if signature.args[0].ndim == 2:
        index = builder.mul(index, index.type(lanes.width))
    return builder.bitcast(builder.gep(array.data, [index]), lanes.vector.as_pointer())


def _emit_broadcast(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    return _as_vectors(context, builder, signature.args, arguments, _DOUBLES)[0]


def _emit_from_lane(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    (first,) = _as_vectors(context, builder, signature.args[:1], arguments[:1], _RANKS)
    (value,) = _as_vectors(context, builder, signature.args[1:], arguments[1:], _DOUBLES)
    is_set = builder.icmp_signed(">=", _RANKS.vector(list(range(WIDTH))), first)
    return builder.select(is_set, value, _DOUBLES.vector(None))


def _emit_where_at_least(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    ranks, bound, value = _as_vectors(context, builder, signature.args, arguments, _RANKS)
    return builder.select(builder.icmp_signed("<", ranks, bound), _RANKS.vector(None), value)


def _emit_count_below(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    below = builder.icmp_signed("<", *_as_vectors(context, builder, signature.args, arguments, _RANKS))
    return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(WIDTH)), ir.IntType(64)))


def _emit_quad(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    lanes = _QUAD.vector(ir.Undefined)
    for lane, (value, kind) in enumerate(zip(arguments, signature.args, strict=True)):
        scalar = context.cast(builder, value, kind, types.float64)
        lanes = builder.insert_element(lanes, scalar, ir.IntType(32)(lane))
    return lanes


def _emit_lane_of(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    return builder.extract_element(*arguments)


def _emit_if_above(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    value, bound, then, otherwise = _as_vectors(context, builder, signature.args, arguments, _QUAD)
    return builder.select(builder.fcmp_ordered(">", value, bound), then, otherwise)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    return builder.load(_pointer(context, builder, signature, arguments, signature.return_type), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    builder.store(arguments[2], _pointer(context, builder, signature, arguments, signature.args[2]), align=4)
    return context.get_dummy_value()


def _result_type(left: Any, right: Any) -> Any:
    kinds = {kind for kind in (left, right) if isinstance(kind, _LanesType)}
    return kinds.pop() if len(kinds) == 1 else None


def _register_arithmetic(symbols: Sequence[Callable[..., Any]], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
        operands = _as_vectors(context, builder, signature.args, arguments, signature.return_type)
        if signature.return_type == _RANKS:
            return getattr(builder, instruction)(*operands)
        return getattr(builder, f"f{instruction}")(*operands, flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(lambda _: _result_type)
        for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(symbol, *pair)(emit)


type_callable(broadcast)(lambda _: lambda value: _DOUBLES)
type_callable(from_lane)(lambda _: lambda first, value: _DOUBLES)
type_callable(where_at_least)(lambda _: lambda ranks, bound, value: _RANKS)
type_callable(count_below)(lambda _: lambda ranks, bound: types.int64)
type_callable(load)(lambda _: lambda table, row: _ROW_OF.get(table))
type_callable(store)(lambda _: lambda table, row, lanes: types.none if _ROW_OF.get(table) == lanes else None)
type_callable(load_quad)(lambda _: lambda array, start: _QUAD if array in _HOLDS_QUADS else None)
type_callable(store_quad)(
    lambda _: lambda array, start, lanes: types.none if array in _HOLDS_QUADS and lanes == _QUAD else None
)
type_callable(quad)(lambda _: lambda first, second, third, fourth: _QUAD)
type_callable(lane_of)(lambda _: lambda lanes, lane: types.float64 if lanes == _QUAD else None)
type_callable(if_above)(lambda _: lambda value, bound, then, otherwise: _QUAD)
lower_builtin(quad, *[types.Number] * QUAD)(_emit_quad)
lower_builtin(lane_of, _LanesType, types.Integer)(_emit_lane_of)
lower_builtin(if_above, *[types.Any] * 4)(_emit_if_above)
lower_builtin(broadcast, types.Number)(_emit_broadcast)
lower_builtin(from_lane, types.Integer, types.Number)(_emit_from_lane)
lower_builtin(where_at_least, _LanesType, types.Integer, types.Integer)(_emit_where_at_least)
lower_builtin(count_below, _LanesType, types.Integer)(_emit_count_below)
for _loader, _storer in ((load, store), (load_quad, store_quad)):
    lower_builtin(_loader, types.Array, types.Integer)(_emit_load)
    lower_builtin(_storer, types.Array, types.Integer, _LanesType)(_emit_store)
_register_arithmetic((operator.add, operator.iadd), "add")
_register_arithmetic((operator.sub, operator.isub), "sub")
_register_arithmetic((operator.mul, operator.imul), "mul")
_register_arithmetic((operator.truediv, operator.itruediv), "div")

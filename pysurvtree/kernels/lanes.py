"""A vector of doubles held in registers, one lane per candidate cut.

numba keeps a loop's running sums in memory when they are array elements. With this type they stay in
registers, and the processor's widest vector instructions serve all lanes at once. The Python bodies
below say what each operation means; compiled code uses the instructions registered after them.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from pysurvtree.arrays import Floats

WIDTH = 16
Lanes = Floats


def spread(value: float) -> Lanes:
    """The same value in every lane."""
    return np.full(WIDTH, value)


def from_lane(first: int, value: float) -> Lanes:
    """`value` in the lanes numbered `first` or higher, and zero below."""
    return np.where(np.arange(WIDTH) >= first, value, 0.0)


def reaching(lanes: Lanes, bound: float, value: float) -> Lanes:
    """`value` in the lanes that hold `bound` or more, and zero in the others."""
    return np.where(lanes >= bound, value, 0.0)


def count_below(lanes: Lanes, bound: float) -> int:
    """How many lanes hold less than `bound`."""
    return int(np.count_nonzero(lanes < bound))


def load(table: Floats, row: int) -> Lanes:
    """One row of a table made by `lane_table`."""
    return np.array(table[row])


def store(table: Floats, row: int, lanes: Lanes) -> None:
    """Overwrite one row of a table made by `lane_table`."""
    table[row] = lanes


def lane_table(n_rows: int) -> Floats:
    """Uninitialised rows of lanes, aligned so that no load straddles two cache lines."""
    memory = np.empty(n_rows * WIDTH + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + n_rows * WIDTH].reshape(n_rows, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="pysurvtree.Lanes")


_LANES = _LanesType()
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_TABLE = types.float64[:, ::1]


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    return (
        value
        if numba_type == _LANES
        else _broadcast(builder, context.cast(builder, value, numba_type, types.float64))
    )


def _as_vectors(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> list[Any]:
    return [_as_vector(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)]


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [row])


def _emit_spread(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    return _as_vector(context, builder, arguments[0], signature.args[0])


def _emit_from_lane(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    first = _broadcast(builder, context.cast(builder, arguments[0], signature.args[0], types.int32))
    reached = builder.icmp_signed(">=", _INTEGERS(list(range(WIDTH))), first)
    return builder.select(
        reached, _as_vector(context, builder, arguments[1], signature.args[1]), _VECTOR(None)
    )


def _emit_reaching(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    lanes, bound, value = _as_vectors(context, builder, signature, arguments)
    return builder.select(builder.fcmp_ordered(">=", lanes, bound), value, _VECTOR(None))


def _emit_count_below(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    below = builder.fcmp_ordered("<", *_as_vectors(context, builder, signature, arguments))
    return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(WIDTH)), ir.IntType(64)))


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    return builder.load(_row_pointer(context, builder, signature, arguments), align=8)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def _register_arithmetic(symbols: Sequence[Callable[..., Any]], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
        operands = _as_vectors(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)
        for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(symbol, *pair)(emit)


type_callable(spread)(lambda _: lambda value: _LANES)
type_callable(from_lane)(lambda _: lambda first, value: _LANES)
type_callable(reaching)(lambda _: lambda lanes, bound, value: _LANES)
type_callable(count_below)(lambda _: lambda lanes, bound: types.int64)
type_callable(load)(lambda _: lambda table, row: _LANES if table == _TABLE else None)
type_callable(store)(lambda _: lambda table, row, lanes: types.none if table == _TABLE else None)
lower_builtin(spread, types.Number)(_emit_spread)
lower_builtin(from_lane, types.Integer, types.Number)(_emit_from_lane)
lower_builtin(reaching, _LanesType, types.Number, types.Number)(_emit_reaching)
lower_builtin(count_below, _LanesType, types.Number)(_emit_count_below)
lower_builtin(load, types.Array, types.Integer)(_emit_load)
lower_builtin(store, types.Array, types.Integer, _LanesType)(_emit_store)
_register_arithmetic((operator.add, operator.iadd), "fadd")
_register_arithmetic((operator.sub, operator.isub), "fsub")
_register_arithmetic((operator.mul, operator.imul), "fmul")

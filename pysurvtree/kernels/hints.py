"""What the compiler cannot know about hot loops."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from pysurvtree.kernels.compiler import inlined

AHEAD = 32


def choose(condition: bool, if_true: int, if_false: int) -> int:
    """A choice that depends on the data. Left alone, the compiler makes it a branch, which is often mispredicted."""
    return if_true if condition else if_false


@inlined
def indices(first: int, stop: int) -> range:
    """`range` for indices. Unless it is sure that none is negative, the compiler wraps each one around."""
    return range(max(first, 0), stop)


def fetch_soon(array: Any, index: int) -> None:
    """Start loading an element, or the start of a row, that a loop will need `AHEAD` turns from now."""


def _emit_fetch(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(index, builder.extract_value(array.strides, 0))
    address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    # For reading, into every level of the data cache.
    flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])
    return context.get_dummy_value()


def _emit_choose(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    options = [
        context.cast(builder, arguments[index], signature.args[index], types.int64) for index in (1, 2)
    ]
    chosen = builder.select(arguments[0], *options)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


type_callable(fetch_soon)(lambda _: lambda array, index: types.none)
lower_builtin(fetch_soon, types.Array, types.Integer)(_emit_fetch)
type_callable(choose)(lambda _: lambda condition, if_true, if_false: types.int64)
lower_builtin(choose, types.Boolean, types.Integer, types.Integer)(_emit_choose)

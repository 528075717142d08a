"""What the compiler cannot know about hot loops."""

from collections.abc import Sequence
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from pysurvtree.kernels.compiler import inlined


def choose(condition: bool, if_true: int, if_false: int) -> int:
    """Select a value without a branch, which the processor would often mispredict if it depends on the data."""
    return if_true if condition else if_false


def count_bits(word: Any) -> int:
    """How many bits of a 64-bit word are set, which is one instruction."""
    return int(word).bit_count()


@inlined
def indices(first: int, stop: int) -> range:
    """Return a `range` that the compiler knows is not negative, so that it need not wrap indices around."""
    return range(max(first, 0), stop)


def _emit_choose(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    options = [
        context.cast(builder, arguments[index], signature.args[index], types.int64) for index in (1, 2)
    ]
    chosen = builder.select(arguments[0], *options)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


type_callable(count_bits)(lambda _: lambda word: types.int64)
lower_builtin(count_bits, types.uint64)(lambda context, builder, signature, words: builder.ctpop(*words))
type_callable(choose)(lambda _: lambda condition, if_true, if_false: types.int64)
lower_builtin(choose, types.Boolean, types.Integer, types.Integer)(_emit_choose)

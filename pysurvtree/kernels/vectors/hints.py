"""What the compiler cannot know about hot loops."""

from collections.abc import Sequence
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from pysurvtree.kernels.compiler import inlined


def choose(condition: bool, if_true: int, if_false: int) -> int:
    """A choice that depends on the data. Left alone, the compiler makes it a branch, which is often mispredicted."""
    return if_true if condition else if_false


@inlined
def indices(first: int, stop: int) -> range:
    """`range` for indices. Unless it is sure that none is negative, the compiler wraps each one around."""
    return range(max(first, 0), stop)


def _emit_choose(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    options = [
        context.cast(builder, arguments[index], signature.args[index], types.int64) for index in (1, 2)
    ]
    chosen = builder.select(arguments[0], *options)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


type_callable(choose)(lambda _: lambda condition, if_true, if_false: types.int64)
lower_builtin(choose, types.Boolean, types.Integer, types.Integer)(_emit_choose)

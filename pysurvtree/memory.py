"""Refusing an array that would not fit, before any of it is allocated."""

import math

import psutil

from pysurvtree.errors import InputError

FEWER_ROWS_OR_TIMES = "Ask for fewer times, or for the rows in batches."


def require_room(shape: tuple[int, ...], fix: str) -> None:
    """`shape` counts doubles."""
    needed, available = 8 * math.prod(shape), psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"This needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. {fix}"
        )

"""Checks of an estimator's settings, with errors that name the setting and what it may be."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from pysurvtree.errors import InputError, listing


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        # Data that were given in the wrong place must not end up in a log.
        shown = repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"
        raise InputError(f"{name} must be one of {listing(choices)}, not {shown}.")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return min(int(value), 2**31)


def number(name: str, value: Any, least: float = -math.inf) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not math.isfinite(value)
        or float(value) < least
    ):
        bound = "" if least == -math.inf else f" from {least:g}"
        raise InputError(f"{name} must be a finite number{bound}, not {value!r}.")
    return float(value)


def probability(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def refuse_unused(name: str, value: Any, default: Any, reason: str) -> None:
    """Refuse a setting that would have no effect."""
    if value != default:
        raise InputError(f"{name}={value!r} has no effect {reason}. Leave it out.")


def refuse_number_as_data(data: Any, meant: str) -> None:
    if isinstance(data, Real | list | tuple):
        raise InputError(f"The first argument is data, for other rows. If you meant {meant}, write {meant}=.")

"""The times that users ask for."""

from datetime import timedelta
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import as_column, as_numbers
from pysurvtree.errors import InputError


def read_times(times: Any) -> Floats:
    """The times at which a user asks for a curve, in the order given. Durations are in days."""
    try:
        values = as_numbers(as_column(np.atleast_1d(times), "times"), "times")
    except (TypeError, ValueError):
        raise InputError(f"times must be numbers or durations in one list, not {times!r}.") from None
    if np.isnan(values).any() or (values < 0).any():
        raise InputError("times must be one list of numbers, none of them missing or negative.")
    return values


def read_time(name: str, time: Any) -> float:
    """One finite time, such as a horizon."""
    is_duration = isinstance(time, timedelta | np.timedelta64)
    return settings.number(
        name, read_times(time)[0] if is_duration or isinstance(time, np.float32) else time, 0
    )


def rounded_down(time: float, digits: int) -> float:
    """To so many significant digits, and so never past the end of follow-up."""
    return float(Context(digits, ROUND_FLOOR).create_decimal(f"{time:.15g}"))

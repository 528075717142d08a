"""Right-continuous step functions."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.errors import InputError


def read_times(times: Any) -> Floats:
    """The times at which a user asks for a curve, in the order given."""
    try:
        values = np.atleast_1d(np.asarray(times, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"times must be numbers, not {times!r}.") from None
    if values.ndim > 1 or np.isnan(values).any() or (values < 0).any():
        raise InputError("times must be one list of numbers, none of them missing or negative.")
    return values


def step_values(jump_times: Floats, values: Floats, times: Floats, start: float) -> Floats:
    """A curve that is `start` before its first jump and keeps its last value. Time is the last axis."""
    padded = np.concatenate([np.full((*values.shape[:-1], 1), start), values], axis=-1)
    return padded[..., np.searchsorted(jump_times, times, side="right")]

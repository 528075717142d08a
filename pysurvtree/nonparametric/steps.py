"""Right-continuous step functions."""

import numpy as np

from pysurvtree.arrays import Floats


def step_values(jump_times: Floats, values: Floats, times: Floats, start: float) -> Floats:
    """A curve that is `start` before its first jump and keeps its last value. Time is the last axis."""
    padded = np.concatenate([np.full((*values.shape[:-1], 1), start), values], axis=-1)
    return padded[..., np.searchsorted(jump_times, times, side="right")]

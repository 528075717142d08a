"""The points of a step curve that a picture or a report needs."""

import numpy as np

from pysurvtree.arrays import Flags, Floats


def corners(start: float, values: Floats, *limits: Floats) -> Flags:
    """Where the curve or a limit moves, and its end. Other points would only give away when a row was censored."""
    needed: Flags = np.diff(values, prepend=start) != 0
    for limit in limits:
        needed[1:] |= (limit[1:] != limit[:-1]) & ~(np.isnan(limit[1:]) & np.isnan(limit[:-1]))
    needed[-1:] = True
    return needed

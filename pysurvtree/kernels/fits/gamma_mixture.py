"""A cluster's likelihood after its gamma frailty is integrated out.

With shape k = 1 / variance, D events and cumulative hazard H, the cluster contributes

    lgamma(k + D) - lgamma(k) + k log k - (k + D) log(k + H).

Written like that, it and its derivatives lose all their digits as the variance nears zero, where small
nodes often are. These forms cancel the large terms algebraically and use Stirling's series for the rest.
"""

import math

from pysurvtree.arrays import Floats
from pysurvtree.kernels.compiler import helper, inlined, kernel

# From here on the series below are accurate to double precision.
_SERIES_FROM = 20.0


@inlined
def _stirling_tail(x: float) -> float:
    """lgamma(x) less Stirling's approximation."""
    if x < _SERIES_FROM:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi)
    q = 1 / (x * x)
    return (1 / 12 - q * (1 / 360 - q * (1 / 1260 - q * (1 / 1680 - q / 1188)))) / x


@helper
def _stirling_tail_derivatives(x: float) -> tuple[float, float]:
    """The first two derivatives of `_stirling_tail`."""
    shifted = x
    first = second = 0.0
    while shifted < _SERIES_FROM:
        first -= 1 / shifted
        second += 1 / (shifted * shifted)
        shifted += 1
    if shifted > x:
        first += math.log(shifted / x) + 0.5 / x - 0.5 / shifted
        second += 1 / shifted - 1 / x + 0.5 / (shifted * shifted) - 0.5 / (x * x)
    q = 1 / (shifted * shifted)
    first -= q * (1 / 12 - q * (1 / 120 - q * (1 / 252 - q * (1 / 240 - q / 132))))
    second += q / shifted * (1 / 6 - q * (1 / 30 - q * (1 / 42 - q * (1 / 30 - q * 5 / 66))))
    return first, second


@inlined
def log_ratio_less_excess(above: float, below: float, gap: float) -> float:
    """Return log(above / below) - gap / below, by its series where the two terms would cancel.

    `gap` is above - below, which the caller can compute without the rounding error of that difference.
    """
    u = gap / below
    if abs(u) > 1e-2:
        return math.log(above / below) - u
    return -u * u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u * (1 / 5 - u * (1 / 6 - u * (1 / 7 - u / 8))))))


@kernel
def mixture_loglik(events: Floats, hazard: Floats, variance: float) -> float:
    """The sum of the clusters' contributions."""
    total = 0.0
    for cluster in range(len(events)):
        if variance == 0:
            total -= hazard[cluster]
            continue
        shape, count = 1 / variance, events[cluster]
        total -= (shape + count) * math.log1p(variance * hazard[cluster])
        if count > 0:
            total += (shape + count - 0.5) * math.log1p(variance * count) - count
            total += _stirling_tail(shape + count) - _stirling_tail(shape)
    return total


@kernel
def shape_derivatives(events: Floats, hazard: Floats, shape: float) -> tuple[float, float]:
    """The first two derivatives of `mixture_loglik` with respect to the shape."""
    base_first, base_second = _stirling_tail_derivatives(shape)
    first = second = 0.0
    for cluster in range(len(events)):
        count = events[cluster]
        above, below, gap = shape + count, shape + hazard[cluster], count - hazard[cluster]
        first += log_ratio_less_excess(above, below, gap)
        second += gap * gap / (above * below * below)
        if count > 0:
            tail_first, tail_second = _stirling_tail_derivatives(above)
            first += 0.5 * count / (shape * above) + (tail_first - base_first)
            second += (tail_second - base_second) - 0.5 * count * (shape + above) / (shape * above) ** 2
    return first, second


@helper
def slope_at_zero(counts: Floats, events: Floats, hazard: Floats) -> float:
    """Return the derivative in the variance at zero. `counts` are the events, with or without their weights."""
    total = 0.0
    for cluster in range(len(counts)):
        total += (events[cluster] - hazard[cluster]) ** 2 - counts[cluster]
    return total / 2

"""The search for the frailty variance at which a profile likelihood is highest.

The trees run it compiled, and the regression models run it as plain Python.
"""

import math
from typing import Protocol

from pysurvtree.kernels.compiler import helper, tuple_method

LARGEST_VARIANCE = 1e6
_GRID_START, _GRID_RATIO = 1 / 16, 4.0
_MOST_ITERATIONS = 100


class Profile(Protocol):
    """A likelihood with a frailty variance. `derivatives` and `loglik` follow a `fit` at the same variance."""

    def fit(self, variance: float) -> bool:
        """Maximise over the other parameters, and return whether that converged."""

    def derivatives(self, variance: float) -> tuple[float, float]:
        """Return the profile's slope and its curvature, which may be NaN if it is not known."""

    def loglik(self, variance: float) -> float:
        """Return the profile log-likelihood."""


fit_at, derivatives_at, loglik_at = map(tuple_method, ("fit", "derivatives", "loglik"))


@helper
def highest_peak(profile: Profile, look_until: float) -> float:
    """Return the best variance of a profile that has been fitted at zero, or NaN if it has no finite peak.

    There can be more than one peak, so the slope is followed along a grid up to `look_until`, and further
    for as long as it still rises. A fit that fails ends the grid. Zero is a peak if the slope falls from there.
    """
    slope = derivatives_at(profile, 0.0)[0]
    best, best_loglik = (math.nan, -math.inf) if slope > 0 else (0.0, loglik_at(profile, 0.0))
    low, high = 0.0, _GRID_START
    while high <= (LARGEST_VARIANCE if slope > 0 else look_until) and fit_at(profile, high):
        was_rising, slope = slope > 0, derivatives_at(profile, high)[0]
        if was_rising and slope <= 0:
            peak = _peak_between(profile, low, high, slope)
            loglik = loglik_at(profile, peak)
            if loglik > best_loglik:
                best, best_loglik = peak, loglik
        low, high = high, high * _GRID_RATIO
    return best


@helper
def _peak_between(profile: Profile, low: float, high: float, slope_at_high: float) -> float:
    """Find the zero of the slope by Newton's method, or by secants if the curvature is not known.

    A step that would leave the bracket is replaced by bisection.
    """
    variance, previous, previous_slope = (low + high) / 2, high, slope_at_high
    for _ in range(_MOST_ITERATIONS):
        fit_at(profile, variance)
        slope, curvature = derivatives_at(profile, variance)
        if math.isnan(curvature):
            curvature = (slope - previous_slope) / (variance - previous)
        low, high = (variance, high) if slope > 0 else (low, variance)
        step = -slope / curvature if curvature else math.inf
        if min(abs(step), high - low) < 1e-11 * (1 + variance):
            break
        previous, previous_slope = variance, slope
        variance = variance + step if low < variance + step < high else (low + high) / 2
    return variance

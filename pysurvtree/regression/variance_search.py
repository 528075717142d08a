"""The frailty variance at which a profile likelihood is highest."""

from collections.abc import Callable

from scipy import optimize

from pysurvtree.errors import FitError
from pysurvtree.kernels.fits.exp_frailty_fit import GRID_RATIO, GRID_START, LARGEST_VARIANCE


def best_variance(profile: Callable[[float], tuple[float, float]], look_until: float) -> float:
    """`profile` gives the log-likelihood and its slope at a variance, zero included.

    There can be more than one peak, so the slope is followed along a grid up to `look_until`, and
    further for as long as it still rises.
    """
    loglik, slope = profile(0.0)
    peaks = [] if slope > 0 else [(loglik, 0.0)]
    low, high = 0.0, GRID_START
    while high <= (LARGEST_VARIANCE if slope > 0 else look_until):
        was_rising = slope > 0
        try:
            slope = profile(high)[1]
        except FitError:
            break
        if was_rising and slope <= 0:
            peak = float(
                optimize.brentq(lambda variance: profile(variance)[1], low, high, xtol=1e-11, rtol=1e-11)
            )
            peaks.append((profile(peak)[0], peak))
        low, high = high, high * GRID_RATIO
    if not peaks:
        raise FitError(
            "The frailty variance is infinite: the likelihood keeps rising with it. More clusters are needed."
        )
    return max(peaks)[1]

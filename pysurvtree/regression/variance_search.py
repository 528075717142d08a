"""The search for a frailty variance, for likelihoods that are written in Python."""

import math
from collections.abc import Callable
from functools import cache

from pysurvtree.errors import FitError
from pysurvtree.kernels.fits.variance_search import highest_peak


class _Profile:
    """Only `fit` catches a `FitError`, so a failure at zero or next to a peak reaches the user."""

    def __init__(self, evaluate: Callable[[float], tuple[float, float]]) -> None:
        self.evaluate = cache(evaluate)

    def fit(self, variance: float) -> bool:
        try:
            self.evaluate(variance)
        except FitError:
            return False
        return True

    def derivatives(self, variance: float) -> tuple[float, float]:
        return self.evaluate(variance)[1], math.nan

    def loglik(self, variance: float) -> float:
        return self.evaluate(variance)[0]


def best_variance(profile: Callable[[float], tuple[float, float]], look_until: float) -> float:
    """Return the variance at the highest peak. Further peaks are looked for up to `look_until`.

    `profile` gives the log-likelihood and its slope at a variance, zero included.
    """
    variance = highest_peak(_Profile(profile), look_until)
    if math.isnan(variance):
        raise FitError(
            "The frailty variance is infinite: the likelihood keeps rising with it. More clusters are needed."
        )
    return float(variance)

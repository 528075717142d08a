"""The search for a frailty variance, on profiles whose peaks are known."""

import math
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.polynomial import Polynomial

from pysurvtree.errors import FitError
from pysurvtree.kernels.fits.variance_search import highest_peak
from pysurvtree.regression.variance_search import best_variance

LOOK_UNTIL = 4.0
# The zeros of the slope, which is negative after the last, and the variance at the highest peak.
PROFILES = {
    "one peak": ([0.37], 0.37),
    "near zero": ([1e-7], 1e-7),
    "on the grid": ([0.25], 0.25),
    "past the grid": ([900.0], 900.0),
    "only falls": ([-1.0], 0.0),
    "flat at zero": ([0.0], 0.0),
    "first of two": ([0.1, 0.9, 1.1], 0.1),
    "second of two": ([0.1, 0.3, 3.0], 3.0),
    "zero beats a peak": ([0.9, 1.1], 0.0),
    "a peak beats zero": ([0.1, 2.0], 2.0),
    "too far to look": ([5.0, 100.0], 0.0),
}


class PolynomialProfile(NamedTuple):
    coef: np.ndarray
    fails_from: float = math.inf

    def fit(self, variance):
        return variance < self.fails_from

    def derivatives(self, variance):
        slope = curvature = 0.0
        for power in range(len(self.coef) - 1, 0, -1):
            slope, curvature = slope * variance + power * self.coef[power], curvature * variance + slope
        return slope, curvature

    def loglik(self, variance):
        total = 0.0
        for power in range(len(self.coef)):
            total += self.coef[power] * variance**power
        return total


@numba.njit
def compiled_search(profile):
    return highest_peak(profile, LOOK_UNTIL)


def with_zeros(zeros):
    return -Polynomial.fromroots(zeros).integ()


def search(loglik, fails=lambda variance: False):
    def profile(variance):
        if fails(variance):
            raise FitError("The inner fit failed.")
        return float(loglik(variance)), float(loglik.deriv()(variance))

    return best_variance(profile, LOOK_UNTIL)


@pytest.mark.parametrize(("zeros", "best"), PROFILES.values(), ids=PROFILES)
def test_both_forms_find_the_highest_peak(zeros, best):
    expected = pytest.approx(best, rel=1e-10, abs=1e-10 if best else 0)
    assert search(with_zeros(zeros)) == expected
    assert compiled_search(PolynomialProfile(with_zeros(zeros).coef)) == expected


@pytest.mark.parametrize(("peak", "fails_from"), [(1e7, math.inf), (3.0, 1.0)])
def test_a_profile_that_rises_as_far_as_it_can_be_fitted_has_no_peak(peak, fails_from):
    with pytest.raises(FitError, match="variance is infinite"):
        search(with_zeros([peak]), lambda variance: variance >= fails_from)
    assert math.isnan(compiled_search(PolynomialProfile(with_zeros([peak]).coef, fails_from)))


def test_a_failure_after_a_peak_keeps_that_peak():
    loglik = with_zeros([0.1, 0.3, 3.0])
    assert search(loglik, lambda variance: variance >= 1) == pytest.approx(0.1)
    assert compiled_search(PolynomialProfile(loglik.coef, 1.0)) == pytest.approx(0.1)


@pytest.mark.parametrize("fails", [lambda variance: variance == 0, lambda variance: 0.3 < variance < 0.9])
def test_a_failure_at_zero_or_next_to_a_peak_is_reported_as_it_is(fails):
    with pytest.raises(FitError, match="inner fit"):
        search(with_zeros([0.37]), fails)

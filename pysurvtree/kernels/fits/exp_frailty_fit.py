"""A node's exponential model with gamma frailty: one rate per stratum, and the frailty's variance."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.fits.gamma_mixture import mixture_loglik, shape_derivatives, slope_at_zero
from pysurvtree.kernels.fits.variance_search import derivatives_at, fit_at, highest_peak
from pysurvtree.kernels.vectors.linear_algebra import factorise, solve, whiten

# Further peaks of the profile likelihood are looked for up to this variance.
GRID_END = 64.0
# Each stratum is a parameter, and every cut solves a system of that size.
MOST_STRATA = 100
_MOST_ITERATIONS = 100


class FrailtyFit(NamedTuple):
    """The totals that the model is fitted to, and the fit, as a `Profile`. Every stratum has events."""

    n_clusters: Integers  # one element, as kernels set it for each node
    n_strata: Integers
    exposure: Floats  # the weighted follow-up time, as clusters x strata
    cluster_events: Floats
    hazard: Floats  # each cluster's cumulative hazard, without its frailty
    stratum_events: Floats
    rate: Floats
    right_side: Floats  # of an equation in the information matrix
    solution: Floats
    information: Floats  # its Cholesky factor: a row for each log rate, and a last one for the shape

    def fit(self, variance: float) -> bool:
        """Fit the rates at a fixed variance by Newton's method, from their current values."""
        n_strata, score, step = self.n_strata[0], self.right_side, self.solution
        for _ in range(_MOST_ITERATIONS):
            for stratum in range(n_strata):
                score[stratum] = self.stratum_events[stratum]
                for other in range(stratum + 1):
                    self.information[stratum, other] = 0.0
            for cluster in range(self.n_clusters[0]):
                hazard = 0.0
                for stratum in range(n_strata):
                    hazard += self.rate[stratum] * self.exposure[cluster, stratum]
                self.hazard[cluster] = hazard
                shrinkage = 1 / (1 + variance * hazard)
                frailty = (1 + variance * self.cluster_events[cluster]) * shrinkage
                for stratum in range(n_strata):
                    expected = frailty * self.rate[stratum] * self.exposure[cluster, stratum]
                    if expected > 0:
                        score[stratum] -= expected
                        self.information[stratum, stratum] += expected
                        for other in range(stratum + 1):
                            shared = variance * shrinkage * self.rate[other] * self.exposure[cluster, other]
                            self.information[stratum, other] -= expected * shared
            if not factorise(self.information, n_strata):
                return False
            solve(self.information, n_strata, score, step)
            max_change = 0.0
            for stratum in range(n_strata):
                max_change = max(max_change, 2 * abs(step[stratum]))
            if max_change < 1e-11:
                return True
            # The curvature changes by a factor of at most exp(max_change), so this length raises the likelihood.
            length = math.log1p(max_change) / max_change
            for stratum in range(n_strata):
                self.rate[stratum] *= math.exp(length * step[stratum])
        return False

    def derivatives(self, variance: float) -> tuple[float, float]:
        """Return the profile's slope and curvature in the variance, and fill the shape's row of `information`."""
        n_clusters, n_strata, cross = self.n_clusters[0], self.n_strata[0], self.right_side
        events, hazard = self.cluster_events[:n_clusters], self.hazard[:n_clusters]
        if variance == 0:
            return slope_at_zero(events, events, hazard), np.nan
        shape = 1 / variance
        first, second = shape_derivatives(events, hazard, shape)
        for stratum in range(n_strata):
            cross[stratum] = 0.0
        for cluster in range(n_clusters):
            frailty_slope = (hazard[cluster] - events[cluster]) / (shape + hazard[cluster]) ** 2
            for stratum in range(n_strata):
                cross[stratum] += frailty_slope * self.rate[stratum] * self.exposure[cluster, stratum]
        second += whiten(self.information, n_strata, cross, self.information[n_strata])
        self.information[n_strata, n_strata] = math.sqrt(max(-second, 0.0))
        return -first * shape**2, second * shape**4 + 2 * first * shape**3

    def loglik(self, variance: float) -> float:
        total = mixture_loglik(self.cluster_events[: self.n_clusters[0]], self.hazard, variance)
        for stratum in range(self.n_strata[0]):
            total += self.stratum_events[stratum] * math.log(self.rate[stratum])
        return total


def frailty_fit(n_clusters: int, n_strata: int) -> FrailtyFit:
    """Allocate the arrays for a fit of up to this size."""
    sizes, exposure = np.zeros((2, 1), np.int64), np.empty((n_clusters, n_strata))
    vectors = (*np.empty((2, n_clusters)), *np.empty((4, n_strata + 1)))
    return FrailtyFit._make((*sizes, exposure, *vectors, np.empty((n_strata + 1, n_strata + 1))))


@helper
def _fit_from_crude_rates(fit: FrailtyFit, variance: float) -> bool:
    for stratum in range(fit.n_strata[0]):
        exposure = 0.0
        for cluster in range(fit.n_clusters[0]):
            exposure += fit.exposure[cluster, stratum]
        fit.rate[stratum] = fit.stratum_events[stratum] / exposure
    return bool(fit_at(fit, variance))


@helper
def fit_frailty(fit: FrailtyFit) -> float:
    """Maximise the likelihood and return the variance, or NaN if there is no finite maximum."""
    best = highest_peak(fit, GRID_END) if _fit_from_crude_rates(fit, 0.0) else np.nan
    if math.isnan(best) or not _fit_from_crude_rates(fit, best):
        return np.nan
    derivatives_at(fit, best)
    return best

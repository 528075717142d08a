"""A node's exponential model with gamma frailty: one rate per stratum, and the frailty's variance."""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.fits.gamma_mixture import mixture_loglik, shape_derivatives
from pysurvtree.kernels.vectors.linear_algebra import factorise, solve, whiten

# The profile likelihood can have more than one peak, so its slope is checked along a grid of
# variances, and further for as long as it still rises.
GRID_START, GRID_RATIO, GRID_END, LARGEST_VARIANCE = 1 / 16, 4.0, 64.0, 1e6
# Each stratum is a parameter, and every cut solves a system of that size.
MOST_STRATA = 100
_MOST_ITERATIONS = 100


class FrailtyFit(NamedTuple):
    """The totals that the model is fitted to, and the fit. Every stratum has events."""

    exposure: Floats  # clusters x strata
    cluster_events: Floats
    stratum_events: Floats
    rate: Floats
    hazard: Floats  # per cluster
    information: Floats  # Cholesky factor for the log rates, and a last row for the shape
    vector: Floats
    solution: Floats


def frailty_fit(n_clusters: int, n_strata: int) -> FrailtyFit:
    """Room for a fit of up to this size."""
    return FrailtyFit(
        np.empty((n_clusters, n_strata)),
        np.empty(n_clusters),
        np.empty(n_strata),
        np.empty(n_strata),
        np.empty(n_clusters),
        np.empty((n_strata + 1, n_strata + 1)),
        np.empty(n_strata + 1),
        np.empty(n_strata + 1),
    )


@helper
def _fit_rates(fit: FrailtyFit, n_clusters: int, n_strata: int, variance: float) -> bool:
    """Newton's method at a fixed variance, from the current rates."""
    for _ in range(_MOST_ITERATIONS):
        for stratum in range(n_strata):
            fit.vector[stratum] = fit.stratum_events[stratum]
            for other in range(stratum + 1):
                fit.information[stratum, other] = 0.0
        for cluster in range(n_clusters):
            hazard = 0.0
            for stratum in range(n_strata):
                hazard += fit.rate[stratum] * fit.exposure[cluster, stratum]
            fit.hazard[cluster] = hazard
            damping = 1 / (1 + variance * hazard)
            frailty = (1 + variance * fit.cluster_events[cluster]) * damping
            for stratum in range(n_strata):
                expected = frailty * fit.rate[stratum] * fit.exposure[cluster, stratum]
                if expected > 0:
                    fit.vector[stratum] -= expected
                    fit.information[stratum, stratum] += expected
                    for other in range(stratum + 1):
                        shared = variance * damping * fit.rate[other] * fit.exposure[cluster, other]
                        fit.information[stratum, other] -= expected * shared
        if not factorise(fit.information, n_strata):
            return False
        solve(fit.information, n_strata, fit.vector, fit.solution)
        reach = 0.0
        for stratum in range(n_strata):
            reach = max(reach, 2 * abs(fit.solution[stratum]))
        if reach < 1e-11:
            return True
        # The curvature changes by at most exp(reach) along the step, so this length always gains.
        length = math.log1p(reach) / reach
        for stratum in range(n_strata):
            fit.rate[stratum] *= math.exp(length * fit.solution[stratum])
    return False


@helper
def _profile_derivatives(
    fit: FrailtyFit, n_clusters: int, n_strata: int, variance: float
) -> tuple[float, float]:
    """The slope of the profile likelihood in the variance, and its curvature. Needs `_fit_rates`."""
    shape = 1 / variance
    first, second = shape_derivatives(fit.cluster_events[:n_clusters], fit.hazard[:n_clusters], shape)
    for stratum in range(n_strata):
        fit.vector[stratum] = 0.0
    for cluster in range(n_clusters):
        pull = (fit.hazard[cluster] - fit.cluster_events[cluster]) / (shape + fit.hazard[cluster]) ** 2
        for stratum in range(n_strata):
            fit.vector[stratum] += pull * fit.rate[stratum] * fit.exposure[cluster, stratum]
    second += whiten(fit.information, n_strata, fit.vector, fit.information[n_strata])
    fit.information[n_strata, n_strata] = math.sqrt(max(-second, 0.0))
    return -first * shape**2, second * shape**4 + 2 * first * shape**3


@helper
def _peak_between(fit: FrailtyFit, n_clusters: int, n_strata: int, low: float, high: float) -> float:
    """Newton's method for the variance, kept inside a bracket on which the slope changes sign."""
    variance = (low + high) / 2
    for _ in range(_MOST_ITERATIONS):
        _fit_rates(fit, n_clusters, n_strata, variance)
        slope, curvature = _profile_derivatives(fit, n_clusters, n_strata, variance)
        low, high = (variance, high) if slope > 0 else (low, variance)
        step = -slope / curvature
        if min(abs(step), high - low) < 1e-11 * (1 + variance):
            break
        variance = variance + step if low < variance + step < high else (low + high) / 2
    return variance


@helper
def _loglik(fit: FrailtyFit, n_clusters: int, n_strata: int, variance: float) -> float:
    total = mixture_loglik(fit.cluster_events[:n_clusters], fit.hazard[:n_clusters], variance)
    for stratum in range(n_strata):
        total += fit.stratum_events[stratum] * math.log(fit.rate[stratum])
    return total


@helper
def _start_from_crude_rates(fit: FrailtyFit, n_clusters: int, n_strata: int) -> None:
    for stratum in range(n_strata):
        exposure = 0.0
        for cluster in range(n_clusters):
            exposure += fit.exposure[cluster, stratum]
        fit.rate[stratum] = fit.stratum_events[stratum] / exposure


@helper
def fit_frailty(fit: FrailtyFit, n_clusters: int, n_strata: int) -> float:
    """Maximise the likelihood and return the variance, or -1 if there is no finite maximum."""
    _start_from_crude_rates(fit, n_clusters, n_strata)
    if not _fit_rates(fit, n_clusters, n_strata, 0.0):
        return -1.0
    slope = 0.0
    for cluster in range(n_clusters):
        slope += (fit.cluster_events[cluster] - fit.hazard[cluster]) ** 2 - fit.cluster_events[cluster]
    best, best_loglik = (-1.0, -np.inf) if slope > 0 else (0.0, _loglik(fit, n_clusters, n_strata, 0.0))
    low, high = 0.0, GRID_START
    while high <= (LARGEST_VARIANCE if slope > 0 else GRID_END) and _fit_rates(
        fit, n_clusters, n_strata, high
    ):
        was_rising = slope > 0
        slope = _profile_derivatives(fit, n_clusters, n_strata, high)[0]
        if was_rising and slope <= 0:
            peak = _peak_between(fit, n_clusters, n_strata, low, high)
            loglik = _loglik(fit, n_clusters, n_strata, peak)
            if loglik > best_loglik:
                best, best_loglik = peak, loglik
        low, high = high, high * GRID_RATIO
    _start_from_crude_rates(fit, n_clusters, n_strata)
    if best < 0 or not _fit_rates(fit, n_clusters, n_strata, best):
        return -1.0
    if best > 0:
        _profile_derivatives(fit, n_clusters, n_strata, best)
    return best

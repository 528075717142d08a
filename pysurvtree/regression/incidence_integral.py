"""Incidence under proportional cause-specific hazards, without taking every row through every step.

`risks` are rows x causes and `jumps` are causes x steps, both as logarithms, and their sum is a row's log hazard in a
step. Over a stretch of steps in which a row's hazards add up to at most 1, its survival is a power series in them. The
series' coefficients are moments of the baselines, which all rows share, and it is summed until only rounding is left.
"""

import math
from itertools import pairwise, product

import numpy as np
from scipy import special

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.prediction.incidence import NO_SURVIVORS, add_incidence

_BLOCK_CELLS = 2**20
_DEGREE = 14  # the first term that is left out is at most 0.5^15 / 15!, or 2e-17
_NEGLIGIBLE = 1e-18  # a survival


def incidence_at(risks: Floats, jumps: Floats, n_steps: Integers) -> Floats:
    """Rows x causes x times, after the numbers of steps that each time has seen."""
    ends, place = np.unique(np.append(0, n_steps), return_inverse=True)
    ones = np.ones(jumps.shape[1])
    if not _series_pays(len(risks), ends[-1] // len(ends), len(jumps)):
        return _step_by_step(risks, jumps, ones, ends)[:, :, place[1:]]
    incidence, survival = np.zeros((*risks.shape, len(ends))), np.ones((len(risks), 1))
    for index, (start, end) in enumerate(pairwise(ends), 1):
        gained = _across(risks, jumps[:, start:end], ones[start:end])
        incidence[:, :, index] = incidence[:, :, index - 1] + survival * gained
        survival = survival * np.exp(-_hazards(risks, jumps[:, start:end]).sum(axis=1, keepdims=True))
    return incidence[:, :, place[1:]]


def product_limit_at(risks: Floats, jumps: Floats, n_steps: Integers) -> Floats:
    """The same if each step's hazards are its probabilities. No one outlasts a step in which they add up to 1."""
    incidence = np.zeros((*risks.shape, len(n_steps)))
    if not jumps.size:
        return incidence
    for rows in np.array_split(np.arange(len(risks)), 1 + len(risks) * jumps.size // _BLOCK_CELLS):
        logs = risks[rows, :, None] + jumps
        hazard = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True) - NO_SURVIVORS, 0.0))
        total = hazard.sum(axis=1, keepdims=True)
        leaving = -np.diff(np.cumprod(np.maximum(1 - total, 0.0), axis=2), prepend=1.0)
        cumulative = (hazard * (leaving / np.where(total > 0, total, 1))).cumsum(axis=2)
        incidence[rows] = np.where(n_steps > 0, cumulative[:, :, n_steps - 1], 0.0)
    return incidence


def time_lost(risks: Floats, jumps: Floats, times: Floats, tau: float) -> Floats:
    """Rows x causes: the incidence integrated up to `tau`, where the steps are at these ascending times."""
    return _across(risks, jumps[:, times < tau], tau - times[times < tau])


def _series_pays(n_rows: int, n_steps: int, n_causes: int) -> bool:
    return min(n_rows, n_steps) > 2 * math.comb(_DEGREE + n_causes, n_causes)


def _hazards(risks: Floats, jumps: Floats) -> Floats:
    return np.exp(np.minimum(risks + special.logsumexp(jumps, axis=1), NO_SURVIVORS))


def _across(risks: Floats, jumps: Floats, worth: Floats) -> Floats:
    """Rows x causes: the incidence over these steps of those who are free of events at their start.

    An event counts with the `worth` of its step.
    """
    if not _series_pays(len(risks), jumps.shape[1], len(jumps)):
        return _step_by_step(risks, jumps, worth, np.array([jumps.shape[1]]))[:, :, 0]
    hazards, incidence = _hazards(risks, jumps), np.empty(risks.shape)
    is_high = hazards.sum(axis=1) > 1
    if _series_pays(int(np.count_nonzero(~is_high)), jumps.shape[1], len(jumps)):
        incidence[~is_high] = _by_series(hazards[~is_high], jumps, worth)
    else:
        is_high[:] = True
    high, (first, second) = np.flatnonzero(is_high), np.array_split(jumps, 2, axis=1)
    incidence[high] = _across(risks[high], first, worth[: first.shape[1]])
    survival = np.exp(-_hazards(risks[high], first).sum(axis=1))
    goes_on = survival > _NEGLIGIBLE
    incidence[high[goes_on]] += survival[goes_on, None] * _across(
        risks[high[goes_on]], second, worth[first.shape[1] :]
    )
    return incidence


def _by_series(hazards: Floats, jumps: Floats, worth: Floats) -> Floats:
    """Expand exp(-Σ hazard × (share of its baseline so far - ½)), and integrate it along each step."""
    totals = special.logsumexp(jumps, axis=1, keepdims=True)
    shares = np.exp(jumps - np.where(np.isneginf(totals), 0.0, totals))
    powers = np.array([own for own in product(range(_DEGREE + 1), repeat=len(jumps)) if sum(own) <= _DEGREE])
    start, size = np.cumsum(shares, axis=1) - shares - 0.5, max(_BLOCK_CELLS // len(powers) // 8, 1)
    moments = np.zeros((len(jumps), len(powers)))
    # Within a step the terms are polynomials, for which Gauss's rule is exact.
    for point, weight in zip(*special.roots_sh_legendre(_DEGREE // 2 + 1), strict=True):
        for first in range(0, jumps.shape[1], size):
            own = shares[:, first : first + size]
            terms = _monomials(start[:, first : first + size] + point * own, powers)
            moments += (weight * worth[first : first + size] * own) @ terms.T
    moments /= special.factorial(powers).prod(axis=1)
    sums = [
        moments @ _monomials(-hazards[first : first + size].T, powers)
        for first in range(0, len(hazards), size)
    ]
    return np.asarray(hazards * np.exp(-hazards.sum(axis=1, keepdims=True) / 2) * np.hstack(sums).T)


def _monomials(values: Floats, powers: Integers) -> Floats:
    """Terms x columns of `values`, which has a row for each cause."""
    table = np.ones((_DEGREE + 1, *values.shape))
    for power in range(_DEGREE):
        np.multiply(table[power], values, out=table[power + 1])
    monomials = table[powers[:, 0], 0]
    for cause in range(1, len(values)):
        monomials *= table[powers[:, cause], cause]
    return np.asarray(monomials)


def _step_by_step(risks: Floats, jumps: Floats, worth: Floats, ends: Integers) -> Floats:
    incidence = np.empty((len(risks), len(ends), len(jumps)))
    add_incidence(risks.copy(), jumps.T.copy(), worth.copy(), ends, np.empty(len(jumps)), incidence)
    return incidence.swapaxes(1, 2)

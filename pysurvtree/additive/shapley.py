"""Shapley values of the additive model's risk, where a predictor that is left out has its mean effect, 0.

The terms add up on the scale of the log hazards, but a risk is a curved function of those. With few predictors all
their subsets are tried. With many, that function is written as a Fourier series. Each wave is a product over the
predictors, whose Shapley values are an integral of a polynomial. Both ways agree to within 1e-8.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft, special

from pysurvtree.arrays import Floats
from pysurvtree.errors import InputError

Risk = Callable[[Floats], Floats]  # from points x causes of linear predictors

_MOST_POINTS = 2**23
# A risk is analytic within π/2 of the real axis, so its waves fall as exp(-π ω / 2). The window falls faster.
_SPACING, _MARGIN, _WINDOW_WIDTH = 0.2, 6.0, 0.65
_NEGLIGIBLE = 1e-13
_BLOCK_CELLS = 2**18


def shapley_values(terms: Floats, risk: Risk) -> Floats:
    """Rows x predictors, from their rows x predictors x causes of terms."""
    values, is_used = np.zeros(terms.shape[:2]), terms.any(axis=(0, 2))
    terms = terms[:, is_used]
    if not terms.size:
        return values
    # Every subset's sum lies in this box.
    low, high = terms.clip(max=0).sum(axis=1).min(axis=0), terms.clip(min=0).sum(axis=1).max(axis=0)
    shape = [fft.next_fast_len(math.ceil((width + 2 * _MARGIN) / _SPACING)) for width in high - low]
    n_subsets, n_points = 2 ** terms.shape[1], math.prod(shape)
    if min(n_subsets, n_points) > _MOST_POINTS:
        raise InputError(
            f"With {terms.shape[2]} causes, the exact SHAP values of an additive model take up to "
            f"{_MOST_POINTS.bit_length() - 1} predictors, and this one has {terms.shape[1]}. Merge the competing "
            "causes into one, or explain the forest alone."
        )
    if n_points > _MOST_POINTS or n_subsets * math.sqrt(len(terms)) <= n_points:
        values[:, is_used] = [by_subsets(own, risk) for own in terms]
    else:
        frequencies, amplitudes = _waves(risk, low, high, shape)
        values[:, is_used] = [_by_waves(own, frequencies, amplitudes) for own in terms]
    return values


def by_subsets(terms: Floats, risk: Risk) -> Floats:
    sums, sizes, n = np.zeros((1, terms.shape[1])), np.zeros(1, np.int64), len(terms)
    for term in terms:
        sums, sizes = np.vstack([sums, sums + term]), np.append(sizes, sizes + 1)
    risks, weights = risk(sums), np.append(1 / (n * special.comb(n - 1, np.arange(n))), 0.0)[sizes]
    gains = (np.diff(risks.reshape(-1, 2, 2**place), axis=1)[:, 0] for place in range(n))
    return np.array(
        [np.vdot(gain, weights.reshape(-1, 2, 2**place)[:, 0]) for place, gain in enumerate(gains)]
    )


def _waves(risk: Risk, low: Floats, high: Floats, shape: list[int]) -> tuple[Floats, np.ndarray]:
    """Waves x causes of frequencies, and complex amplitudes. The real part of their sum is the risk within the box."""
    starts = low - _MARGIN
    axes = np.meshgrid(
        *(start + _SPACING * np.arange(size) for start, size in zip(starts, shape, strict=True)),
        indexing="ij",
    )
    points = np.stack(axes, axis=-1).reshape(-1, len(shape))
    outside = np.array([low - points, points - high]) - _MARGIN / 2
    window = (special.erfc(outside / _WINDOW_WIDTH) / 2).prod(axis=(0, 2))
    amplitudes = fft.fftn((window * risk(points)).reshape(shape), norm="forward").ravel()
    axes = np.meshgrid(*(2 * np.pi * fft.fftfreq(size, _SPACING) for size in shape), indexing="ij")
    frequencies = np.stack(axes, axis=-1).reshape(-1, len(shape))
    # Opposite frequencies have conjugate amplitudes, so one of each pair counts twice.
    amplitudes *= 1 + np.sign(frequencies[:, 0])
    kept = np.abs(amplitudes) > _NEGLIGIBLE
    return frequencies[kept], amplitudes[kept] * np.exp(-1j * frequencies[kept] @ starts)


def _by_waves(terms: Floats, frequencies: Floats, amplitudes: np.ndarray) -> Floats:
    # Gauss's rule is exact with half as many points as predictors. Small terms hardly raise the degree.
    degree = min(len(terms), 24 + 8 * np.abs(terms).sum(axis=0).max())
    # An even number of points avoids 1/2, where a factor can be 0.
    points, weights = special.roots_sh_legendre(2 * math.ceil(degree / 4))
    values, size = np.zeros(len(terms)), _BLOCK_CELLS // len(terms) + 1
    for start in range(0, len(amplitudes), size):
        changes = np.exp(1j * (terms @ frequencies[start : start + size].T)) - 1
        for known, weight in zip(points, weights, strict=True):
            factors = 1 + known * changes
            values += (
                weight
                * ((changes / factors) @ (amplitudes[start : start + size] * factors.prod(axis=0))).real
            )
    return values

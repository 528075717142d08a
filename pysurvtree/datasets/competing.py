"""Two competing causes with known incidence, after the designs of Ishwaran and others (2014)."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.predictors import column_named
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.data.times import read_times

PAPER_DESIGNS = ("linear", "quadratic", "interaction")
DESIGNS = (*PAPER_DESIGNS, "shared", "weak", "steps", "exclusive_or", "crossing")
_SHARES = {"weak": 0.25, "crossing": 0.5}  # of the linear effects
_CROSSING_TIME = 20.0
_BASELINE_RATE = _CENSORING_RATE = 0.01
# A pair of predictors for the first cause alone, a pair for the second, and a pair for both.
_SIGNS = np.array([[1, -1, 0, 0, 1, -1], [0, 0, 1, -1, 1, -1]]).T
_NORMAL_EFFECTS, _BINARY_EFFECTS = np.log(2) * _SIGNS, 1.5 * _SIGNS


def _hazards(normal: Floats, binary: Floats, design: str) -> Floats:
    """Rows x causes, before the crossing time and after it."""
    settings.one_of("design", design, DESIGNS)
    added = normal**2 if design == "quadratic" else normal * binary if design == "interaction" else 0.0
    linear = (normal + added) @ _NORMAL_EFFECTS + binary @ _BINARY_EFFECTS
    if design == "shared":
        linear = linear[:, [0, 0]]
    if design == "steps":
        linear = 2.0 * ((normal[:, [0, 2]] > 0) & (normal[:, [1, 3]] > -0.5)) - 1.5 * (normal[:, [4]] > 0.5)
    if design == "exclusive_or":
        linear = 2.0 * ((normal[:, [0, 2]] > 0) ^ (binary[:, [0, 2]] > 0)) - 1.0
    linear = linear * _SHARES.get(design, 1)
    return np.asarray(_BASELINE_RATE * np.exp([linear, -linear if design == "crossing" else linear]))


def simulate_competing(
    design: str = "linear", n_rows: int = 500, n_noise: int = 8, *, random_state: Any = None
) -> pd.DataFrame:
    """Simulate two competing causes whose true incidence is known.

    The predictors x1 to x6 are standard normal, x7 to x12 are 0 or 1 with equal chances, and the rest are
    standard normal noise. Censoring is exponential with the rate 0.01. Cause j has the constant hazard 0.01
    exp(ηⱼ), and in the linear design

        η₁ = log(2) (x1 − x2 + x5 − x6) + 1.5 (x7 − x8 + x11 − x12)
        η₂ = log(2) (x3 − x4 + x5 − x6) + 1.5 (x9 − x10 + x11 − x12).

    The first three designs follow Ishwaran and others, with constants that are our reconstruction of theirs.

    Parameters
    ----------
    design : {"linear", "quadratic", "interaction", "shared", "weak", "steps", "exclusive_or", "crossing"}
        "quadratic" adds the squares of x1 to x6, and "interaction" the products x1 x7 to x6 x12, both with the
        coefficients of x1 to x6. In "shared" both causes have η₁. "weak" has a quarter of the linear effects.
        In "steps", η₁ is 2 where x1 > 0 and x2 > −0.5, less 1.5 where x5 > 0.5. In "exclusive_or", η₁ is 1 where
        just one of x1 and x7 is positive, and −1 elsewhere. In both, η₂ has x3, x4 and x9 for x1, x2 and x7.
        "crossing" has half of the linear effects, which change their signs at time 20. The default is "linear".
    n_rows : int, default 500
        The number of rows.
    n_noise : int, default 8
        The number of predictors without an effect.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed. By default every call gives other data.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `status` (0 for censored, or the cause 1 or 2), `x1`, `x2` and so on.

    References
    ----------
    Ishwaran, Gerds, Kogalur, Moore, Gange and Lau (2014). Random survival forests for competing risks.
    *Biostatistics* 15.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> data = pst.datasets.simulate_competing("quadratic", n_rows=200, random_state=1)
    >>> data.shape
    (200, 22)
    >>> pst.Surv(data["time"], data["status"]).causes
    (1, 2)
    """
    generator = np.random.default_rng(seed_sequence(random_state))
    n_rows = settings.whole_number("n_rows", n_rows, 1)
    normal, binary = generator.normal(size=(n_rows, 6)), generator.integers(2, size=(n_rows, 6)).astype(float)
    noise = generator.normal(size=(n_rows, settings.whole_number("n_noise", n_noise, 0)))
    early, late = _hazards(normal, binary, design)
    latent = generator.exponential(1 / np.column_stack([np.full(n_rows, _CENSORING_RATE), early]))
    latent[:, 1:] += np.maximum(latent[:, 1:] - _CROSSING_TIME, 0.0) * (early / late - 1)
    predictors = {f"x{number}": column for number, column in enumerate([*normal.T, *binary.T, *noise.T], 1)}
    return pd.DataFrame({"time": latent.min(axis=1), "status": latent.argmin(axis=1), **predictors})


def true_incidence(data: pd.DataFrame, times: Any, design: str) -> Floats:
    """Compute the true cumulative incidence of rows from `simulate_competing`.

    With a row's constant hazards h₁ and h₂, and their sum h, the incidence of cause j is

        Fⱼ(t) = (1 − exp(−h t)) hⱼ / h.

    If the hazards change, that formula starts afresh for the rows that are still free of events.

    Parameters
    ----------
    data : pandas.DataFrame
        Rows with the columns `x1` to `x12`.
    times : float or array-like of shape (n_times,)
        The times.
    design : str
        The design that the rows were simulated from.

    Returns
    -------
    ndarray of shape (n_rows, 2, n_times)
        The incidence of each cause.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> data = pst.datasets.simulate_competing("linear", n_rows=200, random_state=1)
    >>> pst.datasets.true_incidence(data, [10, 50, 100], "linear").shape
    (200, 2, 3)
    """
    values = np.column_stack([column_named(data, f"x{number}") for number in range(1, 13)])
    hazards, times = _hazards(values[:, :6], values[:, 6:], design)[..., None], read_times(times)
    spans = np.array([np.minimum(times, _CROSSING_TIME), np.maximum(times - _CROSSING_TIME, 0.0)])
    total = hazards.sum(axis=2, keepdims=True)
    early, late = hazards / total * -np.expm1(-total * spans[:, None, None])
    return np.asarray(early + (1 - early.sum(axis=1, keepdims=True)) * late)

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
DESIGNS = (*PAPER_DESIGNS, "shared", "weak")
_WEAK_SHARE = 0.25
_BASELINE_RATE = _CENSORING_RATE = 0.01
# A pair of predictors for the first cause alone, a pair for the second, and a pair for both.
_SIGNS = np.array([[1, -1, 0, 0, 1, -1], [0, 0, 1, -1, 1, -1]]).T
_NORMAL_EFFECTS, _BINARY_EFFECTS = np.log(2) * _SIGNS, 1.5 * _SIGNS


def _hazards(normal: Floats, binary: Floats, design: str) -> Floats:
    settings.one_of("design", design, DESIGNS)
    added = normal**2 if design == "quadratic" else normal * binary if design == "interaction" else 0.0
    linear = (normal + added) @ _NORMAL_EFFECTS + binary @ _BINARY_EFFECTS
    if design == "shared":
        linear = linear[:, [0, 0]]
    return np.asarray(_BASELINE_RATE * np.exp(linear * (_WEAK_SHARE if design == "weak" else 1)))


def simulate_competing(
    design: str = "linear", n_rows: int = 500, n_noise: int = 8, *, random_state: Any = None
) -> pd.DataFrame:
    """A data frame with `time`, `status` (0 for censored, causes 1 and 2) and predictors.

    x1 to x6 are standard normal, x7 to x12 are 0 or 1, and the rest is normal noise. "quadratic" adds
    the squares of x1 to x6 with their own coefficients, and "interaction" the products x1 x7 to x6 x12.
    In "shared" both causes have the first one's linear effects, and "weak" has a quarter of the linear effects.
    """
    generator = np.random.default_rng(seed_sequence(random_state))
    n_rows = settings.whole_number("n_rows", n_rows, 1)
    normal, binary = generator.normal(size=(n_rows, 6)), generator.integers(2, size=(n_rows, 6)).astype(float)
    noise = generator.normal(size=(n_rows, settings.whole_number("n_noise", n_noise, 0)))
    rates = np.column_stack([np.full(n_rows, _CENSORING_RATE), _hazards(normal, binary, design)])
    latent = generator.exponential(1 / rates)
    predictors = {f"x{number}": column for number, column in enumerate([*normal.T, *binary.T, *noise.T], 1)}
    return pd.DataFrame({"time": latent.min(axis=1), "status": latent.argmin(axis=1), **predictors})


def true_incidence(data: pd.DataFrame, times: Any, design: str) -> Floats:
    """Rows x causes x times, for the rows of `simulate_competing(design)`."""
    values = np.column_stack([column_named(data, f"x{number}") for number in range(1, 13)])
    hazards = _hazards(values[:, :6], values[:, 6:], design)[:, :, None]
    total = hazards.sum(axis=1, keepdims=True)
    return np.asarray(hazards / total * -np.expm1(-total * read_times(times)))

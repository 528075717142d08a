"""The result of a test whose statistic has a chi-square law."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Counts

# Directions with less than this share of the largest variance are rounding error.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, repr=False)
class ChiSquareTest:
    """A test of equal curves across groups. `table` has one row per group."""

    method: str
    statistic: float
    df: int
    table: pd.DataFrame
    counts: Counts
    ties: str | None = None  # of the cluster-robust log-rank test
    causes: tuple[Any, ...] = ()  # of Gray's test
    rho: float = 0.0

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.df, self.statistic))

    def __repr__(self) -> str:
        result = f"Chi-square = {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"
        return "\n".join([self.method, str(self.counts), "", self.table.round(2).to_string(), "", result])


def quadratic_form(score: Floats, covariance: Floats, negligible: float) -> tuple[float, int]:
    """score' covariance⁻ score, and the covariance's rank. Variances up to `negligible` count as zero."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > max(_RANK_TOLERANCE * variances.max(initial=0.0), negligible)
    return float(((score @ directions[:, kept]) ** 2 / variances[kept]).sum()), int(kept.sum())

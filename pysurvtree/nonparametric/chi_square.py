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


@dataclass(frozen=True)
class Comparison:
    """A chi-square statistic, and if R's would mislead on these rows, why and what R gives."""

    statistic: float
    df: int
    chi_square: float  # the chi-square that has the p-value: the statistic, unless that has another law
    correction: str = ""
    in_r: "Comparison | None" = None

    @classmethod
    def of(cls, statistic: float, df: int) -> "Comparison":
        return cls(statistic, df, statistic)

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.df, self.chi_square))

    @property
    def uncorrected(self) -> "Comparison":
        """What R gives."""
        return self.in_r or self

    def corrected(self, statistic: float, df: int, chi_square: float, *why: str) -> "Comparison":
        reasons = "; ".join(filter(None, [self.correction, *why]))
        return Comparison(statistic, df, chi_square, reasons, self.uncorrected)

    def __str__(self) -> str:
        return f"Chi-square = {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"


@dataclass(frozen=True, repr=False)
class ChiSquareTest:
    """The result of `logrank_test` or `gray_test`.

    Attributes
    ----------
    method : str
        The name of the test.
    statistic : float
        The chi-square statistic.
    df : int
        Its degrees of freedom.
    p_value : float
        The p-value. If a group expects under two events it can be a binomial mid-p value, and not the
        chi-square tail of `statistic`.
    table : pandas.DataFrame
        One row for each group, with its number of rows `n`. The log-rank test adds the `observed` and
        `expected` events, and Gray's test the `events` of the causes tested.
    correction : str
        Why the result is not R's, as with few clusters or few expected events. Otherwise it is empty.
    uncorrected : object
        The test without the correction, with its own `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> cgd = pst.datasets.load("cgd").query("enum == 1")  # first infections, in 13 hospitals
    >>> test = pst.logrank_test(pst.Surv(cgd["tstop"], cgd["status"]), cgd["treat"], cgd["center"])
    >>> test.correction
    'the clusters are too few for a robust variance, so the groups are compared within them'
    >>> round(test.statistic, 2), round(test.uncorrected.statistic, 2)
    (12.24, 6.36)
    """

    method: str
    result: Comparison
    table: pd.DataFrame
    counts: Counts
    ties: str | None = None  # of the robust log-rank test
    causes: tuple[Any, ...] = ()  # of Gray's test
    rho: float = 0.0

    @property
    def statistic(self) -> float:
        return self.result.statistic

    @property
    def df(self) -> int:
        return self.result.df

    @property
    def p_value(self) -> float:
        return self.result.p_value

    @property
    def correction(self) -> str:
        return self.result.correction

    @property
    def uncorrected(self) -> Comparison:
        return self.result.uncorrected

    def __repr__(self) -> str:
        lines = [self.method, str(self.counts), "", self.table.round(2).to_string(), "", str(self.result)]
        if self.correction:
            lines += [f"Corrected: {self.correction}.", f"Uncorrected, as in R: {self.uncorrected}"]
        return "\n".join(lines)


def quadratic_form(score: Floats, covariance: Floats, negligible: float) -> tuple[float, int]:
    """score' covariance⁻ score, and the covariance's rank. Variances up to `negligible` count as zero."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > max(_RANK_TOLERANCE * variances.max(initial=0.0), negligible)
    return float(((score @ directions[:, kept]) ** 2 / variances[kept]).sum()), int(kept.sum())

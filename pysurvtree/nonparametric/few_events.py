"""Keeping a test's level when a group is expected to have few events.

A robust variance comes from the events that happened. If a small group happens to have none, that variance all but
vanishes, and the statistic is huge. So it is raised to what the null model expects. With under two expected events even
that leaves a skewed count, and the p-value comes from the binomial law.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.chi_square import Comparison, quadratic_form

# A robust variance needs this many expected events, and a count no more skewed than a Poisson count of 30.
_FEW, _LARGEST_SKEWNESS = 5.0, 30**-0.5
_TOO_FEW_FOR_CHI_SQUARE = 2.0
# The share of the null model's variance that a robust one may lack.
_TOLERATED_SHORTFALL = 0.25
RAISED = "a group has few expected events, so its variance is at least the null model's"
BINOMIAL = "a group has under two expected events, so the p-value is a binomial mid-p"


class Group(NamedTuple):
    """A group's events as a binomial count with the same mean and variance, under the null model."""

    member: Flags
    share: float  # of all expected events
    expected: float
    variance: float

    @property
    def n_trials(self) -> float:
        return self.expected**2 * (1 - self.share) / (self.share * self.variance)

    @property
    def is_small(self) -> bool:
        sd = np.sqrt(self.n_trials * self.share * (1 - self.share))
        return bool(self.n_trials * self.share < _FEW or abs(1 - 2 * self.share) > _LARGEST_SKEWNESS * sd)

    def binomial_statistic(self, score: float) -> float:
        """The chi-square that has the mid-p value of this excess of events, or infinity if that is not needed."""
        n_trials, share = self.n_trials, self.share
        if n_trials * share >= _TOO_FEW_FOR_CHI_SQUARE:
            return np.inf
        count = n_trials * share * (1 + score / self.expected)
        count, share = (count, share) if score > 0 else (n_trials - count, 1 - share)
        count = min(count, n_trials)
        tails = special.betainc(
            [count, count + 1], np.maximum([n_trials - count + 1, n_trials - count], 1e-300), share
        )
        return float(special.chdtri(1, min(tails.sum(), 1.0)))


class NullModel:
    """The events expected of each row if no group differs, before case weights."""

    def __init__(self, rows: Observations, fails: Flags, expected: Floats) -> None:
        self.rows, self.expected, self.residual = rows, expected, fails - expected
        self._by_stratum = np.bincount(rows.stratum, rows.weight * expected)

    def centred(self, member: Flags) -> Floats:
        """The group's indicator, less its share of the events expected in each row's stratum."""
        inside = np.bincount(self.rows.stratum, self.rows.weight * self.expected * member)
        share = np.divide(inside, self._by_stratum, out=np.zeros(len(inside)), where=self._by_stratum > 0)
        return np.asarray(member - share[self.rows.stratum])

    def _over_pairs(self, values: Floats) -> float:
        """The sum of products over the pairs of rows that share a cluster, with their weights."""
        weighted = self.rows.weight * values
        sums = np.bincount(self.rows.cluster, weighted)
        return float(sums @ sums - weighted @ weighted)

    @cached_property
    def _frailty_variance(self) -> float:
        pairs = self._over_pairs(self.expected)
        is_known = pairs > 1e-12 * (self.rows.weight @ self.expected) ** 2
        return max(self._over_pairs(self.residual), 0.0) / pairs if is_known else 0.0

    def variance(self, member: Flags) -> float:
        """Of the group's score. Rows in a cluster are as alike as all the clusters show."""
        centred, weight = self.centred(member), self.rows.weight
        own = (weight**2 if self.rows.needs_robust_errors else weight) @ (self.expected * centred**2)
        return float(own + self._frailty_variance * max(self._over_pairs(self.expected * centred), 0.0))

    def design_effect(self, codes: Codes) -> float:
        """The groups' cluster-robust variances, over what they would be for independent copies of the rows."""
        robust = independent = 0.0
        for code in np.unique(codes):
            residual = self.residual * self.centred(codes == code)
            robust += float(np.sum(np.bincount(self.rows.cluster, self.rows.weight * residual) ** 2))
            independent += float(self.rows.weight @ residual**2)
        return robust / independent if robust > 1e-12 * independent else 1.0

    def small_groups(self, codes: Codes) -> Iterator[tuple[int, Group]]:
        """With their codes. The largest group is what the others leave, and so is not one."""
        expected = np.bincount(codes, self.rows.weight * self.expected)
        for code in np.argsort(expected, kind="stable")[:-1]:
            variance = self.variance(codes == code)
            if variance > 1e-12 * expected[code] > 0:
                group = Group(codes == code, expected[code] / expected.sum(), expected[code], variance)
                if group.is_small:
                    yield int(code), group


def claims_evidence(test: Comparison) -> bool:
    """A correction can only raise a p-value, so one of 0.1 or more is left as R gives it."""
    return test.p_value < 0.1


def with_few_events(
    plain: Comparison,
    score: Floats,
    covariance: Floats,
    groups: Iterable[tuple[Floats, Group]],
    information: Floats | None,
) -> Comparison:
    """Correct a score test. Each small group comes with the combination of the scores that is its own score.

    A robust covariance comes with the model's `information`, which says what else moves with each such score.
    """
    if not claims_evidence(plain):
        return plain
    groups, raised, reasons = list(groups), covariance.copy(), []
    if information is not None:
        for direction, group in groups:
            shortfall = group.variance - direction @ covariance @ direction
            size = direction @ information @ direction
            if shortfall > _TOLERATED_SHORTFALL * group.variance and size > 0:
                raised += shortfall * np.outer(information @ direction, information @ direction) / size**2
                reasons = [RAISED]
    statistic, df = quadratic_form(score, raised, 0.0) if reasons else (plain.statistic, plain.df)
    chi_square, largest = statistic, 0.0
    for direction, group in groups:
        own, variance = float(direction @ score), float(direction @ raised @ direction)
        exact = group.binomial_statistic(own)
        if variance > 0 and exact < own**2 / variance:
            chi_square, largest = chi_square - own**2 / variance + exact, max(largest, exact)
    if chi_square < statistic:
        reasons.append(BINOMIAL)
    return plain.corrected(statistic, df, max(chi_square, largest), *reasons) if reasons else plain


def among_groups(
    plain: Comparison, score: Floats, covariance: Floats, null: NullModel, codes: Codes, is_robust: bool
) -> Comparison:
    """`with_few_events` for the scores of all groups but the last."""
    directions = np.vstack([np.eye(len(score)), -np.ones(len(score))])
    small = ((directions[code], group) for code, group in null.small_groups(codes))
    shares = np.bincount(codes, null.rows.weight * null.expected)
    own = np.asarray(shares[:-1] / (shares.sum() or 1.0), dtype=float)
    information = np.diag(own) - np.outer(own, own)
    return with_few_events(plain, score, covariance, small, information if is_robust else None)

"""How each predictor becomes columns of the additive model. Nothing here depends on the outcome."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.dataset import Dataset

LINEAR, SMOOTH, LEVELS, MISSING = "linear", "smooth", "levels", "missing"
_KNOTS = np.array([0.25, 0.5, 0.75])
_N_SMOOTH = 3
# The prior of a curve in u has a slope, and second derivatives at the knots that follow the penalty ∫ f″².
_ROUGHNESS = np.array([[4.0, 1, 0], [1, 4, 1], [0, 1, 4]]) / 24
_SLOPE = 5.0
_SECOND_DIFFERENCES = np.array([[1.0, -2, 1, 0], [0, 1, -2, 1], [0, 0, 1, -2]]) * 4 / 6
_CUBES = 5 * _SECOND_DIFFERENCES.T @ np.linalg.cholesky(np.linalg.inv(_ROUGHNESS))
# On `plain_columns`. The curves are 0 at both ends, so that neither end is special.
_PRIOR_ROOT = np.column_stack(
    [_SLOPE * np.eye(6)[1], np.vstack([np.zeros(3), -((1 - np.append(0.0, _KNOTS)) ** 3) @ _CUBES, _CUBES])]
)
_LARGEST_BEND = 1e4
# Clipping at the quantiles themselves would flatten the tails of a normal predictor, and so weaken strong effects.
_TAIL, _SLACK = 0.005, 0.25


class Block(NamedTuple):
    """Columns that share a penalty. `spread` is its prior variance, relative to that of a continuous predictor."""

    kind: str
    size: int
    spread: float = 1.0


@dataclass(frozen=True)
class NumericTerm:
    """A number, or an ordered factor by the numbers of its levels.

    It is held within `low` and `high`, and scaled to s in [0, 1]. The smooth columns are natural cubic splines in
    u = log(1 + bend s) / log(1 + bend), which is about symmetric. A missing value has the mean of every column.
    """

    low: float
    high: float
    bend: float
    reference: float  # the median, or the lower of two values
    is_binary: bool
    centre: Floats  # the means of `plain_columns`
    rotation: Floats  # from those to the standardised linear column and the smooth ones
    missing_share: float

    @classmethod
    def learn(cls, x: Floats, weight: Floats, clip: bool, smooth: bool) -> Self:
        known = ~np.isnan(x)
        values, place = np.unique(x[known], return_inverse=True)
        counts = np.bincount(place, weight[known]).astype(float)
        missing_share = float(weight[~known].sum() / weight.sum()) if len(values) else 0.0
        if len(values) < 2 or values[-1] - values[0] <= 1e-12 * np.abs(values).max():
            only = float(values[0]) if len(values) else 0.0
            return cls(only, only, 0.0, only, False, np.zeros(6), np.zeros((6, 0)), missing_share)
        low, median, high = _quantiles(values, counts, [_TAIL, 0.5, 1 - _TAIL])
        low, high = (
            max(low - _SLACK * (median - low), values[0]),
            min(high + _SLACK * (high - median), values[-1]),
        )
        if not clip or len(values) == 2 or not low < high:
            low, high = values[0], values[-1]
        inside = (low < values) & (values < high)
        middle = (
            (_quantiles(values[inside], counts[inside], [0.5])[0] - low) / (high - low)
            if inside.any()
            else 0.5
        )
        # This puts the median of the inner values at u = 1/2. For a log-normal predictor, u is its logarithm.
        bend = float(np.clip((1 / middle - 1) ** 2, 1 / _LARGEST_BEND, _LARGEST_BEND) - 1)
        plain = plain_columns(values, low, high, bend)
        centre = counts @ plain / counts.sum()
        plain -= centre
        covariance = (plain.T * counts) @ plain / max(counts.sum() - 1, counts.sum() / 2)
        rotation = _rotation(covariance, _N_SMOOTH if smooth else 0)
        reference = low if len(values) == 2 else median
        return cls(
            float(low), float(high), bend, float(reference), len(values) == 2, centre, rotation, missing_share
        )

    @property
    def blocks(self) -> list[Block]:
        n_columns, share, gaps = self.rotation.shape[1], self.centre[0], self.missing_share
        # A rare condition need not have a larger effect than a common one, though its standardised column is larger.
        found = [
            Block(LINEAR, min(n_columns, 1), 4 * share * (1 - share) if self.is_binary else 1.0),
            Block(SMOOTH, max(n_columns - 1, 0)),
            Block(MISSING, int(gaps > 0), 4.0),
        ]
        return [block for block in found if block.size]

    def columns(self, x: Floats) -> Floats:
        is_missing = np.isnan(x)
        columns = (plain_columns(x, self.low, self.high, self.bend) - self.centre) @ self.rotation
        columns[is_missing] = 0.0
        return (
            np.column_stack([columns, is_missing - self.missing_share]) if self.missing_share > 0 else columns
        )

    def effect(self, x: Floats, coef: Floats) -> Floats:
        return self.columns(x) @ coef


def plain_columns(x: Floats, low: float, high: float, bend: float) -> Floats:
    """s, u, and the cubes of u's excess over 0 and over each knot."""
    columns = np.empty((6, len(x)))
    columns[0] = (np.clip(x, low, high) - low) / ((high - low) or 1.0)
    columns[1] = np.log1p(bend * columns[0]) / math.log1p(bend) if abs(bend) > 1e-9 else columns[0]
    excess = np.maximum(columns[1] - np.append(0.0, _KNOTS)[:, None], 0.0)
    columns[2:] = excess * excess * excess
    return columns.T


def _quantiles(values: Floats, counts: Floats, shares: list[float]) -> Floats:
    """Midway between two values where a share falls between them, so that a change of sign changes nothing else."""
    running = np.cumsum(counts) / counts.sum()
    sides = [
        np.searchsorted(running, np.add(shares, slack)).clip(max=len(values) - 1) for slack in (-1e-10, 1e-10)
    ]
    return np.asarray(values[sides[0]] / 2 + values[sides[1]] / 2)


def _rotation(covariance: Floats, n_smooth: int) -> Floats:
    """The smooth columns are uncorrelated with the linear one and each other, and the rougher are smaller."""
    linear = np.eye(6, 1) / math.sqrt(covariance[0, 0])
    curves = _PRIOR_ROOT - linear @ (linear.T @ covariance @ _PRIOR_ROOT)
    variances, directions = np.linalg.eigh(curves.T @ covariance @ curves)
    kept = np.flatnonzero(variances > max(1e-7 * variances[-1], 1e-12))[::-1][:n_smooth]
    smooth = curves @ directions[:, kept] / math.sqrt(max(variances[-1], 1e-12))
    return np.hstack([linear, smooth])


@dataclass(frozen=True)
class FactorTerm:
    """A column for each level that has rows, and one for missing values, so that no level is the baseline."""

    shares: Floats  # of the rows, for each level and then for missing values

    @classmethod
    def learn(cls, x: Floats, weight: Floats, n_levels: int) -> Self:
        return cls(np.bincount(np.fmin(x, n_levels).astype(int), weight, n_levels + 1) / weight.sum())

    @property
    def reference(self) -> float:
        return float(np.argmax(self.shares[:-1] > 0))

    @property
    def blocks(self) -> list[Block]:
        n_seen = int(np.count_nonzero(self.shares))
        return [Block(LEVELS, n_seen, 2.0)] * (n_seen > 1)

    def _places(self, x: Floats) -> Integers:
        return np.fmin(x, len(self.shares) - 1).astype(np.int64)

    def columns(self, x: Floats) -> Floats:
        """A level without rows in the fit has the mean of every column."""
        seen, places = np.flatnonzero(self.shares), self._places(x)
        if len(seen) < 2:
            return np.empty((len(x), 0))
        return np.asarray(
            ((places[:, None] == seen) - self.shares[seen]) * (self.shares[places] > 0)[:, None]
        )

    def effect(self, x: Floats, coef: Floats) -> Floats:
        of_level = np.zeros((len(self.shares), *coef.shape[1:]))
        if len(coef):
            of_level[self.shares > 0] = coef - self.shares[self.shares > 0] @ coef
        return of_level[self._places(x)]


Term = NumericTerm | FactorTerm


@dataclass(frozen=True)
class Terms:
    """One for each predictor."""

    terms: tuple[Term, ...]

    @classmethod
    def learn(cls, data: Dataset, clip: bool, smooth: bool) -> Self:
        rows, terms = data.rows, list[Term]()
        weight = rows.weight / rows.weight.mean() if rows.has_sampling_weights else rows.weight
        for predictor, x in zip(data.schema.encoding.predictors, data.values.T, strict=True):
            if predictor.is_nominal and len(predictor.levels or ()) > 2:
                terms.append(FactorTerm.learn(x, weight, len(predictor.levels or ())))
            else:
                terms.append(NumericTerm.learn(x, weight, clip and not predictor.levels, smooth))
        return cls(tuple(terms))

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for term in self.terms for block in term.blocks]

    @cached_property
    def starts(self) -> Integers:
        """Each predictor's first column, and then the number of columns."""
        return np.cumsum([0, *(sum(block.size for block in term.blocks) for term in self.terms)])

    @property
    def n_columns(self) -> int:
        return int(self.starts[-1])

    def columns_of(self, feature: int) -> slice:
        return slice(*self.starts[feature : feature + 2])

    def matrix(self, values: Floats) -> Floats:
        matrix = np.empty((len(values), self.n_columns))
        for feature, term in enumerate(self.terms):
            matrix[:, self.columns_of(feature)] = term.columns(values[:, feature])
        return matrix

    def effect(self, feature: int, x: Floats, coef: Floats) -> Floats:
        """Rows x causes: one predictor's part of the log hazards, from the columns x causes of all coefficients."""
        return self.terms[feature].effect(x, coef[self.columns_of(feature)])

    def linear(self, values: Floats, coef: Floats) -> Floats:
        """Rows x causes."""
        total = np.zeros((len(values), coef.shape[1]))
        for feature in range(len(self.terms)):
            total += self.effect(feature, values[:, feature], coef)
        return total

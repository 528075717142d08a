"""One cause's partial likelihood for many columns, and its curvature under a ridge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from pysurvtree.arrays import Floats, Integers
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable


@dataclass(frozen=True)
class Position:
    coef: Floats
    linear: Floats
    fit: HazardFit
    loglik: float

    @cached_property
    def residuals(self) -> Floats:
        """Martingale residuals, with their weights."""
        return np.asarray(self.fit.table.weight * (self.fit.table.fails - self.fit.expected))


class Likelihood:
    """With Efron's rule for ties."""

    def __init__(self, table: RiskTable, matrix: Floats) -> None:
        self.table, self.matrix, self.parts = table, matrix, table.tie_parts(True)
        self._events = table.weight * table.fails

    def at(self, coef: Floats) -> Position:
        linear = self.matrix @ coef
        fit = HazardFit(self.table, self.parts, linear)
        loglik = self._events @ linear - fit.events @ (np.log(fit.at_risk) + fit.risks.shift[self.parts.step])
        return Position(coef, linear, fit, float(loglik))

    def score(self, position: Position) -> Floats:
        return position.residuals @ self.matrix

    def curvature(self, position: Position) -> "Curvature":
        n_rows, n_columns = self.matrix.shape
        if n_columns <= 1.5 * n_rows:
            return ByColumns(self._information(position, self.matrix))
        of_rows = self._information(position, np.eye(n_rows))
        # It is singular, since a constant added to all rows changes nothing.
        of_rows[np.diag_indices(n_rows)] += 1e-10 * self._events.sum()
        return ByRows(np.linalg.cholesky(of_rows).T @ self.matrix)

    def _information(self, position: Position, matrix: Floats) -> Floats:
        fit = position.fit
        means = self._risk_set_means(position, matrix) * np.sqrt(fit.events)[:, None]
        scaled = matrix * np.sqrt(np.maximum(self.table.weight * fit.expected, 0.0))[:, None]
        squares = scaled.T @ scaled
        # Rounding in this difference could outweigh a tiny penalty. A little more curvature does not move the peak.
        squares[np.diag_indices(len(squares))] *= 1 + 1e-11
        return np.asarray(squares - means.T @ means)

    def _risk_set_means(self, position: Position, matrix: Floats) -> Floats:
        table, parts, fit = self.table, self.parts, position.fit
        # Rows that enter late would have to be subtracted from the running sums below, which cancels.
        if table.first.any() or np.abs(position.linear).max() > 100:
            return np.column_stack([fit.mean(column) for column in matrix.T])
        risk = table.weight * np.exp(position.linear)
        sums = sums_by(table.stop, table.n_steps + 1, risk, matrix)[:0:-1].cumsum(axis=0)[::-1]
        if len(parts.step) > table.n_steps:
            failing = sums_by(table.stop, table.n_steps + 1, risk * table.fails, matrix)[1:]
            sums = sums[parts.step] - parts.downweight[:, None] * failing[parts.step]
        return np.asarray(sums / fit.at_risk[:, None])


def sums_by(group: Integers, n_groups: int, weight: Floats, matrix: Floats) -> Floats:
    """Groups x columns."""
    membership = sparse.csc_array((weight, group, np.arange(len(group) + 1)), (n_groups, len(group)))
    return np.asarray(membership @ matrix)


@dataclass(frozen=True)
class ByColumns:
    information: Floats

    def under(self, variance: Floats) -> "Ridge":
        root = np.sqrt(variance)
        precision = self.information * root * root[:, None]
        precision[np.diag_indices(len(root))] += 1
        return Ridge(root, _inverse_root(precision), True)


@dataclass(frozen=True)
class ByRows:
    """For more columns than rows. The information is `root.T @ root`."""

    root: Floats

    def under(self, variance: Floats) -> "Ridge":
        scaled = self.root * np.sqrt(variance)
        products = scaled @ scaled.T
        products[np.diag_indices(len(products))] += 1 + 1e-14 * np.trace(products)
        return Ridge(np.sqrt(variance), _inverse_root(products) @ scaled, False)


Curvature = ByColumns | ByRows


def _inverse_root(matrix: Floats) -> Floats:
    return np.asarray(linalg.lapack.dtrtri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0].T)


@dataclass(frozen=True)
class Ridge:
    """The posterior covariance of the coefficients, in units of their prior's standard deviations `root`.

    It is `factor.T @ factor` if `is_direct`, and else the identity less that.
    """

    root: Floats
    factor: Floats
    is_direct: bool

    def solve(self, gradient: Floats) -> Floats:
        scaled = self.root * gradient
        product = (self.factor @ scaled) @ self.factor
        return np.asarray(self.root * (product if self.is_direct else scaled - product))

    def blocks(self, columns: Integers) -> Floats:
        """Blocks x size x size of that covariance, for the blocks x size of these columns."""
        own = self.factor.T[columns]
        products = own @ own.swapaxes(1, 2)
        return np.asarray(products if self.is_direct else np.eye(columns.shape[1]) - products)

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """Of each column."""
        squares = np.einsum("rc,rc->c", self.factor, self.factor)
        return np.asarray(np.maximum(1 - squares, 0.0) if self.is_direct else squares)

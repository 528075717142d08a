"""The partial likelihood of Cox's and of Fine and Gray's model."""

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.newton import Point, maximise, refuse_collinear


class PartialLikelihood:
    """The likelihood of a matrix of predictors. Each evaluation costs a few passes over the rows per column."""

    def __init__(self, table: RiskTable, matrix: Floats, efron: bool, offset: Floats | float = 0.0) -> None:
        self.table, self.matrix, self.parts = table, np.asfortranarray(matrix), table.tie_parts(efron)
        self.efron, self.events = efron, table.weight * table.fails
        self.offset = offset

    def linear(self, coef: Floats) -> Floats:
        return self.matrix @ coef + self.offset

    def hazard_fit(self, linear: Floats) -> HazardFit:
        return HazardFit(self.table, self.parts, linear)

    def loglik(self, linear: Floats, fit: HazardFit) -> float:
        return float(
            self.events @ linear - fit.events @ (np.log(fit.at_risk) + fit.risks.shift[self.parts.step])
        )

    def evaluate(self, coef: Floats) -> Point:
        linear = self.linear(coef)
        fit = self.hazard_fit(linear)
        score = (self.events - self.table.weight * fit.expected) @ self.matrix
        return Point(coef, self.loglik(linear, fit), score, self.information(fit))

    def information(self, fit: HazardFit, factor: Floats | None = None) -> Floats:
        """With a `factor`, each of the fit's parts counts that many times."""
        expected, events = (
            (fit.expected, fit.events) if factor is None else (fit.integral(factor), fit.events * factor)
        )
        means = np.array([fit.mean(column) for column in self.matrix.T]).reshape(-1, len(fit.events))
        return np.asarray(
            (self.matrix.T * (self.table.weight * expected)) @ self.matrix - (means * events) @ means.T
        )

    def score_residuals(self, coef: Floats) -> Floats:
        """Return the score residuals as columns x rows, before case weights."""
        fit = self.hazard_fit(self.linear(coef))
        return np.array([fit.score_residuals(column) for column in self.matrix.T]).reshape(
            self.matrix.T.shape
        )

    def expected(self, coef: Floats) -> Floats:
        """Each row's expected events, before case weights."""
        return self.hazard_fit(self.linear(coef)).expected

    def fit(self, names: list[str]) -> tuple[Point, Point]:
        """The likelihood at zero and at its peak."""
        null = self.evaluate(np.zeros(len(names)))
        refuse_collinear(null.information, names, self.events.sum())
        return null, maximise(self.evaluate, null, names)


def cluster_sums(residuals: Floats, rows: Observations) -> Floats:
    """Sum the weighted residuals within clusters, and return columns x clusters."""
    sums = [np.bincount(rows.cluster, rows.weight * column) for column in residuals]
    return np.array(sums, dtype=float).reshape(len(residuals), rows.cluster.max() + 1)

"""A proportional hazards model at its estimate, on the rows of its fit, and its residuals there."""

from functools import cached_property

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import PartialLikelihood
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.scaling import Scaled

RESIDUALS = ("martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled_schoenfeld")


class AtEstimate:
    """Sums are over the `scaled` columns, and `to_data` turns a score for those into one for the data's own."""

    def __init__(
        self, problem: Problem, coef: Floats, table: RiskTable, efron: bool, log_frailty: Floats | float = 0.0
    ) -> None:
        self.problem, self.coef, self.table = problem, coef, table
        self.scaled = Scaled.of(problem.columns, table.blocks()[0])
        self.to_data = np.linalg.inv(self.scaled.to_coef)
        self.likelihood = PartialLikelihood(table, self.scaled.matrix, efron, problem.offset + log_frailty)
        self.parameters = self.to_data @ coef

    @cached_property
    def fit(self) -> HazardFit:
        return self.likelihood.hazard_fit(self.likelihood.linear(self.parameters))

    @cached_property
    def information(self) -> Floats:
        return self.likelihood.information(self.fit)

    @cached_property
    def scores(self) -> Floats:
        """Rows x columns, before case weights."""
        return self.likelihood.score_residuals(self.parameters).T

    @property
    def dfbeta(self) -> Floats:
        """Rows x coefficients, with case weights."""
        weighted = self.scores * self.table.weight[:, None]
        return np.asarray(weighted @ inverse(self.information) @ self.scaled.to_coef.T)

    @cached_property
    def failures(self) -> Integers:
        """The rows that fail, by stratum and time."""
        rows = np.flatnonzero(self.table.fails)
        return rows[np.argsort(self.table.stop[rows], kind="stable")]

    @property
    def schoenfeld(self) -> Floats:
        """Failures x coefficients."""
        matrix = self.scaled.matrix
        means = np.array([self.fit.at_own_event(self.fit.mean(column)) for column in matrix.T])
        return np.asarray((matrix - means.T)[self.failures] @ self.to_data)

    def effects_at_failures(self, combinations: Floats) -> Floats:
        """Failures x combinations of the coefficients' columns: how far each effect then seems to be from its estimate.

        These are Grambsch and Therneau's scaled residuals. One is NaN in a stratum where its combination is constant.
        """
        stratum, weight = self.problem.rows.stratum, self.table.weight[self.failures]
        by_stratum = pd.DataFrame(self.problem.columns @ combinations).groupby(stratum)
        varies: Flags = (by_stratum.transform("max") > by_stratum.transform("min")).to_numpy()[self.failures]
        directions = self.to_data @ combinations
        per_event = directions.T @ self.information @ directions / ((varies.T * weight) @ varies).clip(1e-300)
        residuals, effects = self.schoenfeld @ combinations, np.full(varies.shape, np.nan)
        for used in np.unique(varies, axis=0):
            cells = np.ix_((varies == used).all(axis=1), used)
            effects[cells] = residuals[cells] @ inverse(per_event[np.ix_(used, used)])
        return effects

    def residuals(self, kind: str, labels: pd.Index) -> pd.Series | pd.DataFrame:
        names, fails = self.problem.names, self.table.fails
        if kind in ("martingale", "deviance"):
            values = fails - self.fit.expected
            if kind == "deviance":
                squares = -2 * (values + np.log(np.where(fails, self.fit.expected, 1.0)))
                values = np.sign(values) * np.sqrt(np.maximum(squares, 0.0))
            return pd.Series(values, labels, name=kind)
        self.problem.require_coefficients(f"{kind} residuals")
        if kind in ("score", "dfbeta"):
            return pd.DataFrame(self.scores @ self.to_data if kind == "score" else self.dfbeta, labels, names)
        values = (
            self.schoenfeld
            if kind == "schoenfeld"
            else self.coef + self.effects_at_failures(np.eye(len(names)))
        )
        return pd.DataFrame(values, pd.Index(self.problem.rows.y.time[self.failures], name="time"), names)

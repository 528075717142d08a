"""The fields of a `coxph` object that are computed from the rows of the fit, as survival's methods expect them."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.r.concordance import concordance
from pysurvtree.r.model_terms import ModelTerms
from pysurvtree.r.recipes import source
from pysurvtree.r.values import Function, Matrix, Value, classed
from pysurvtree.r.variables import cluster_numbers, factor
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.newton import inverse
from pysurvtree.regression.partial_likelihood import PartialLikelihood
from pysurvtree.regression.problem import Problem, RegressionRows


class CoxRows:
    """A Cox or gamma frailty model on its rows."""

    def __init__(self, model: FittedCox | FittedGammaFrailty, kept: RegressionRows) -> None:
        self.model, self.kept = model, kept
        self.problem = problem = Problem.of(model.settings, kept, model.design)
        # A robust fit does not depend on the scale of its weights, so R gets the user's own.
        self.is_robust = isinstance(model, FittedCox) and model.is_robust
        self.rows = kept.data.rows if self.is_robust else problem.rows
        self.table = RiskTable(self.rows, problem.events_of(model.settings.get("cause")))
        self.peak = model.at_peak(problem) if isinstance(model, FittedGammaFrailty) else None
        self.log_frailties = self.peak[0].parameters[len(model.coef) :] if self.peak else np.empty(0)
        # Summed row by row, so that equal rows are tied exactly.
        self.linear = (problem.columns * model.coef).sum(axis=1) + problem.offset
        if self.peak:
            self.linear += self.log_frailties[self.peak[0].cluster]
        self.likelihood = PartialLikelihood(self.table, problem.columns, model.settings["ties"] == "efron")

    @property
    def means(self) -> Floats:
        """R does not centre indicators, and weights the mean only without entry times and frailties."""
        columns, is_weighted = self.problem.columns, self.rows.y.entry is None and not self.peak
        means = self.rows.weight @ columns / self.rows.weight.sum() if is_weighted else columns.mean(axis=0)
        return np.where(np.isin(columns, (-1, 0, 1)).all(axis=0), 0.0, means)

    @property
    def concordance(self) -> pd.Series:
        units = np.arange(len(self.rows), dtype=np.int32) if self.peak else self.rows.cluster
        return concordance(self.table, self.rows.weight, self.linear, units)

    def loglik(self, linear: Floats) -> float:
        return self.likelihood.loglik(linear, self.likelihood.hazard_fit(linear))

    def on_scale_of_weights(self, fields: dict[str, Any]) -> dict[str, Any]:
        """What R's fit has in the place of these fields, since it does not rescale sampling weights."""
        if not (self.is_robust and self.rows.has_sampling_weights):
            return {}
        if not len(self.model.coef):
            return {"loglik": self.loglik(self.linear)}
        scale = self.rows.weight.sum() / self.problem.rows.weight.sum()
        return {
            "loglik": np.array([self.loglik(self.problem.offset), self.loglik(self.linear)]),
            "score": fields["score"] * scale,
            "naive.var": fields["naive.var"] / scale,
        }

    def fields(self, terms: ModelTerms, fields: dict[str, Any]) -> dict[str, Any]:
        """Those with a value for each row. `fields` are the others."""
        rows, problem, places = self.rows, self.problem, self.kept.places
        numbers = np.arange(1, len(rows) + 1) if places is None else places + 1
        frame = {one.name: one.column for one in terms.variables}
        frame |= {"(weights)": rows.weight} if rows.is_weighted else {}
        frame |= {"(cluster)": cluster_numbers(self.kept.data)} if rows.is_clustered and not self.peak else {}
        residuals = self.table.fails - self.likelihood.hazard_fit(self.linear).expected
        has_gaps = places is not None and any(self.kept.left_out.values())
        about_x = {"dimnames": (None, np.array(terms.column_names, object)), "assign": terms.term_of_columns}
        return {
            "linear.predictors": self.linear - self.means @ self.model.coef,
            "residuals": pd.Series(residuals, numbers) if has_gaps else residuals,
            "model": classed(frame, "data.frame", terms=fields["terms"], **{"row.names": numbers}),
            "x": Value(problem.columns, about_x | {"contrasts": fields["contrasts"]}),
            "y": terms.response.column,
            "strata": _combined(terms) if terms.strata else None,
            "weights": rows.weight if (rows.weight != 1).any() else None,
            "offset": problem.offset - problem.offset.mean() if terms.offsets else None,
            "timefix": True,
        }

    def penalised_fields(self, terms: ModelTerms) -> dict[str, Any]:
        """Those of a `coxph.penal` object, by Therneau, Grambsch and Pankratz (2003), with a sparse information."""
        assert self.peak
        assert isinstance(self.model, FittedGammaFrailty)
        (likelihood, scaled), theta, frail = self.peak, self.model.frailty_variance, self.log_frailties
        curvature = np.exp(frail) / theta
        block, cross, diagonal = likelihood.sparse_information(likelihood.hazard_fit(), curvature)
        covariance = inverse(block - (cross / diagonal) @ cross.T)
        with_frailties = covariance @ (cross / diagonal)
        variances = 1 / diagonal + (with_frailties * cross / diagonal).sum(axis=0)
        sparse, second = map(
            scaled.on_data_scale, (covariance, covariance - (with_frailties * curvature) @ with_frailties.T)
        )
        *blocks, _ = (np.ix_(own - 1, own - 1) for own in terms.assign.values())
        df = [np.trace(np.linalg.solve(sparse[own], second[own])) for own in blocks]
        # The one step is the estimate, and riskRegression reads the variance there.
        loglik, integrated = self.loglik(self.linear), self.model.log_likelihood
        steps = Matrix(pd.DataFrame({"theta": [theta], "loglik": loglik, "c.loglik": integrated}))
        penalty, name = float((np.expm1(frail) - frail).sum() / theta), [*terms.assign][-1]
        return {
            "var2": second if blocks else None,
            "loglik": np.array([self.loglik(self.problem.offset), loglik]),
            "iter": np.array([np.nan, np.nan]),
            "frail": frail,
            "fvar": variances,
            "df": np.array([*df, len(frail) - variances @ curvature]),
            "penalty": np.array([0.0, penalty]),
            "pterms": pd.Series([0.0] * len(blocks) + [2.0], [*terms.assign]),
            "assign2": terms.assign,
            "history": {name: {"theta": theta, "done": True, "history": steps, "c.loglik": integrated}},
            "printfun": {name: Function(source("print_frailty"))},
            "score": None,
        }


def _combined(terms: ModelTerms) -> Value:
    """One factor for all the formula's strata()."""
    codes = np.column_stack([one.column.data for one in terms.strata]) - 1
    found, of_row = np.unique(codes, axis=0, return_inverse=True)
    levels = [
        ", ".join((one.levels or [])[code] for one, code in zip(terms.strata, row, strict=True))
        for row in found
    ]
    return factor(of_row.ravel(), levels)

"""How far each predictor's fitted effect may be from its true one.

The posterior of a term that is shrunk to nothing would claim that its effect is known to be 0. So the error of a
predictor's coefficients is taken under the posterior with that predictor's own penalties lifted: its covariance,
plus the square of the shrinkage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pysurvtree.additive.solving import Solution
from pysurvtree.additive.terms import Terms
from pysurvtree.arrays import Floats

# The variances that a predictor's own are raised to. No penalty at all would make the errors of a level without events
# infinite, and would allow for curves so rough that the limits said nothing.
_WIDE_VARIANCE, _WIDE_FOR_A_CURVE = 4.0, 0.05


@dataclass(frozen=True)
class Uncertainty:
    """Of one cause."""

    squared_errors: Floats  # each predictor's matrix, flattened, one after another
    degrees_of_freedom: Floats  # the effective number of parameters of each block
    cluster_df: float  # of the limits' t distribution

    @classmethod
    def of(cls, solution: Solution, terms: Terms) -> Self:
        solver, sizes = solution.solver, np.diff(terms.starts)
        if solver is None:
            return cls(np.full(sizes @ sizes, np.nan), np.zeros(len(terms.blocks)), np.inf)
        solver.refresh()
        solver.update_design_effects(solution.effects)
        ridge, block = solver.ridge, solver.layout.block_of_column
        places, errors = np.cumsum(solution.columns) - 1, [np.zeros((size, size)) for size in sizes]
        variances = np.where(solver.layout.is_smooth, _WIDE_FOR_A_CURVE, _WIDE_VARIANCE)
        for feature, error in enumerate(errors):
            is_fitted = solution.columns[terms.columns_of(feature)]
            own = places[terms.columns_of(feature)][is_fitted]
            root, coef, inflation = (
                ridge.root[own],
                solver.position.coef[own],
                solver.design_effect[block[own]],
            )
            precision = np.linalg.inv(ridge.blocks(own[None])[0]) / np.outer(root, root)
            wide = inflation / (variances * solver.layout.spread)[block[own]]
            lifted = np.linalg.inv(precision - np.diag(np.maximum(root**-2 - wide, 0.0)))
            shrinkage = lifted @ precision @ coef - coef
            error[np.ix_(is_fitted, is_fitted)] = lifted * np.sqrt(np.outer(inflation, inflation)) + np.outer(
                shrinkage, shrinkage
            )
        used = np.zeros(len(terms.blocks))
        used[solution.is_fitted] = solver.layout.sums(ridge.degrees_of_freedom)
        return cls(np.concatenate([error.ravel() for error in errors]), used, solver.cluster_df)

    def std_errors(self, terms: Terms, feature: int, contrasts: Floats) -> Floats:
        """Of these rows x the predictor's columns."""
        sizes = np.diff(terms.starts)
        start, size = sizes[:feature] @ sizes[:feature], sizes[feature]
        error = self.squared_errors[start : start + size**2].reshape(size, size)
        return np.asarray(np.sqrt(((contrasts @ error) * contrasts).sum(axis=1).clip(0)))

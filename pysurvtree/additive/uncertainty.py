"""What the data say of each predictor's effect, apart from its shrinkage.

The posterior of a term that is shrunk to nothing would claim that its effect is known to be 0. So limits come from the
posterior in which that predictor's own penalties are lifted, and those of the others stay.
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

    unshrunk: Floats  # the coefficients
    covariances: Floats  # each predictor's matrix, flattened, one after another
    degrees_of_freedom: Floats  # the effective number of parameters of each block
    cluster_df: float  # of the limits' t distribution

    @classmethod
    def of(cls, solution: Solution, terms: Terms) -> Self:
        solver, sizes = solution.solver, np.diff(terms.starts)
        if solver is None:
            return cls(
                np.zeros(terms.n_columns), np.full(sizes @ sizes, np.nan), np.zeros(len(terms.blocks)), np.inf
            )
        solver.refresh()
        solver.update_design_effects(solution.effects)
        ridge, block = solver.ridge, solver.layout.block_of_column
        places, errors = np.cumsum(solution.columns) - 1, [np.zeros((size, size)) for size in sizes]
        variances = np.where(solver.layout.is_smooth, _WIDE_FOR_A_CURVE, _WIDE_VARIANCE)
        unshrunk = np.zeros(terms.n_columns)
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
            unshrunk[terms.columns_of(feature)][is_fitted] = lifted @ precision @ coef
            error[np.ix_(is_fitted, is_fitted)] = lifted * np.sqrt(np.outer(inflation, inflation))
        used = np.zeros(len(terms.blocks))
        used[solution.is_fitted] = solver.layout.sums(ridge.degrees_of_freedom)
        return cls(unshrunk, np.concatenate([error.ravel() for error in errors]), used, solver.cluster_df)

    def std_errors(self, terms: Terms, feature: int, contrasts: Floats) -> Floats:
        """Of these rows x the predictor's columns."""
        sizes = np.diff(terms.starts)
        start, size = sizes[:feature] @ sizes[:feature], sizes[feature]
        error = self.covariances[start : start + size**2].reshape(size, size)
        return np.asarray(np.sqrt(((contrasts @ error) * contrasts).sum(axis=1).clip(0)))

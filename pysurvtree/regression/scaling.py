"""A model matrix on which a fit is well conditioned, wherever and in whatever units its predictors lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from pysurvtree.arrays import Floats, Integers

# Below this least eigenvalue of the columns' correlations, the information would lose over half of its digits.
_NEARLY_COLLINEAR = 1e-6
# What remains of a column below this share of its values is their rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Scaled:
    """`matrix @ parameters` is the linear predictor of `to_coef @ parameters`, less a constant per block."""

    matrix: Floats
    to_coef: Floats
    centres: Floats  # blocks x columns, on the data's scale
    block: Integers  # of each row

    @classmethod
    def of(cls, columns: Floats, block: Integers, mix_columns: bool = True) -> Self:
        """Rows are only ever compared within their block. Those of block -1 are never used, and become zeros.

        Medians keep one extreme row from moving all the others.
        """
        used = block >= 0
        own = columns if used.all() else columns[used]
        if block.max() == 0:
            centres = np.median(own, axis=0, keepdims=True)
        else:
            centres = (
                pd.DataFrame(own).groupby(block[used]).median().reindex(range(block.max() + 1)).to_numpy()
            )
        matrix = np.subtract(columns, centres[block] if len(centres) > 1 else centres, order="F")
        matrix[~used] = 0.0
        spread = _spread(matrix, _ROUNDING * np.nanmax(np.abs(centres), axis=0))
        matrix /= spread
        to_coef = np.diag(1 / spread)
        if mix_columns and _is_ill_conditioned(matrix):
            basis, triangle = np.linalg.qr(matrix[used])
            # Columns that really are collinear stay as they are, for the fit to name.
            if (np.abs(np.diag(triangle)) > _ROUNDING * np.linalg.norm(own / spread, axis=0)).all():
                size = np.quantile(np.abs(basis), 0.75, axis=0).clip(1e-6 / len(basis))
                matrix[used] = basis / size
                to_coef = to_coef @ linalg.solve_triangular(triangle, np.diag(1 / size))
        return cls(matrix, to_coef, centres, block)

    def on_data_scale(self, covariance: Floats) -> Floats:
        product = self.to_coef @ covariance @ self.to_coef.T
        return np.asarray((product + product.T) / 2)


def _spread(centred: Floats, rounding: Floats) -> Floats:
    """Per column, the median distance from the centre of the rows that are off it by more than rounding."""
    distances = (own[own > least] for own, least in zip(np.abs(centred.T), rounding, strict=True))
    return np.array([np.median(own) if len(own) else 1.0 for own in distances])


def _is_ill_conditioned(matrix: Floats) -> bool:
    if not 2 <= matrix.shape[1] < np.count_nonzero(matrix.any(axis=1)):
        return False
    products = matrix.T @ matrix
    norms = np.sqrt(np.diag(products))
    return bool(norms.all() and np.linalg.eigvalsh(products / np.outer(norms, norms))[0] < _NEARLY_COLLINEAR)

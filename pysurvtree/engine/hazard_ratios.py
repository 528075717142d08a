"""The hazard ratios of columns that a tree has defined, with the errors that a regression's summary would use."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.roles import KnownTerms
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.regression.cox import CoxModel
from pysurvtree.regression.fine_gray import FineGray


class LogRatios(NamedTuple):
    coef: Floats
    error: Floats
    df: Floats  # of Student's t; infinite unless the clusters are few

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """Of the hazard ratios."""
        margin = special.stdtrit(self.df, (1 + level) / 2) * self.error
        with np.errstate(over="ignore"):
            return np.exp(self.coef - margin), np.exp(self.coef + margin)

    @property
    def p_value(self) -> Floats:
        return np.asarray(2 * special.stdtr(self.df, -np.abs(self.coef / self.error)))


def log_ratios(
    data: Dataset, columns: Floats, cause: int, of_incidence: bool, ties: str = "efron"
) -> LogRatios:
    """From a Cox model, or Fine and Gray's, with the data's strata and known terms. NaN if there is no estimate."""
    rows, known = data.rows, KnownTerms.of(data)
    matrix = np.column_stack([columns, known.matrix[:, _independent(known.matrix, rows.stratum)]])
    frame = pd.DataFrame(matrix, columns=[f"x{index}" for index in range(matrix.shape[1])])
    terms = [*frame, "offset(shift)", "strata(s)", *["cluster(id)"] * rows.is_clustered]
    frame = frame.assign(
        entry=rows.y.entry,
        time=rows.y.time,
        status=rows.y.status if of_incidence else np.equal(rows.y.status, cause),
        shift=known.offset,
        s=rows.stratum,
        id=rows.cluster,
        w=rows.weight,
    )
    if not np.ptp(rows.stratum):
        terms.remove("strata(s)")
    outcome = f"Surv({'entry, ' * (rows.y.entry is not None)}time, status{', censored = 0' * of_incidence})"
    robust = True if rows.needs_robust_errors else None
    model = FineGray(cause=cause) if of_incidence else CoxModel(ties=ties, robust=robust)
    try:
        with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
            model.fit_formula(f"{outcome} ~ {' + '.join(terms)}", frame, "w" if rows.is_weighted else None)
    except InputError:
        return LogRatios(*np.full((3, columns.shape[1]), np.nan))
    adjusted, own = model.adjusted_errors_, slice(columns.shape[1])
    if adjusted:
        return LogRatios(model.coef_[own], adjusted.std_error[own], adjusted.df[own])
    return LogRatios(model.coef_[own], np.sqrt(np.diag(model.covariance_))[own], np.full(own.stop, np.inf))


def _independent(matrix: Floats, stratum: np.ndarray) -> list[int]:
    """The columns that are not constant within strata, nor repeat earlier ones, as they may in a leaf."""
    rest = matrix - pd.DataFrame(matrix).groupby(stratum).transform("mean").to_numpy()
    kept = []
    for index, size in enumerate(np.linalg.norm(matrix, axis=0)):
        if (length := np.linalg.norm(rest[:, index])) > 1e-9 * size:
            kept.append(index)
            rest = rest - np.outer(rest[:, index], rest[:, index] @ rest) / length**2
    return kept

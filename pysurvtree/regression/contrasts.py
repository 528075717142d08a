"""Tests and limits for combinations of a model's coefficients, with the errors that its summary uses."""

import numpy as np
import pandas as pd
from scipy import special, stats

from pysurvtree.arrays import Floats
from pysurvtree.nonparametric.chi_square import quadratic_form
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.small_samples import hotelling_p_value

_ROUNDING = 1e-8


def _covariance_and_df(model: FittedRegression, contrasts: Floats) -> tuple[Floats, float]:
    """Of contrasts x coefficients. Adjusted errors keep the correlations of the unadjusted ones."""
    adjusted = model.adjusted_errors
    if adjusted is None:
        return contrasts @ model.covariance @ contrasts.T, np.inf
    errors = np.sqrt(np.abs(np.diag(model.covariance)))
    sizes = np.abs(contrasts * errors)
    involved = (sizes > _ROUNDING * sizes.max(axis=1, keepdims=True)).any(axis=0)
    widened = contrasts * np.where(involved, adjusted.std_error / errors, 0.0)
    return widened @ model.covariance @ widened.T, float(np.min(adjusted.df[involved], initial=np.inf))


def wald_test(model: FittedRegression, contrasts: Floats) -> dict[str, float]:
    """That all these contrasts are zero. The p-value is NaN if the clusters are too few to judge them together."""
    covariance, df = _covariance_and_df(model, contrasts)
    statistic = p_value = np.nan
    if (np.diag(covariance) > 0).all():
        errors = np.sqrt(np.diag(covariance))
        statistic, rank = quadratic_form(
            contrasts @ model.coef / errors, covariance / np.outer(errors, errors), 0.0
        )
        if rank == len(contrasts):
            p_value = (
                float(special.chdtrc(rank, statistic))
                if np.isinf(df)
                else hotelling_p_value(statistic, rank, df)
            )
    return {"statistic": statistic, "df": len(contrasts), "p_value": p_value}


def term_tests(model: FittedRegression) -> pd.DataFrame:
    """Each term's Wald test, given all the others."""
    terms, units = model.term_columns, np.eye(len(model.coef))
    tests = [wald_test(model, units[columns]) for columns in terms.values()]
    return pd.DataFrame(tests, pd.Index(list(terms), name="term"), ["statistic", "df", "p_value"])


def hazard_ratios(
    model: FittedRegression, contrasts: Floats, offset: Floats, level: float
) -> dict[str, Floats]:
    """Of rows that differ by these contrasts, and by this much in their offsets."""
    found = [_covariance_and_df(model, contrast[None]) for contrast in contrasts]
    with np.errstate(invalid="ignore", over="ignore"):
        errors, logs = np.sqrt([variance[0, 0] for variance, _ in found]), contrasts @ model.coef + offset
        margin = stats.t.ppf((1 + level) / 2, [df for _, df in found]) * errors
        return {
            "log_hazard_ratio": logs,
            "std_error": errors,
            "hazard_ratio": np.exp(logs),
            "lower": np.exp(logs - margin),
            "upper": np.exp(logs + margin),
        }

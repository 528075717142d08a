"""One predictor's hazard ratios across its values, with their limits."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.terms import FactorTerm, NumericTerm, Term
from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column, label
from pysurvtree.data.predictors import Predictor
from pysurvtree.errors import PysurvtreeWarning

_N_VALUES = 30


def _usual_codes(predictor: Predictor, term: Term) -> Floats:
    if isinstance(term, FactorTerm):
        seen = np.flatnonzero(term.shares)
        return np.where(seen < len(term.shares) - 1, seen, np.nan)
    if predictor.levels:
        codes = np.arange(term.low, term.high + 1)
    elif term.is_binary:
        codes = np.array([term.low, term.high])
    else:
        # Even steps would miss the bend of a skewed predictor, where most of its rows are.
        even = np.linspace(0, 1, _N_VALUES)[1:-1]
        bent = np.expm1(even * np.log1p(term.bend)) / term.bend if abs(term.bend) > 1 / 2 else even
        inner = term.low + (term.high - term.low) * np.append(even, bent)
        codes = np.union1d(inner, [term.low, term.reference, term.high])
    return np.append(codes, [np.nan] * (term.missing_share > 0))


def effect_table(
    model: FittedAdditive, feature: int, cause: int, values: Any, reference: Any, level: float
) -> pd.DataFrame:
    """`cause` is from 0."""
    predictor, term = model.schema.encoding.predictors[feature], model.terms.terms[feature]

    def encoded(given: Any, name: str) -> Floats:
        return predictor.encode(as_column(given if np.ndim(given) else [given], name), False)

    def shown(codes: Floats) -> Any:
        return (
            [None if np.isnan(code) else predictor.levels[int(code)] for code in codes]
            if predictor.levels
            else codes
        )

    codes = _usual_codes(predictor, term) if values is None else encoded(values, "values")
    usual = np.array([np.floor(term.reference) if predictor.levels else term.reference])
    against = usual if reference is None else encoded([reference], "reference")
    asked = np.append(codes, against)
    if isinstance(term, NumericTerm) and ((asked < term.low) | (asked > term.high)).any():
        low, high = shown(np.array([term.low, term.high]))
        message = (
            f"The effect of {predictor.name} is held constant outside {label(low)} to {label(high)}, "
            "so values there get that of the nearer end."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    contrasts, uncertainty = term.columns(codes) - term.columns(against), model.uncertainty[cause]
    estimate = contrasts @ model.hazards.coef[model.terms.columns_of(feature), cause]
    unshrunk = contrasts @ uncertainty.unshrunk[model.terms.columns_of(feature)]
    error = uncertainty.std_errors(model.terms, feature, contrasts)
    margin = stats.t.ppf((1 + level) / 2, uncertainty.cluster_df) * error
    limits = np.minimum(unshrunk - margin, estimate), np.maximum(unshrunk + margin, estimate)
    with np.errstate(over="ignore"):
        ratio, unshrunk_ratio, lower, upper = np.exp([estimate, unshrunk, *limits])
    return pd.DataFrame(
        {
            "value": shown(codes),
            "reference": shown(against)[0],
            "hazard_ratio": ratio,
            "unshrunk": unshrunk_ratio,
            "std_error": error,
            "lower": lower,
            "upper": upper,
        }
    )

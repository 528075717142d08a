"""One predictor's hazard ratios across its values, with their limits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.terms import FactorTerm, Term
from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column
from pysurvtree.data.predictors import Predictor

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
    contrasts, uncertainty = term.columns(codes) - term.columns(against), model.uncertainty[cause]
    estimate = contrasts @ model.hazards.coef[model.terms.columns_of(feature), cause]
    error = uncertainty.std_errors(model.terms, feature, contrasts)
    margin = stats.t.ppf((1 + level) / 2, uncertainty.cluster_df) * error
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([estimate, estimate - margin, estimate + margin])
    return pd.DataFrame(
        {
            "value": shown(codes),
            "reference": shown(against)[0],
            "log_hazard_ratio": estimate,
            "std_error": error,
            "hazard_ratio": ratio,
            "lower": lower,
            "upper": upper,
        }
    )

"""Values for scikit-learn's `scoring=`, for any of our estimators, alone or inside a pipeline or a search.

Higher is better. A fold without a pair of rows to compare scores NaN, with a warning, as in scikit-learn.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.data.estimator import SurvivalEstimator
from pysurvtree.data.surv import Surv
from pysurvtree.data.times import read_time
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.metrics.by_cause import CauseConcordances, usual_horizon
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.metrics.scores import auc, brier_score, integrated_brier_score

Scorer = Callable[[Any, Any, Any], float]


def concordance_scorer(cause: Any = None, tau: float | None = None) -> Scorer:
    """The concordance for a cause up to `tau`, by default the horizon at which enough of the fold's rows remain.

    Trees and forests rank rows by the time that they lose to the cause, and regressions by the linear predictor.
    """
    return partial(_concordance, cause=cause, tau=None if tau is None else read_time("tau", tau))


def brier_scorer(times: Any, cause: Any = None) -> Scorer:
    """Minus the Brier score at one time, or minus its mean from the first of several to the last."""
    return partial(_brier, times=times, cause=cause)


def auc_scorer(times: Any, cause: Any = None) -> Scorer:
    """The mean AUC at these times."""
    return partial(_auc, times=times, cause=cause)


def _innermost(model: Any, X: Any, y: Any, cause: Any) -> tuple[SurvivalEstimator, Any, Surv, Any]:
    """Our estimator with the rows as it sees them. What wraps it does not pass its own methods on."""
    given = X
    while not isinstance(model, SurvivalEstimator):
        if hasattr(model, "steps"):
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "estimator_") and hasattr(model, "transform"):
            X, model = model.transform(X), model.estimator_
        else:
            raise InputError(f"This scorer takes a fitted pysurvtree estimator, not {type(model).__name__}.")
    model._require_fitted()
    return model, X, model.schema_.outcome(given, y), model._own_cause(cause)


def _or_warning(score: float) -> float:
    if np.isnan(score):
        message = "This fold has no event of the cause to compare, so its score is NaN. Stratify the folds by status."
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    return score


def _concordance(model: Any, X: Any, y: Any, cause: Any, tau: float | None) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    if tau is not None and y.entry is not None:
        raise InputError("With entry times the concordance is Harrell's, which takes no tau.")
    risk = model._ranking(X, usual_horizon(y, None) if tau is None else tau, cause)
    known = rows_with_predictions(risk, len(y))
    tau = usual_horizon(y[known], None) if tau is None else tau
    return _or_warning(CauseConcordances(y[known], None, tau).of_cause(risk[known], y.cause_number(cause)))


def _brier(model: Any, X: Any, y: Any, times: Any, cause: Any) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    risk = model.predict_risk(X, times, cause)
    known = rows_with_predictions(risk, len(y))
    if np.size(times) == 1:
        return -float(brier_score(y[known], risk[known], times, cause)[0])
    return -integrated_brier_score(y[known], risk[known], times, cause)


def _auc(model: Any, X: Any, y: Any, times: Any, cause: Any) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    risk = model._ranking_at(X, times, cause)
    known = rows_with_predictions(risk, len(y))
    return _or_warning(float(auc(y[known], risk[known], times, cause).mean()))

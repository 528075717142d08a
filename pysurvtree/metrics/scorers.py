"""Values for scikit-learn's `scoring=`. They need `predict_cif`, and higher is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.surv import as_surv, cause_number
from pysurvtree.errors import InputError
from pysurvtree.metrics.scores import auc, brier_score, concordance, integrated_brier_score

Scorer = Callable[[Any, Any, Any], float]


def concordance_scorer(cause: Any = None, tau: float | None = None) -> Scorer:
    """The concordance of the years lost to a cause by `tau`."""
    return partial(_concordance, cause=cause, tau=tau)


def brier_scorer(times: Any, cause: Any = None) -> Scorer:
    """Minus the Brier score at one time, or minus its integral over several."""
    return partial(_brier, times=times, cause=cause)


def auc_scorer(times: Any, cause: Any = None) -> Scorer:
    """The mean AUC at these times."""
    return partial(_auc, times=times, cause=cause)


def _of_cause(model: Any, method: str, X: Any, argument: Any, cause: Any) -> Floats:
    # A pipeline does not pass these methods on.
    while hasattr(model, "steps"):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    if not hasattr(model, method):
        raise InputError(f"This scorer needs {method}, which {type(model).__name__} does not have.")
    predicted, causes = np.asarray(getattr(model, method)(X, argument)), model.schema_.coding.causes
    if hasattr(model, "causes_"):
        return predicted[:, cause_number(causes, cause) - 1]
    if cause_number(causes, cause) != cause_number(causes, model.cause):
        raise InputError(f"The model predicts the cause {model.cause!r}, but the scorer asks for {cause!r}.")
    return predicted


def _concordance(model: Any, X: Any, y: Any, cause: Any, tau: float | None) -> float:
    return concordance(as_surv(y), _of_cause(model, "predict_mortality", X, tau, cause), cause, tau)


def _brier(model: Any, X: Any, y: Any, times: Any, cause: Any) -> float:
    cif = _of_cause(model, "predict_cif", X, times, cause)
    return -(
        float(brier_score(y, cif, times, cause)[0])
        if np.size(times) == 1
        else integrated_brier_score(y, cif, times, cause)
    )


def _auc(model: Any, X: Any, y: Any, times: Any, cause: Any) -> float:
    return float(auc(y, _of_cause(model, "predict_cif", X, times, cause), times, cause).mean())

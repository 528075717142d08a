"""Values for scikit-learn's `scoring=`, for any of our estimators, alone or inside a pipeline or a search.

Higher is better. A fold without a pair of rows to compare scores NaN, with a warning, as in scikit-learn.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.data.surv import Surv
from pysurvtree.data.times import read_time
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.model import FittedModel
from pysurvtree.metrics.by_cause import CauseConcordances, usual_horizon
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.metrics.scores import auc, brier_score, integrated_brier_score

Scorer = Callable[..., float]


class _Scorer:
    """A function would get no weights under scikit-learn's metadata routing, and score as if there were none."""

    def __init__(self, score: Callable[..., float], **options: Any) -> None:
        self._score = partial(score, **options)
        self._request = MetadataRequest(owner="scorer")
        self.set_score_request(sample_weight=True)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._score(estimator, X, y, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        self._request.score.add_request(param="sample_weight", alias=sample_weight)
        return self

    def get_metadata_routing(self) -> Any:
        return self._request


def concordance_scorer(cause: Any = None, tau: float | None = None) -> Scorer:
    """Make a scorer for scikit-learn that gives Wolbers' concordance for a cause.

    Forests and competing-risks trees order the rows by the time that they lose to the cause by `tau`, and a
    `ClusteredSurvivalTree` by the relative risk of their leaves. Regression models order them by the linear
    predictor, except that a `FineGray` with `time_varying` uses their incidence at `tau`.

    Wolbers' censoring weights are not valid with entry times, so the concordance is then Harrell's, which
    takes no `tau`. A fold without a pair of rows to compare scores NaN, with a warning.

    Parameters
    ----------
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one, or if the estimator was
        fitted for one.
    tau : float, optional
        The last time at which an event makes a case. By default it is the horizon up to which enough of the
        fold's rows remain: their median follow-up, moved if necessary to be no later than the 90th percentile
        of their times and no earlier than their median event time.

    Returns
    -------
    callable
        A function `scorer(estimator, X, y, sample_weight=None)` for scikit-learn's `scoring=`, which returns
        the concordance. It takes a fitted estimator of this package, alone or inside a pipeline, a search
        or `RFE`, and leaves out rows that have no prediction.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> from sklearn.model_selection import cross_val_score
    >>> pbc = pst.datasets.load("pbc")
    >>> X, y = pbc[["age", "bili", "albumin"]], pst.Surv(pbc["time"], pbc["status"])
    >>> scorer = pst.metrics.concordance_scorer(cause=2, tau=1500)
    >>> cross_val_score(pst.FineGray(cause=2), X, y, scoring=scorer, cv=3).round(3)
    array([0.829, 0.812, 0.774])
    """
    return _Scorer(_concordance, cause=cause, tau=None if tau is None else read_time("tau", tau))


def brier_scorer(times: Any, cause: Any = None) -> Scorer:
    """Make a scorer for scikit-learn that gives minus the Brier score of the predicted incidence.

    Scikit-learn takes a higher score to be better, so the sign is reversed. The Brier score needs
    probabilities, which a `CoxModel(cause=...)` does not give when causes compete, so such a model is
    refused.

    The censoring weights ignore delayed entry, so the outcome may have no entry times. A scorer is not told
    the rows' strata, so a stratified estimator must have them in its formula.

    Parameters
    ----------
    times : float or array-like of shape (n_times,)
        One time gives the `brier_score` at that time. Several give the `integrated_brier_score`, which is its
        mean from the first of them to the last. They may not be past the end of a fold's follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one, or if the estimator was
        fitted for one.

    Returns
    -------
    callable
        A function `scorer(estimator, X, y, sample_weight=None)` for scikit-learn's `scoring=`, which returns
        minus the score. It takes a fitted estimator of this package, alone or inside a pipeline, a search
        or `RFE`, and leaves out rows that have no prediction.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> from sklearn.model_selection import cross_val_score
    >>> pbc = pst.datasets.load("pbc")
    >>> X, y = pbc[["age", "bili", "albumin"]], pst.Surv(pbc["time"], pbc["status"])
    >>> scorer = pst.metrics.brier_scorer(times=[500, 1000, 1500], cause=2)
    >>> cross_val_score(pst.FineGray(cause=2), X, y, scoring=scorer, cv=3).round(3)
    array([-0.107, -0.064, -0.088])
    """
    return _Scorer(_brier, times=times, cause=cause)


def auc_scorer(times: Any, cause: Any = None) -> Scorer:
    """Make a scorer for scikit-learn that gives the mean of the time-dependent AUC at some times.

    At each time, the rows are ordered by their predicted incidence. A `CoxModel` orders them by their
    cumulative hazard, so it can be scored even when causes compete. A fold without an event of the cause
    scores NaN, with a warning.

    The censoring weights ignore delayed entry, so the outcome may have no entry times. A scorer is not told
    the rows' strata, so a stratified estimator must have them in its formula.

    Parameters
    ----------
    times : float or array-like of shape (n_times,)
        The times at which `auc` is computed. They may not be past the end of a fold's follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one, or if the estimator was
        fitted for one.

    Returns
    -------
    callable
        A function `scorer(estimator, X, y, sample_weight=None)` for scikit-learn's `scoring=`, which returns
        the mean AUC. It takes a fitted estimator of this package, alone or inside a pipeline, a search or
        `RFE`, and leaves out rows that have no prediction.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> from sklearn.model_selection import cross_val_score
    >>> pbc = pst.datasets.load("pbc")
    >>> X, y = pbc[["age", "bili", "albumin"]], pst.Surv(pbc["time"], pbc["status"])
    >>> scorer = pst.metrics.auc_scorer(times=[1000, 1500], cause=2)
    >>> cross_val_score(pst.FineGray(cause=2), X, y, scoring=scorer, cv=3).round(3)
    array([0.862, 0.862, 0.816])
    """
    return _Scorer(_auc, times=times, cause=cause)


def _innermost(estimator: Any, X: Any, y: Any, cause: Any) -> tuple[FittedModel, Any, Surv, Any]:
    """Our model with the rows as it sees them. What wraps an estimator does not pass its methods on."""
    given = X
    while not isinstance(estimator, SurvivalEstimator):
        match estimator:
            case Pipeline():
                X, estimator = estimator[:-1].transform(X) if len(estimator) > 1 else X, estimator[-1]
            case RFE():
                X, estimator = estimator.transform(X), estimator.estimator_
            case BaseEstimator(best_estimator_=best):
                estimator = best
            case _:
                raise InputError(
                    f"This scorer takes a fitted pysurvtree estimator, not {type(estimator).__name__}."
                )
    model: FittedModel = estimator.model_
    y = model.schema.outcome(given, y)
    if y.coding == model.schema.coding:
        # The model has already taken codes 1 and 2 for censored and event, so they are no longer in doubt.
        y = Surv.from_codes(y.time, y.entry, y.status, replace(y.coding, assumes_one_event=False))
    return model, X, y, model.meant_cause(cause)


def _or_warning(score: float) -> float:
    if np.isnan(score):
        message = "This fold has no event of the cause to compare, so its score is NaN. Stratify the folds by status."
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    return score


def _known(risk: Floats, y: Surv, weights: Any) -> tuple[Surv, Floats, Floats | None]:
    """The outcome, predictions and weights of the rows that have predictions."""
    known = rows_with_predictions(risk, len(y))
    return (
        y[known],
        risk[known],
        None if weights is None else Observations.read(y, weights=weights).weight[known],
    )


def _concordance(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, cause: Any, tau: float | None
) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    if tau is not None and y.entry is not None:
        raise InputError("With entry times the concordance is Harrell's, which takes no tau.")
    risk = model.ranking(X, usual_horizon(y, sample_weight) if tau is None else tau, cause)
    y, risk, weights = _known(risk, y, sample_weight)
    tau = usual_horizon(y, weights) if tau is None else tau
    return _or_warning(CauseConcordances(y, weights, tau).of_cause(risk, y.cause_number(cause)))


def _brier(model: Any, X: Any, y: Any, sample_weight: Any = None, *, times: Any, cause: Any) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    y, risk, weights = _known(model.risk(X, times, cause), y, sample_weight)
    if np.size(times) == 1:
        return -float(brier_score(y, risk, times, cause, weights=weights)[0])
    return -integrated_brier_score(y, risk, times, cause, weights=weights)


def _auc(model: Any, X: Any, y: Any, sample_weight: Any = None, *, times: Any, cause: Any) -> float:
    model, X, y, cause = _innermost(model, X, y, cause)
    y, risk, weights = _known(model.ranking_at(X, times, cause), y, sample_weight)
    return _or_warning(float(auc(y, risk, times, cause, weights=weights).mean()))

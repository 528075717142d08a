"""Concordance, Brier score and AUC for one cause among competing ones."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.columns import require_same_order
from pysurvtree.data.incidence_array import IncidenceArray
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_time, read_times
from pysurvtree.errors import InputError, listing
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.pairs import Side, count_pairs, ranks, read_risk, share_concordant


def concordance(
    y: Any, risk: Any, cause: Any = None, tau: float | None = None, *, weights: Any = None
) -> float:
    """Estimate Wolbers' concordance of a risk score for one cause among competing ones.

    It is the weighted share of pairs in which the case has the higher score. Equal scores count one half. A
    case is a row i with an event of the cause by `tau`, and G is the Kaplan-Meier curve of censoring. The case
    is paired with each row k that

        is followed longer, or censored at tᵢ,    with the weight 1 / (G(tᵢ−) G(tᵢ)), or
        had a competing event by tᵢ,              with the weight 1 / (G(tᵢ−) G(tₖ−)).

    It equals `pec::cindex`, with two exceptions. A row censored exactly at `tau`, or at the last time, counts
    as followed past it. Two cases at the same time are never a pair, though `pec` pairs them if there is only
    one cause.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    risk : array-like of shape (n_rows,)
        Each row's risk score. A higher score predicts an earlier event.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one.
    tau : float, optional
        The last time at which an event makes a case. By default all events do.
    weights : array-like of shape (n_rows,), optional
        Case weights. They also weight the censoring curve.

    Returns
    -------
    float
        The concordance: 1 for a perfect order, and about 0.5 for a random one.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> round(pst.metrics.concordance(y, model.predict(others), cause=2, tau=2000), 3)
    0.794
    """
    outcome = CensoredOutcome(y, weights)
    horizon = np.inf if tau is None else read_time("tau", tau)
    return share_concordant(
        *wolbers_pairs(outcome, read_risk(risk, outcome.y, weights), outcome.y.cause_number(cause), horizon)
    )


def wolbers_pairs(
    outcome: CensoredOutcome, risk: Floats, cause: int, tau: float, group: Codes | None = None
) -> Floats:
    """The weight of the concordant pairs, and of all pairs; with `group`, of those within one."""
    rank = ranks(risk)
    followed, competing = (count_pairs(*sides, rank, group) for sides in wolbers_sides(outcome, cause, tau))
    return followed + competing


def wolbers_sides(outcome: CensoredOutcome, cause: int, tau: float) -> list[tuple[Side, Side]]:
    """A case is paired with those followed longer or censored at its time, and those with a competing event by then."""
    y, place, adjusted = outcome.y, outcome.place, outcome.weight * outcome.ipcw_before
    cases, competing = (
        np.flatnonzero((y.status == cause) & (y.time <= tau)),
        np.flatnonzero(y.event & (y.status != cause)),
    )
    followed = np.where(outcome.is_at_horizon(tau), outcome.ipcw_before, outcome.ipcw_at)
    return [
        (
            Side(cases, -2 * place[cases], (adjusted * followed)[cases]),
            Side(np.arange(len(y)), -2 * place - ~y.event, outcome.weight),
        ),
        (
            Side(cases, place[cases] + 1, adjusted[cases]),
            Side(competing, place[competing], adjusted[competing]),
        ),
    ]


def read_incidence(outcome: CensoredOutcome, cif: Any, n_times: int, cause: int) -> Floats:
    """Rows x times, from that or from the rows x causes x times of `predict_cif`."""
    require_same_order(cif, outcome.y)
    if isinstance(cif, IncidenceArray) and cif.causes:
        is_single = len(cif.causes) == len(outcome.y.causes) == 1
        cif = cif[:, 0 if is_single else cause_number(cif.causes, outcome.y.causes[cause - 1]) - 1]
    values = np.asarray(cif, dtype=float)
    n_rows = len(outcome.y)
    causes = outcome.y.causes
    if values.shape == (n_rows, len(causes), n_times):
        # An array has no labels, and named causes can be in another order here than in the model's data.
        if len(causes) > 1 and causes != tuple(range(1, len(causes) + 1)):
            raise InputError(
                f"cif does not say which of its causes is {causes[cause - 1]!r}. "
                "Pass that cause alone: cif[:, model.causes_.index(cause)]."
            )
        values = values[:, cause - 1]
    elif values.shape == (n_rows,) and n_times == 1:
        values = values[:, None]
    if values.shape != (n_rows, n_times):
        raise InputError(
            f"cif has the shape {values.shape}, but must be {n_rows} rows x {n_times} times, "
            f"or rows x {len(outcome.y.causes)} causes x times."
        )
    if np.isnan(values).any():
        raise InputError(f"cif is missing in rows {listing(np.flatnonzero(np.isnan(values).any(axis=1)))}.")
    return values


def require_probabilities(values: Floats) -> None:
    if values.min(initial=0) < -1e-9 or values.max(initial=0) > 1 + 1e-9:
        raise InputError("cif must hold probabilities from 0 to 1, as predict_cif returns.")


def brier_score(y: Any, cif: Any, times: Any, cause: Any = None, *, weights: Any = None) -> Floats:
    """Estimate the Brier score, the mean squared error of predicted incidence, at each time.

    With Nᵢ(t) = 1 if row i has had an event of the cause by t, and Fᵢ(t) its prediction,

        Brier(t) = mean of Wᵢ(t) (Nᵢ(t) − Fᵢ(t))².

    The weight W makes up for censoring, whose Kaplan-Meier curve is G. It is 1/G(tᵢ−) for a row with an event
    of any cause by t, 1/G(t−) for any other row followed up to t, and 0 for the rest.

    The score equals that of `riskRegression::Score`, except that a row censored exactly at t counts as free of
    events then, where `Score` gives it no weight.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    cif : array-like of shape (n_rows, n_times) or (n_rows, n_causes, n_times)
        The predicted incidence at `times`, as `predict_risk` or `predict_cif` returns it.
    times : float or array-like of shape (n_times,)
        The times of the predictions. They may not be past the end of follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one.
    weights : array-like of shape (n_rows,), optional
        Case weights. They also weight the censoring curve.

    Returns
    -------
    ndarray of shape (n_times,)
        The score at each time. Lower is better.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> times = [1000, 2000]
    >>> pst.metrics.brier_score(y, model.predict_risk(others, times), times, cause=2).round(3)
    array([0.13 , 0.148])
    """
    outcome = CensoredOutcome(y, weights)
    times, number = outcome.horizons(times), outcome.y.cause_number(cause)
    values = read_incidence(outcome, cif, len(times), number)
    require_probabilities(values)
    return squared_errors(outcome, values, times, number)


def squared_errors(outcome: CensoredOutcome, incidence: Floats, times: Floats, cause: int) -> Floats:
    y = outcome.y
    errors = [
        outcome.weights_at(time) @ (((y.status == cause) & (y.time <= time)) - predicted) ** 2
        for time, predicted in zip(times, incidence.T, strict=True)
    ]
    return np.asarray(np.array(errors, dtype=float) / float(outcome.weight.sum()))


def integrated_brier_score(y: Any, cif: Any, times: Any, cause: Any = None, *, weights: Any = None) -> float:
    """Average the Brier score from the first time to the last.

    Each value of `brier_score` holds until the next time, so for the times t₁ < … < tₘ

        IBS = Σ Brier(tₖ) (tₖ₊₁ − tₖ) / (tₘ − t₁), over k < m.

    `riskRegression::Score(summary = "ibs")` divides the same sum by tₘ, so the two agree if t₁ is 0, but for
    rows censored exactly at one of the times.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    cif : array-like of shape (n_rows, n_times) or (n_rows, n_causes, n_times)
        The predicted incidence at `times`, as `predict_risk` or `predict_cif` returns it.
    times : array-like of shape (n_times,)
        At least two times, ascending. They may not be past the end of follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one.
    weights : array-like of shape (n_rows,), optional
        Case weights. They also weight the censoring curve.

    Returns
    -------
    float
        The mean score. Lower is better.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> times = [0, 500, 1000, 1500, 2000]
    >>> cif = model.predict_risk(others, times)
    >>> round(pst.metrics.integrated_brier_score(y, cif, times, cause=2), 3)
    0.088
    """
    return mean_over_time(brier_score(y, cif, times, cause, weights=weights), read_times(times))


def mean_over_time(scores: Floats, times: Floats) -> float:
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError("An integral needs at least two times, in ascending order.")
    return float(scores[:-1] @ np.diff(times) / (times[-1] - times[0]))


def auc(y: Any, cif: Any, times: Any, cause: Any = None, *, weights: Any = None) -> Floats:
    """Estimate the time-dependent area under the ROC curve at each time.

    It is the chance that a case has a higher prediction than a control, with equal predictions counting one
    half. The cases at t are the rows with an event of the cause by t. The controls are those that are free of
    events at t, and those with a competing event by then. Rows have the censoring weights of `brier_score`.

    It equals the AUC of `riskRegression::Score`, except that a row censored exactly at t is a control.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    cif : array-like of shape (n_rows, n_times) or (n_rows, n_causes, n_times)
        The predicted incidence at `times`, as `predict_risk` or `predict_cif` returns it. Only the order of the
        rows at each time matters, so any risk scores will do.
    times : float or array-like of shape (n_times,)
        The times of the predictions. They may not be past the end of follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one.
    weights : array-like of shape (n_rows,), optional
        Case weights. They also weight the censoring curve.

    Returns
    -------
    ndarray of shape (n_times,)
        The area at each time. It is NaN at a time without cases or without controls.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> times = [1000, 2000]
    >>> pst.metrics.auc(y, model.predict_risk(others, times), times, cause=2).round(3)
    array([0.812, 0.846])
    """
    outcome = CensoredOutcome(y, weights)
    times, number = outcome.horizons(times), outcome.y.cause_number(cause)
    areas = np.full(len(times), np.nan)
    for index, predicted in enumerate(read_incidence(outcome, cif, len(times), number).T):
        weight = outcome.weights_at(times[index])
        is_case = (outcome.y.status == number) & (outcome.y.time <= times[index])
        rank = np.unique(predicted, return_inverse=True)[1]
        cases, controls = np.bincount(rank, weight * is_case), np.bincount(rank, weight * ~is_case)
        if cases.any() and controls.any():
            areas[index] = cases @ (np.cumsum(controls) - controls / 2) / (cases.sum() * controls.sum())
    return areas

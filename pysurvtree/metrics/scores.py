"""Concordance, Brier score and AUC for one cause among competing ones."""

import warnings
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.pairs import count_pairs, read_risk, share_concordant
from pysurvtree.nonparametric.steps import read_times


def concordance(
    y: Any, risk: Any, cause: Any = None, tau: float | None = None, *, weights: Any = None
) -> float:
    """Wolbers' concordance for the events of a cause up to `tau`, as `pec::cindex` computes it.

    `risk` has one value per row, and higher is worse.
    """
    outcome = CensoredOutcome(y, weights)
    horizon = np.inf if tau is None else settings.number("tau", tau, 0)
    return share_concordant(
        wolbers_pairs(outcome, read_risk(risk, len(outcome.y)), outcome.y.cause_number(cause), horizon)
    )


def wolbers_pairs(outcome: CensoredOutcome, risk: Floats, cause: int, tau: float = np.inf) -> Floats:
    """The weight of the concordant pairs, and of all pairs."""
    y, rank = outcome.y, outcome.rank
    is_case = (y.status == cause) & (y.time <= tau)
    competes = y.event & (y.status != cause)
    adjusted = outcome.weight * outcome.per_before
    # A case meets those followed longer or censored at its time, and those with a competing event by then.
    followed_longer = count_pairs(
        -2 * rank[is_case],
        risk[is_case],
        (adjusted * outcome.per_after)[is_case],
        -2 * rank - ~y.event,
        risk,
        outcome.weight,
    )
    return followed_longer + count_pairs(
        rank[is_case] + 1,
        risk[is_case],
        adjusted[is_case],
        rank[competes],
        risk[competes],
        adjusted[competes],
    )


def read_incidence(outcome: CensoredOutcome, cif: Any, n_times: int, cause: int) -> Floats:
    """Rows x times, from that or from the rows x causes x times of `predict_cif`."""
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
    """The censoring-weighted squared error of predicted incidence at each time, as `riskRegression::Score`."""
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
    """The mean of the Brier score from 0 to the last time, holding each value until the next time.

    As in `riskRegression::Score`, the score counts as 0 before the first time.
    """
    scores, times = brier_score(y, cif, times, cause, weights=weights), read_times(times)
    mean = mean_over_time(scores, times)
    if times[0] > np.diff(times).max() * (1 + 1e-9):
        message = (
            f"The Brier score counts as 0 from time 0 to {times[0]:g}, as in R. Start the times nearer 0."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=2)
    return mean


def mean_over_time(scores: Floats, times: Floats) -> float:
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError("An integral needs at least two times, in ascending order.")
    return float(scores[:-1] @ np.diff(times) / times[-1])


def auc(y: Any, cif: Any, times: Any, cause: Any = None, *, weights: Any = None) -> Floats:
    """At each time, the chance that a row with the event by then has a higher prediction than one without.

    Equals `riskRegression::Score`. NaN at a time that has no cases or no controls.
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

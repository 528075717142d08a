"""Cumulative incidence from one Cox model per cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.regression.cox import CoxModel, FittedCox
from pysurvtree.regression.incidence_integral import incidence_at, product_limit_at


def cause_specific_incidence(models: Sequence[CoxModel], X: Any, times: Any, strata: Any = None) -> Floats:
    """Predict the cumulative incidence of every cause from one Cox model per cause.

    A row can fail of a cause only if no other has struck first, so each incidence depends on all the
    cause-specific hazards. With Λⱼ the cumulative hazard of cause j, and S = exp(−Σ Λⱼ) the probability of no
    event,

        Fⱼ(t) = ∫ S(u) dΛⱼ(u), from 0 to t.

    Over each step of the curves, the hazards act as constant rates. The result then equals R's `survfit` of a
    multi-state `coxph`, if no event times are tied or `ties="breslow"`.

    If all the causes have the same predictors, `CauseSpecificCox` fits and combines them in one step.

    Parameters
    ----------
    models : sequence of CoxModel
        One fitted `CoxModel(cause=...)` for each cause of the outcome. They may have different predictors.
    X : pandas.DataFrame or array-like of shape (n_rows, n_features)
        The rows to predict for, with the predictors of all the models.
    times : float or array-like of shape (n_times,)
        The times to predict for. Durations are counted in days.
    strata : array-like of shape (n_rows,), optional
        Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from `X`.

    Returns
    -------
    IncidenceArray of shape (n_rows, n_causes, n_times)
        The cumulative incidence, with the causes in the order of the models. The array keeps their labels in
        `causes`, so the metrics can find a cause by its label. A row with a missing predictor is NaN.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> formula = "Surv(time, status) ~ age + log(bili)"
    >>> models = [pst.CoxModel(cause=cause).fit_formula(formula, pbc) for cause in (1, 2)]
    >>> incidence = pst.cause_specific_incidence(models, pbc[:3], times=[1000, 2000])
    >>> incidence.shape
    (3, 2, 2)
    >>> incidence[1].round(3).tolist()  # the second patient: transplant, then death
    [[0.005, 0.014], [0.093, 0.196]]
    """
    fits = _one_fit_per_cause(models)
    fits[0].warn_of_fixed_values()
    return combined_incidence(fits, X, read_times(times), strata)


def combined_incidence(
    fits: Sequence[FittedCox], X: Any, times: Floats, strata: Any, product_limit: bool = False
) -> Floats:
    integral = product_limit_at if product_limit else incidence_at
    risks = np.array([model.linear_predictor(X) for model in fits])
    require_room((risks.shape[1], len(fits), len(times)), FEWER_ROWS_OR_TIMES)
    if strata is not None and not any(model.schema.strata for model in fits):
        raise InputError("The models were fitted without strata, so they take no strata=.")
    numbers = [
        model.schema.stratum_numbers(X, strata if model.schema.strata else None, risks.shape[1])
        for model in fits
    ]
    combinations, combination_of_row = np.unique(np.array(numbers).T, axis=0, return_inverse=True)
    incidence = np.empty((risks.shape[1], len(fits), len(times)))
    order = np.argsort(combination_of_row.ravel(), kind="stable")
    ends = np.cumsum(np.bincount(combination_of_row.ravel()))
    for combination, members in zip(combinations, np.split(order, ends), strict=False):
        baselines = list(zip((model.survival_baseline for model in fits), combination, strict=True))
        grid = np.unique(np.concatenate([one.time[one.steps_of(number)] for one, number in baselines]))
        grid = grid[grid <= times.max(initial=0)]
        jumps = np.array([one.log_jumps(number, grid) for one, number in baselines])
        incidence[members] = integral(risks.T[members], jumps, np.searchsorted(grid, times, side="right"))
    incidence[np.isnan(risks).any(axis=0)] = np.nan
    causes = fits[0].schema.coding.causes
    return labelled(incidence, [causes[cause_number(causes, model.settings["cause"]) - 1] for model in fits])


def _one_fit_per_cause(models: Sequence[CoxModel]) -> list[FittedCox]:
    if not models or not all(
        isinstance(model, CoxModel) and model.__sklearn_is_fitted__() for model in models
    ):
        raise InputError("models must be a list of fitted CoxModel(cause=...), one for each cause.")
    fits = [model.model_ for model in models]
    causes = sorted(map(label, fits[0].causes))
    if sorted(label(model.settings["cause"]) for model in fits) != causes:
        raise InputError(
            f"Incidence depends on every cause's hazard. Give one CoxModel(cause=...) for each of {', '.join(causes)}."
        )
    return fits

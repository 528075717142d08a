"""Correlated failure times from the models A to E of Fan, Nunn and Su (2009)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.errors import InputError

MODELS = ("A", "B", "C", "D", "E")


def simulate_clustered_times(
    log_hazard: Floats, model: str = "A", *, dependence: float | None = None, random_state: Any = None
) -> Floats:
    """Draw correlated failure times with given hazards.

    With λ the exponential of a row's log hazard, the models are

        A    the hazard λ w, where the cluster's frailty w is gamma with mean 1
        B    the hazard λ w, where log w is normal with mean 0
        C    the earlier of a shared and an own exponential shock (Marshall-Olkin), with the marginal hazard λ
        D    a Gaussian copula of exponential times, with the marginal hazard λ
        E    the Weibull cumulative hazard 0.1 t^1.5 λ w, where w is as in A

    Parameters
    ----------
    log_hazard : ndarray of shape (n_clusters, cluster_size)
        Each row's log hazard.
    model : {"A", "B", "C", "D", "E"}, default "A"
        The kind of dependence within clusters.
    dependence : float, optional
        In A and E the variance of the frailty, and in B that of its logarithm, by default 1. In C the
        correlation of two times, and in D that of the normal variables, by default 0.65.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed. By default every call gives other data.

    Returns
    -------
    ndarray of shape (n_clusters, cluster_size)
        The failure times, without censoring.

    References
    ----------
    Fan, Nunn and Su (2009). Multivariate exponential survival trees and their application to tooth prognosis.
    *Computational Statistics and Data Analysis* 53.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> import numpy as np
    >>> times = pst.datasets.simulate_clustered_times(np.zeros((50_000, 2)), "C", dependence=0.5, random_state=1)
    >>> np.corrcoef(times.T).round(1)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    generator = np.random.default_rng(seed_sequence(random_state))
    return next(draw_times(log_hazard, model, dependence, generator))


def draw_times(
    log_hazard: Floats,
    model: str,
    dependence: float | None,
    generator: np.random.Generator,
    weibull: tuple[float, float] = (1.5, 0.1),
) -> Iterator[Floats]:
    """Set after set of times. In the frailty models they all share one frailty per cluster.

    `weibull` is the shape and rate of model E's baseline.
    """
    settings.one_of("model", model, MODELS)
    rate, (weibull_shape, weibull_rate) = np.exp(log_hazard), weibull
    shared = (len(rate), 1)
    if model in "CD":
        correlation = settings.probability("dependence", 0.65 if dependence is None else dependence)
    else:
        variance = settings.number("dependence", 1.0 if dependence is None else dependence, 0)
        if model == "B":
            rate = rate * generator.lognormal(0, np.sqrt(variance), shared)
        elif variance > 0:
            rate = rate * generator.gamma(1 / variance, variance, shared)
    while True:
        if model == "D":
            common, own = generator.normal(size=shared), generator.normal(size=rate.shape)
            yield -special.log_ndtr(np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own) / rate
        elif model == "C":
            # Two times correlate by the shared shock's part of all three shocks' rates.
            shared_rate = 2 * correlation / (1 + correlation)
            common, own = generator.exponential(size=shared), generator.exponential(size=rate.shape)
            yield np.minimum(common / shared_rate, own / (1 - shared_rate)) / rate
        else:
            times = generator.exponential(size=rate.shape) / rate
            yield (times / weibull_rate) ** (1 / weibull_shape) if model == "E" else times


def simulate_clustered(
    model: str = "A",
    n_clusters: int = 200,
    cluster_size: int = 4,
    *,
    coefficients: tuple[float, ...] = (2, 1, 0, 0),
    cuts: float | tuple[float, ...] = 0.5,
    intercept: float = -1,
    n_values: int = 10,
    censoring: float | str | None = "same",
    event_share: float | None = None,
    dependence: float | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Simulate clustered failure times whose hazard follows a tree.

    A row's log hazard is

        intercept + Σ coefficients[k] × (1 if predictor k ≤ cuts[k], else 0),

    and its time is drawn as in `simulate_clustered_times`. The predictors x1, x3 and so on are constant within
    clusters, and the others vary within them. The default effects give the four-leaf models A′ to E′ of Fan,
    Nunn and Su.

    Parameters
    ----------
    model : {"A", "B", "C", "D", "E"}, default "A"
        The dependence within clusters: gamma frailty (A), log-normal frailty (B), Marshall-Olkin (C), Gaussian
        copula (D), or gamma frailty with a Weibull baseline (E).
    n_clusters : int, default 200
        The number of clusters.
    cluster_size : int, default 4
        The number of rows in each cluster.
    coefficients : tuple of float, default (2, 1, 0, 0)
        The log hazard ratios. There is one predictor for each.
    cuts : float or tuple of float, default 0.5
        The threshold of all predictors, or of each.
    intercept : float, default -1
        The log hazard of a row that is above every threshold.
    n_values : int, default 10
        The predictors are uniform on this many equally spaced values, from 1 / `n_values` to 1.
    censoring : float or "same" or None, default "same"
        With "same", the censoring times are a second draw from the model, with the same frailties. A number is
        the mean of independent exponential censoring times. With None nothing is censored.
    event_share : float, optional
        In place of `censoring`, the share of rows that is expected to fail. The mean of exponential censoring
        times is chosen to give it.
    dependence : float, optional
        In A and E the variance of the frailty, and in B that of its logarithm, by default 1. In C the
        correlation of two times, and in D that of the normal variables, by default 0.65.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed. By default every call gives other data.

    Returns
    -------
    pandas.DataFrame
        The columns `id` (the cluster), `time`, `status` (1 for a failure and 0 for censored), `x1`, `x2` and so
        on.

    References
    ----------
    Fan, Nunn and Su (2009). Multivariate exponential survival trees and their application to tooth prognosis.
    *Computational Statistics and Data Analysis* 53.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> data = pst.datasets.simulate_clustered("A", n_clusters=100, random_state=1)
    >>> len(data), list(data)
    (400, ['id', 'time', 'status', 'x1', 'x2', 'x3', 'x4'])
    """
    generator = np.random.default_rng(seed_sequence(random_state))
    shape = (
        settings.whole_number("n_clusters", n_clusters, 1),
        settings.whole_number("cluster_size", cluster_size, 1),
    )
    steps = settings.whole_number("n_values", n_values, 1)
    if np.ndim(cuts) and np.shape(cuts) != np.shape(coefficients):
        raise InputError("cuts must be one number, or one for each coefficient.")
    predictors = {}
    log_hazard = np.full(shape, float(intercept))
    for index, (coefficient, cut) in enumerate(
        zip(coefficients, np.broadcast_to(cuts, len(coefficients)), strict=True)
    ):
        values = generator.integers(1, steps + 1, shape if index % 2 else (n_clusters, 1)) / steps
        predictors[f"x{index + 1}"] = np.broadcast_to(values, shape).ravel()
        log_hazard += coefficient * (values <= cut)
    draws = draw_times(log_hazard, model, dependence, generator)
    failure = next(draws)
    if event_share is not None:
        settings.refuse_unused("censoring", censoring, "same", "beside event_share")
        censoring = _censoring_mean(failure, settings.probability("event_share", event_share))
    if censoring == "same":
        end = next(draws)
    elif censoring is None:
        end = np.full(shape, np.inf)
    else:
        end = generator.exponential(settings.number("censoring", censoring, 0), shape)
    outcome = {"time": np.minimum(failure, end).ravel(), "status": (failure <= end).astype(int).ravel()}
    return pd.DataFrame(
        {"id": np.repeat(np.arange(1, n_clusters + 1), cluster_size), **outcome, **predictors}
    )


def _censoring_mean(failure: Floats, event_share: float) -> float:
    def excess(log_mean: float) -> float:
        return float(np.exp(-failure / np.exp(log_mean)).mean() - event_share)

    return float(np.exp(optimize.brentq(excess, -100, 100)))

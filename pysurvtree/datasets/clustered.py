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
    """Failure times for a matrix of log hazards, clusters x rows.

    A has a gamma frailty and B a log-normal one; E is A with a Weibull baseline. For these,
    `dependence` is the variance of the frailty (for B, of its logarithm), 1 by default. C takes the
    earlier of a shared and an own exponential shock, and D is a Gaussian copula; for these it is the
    correlation, 0.65 by default.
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
    """A data frame with `id`, `time`, `status` and predictors `x1`, `x2`, and so on.

    The log hazard is `intercept` plus each coefficient whose predictor is at most its cut. Predictors
    are uniform on `n_values` points up to 1, and the odd ones are constant within clusters. The
    defaults give the four-leaf models A' to E'.

    `censoring` is "same" for times from the same model with the same frailties, the mean of independent
    exponential times, or None.
    `event_share` instead sets that mean so that this share of rows fails.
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

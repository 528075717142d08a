"""MST's `rmultime`."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.datasets.clustered import draw_times
from pysurvtree.errors import InputError
from pysurvtree.r.named.conventions import Result, as_seed, refuse_others

_MODELS = {
    "gamma.frailty": "A",
    "log.normal.frailty": "B",
    "marginal.nonabsolutely.continuous": "C",
    "marginal.multivariate.exponential": "D",
    "nonPH.weibull": "E",
}


def rmultime(
    N: int = 100,
    K: int = 4,
    beta: Any = (-1, 2, 1, 0, 0),
    cutoff: Any = (0.5, 0.5, 0, 0),
    digits: int = 1,
    icensor: float = 1,
    model: str = "gamma.frailty",
    v: float = 1,
    rho: float = 0.65,
    a: float = 1.5,
    lambda_: float = 0.1,
    seed: int | None = None,
    **others: Any,
) -> Result:
    """`dat`: N clusters of K failure times. `beta` is the intercept and then a coefficient per `cutoff`."""
    lambda_ = others.pop("lambda", lambda_)
    refuse_others("rmultime", others, rmultime.__annotations__)
    letter, generator = (
        _MODELS[settings.one_of("model", model, _MODELS)],
        np.random.default_rng(as_seed(seed)),
    )
    shape = settings.whole_number("N", N, 1), settings.whole_number("K", K, 1)
    beta, cutoff = np.atleast_1d(beta).astype(float), np.atleast_1d(cutoff).astype(float)
    if len(beta) != len(cutoff) + 1:
        raise InputError("beta needs the intercept, and then one coefficient for each cutoff.")
    predictors, log_hazard = {}, np.full(shape, beta[0])
    for index, (coefficient, cut) in enumerate(zip(beta[1:], cutoff, strict=True)):
        values = generator.random(shape if index % 2 else (N, 1)).round(
            settings.whole_number("digits", digits, 0)
        )
        predictors[f"x{index + 1}"] = np.broadcast_to(values, shape).ravel()
        log_hazard += coefficient * (values <= cut if 0 < cut < 1 else values)
    weibull = settings.number("a", a, 1e-6), settings.number("lambda", lambda_, 1e-300)
    draws = draw_times(log_hazard, letter, rho if letter in "CD" else v, generator, weibull)
    failure = next(draws).ravel()
    end = next(draws).ravel() * icensor if settings.number("icensor", icensor, 0) else np.inf
    places = {"id": np.repeat(np.arange(1, N + 1), K), "rep": np.tile(np.arange(1, K + 1), N)}
    outcome = {"time": np.minimum(failure, end), "status": (failure <= end).astype(int)}
    return Result({"dat": pd.DataFrame(places | outcome | predictors), "model": model})

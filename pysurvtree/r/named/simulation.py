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
    """Simulate clustered failure times, with the arguments and defaults of `MST::rmultime`.

    The predictors are uniform between 0 and 1. The first, third and so on are constant within a cluster, and
    the others vary within it. A row's log hazard η is the intercept plus a term for each predictor. The
    random numbers differ from R's.

    Parameters
    ----------
    N : int, default 100
        The number of clusters.
    K : int, default 4
        The number of rows in each cluster.
    beta : array-like of shape (n_features + 1,), default (-1, 2, 1, 0, 0)
        The intercept, and then a coefficient for each value of `cutoff`.
    cutoff : array-like of shape (n_features,), default (0.5, 0.5, 0, 0)
        A value for each predictor x. If it lies strictly between 0 and 1, the coefficient multiplies the
        indicator of x ≤ cutoff. Otherwise it multiplies x itself.
    digits : int, default 1
        The number of decimals to which the predictors are rounded.
    icensor : float, default 1
        The censoring times are a second draw from the same model, multiplied by this number. So 1 censors
        about half of the rows, and larger values censor fewer. With 0, no row is censored.
    model : str, default "gamma.frailty"
        The distribution of a cluster's times:

        - "gamma.frailty", the hazard w exp(η), where the cluster's frailty w is gamma with mean 1.
        - "log.normal.frailty", the same hazard, where log w is normal with mean 0.
        - "marginal.multivariate.exponential", a Gaussian copula of exponential times with the hazard exp(η).
        - "marginal.nonabsolutely.continuous", Marshall and Olkin's model with the marginal hazard exp(η), in
          which a shared shock can make times equal.
        - "nonPH.weibull", the cumulative hazard λ t^a w exp(η), where w is gamma with mean 1.
    v : float, default 1
        The variance of a gamma frailty, or of the logarithm of a log-normal one.
    rho : float, default 0.65
        The correlation in the two marginal models: of the normal variables in the copula, and of two times in
        Marshall and Olkin's model.
    a : float, default 1.5
        The shape a of the Weibull model.
    lambda_ : float, default 0.1
        The factor λ of the Weibull model. R calls it `lambda`, which is a reserved word in Python.
    seed : int, optional
        The seed of the random numbers. Its sign is ignored. By default every call gives other data.
    **others : dict, optional
        Only `lambda` is accepted, as R's name for `lambda_`.

    Returns
    -------
    Result
        Its field `dat` is a data frame of N × K rows. The columns are the cluster `id`, the row's number
        `rep` within it, `time`, `status` (1 for an event, 0 if censored), and the predictors `x1`, `x2` and
        so on. `result["model"]` is the name of the model.

    References
    ----------
    Fan, Nunn and Su (2009). Multivariate exponential survival trees and their application to tooth prognosis.
    *Computational Statistics and Data Analysis* 53.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pst.r.rmultime(N=2, K=2, seed=1).dat.round(2)
       id  rep  time  status   x1   x2   x3   x4
    0   1    1  0.12       1  0.5  0.1  0.8  0.5
    1   1    2  1.10       0  0.5  0.9  0.8  0.0
    2   2    1  0.08       1  1.0  0.3  0.4  0.8
    3   2    2  0.55       1  1.0  0.4  0.4  0.5
    """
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

"""Errors for a frailty model that has few clusters, or rows that are not independent given their cluster's frailty."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.small_samples import AdjustedErrors, working_model

# If the predictors tell all the clusters apart, no degrees of freedom are left for the frailty's variance.
# This floor keeps the errors finite.
_LEAST_DF = 0.5


def frailty_errors(
    rows: Observations,
    scaled: Scaled,
    covariance: Floats,
    influences: Callable[[], tuple[Floats, Floats]],
    expected: Floats,
    frailty: Floats,
    variance: float,
    is_estimated: bool = True,
) -> AdjustedErrors | None:
    """Return adjusted standard errors, or None if the model's own `covariance` needs no adjustment.

    `expected` is each row's expected events at a frailty of 1.
    """
    n_clusters, cluster = effective_clusters(rows), np.unique(rows.cluster, return_inverse=True)[1]
    variances, df, reasons = np.diag(covariance), np.full(len(covariance), np.inf), []
    if not len(covariance):
        return None
    if rows.has_sampling_weights or rows.recurs_within_clusters:
        variances = _sandwich(rows, *influences(), frailty, variance)
        reasons += ["sampling weights"] * rows.has_sampling_weights
        reasons += ["recurrences in the same subject"] * rows.recurs_within_clusters
    if n_clusters < ENOUGH_FOR_LIMITS and is_estimated:
        basis, contrasts, weight = working_model(rows, scaled, expected)
        totals = np.bincount(cluster, weight).astype(float)
        sums = sparse.csr_array((np.sqrt(weight), (cluster, np.arange(len(rows))))) @ basis
        inflation, df = _between_clusters(sums[totals > 0], totals[totals > 0], contrasts, variance)
        variances = variances * inflation
        reasons.append(f"a frailty variance from only {n_clusters:.3g} effective clusters")
    if not reasons:
        return None
    ending = "." if np.isinf(df).all() else ", with Student's t on df."
    note = f"The model's own errors do not allow for {' or '.join(reasons)}. adjusted_se does{ending}"
    return AdjustedErrors(np.sqrt(variances), df, note)


def _sandwich(
    rows: Observations, influence: Floats, shift: Floats, frailty: Floats, variance: float
) -> Floats:
    """The coefficients' variances, from the likelihood in which each cluster's log frailty is a penalised parameter.

    `influence` is coefficients x rows. `shift` is coefficients x clusters, the inverse information between the two.
    With many clusters, the clusters are the sandwich's independent units. With few, the rows or subjects are, and
    the variation of the frailties is taken from the model.
    """
    cluster, precision = np.unique(rows.cluster, return_inverse=True)[1], 1 / variance if variance else 0.0
    if effective_clusters(rows) >= ENOUGH_FOR_LIMITS:
        sums = np.array([np.bincount(cluster, one) for one in influence]) - shift * (frailty - 1) * precision
        return np.asarray((sums**2).sum(axis=1))
    units = rows.histories.subject if rows.histories and rows.recurs_within_clusters else np.arange(len(rows))
    sums = np.array([np.bincount(units, one) for one in influence])
    return np.asarray((sums**2).sum(axis=1) + shift**2 @ frailty * precision)


def _between_clusters(
    sums: Floats, totals: Floats, contrasts: Floats, variance: float
) -> tuple[Floats, Floats]:
    """Each variance's factor and degrees of freedom, as in a linear model with a random effect.

    The part of a variance that comes from comparing clusters is that of a regression on their n means with p
    coefficients. Maximum likelihood makes it too small by (n - p) / n, and it has n - p degrees of freedom.
    """
    shrinkage = 1 / (1 + variance * totals)
    between = (sums.T * (shrinkage / totals)) @ sums
    covariance = np.linalg.inv(np.eye(sums.shape[1]) - (sums.T / totals) @ sums + between)
    directions = contrasts @ covariance
    share = ((directions @ between) * directions).sum(axis=1) / (directions * contrasts).sum(axis=1)
    n_means = (shrinkage @ totals) ** 2 / (shrinkage**2 @ totals**2)
    residual_df = max(n_means - np.trace(covariance @ between), _LEAST_DF)
    inflated = share * n_means / residual_df
    factor = 1 - share + inflated
    return factor, 1 / np.maximum((inflated / factor) ** 2 / residual_df, 1 / totals.sum())

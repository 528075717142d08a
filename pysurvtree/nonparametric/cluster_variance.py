"""The infinitesimal jackknife of a curve, without a table of clusters by times; and the limits that go with it."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.nonparametric.risk_table import RiskTable


def cluster_covariances(
    rows: Observations, table: RiskTable, processes: Sequence[tuple[Floats, Floats]]
) -> Floats:
    """Processes x processes x steps: the sums over clusters of the products of their influences.

    A process is given by each row's jump when it fails, and by what a row at risk is expected to add at each step.
    A cluster's influence is then F - R * A(t), where A is the running sum of the latter. F and R change only when one
    of its rows enters or leaves, so the sums of their products over clusters give the covariances.
    """
    ever = (table.first < table.stop) & (rows.weight > 0)
    weight, first, stop = rows.weight[ever], table.first[ever], table.stop[ever]
    running = np.array([np.append(0.0, np.cumsum(expected)) for _, expected in processes])
    steps = np.concatenate([first, stop - 1])
    order = np.argsort(steps, kind="stable")
    fixed = [
        np.concatenate([weight * sums[first], weight * (jump[ever] - sums[stop])])
        for (jump, _), sums in zip(processes, running, strict=True)
    ]
    changes = np.column_stack([*fixed, np.concatenate([weight, -weight])])[order]
    after = pd.DataFrame(changes).groupby(np.tile(rows.cluster[ever], 2)[order]).cumsum().to_numpy()
    before = after - changes

    def total(one: int, other: int) -> Floats:
        change = after[:, one] * after[:, other] - before[:, one] * before[:, other]
        return np.cumsum(np.bincount(steps[order], change, table.n_steps), dtype=float)

    weight_column = len(processes)
    sums, of_weights = running[:, 1:], total(weight_column, weight_column)
    with_weights = [total(index, weight_column) for index in range(len(processes))]
    covariances = np.empty((len(processes), len(processes), table.n_steps))
    for one, other in combinations_with_replacement(range(len(processes)), 2):
        covariances[one, other] = covariances[other, one] = (
            total(one, other)
            - sums[one] * with_weights[other]
            - sums[other] * with_weights[one]
            + sums[one] * sums[other] * of_weights
        )
    return covariances


def robust_variance(rows: Observations, table: RiskTable, per_event: Floats) -> Floats:
    """Of a running sum to which each event adds its step's `per_event`."""
    expected = per_event * np.divide(table.events, table.at_risk)
    variance = cluster_covariances(rows, table, [(table.at_failure(per_event), expected)])[0, 0]
    return np.asarray(np.maximum(variance, 0.0))


def few_clusters(rows: Observations) -> float:
    """The effective number of clusters behind a robust variance, or infinity if there are enough."""
    n_clusters = (
        effective_clusters(rows, np.ones(len(rows), np.bool_)) if rows.needs_robust_errors else np.inf
    )
    return n_clusters if n_clusters < ENOUGH_FOR_LIMITS else np.inf


def critical_value(level: float, n_clusters: float) -> float:
    """How many errors a limit lies from the estimate. With few clusters, it is as for the mean of that many values."""
    if np.isinf(n_clusters):
        return float(special.ndtri((1 + level) / 2))
    if n_clusters < 1.5:
        return np.nan
    return float(special.stdtrit(n_clusters - 1, (1 + level) / 2) * np.sqrt(n_clusters / (n_clusters - 1)))


def two_sided_p_value(difference: Floats, error: Floats, n_clusters: float) -> Floats:
    """The test that goes with `critical_value`. NaN without an error."""
    z = np.abs(difference) / np.where(error > 0, error, np.nan)
    if np.isinf(n_clusters):
        return np.asarray(2 * special.ndtr(-z))
    df = n_clusters - 1 if n_clusters >= 1.5 else np.nan
    return np.asarray(2 * special.stdtr(df, -z * np.sqrt(df / n_clusters)))


def pointwise_limits(estimate: Floats, margin: Floats, scale: str) -> tuple[Floats, Floats]:
    """Limits that are symmetric on the "plain", "log" or "log-log" scale. `margin` is that of the plain ones."""
    if scale == "plain":
        return estimate - margin, estimate + margin
    if scale == "log":
        return estimate * np.exp(-margin / estimate), estimate * np.exp(np.minimum(margin / estimate, 700))
    power = np.exp(np.minimum(margin / estimate / -np.log(np.where(estimate < 1, estimate, np.nan)), 50))
    return estimate**power, estimate ** (1 / power)


def few_clusters_note(n_clusters: Sequence[float]) -> str:
    """A line for a summary, if any curve needs it."""
    if np.isinf(n_clusters).all():
        return ""
    return f"\nLimits: wider than R's, by Student's t, since a curve has only {min(n_clusters):.3g} effective clusters"

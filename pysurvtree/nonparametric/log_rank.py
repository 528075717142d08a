"""The log-rank test, for independent or for clustered rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.chi_square import ChiSquareTest, Comparison, quadratic_form
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_A_TEST, effective_clusters
from pysurvtree.nonparametric.few_events import NullModel, among_groups
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.kaplan_meier import read_groups
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance
from pysurvtree.nonparametric.sampling_weights import rescaled

MOST_GROUPS = 200
_CLUSTERS_PER_DF = 5


def logrank_test(
    y: Any,
    group: Any,
    cluster: Any = None,
    strata: Any = None,
    *,
    weights: Any = None,
    ties: str | None = None,
) -> ChiSquareTest:
    """Test whether groups have the same survival, by the log-rank test.

    The statistic is U′V⁻U, where U holds the groups' observed less their expected events. For independent rows
    V is the hypergeometric covariance, and the test equals `survival::survdiff(y ~ group)`. With clusters V is
    the sum of squares and products of the clusters' score residuals, and the test equals the robust score test
    of `survival::coxph(y ~ factor(group) + cluster(id))`. Fractional weights also give the robust test; without
    clusters, each row then counts as a cluster.

    With few clusters or few expected events R's test does not keep its level or its power, so the result is
    corrected. Its `correction` then gives the reason, and `uncorrected` has R's result.

    Parameters
    ----------
    y : Surv
        The outcome, with one kind of event. It may have entry times.
    group : array-like of shape (n_rows,) or data frame
        Each row's group. There must be 2 to 200 groups.
        With several columns, each combination that occurs is a group.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster.
    strata : array-like of shape (n_rows,), optional
        Each row's stratum. Groups are compared within strata.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, of
        which only the ratios matter.
    ties : str, optional
        The rule for tied events in the robust test: "efron", which None stands for, or "breslow". The ordinary
        test takes none.

    Returns
    -------
    ChiSquareTest
        The test, with a table of each group's observed and expected events.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> y = pst.Surv(eyes["futime"], eyes["status"])
    >>> test = pst.logrank_test(y, eyes["trt"], cluster=eyes["id"])
    >>> round(test.statistic, 2), test.df
    (26.34, 1)
    >>> test.table.round(1)
             n  observed  expected
    group
    0      197     101.0      71.8
    1      197      54.0      83.2
    """
    if ties not in (None, "efron", "breslow"):
        raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    given = Observations.read(y, cluster, strata, weights)
    if ties is not None and not given.needs_robust_errors:
        raise InputError("ties applies to the cluster-robust test only. Pass cluster=, or leave ties out.")
    given.y.require_one_event_type()
    given.require_events()
    rows, codes, levels = grouped_rows(given, group)
    table = RiskTable(rows)
    rows.warn_of_unnamed_subjects()
    result = compare_survival(rows, codes, ties != "breslow", rows.needs_robust_errors)
    kind = "Cluster-robust" if rows.is_clustered else "Robust"
    tie_rule = (ties or "efron") if rows.needs_robust_errors else None
    method = f"{kind} log-rank test ({tie_rule.title()} ties)" if tie_rule else "Log-rank test"
    if result.uncorrected.df == 0:
        raise InputError(
            "The groups are never at risk together at an event time, so they cannot be compared. "
            "Check that they differ within strata."
        )
    summary = pd.DataFrame(
        {
            "n": np.bincount(codes),
            "observed": np.bincount(codes, rows.weight * rows.y.event),
            "expected": np.bincount(codes, rows.weight * table.expected_events()),
        },
        index=pd.Index(levels, name="group"),
    )
    counts = Counts.of(rows, with_weight_zero=len(given) - len(rows))
    return ChiSquareTest(method, result, summary, counts, tie_rule)


def grouped_rows(given: Observations, group: Any) -> tuple[Observations, Codes, list[Any]]:
    """The rows of positive weight, their group numbers and the groups' labels, for a test."""
    codes, levels = read_groups(given, group)
    used, codes_of_used = np.unique(codes[given.weight > 0], return_inverse=True)
    if not 2 <= len(used) <= MOST_GROUPS:
        raise InputError(
            f"The test compares 2 to {MOST_GROUPS} groups, but the group column has {len(used):,}."
        )
    return given.take(given.weight > 0), codes_of_used.astype(np.int32), [levels[code] for code in used]


def compare_survival(rows: Observations, group: Codes, efron: bool, robust: bool) -> Comparison:
    """The log-rank test for rows of positive weight, with whichever correction they need. Groups are from 0."""
    table = RiskTable(rows)
    score, covariance, negligible = (
        _robust_scores(table, rows, group, efron) if robust else _plain_scores(table, group)
    )
    plain = Comparison.of(*quadratic_form(score, covariance, negligible))

    def compare(within: Observations) -> Comparison:
        return compare_survival(within, group, efron, within.needs_robust_errors)

    null = NullModel(rows, rows.y.event, table.expected_events())
    return within_few_clusters(plain, rows, group, compare) or among_groups(
        plain, score, covariance, null, group, robust
    )


def within_few_clusters(
    plain: Comparison, rows: Observations, group: Codes, compare: Callable[[Observations], Comparison]
) -> Comparison | None:
    """The comparison within clusters, if they are too few for a robust variance and most of it lies within them.

    A robust score statistic cannot exceed the number of clusters. Between whole clusters, that is as it should be.
    """
    if not rows.is_clustered or (rows.histories and rows.histories.are_clusters):
        return None
    if effective_clusters(rows) >= max(ENOUGH_FOR_A_TEST, _CLUSTERS_PER_DF * group.max()):
        return None
    # Where a cluster holds several subjects whose events recur, they are the units that remain.
    subjects = rows.histories._replace(are_clusters=True) if rows.histories and rows.has_recurrences else None
    crossed = rows.cluster.astype(np.int64) * (rows.stratum.max() + 1) + rows.stratum
    within = replace(
        rows,
        stratum=np.unique(crossed, return_inverse=True)[1].astype(np.int32),
        cluster=(subjects.subject if subjects else np.arange(len(rows))).astype(np.int32),
        is_clustered=subjects is not None,
        histories=subjects,
    )
    kept, whole = (
        np.trace(_plain_scores(RiskTable(rescaled(one, one.y.event)), group)[1]) for one in (within, rows)
    )
    if not kept > whole / 2 or (found := compare(within)).df < min(plain.df, group.max()):
        return None
    why = "the clusters are too few for a robust variance, so the groups are compared within them"
    return plain.corrected(found.statistic, found.df, found.chi_square, why, found.correction)


def _plain_scores(table: RiskTable, group: Codes) -> tuple[Floats, Floats, float]:
    """The scores of all groups but the last, their covariance, and what counts as no variance."""
    at_risk, events = table.at_risk, table.events
    share = (
        np.array([table.sum_at_risk(table.weight * (group == index)) for index in range(group.max())])
        / at_risk
    )
    score = np.bincount(group, table.weight * table.fails)[:-1] - share @ events
    variance = count_variance(events, at_risk)
    return score, np.diag(share @ variance) - (share * variance) @ share.T, 1e-11 * variance.sum()


def _robust_scores(
    table: RiskTable, rows: Observations, group: Codes, efron: bool
) -> tuple[Floats, Floats, float]:
    fit = HazardFit(table, table.tie_parts(efron), np.zeros(len(rows)))
    residuals = (fit.score_residuals((group == index).astype(float)) for index in range(group.max()))
    sums = np.array(
        [np.bincount(rows.cluster, rows.weight * residual) for residual in residuals], dtype=float
    )
    return sums.sum(axis=1), sums @ sums.T, 1e-22 * np.sum(rows.weight**2)

"""Gray's test of equal cumulative incidence."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data import settings
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.surv import cause_numbers
from pysurvtree.errors import InputError, listing
from pysurvtree.kernels.criteria.composite_gray import composite_gray
from pysurvtree.kernels.growing.rescore import split_statistic
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.nonparametric.chi_square import ChiSquareTest, Comparison, quadratic_form
from pysurvtree.nonparametric.few_events import NullModel, among_groups, claims_evidence
from pysurvtree.nonparametric.gray_scores import stratum_scores
from pysurvtree.nonparametric.log_rank import grouped_rows, within_few_clusters
from pysurvtree.nonparametric.sampling_weights import rescaled
from pysurvtree.nonparametric.subdistribution import expected_incidence


class NotComparableError(InputError):
    """The rows hold no information on a difference between the groups."""


def gray_test(
    y: Any,
    group: Any,
    cause: Any = None,
    rho: float = 0.0,
    *,
    cluster: Any = None,
    strata: Any = None,
    weights: Any = None,
) -> ChiSquareTest:
    """Test whether groups have the same cumulative incidence of a cause, by Gray's test.

    The test compares the groups' subdistribution hazards, with the weight (1 − F(t−))^ρ at time t, where F is
    the pooled incidence. It equals `cmprsk::cuminc(time, status, group, strata, rho)$Tests`. With a list of
    causes and two groups it is the composite test, which combines the causes' scores on as many degrees of
    freedom as there are causes.

    With clusters or fractional weights the statistic is divided by their design effect. It is also corrected
    for few clusters or few expected events. The result's `correction` then gives the reason, and `uncorrected`
    has the test without any correction.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    group : array-like of shape (n_rows,) or data frame
        Each row's group. There must be 2 to 200 groups.
        With several columns, each combination that occurs is a group.
    cause : label or list of labels, optional
        The cause, or the causes of the composite test. It may be left out if there is only one.
    rho : float, default 0.0
        The power ρ in the weight. A positive value stresses early differences.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster.
    strata : array-like of shape (n_rows,), optional
        Each row's stratum. Groups are compared within strata.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, of
        which only the ratios matter.

    Returns
    -------
    ChiSquareTest
        The test, with a table of each group's events.

    References
    ----------
    Gray (1988), *Annals of Statistics* 16.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> y = pst.Surv(pbc["time"], pbc["status"])
    >>> test = pst.gray_test(y, pbc["sex"], cause=2)
    >>> round(test.statistic, 2), round(test.p_value, 3)
    (2.53, 0.111)
    >>> pst.gray_test(y, pbc["sex"], cause=[1, 2]).df
    2
    """
    given = Observations.read(y, cluster, strata, weights)
    if given.y.entry is not None:
        raise InputError("Gray's test does not take entry times.")
    given.y.require_clear_causes()
    causes, rho = cause_numbers(given.y.causes, cause), settings.number("rho", rho)
    rows, codes, levels = grouped_rows(given, group)
    given.require_clusters()
    if len(causes) > 1 and len(levels) > 2:
        raise InputError(f"The composite test of several causes compares 2 groups, not {len(levels)}.")
    result = compare_incidence(rows, codes, causes, rho)
    events = np.bincount(codes, rows.weight * np.isin(rows.y.status, causes))
    if result.uncorrected.df == 0 or not np.isin(causes, rows.y.status).all():
        raise NotComparableError(
            "The groups are never at risk together at an event of each cause, so they cannot be compared."
        )
    labels = tuple(given.y.causes[number - 1] for number in causes)
    kind = "Gray's test for cause" if len(causes) == 1 else "Composite test for causes"
    return ChiSquareTest(
        f"{kind} {listing(labels)}, rho = {rho:g}",
        result,
        pd.DataFrame({"n": np.bincount(codes), "events": events}, index=pd.Index(levels, name="group")),
        Counts.of(rows, with_weight_zero=len(given) - len(rows)),
        causes=labels,
        rho=rho,
    )


def compare_incidence(rows: Observations, group: Codes, causes: list[int], rho: float) -> Comparison:
    """Gray's or the composite test for rows of positive weight, with whichever correction they need."""
    rows = rescaled(rows, rows.y.event)
    fails = np.isin(rows.y.status, causes)
    null = NullModel(rows, fails, expected_incidence(rows, fails))
    if len(causes) == 1:
        score, covariance = _scores(rows, group, causes[0], rho)
        plain = Comparison.of(*quadratic_form(score, covariance, 1e-14 * rows.weight.mean()))
    else:
        plain = Comparison.of(_composite_statistic(rows, group, causes, rho), len(causes))
    if found := within_few_clusters(
        plain, rows, group, lambda within: compare_incidence(within, group, causes, rho)
    ):
        return found
    effect, adjusted = 1.0, plain
    if rows.needs_robust_errors:
        effect, source = null.design_effect(group), "clusters" if rows.is_clustered else "weights"
        why = f"the statistic is divided by the design effect of the {source}"
        adjusted = plain.corrected(plain.statistic / effect, plain.df, plain.statistic / effect, why)
    if len(causes) == 1:
        return among_groups(adjusted, score, effect * covariance, null, group, is_robust=False)
    if not (claims_evidence(adjusted) and any(_has_small_group(rows, group, cause) for cause in causes)):
        return adjusted
    # The composite's covariance is a robust one, but each cause's own test holds its level.
    best = max(compare_incidence(rows, group, [cause], rho).chi_square for cause in causes)
    statistic = float(special.chdtri(len(causes), min(len(causes) * special.chdtrc(1, best), 1.0)))
    statistic = statistic if np.isfinite(statistic) else best
    why = "a group has few expected events of a cause, so the causes' own tests are combined by Bonferroni's rule"
    return adjusted.corrected(statistic, len(causes), statistic, why)


def _has_small_group(rows: Observations, group: Codes, cause: int) -> bool:
    fails = np.equal(rows.y.status, cause)
    return any(NullModel(rows, fails, expected_incidence(rows, fails)).small_groups(group))


def _scores(rows: Observations, group: Codes, cause: int, rho: float) -> tuple[Floats, Floats]:
    """Of all groups but the last, and their covariance."""
    n_groups = int(group.max()) + 1
    score, covariance = np.zeros(n_groups), np.zeros((n_groups, n_groups))
    order = np.argsort(rows.stratum, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(rows.stratum[order])) + 1):
        present, own_group = np.unique(group[members], return_inverse=True)
        own_score, own_covariance = stratum_scores(rows.take(members), own_group, cause, rho)
        score[present] += own_score
        covariance[np.ix_(present, present)] += own_covariance
    return score[:-1], covariance[:-1, :-1]


def _composite_statistic(rows: Observations, side: Codes, causes: list[int], rho: float) -> float:
    """For two groups, 0 and 1, of rows of positive weight."""
    order = np.lexsort((~rows.y.event, rows.y.time, rows.stratum))
    rows, everyone = rows.take(order), np.arange(len(order), dtype=np.uint32)
    outcome = Outcome(
        rows.y.time, np.empty(0), rows.y.status, rows.weight, rows.stratum, rows.cluster, len(rows), False
    )
    return split_statistic(
        composite_gray(outcome, everyone, causes, rho), everyone, side[order].astype(np.uint32)
    )

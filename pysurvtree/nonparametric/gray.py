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
from pysurvtree.kernels.criteria.gray import WHOLE_NUMBER_TOLERANCE
from pysurvtree.kernels.growing.rescore import split_statistic
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.nonparametric.chi_square import ChiSquareTest, Comparison, quadratic_form
from pysurvtree.nonparametric.few_events import NullModel, among_groups, claims_evidence
from pysurvtree.nonparametric.kaplan_meier import split_by_group
from pysurvtree.nonparametric.log_rank import grouped_rows, within_few_clusters
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance, ratio_or_zero
from pysurvtree.nonparametric.sampling_weights import rescaled
from pysurvtree.nonparametric.subdistribution import expected_incidence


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
    group : array-like of shape (n_rows,)
        Each row's group. There must be 2 to 200 groups.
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
        raise InputError(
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
    for stratum, members in split_by_group(rows, rows.stratum).items():
        own_score, own_covariance = _of_stratum(members, group[rows.stratum == stratum], n_groups, cause, rho)
        score += own_score
        covariance += own_covariance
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


def _before(values: Floats, start: float) -> Floats:
    return np.concatenate([np.full((*values.shape[:-1], 1), start), values], axis=-1)[..., :-1]


def _of_stratum(
    rows: Observations, group: Codes, n_groups: int, cause: int, rho: float
) -> tuple[Floats, Floats]:
    """Gray (1988), equations 2.5 and 2.10. Arrays are groups x event times."""
    table = RiskTable(rows)
    members = [rows.weight * (group == index) for index in range(n_groups)]
    at_risk = np.array([table.sum_at_risk(weight) for weight in members])
    events = np.array([table.sum_failing(weight * (rows.y.status == cause)) for weight in members])
    others = np.array([table.sum_failing(weight * (rows.y.status != cause)) for weight in members])
    surviving = 1 - ratio_or_zero(events + others, at_risk)
    survival = np.cumprod(np.where(surviving > 1e-11, surviving, 0.0), axis=1, dtype=float)
    size = ratio_or_zero(at_risk, _before(survival, 1.0))  # the group's size without censoring
    total_size, total_events = size.sum(axis=0), events.sum(axis=0)
    pooled = np.cumsum(total_events / total_size)
    is_compared = np.count_nonzero(at_risk, axis=0) > 1
    event_free = np.where(is_compared, 1 - _before(pooled, 0.0), 1.0)  # 1 - F(t-), of this cause alone
    weighting = event_free**rho * is_compared
    incidence = np.cumsum(ratio_or_zero(events, size), axis=1)
    risk_set = size * (1 - _before(incidence, 0.0))  # of the subdistribution
    score = (events - total_events * risk_set / risk_set.sum(axis=0)) @ weighting
    covariance = np.zeros((n_groups, n_groups))
    for index in range(n_groups):
        direct = weighting * size[index] * ((np.arange(n_groups) == index)[:, None] - size / total_size)
        increment = direct * total_events / (total_size * event_free)
        tail = increment.sum(axis=1, keepdims=True) - np.cumsum(increment, axis=1)
        ratio = ratio_or_zero(1 - pooled, survival[index])
        n_pooled = total_size * _before(survival[index], 1.0)
        tie_factor = 1 - ratio_or_zero(np.maximum(total_events - 1, 0), np.maximum(n_pooled - 1, 0))
        is_whole = np.abs(total_events - np.rint(total_events)) <= WHOLE_NUMBER_TOLERANCE
        tie_factor = np.where(is_whole, tie_factor, np.maximum(tie_factor, 0.0))
        influence = direct + (1 - ratio) * tail
        of_events = tie_factor * ratio_or_zero(total_events, total_size * size[index])
        of_others = ratio**2 * ratio_or_zero(count_variance(others[index], at_risk[index]), size[index] ** 2)
        covariance += influence * of_events @ influence.T
        covariance += tail * of_others @ tail.T
    return score, covariance

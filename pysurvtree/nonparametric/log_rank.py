"""The log-rank test, for independent or for clustered rows."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes
from pysurvtree.data.columns import complete_levels, require_same_order
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.chi_square import ChiSquareTest, quadratic_form
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance

MOST_GROUPS = 200


def logrank_test(
    y: Any,
    group: Any,
    cluster: Any = None,
    strata: Any = None,
    *,
    weights: Any = None,
    ties: str | None = None,
) -> ChiSquareTest:
    """Test whether the groups have the same survival.

    Without `cluster` this is R's `survdiff`. With it, it is the robust score test of
    `coxph(y ~ factor(group) + cluster(id))`, and `ties` is "efron" (the default) or "breslow".
    """
    if ties not in (None, "efron", "breslow"):
        raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    if ties is not None and cluster is None:
        raise InputError("ties applies to the cluster-robust test only. Pass cluster=, or leave ties out.")
    given = Observations.read(y, cluster, strata, weights)
    given.y.require_one_event_type()
    given.require_events()
    rows, codes, levels = grouped_rows(given, group)
    table = RiskTable(rows)
    if rows.is_clustered:
        statistic, df = robust_statistic(rows, codes, len(levels), ties != "breslow")
        method = f"Cluster-robust log-rank test ({(ties or 'efron').title()} ties)"
    else:
        statistic, df = _plain_statistic(table, codes, len(levels))
        method = "Log-rank test"
    if df == 0:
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
    return ChiSquareTest(
        method,
        statistic,
        df,
        summary,
        Counts.of(rows, with_weight_zero=len(given) - len(rows)),
        ties or "efron" if rows.is_clustered else None,
    )


def grouped_rows(given: Observations, group: Any) -> tuple[Observations, Codes, list[Any]]:
    """The rows of positive weight, their group numbers and the groups' labels, for a test."""
    require_same_order(given.y, group)
    codes, levels = complete_levels(group, "The group", len(given))
    used, codes_of_used = np.unique(codes[given.weight > 0], return_inverse=True)
    if not 2 <= len(used) <= MOST_GROUPS:
        raise InputError(
            f"The test compares 2 to {MOST_GROUPS} groups, but the group column has {len(used):,}."
        )
    return given.take(given.weight > 0), codes_of_used.astype(np.int32), [levels[code] for code in used]


def _plain_statistic(table: RiskTable, group: Codes, n_groups: int) -> tuple[float, int]:
    at_risk, events = table.at_risk, table.events
    share = (
        np.array([table.sum_at_risk(table.weight * (group == index)) for index in range(n_groups - 1)])
        / at_risk
    )
    score = np.bincount(group, table.weight * table.fails)[:-1] - share @ events
    spread = count_variance(events, at_risk)
    return quadratic_form(score, np.diag(share @ spread) - (share * spread) @ share.T, 1e-11 * spread.sum())


def robust_statistic(rows: Observations, group: Codes, n_groups: int, efron: bool) -> tuple[float, int]:
    """The robust score statistic and its degrees of freedom, for rows of positive weight."""
    table = RiskTable(rows)
    fit = HazardFit(table, table.tie_parts(efron), np.ones(len(rows)))
    residuals = (fit.score_residuals((group == index).astype(float)) for index in range(n_groups - 1))
    by_cluster = [np.bincount(rows.cluster, rows.weight * residual) for residual in residuals]
    sums = np.array(by_cluster, dtype=float)
    return quadratic_form(sums.sum(axis=1), sums @ sums.T, 1e-22 * np.sum(rows.weight**2))

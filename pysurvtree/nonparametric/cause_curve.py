"""One group's Aalen-Johansen or Nelson-Aalen curves, with their variances."""

from dataclasses import dataclass

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.cluster_variance import (
    cluster_covariances,
    critical_value,
    few_clusters,
    pointwise_limits,
)
from pysurvtree.nonparametric.kaplan_meier import (
    counts_at_entries,
    counts_at_exits,
)
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance, ratio_or_zero
from pysurvtree.nonparametric.steps import step_values


@dataclass(frozen=True)
class CauseCurve:
    """One group's curves for all causes, as `CauseCurves.curves` holds them.

    Attributes
    ----------
    time : ndarray of shape (n_times,)
        The times of the events of any cause, ascending.
    n_risk : ndarray of shape (n_times,)
        The weighted number at risk at each time.
    n_event : ndarray of shape (n_causes, n_times)
        The weighted number of events of each cause.
    estimate, variance : ndarray of shape (n_causes, n_times)
        The cumulative incidence or cumulative hazard, and its variance.
    last_time : float
        The end of the group's follow-up.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> y = pst.Surv(pbc["time"], pbc["status"])
    >>> women = pst.cumulative_incidence(y, pbc["sex"]).curves["f"]
    >>> women.n_event.sum(axis=1)
    array([ 22., 137.])
    >>> women.last_time
    4795.0
    """

    time: Floats
    n_risk: Floats
    n_event: Floats
    estimate: Floats
    variance: Floats
    last_time: float
    is_probability: bool
    exits: Floats  # four rows: each time of any exit, and the weight that is at risk, fails and is censored
    entries: Floats  # two rows: each time of entry, and the weight that enters
    n_clusters: float  # the effective number if that is small, and else infinite
    borrows: bool = False  # whether thin risk sets were filled up with the hazard of a larger set of rows

    def at(self, times: Floats) -> Floats:
        return step_values(self.time, self.estimate, times, 0.0)

    def band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise limits: on the log-log scale for an incidence, and the log scale for a hazard."""
        inside = (self.estimate > 0) & ((self.estimate < 1 - 1e-12) | (not self.is_probability))
        margin = critical_value(level, self.n_clusters) * np.sqrt(self.variance)
        scale = "log-log" if self.is_probability else "log"
        return pointwise_limits(np.where(inside, self.estimate, np.nan), margin, scale)


def events_by_cause(rows: Observations, table: RiskTable) -> Floats:
    """Causes x steps."""
    causes = range(1, len(rows.y.causes) + 1)
    return np.array([table.sum_failing(rows.weight * (rows.y.status == cause)) for cause in causes])


def _aalen_johansen(rows: Observations, table: RiskTable) -> tuple[Floats, Floats, Floats]:
    """The events by cause, the survival, and the incidence of each cause."""
    events = events_by_cause(rows, table)
    surviving = 1 - table.events / table.at_risk
    survival = np.cumprod(np.where(surviving > 1e-11, surviving, 0.0), dtype=float)
    return events, survival, np.cumsum(np.append(1.0, survival)[:-1] / table.at_risk * events, axis=1)


def observed_incidence(rows: Observations, times: Floats) -> Floats:
    """Causes x times, for the subjects' first events."""
    rows = rows.until_first_event()
    table = RiskTable(rows)
    return step_values(table.time, _aalen_johansen(rows, table)[2], times, 0.0)


def incidence_curve(rows: Observations) -> CauseCurve:
    """The Aalen-Johansen estimate, for rows of one stratum and positive weight."""
    table = RiskTable(rows)
    events, survival, incidence = _aalen_johansen(rows, table)
    variance_of = _robust_incidence_variance if rows.needs_robust_errors else _aalen_variance
    variance = np.maximum(variance_of(rows, table, events, survival, incidence), 0)
    return _curve(rows, table, events, incidence, variance, is_probability=True)


def _aalen_variance(
    rows: Observations, table: RiskTable, events: Floats, survival: Floats, incidence: Floats
) -> Floats:
    jump_size = np.append(1.0, survival)[:-1] / table.at_risk
    # An event at s moves the incidence at t by [is of this cause] - (F(t) - F(s)) / S(s) times its jump.
    inverse = ratio_or_zero(1.0, survival)
    variance = np.zeros(events.shape)
    for direct, counts in ((1.0, events), (0.0, table.events - events)):
        # As in cuminc, one event needs no correction for ties, even if it is of the last row at risk.
        of_jump = jump_size**2 * np.where(counts <= 1, counts, count_variance(counts, table.at_risk))
        fixed = direct + incidence * inverse
        variance += np.cumsum(fixed**2 * of_jump, axis=1) - 2 * incidence * np.cumsum(
            fixed * inverse * of_jump, axis=1
        )
        variance += incidence**2 * np.cumsum(inverse**2 * of_jump, axis=1)
    return variance


def _robust_incidence_variance(
    rows: Observations, table: RiskTable, events: Floats, survival: Floats, incidence: Floats
) -> Floats:
    """The influence at t is one process less F(t) times another, which is that of the log of survival."""
    jump_size = np.append(1.0, survival)[:-1] / table.at_risk
    log_jump = ratio_or_zero(jump_size, survival)
    hazard = table.events / table.at_risk
    of_survival = table.at_failure(log_jump), hazard * log_jump
    variance = np.empty(events.shape)
    for index, (own_events, curve) in enumerate(zip(events, incidence, strict=True)):
        jump = table.at_failure(jump_size) * (rows.y.status == index + 1) + table.at_failure(curve * log_jump)
        expected = jump_size * own_events / table.at_risk + curve * log_jump * hazard
        (direct, cross), (_, indirect) = cluster_covariances(rows, table, [(jump, expected), of_survival])
        variance[index] = direct - 2 * curve * cross + curve**2 * indirect
    return variance


def hazard_curve(rows: Observations) -> CauseCurve:
    table = RiskTable(rows)
    events = events_by_cause(rows, table)
    variance = np.cumsum(events / table.at_risk**2, axis=1)
    for index, own_events in enumerate(events if rows.needs_robust_errors else ()):
        jump = table.at_failure(1 / table.at_risk) * (rows.y.status == index + 1)
        variance[index] = cluster_covariances(rows, table, [(jump, own_events / table.at_risk**2)])[0, 0]
    hazard = np.cumsum(events / table.at_risk, axis=1)
    return _curve(rows, table, events, hazard, np.maximum(variance, 0), is_probability=False)


def _curve(
    rows: Observations,
    table: RiskTable,
    events: Floats,
    estimate: Floats,
    variance: Floats,
    is_probability: bool,
) -> CauseCurve:
    return CauseCurve(
        table.time,
        table.at_risk,
        events,
        estimate,
        variance,
        float(rows.y.time.max()),
        is_probability,
        counts_at_exits(rows),
        counts_at_entries(rows),
        few_clusters(rows),
    )

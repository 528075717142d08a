"""The chance of an event by some times, from either kind of curve."""

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.cause_curve import CauseCurve, incidence_curve
from pysurvtree.nonparametric.cluster_variance import critical_value, pointwise_limits
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve, survival_curve
from pysurvtree.nonparametric.steps import step_values


def first_event_curve(rows: Observations) -> SurvivalCurve | CauseCurve:
    """For rows of one stratum and positive weight."""
    return (survival_curve if len(rows.y.causes) == 1 else incidence_curve)(rows.until_first_event())


def known_until(curve: SurvivalCurve | CauseCurve) -> float:
    """The end of its follow-up. A curve that has reached its end stays there."""
    if isinstance(curve, SurvivalCurve):
        return float(curve.time[-1]) if curve.survival[-1] > 0 else np.inf
    return curve.last_time if curve.estimate[:, -1:].sum() < 1 - 1e-9 else np.inf


def risk_and_error(curve: SurvivalCurve | CauseCurve, cause: int, times: Floats) -> Floats:
    """Two rows, which are NaN past follow-up. `cause` is a number from 1."""
    if isinstance(curve, SurvivalCurve):
        steps = np.array([1 - curve.survival, curve.std_error])
    else:
        steps = np.array([curve.estimate[cause - 1], np.sqrt(curve.variance[cause - 1])])
    return np.where(times <= known_until(curve), step_values(curve.time, steps, times, 0.0), np.nan)


def risk_limits(risk: Floats, error: Floats, level: float, n_clusters: float) -> tuple[Floats, Floats]:
    """Symmetric in log(-log(1 - risk)). A risk of 0 or 1 has none."""
    survival = np.where((risk > 0) & (risk < 1 - 1e-12), 1 - risk, np.nan)
    lower, upper = pointwise_limits(survival, critical_value(level, n_clusters) * error, "log-log")
    return 1 - upper, 1 - lower

"""Each row's influence on the Aalen-Johansen estimate: its derivative in the row's weight."""

import numpy as np

from pysurvtree.arrays import Flags, Floats
from pysurvtree.nonparametric.risk_table import RiskTable, ratio_or_zero


def incidence_influence(
    table: RiskTable, weight: Floats, of_cause: Flags, factor: Floats
) -> tuple[float, Floats]:
    """A sum of the incidence's jumps times a `factor` for each step, and each row's influence on it.

    The factor is 1 up to a time for the incidence then, and the time that is left for the time lost. `table` has
    one stratum and the events of all causes. `weight` may be 0, to leave rows out.
    """
    at_risk, events = table.sum_at_risk(weight), table.sum_failing(weight)
    per_row = ratio_or_zero(1.0, at_risk)
    hazard, own_hazard = events * per_row, table.sum_failing(weight * of_cause) * per_row
    surviving = np.where(hazard < 1 - 1e-11, 1 - hazard, 0.0)
    counted = factor * np.append(1.0, np.cumprod(surviving))[:-1]
    running = np.cumsum(counted * own_hazard)
    total = float(running[-1]) if len(running) else 0.0
    # An event of any cause lowers all the later jumps.
    direct, indirect = counted * per_row, ratio_or_zero((total - running) * per_row, surviving)
    expected = table.over_follow_up(direct * own_hazard - indirect * hazard)
    return total, of_cause * table.at_failure(direct) - table.at_failure(indirect) - expected

"""The reverse Kaplan-Meier estimate of the chance of staying uncensored."""

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.kaplan_meier import numbers_at_risk


class CensoringCurve:
    """G at the distinct exit times of rows without entry times. `place` is each row's index among those times.

    The references differ where an event and a censoring are tied. In `pec` and `riskRegression` the event leaves
    the risk set first, and in `crr` it is still at risk of being censored.
    """

    def __init__(self, rows: Observations, *, events_leave_first: bool) -> None:
        self.times, self.at_risk, self.place = numbers_at_risk(rows)
        self.censored = np.bincount(self.place, rows.weight * ~rows.y.event).astype(float)
        staying = np.append(self.at_risk[1:], 0.0)
        if not events_leave_first:
            staying += np.bincount(self.place, rows.weight * rows.y.event)
        ratio = np.divide(
            staying, staying + self.censored, out=np.ones(len(staying)), where=self.censored > 0
        )
        self.uncensored: Floats = np.cumprod(ratio, dtype=float)

    def before(self, times: Floats) -> Floats:
        """The left limit G(t-)."""
        return np.append(1.0, self.uncensored)[np.searchsorted(self.times, times)]

"""An outcome weighted by the inverse probability of staying uncensored."""

from functools import cached_property
from typing import Any

import numpy as np

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, listing
from pysurvtree.nonparametric.censoring import CensoringCurve
from pysurvtree.nonparametric.risk_table import ratio_or_zero


class CensoredOutcome(CensoringCurve):
    """Rows with their censoring curve G and their inverse probability of censoring weights (IPCW)."""

    def __init__(self, y: Any, weights: Any = None) -> None:
        self.rows = Observations.read(y, None, None, weights)
        self.y, self.weight = self.rows.y, self.rows.weight
        if self.y.entry is not None:
            raise InputError("Censoring weights are not valid with entry times. Use harrell_concordance.")
        self.y.require_clear_causes()
        super().__init__(self.rows, events_leave_first=True)
        # 1 / G(t-) and 1 / G(t) at each row's time
        self.ipcw_before = ratio_or_zero(1.0, self.before(self.times))[self.place]
        self.ipcw_at = ratio_or_zero(1.0, self.uncensored)[self.place]

    def horizons(self, times: Any) -> Floats:
        checked = read_times(times)
        if (checked > self.times[-1]).any():
            raise InputError(
                f"The times {listing(checked[checked > self.times[-1]])} are past the end of follow-up, "
                f"{self.times[-1]:g}, where predictions cannot be judged. Use earlier times."
            )
        return checked

    @cached_property
    def horizon(self) -> float:
        """The time up to which enough rows remain: the median follow-up, within the 90th percentile of all times.

        Later on, a few rows would carry huge weights. Half of the events are always included.
        """

        def quantile(weights: Floats, share: float) -> int:
            running = np.cumsum(np.bincount(self.place, weights))
            return int(np.argmax(running >= share * running[-1] * (1 - 1e-12)))

        median_follow_up = np.count_nonzero(self.uncensored > 0.5 * (1 + 1e-12))
        place = max(
            min(int(median_follow_up), quantile(self.weight, 0.9)), quantile(self.weight * self.y.event, 0.5)
        )
        return float(self.times[place])

    def is_at_horizon(self, tau: float) -> Flags:
        """Rows that are censored at the horizon itself are known to outlast a case there."""
        return self.y.time >= min(tau, self.times[-1])

    def weights_at(self, time: float) -> Floats:
        """What each row counts for at this time. One that is censored just then is known to be free of events."""
        followed = ratio_or_zero(1.0, self.before(np.array([time])))
        return self.weight * np.where(self.y.time >= time, followed, self.ipcw_before * self.y.event)

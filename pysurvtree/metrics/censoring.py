"""An outcome weighted by the inverse probability of staying uncensored."""

from functools import cached_property
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, listing


class CensoredOutcome:
    """Rows with the reverse Kaplan-Meier curve G, in which events leave before censorings at a tied time."""

    def __init__(self, y: Any, weights: Any = None) -> None:
        self.rows = Observations.read(y, None, None, weights)
        self.y, self.weight = self.rows.y, self.rows.weight
        if self.y.entry is not None:
            raise InputError("Censoring weights are not valid with entry times. Use harrell_concordance.")
        self.y.require_clear_causes()
        self.times, self.rank = np.unique(self.y.time, return_inverse=True)
        censored = np.bincount(self.rank, self.weight * ~self.y.event)
        later = np.append(np.cumsum(np.bincount(self.rank, self.weight)[:0:-1])[::-1], 0.0)
        staying = np.divide(later, later + censored, out=np.ones(len(later)), where=censored > 0)
        self.curve: Floats = np.cumprod(staying, dtype=float)
        self.per_before = _inverse(np.append(1.0, self.curve)[self.rank])  # 1 / G(t-) at each row's time
        self.per_after = _inverse(self.curve[self.rank])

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
            running = np.cumsum(np.bincount(self.rank, weights))
            return int(np.argmax(running >= share * running[-1] * (1 - 1e-12)))

        median_follow_up = np.count_nonzero(self.curve > 0.5 * (1 + 1e-12))
        place = max(
            min(int(median_follow_up), quantile(self.weight, 0.9)), quantile(self.weight * self.y.event, 0.5)
        )
        return float(self.times[place])

    def weights_at(self, time: float) -> Floats:
        """What each row counts for at this time. One that is censored just then is known to be free of events."""
        before = np.append(1.0, self.curve)[[np.searchsorted(self.times, time)]]
        return self.weight * np.where(self.y.time >= time, _inverse(before), self.per_before * self.y.event)


def _inverse(values: Floats) -> Floats:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)

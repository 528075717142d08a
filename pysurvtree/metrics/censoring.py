"""An outcome weighted by the inverse probability of staying uncensored."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError, listing
from pysurvtree.nonparametric.steps import read_times, step_values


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

    def weights_at(self, time: float) -> Floats:
        """What each row counts for at this time: nothing once it is censored."""
        still_followed = _inverse(step_values(self.times, self.curve, np.array([time]), 1.0))
        return self.weight * np.where(self.y.time > time, still_followed, self.per_before * self.y.event)


def _inverse(values: Floats) -> Floats:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)

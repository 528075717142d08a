"""Who is at risk and who fails at each event time."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.spans import Spans


class TieParts(NamedTuple):
    """Steps split as Efron's rule splits tied events, or left whole for Breslow's."""

    step: Integers
    downweight: Floats  # the share of the step's failing rows that has left the risk set
    share: Floats  # of the step's events


class RiskTable(Spans):
    """The event times of all strata as consecutive steps.

    A row that fails does so at step `stop` - 1. Weights must be positive. `fails` picks out the events of one cause.
    """

    def __init__(self, rows: Observations, fails: Flags | None = None) -> None:
        y = rows.y
        self.fails, self.weight = y.event if fails is None else fails, rows.weight
        times = np.unique(y.time[self.fails])
        span = len(times) + 1
        opening = rows.stratum.astype(np.int64) * span
        exit_key = opening + np.searchsorted(times, y.time, side="right")
        entry_key = opening if y.entry is None else opening + np.searchsorted(times, y.entry, side="right")
        keys = np.unique(exit_key[self.fails])
        self.time: Floats = times[keys % span - 1]
        self.stratum: Integers = keys // span
        first, stop = (np.searchsorted(keys, key, side="right") for key in (entry_key, exit_key))
        super().__init__(first, stop, len(keys))
        self.at_risk = self.sum_at_risk(self.weight)
        self.events = self.sum_failing(self.weight)

    def sum_failing(self, values: Floats) -> Floats:
        """Per step, the sum of a row value over the rows that fail."""
        return np.bincount(self.stop[self.fails] - 1, values[self.fails], self.n_steps).astype(float)

    def at_failure(self, per_step: Floats) -> Floats:
        """Per row, a step value at its failure; 0 for a censored row."""
        return np.asarray(np.append(0.0, per_step)[self.stop] * self.fails)

    def expected_events(self) -> Floats:
        """Per row, its Nelson-Aalen cumulative hazard."""
        return self.over_follow_up(self.events / self.at_risk)

    def tie_parts(self, efron: bool) -> TieParts:
        n_parts = (
            self.sum_failing(np.ones(len(self.fails))).astype(int) if efron else np.ones(self.n_steps, int)
        )
        step = np.repeat(np.arange(self.n_steps), n_parts)
        place = np.arange(len(step)) - (np.cumsum(n_parts) - n_parts)[step]
        return TieParts(step, place / n_parts[step], 1 / n_parts[step])


def ratio_or_zero(above: Floats | float, below: Floats) -> Floats:
    shape = np.broadcast_shapes(np.shape(above), below.shape)
    return np.divide(above, below, out=np.zeros(shape), where=below != 0)


def count_variance(events: Floats, at_risk: Floats) -> Floats:
    """d (Y - d) / (Y - 1). For fractional weights the 1 becomes min(1, d), which keeps it positive."""
    survivors = at_risk - events
    below = at_risk - np.minimum(1, events)
    return np.divide(
        events * survivors, below, out=np.zeros(survivors.shape), where=survivors > 1e-11 * at_risk
    )

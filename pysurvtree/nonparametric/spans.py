"""Sums between rows and the steps at which they are at risk, which neither cancel nor overflow."""

from collections.abc import Iterator

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.vectors.span_sums import accumulate_blocks

# Within a band of log risks this wide, even a sum's square is far from overflow.
_BAND = 300.0
# Each band costs a pass over the rows. Only a coefficient on its way to infinity makes more than this allows.
_MOST_BANDS, _MOST_BAND_ROWS = 64, 10**6


class Spans:
    """Each row is at risk at the steps from `first` up to, but not including, `stop`."""

    def __init__(self, first: Integers, stop: Integers, n_steps: int) -> None:
        self.first, self.stop, self.n_steps = first, stop, n_steps
        self._cells = None
        if first.any():
            level = np.maximum(np.frexp(first ^ (stop - 1))[1] - 1, 0).astype(np.int64) * (first < stop)
            self._n_levels = int(level.max()) + 1
            spare = self._n_levels * n_steps
            self._cells = (
                np.where(first < stop, level * n_steps + first, spare),
                np.where(first < stop - 1, level * n_steps + stop - 1, spare),
            )

    def sum_at_risk(self, values: Floats) -> Floats:
        """Per step, the sum of a row value over the rows at risk."""
        if self._cells is None:
            return np.cumsum(np.bincount(self.stop, values, self.n_steps + 1)[:0:-1], dtype=float)[::-1]
        (of_first, of_last), size = self._cells, self._n_levels * self.n_steps + 1
        cells = np.bincount(of_first, values, size) + np.bincount(of_last, values, size)
        table = cells[:-1].astype(float, copy=False).reshape(self._n_levels, self.n_steps)
        accumulate_blocks(table, True)
        return np.asarray(table.sum(axis=0))

    def over_follow_up(self, per_step: Floats) -> Floats:
        """Per row, the sum of a step value over the steps at which the row is at risk."""
        if self._cells is None:
            return np.append(0.0, np.cumsum(per_step))[self.stop]
        (of_first, of_last), cells = self._cells, np.append(np.tile(per_step, self._n_levels), 0.0)
        accumulate_blocks(cells[:-1].reshape(self._n_levels, self.n_steps), False)
        return np.asarray(cells[of_first] + cells[of_last])

    def blocks(self) -> tuple[Integers, Integers]:
        """Number the runs of steps that share no row: for each row, -1 if it is never at risk, and for each step."""
        lasts = self.first < self.stop
        running_on = np.cumsum(
            np.bincount(self.first[lasts], minlength=self.n_steps)
            - np.bincount(self.stop[lasts] - 1, minlength=self.n_steps)
        )
        of_step = np.append(0, np.cumsum(running_on == 0))
        is_at_risk = self.over_follow_up(np.ones(self.n_steps)) > 0
        return np.where(is_at_risk, of_step[self.first], -1), of_step[:-1]


class RelativeRisks:
    """Sums in which each row counts with exp(its linear predictor - the step's `shift`).

    The shift is 0 unless linear predictors are extreme. Then rows go in bands, and each step takes its highest.
    """

    def __init__(self, spans: Spans, linear: Floats, shift: Floats | None = None) -> None:
        self.spans, self._centre = spans, _BAND * np.rint(linear / _BAND)
        self._risk = np.exp(linear - self._centre)
        self._centres = np.unique(self._centre) if self._centre.any() else np.zeros(1)
        if len(self._centres) > max(_MOST_BANDS, _MOST_BAND_ROWS / len(linear)):
            self._risk, self._centres = self._risk * np.nan, np.zeros(1)
        self.shift = np.full(spans.n_steps, self._centres[0]) if shift is None else shift
        for centre in self._centres[1:] if shift is None else ():
            self.shift[spans.sum_at_risk(1.0 * (self._centre == centre)) > 0] = centre
        self._is_plain = shift is None and len(self._centres) == 1

    def bands(self) -> Iterator[tuple[Floats, Floats | float]]:
        """A relative risk is the sum, over these, of a row's value times a step's."""
        if self._is_plain:
            yield self._risk, 1.0
            return
        for centre in self._centres:
            yield self._risk * (self._centre == centre), np.exp(np.minimum(centre - self.shift, 2 * _BAND))

    def sum_at_risk(self, values: Floats) -> Floats:
        return np.asarray(
            sum(factor * self.spans.sum_at_risk(risk * values) for risk, factor in self.bands())
        )

    def over_follow_up(self, per_step: Floats) -> Floats:
        return np.asarray(
            sum(risk * self.spans.over_follow_up(factor * per_step) for risk, factor in self.bands())
        )

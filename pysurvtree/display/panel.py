"""One panel of step curves as a journal wants it: limits, marks of censoring, and the numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Counts
from pysurvtree.display.corners import corners
from pysurvtree.display.style import literal
from pysurvtree.errors import InputError
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.nonparametric.steps import step_values

# More bands than this overlap into one shade, so the limits become bars at the ticks.
_MOST_SHADED = 2
_MOST_ROWS_UNASKED = 12
# Curves that all stay above this would leave most of a survival plot empty.
_HIGH_SURVIVAL = 0.8
_MONTHS = (3, 6, 12, 24, 36, 60, 120)  # between ticks


def draw_steps(
    ax: Axes, time: Floats, values: Floats, start: float, band: tuple[Floats, Floats] | None, **style: Any
) -> None:
    """A step curve from time zero, with a shaded band if one is given."""
    kept = corners(start, values, *(band or ()))
    (line,) = ax.step(np.append(0, time[kept]), np.append(start, values[kept]), where="post", **style)
    if band is not None:
        # Each step has both its ends, so that it is drawn even if the next has no limits.
        lower, upper = (np.repeat(limit[kept], 2)[:-1] for limit in band)
        ax.fill_between(
            np.repeat(time[kept], 2)[1:], lower, upper, color=line.get_color(), alpha=0.15, linewidth=0
        )


class Steps(NamedTuple):
    time: Floats
    values: Floats  # the estimate, and its lower and upper limit
    start: float

    def at(self, times: Floats) -> Floats:
        return np.where(
            times <= self.time[-1], step_values(self.time, self.values, times, self.start), np.nan
        )


@dataclass(frozen=True)
class Line:
    """A curve in a panel. Lines of one `group` share their rows, and so their numbers at risk."""

    curve: SurvivalCurve | CauseCurve
    style: dict[str, Any]
    group: int = 0
    cause: int = 0  # the place among a `CauseCurve`'s
    level: float = 0.95
    conf_type: str = "log"
    widening: float = 1.0  # of the errors

    def steps(self, as_risk: bool) -> Steps:
        curve = self.curve
        if isinstance(curve, SurvivalCurve):
            curve = replace(curve, std_error=self.widening * curve.std_error)
            values = np.array([curve.survival, *curve.band(self.level, self.conf_type)])
            return (
                Steps(curve.time, 1 - values[[0, 2, 1]], 0.0) if as_risk else Steps(curve.time, values, 1.0)
            )
        curve = replace(curve, variance=self.widening**2 * curve.variance)
        # It is carried on to the end of follow-up.
        values = np.array([curve.estimate, *curve.band(self.level)])[:, self.cause]
        last = values[:, -1:] if len(curve.time) else np.zeros((3, 1))
        return Steps(np.append(curve.time, curve.last_time), np.hstack([values, last]), 0.0)

    @property
    def exits(self) -> Floats:
        """The times of exit, and at each the weight that fails and that is censored."""
        curve = self.curve
        if isinstance(curve, SurvivalCurve):
            return np.array([curve.time, curve.n_event, curve.n_censor])
        return curve.exits[[0, 2, 3]]

    def at_risk(self, times: Floats) -> Floats:
        (entry, entering), (time, *leaving) = self.curve.entries, self.exits
        has_entered = (entry < times[:, None]) | (entry == 0)
        return np.asarray(
            np.maximum(has_entered @ entering - (time < times[:, None]) @ np.sum(leaving, axis=0), 0)
        )

    @property
    def censoring_times(self) -> Floats:
        """A start-stop row that the next one continues is not censored."""
        (entry, entering), (time, _, censored) = self.curve.entries, self.exits
        continuing = np.where(np.isin(time, entry[entry > 0]), np.interp(time, entry, entering), 0.0)
        return np.asarray(time[censored - continuing > 1e-9])


def counted_as(counts: Counts, options: FigureOptions) -> str:
    """What the numbers at risk count. A subject's start-stop rows are at risk one at a time."""
    are_subjects = (
        counts.n_clusters in (None, counts.n_rows) or counts.has_recurrences or counts.predictors_change
    )
    noun = literal(options.counting) if options.counting else "subjects" if are_subjects else "rows"
    return f"weighted {noun}" if counts.is_weighted else noun


class Scales(NamedTuple):
    """What the panels of one figure share."""

    as_risk: bool
    end: float
    ticks: Floats
    ylim: tuple[float, float]

    @classmethod
    def of(
        cls, lines: Sequence[Line], options: FigureOptions, n_ticks: int = 7, may_flip: bool = True
    ) -> "Scales":
        is_survival = isinstance(lines[0].curve, SurvivalCurve)
        if options.as_risk is False and not is_survival:
            raise InputError("These curves rise from zero, and have no survival to draw. Leave out as_risk.")
        rising = [line.steps(as_risk=True) for line in lines]
        end = options.max_time or max(steps.time[-1] for steps in rising) or 1.0
        highest, upper = np.max(
            [np.nan_to_num(one.values[[0, 2]][:, one.time <= end]).max(axis=1, initial=0) for one in rising],
            axis=0,
        )
        is_small = (
            may_flip and options.ylim is None and options.ylabel is None and highest < 1 - _HIGH_SURVIVAL
        )
        as_risk = not is_survival or bool(is_small if options.as_risk is None else options.as_risk)
        # Late limits can be far higher than the curves, and would flatten them.
        top = 1.08 * min(max(highest, upper * (options.bands is not False)), 1.5 * highest) or 1.0
        is_probability = isinstance(lines[0].curve, SurvivalCurve) or lines[0].curve.is_probability
        if is_probability and options.ylim and options.ylim[1] > 1.5:
            raise InputError(
                f"ylim is a probability and not a percentage, as in (0, 0.2), and so not {options.ylim}."
            )
        top = 1.02 if not as_risk else min(top, 1.02) if is_probability else top
        ticks = np.array(options.ticks or MaxNLocator(n_ticks, steps=[1, 2, 5, 10]).tick_values(0, end))
        if not options.ticks and (options.time_unit or "").lower().startswith("month") and 12 <= end < 360:
            ticks = np.arange(n_ticks + 1) * next(step for step in _MONTHS if end <= step * n_ticks)
        return cls(
            as_risk, end, ticks[(ticks >= 0) & (ticks <= end * (1 + 1e-9))], options.ylim or (0.0, top)
        )


def draw_lines(ax: Axes, lines: Sequence[Line], scales: Scales, options: FigureOptions) -> None:
    is_shaded = options.bands is not False and len(lines) <= _MOST_SHADED
    for index, line in enumerate(lines):
        steps, colour = line.steps(scales.as_risk), line.style["color"]
        band = (steps.values[1], steps.values[2]) if is_shaded else None
        draw_steps(ax, steps.time, steps.values[0], steps.start, band, **line.style)
        if options.bands is not False and not is_shaded:
            # Side by side, just before each tick. Each bar has the limits at its own place.
            gap = scales.end * min(0.011, 0.1 / len(lines))
            places = scales.ticks[scales.ticks > 0] - gap * (len(lines) - 1 - index)
            ax.vlines(places, *steps.at(places)[1:], color=colour, linewidth=2.5, alpha=0.4)
        if options.censoring_marks:
            times = line.censoring_times
            ax.scatter(times, steps.at(times)[0], s=48, marker="|", color=colour, linewidths=0.8)
    ax.set_xticks(scales.ticks, [f"{tick:,.10g}" for tick in scales.ticks])
    ax.set(xlim=(0, 1.01 * scales.end), ylim=scales.ylim)


def wants_numbers(n_groups: int, has_times: bool, options: FigureOptions, by_default: bool = True) -> bool:
    if (options.at_risk or options.censoring_marks) and not has_times:
        raise InputError(
            "This model was saved without its rows, and so without the times of censoring. Pass the rows as data=."
        )
    is_usual = by_default and has_times and n_groups <= _MOST_ROWS_UNASKED
    return is_usual if options.at_risk is None else options.at_risk


def draw_numbers(
    ax: Axes,
    lines: Sequence[Line],
    names: Sequence[str],
    ticks: Floats,
    heading: str,
    size: float,
    below: float,
) -> None:
    """A row for each name. The table hangs `below` the axes, in points, so that it keeps its place in any layout."""

    def write(text: str, x: float, row: int, shift: float = 0.0, **style: Any) -> None:
        style |= {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
            "annotation_clip": False,
        }
        ax.annotate(text, (x, 0), (shift, -below - 1.3 * size * row), size=size, va="top", **style)

    of_group = {line.group: line for line in lines}
    numbers = {group: [f"{count:,.0f}" for count in line.at_risk(ticks)] for group, line in of_group.items()}
    margin = size * (0.8 + 0.32 * max(len(text) for own in numbers.values() for text in [*own[:1], ""]))
    write(heading, 0, 0, -0.4 * size, ha="left", weight="bold")
    for group, name in enumerate(names):
        has_own_colour = group in of_group and len(of_group) == len(lines) > 1
        write(
            name,
            0,
            group + 1,
            -margin,
            ha="right",
            color=of_group[group].style["color"] if has_own_colour else "black",
        )
        for tick, number in zip(ticks, numbers.get(group, ["0"] * len(ticks)), strict=True):
            write(number, tick, group + 1, ha="center")

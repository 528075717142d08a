"""Plots of survival curves."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Counts
from pysurvtree.data.surv import cause_number
from pysurvtree.display.corners import corners
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal, panels, ranked_style
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier, SurvivalCurve
from pysurvtree.tree.amalgamation import PrognosticGroups
from pysurvtree.tree.prognosis import Curve

MOST_STRATA_DRAWN = 24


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


def draw_survival(ax: Axes, curve: SurvivalCurve, band: bool, **style: Any) -> None:
    draw_steps(ax, curve.time, curve.survival, 1.0, curve.band() if band else None, **style)


def draw_cause(ax: Axes, curve: CauseCurve, cause: int, level: float | None, **style: Any) -> None:
    """One cause's curve, carried on to the end of follow-up, with a band if a level is given."""

    def extended(values: Floats) -> Floats:
        return np.append(values[cause], values[cause, -1] if len(curve.time) else 0.0)

    limits = None if level is None else curve.band(level)
    band = None if limits is None else (extended(limits[0]), extended(limits[1]))
    draw_steps(ax, np.append(curve.time, curve.last_time), extended(curve.estimate), 0.0, band, **style)


def plot_cause_curves(estimate: CauseCurves, ax: Axes | None, cause: Any, bands: bool) -> Axes:
    ax = axes_or_new(ax, (7.6, 4.2))
    causes = range(len(estimate.causes)) if cause is None else [cause_number(estimate.causes, cause) - 1]
    for index, (number, (group, curve)) in enumerate(product(causes, estimate.curves.items())):
        names = [cause_label(estimate.causes[number])] * estimate.names_causes
        name = ", ".join(names + ([] if group is None else [literal(label(group), 24)]))
        draw_cause(ax, curve, number, estimate.conf_level if bands else None, label=name, **line_style(index))
    label_axes(ax, estimate.quantity, estimate.counts)
    if estimate.names_causes or estimate.groups:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def require_few_strata(strata: tuple[str, ...]) -> None:
    if len(strata) > MOST_STRATA_DRAWN:
        raise InputError(
            f"A plot shows up to {MOST_STRATA_DRAWN} strata, not {len(strata):,}. Use predicted curves instead."
        )


def plot_kaplan_meier(estimate: KaplanMeier, ax: Axes | None, bands: bool) -> Axes:
    ax = axes_or_new(ax)
    for index, (group, curve) in enumerate(estimate.curves.items()):
        band = curve.band(estimate.conf_level, estimate.conf_type) if bands else None
        draw_steps(
            ax, curve.time, curve.survival, 1.0, band, label=literal(label(group), 40), **line_style(index)
        )
    quantity = "Free of a first event" if estimate.counts.has_recurrences else "Survival"
    label_axes(ax, quantity, estimate.counts, top=1.02)
    if estimate.groups:
        ax.legend(frameon=False)
    return ax


def curve_label(quantity: str, holds_values_fixed: bool) -> str:
    return f"{quantity},\nvalues held fixed" if holds_values_fixed else quantity


def label_axes(ax: Axes, quantity: str, counts: Counts, top: float | None = None) -> None:
    """For curves over time. Both axes start at zero."""
    ax.set(
        xlabel="Time", ylabel=curve_label(quantity, counts.predictors_change), xlim=(0, None), ylim=(0, top)
    )


def mean_label(strata: tuple[str, ...]) -> str:
    """Strata may be a subject's first, second and later events, and then nobody has that many events in one."""
    return "Cumulative hazard" if strata else "Mean events"


def plot_groups(groups: PrognosticGroups, bands: bool) -> Figure:
    """If events recur, each stratum has a panel for their mean number, and one for the first event."""
    require_few_strata(groups.strata)
    kinds: list[tuple[Mapping[int, Mapping[int, Curve]], int, str]] = [
        (groups.curves, cause, "Cumulative incidence") for cause in groups.prognosis.causes
    ] or [(groups.curves, 0, "Survival")]
    if groups.mean_curves:
        kinds = [
            (groups.mean_curves, 1, mean_label(groups.strata)),
            (groups.curves, 0, "Free of a first event"),
        ]
    layout = list(product(range(max(len(groups.strata), 1)), kinds))
    figure, axes = panels(len(layout))
    styles = {group: ranked_style(index, len(groups)) for index, group in enumerate(groups.curves)}
    for (stratum, (by_group, cause, quantity)), ax in zip(layout, axes, strict=True):
        for group, curves in by_group.items():
            curve = curves.get(stratum)
            if isinstance(curve, CauseCurve):
                draw_cause(ax, curve, cause - 1, 0.95 if bands else None, **styles[group])
            elif curve is not None:
                draw_survival(ax, curve, bands, **styles[group])
        names = [cause_label(groups.schema.coding.causes[cause - 1])] if groups.prognosis.causes else []
        ax.set_title(
            ", ".join(names + [literal(name, 36) for name in groups.strata[stratum : stratum + 1]]),
            fontsize="medium",
        )
        ax.set(xlabel="Time", ylabel=curve_label(quantity, groups.holds_values_fixed))
    longest = max(ax.get_xlim()[1] for ax in axes)
    for (_, (by_group, cause, _)), ax in zip(layout, axes, strict=True):
        ax.set(
            xlim=(0, longest),
            ylim=(0, top_of_means(by_group) if by_group is groups.mean_curves else None if cause else 1.02),
        )
    labels = [f"Group {group} (n = {n:,})" for group, n in groups.table["n"].items()]
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        labels,
        loc="outside right upper",
        frameon=False,
    )
    return figure


def top_of_means(curves: Mapping[int, Mapping[int, Curve]]) -> float:
    """Room for all the curves. Late limits can be far higher, and would flatten them."""
    ends = [
        curve.at(np.array([np.inf])).max() for by_stratum in curves.values() for curve in by_stratum.values()
    ]
    return 1.3 * float(max(ends)) or 1.0

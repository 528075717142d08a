"""Plots of survival curves."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.surv import cause_number
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal, panels, ranked_style
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.incidence import CauseCurve, CauseCurves
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier, SurvivalCurve
from pysurvtree.tree.amalgamation import PrognosticGroups

MOST_STRATA_DRAWN = 24


def draw_steps(
    ax: Axes, time: Floats, values: Floats, start: float, band: tuple[Floats, Floats] | None, **style: Any
) -> None:
    """A step curve from time zero, with a shaded band if one is given."""
    (line,) = ax.step(np.append(0, time), np.append(start, values), where="post", **style)
    if band is not None:
        ax.fill_between(time, *band, step="post", color=line.get_color(), alpha=0.15, linewidth=0)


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
        name = cause_label(estimate.causes[number]) + (
            "" if group is None else f", {literal(label(group), 24)}"
        )
        draw_cause(ax, curve, number, estimate.conf_level if bands else None, label=name, **line_style(index))
    ax.set(xlabel="Time", ylabel=estimate.quantity, xlim=(0, None), ylim=(0, None))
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
    ax.set(xlabel="Time", ylabel="Survival", xlim=(0, None), ylim=(0, 1.02))
    if estimate.groups:
        ax.legend(frameon=False)
    return ax


def plot_groups(groups: PrognosticGroups, bands: bool) -> Figure:
    require_few_strata(groups.strata)
    layout = list(product(range(max(len(groups.strata), 1)), groups.prognosis.causes or (0,)))
    figure, axes = panels(len(layout))
    styles = {group: ranked_style(index, len(groups)) for index, group in enumerate(groups.curves)}
    for (stratum, cause), ax in zip(layout, axes, strict=True):
        for group, curves in groups.curves.items():
            curve = curves.get(stratum)
            if isinstance(curve, CauseCurve):
                # These bands assume independent rows.
                level = 0.95 if bands and not groups.schema.is_clustered else None
                draw_cause(ax, curve, cause - 1, level, **styles[group])
            elif curve is not None:
                draw_survival(ax, curve, bands, **styles[group])
        names = [cause_label(groups.schema.coding.causes[cause - 1])] if cause else []
        ax.set_title(
            ", ".join(names + [literal(name, 36) for name in groups.strata[stratum : stratum + 1]]),
            fontsize="medium",
        )
        ax.set(xlabel="Time", ylabel="Cumulative incidence" if cause else "Survival")
    longest = max(ax.get_xlim()[1] for ax in axes)
    for (_, cause), ax in zip(layout, axes, strict=True):
        ax.set(xlim=(0, longest), ylim=(0, None if cause else 1.02))
    labels = [f"Group {group} (n = {n:,})" for group, n in groups.table["n"].items()]
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        labels,
        loc="outside right upper",
        frameon=False,
    )
    return figure

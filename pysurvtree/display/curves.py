"""Plots of survival curves."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.display.style import axes_or_new, line_style, literal, ranked_style, tidy
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier, SurvivalCurve
from pysurvtree.tree.amalgamation import PrognosticGroups

MOST_STRATA_DRAWN = 24
_PANELS_PER_ROW = 3


def draw_steps(
    ax: Axes, time: Floats, values: Floats, start: float, band: tuple[Floats, Floats] | None, **style: Any
) -> None:
    """A step curve from time zero, with a shaded band if one is given."""
    (line,) = ax.step(np.append(0, time), np.append(start, values), where="post", **style)
    if band is not None:
        ax.fill_between(time, *band, step="post", color=line.get_color(), alpha=0.15, linewidth=0)


def draw_survival(ax: Axes, curve: SurvivalCurve, band: bool, **style: Any) -> None:
    draw_steps(ax, curve.time, curve.survival, 1.0, curve.band() if band else None, **style)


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
    n_panels = max(len(groups.strata), 1)
    n_columns = 2 if n_panels == 4 else min(n_panels, _PANELS_PER_ROW)
    n_rows = math.ceil(n_panels / n_columns)
    figure = plt.figure(figsize=(3.4 * n_columns + 4, 2.6 * n_rows + 1.6), layout="constrained")
    styles = {group: ranked_style(index, len(groups)) for index, group in enumerate(groups.curves)}
    longest = max(curve.time[-1] for curves in groups.curves.values() for curve in curves.values())
    for stratum in range(n_panels):
        ax = figure.add_subplot(n_rows, n_columns, stratum + 1)
        tidy(ax)
        for group, curves in groups.curves.items():
            if stratum in curves:
                draw_survival(ax, curves[stratum], bands, **styles[group])
        ax.set(xlabel="Time", ylabel="Survival", xlim=(0, 1.02 * longest or 1), ylim=(0, 1.02))
        if groups.strata:
            ax.set_title(literal(groups.strata[stratum], 36), fontsize="medium")
    labels = [f"Group {group} (n = {n:,})" for group, n in groups.table["n"].items()]
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="outside right upper", frameon=False)
    return figure

"""Plots of a forest or a blend, and of a forest's error."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pysurvtree.arrays import Floats
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.data import settings
from pysurvtree.data.observations import Counts
from pysurvtree.display.curves import label_axes
from pysurvtree.display.style import (
    ACCENT_COLOUR,
    MAIN_COLOUR,
    axes_or_new,
    cause_label,
    line_style,
    literal,
    panels,
)
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.minimal_depth import MinimalDepth
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.metrics.calibration import Calibration
from pysurvtree.nonparametric.cause_curve import observed_incidence

_MOST_ROWS_DRAWN = 14
# More steps than this cannot be told apart in a picture.
_MOST_STEPS_DRAWN = 400
_MOST_CELLS = 2 * 10**7


def _times_to_draw(ensemble: Ensemble, n_rows: int) -> Floats:
    n_steps = int(np.clip(_MOST_CELLS // (n_rows * ensemble.n_causes), 20, _MOST_STEPS_DRAWN))
    times = np.concatenate([[0], ensemble.event_times, [ensemble.last_time]])
    return np.linspace(0, ensemble.last_time, n_steps) if len(times) > n_steps else times


def _labelled(figure: Figure, axes: Sequence[Axes], causes: Sequence[Any], counts: Counts) -> Figure:
    quantity = "Incidence of a first event" if counts.has_recurrences else "Cumulative incidence"
    for ax, cause in zip(axes, causes, strict=True):
        label_axes(ax, quantity, counts)
        ax.set_title(cause_label(cause))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def plot_forest(model: FittedForest | FittedBlend, X: Any, bag: OutOfBag | None) -> Figure:
    return _plot_row_incidence(model, X) if bag is None else _plot_out_of_bag_incidence(bag, model.counts)


def _plot_row_incidence(model: FittedForest | FittedBlend, X: Any) -> Figure:
    ensemble, values = (model.grown if isinstance(model, FittedBlend) else model).ensemble, model.values(X)
    if not 1 <= len(values) <= _MOST_ROWS_DRAWN:
        raise InputError(
            f"A plot shows 1 to {_MOST_ROWS_DRAWN} rows, not {len(values):,}. Without X it shows all in summary."
        )
    times = _times_to_draw(ensemble, len(values))
    curves = model.incidence_of(values, times)
    figure, axes = panels(ensemble.n_causes)
    for cause, ax in enumerate(axes):
        for row, name in enumerate(X.index if isinstance(X, pd.DataFrame) else range(len(values))):
            ax.step(
                times, curves[row, cause], where="post", label=literal(f"Row {name}", 24), **line_style(row)
            )
    return _labelled(figure, axes, model.causes, model.counts)


def _plot_out_of_bag_incidence(bag: OutOfBag, counts: Counts) -> Figure:
    times = _times_to_draw(bag.ensemble, len(bag.values))
    curves = bag.curves(times)
    figure, axes = panels(bag.ensemble.n_causes)
    for cause, (ax, observed) in enumerate(zip(axes, observed_incidence(bag.rows, times), strict=True)):
        low, middle, high = np.quantile(curves[bag.is_scored, cause], [0.1, 0.5, 0.9], axis=0)
        ax.fill_between(
            times,
            low,
            high,
            step="post",
            color=MAIN_COLOUR,
            alpha=0.2,
            linewidth=0,
            label=f"{bag.source.capitalize()}, middle 80%",
        )
        ax.step(times, middle, where="post", color=MAIN_COLOUR, label=f"{bag.source.capitalize()}, median")
        ax.step(times, observed, where="post", color="black", linestyle="dashed", label="Observed")
    return _labelled(figure, axes, bag.rows.y.causes, counts)


def plot_error_path(bag: OutOfBag, ax: Axes | None) -> Axes:
    errors, ax = bag.error_path(), axes_or_new(ax)
    for index, (cause, error) in enumerate(errors.items()):
        ax.plot(errors.index, error, label=cause_label(cause), **line_style(index))
    ax.set(xlabel="Trees", ylabel="Out-of-bag error (1 − concordance)", xlim=(0, None))
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_minimal_depth(result: MinimalDepth, ax: Axes | None, top: int) -> Axes:
    depth = result.depth.head(settings.whole_number("top", top, 1))
    names = [literal(str(name), 36, 2) for name in depth.index]
    ax = axes_or_new(ax, (6.8, 1.3 + len(depth) * (0.36 if any("\n" in name for name in names) else 0.22)))
    ax.scatter(
        depth,
        range(len(depth)),
        color=[MAIN_COLOUR if value < result.threshold else "0.6" for value in depth],
        zorder=3,
    )
    ax.axvline(
        result.threshold, color=ACCENT_COLOUR, linestyle="dashed", label=f"Threshold, {result.threshold:.2f}"
    )
    ax.set_yticks(range(len(depth)), names)
    ax.grid(axis="y", color="0.92")
    cut_short = f" (the first {top} of {len(result.depth):,} predictors)" if len(result.depth) > top else ""
    ax.set(xlabel=f"Minimal depth{cut_short}", ylim=(len(depth) - 0.4, -0.6))
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
    return ax


def plot_calibration(result: Calibration, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax, (4.8, 4.8))
    table = result.table
    top = min(1.0, 1.05 * float(table.drop(columns="n").max().max())) or 1.0
    ax.plot([0, top], [0, top], color="0.6", linestyle="dashed")
    ax.vlines(table["predicted"], table["lower"], table["upper"], color=MAIN_COLOUR, linewidth=1)
    ax.plot(table["predicted"], table["observed"], "o", color=MAIN_COLOUR, clip_on=False)
    ax.set(
        xlabel="Predicted incidence",
        ylabel="Observed incidence, with 95% limits",
        xlim=(0, top),
        ylim=(0, top),
    )
    ax.set(title=f"{cause_label(result.cause)} at time {result.time:g}", aspect="equal")
    return ax

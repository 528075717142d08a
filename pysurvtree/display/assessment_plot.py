"""Plots of an assessment: calibration with a histogram, scores over time, and decision curves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.lines import Line2D

from pysurvtree.assessment.result import Assessment
from pysurvtree.assessment.tables import TREAT_ALL
from pysurvtree.data.columns import rows_where
from pysurvtree.display.assessment_text import target_name
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal
from pysurvtree.errors import InputError

MOST_TARGETS_DRAWN = 12
_MOST_WITH_BANDS, _N_BINS = 3, 40
_DASHES = ("solid", (0, (5, 1.5)), (0, (1.5, 1)), "dashdot")
_MARKERS = "os^Dv"


def _styles(result: Assessment) -> dict[str, dict[str, Any]]:
    """The dashes differ too, so that the models can be told apart in grey."""
    return {
        name: line_style(index) | {"linestyle": _DASHES[index % len(_DASHES)]}
        for index, name in enumerate(result.predictions.risks)
    }


def _curve(ax: Any, x: Any, table: pd.DataFrame, column: str, style: dict[str, Any], n_models: int) -> None:
    ax.plot(x, table[column], **style)
    if n_models <= _MOST_WITH_BANDS:
        ax.fill_between(x, table["lower"], table["upper"], color=style["color"], alpha=0.13, linewidth=0)


def _calibration(result: Assessment, cause: Any, time: float, figure: Figure, place: SubplotSpec) -> None:
    grid, predictions, styles = (
        place.subgridspec(2, 1, height_ratios=(4.5, 1), hspace=0),
        result.predictions,
        _styles(result),
    )
    ax = axes_or_new(figure.add_subplot(grid[0]))
    below = axes_or_new(figure.add_subplot(grid[1], sharex=ax))
    curves, groups = (
        rows_where(table, cause=cause, time=time) for table in (result.calibration, result.calibration_groups)
    )
    highest = np.nanmax(pd.concat([curves, groups])[["predicted", "observed"]].to_numpy(float))
    top = min(1.0, 1.15 * float(highest)) or 1.0
    ax.plot([0, top], [0, top], color="0.55", linewidth=0.8)
    at = (
        [predictions.sample.y.causes[number - 1] for number in predictions.causes].index(cause),
        predictions.times.tolist().index(time),
    )
    for index, (name, style) in enumerate(styles.items()):
        curve, own = rows_where(curves, model=name), rows_where(groups, model=name)
        _curve(ax, curve["predicted"], curve, "observed", style, len(styles))
        ax.plot(
            own["predicted"],
            own["observed"],
            _MARKERS[index % len(_MARKERS)],
            color=style["color"],
            markersize=4,
        )
        if len(styles) == 1:
            ax.vlines(own["predicted"], own["lower"], own["upper"], color=style["color"], linewidth=0.7)
        risks = predictions.risks[name].values[0, *at].clip(max=top)
        counts, edges = np.histogram(risks, _N_BINS, (0, top))
        below.stairs(counts, edges, fill=len(styles) == 1, color=style["color"])
    ax.set(xlim=(0, top), ylim=(0, top), ylabel="Observed risk")
    ax.set_title(f"Calibration: {_target(result, cause, time)}", fontsize="medium")
    ax.tick_params(labelbottom=False)
    below.set(xlabel="Predicted risk", ylabel="Rows")


def _target(result: Assessment, cause: Any, time: float) -> str:
    name = target_name(result, cause, time)
    return literal(name[0].lower() + name[1:], 40)


def _decision(result: Assessment, cause: Any, time: float, figure: Figure, place: SubplotSpec) -> None:
    ax, table, styles = (
        axes_or_new(figure.add_subplot(place)),
        rows_where(result.net_benefit, cause=cause, time=time),
        _styles(result),
    )
    risk = float(rows_where(result.observed, cause=cause, time=time)["risk"].iloc[0]) or 1.0
    everyone, useful = rows_where(table, model=TREAT_ALL), table[table["estimate"] > risk / 50]["threshold"]
    ax.plot(everyone["threshold"], everyone["estimate"], color="0.55", linewidth=1, label="Treat all")
    ax.axhline(0, color="black", linewidth=1, label="Treat none")
    for name, style in styles.items():
        own = rows_where(table, model=name)
        _curve(ax, own["threshold"], own, "estimate", style | {"marker": "o" * (len(own) < 10)}, len(styles))
    end = min(1.0, 1.15 * max([risk, *useful]))
    ax.set(
        xlim=(0, end),
        ylim=(-0.15 * risk, 1.2 * risk),
        xlabel="Risk above which one would treat",
        ylabel="Net benefit",
    )
    ax.set_title(f"Decisions: {_target(result, cause, time)}", fontsize="medium")
    ax.legend(frameon=False, loc="upper right")


def _over_time(result: Assessment, cause: Any, measure: str, figure: Figure, place: SubplotSpec) -> None:
    ax, styles = axes_or_new(figure.add_subplot(place)), _styles(result)
    table = rows_where(result.over_time, cause=cause, measure=measure)
    ax.axhline(0.5 if measure == "auc" else 0.0, color="0.55", linewidth=0.8)
    for name, style in styles.items():
        own = rows_where(table, model=name)
        _curve(ax, own["time"], own, "estimate", style | {"marker": "."}, len(styles))
        if len(own) == 1:
            ax.vlines(own["time"], own["lower"], own["upper"], color=style["color"], linewidth=1)
    ax.set(xlim=(0, 1.04 * table["time"].max()), xlabel="Time", ylabel=measure.upper())
    which = f": {cause_label(cause)}" * (len(result.outcome.coding.causes) > 1)
    ax.set_title(
        f"{'Discrimination' if measure == 'auc' else 'Overall accuracy'} over time{which}", fontsize="medium"
    )


def plot_assessment(result: Assessment, kind: str) -> Figure:
    targets = list(result.observed[["cause", "time"]].itertuples(index=False))
    if len(targets) > MOST_TARGETS_DRAWN and kind != "time":
        raise InputError(
            f'A plot shows up to {MOST_TARGETS_DRAWN} causes and times, not {len(targets)}. Use kind="time".'
        )
    by_target = {"calibration": _calibration, "decision": _decision}
    panels: list[Callable[[Figure, SubplotSpec], None]] = [
        partial(draw, result, *target)
        for target in targets
        for name, draw in by_target.items()
        if kind in (name, "all")
    ]
    if kind in ("time", "all"):
        causes = dict.fromkeys(cause for cause, _ in targets)
        panels += [
            partial(_over_time, result, cause, measure) for cause in causes for measure in ("auc", "ipa")
        ]
    n_columns = min(len(panels), 2)
    n_rows, styles = -(-len(panels) // n_columns), _styles(result)
    height = {"time": 3.2, "calibration": 4.8}.get(kind, 4.0)
    figure = plt.figure(figsize=(4.6 * n_columns + 0.2, height * n_rows + 0.4), layout="constrained")
    grid = figure.add_gridspec(n_rows, n_columns)
    for index, draw in enumerate(panels):
        draw(figure, grid[index])
    if len(styles) > 1:
        figure.legend(
            [Line2D([], [], **style) for style in styles.values()],
            [literal(name, 24, 2) for name in styles],
            loc="outside upper center",
            ncols=2 * n_columns,
            frameon=False,
        )
    return figure

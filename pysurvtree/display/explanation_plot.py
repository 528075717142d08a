"""How one row's predictors lead from the base value to its risk."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from pysurvtree.data.columns import label
from pysurvtree.display.style import ACCENT_COLOUR, MAIN_COLOUR, axes_or_new, cause_label, literal
from pysurvtree.engine.explanation import Explanation


def _shown(value: Any) -> str:
    return (
        "missing"
        if pd.isna(value)
        else f"{value:.4g}"
        if isinstance(value, float) and abs(value) < 1e4
        else label(value)
    )


def plot_explanation(result: Explanation, row: int, ax: Axes | None, top: int) -> Axes:
    values, data = result.values.iloc[row].to_numpy(), result.data.iloc[row]
    order = np.argsort(-np.abs(values), kind="stable")
    top += len(order) == top + 1
    names = [literal(f"{data.index[place]} = {_shown(data.iloc[place])}", 34, 2) for place in order[:top]]
    steps = values[order[:top]]
    if len(order) > top:
        names, steps = [*names, f"{len(order) - top:,} others"], np.append(steps, values[order[top:]].sum())
    names, steps = names[::-1], steps[::-1]
    ends = result.base_value + np.cumsum(steps)
    ax = axes_or_new(ax, (6.8, 1.7 + 0.34 * len(steps)))
    ax.barh(
        range(len(steps)),
        steps,
        0.65,
        ends - steps,
        color=[ACCENT_COLOUR if step > 0 else MAIN_COLOUR for step in steps],
    )
    for place, (step, end) in enumerate(zip(steps, ends, strict=True)):
        text = f"{100 * step:+z.1f}".replace("-", "−")
        ax.annotate(
            text,
            (max(end, end - step), place),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
            bbox={"color": "white", "pad": 0.5},
        )
    ax.axvline(
        result.base_value,
        color="0.5",
        linestyle="dashed",
        linewidth=1,
        zorder=0,
        label=f"Base value, {result.base_value:.1%}",
    )
    ax.axvline(
        result.risk[row], color="black", linewidth=1, zorder=0, label=f"Prediction, {result.risk[row]:.1%}"
    )
    ax.set_yticks(range(len(steps)), names)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    whose = literal(f"row {result.values.index[row]}", 30, 1)
    ax.set_xlabel(f"{cause_label(result.cause)}: risk by time {label(result.time)} for {whose}")
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax

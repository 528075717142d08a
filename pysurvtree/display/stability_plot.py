"""The plot of a tree's stability."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from pysurvtree.display.style import ACCENT_COLOUR, axes_or_new, literal
from pysurvtree.tree.stability import Stability

_MOST_PREDICTORS, _MOST_PANELS, _MOST_BARS = 20, 4, 5
_OTHER_COLOUR = "0.6"


def _colours(table: pd.DataFrame) -> list[str]:
    return [ACCENT_COLOUR if in_tree else _OTHER_COLOUR for in_tree in table["in_tree"]]


def _bars(ax: Axes, names: list[str], table: pd.DataFrame, least_rows: int) -> None:
    ax.barh(np.arange(len(table)), table["share"], color=_colours(table))
    ax.set_yticks(range(len(table)), [literal(name, 28, 2) for name in names])
    ax.set(xlim=(0, 1), ylim=(max(len(table), least_rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def plot_stability(result: Stability) -> Figure:
    predictors = result.predictors.head(_MOST_PREDICTORS)
    shown = predictors.index[predictors["share"] > 0][:_MOST_PANELS]
    figure = plt.figure(
        figsize=(9, max(1.2 + 1.3 * len(shown), 1.4 + 0.3 * len(predictors))), layout="constrained"
    )
    halves = figure.add_gridspec(1, 2)
    ax = axes_or_new(figure.add_subplot(halves[0]))
    _bars(ax, list(predictors.index), predictors, 0)
    ax.set_xlabel(f"Share of {result.n_trees} resampled trees that use it")
    places = halves[1].subgridspec(max(len(shown), 1), 1)
    for index, name in enumerate(shown):
        ax = axes_or_new(figure.add_subplot(places[index]))
        cuts = result.cuts[result.cuts["predictor"] == name]
        if len(cuts) <= _MOST_BARS or cuts["threshold"].isna().all():
            _bars(ax, list(cuts["cut"][:_MOST_BARS]), cuts[:_MOST_BARS], 3)
            continue
        ax.vlines(cuts["threshold"], 0, cuts["share"], _colours(cuts), linewidth=2)
        ax.scatter(cuts["threshold"], cuts["share"], 14, _colours(cuts), clip_on=False, zorder=3)
        ax.set(xlabel=literal(f"Cuts of {name}", 44, 2), ylim=(0, None))
        ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    handles = [
        Patch(color=ACCENT_COLOUR, label="In this tree"),
        Patch(color=_OTHER_COLOUR, label="Not in it"),
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=2, frameon=False)
    return figure

"""The plot of predictors' importance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pysurvtree.data import settings
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal


def plot_importance(importance: pd.Series | pd.DataFrame, ax: Axes | None = None, *, top: int = 25) -> Axes:
    """Draw the result of a model's `importance()` as bars, for its first `top` predictors.

    The result of `importance_limits()` gets a line from each lower limit to its upper one.
    """
    limits = None
    if isinstance(importance, pd.DataFrame) and isinstance(importance.index, pd.MultiIndex):
        limits, by_cause = importance, importance.groupby(level=1, sort=False)["importance"]
        importance = pd.DataFrame({cause: values.droplevel(1) for cause, values in by_cause})
    table = pd.DataFrame(importance).head(settings.whole_number("top", top, 1))
    names = [literal(str(name), 36, 2) for name in table.index]
    row_height = max(0.12 * table.shape[1] + 0.1, 0.36 if any("\n" in name for name in names) else 0.24)
    ax = axes_or_new(ax, (6.8, 1.2 + row_height * len(table)))
    thickness = 0.75 / table.shape[1]
    for index, (column, values) in enumerate(table.items()):
        places = np.arange(len(table)) + (index - (table.shape[1] - 1) / 2) * thickness
        ax.barh(places, values, thickness, color=line_style(index)["color"], label=cause_label(column))
        if limits is not None:
            own = limits.loc[[(name, column) for name in table.index]]
            ax.hlines(places, own["lower"], own["upper"], color="black", linewidth=0.8)
    ax.set_yticks(range(len(table)), names)
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlabel(
        ("Importance" if limits is None else "Importance, with its limits")
        + (f" (the first {top} of {len(importance):,} predictors)" if len(importance) > top else "")
    )
    if table.shape[1] > 1:
        ax.legend(frameon=False, loc="lower right")
    return ax

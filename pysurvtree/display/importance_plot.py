"""The plot of predictors' importance."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pysurvtree.data import settings
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal


def plot_importance(importance: pd.Series | pd.DataFrame, ax: Axes | None = None, *, top: int = 25) -> Axes:
    """Draw the importance of predictors as horizontal bars.

    Parameters
    ----------
    importance : pandas.Series or pandas.DataFrame
        The result of a tree's or a forest's `importance`. Each column gets its own bars. The result of a
        forest's `importance_limits` also gets a line from each lower limit to its upper one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.
    top : int, default 25
        The number of predictors to draw, from the start of the table.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> forest = pst.CompetingRisksForest(n_estimators=20, random_state=1)
    >>> forest = forest.fit_formula("Surv(time, status) ~ age + bili + albumin", pbc)
    >>> pst.plot_importance(forest.importance(), top=2).get_xlabel()
    'Importance (the first 2 of 3 predictors)'
    """
    limits = None
    if isinstance(importance, pd.DataFrame) and isinstance(importance.index, pd.MultiIndex):
        limits, by_cause = importance, importance.groupby(level=1, sort=False)["importance"]
        importance = pd.DataFrame({cause: values.droplevel(1) for cause, values in by_cause})
    table = pd.DataFrame(importance).head(settings.whole_number("top", top, 1))
    if table.shape[1] == 2 and table.iloc[:, 0].round(12).equals(table.iloc[:, 1].round(12)):
        table = table.iloc[:, :1]  # one cause, and the mean of it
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

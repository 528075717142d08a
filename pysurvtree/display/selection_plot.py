"""The plots from which a tree's size is chosen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, ScalarFormatter

from pysurvtree.display.style import ACCENT_COLOUR, MAIN_COLOUR, axes_or_new
from pysurvtree.display.words import counted
from pysurvtree.tree.pruning import PruningPath
from pysurvtree.tree.selection import Candidates


def plot_selection(candidates: Candidates, n_leaves: int, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    table = candidates.to_frame()
    sizes = table["n_leaves"]
    apparent = table["G"] - candidates.penalty * (sizes - 1)
    ax.plot(sizes, apparent, color="0.55", linestyle="dashed", label="On the learning rows")
    if table["score"].notna().all():
        ax.plot(sizes, table["score"], color=MAIN_COLOUR, marker="o", markersize=3, label="Validated")
        # The largest trees would otherwise flatten the peak, which is what the reader looks for.
        height = max(table["score"].max(), 5 * candidates.penalty, 1.0)
        ax.set_ylim(
            max(table["score"].min(), -height) - 0.05 * height,
            min(max(apparent.max(), height), 2.5 * height) * 1.05,
        )
    ax.axvline(n_leaves, color=ACCENT_COLOUR, linewidth=1, label=counted(n_leaves, "leaf", "leaves"))
    ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="Leaves", ylabel=f"G − {candidates.penalty:.3g} × splits")
    ax.xaxis.set_major_locator(FixedLocator(np.outer(10 ** np.arange(6), [1, 2, 3, 5]).ravel().tolist()))
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False)
    return ax


def plot_pruning(path: PruningPath, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    ax.plot(path.n_splits[:-1] + 1, path.alpha[1:], color=MAIN_COLOUR, marker="o", markersize=3)
    ax.axvline(
        path.kink, color=ACCENT_COLOUR, linewidth=1, label=f"Kink, {counted(path.kink, 'leaf', 'leaves')}"
    )
    strength = "Largest" if path.method == "segal" else "Mean"
    ax.set(xlabel="Leaves", ylabel=f"{strength} statistic of the weakest branch", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax

"""A drawn tree, with a curve in each leaf.

Everything is placed in inches, so that labels keep their size and the figure grows with the tree.
"""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pysurvtree.arrays import Floats
from pysurvtree.display.curves import (
    curve_label,
    draw_cause,
    draw_survival,
    mean_label,
    require_few_strata,
    top_of_means,
)
from pysurvtree.display.style import cause_label, line_style, literal, tidy
from pysurvtree.display.text import counted
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.tree.fitted import FittedTree

Styles = dict[tuple[int, int], tuple[str, dict[str, Any]]]

MOST_LEAVES_DRAWN = 100
_FONT_SIZE = 8.0
_LINE = 1.25 * _FONT_SIZE / 72
_CHARACTERS_PER_INCH = 12.5
_LEFT_MARGIN, _BOTTOM_MARGIN, _PANEL_GAP = 0.5, 0.5, 0.2
_LEAF_TITLE = 3 * _LINE + 0.12
_BOX = {"boxstyle": "round,pad=0.35", "facecolor": "#EAF1F7", "edgecolor": "#5B7C99"}
_CLEARING = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": "none"}


def plot_tree(fitted: FittedTree) -> Figure:
    tree, strata, holds_values_fixed = fitted.tree, fitted.schema.strata, fitted.counts.predictors_change
    n_leaves = len(tree.leaves)
    if n_leaves > MOST_LEAVES_DRAWN:
        raise InputError(
            f"A drawing holds up to {MOST_LEAVES_DRAWN} leaves, not {n_leaves:,}. Prune the tree first."
        )
    require_few_strata(strata)
    slot = float(np.clip(6.4 / n_leaves, 1.4, 3.0))
    panel_height = 0.75 * slot
    boxes, edges = _labels(fitted, int(slot * _CHARACTERS_PER_INCH))
    box_height = _tallest(boxes) + 0.12
    level = box_height + _tallest(edges) + 0.3
    margin = _LEFT_MARGIN + 0.15 * holds_values_fixed
    width = margin + n_leaves * slot + 0.05
    legend_columns = max(1, int(width // 2))
    styles = _curve_styles(fitted)
    legend = {name: style for name, style in styles.values() if name}
    legend_height = -(-len(legend) // legend_columns) * 0.24
    panel_bottom = _BOTTOM_MARGIN + legend_height
    leaf_top = panel_bottom + panel_height + _LEAF_TITLE
    height = leaf_top + tree.depth.max() * level + 0.1

    figure = plt.figure(figsize=(width, height))
    canvas = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    canvas.set_axis_off()
    x = margin + slot * _positions(tree)
    top = leaf_top + (tree.depth.max() - tree.depth) * level
    for node, text in boxes.items():
        canvas.text(
            x[node], top[node] - box_height / 2, text, ha="center", va="center", size=_FONT_SIZE, bbox=_BOX
        )
    for node, text in edges.items():
        fork = top[tree.parent[node]] - box_height / 2
        end = top[node] - box_height / 2 if tree.is_split[node] else leaf_top
        canvas.plot([x[tree.parent[node]], x[node], x[node]], [fork, fork, end], color="#5B7C99", linewidth=1)
        middle = top[node] + (level - box_height) / 2
        canvas.text(x[node], middle, text, ha="center", va="center", size=_FONT_SIZE, bbox=_CLEARING)
    for place, leaf in enumerate(tree.leaves):
        left = x[leaf] - (slot - _PANEL_GAP) / 2
        ax = figure.add_axes(
            (left / width, panel_bottom / height, (slot - _PANEL_GAP) / width, panel_height / height)
        )
        _draw_leaf(ax, fitted, int(leaf), styles, is_first=place == 0)
        if place == 0:
            probability = "Incidence" if fitted.prognosis.causes else "Survival"
            quantity = mean_label(strata) if fitted.mean_curves else probability
            ax.set_ylabel(curve_label(quantity, holds_values_fixed), size=_FONT_SIZE)
    if legend:
        handles = [Line2D([], [], **style) for style in legend.values()]
        figure.legend(
            handles,
            list(legend),
            loc="lower center",
            ncols=legend_columns,
            frameon=False,
            fontsize=_FONT_SIZE,
        )
    return figure


def _labels(fitted: FittedTree, characters: int) -> tuple[dict[int, str], dict[int, str]]:
    """The text in each split's box, and on the edge above each other node."""
    tree = fitted.tree
    boxes, edges = {}, {}
    for node in range(1, len(tree)):
        branch = fitted.wording.branch(node)
        name, condition = branch.name, branch.predicate
        parent = int(tree.parent[node])
        boxes[parent] = (
            f"{literal(name, characters, 6)}\n[{parent + 1}] χ² = {tree.nodes.statistic[parent]:.1f}"
        )
        edges[node] = literal(
            condition.replace("<=", "≤", 1) if condition.startswith("<=") else condition, characters, 6
        )
    return boxes, edges


def _tallest(texts: dict[int, str]) -> float:
    return max((text.count("\n") + 1 for text in texts.values()), default=0) * _LINE


def _positions(tree: Tree) -> Floats:
    """Leaves in equal slots, and each split midway between its children."""
    x = np.cumsum(~tree.is_split, dtype=np.float64) - 0.5
    for node in np.flatnonzero(tree.is_split)[::-1]:
        x[node] = (x[node + 1] + x[tree.nodes.right[node]]) / 2
    return x


def _curve_styles(fitted: FittedTree) -> Styles:
    """By stratum and cause, which is 0 for survival: the curve's name in the legend, and its looks."""
    schema, chosen = fitted.schema, fitted.prognosis.causes
    # All causes are drawn unless strata crowd the panel. The tree's own come first, and bolder.
    drawn = chosen if schema.strata else range(1, len(schema.coding.causes) + 1)
    others = tuple(cause for cause in drawn if cause not in chosen)
    styles = {}
    for index, (stratum, cause) in enumerate(
        product(range(max(len(schema.strata), 1)), chosen + others if chosen else (0,))
    ):
        names = [cause_label(schema.coding.causes[cause - 1])] if cause else []
        names += [literal(name, 26, 1) for name in schema.strata[stratum : stratum + 1]]
        styles[stratum, cause] = (
            ", ".join(names),
            {**line_style(index), "linewidth": 0.8 if cause in others else 1.4},
        )
    return styles


def _draw_leaf(ax: Axes, fitted: FittedTree, leaf: int, styles: Styles, is_first: bool) -> None:
    for (stratum, cause), (_, style) in styles.items():
        curve = fitted.curves[leaf].get(stratum)
        if fitted.mean_curves:
            if stratum in fitted.mean_curves[leaf]:
                draw_cause(
                    ax, fitted.mean_curves[leaf][stratum], 0, 0.95 if len(styles) == 1 else None, **style
                )
        elif isinstance(curve, CauseCurve):
            draw_cause(ax, curve, cause - 1, None, **style)
        elif curve is not None:
            draw_survival(ax, curve, band=len(styles) == 1, **style)
    tidy(ax)
    ax.set(xlim=(0, 1.02 * fitted.last_time or 1), ylim=(0, 1.03), yticks=[0, 0.5, 1])
    if fitted.mean_curves:
        ax.set_ylim(0, top_of_means(fitted.mean_curves))
        ax.yaxis.set_major_locator(MaxNLocator(3))
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.tick_params(labelsize=_FONT_SIZE - 1, labelleft=is_first, length=2)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.set_xlabel("Time", size=_FONT_SIZE, labelpad=2)
    size = f"{counted(fitted.n[leaf], 'row')}\n{counted(fitted.events[leaf], 'event')}"
    ax.set_title(f"[{leaf + 1}] O/E {fitted.relative_risk[leaf]:.2f}\n{size}", size=_FONT_SIZE, pad=4)

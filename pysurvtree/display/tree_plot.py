"""A drawn tree, with a curve in each leaf.

Everything is placed in inches, so that labels keep their size and the figure grows with the tree.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.assessment.reading import judged_times
from pysurvtree.data import settings
from pysurvtree.data.times import read_time, rounded_down
from pysurvtree.display.assessment_text import p_value_clause, ratio_text
from pysurvtree.display.curves import mean_label, pools_strata, y_label
from pysurvtree.display.panel import Line, Scales, counted_as, draw_lines, draw_numbers, wants_numbers
from pysurvtree.display.style import cause_label, line_style, literal, shortened, tidy
from pysurvtree.display.text import ratio_name
from pysurvtree.display.tree_outline import branch_text, for_curves, plot_outline
from pysurvtree.display.words import counted
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.tree.amalgamation import with_groups
from pysurvtree.tree.fitted import FittedTree, has_all_times
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

Styles = dict[tuple[int, int], tuple[str, dict[str, Any]]]

MOST_LEAVES_DRAWN = 100
_MOST_LEAVES_WITH_CURVES, _MOST_ROWS_OF_NUMBERS = 6, 4
_FONT_SIZE = 8.0
_LINE = 1.25 * _FONT_SIZE / 72
_CHARACTERS_PER_INCH = 12.5
_LEFT_MARGIN, _BOTTOM_MARGIN, _PANEL_GAP = 0.55, 0.5, 0.34
_LEAF_TITLE = 3 * _LINE + 0.12
_BOX = {"boxstyle": "round,pad=0.35", "facecolor": "#EAF1F7", "edgecolor": "#5B7C99"}
_CLEARING = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": "none"}


def plot_tree(
    model: FittedTree,
    kept: Training | None,
    data: Any,
    layout: str,
    time: Any,
    pool: bool | None,
    options: FigureOptions,
) -> Figure:
    if model.n_leaves > MOST_LEAVES_DRAWN:
        raise InputError(
            f"A drawing holds up to {MOST_LEAVES_DRAWN} leaves, not {model.n_leaves:,}. Prune the tree first."
        )
    training = None if kept is None and data is None else model.rows_from(kept, data)
    if training:
        model.require_same_rows(training)
    model, strata = with_groups(model, training), model.schema.strata * model.is_prognostic
    if settings.one_of("layout", layout, ("auto", "curves", "compact")) == "auto":
        is_large = model.n_leaves > _MOST_LEAVES_WITH_CURVES and not for_curves(options)
        layout = "compact" if is_large or time is not None else "curves"
    if time is not None and not (layout == "compact" and model.is_prognostic):
        raise InputError(
            "time is that of the risks in the compact layout of a prognostic tree. Leave it out."
        )
    is_compact = layout == "compact"
    if is_compact and strata and pool is None:
        pool = training is not None or time is not None
    pools = bool(pool and strata) if is_compact else pools_strata(pool, strata, training is not None)
    model = model.with_all_times(training, None, pools) if training or pools else model
    if not is_compact:
        return _plot_with_curves(model, pools, options)
    if time is not None and read_time("time", time) > model.last_time:
        raise InputError(
            f"The time {time} is past the end of follow-up, {model.last_time:g}. Check its unit."
        )
    if time is None and not (strata and not pools):
        rows = training and model.learning_rows(training).rows
        time = judged_times(rows, None)[0] if rows else rounded_down(model.last_time / 2, 1)
    return plot_outline(model, None if strata and not pools else read_time("time", time), options)


def _plot_with_curves(fitted: FittedTree, pools: bool, options: FigureOptions) -> Figure:
    tree, n_leaves, holds_values_fixed = fitted.tree, fitted.n_leaves, fitted.counts.predictors_change
    styles = _curve_styles(fitted)
    lines = [_leaf_lines(fitted, leaf, styles) for leaf in tree.leaves.tolist()]
    scales = Scales.of([line for own in lines for line in own], options, 5 if n_leaves <= 3 else 4)
    row_names = [shortened(name, 18) for name in fitted.curve_names] or [""]
    n_named = len(row_names)
    numbers = wants_numbers(n_named, has_all_times(fitted.curves), options, n_named <= _MOST_ROWS_OF_NUMBERS)
    if options.bands is None and len(styles) > 2:
        options = replace(options, bands=False)
    slot = float(np.clip(6.4 / n_leaves, 1.55, 3.0))
    panel_height = 0.75 * slot
    boxes, edges = _labels(fitted, int(slot * _CHARACTERS_PER_INCH), options)
    box_height = _tallest(boxes) + 0.12
    level = box_height + _tallest(edges) + 0.3
    margin = max(
        _LEFT_MARGIN + 0.15 * (holds_values_fixed or pools), numbers * (0.2 + max(map(len, row_names)) / 15)
    )
    width = margin + n_leaves * slot + 0.05
    legend_columns = max(1, int(width // 2))
    legend = {name: style for name, style in styles.values() if name}
    legend_height = -(-len(legend) // legend_columns) * 0.24 + 0.2 * (not fitted.is_prognostic)
    panel_bottom = _BOTTOM_MARGIN + legend_height + numbers * (n_named + 1) * _LINE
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
        draw_lines(ax, lines[place], scales, options)
        tidy(ax)
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        ax.tick_params(labelsize=_FONT_SIZE - 1, labelleft=place == 0, length=2)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
        ax.set_xlabel(literal(options.time_label), size=_FONT_SIZE, labelpad=2)
        ax.set_title(_leaf_title(fitted, int(leaf), options), size=_FONT_SIZE, pad=4)
        if numbers and lines[place]:
            heading = f"{counted_as(fitted.counts, options)} at risk".capitalize() * (place == 0)
            names = [name * (place == 0) for name in row_names]
            draw_numbers(ax, lines[place], names, scales.ticks, heading, _FONT_SIZE - 1, 28)
        if place == 0:
            probability = "Incidence" if fitted.prognosis.causes else "Survival"
            quantity = mean_label(fitted.schema.strata) if fitted.mean_curves else probability
            pooled = ",\nstrata pooled" * (pools and options.ylabel is None)
            ax.set_ylabel(y_label(quantity, scales, fitted.counts, options) + pooled, size=_FONT_SIZE)
    if legend:
        handles = [Line2D([], [], **style) for style in legend.values()]
        figure.legend(
            handles,
            list(legend),
            loc="lower center",
            ncols=legend_columns,
            frameon=False,
            title=f"HR is the {ratio_name(fitted)}" if isinstance(fitted, FittedTreatmentTree) else None,
            title_fontsize=_FONT_SIZE,
            fontsize=_FONT_SIZE,
        )
    return figure


def _labels(
    fitted: FittedTree, characters: int, options: FigureOptions
) -> tuple[dict[int, str], dict[int, str]]:
    """The text in each split's box, and on the edge above each other node."""
    tree = fitted.tree
    boxes, edges = {}, {}
    for node in range(1, len(tree)):
        branch = fitted.wording.branch(node)
        parent = int(tree.parent[node])
        statistic = tree.nodes.statistic[parent]
        boxes[parent] = f"{literal(branch.name, characters, 6)}\n[{parent + 1}] χ² = {statistic:.1f}"
        if options.p_value:
            boxes[parent] += (
                f"\n{p_value_clause(special.chdtrc(fitted.candidates.df, statistic))}\n(optimistic)"
            )
        edges[node] = literal(branch_text(branch), characters, 6)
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
    drawn = chosen if fitted.curve_names else range(1, len(schema.coding.causes) + 1)
    others = tuple(cause for cause in drawn if cause not in chosen)
    styles, names_of_curves = {}, fitted.curve_names
    if isinstance(fitted, FittedTreatmentTree):
        names_of_curves = tuple(
            f"{schema.encoding.names[fitted.arms.feature]} = {arm}" for arm in names_of_curves
        )
    for index, (stratum, cause) in enumerate(
        product(range(max(len(fitted.curve_names), 1)), chosen + others if chosen else (0,))
    ):
        names = [cause_label(schema.coding.causes[cause - 1])] if cause else []
        names += [shortened(name, 26) for name in names_of_curves[stratum : stratum + 1]]
        styles[stratum, cause] = (
            ", ".join(names),
            {**line_style(index), "linewidth": 0.8 if cause in others else 1.4},
        )
    return styles


def _leaf_lines(fitted: FittedTree, leaf: int, styles: Styles) -> list[Line]:
    curves: Any = (fitted.mean_curves or fitted.curves)[leaf]
    return [
        Line(curves[stratum], style, stratum, max(cause - 1, 0), conf_type="log-log")
        for (stratum, cause), (_, style) in styles.items()
        if stratum in curves
    ]


def _leaf_title(fitted: FittedTree, leaf: int, options: FigureOptions) -> str:
    noun = None if fitted.counts.has_entry else options.counting
    size = f"{fitted.n[leaf]:,} {shortened(noun, 14)}" if noun else counted(fitted.n[leaf], "row")
    events = counted(fitted.events[leaf], "event")
    if isinstance(fitted, FittedTreatmentTree):
        effect = fitted.node_effects[["hazard_ratio", "lower", "upper"]].iloc[leaf]
        return f"[{leaf + 1}] {size}\n{events}\nHR {ratio_text(*effect)}"
    group = f", group {fitted.grouping.of_node[leaf]}" if fitted.grouping else ""
    return f"[{leaf + 1}] O/E {fitted.relative_risk[leaf]:.2f}{group}\n{size}\n{events}"

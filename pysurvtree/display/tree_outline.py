"""A tree in the compact layout: a line for each node, and beside each leaf its group and its risk."""

from dataclasses import fields
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from pysurvtree.arrays import Floats
from pysurvtree.display.assessment_text import percent, ratio_text
from pysurvtree.display.style import MAIN_COLOUR, cause_label, literal, ranked_style, shortened
from pysurvtree.display.text import ratio_name
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.risks import risk_and_error, risk_limits
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.rules import Condition

# In inches. With 30 leaves, the figure fits the text area of an A4 or a Letter page.
_WIDTH, _BODY_HEIGHT, _HEAD, _FOOT = 6.7, 8.2, 0.42, 0.34
_LEAST_ROW, _MOST_ROW = 0.135, 0.24
_RULES_END, _ROWS, _EVENTS, _GROUP, _VALUE, _PLOT_START = 2.95, 3.25, 3.78, 4.1, 5.47, 5.62
_FONT_SIZE = 7.5
_CHARACTERS_PER_INCH = 16.5
_OPTIONS = ("time_unit", "counting")


class _Column(NamedTuple):
    heading: str
    values: Floats  # leaves x the estimate and its limits
    texts: list[str]
    is_ratio: bool


def _column(fitted: FittedTree, time: float | None, options: FigureOptions) -> _Column:
    """`time` is None if the leaves have no single curve each."""
    leaves = fitted.tree.leaves
    if isinstance(fitted, FittedTreatmentTree):
        values = fitted.node_effects[["hazard_ratio", "lower", "upper"]].to_numpy()[leaves]
        control, treated = (shortened(arm, 10) for arm in fitted.arms.labels)
        return _Column(
            f"{ratio_name(fitted).capitalize()},\n{treated} against {control} (95% limits)",
            values,
            [ratio_text(*row) for row in values],
            True,
        )
    if time is None:
        ratios = fitted.relative_risk[leaves]
        values = np.column_stack([ratios, np.full((len(leaves), 2), np.nan)])
        return _Column("Observed over\nexpected events", values, [f"{ratio:.2f}" for ratio in ratios], True)
    cause, values = (*fitted.prognosis.causes, 1)[0], np.full((len(leaves), 3), np.nan)
    for place, leaf in enumerate(leaves):
        if curve := fitted.curves[leaf].get(0):
            risk, error = risk_and_error(curve, cause, np.array([time]))
            values[place] = np.ravel([risk, *risk_limits(risk, error, 0.95, curve.n_clusters)])
    what = (
        cause_label(fitted.causes[cause - 1])
        if fitted.prognosis.causes
        else "First event"
        if fitted.mean_curves
        else "Risk"
    )
    when = f"{time:,.10g} {literal(options.time_unit)}" if options.time_unit else f"time {time:,.10g}"
    return _Column(
        f"{what} by {when}\n(apparent, 95% limits)", 100 * values, [percent(*row) for row in values], False
    )


def branch_text(branch: Condition) -> str:
    """With the signs that type has."""
    predicate = branch.predicate
    return predicate.replace("<=", "≤", 1) if predicate.startswith("<=") else predicate


def for_curves(options: FigureOptions) -> list[str]:
    """The options that were given, and that only a figure with curves can follow."""
    return [
        one.name
        for one in fields(options)
        if one.name not in _OPTIONS and getattr(options, one.name) != one.default
    ]


def plot_outline(fitted: FittedTree, time: float | None, options: FigureOptions) -> Figure:
    if unused := for_curves(options):
        raise InputError(
            f"The compact layout has no curves, so it takes no {listing(unused)}. Use layout='curves'."
        )
    tree, column = fitted.tree, _column(fitted, time, options)
    indent = min(0.16, 1.1 / max(tree.depth.max(), 1))
    x = 0.1 + indent * tree.depth
    texts = ["All rows"]
    for node in range(1, len(tree)):
        branch = fitted.wording.branch(node)
        texts.append(
            literal(
                f"{branch.name} {branch_text(branch)}",
                int((_RULES_END - 0.2 - x[node]) * _CHARACTERS_PER_INCH),
                12,
            )
        )
    n_lines = np.array([text.count("\n") + 1 for text in texts])
    heights = np.clip(_BODY_HEIGHT / n_lines.sum(), _LEAST_ROW, _MOST_ROW) + (n_lines - 1) * 0.125
    body = heights.sum()
    y = np.cumsum(heights) - heights / 2
    figure = plt.figure(figsize=(_WIDTH, _HEAD + body + _FOOT))
    canvas = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(body + _FOOT, -_HEAD))
    canvas.set_axis_off()

    def write(text: str, across: float, down: float, ha: str = "right", **style: object) -> None:
        canvas.text(across, down, text, style, ha=ha, va="center", size=_FONT_SIZE)

    unit = "rows" if fitted.counts.has_entry or not options.counting else shortened(options.counting, 9)
    headings = {_ROWS: unit.capitalize(), _EVENTS: "Events", _WIDTH - 0.1: column.heading} | (
        {_GROUP + 0.14: "Group"} if fitted.grouping else {}
    )
    for across, heading in headings.items():
        write(heading, across, -0.2, weight="bold")
    canvas.plot([0.05, _WIDTH - 0.05], [-0.02, -0.02], color="black", linewidth=0.8)
    for node, text in enumerate(texts):
        is_leaf = not tree.is_split[node]
        write(text, x[node], y[node], "left")
        write(f"{fitted.n[node]:,}", _ROWS, y[node], color="black" if is_leaf else "0.5")
        write(f"{fitted.events[node]:,}", _EVENTS, y[node], color="black" if is_leaf else "0.5")
        if node:
            parent, stem = tree.parent[node], x[tree.parent[node]] + 0.03
            canvas.plot(
                [stem, stem, x[node] - 0.02],
                [y[parent] + heights[parent] / 2, y[node], y[node]],
                color="0.45",
                linewidth=0.6,
            )
        if is_leaf:
            canvas.fill_between(
                [x[node] - 0.02, _WIDTH - 0.05],
                *(y[node] + np.array([-0.46, 0.46]) * heights[node]),
                color="0.94",
                linewidth=0,
            )
    if isinstance(fitted, FittedTreatmentTree) and len(tree) > 1:
        write(
            ratio_text(*fitted.node_effects[["hazard_ratio", "lower", "upper"]].iloc[0]),
            _VALUE,
            y[0],
            color="0.4",
        )
    colours = [MAIN_COLOUR] * len(tree.leaves)
    for place, leaf in enumerate(tree.leaves):
        write(column.texts[place], _VALUE, y[leaf])
        if fitted.grouping:
            group, n_groups = fitted.grouping.of_node[leaf], fitted.grouping.of_node.max()
            write(str(group), _GROUP, y[leaf], "center", weight="bold")
            colours[place] = ranked_style(group - 1, n_groups)["color"]
    height = figure.get_figheight()
    ax = figure.add_axes(
        (_PLOT_START / _WIDTH, _FOOT / height, (_WIDTH - 0.15 - _PLOT_START) / _WIDTH, body / height)
    )
    _draw_estimates(ax, column, y[tree.leaves], colours)
    ax.set_ylim(body, 0)
    return figure


def _draw_estimates(ax: Axes, column: _Column, places: Floats, colours: list[str]) -> None:
    ax.hlines(places, column.values[:, 1], column.values[:, 2], colors=colours, linewidth=1)
    ax.scatter(column.values[:, 0], places, s=12, color=colours, zorder=3, clip_on=False)
    if column.is_ratio:
        sizes = column.values[column.values > 0]
        ax.set(
            xscale="log", xlim=(max(sizes.min(initial=0.5), 0.02) / 1.1, min(sizes.max(initial=2), 50) * 1.1)
        )
        ax.axvline(1, color="0.4", linewidth=0.6)
        low, high = ax.get_xlim()
        base = next(base for base in (2.0, 4.0, 10.0) if high / low < base**4)
        ax.set_xticks([tick for tick in base ** np.arange(-4, 5) if low <= tick <= high])
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.set_xlim(0, min(1.05 * np.nan_to_num(column.values).max(), 100) or 100)
        ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{'' if column.is_ratio else '%'}"))
    ax.set(yticks=[], facecolor="none")
    ax.tick_params(labelsize=_FONT_SIZE - 0.5, length=2)
    ax.spines[["top", "right", "left"]].set_visible(False)

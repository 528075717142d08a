"""The effects of an additive Cox model."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pysurvtree.additive.effects import effect_table
from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.terms import NumericTerm
from pysurvtree.data.columns import label
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal
from pysurvtree.errors import InputError

_USUAL_PANELS, _MOST_PANELS, _MOST_LEVELS_NAMED = 12, 24, 30
_WIDEST_RATIO = 4.0  # limits that lie further beyond the estimates run off the panel


def plot_effects(model: FittedAdditive, predictors: Any, cause: Any) -> Figure:
    causes = list(range(len(model.causes))) if cause is None else [model.place_of_cause(cause)]
    if predictors is None:
        features = np.argsort(-model.spread[:, causes].max(axis=1), kind="stable")[:_USUAL_PANELS].tolist()
    else:
        features = [model.place_of(name) for name in np.atleast_1d(predictors).tolist()]
    if not 1 <= len(features) <= _MOST_PANELS:
        raise InputError(f"A plot shows 1 to {_MOST_PANELS} predictors, not {len(features):,}.")
    n_columns = 2 if len(features) == 4 else min(len(features), 3)
    n_rows = -(-len(features) // n_columns)
    figure = plt.figure(figsize=(3.1 * n_columns + 1.2, 2.3 * n_rows + 0.8), layout="constrained")
    for number, feature in enumerate(features, 1):
        _draw(axes_or_new(figure.add_subplot(n_rows, n_columns, number)), model, feature, causes)
    figure.supylabel("Hazard ratio, with 95% limits", fontsize="medium")
    if len(model.causes) > 1:
        lines = [figure.axes[0].plot([], [], **line_style(number))[0] for number in range(len(causes))]
        labels = [cause_label(model.causes[place]) for place in causes]
        figure.legend(lines, labels, loc="outside upper center", ncols=min(len(causes), 4), frameon=False)
    return figure


def _draw(ax: Axes, model: FittedAdditive, feature: int, causes: list[int]) -> None:
    predictor, term = model.schema.encoding.predictors[feature], model.terms.terms[feature]
    is_curve = (
        isinstance(term, NumericTerm) and not (predictor.levels or term.is_binary) and term.low < term.high
    )
    tables = [effect_table(model, feature, place, None, None, 0.95) for place in causes]
    tables, name = [table.dropna(subset="value") for table in tables] if is_curve else tables, predictor.name
    for number, table in enumerate(tables):
        style = line_style(number)
        if is_curve:
            ax.fill_between(
                table["value"], table["lower"], table["upper"], color=style["color"], alpha=0.15, linewidth=0
            )
            ax.plot(table["value"], table["hazard_ratio"], **style)
        else:
            x = np.arange(len(table)) + 0.5 * (number - (len(causes) - 1) / 2) / len(causes)
            ax.vlines(x, table["lower"], table["upper"], linewidth=1, **style)
            ax.plot(x, table["hazard_ratio"], "o", markersize=4, color=style["color"])
    values = tables[0]["value"]
    if is_curve:
        ax.locator_params("x", nbins=5)
        name += f" (against {tables[0]['reference'].iloc[0]:.4g})"
    elif len(values) <= _MOST_LEVELS_NAMED:
        names = ["missing" if pd.isna(value) else literal(label(value), 12, 2) for value in values]
        ax.set_xticks(range(len(names)), names, rotation=90 * (sum(map(len, names)) > 28))
        ax.set_xlim(-0.5, len(names) - 0.5)
    else:
        ax.set_xticks([])
        name += f" ({len(values):,} levels)"
    ax.axhline(1, color="0.6", linewidth=0.8, zorder=0)
    whole = pd.concat(tables)
    low = min(np.fmax(whole["lower"].min(), whole["hazard_ratio"].min() / _WIDEST_RATIO), 0.7)
    high = max(np.fmin(whole["upper"].max(), whole["hazard_ratio"].max() * _WIDEST_RATIO), 1.4)
    ax.set(yscale="log", ylim=(low / 1.1, high * 1.1), xlabel=literal(name, 36, 2))
    ax.yaxis.set_major_locator(
        ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,))
        if high / low > 6
        else ticker.FixedLocator([0.25, 0.5, 0.7, 1, 1.5, 2, 3, 4])
    )
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())

"""The plot of partial dependence."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pysurvtree.data.columns import label
from pysurvtree.display.style import cause_label, line_style, literal, panels
from pysurvtree.errors import InputError
from pysurvtree.forest.dependence import PartialDependence

_MOST_TIMES = 8


def plot_dependence(result: PartialDependence) -> Figure:
    if len(result.times) > _MOST_TIMES:
        raise InputError(f"A plot shows up to {_MOST_TIMES} times, not {len(result.times)}.")
    quantities = {f"Time lost by {result.tau:.4g}": result.years_lost}
    quantities |= {
        f"Incidence at {label(time)}": result.incidence[:, :, index]
        for index, time in enumerate(result.times)
    }
    is_numeric = not any(isinstance(value, str | bool) for value in result.values)
    places = np.array(result.values, float) if is_numeric else np.arange(len(result.values))
    order = np.argsort(places)
    figure, axes = panels(len(quantities))
    for ax, (name, means) in zip(axes, quantities.items(), strict=True):
        for index, cause in enumerate(result.causes):
            style: dict[str, Any] = line_style(index) | (
                {"markersize": 3} if is_numeric else {"linestyle": "none"}
            )
            ax.plot(places[order], means[order, index], marker="o", label=cause_label(cause), **style)
        if not is_numeric:
            ax.set_xticks(
                places,
                [literal(label(value), 12, 2) for value in result.values],
                rotation=90 * (len(places) > 4),
            )
            ax.set_xlim(-0.5, len(places) - 0.5)
        ax.set(xlabel=literal(result.predictor, 36, 2), ylabel=name, ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure

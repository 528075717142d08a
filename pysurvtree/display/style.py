"""What all plots share."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pysurvtree.data.columns import label

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Neighbouring curves differ in their dashes too, for print in grey.
_DASHES = (
    "solid",
    (0, (5, 1.5)),
    (0, (1, 1)),
    (0, (6, 1.2, 1, 1.2)),
    (0, (2.5, 2.5)),
    (0, (5, 1, 1, 1, 1, 1)),
)
_BRIGHTNESS = (0.3, 0.59, 0.11)  # of red, green and blue
_PANELS_PER_ROW = 3
MAIN_COLOUR, ACCENT_COLOUR = _COLOURS[:2]


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of one of several unordered curves."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
    }


def ranked_style(index: int, count: int) -> dict[str, Any]:
    """The colour and dashes of one of several curves that run from best to worst."""
    if count <= 2:
        return line_style(index)
    # Darkened, because the middle of this scale is too pale for a thin line.
    colour = np.array(plt.colormaps["turbo"](np.linspace(0.12, 0.9, count)[index])[:3])
    colour *= min(0.85, 0.48 / (colour @ _BRIGHTNESS))
    return line_style(index) | {"color": tuple(colour)}


def literal(text: str, width: int = 0, most_lines: int | None = None) -> str:
    """Users' text, wrapped to `width`, and kept from being typeset as mathematics or hidden from a legend."""
    if width:
        text = textwrap.fill(text, width, max_lines=most_lines, placeholder=" …")
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def shortened(text: str, width: int) -> str:
    """`literal`, on one line."""
    text = " ".join(text.split())
    return literal(text if len(text) <= width else f"{text[: width - 1]}…")


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    if ax is None:
        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    tidy(ax)
    return ax


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of axes, and room on its right for a legend."""
    n_columns = 2 if count == 4 else min(count, _PANELS_PER_ROW)
    n_rows = -(-count // n_columns)
    figure = plt.figure(figsize=(3.4 * n_columns + 3.6, 2.6 * n_rows + 1.5), layout="constrained")
    return figure, [axes_or_new(figure.add_subplot(n_rows, n_columns, index + 1)) for index in range(count)]


def cause_label(cause: Any) -> str:
    if isinstance(cause, bool | np.bool_):
        return "Event"
    return literal(cause if isinstance(cause, str) else f"Cause {label(cause)}", 30)

"""Plots of a regression: its hazard ratios, one column's effect, and the effects against time."""

from itertools import compress
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from pysurvtree.arrays import Floats
from pysurvtree.display.assessment_text import p_value_text
from pysurvtree.display.style import ACCENT_COLOUR, MAIN_COLOUR, axes_or_new, cause_label, literal
from pysurvtree.errors import InputError, suggestion
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.contrasts import term_tests
from pysurvtree.regression.effects import Effect
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.proportionality import Proportionality

MOST_RATIOS_DRAWN, MOST_TERMS_DRAWN = 100, 24
_MOST_RESIDUALS_DRAWN = 5_000
_WIDEST_RATIO = 1e6


def _against_reference(model: FittedRegression, index: int) -> list[str]:
    """Names for the coefficients of a term that is one unordered factor. Empty for any other."""
    if index >= len(model.design.terms) or len(model.design.terms[index]) > 1:
        return []
    (coding,) = model.design.terms[index]
    predictor = model.schema.encoding.predictors[coding.feature]
    if coding.contrasts is None or predictor.ordered:
        return []
    first, *others = compress(predictor.levels or (), ~np.isnan(coding.contrasts[:, 0]))
    return [f"{predictor.name}: {level} against {first}" for level in others]


def ratio_rows(model: FittedRegression, level: float) -> list[dict[str, Any]]:
    """A row for each coefficient that can be read as a ratio, and one for each spline or polynomial."""
    table, tests = model.summary(level).table, term_tests(model).to_dict("index")
    rows: list[dict[str, Any]] = []
    is_curve = [any(coding.basis for coding in term) for term in model.design.terms]
    for index, (name, columns) in enumerate(model.term_columns.items()):
        if index < len(is_curve) and is_curve[index]:
            p_value, df = tests[name]["p_value"], tests[name]["df"]
            rows.append(
                {"name": name, "ratio": None, "text": f"a curve, {df:g} df", "p_value": p_value_text(p_value)}
            )
            continue
        names = _against_reference(model, index) or table.index[columns]
        for term, one in zip(names, table.iloc[columns].to_dict("records"), strict=True):
            ratio = one["hazard_ratio"], one["lower"], one["upper"]
            # A ratio per unit of a column with large values is close to 1, and needs more digits.
            digits = int(
                np.clip(np.ceil(-np.log10(np.nan_to_num(ratio[2] - ratio[1], nan=1.0) or 1.0)) + 1, 2, 8)
            )
            shown = [f"{value:.{digits}f}" if 0.01 <= value < 1000 else f"{value:.2g}" for value in ratio]
            text = shown[0] if np.isnan(ratio[1]) else "{} ({} to {})".format(*shown)
            rows.append({"name": term, "ratio": ratio, "text": text, "p_value": p_value_text(one["p_value"])})
    return rows


def _with_p(p_value: str) -> str:
    return f"p {p_value}" if p_value.startswith("<") else f"p = {p_value}"


def _height(rows: list[dict[str, Any]]) -> float:
    if not 1 <= len(rows) <= MOST_RATIOS_DRAWN:
        raise InputError(
            f"A plot shows 1 to {MOST_RATIOS_DRAWN} hazard ratios, not {len(rows):,}. Use the summary."
        )
    return 1.1 + len(rows) * (0.36 if any(len(row["name"]) > 34 for row in rows) else 0.26)


def _ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Plain numbers on a log scale."""
    for steps in ((1,), (1, 2, 5), (1, 1.5, 2, 3, 5, 7), (1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8)):
        ticks = np.outer(10.0 ** np.arange(-7, 8), steps).ravel()
        if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) >= 4:
            axis.set_major_locator(ticker.FixedLocator(ticks.tolist(), nbins=7))
            break
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def _range(ratios: Any) -> tuple[float, float]:
    logs = np.log(np.clip(np.append(ratios, 1.0), 1 / _WIDEST_RATIO, _WIDEST_RATIO))
    low, high = np.nanmin(logs), np.nanmax(logs)
    margin = 0.06 * (high - low) or 0.1
    return float(np.exp(low - margin)), float(np.exp(high + margin))


def plot_hazard_ratios(model: FittedRegression, ax: Axes | None, level: float) -> Axes:
    rows = ratio_rows(model, level)
    ax = axes_or_new(ax, (8.0, _height(rows)))
    places = [place for place, row in enumerate(rows) if row["ratio"]]
    ratios = np.reshape([rows[place]["ratio"] for place in places], (-1, 3))
    ax.axvline(1, color="0.55", linewidth=0.8)
    ax.hlines(places, ratios[:, 1], ratios[:, 2], color=MAIN_COLOUR)
    ax.plot(ratios[:, 0], places, "s", color=MAIN_COLOUR, markersize=5)
    ends = _range(ratios)
    ax.set(xscale="log", xlim=ends, ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(f"{model.ratio_name}, with {100 * level:g}% limits")
    _ratio_ticks(ax.xaxis, *ends)
    ax.set_yticks(range(len(rows)), [literal(row["name"], 34, 2) for row in rows])
    figures = ax.secondary_yaxis("right")
    texts = [f"{row['text']},  {_with_p(row['p_value'])}" for row in rows]
    figures.set_yticks(range(len(rows)), texts, fontsize="small")
    for side in (ax.yaxis, figures.yaxis):
        side.set_tick_params(length=0)
    ax.spines["left"].set_visible(False)
    figures.spines["right"].set_visible(False)
    return ax


def plot_causes(model: FittedCauseSpecificCox, level: float) -> Figure:
    height = _height(ratio_rows(model.models[0], level)) + 0.2
    figure = plt.figure(figsize=(8.0, height * len(model.models)), layout="constrained")
    for index, (cause, own) in enumerate(zip(model.causes, model.models, strict=True), 1):
        ax = plot_hazard_ratios(own, figure.add_subplot(len(model.models), 1, index), level)
        ax.set_title(f"{cause_label(cause)}, {own.n_events:,} events", fontsize="medium")
    return figure


def plot_effect(effect: Effect, ax: Axes | None) -> Axes:
    ax, table = axes_or_new(ax, (5.2, 3.8)), effect.table.sort_values("value")
    ax.axhline(1, color="0.55", linewidth=0.8)
    ax.fill_between(
        table["value"], table["lower"], table["upper"], color=MAIN_COLOUR, alpha=0.15, linewidth=0
    )
    ax.plot(table["value"], table["hazard_ratio"], color=MAIN_COLOUR)
    ax.plot(effect.reference, 1, "o", color=MAIN_COLOUR, markersize=4)
    ends = _range(table[["lower", "hazard_ratio", "upper"]])
    ax.set(yscale="log", ylim=ends, xlabel=literal(effect.predictor, 50))
    _ratio_ticks(ax.yaxis, *ends)
    ax.set_ylabel(
        f"{effect.ratio_name}, with {100 * effect.conf_level:g}% limits".replace(" hazard ", " hazard\n", 1)
    )
    ax.set_title(literal(f"A{effect.comparison[1:]}", 50), fontsize="medium")
    return ax


def plot_proportionality(test: Proportionality, terms: Any, with_residuals: bool) -> Figure:
    known = list(test.coefficients_of)
    terms = known if terms is None else np.atleast_1d(terms).tolist()
    for term in set(terms) - set(known):
        raise InputError(f"The model has no term {term!r}. {suggestion(str(term), known)}")
    if not 1 <= len(terms) <= MOST_TERMS_DRAWN:
        raise InputError(
            f"A plot shows 1 to {MOST_TERMS_DRAWN} terms, not {len(terms):,}. Choose them with terms=."
        )
    n_columns = 2 if len(terms) == 4 else min(len(terms), 3)
    n_rows = -(-len(terms) // n_columns)
    figure = plt.figure(figsize=(3.3 * n_columns + 0.4, 2.7 * n_rows + 0.2), layout="constrained")
    shown = slice(None, None, len(test.residuals) // _MOST_RESIDUALS_DRAWN + 1)
    for index, term in enumerate(terms, 1):
        ax, curve = (
            axes_or_new(figure.add_subplot(n_rows, n_columns, index)),
            test.curves[test.curves["term"] == term],
        )
        x = curve["transformed_time"]
        if with_residuals:
            ax.plot(
                test.transformed_times[shown],
                test.residuals[term].iloc[shown],
                ".",
                color="0.7",
                markersize=2.5,
            )
        ax.axhline(curve["constant"].iloc[0], color=ACCENT_COLOUR, linestyle="dashed", linewidth=1)
        ax.fill_between(
            x, curve["lower"], curve["upper"], color=MAIN_COLOUR, alpha=0.2, linewidth=0, zorder=3
        )
        ax.plot(x, curve["estimate"], color=MAIN_COLOUR, zorder=4)
        _time_ticks(ax, curve["time"].to_numpy(), x.to_numpy())
        p_value = p_value_text(test.table["p_value"].iloc[known.index(term)])
        ax.set_title(f"{literal(term, 26, 2)}, {_with_p(p_value)}", fontsize="medium")
        ax.set(
            xlabel="Time",
            ylabel="Log hazard ratio" if test.coefficients_of[term] == 1 else "Factor of the effect",
        )
    return figure


def _time_ticks(ax: Axes, times: Floats, transformed: Floats) -> None:
    """Round times, about evenly spaced on the transformed scale."""
    evenly = np.interp(np.linspace(transformed[0], transformed[-1], 9)[1::2], transformed, times)
    order = np.argsort(times)
    for digits in range(1, 7):
        rounded = np.unique([float(f"{time:.{digits}g}") for time in evenly])
        if len(rounded) == len(set(evenly)) and times.min() <= rounded[0] and rounded[-1] <= times.max():
            break
    ax.set_xticks(np.interp(rounded, times[order], transformed[order]), [f"{time:g}" for time in rounded])

"""Plots of the curves of groups: those that users define, and prognostic ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pysurvtree.arrays import Codes
from pysurvtree.assessment.groups import CROSS_FIT_VARIANCE, GroupAssessment
from pysurvtree.data.columns import label, rows_where
from pysurvtree.data.observations import Counts, Observations, joined
from pysurvtree.data.surv import cause_number
from pysurvtree.display.assessment_text import p_value_clause
from pysurvtree.display.panel import Line, Scales, counted_as, draw_lines, draw_numbers, wants_numbers
from pysurvtree.display.style import axes_or_new, cause_label, line_style, literal, ranked_style, shortened
from pysurvtree.display.words import counted
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.gray import compare_incidence
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.nonparametric.log_rank import MOST_GROUPS, compare_survival
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import has_all_times
from pysurvtree.tree.prognosis import Curve

MOST_STRATA_DRAWN = 24
_MOST_STRATA_UNPOOLED = 6
_MOST_ENTRIES_INSIDE, _MOST_GROUPS_TESTED_UNASKED = 3, 24
_NUMBERS_SIZE = 9.0
_INCHES_PER_NUMBERS_ROW = 1.3 * _NUMBERS_SIZE / 72


class Panel(NamedTuple):
    lines: list[Line]
    names: list[str]  # of the groups
    quantity: str
    title: str = ""
    tests: Sequence[str] = ()


def curve_label(quantity: str, holds_values_fixed: bool) -> str:
    return f"{quantity},\nvalues held fixed" if holds_values_fixed else quantity


def label_axes(ax: Axes, quantity: str, counts: Counts, top: float | None = None) -> None:
    """For curves over time. Both axes start at zero."""
    ax.set(
        xlabel="Time", ylabel=curve_label(quantity, counts.predictors_change), xlim=(0, None), ylim=(0, top)
    )


def mean_label(strata: tuple[str, ...]) -> str:
    """Strata may be a subject's first, second and later events, and then nobody has that many events in one."""
    return "Cumulative hazard" if strata else "Mean events"


def y_label(quantity: str, scales: Scales, counts: Counts, options: FigureOptions) -> str:
    risks = {"Survival": "Risk of the event", "Free of a first event": "Risk of a first event"}
    own = curve_label(risks.get(quantity, quantity) if scales.as_risk else quantity, counts.predictors_change)
    return own if options.ylabel is None else literal(options.ylabel)


def pools_strata(asked: bool | None, strata: tuple[str, ...], has_rows: bool) -> bool:
    if asked not in (None, True, False) or (asked and not strata):
        raise InputError("pool_strata must be True or False, and is only for a model that has strata.")
    pools = has_rows and len(strata) > _MOST_STRATA_UNPOOLED if asked is None else asked
    if not pools and len(strata) > MOST_STRATA_DRAWN:
        raise InputError(
            f"A plot shows up to {MOST_STRATA_DRAWN} strata, not {len(strata):,}. Pool them with pool_strata=True, "
            "which for a model that was saved without its rows needs those as data=."
        )
    return pools


def _draw_panel(
    ax: Axes, panel: Panel, scales: Scales, counts: Counts, options: FigureOptions, numbers: bool
) -> None:
    draw_lines(ax, panel.lines, scales, options)
    ax.set(xlabel=literal(options.time_label), ylabel=y_label(panel.quantity, scales, counts, options))
    ax.set_title(panel.title, fontsize="medium")
    if numbers and panel.lines:
        heading = f"{counted_as(counts, options)} at risk"
        draw_numbers(
            ax, panel.lines, panel.names, scales.ticks, heading[0].upper() + heading[1:], _NUMBERS_SIZE, 38
        )


def _plot_estimate(ax: Axes | None, panel: Panel, counts: Counts, options: FigureOptions) -> Axes:
    """On the user's own axes there may be other curves, so nothing is added or turned over unasked."""
    n_groups, is_own = len(panel.names), ax is None
    numbers, is_long = wants_numbers(n_groups, True, options, is_own), len(panel.lines) > _MOST_ENTRIES_INSIDE
    ax = axes_or_new(ax, (6.4 + 2.0 * is_long, 4.2 + numbers * (n_groups + 1.5) * _INCHES_PER_NUMBERS_ROW))
    scales = Scales.of(panel.lines, options, may_flip=is_own)
    if ax.has_data():
        end = options.max_time or max(scales.end, ax.get_xlim()[1] / 1.01)
        scales = Scales.of(panel.lines, replace(options, max_time=end), may_flip=False)
        scales = scales._replace(ylim=options.ylim or (0, max(scales.ylim[1], ax.get_ylim()[1])))
    _draw_panel(ax, panel._replace(title=ax.get_title()), scales, counts, options, numbers)
    if any(line.style.get("label") for line in panel.lines):
        place: dict[str, Any] = (
            {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_long else {"loc": "best"}
        )
        title = "\n".join(panel.tests) or None
        ax.legend(frameon=False, title=title, alignment="left", handlelength=3, **place)
    return ax


def _tests(
    by_group: Mapping[Any, Observations],
    options: FigureOptions,
    is_own: bool,
    test: Callable[[Observations, Codes], list[str]],
) -> list[str]:
    can_test = 2 <= len(by_group) <= (MOST_GROUPS if options.p_value else _MOST_GROUPS_TESTED_UNASKED)
    found = []
    if can_test and (is_own if options.p_value is None else options.p_value):
        group = np.repeat(np.arange(len(by_group), dtype=np.int32), [*map(len, by_group.values())])
        found = test(joined(list(by_group.values())), group)
    if options.p_value and not found:
        raise InputError(
            "There is no test of these curves. It needs 2 to 200 groups that are at risk together."
        )
    return found


def _log_rank(rows: Observations, group: Codes, cause: int = 1, about: str = "") -> list[str]:
    rows = replace(rows, y=rows.y.only(cause))
    if (
        not rows.y.event.any()
        or not (found := compare_survival(rows, group, True, rows.needs_robust_errors)).df
    ):
        return []
    return [
        f"{'Robust log-rank' if rows.needs_robust_errors else 'Log-rank'}{about} {p_value_clause(found.p_value)}"
    ]


def _gray(rows: Observations, group: Codes, cause: int, about: str = "") -> list[str]:
    with suppress(InputError):
        if (
            rows.y.entry is None
            and (rows.y.status == cause).any()
            and (found := compare_incidence(rows, group, [cause], 0.0)).df
        ):
            return [f"Gray's test{about} {p_value_clause(found.p_value)}"]
    return []


def _name(group: Any) -> str:
    return "" if group is None else shortened(label(group), 30)


def plot_kaplan_meier(estimate: KaplanMeier, ax: Axes | None, options: FigureOptions) -> Axes:
    lines = [
        Line(
            curve,
            {"label": _name(group), **line_style(index)},
            index,
            0,
            estimate.conf_level,
            estimate.conf_type,
        )
        for index, (group, curve) in enumerate(estimate.curves.items())
    ]
    quantity = "Free of a first event" if estimate.counts.has_recurrences else "Survival"
    tests = _tests(estimate.rows, options, ax is None, _log_rank)
    return _plot_estimate(
        ax, Panel(lines, [*map(_name, estimate.curves)], quantity, tests=tests), estimate.counts, options
    )


def plot_cause_curves(estimate: CauseCurves, ax: Axes | None, cause: Any, options: FigureOptions) -> Axes:
    causes = range(len(estimate.causes)) if cause is None else [cause_number(estimate.causes, cause) - 1]
    names = {number: [cause_label(estimate.causes[number])] * estimate.names_causes for number in causes}
    lines = [
        Line(
            curve,
            {"label": ", ".join(filter(None, [*names[number], _name(group)])), **line_style(index)},
            place,
            number,
            estimate.conf_level,
        )
        for index, (number, (place, (group, curve))) in enumerate(
            product(causes, enumerate(estimate.curves.items()))
        )
    ]
    test = _gray if lines[0].curve.is_probability else _log_rank  # type: ignore[union-attr]

    def each_cause(rows: Observations, group: Codes) -> list[str]:
        about = {number: f", {names[number][0]}:" if len(causes) > 1 else "" for number in causes}
        return [text for number in causes for text in test(rows, group, number + 1, about[number])]

    tests = _tests(estimate.rows, options, ax is None, each_cause)
    return _plot_estimate(
        ax,
        Panel(lines, [*map(_name, estimate.curves)], estimate.quantity, tests=tests),
        estimate.counts,
        options,
    )


def _group_lines(
    curves: Mapping[int, Curve], n_groups: int, cause: int, level: float = 0.95
) -> tuple[list[Line], list[str]]:
    lines = [
        Line(curve, ranked_style(group - 1, n_groups), group - 1, cause - 1, level, "log-log")
        for group, curve in curves.items()
    ]
    return lines, [f"Group {index + 1}" for index in range(n_groups)]


def _plot_panels(
    panels: list[Panel], legend: list[str], counts: Counts, options: FigureOptions, has_times: bool
) -> Figure:
    """Panels of one quantity share their scales. The legend is for all, and has any one test as its title."""
    numbers = wants_numbers(len(legend), has_times, options)
    n_columns = 2 if len(panels) == 4 else min(len(panels), 3)
    n_rows, (width, height) = -(-len(panels) // n_columns), (5.2, 3.9) if len(panels) == 1 else (3.9, 3.0)
    height += numbers * (len(legend) + 1.5) * _INCHES_PER_NUMBERS_ROW
    figure = plt.figure(figsize=(width * n_columns + 2.1, height * n_rows), layout="constrained")
    end = (
        options.max_time
        or Scales.of([line for panel in panels for line in panel.lines], replace(options, as_risk=None)).end
    )
    tests = dict.fromkeys(text for panel in panels for text in panel.tests)
    for index, panel in enumerate(panels, 1):
        alike = [line for other in panels if other.quantity == panel.quantity for line in other.lines]
        own = replace(
            options, max_time=end, as_risk=options.as_risk if panel.quantity == panels[-1].quantity else None
        )
        scales = Scales.of(alike, own, 7 if len(panels) == 1 else 5)
        _draw_panel(
            axes_or_new(figure.add_subplot(n_rows, n_columns, index)), panel, scales, counts, options, numbers
        )
    handles = [Line2D([], [], **ranked_style(index, len(legend))) for index in range(len(legend))]
    figure.legend(
        handles,
        legend,
        loc="outside right upper",
        frameon=False,
        handlelength=3,
        fontsize=_NUMBERS_SIZE,
        title="\n".join(tests) or None,
        title_fontsize=_NUMBERS_SIZE,
        alignment="left",
    )
    return figure


def _sizes(sizes: Sequence[int], counts: Counts, options: FigureOptions) -> list[str]:
    """A subject may have several start-stop rows, and these are counts of rows."""
    noun = None if counts.has_entry else options.counting
    return [
        f"Group {group} ({f'{size:,} {literal(noun)}' if noun else counted(size, 'row')})"
        for group, size in enumerate(sizes, 1)
    ]


def plot_groups(
    groups: FittedGroups, kept: Training | None, data: Any, pool: bool | None, options: FigureOptions
) -> Figure:
    """If events recur, each stratum has a panel for their mean number, and one for the first event."""
    has_rows, tests = kept is not None or data is not None, []
    if has_rows and len(groups.table) > 1 and options.p_value is not False and not is_adjusted(groups.schema):
        formed = groups.formed_on(groups.rows_from(kept, data))
        codes = (groups.tree.groups_of(formed) - 1).astype(np.int32)
        causes = groups.prognosis.causes
        tests = [
            text
            for cause in causes
            for text in _gray(
                formed.rows, codes, cause, f", {cause_label(groups.causes[cause - 1])}:" * (len(causes) > 1)
            )
        ]
        tests = tests if causes else _log_rank(formed.rows, codes)
        tests += ["(optimistic: these rows", "formed the groups)"] * bool(tests)
    if options.p_value and not tests:
        raise InputError(
            "There is no test here for one group, for adjusted groups, or without the rows. "
            "The plot of assess(groups) has an honest one."
        )
    pools = pools_strata(pool, groups.strata, has_rows)
    groups = groups.with_all_times(kept, data, pools) if has_rows or pools else groups
    kinds: list[tuple[Mapping[int, Mapping[int, Curve]], int, str]] = [
        (groups.curves, cause, "Cumulative incidence") for cause in groups.prognosis.causes
    ] or [(groups.curves, 1, "Survival")]
    if groups.mean_curves:
        kinds = [
            (groups.mean_curves, 1, mean_label(groups.strata)),
            (groups.curves, 1, "Free of a first event"),
        ]
    panels = []
    for stratum, (by_group, cause, quantity) in product(range(max(len(groups.strata), 1)), kinds):
        curves = {group: own[stratum] for group, own in by_group.items() if stratum in own}
        names = [cause_label(groups.causes[cause - 1])] if groups.prognosis.causes else []
        names += [literal(name, 36) for name in groups.strata[stratum : stratum + 1]] + [
            "strata pooled"
        ] * pools
        panels.append(
            Panel(*_group_lines(curves, len(groups.table), cause), quantity, ", ".join(names), tests)
        )
    legend = _sizes(groups.table["n"].tolist(), groups.counts, options)
    return _plot_panels(panels, legend, groups.counts, options, has_all_times(groups.curves))


def plot_judged_groups(result: GroupAssessment, options: FigureOptions) -> Figure:
    if len(result.sources) > 1:
        raise InputError("The plot shows the groups of one model. Assess each by itself.")
    ((name, judged),) = result.by_model.items()
    competes, counts, panels = len(result.rows.y.causes) > 1, result.counts, []
    quantity = (
        "Cumulative incidence"
        if competes
        else "Free of a first event"
        if counts.has_recurrences
        else "Survival"
    )
    for cause in result.causes:
        title = cause_label(result.rows.y.causes[cause - 1]) * competes
        p_values = rows_where(result.trend, cause=result.rows.y.causes[cause - 1])["p_value"].dropna()
        about = f", {title}:" * (len(result.causes) > 1)
        test = "Curves are not adjusted\nAdjusted trend" if is_adjusted(judged.data.schema) else "Trend"
        tests = [f"{test}{about} {p_value_clause(one)}" for one in p_values if options.p_value is not False]
        heading = "New rows" if judged.held_out is None else "Held-out groups"
        lines, names = _group_lines(result.curves[name][0], judged.n_groups, cause, result.conf_level)
        if judged.held_out is not None:
            lines = [replace(line, widening=CROSS_FIT_VARIANCE**0.5) for line in lines]
        panels.append(Panel(lines, names, quantity, ", ".join(filter(None, [heading, title])), tests))
    sizes = np.bincount(judged.judged[0], minlength=judged.n_groups + 1)[1:].tolist()
    return _plot_panels(panels, _sizes(sizes, counts, options), counts, options, True)

"""The options of a command's figures."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.common import Command, collected_option, numbers, options

_ONLY_OF_TREE = ("layout", "time")
_OF_COMPACT_LAYOUT = (*_ONLY_OF_TREE, "time_unit", "counting", "pool_strata")


def _option(*names: str, **settings: Any) -> Callable[[Command], Command]:
    return collected_option("figure", *names, **settings)


figure_options = options(
    _option(
        "--layout", type=click.Choice(["curves", "compact"]), help="Of --plot; compact for over 6 leaves."
    ),
    _option("--plot-time", "time", type=float, help="When the compact layout gives the risks."),
    _option("--time-unit", metavar="TEXT", help="Such as months, for the figures and the report."),
    _option(
        "--counting", metavar="TEXT", help="What a row is, such as teeth, for the figures and the report."
    ),
    _option("--max-time", type=float, help="Where the figures' axis of time ends."),
    _option("--ticks", type=numbers, metavar="T1,T2", help="The times of the ticks and the numbers at risk."),
    _option("--ylim", type=numbers, metavar="LOW,HIGH", help="The ends of the figures' vertical axis."),
    _option("--xlabel", metavar="TEXT", help="The label of the axis of time."),
    _option("--ylabel", metavar="TEXT", help="The label of the vertical axis."),
    _option(
        "--as-risk/--as-survival", help="Draw the risk or the survival; by default the risk if it is small."
    ),
    _option("--at-risk/--no-at-risk", help="The numbers at risk; shown by default."),
    _option("--bands/--no-bands", help="The confidence limits; shown by default."),
    _option("--p-value/--no-p-value", help="The tests' p-values; by default only for the groups."),
    _option("--censoring-marks/--no-censoring-marks", help="Mark each censoring, which reveals its time."),
    _option(
        "--pool-strata/--no-pool-strata", help="One curve for all strata; by default if there are over 6."
    ),
)


def figure_arguments(
    figure: dict[str, Any], tree: Path | None, groups: Path | None, report: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the tree's plot and of the groups'. An option that no output would follow is an error."""
    of_groups = {name: value for name, value in figure.items() if name not in _ONLY_OF_TREE}
    is_compact = figure.get("layout") == "compact" or "time" in figure
    of_tree = {
        name: value
        for name, value in figure.items()
        if name in _OF_COMPACT_LAYOUT or not (is_compact and groups)
    }
    followed = {
        *(of_tree if tree else ()),
        *(of_groups if groups else ()),
        *["time_unit", "counting"] * bool(report),
    }
    for name in sorted(figure.keys() - followed):
        flag = "plot-time" if name == "time" else name.replace("_", "-")
        raise click.UsageError(f"--{flag} goes with --plot{' or --plot-groups' * (name in of_groups)}.")
    return of_tree, of_groups

"""Arguments and steps that the commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pysurvtree.cli.clashes import InputName
from pysurvtree.cli.cluster import scheduler_option
from pysurvtree.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., Any]


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several click decorators as one."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def only_one(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    """For an option that other commands let users repeat. click would keep the last in silence."""
    if len(values) > 1:
        raise click.BadParameter("This command takes only one.")
    return values[0] if values else None


def numbers(text: str) -> list[float]:
    """The type of an option that takes several, as in 12,24."""
    return [float(part) for part in text.split(",")]


def collected_option(mapping: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """Commands receive those of these options that were given as one argument, which is named `mapping`."""

    def collect(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        context.params.setdefault(mapping, {}).update(given({str(parameter.name): value}))

    return click.option(*names, expose_value=False, callback=collect, default=None, **settings)


_reading_option = partial(collected_option, "reading")

reading_options = options(
    _reading_option("--sheet", help="The workbook's sheet, if several hold tables."),
    _reading_option("--encoding", help="The file's encoding, if not UTF-8, UTF-16 or Windows-1252."),
    _reading_option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file leaves it open."
    ),
    _reading_option(
        "--day-first/--month-first", help="The order in dates such as 01/02/2020, if the file leaves it open."
    ),
)
data_and_formula = options(
    click.argument("data", type=InputName()),
    click.argument("formula"),
    click.option("--weights", metavar="COLUMN", help="The column of case weights."),
    reading_options,
)
progress_option = click.option(
    "--progress/--no-progress", default=None, help="A progress bar; by default only on a terminal."
)
running_options = options(
    click.option(
        "--seed", "random_state", type=int, default=1, show_default=True, help="The seed of the resampling."
    ),
    click.option("--jobs", "n_jobs", type=int, help="Threads; all cores by default."),
    scheduler_option,
    progress_option,
)
growth_options = options(
    click.option("--max-features", type=int, help="Predictors tried at each node."),
    click.option("--max-depth", type=int, help="Levels of splits."),
    click.option("--min-samples-split", type=int, help="Rows that a node needs to split."),
    click.option("--min-samples-leaf", type=int, help="Rows that each child needs."),
    running_options,
)


def read_data(name: str, reading: dict[str, Any], ids: tuple[str, ...] = ()) -> "pd.DataFrame":
    """A file or a bundled data set, with its rows numbered from 1 for messages. `ids` keep their spelling."""
    from pysurvtree import datasets
    from pysurvtree.data.files.options import ReadingOptions
    from pysurvtree.data.files.reading import read_with_layout

    if Path(name).exists() and not (Path(name).is_dir() and name in datasets.NAMES):
        data = read_with_layout(name, ReadingOptions(**reading, ids=ids))[0]
    elif name in datasets.NAMES:
        ReadingOptions(**reading).allow_only()
        data = datasets.load(name)
    else:
        hint = "" if Path(name).suffix else f" {suggestion(name, datasets.NAMES)}"
        raise InputError(f"{name!r} is neither a file nor a bundled data set.{hint}")
    return data.set_axis(range(1, len(data) + 1))


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the estimator's own defaults apply to the rest."""
    return {name: value for name, value in settings.items() if value is not None}


def configured(estimator: Any, settings: dict[str, Any]) -> Any:
    """An estimator with the options that the user set. One that it does not have is an error."""
    known = estimator().get_params()
    for name in given(settings).keys() - known.keys():
        raise click.UsageError(f"--{name.replace('_', '-')} does not apply to {estimator.__name__}.")
    return estimator(**given(settings))

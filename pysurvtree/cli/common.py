"""Arguments and steps that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pysurvtree.cli.cluster import scheduler_option
from pysurvtree.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., Any]
_PICTURE_DPI = 150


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


def _reading_option(name: str, **settings: Any) -> Callable[[Command], Command]:
    """Commands receive all these as one mapping, `reading`."""

    def collect(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        context.params.setdefault("reading", {}).update(given({str(parameter.name): value}))

    return click.option(name, expose_value=False, callback=collect, default=None, **settings)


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
    click.argument("data"),
    click.argument("formula"),
    click.option("--weights", metavar="COLUMN", help="The column of case weights."),
    reading_options,
)
growth_options = options(
    click.option("--max-features", type=int, help="Predictors tried at each node."),
    click.option("--max-depth", type=int, help="Levels of splits."),
    click.option("--min-samples-split", type=int, help="Rows that a node needs to split."),
    click.option("--min-samples-leaf", type=int, help="Rows that each child needs."),
    click.option(
        "--seed", "random_state", type=int, default=1, show_default=True, help="The seed of the resampling."
    ),
    click.option("--jobs", "n_jobs", type=int, help="Threads; all cores by default."),
    scheduler_option,
    click.option(
        "--progress/--no-progress", default=None, help="A progress bar; by default only on a terminal."
    ),
)


def output_option(name: str, what: str, *suffixes: str) -> Callable[[Command], Command]:
    """A file to write. Its name is checked before the analysis, not after it."""

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in map(str.lower, suffixes):
            raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}.")
        if path is not None and not path.parent.is_dir():
            raise click.BadParameter(f"The folder {path.parent} does not exist.")
        return path

    return click.option(
        name,
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        callback=check,
        help=f"Write {what} to a {' or '.join(suffixes)} file.",
    )


save_option = output_option("--save", "the model, without its rows,", ".pst")


report_options = options(
    output_option("--report", "a report", ".html"), output_option("--json", "the same", ".json")
)


def picture_option(name: str, what: str) -> Callable[[Command], Command]:
    return output_option(name, what, ".png", ".pdf", ".svg")


def write(path: Path | None, writer: Callable[[Path], None]) -> None:
    """Write a file, if a path was given, and say so."""
    if path is not None:
        writer(path)
        click.echo(f"Wrote {path}", err=True)


def write_report(model: Any, page: Path | None, json: Path | None) -> None:
    if page or json:
        import matplotlib

        matplotlib.use("agg")
        findings = model.report()
        write(page, findings.to_html)
        write(json, findings.to_json)


def write_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    """Save the figure or axes that `draw` returns, if a path was given."""
    if path is None:
        return
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = draw().figure
    try:
        figure.savefig(path, dpi=_PICTURE_DPI)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    plt.close(figure)
    click.echo(f"Wrote {path}", err=True)


def read_data(name: str, reading: dict[str, Any]) -> "pd.DataFrame":
    """A file or a bundled data set, with its rows numbered from 1 for messages."""
    from pysurvtree import datasets
    from pysurvtree.data.files.options import ReadingOptions
    from pysurvtree.data.files.reading import read_table

    if Path(name).exists() and not (Path(name).is_dir() and name in datasets.NAMES):
        data = read_table(name, **reading)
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

"""The files that commands write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import OutputPath
from pysurvtree.cli.common import Command, numbers, options

_PICTURE_DPI = 150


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
        type=OutputPath(),
        callback=check,
        help=f"Write {what} to a {' or '.join(suffixes)} file.",
    )


save_option = output_option("--save", "the model", ".pst")
with_rows_option = click.option(
    "--with-rows",
    is_flag=True,
    help="With --save: also save the rows, in a file that only you can read. A forest or blend needs this.",
)

report_options = options(
    output_option("--report", "a report", ".html"), output_option("--json", "the same", ".json")
)
report_times_option = click.option(
    "--report-times", type=numbers, metavar="T1,T2", help="When the report judges the predicted risks."
)


def picture_option(name: str, what: str) -> Callable[[Command], Command]:
    return output_option(name, what, ".png", ".pdf", ".svg")


def write(path: Path | None, writer: Callable[[Path], None]) -> None:
    """Write a file, if a path was given, and say so."""
    if path is not None:
        writer(path)
        click.echo(f"Wrote {path}", err=True)


def check_saving(model_type: type, save: Path | None, with_rows: bool) -> None:
    """Refuse before the fit what `save` would refuse after it."""
    from pysurvtree.storage.patient_data import refuse_forest_without_rows

    if save is not None:
        refuse_forest_without_rows(model_type, with_rows)
    elif with_rows:
        raise click.UsageError("--with-rows goes with --save.")


def print_and_save(
    model: Any,
    save: Path | None,
    with_rows: bool,
    page: Path | None,
    json: Path | None,
    times: list[float] | None,
    **of_report: Any,
) -> None:
    """Print a tree or forest, and write the files of `save_option` and `report_options`."""
    click.echo(model)
    write(save, lambda path: model.save(path, rows=with_rows))
    write_report(lambda: model.report(times=times, **of_report), page, json)


def check_report_times(times: list[float] | None, page: Path | None, json: Path | None) -> None:
    if times and not (page or json):
        raise click.UsageError("--report-times goes with --report or --json.")


def write_report(report: Callable[[], Any], page: Path | None, json: Path | None) -> None:
    if page or json:
        findings = report()
        write(page, findings.to_html)
        write(json, findings.to_json)


def write_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    """Save the figure or axes that `draw` returns, if a path was given."""
    if path is None:
        return
    from pysurvtree.data.writing import write_atomically
    from pysurvtree.display.pictures import picture_bytes

    content = picture_bytes(draw().figure, path.suffix[1:].lower(), _PICTURE_DPI)
    write(path, lambda file: write_atomically(file, content))

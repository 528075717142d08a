"""`pysurvtree predict` and `pysurvtree export`, which start from a saved model."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import InputName, OutputPath, WritingCommand
from pysurvtree.cli.common import numbers, read_data, reading_options
from pysurvtree.cli.outputs import output_option, write


@click.command(cls=WritingCommand, short_help="Predict for new rows from a saved model.")
@click.argument("model", type=InputName())
@click.argument("data", type=InputName())
@click.option(
    "--times",
    type=numbers,
    multiple=True,
    metavar="T1,T2",
    help="Also give survival or incidence at these times.",
)
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column of DATA, such as an id, to the result."
)
@click.option(
    "--path", is_flag=True, help="Predict for each subject along its start-stop rows, not for each row."
)
@click.option("--subject", metavar="COLUMN", help="With --path: the subjects, if they are not the clusters.")
@output_option("--output", "the table", ".csv")
@reading_options
def predict(
    model: str,
    data: str,
    times: tuple[list[float], ...],
    keep: tuple[str, ...],
    path: bool,
    subject: str | None,
    output: Path | None,
    reading: dict[str, Any],
) -> None:
    """Print one CSV row for each row of DATA. MODEL is a file that --save wrote.

    \b
        pysurvtree predict tree.pst new_patients.csv --times 12,24 --keep id
    """
    import pysurvtree as pst
    from pysurvtree.data.formula.evaluate import id_name
    from pysurvtree.data.predictors import column_named
    from pysurvtree.data.spelling import known_by_spelling, spelt_as_in_fit
    from pysurvtree.data.writing import write_atomically
    from pysurvtree.display.predictions import as_csv, path_table, prediction_table

    fitted = pst.load(model)
    schema = fitted.model_.schema
    if (path and keep) or (subject and not path):
        raise click.UsageError("--subject goes with --path, and --keep without it.")
    if path and subject is None and schema.formula and schema.formula.cluster:
        subject = id_name(schema.formula.cluster)
    written = read_data(data, reading, (*keep, *filter(None, [subject]), *known_by_spelling(schema)))
    rows = spelt_as_in_fit(written, schema)
    at = [time for some in times for time in some]
    if path:
        table = path_table(fitted, rows, at, subject and column_named(written, subject))
    else:
        table = prediction_table(fitted.model_, rows, at)
        table.insert(0, "row", rows.index)
    for place, name in enumerate(dict.fromkeys(keep), 1):
        table.insert(place, f"{name}_in_data" if name in table else name, column_named(written, name))
    if output is None:
        click.echo(as_csv(table), nl=False)
    write(output, lambda file: write_atomically(file, as_csv(table).encode(), private=True))


@click.command(cls=WritingCommand, short_help="Write a saved model as an R object.")
@click.argument("model", type=InputName())
@click.argument("output", type=OutputPath())
@click.option(
    "--with-rows",
    is_flag=True,
    help="Let OUTPUT hold the rows, in a file that only you can read. A forest or blend needs this.",
)
def export(model: str, output: Path, with_rows: bool) -> None:
    """Write MODEL, a file that --save wrote, to OUTPUT, an .rds file for R's readRDS. This needs no R.

    \b
        pysurvtree export tree.pst tree.rds
    """
    import pysurvtree as pst

    if output.suffix.lower() != ".rds":
        raise click.UsageError(f"{output} must end in .rds.")
    fitted = pst.load(model)
    write(output, lambda path: pst.r.write_rds(fitted, path, rows=with_rows))

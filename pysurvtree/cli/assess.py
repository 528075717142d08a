"""`pysurvtree assess`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import InputName, WritingCommand
from pysurvtree.cli.cluster import scheduler_option
from pysurvtree.cli.common import given, numbers, progress_option, read_data, reading_options
from pysurvtree.cli.outputs import (
    output_option,
    picture_option,
    report_options,
    write,
    write_picture,
    write_report,
)


@click.command(cls=WritingCommand, short_help="Judge saved models, or anyone's predictions, with limits.")
@click.argument("models", nargs=-1, type=InputName(), metavar="[MODEL]...")
@click.argument("data", type=InputName())
@click.option(
    "--times", type=numbers, multiple=True, required=True, metavar="T1,T2", help="When the risks are judged."
)
@click.option("--cause", multiple=True, help="A cause to judge; by default the models' own, or else all.")
@click.option(
    "--risks",
    multiple=True,
    metavar="COLUMN[,COLUMN]",
    help="Also judge the predicted risks in these columns of DATA, one for each time.",
)
@click.option(
    "--outcome", metavar="TEXT", help='Such as "Surv(time, status)"; by default that of the models.'
)
@click.option("--cluster", metavar="COLUMN", help="The clusters; by default those of the models.")
@click.option("--no-cluster", is_flag=True, help="These rows are independent, though the models' were not.")
@click.option("--weights", metavar="COLUMN", help="The case weights; by default those of the models.")
@click.option("--no-weights", is_flag=True, help="These rows have no weights, though the models' had.")
@click.option(
    "--thresholds", type=numbers, metavar="P1,P2", help="For the net benefit; 0.01 to 0.99 by default."
)
@click.option("--conf-level", default=0.95, show_default=True, help="The level of the limits.")
@click.option(
    "--cross-validate", is_flag=True, help="Refit each model in folds of DATA, which may be its own rows."
)
@click.option("--folds", "n_folds", type=int, help="With --cross-validate; 10 by default.")
@click.option("--repeats", "n_repeats", type=int, help="With --cross-validate; 5 by default.")
@click.option("--seed", "random_state", type=int, help="With --cross-validate; 1 by default.")
@click.option("--jobs", "n_jobs", type=int, help="With --cross-validate: fits at once; all cores by default.")
@scheduler_option
@progress_option
@report_options
@picture_option("--plot", "the calibration, the curves over time and the decision curve")
@picture_option("--plot-groups", "the curves of a tree's groups on these rows")
@output_option("--output", "the scores", ".csv")
@output_option("--output-groups", "the groups' risks and hazard ratios", ".csv")
@reading_options
def assess(
    models: tuple[str, ...],
    data: str,
    times: tuple[list[float], ...],
    cause: tuple[str, ...],
    risks: tuple[str, ...],
    outcome: str | None,
    cluster: str | None,
    no_cluster: bool,
    weights: str | None,
    no_weights: bool,
    thresholds: list[float] | None,
    conf_level: float,
    cross_validate: bool,
    report: Path | None,
    json: Path | None,
    plot: Path | None,
    plot_groups: Path | None,
    output: Path | None,
    output_groups: Path | None,
    reading: dict[str, Any],
    **folding: Any,
) -> None:
    """Print the discrimination and calibration of each MODEL on DATA. A MODEL is a file that --save wrote.

    \b
        pysurvtree assess cox.pst forest.pst new_patients.csv --times 12,60 --report validation.html
        pysurvtree assess cox.pst tree.pst own_patients.csv --times 60 --cross-validate
        pysurvtree assess patients.csv --risks risk_60 --outcome "Surv(time, status)" --times 60
    """
    import pysurvtree as pst
    from pysurvtree.assessment.groups import GroupAssessment
    from pysurvtree.data.headers import has_column
    from pysurvtree.data.numerals import as_spelt
    from pysurvtree.data.spelling import known_by_spelling
    from pysurvtree.data.writing import write_atomically
    from pysurvtree.display.predictions import as_csv

    if not (models or risks):
        raise click.UsageError(
            "Give a saved MODEL before DATA, or the columns of predicted risks with --risks."
        )
    if (cluster and no_cluster) or (weights and no_weights):
        raise click.UsageError("Give --cluster or --no-cluster, and --weights or --no-weights, but not both.")
    if given(folding) and not cross_validate:
        raise click.UsageError("--folds, --repeats, --seed, --jobs and --progress go with --cross-validate.")
    stems = [Path(model).stem for model in models]
    names = [*(stems if len({*stems, *risks}) == len(stems) + len(risks) else models), *risks]
    if len(set(names)) < len(names):
        raise click.UsageError("A model or a column of risks is named twice.")
    fitted = [pst.load(model) for model in models]
    schemas = [model.model_.schema for model in fitted]
    spelt = set().union(*map(known_by_spelling, schemas))
    rows = read_data(data, reading, tuple(spelt))
    for name in (name for name in rows.columns if str(name).lower() in map(str.lower, spelt)):
        rows[name] = as_spelt(rows[name])
    columns = [name if has_column(name, rows.columns) else name.split(",") for name in risks]
    judged = dict(zip(names, [*fitted, *columns], strict=True))
    at, causes = [time for some in times for time in some], list(cause) or None
    options: dict[str, Any] = {
        "y": outcome,
        "cluster": False if no_cluster else cluster,
        "weights": False if no_weights else weights,
        "thresholds": thresholds,
        "conf_level": conf_level,
    }
    if cross_validate:
        options["random_state"] = 1
        result = pst.cross_assess(judged, None, rows, at, causes, **options | given(folding))
    else:
        result = pst.assess(judged, rows, at, causes, **options)
    click.echo(repr(result))
    of_groups = result if isinstance(result, GroupAssessment) else result.of_groups
    if (plot_groups or output_groups) and not of_groups.sources:
        raise click.UsageError("--plot-groups and --output-groups need a tree or groups among the models.")
    write_picture(plot_groups, of_groups.plot)
    write(output_groups, lambda file: write_atomically(file, as_csv(of_groups.groups).encode()))
    if isinstance(result, GroupAssessment):
        if report or json or plot or output:
            raise click.UsageError(
                "With entry times there are no scores. Use --plot-groups and --output-groups."
            )
        return
    write_report(result.report, report, json)
    write_picture(plot, result.plot)
    write(output, lambda file: write_atomically(file, as_csv(result.scores).encode()))

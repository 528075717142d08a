"""`pysurvtree forest`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import WritingCommand
from pysurvtree.cli.common import data_and_formula, given, growth_options, options, read_data
from pysurvtree.cli.outputs import (
    check_report_times,
    check_saving,
    picture_option,
    print_and_save,
    report_options,
    report_times_option,
    save_option,
    with_rows_option,
    write_picture,
)


def _cause_weight(text: str) -> tuple[str, float]:
    cause, _, weight = text.rpartition("=")
    return cause, float(weight)


def cause_weights(pairs: tuple[tuple[str, float], ...]) -> dict[str, float] | None:
    if len(dict(pairs)) < len(pairs):
        raise click.UsageError("--cause-weight names a cause twice.")
    return dict(pairs) or None


trees_option = click.option("--trees", "n_estimators", type=int, help="The number of trees; 500 by default.")
cause_weight_option = click.option(
    "--cause-weight",
    type=_cause_weight,
    multiple=True,
    metavar="CAUSE=WEIGHT",
    help="Causes not named get 0.",
)
fitting_options = options(
    data_and_formula,
    trees_option,
    click.option("--criterion", help="modified_gray (default) or logrank."),
    click.option("--combine", help="How causes are combined: chi2 or sum; by default tuned."),
    cause_weight_option,
    click.option("--censoring-time", metavar="COLUMN", help="When each row would have been censored."),
    click.option("--n-cuts", type=int, help="Random cuts per predictor."),
    click.option("--all-cuts", is_flag=True, help="Try every cut."),
    click.option("--bootstrap", is_flag=True, help="Draw clusters with replacement."),
    click.option("--max-samples", type=float, help="The share of clusters that each tree draws."),
    growth_options,
    click.option(
        "--tune", is_flag=True, help="Try all pairs of leaf size and predictors per node, not just a few."
    ),
)


def fitted(
    data: str,
    formula: str,
    weights: str | None,
    reading: dict[str, Any],
    censoring_time: str | None,
    cause_weight: tuple[tuple[str, float], ...],
    all_cuts: bool,
    tune: bool,
    **chosen: Any,
) -> tuple[Any, Any]:
    """The forest that `fitting_options` ask for, and its data."""
    import pysurvtree as pst

    rows = read_data(data, reading)
    settings = given(chosen | {"cause_weights": cause_weights(cause_weight)})
    if all_cuts and settings.setdefault("n_cuts", None) is not None:
        raise click.UsageError("Give --n-cuts or --all-cuts, not both.")
    model = pst.CompetingRisksForest(**settings).fit_formula(
        formula, rows, weights, censoring_time=censoring_time
    )
    if tune:
        fixed: dict[str, Any] = {
            name: [settings[name]] for name in ("min_samples_leaf", "max_features") if name in settings
        }
        model = model.tune(**fixed)
    return model, rows


@click.command(cls=WritingCommand, short_help="Grow a competing-risks forest and print its out-of-bag error.")
@fitting_options
@save_option
@with_rows_option
@report_options
@report_times_option
@click.option("--importance", is_flag=True, help="Also print importance and minimal depth.")
@picture_option("--plot", "the incidence of each cause")
@picture_option("--plot-error", "the error against the number of trees")
@picture_option("--plot-importance", "the importance plot")
@picture_option("--plot-depth", "the minimal-depth plot")
def forest(
    save: Path | None,
    with_rows: bool,
    report: Path | None,
    json: Path | None,
    report_times: list[float] | None,
    importance: bool,
    plot: Path | None,
    plot_error: Path | None,
    plot_importance: Path | None,
    plot_depth: Path | None,
    **settings: Any,
) -> None:
    """Grow a random forest for competing risks, or for a single kind of event.

    DATA is a CSV, Excel, Parquet, R, SPSS, Stata or SAS file,
    or the name of a bundled data set. FORMULA is as in R:

    \b
        pysurvtree forest transplant "Surv(futime, event) ~ age + sex + abo + year" --importance
    """
    import pysurvtree as pst
    from pysurvtree.forest.fitted import FittedForest

    check_saving(FittedForest, save, with_rows)
    check_report_times(report_times, report, json)
    model, _ = fitted(**settings)
    print_and_save(model, save, with_rows, report, json, report_times)
    write_picture(plot, model.plot)
    write_picture(plot_error, model.plot_error)
    write_picture(plot_depth, lambda: model.minimal_depth().plot())
    if importance or plot_importance:
        table, depth = model.importance(), model.minimal_depth()
        shown = (
            table.assign(**{"minimal depth": depth.depth})
            .rename_axis(None)
            .to_string(float_format="{:.4f}".format)
        )
        click.echo(f"\nImportance: the rise in out-of-bag error, by cause\n{shown}")
        click.echo(f"The threshold of minimal depth is {depth.threshold:.4f}.")
        write_picture(plot_importance, lambda: pst.plot_importance(table))

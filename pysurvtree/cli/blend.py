"""`pysurvtree blend`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import WritingCommand
from pysurvtree.cli.common import data_and_formula, given, options, read_data, running_options
from pysurvtree.cli.forest import cause_weight_option, cause_weights, trees_option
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

fitting_options = options(
    data_and_formula,
    trees_option,
    click.option(
        "--additive-weight", type=float, help="The additive model's weight, from 0 to 1; by default learnt."
    ),
    click.option("--folds", "n_folds", type=int, help="The folds of the additive model; 5 by default."),
    cause_weight_option,
    running_options,
)


def fitted(
    data: str, formula: str, weights: str | None, reading: dict[str, Any], cause_weight: Any, **chosen: Any
) -> tuple[Any, Any]:
    """The blend that `fitting_options` ask for, and its data."""
    import pysurvtree as pst

    rows, settings = read_data(data, reading), given(chosen | {"cause_weights": cause_weights(cause_weight)})
    return pst.CompetingRisksBlend(**settings).fit_formula(formula, rows, weights), rows


@click.command(cls=WritingCommand, short_help="Blend a forest and an additive Cox model, for prediction.")
@fitting_options
@save_option
@with_rows_option
@report_options
@report_times_option
@click.option("--importance", is_flag=True, help="Also print each predictor's importance.")
@picture_option("--plot", "the spread of the predicted incidence")
@picture_option("--plot-effects", "the additive model's effects")
@picture_option("--plot-importance", "the importance plot")
def blend(
    save: Path | None,
    with_rows: bool,
    report: Path | None,
    json: Path | None,
    report_times: list[float] | None,
    importance: bool,
    plot: Path | None,
    plot_effects: Path | None,
    plot_importance: Path | None,
    **settings: Any,
) -> None:
    """Fit a forest and an additive Cox model, learn their weights, and print their held-out scores.

    DATA is a data file or the name of a bundled data set, and FORMULA is as in R:

    \b
        pysurvtree blend transplant "Surv(futime, event) ~ age + sex + abo + year" --report blend.html
    """
    import pysurvtree as pst
    from pysurvtree.blend.fitted import FittedBlend

    check_saving(FittedBlend, save, with_rows)
    check_report_times(report_times, report, json)
    model, _ = fitted(**settings)
    print_and_save(model, save, with_rows, report, json, report_times)
    write_picture(plot, model.plot)
    write_picture(plot_effects, model.additive_.plot)
    if importance or plot_importance:
        table = model.importance()
        shown = table.rename_axis(None).to_string(float_format="{:.4f}".format)
        click.echo(f"\nImportance: the held-out concordance that is lost, by cause\n{shown}")
        write_picture(plot_importance, lambda: pst.plot_importance(table))

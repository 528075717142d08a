"""`pysurvtree fit`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import WritingCommand
from pysurvtree.cli.common import configured, data_and_formula, only_one, options, read_data
from pysurvtree.cli.outputs import (
    check_saving,
    picture_option,
    report_options,
    save_option,
    with_rows_option,
    write,
    write_picture,
    write_report,
)

_MODELS = {
    "cox": "CoxModel",
    "cause_specific_cox": "CauseSpecificCox",
    "gamma_frailty": "GammaFrailtyCox",
    "exp_frailty": "ExponentialFrailty",
    "fine_gray": "FineGray",
}


fitting_options = options(
    data_and_formula,
    click.option(
        "--model",
        type=click.Choice(list(_MODELS)),
        help="By default cox, or gamma_frailty if FORMULA has frailty().",
    ),
    click.option(
        "--cause", multiple=True, callback=only_one, help="For cox and fine_gray: the cause of interest."
    ),
    click.option("--ties", help="efron (default) or breslow."),
    click.option(
        "--robust/--no-robust", default=None, help="For Cox models: robust errors; by default with clusters."
    ),
    click.option("--theta", type=float, help="For gamma_frailty: fix the frailty's variance."),
    click.option("--variance", help="For gamma_frailty: sparse (default, as in R) or exact."),
    click.option(
        "--censoring-group", metavar="COLUMN", help="For fine_gray: groups with their own censoring curves."
    ),
)


def fitted(
    data: str,
    formula: str,
    weights: str | None,
    reading: dict[str, Any],
    model: str | None,
    censoring_group: str | None,
    **settings: Any,
) -> tuple[Any, Any]:
    """The model that `fitting_options` ask for, and its data."""
    import pysurvtree as pst
    from pysurvtree.data.formula.model import Formula

    rows = read_data(data, reading)
    model = model or ("gamma_frailty" if Formula.read(formula, rows, weights).has_frailty else "cox")
    if censoring_group is not None and model != "fine_gray":
        raise click.UsageError("--censoring-group applies to --model fine_gray only.")
    extra = {} if censoring_group is None else {"censoring_group": censoring_group}
    estimator = configured(getattr(pst, _MODELS[model]), settings)
    return estimator.fit_formula(formula, rows, weights, **extra), rows


@click.command(cls=WritingCommand, short_help="Fit a Cox, frailty or Fine-Gray model and print its summary.")
@fitting_options
@save_option
@with_rows_option
@report_options
@picture_option("--plot", "the hazard ratios")
@click.option("--conf-level", default=0.95, show_default=True, help="The level of the limits.")
def fit(
    conf_level: float,
    save: Path | None,
    with_rows: bool,
    report: Path | None,
    json: Path | None,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Fit a regression model.

    DATA is a CSV, Excel, Parquet, R, SPSS, Stata or SAS file,
    or the name of a bundled data set. FORMULA is as in R:

    \b
        pysurvtree fit kidney "Surv(time, status) ~ age + sex + frailty(id)"
        pysurvtree fit transplant "Surv(futime, event) ~ abo + year" --model fine_gray --cause ltx
    """
    from pysurvtree.regression.fitted import FittedRegression

    check_saving(FittedRegression, save, with_rows)
    model, _ = fitted(**settings)
    click.echo(model.summary(conf_level))
    write(save, lambda path: model.save(path, rows=with_rows))
    write_report(lambda: model.report(conf_level=conf_level), report, json)
    write_picture(plot, lambda: model.plot(conf_level=conf_level))

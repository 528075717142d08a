"""`pysurvtree tree`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli.clashes import InputName, WritingCommand
from pysurvtree.cli.common import (
    configured,
    data_and_formula,
    given,
    growth_options,
    numbers,
    options,
    read_data,
)
from pysurvtree.cli.figures import figure_arguments, figure_options
from pysurvtree.cli.outputs import (
    check_report_times,
    check_saving,
    output_option,
    picture_option,
    print_and_save,
    report_options,
    report_times_option,
    save_option,
    with_rows_option,
    write,
    write_picture,
)
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA, COMPETING_CRITERIA, TREATMENT_CRITERIA


def _penalty(text: str) -> float | str:
    return text if text == "log_n" else float(text)


def _cuts(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any] | None:
    cuts: dict[str, list[float]] = {}
    for text in texts:
        name, _, thresholds = text.rpartition("=")
        try:
            cuts.setdefault(name.strip(), []).extend(numbers(thresholds))
        except ValueError:
            raise click.BadParameter(f"{text!r} must be like age=50,65.") from None
    return cuts or None


fitting_options = options(
    data_and_formula,
    click.option(
        "--criterion",
        help=f"auto (default), {', '.join(CLUSTERED_CRITERIA)}. "
        f"With --cause: {', '.join(COMPETING_CRITERIA)}; by default fine_gray for one cause. "
        f"With treatment(): {', '.join(TREATMENT_CRITERIA)}.",
    ),
    click.option(
        "--cause",
        multiple=True,
        help="Grow a competing-risks tree for this cause. Repeat it for a composite tree.",
    ),
    click.option(
        "--control", metavar="ARM", help="With treatment(): the arm that the other is compared with."
    ),
    click.option("--rho", type=float, help="For gray: a positive value stresses early differences."),
    click.option("--ties", help="efron (default) or breslow."),
    click.option("--information", help="For exp_frailty: reduced (default) or full."),
    click.option("--selection", help="bootstrap (default), test_sample, cross_validation or none."),
    click.option("--test", type=InputName(), metavar="DATA", help="A test sample that chooses the size."),
    click.option(
        "--n-resamples", type=int, help="Bootstrap samples (30) or repeats of cross-validation (10)."
    ),
    click.option(
        "--resample", help="Draw by cluster or by row; by default by cluster, unless they are very few."
    ),
    click.option("--optimism", help="Match bootstrap trees by size (default) or by alpha."),
    click.option(
        "--penalty", type=_penalty, metavar="NUMBER", help="What a split must earn: 4 by default, or log_n."
    ),
    click.option(
        "--reversed-splits", help="On held-out rows, what a reversed effect earns: count (default) or zero."
    ),
    click.option("--pruning", help="split_complexity (default) or segal."),
    click.option("--max-leaves", type=int, help="Choose among the subtrees with at most this many leaves."),
    click.option(
        "--standard-errors", type=float, help="Take the smallest subtree within this many errors of the best."
    ),
    click.option("--leaves", type=int, help="Use the subtree with this many leaves."),
    click.option(
        "--n-groups", "--groups", type=int, help="Merge the leaves into this many prognostic groups."
    ),
    click.option(
        "--cuts",
        multiple=True,
        callback=_cuts,
        metavar="NAME=T1,T2",
        help="Split this predictor only at these thresholds. Repeat it for other predictors.",
    ),
    click.option("--cut-digits", type=int, help="Split only at numbers with this many significant digits."),
    click.option("--min-events", type=int, help="Events that a node needs to split."),
    click.option(
        "--min-expected-events", type=float, help="Events that each child must be expected to have."
    ),
    click.option("--min-clusters", type=int, help="Clusters that each child needs."),
    click.option(
        "--min-at-risk",
        type=int,
        help="With entry times, a leaf with fewer rows at risk borrows hazard; 10 by default.",
    ),
    click.option("--n-cuts", type=int, help="An approximation: try only this many cuts of a predictor."),
    click.option(
        "--shortlist", type=int, help="An approximation: fit the Wald criteria at the best few cuts only."
    ),
    growth_options,
)


def fitted(
    data: str,
    formula: str,
    weights: str | None,
    reading: dict[str, Any],
    test: str | None,
    cause: tuple[str, ...],
    leaves: int | None,
    n_groups: int | None,
    **settings: Any,
) -> tuple[Any, Any]:
    """The tree that `fitting_options` ask for, and its data."""
    import pysurvtree as pst
    from pysurvtree.data.formula.model import Formula
    from pysurvtree.estimator.base import holding

    learning = read_data(data, reading)
    test_rows = None if test is None else read_data(test, reading)
    implied: dict[str, Any] = {} if test is None else {"selection": "test_sample"}
    if cause:
        implied |= {"cause": cause[0]} if len(cause) == 1 else {"cause": list(cause), "criterion": "gray"}
    competes = cause or settings["criterion"] in COMPETING_CRITERIA
    kind: Any = pst.CompetingRisksTree if competes else pst.ClusteredSurvivalTree
    if Formula.read(formula, learning, weights).treatment:
        kind = pst.TreatmentTree
        if len(cause) > 1 or n_groups is not None:
            raise click.UsageError("A treatment tree takes one --cause, and has no prognostic groups.")
    model = configured(kind, implied | given(settings))
    model.fit_formula(formula, learning, weights, test=test_rows)
    model = model if leaves is None else model.prune(leaves)
    if n_groups is not None:
        model = holding(model, model.amalgamate(n_groups=n_groups).model_.tree, model.rows_)
    return model, learning


@click.command(cls=WritingCommand, short_help="Grow a tree and print it with its prognostic groups.")
@fitting_options
@save_option
@output_option("--save-groups", "the prognostic groups as a model", ".pst")
@with_rows_option
@report_options
@report_times_option
@click.option(
    "--cross-fit", is_flag=True, help="Also print the groups' risks in rows that the tree has not seen."
)
@click.option("--importance", is_flag=True, help="Also print the predictors' importance.")
@click.option(
    "--stability", is_flag=True, help="Also print how often resampled trees choose each predictor and cut."
)
@picture_option("--plot-stability", "the stability plot")
@picture_option("--plot", "the tree")
@picture_option("--plot-groups", "the groups' curves")
@picture_option("--plot-selection", "the size-selection plot")
@picture_option("--plot-pruning", "the weakest link against the size")
@picture_option("--plot-importance", "the importance plot")
@figure_options
def tree(
    save: Path | None,
    save_groups: Path | None,
    cross_fit: bool,
    figure: dict[str, Any],
    with_rows: bool,
    report: Path | None,
    json: Path | None,
    report_times: list[float] | None,
    importance: bool,
    stability: bool,
    plot_stability: Path | None,
    plot: Path | None,
    plot_groups: Path | None,
    plot_selection: Path | None,
    plot_pruning: Path | None,
    plot_importance: Path | None,
    **settings: Any,
) -> None:
    """Grow and prune a survival tree, and merge its leaves into prognostic groups.

    DATA is a CSV, Excel, Parquet, R, SPSS, Stata or SAS file,
    or the name of a bundled data set. FORMULA is as in R:

    \b
        pysurvtree tree retinopathy "Surv(futime, status) ~ trt + age + risk + type + cluster(id)"

    With a term treatment(arm), it grows a tree of who benefits, and prints each leaf's effect.
    """
    import pysurvtree as pst
    from pysurvtree.estimator.figure_options import FigureOptions
    from pysurvtree.tree.amalgamation import MOST_LEAVES
    from pysurvtree.tree.fitted import FittedTree

    check_saving(FittedTree, save or save_groups, with_rows)
    check_report_times(None if cross_fit else report_times, report, json)
    of_tree, of_groups = figure_arguments(figure, plot, plot_groups, report or json)
    FigureOptions.read({name: value for name, value in of_groups.items() if name != "pool_strata"})
    model, _ = fitted(**settings)
    has_groups = model.model_.is_prognostic
    if not has_groups and (save_groups or plot_groups or cross_fit):
        raise click.UsageError("A treatment tree has no prognostic groups to save, plot or cross-fit.")
    labels = {name: figure.get(name) for name in ("time_unit", "counting")}
    print_and_save(model, save, with_rows, report, json, report_times, **labels)
    write_picture(plot, lambda: model.plot(**of_tree))
    write_picture(plot_selection, model.plot_selection)
    write_picture(plot_pruning, model.plot_pruning)
    if has_groups and (model.n_leaves_ <= MOST_LEAVES or plot_groups or save_groups or cross_fit):
        groups = model.amalgamate(n_groups=settings["n_groups"])
        click.echo(f"\n{groups}")
        write(save_groups, lambda path: groups.save(path, rows=with_rows))
        write_picture(plot_groups, lambda: groups.plot(**of_groups))
        if cross_fit:
            click.echo(f"\n{pst.assess(groups, times=report_times)!r}")
    elif has_groups:
        click.echo(
            f"\nNo prognostic groups are formed of over {MOST_LEAVES} leaves. Choose a smaller tree with --leaves."
        )
    if importance or plot_importance:
        shares = model.importance()
        click.echo(
            f"\nGoodness-of-split importance\n{shares.rename_axis(None).to_string(float_format='{:.3f}'.format)}"
        )
        write_picture(plot_importance, lambda: pst.plot_importance(shares))
    if stability or plot_stability:
        choices = model.stability()
        click.echo(f"\n{choices}")
        write_picture(plot_stability, choices.plot)

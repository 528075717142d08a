"""How often each criterion and selection rule finds the true tree, and how often it leaves pure noise alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import special

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

_NOISE = {"coefficients": (0, 0, 0, 0)}
# All are model A, by default with 200 clusters of 4.
DESIGNS: dict[str, dict[str, Any]] = {
    "Censoring as in the paper": {},
    "Independent censoring": {"censoring": 4.5},
    "No effects, 50% events": _NOISE,
    "No effects, 10% events": {**_NOISE, "event_share": 0.1},
}
CRITERIA: dict[str, Callable[..., BaseTree]] = {
    **{name: partial(pst.ClusteredSurvivalTree, name) for name in CLUSTERED_CRITERIA},
    "fine_gray": partial(pst.CompetingRisksTree, cause=1),
    "gray": partial(pst.CompetingRisksTree, "gray", cause=1),
    "composite": partial(pst.CompetingRisksTree, "gray", cause=[1, 2]),
}
RULES: dict[str, dict[str, Any]] = {
    "default": {},
    "alpha": {"optimism": "alpha"},
    "rows, alpha": {"optimism": "alpha", "resample": "row"},
    "segal": {"pruning": "segal"},
    "cross_validation": {"selection": "cross_validation"},
    "cross_validation, zero": {"selection": "cross_validation", "reversed_splits": "zero"},
    "test_sample": {"selection": "test_sample"},
    "test_sample, zero": {"selection": "test_sample", "reversed_splits": "zero"},
}
_N_CUTS = 36  # of four predictors with ten values


def _simulate(criterion: str, design: dict[str, Any], generator: np.random.Generator) -> pd.DataFrame:
    if criterion in CLUSTERED_CRITERIA:
        return simulate_clustered(random_state=generator, **design)
    # Independent rows, in which half of the censoring becomes a second cause.
    data = simulate_clustered(random_state=generator, dependence=0, **design).drop(columns="id")
    return data.assign(
        status=data["status"].mask((data["status"] == 0) & (generator.random(len(data)) < 0.5), 2)
    )


def _is_true(tree: BaseTree, n_leaves: int, design: dict[str, Any]) -> bool:
    """The right size, on the right predictors. Within clusters, only x2 can be seen."""
    truth = (
        set()
        if "coefficients" in design
        else {"x2"}
        if tree.criterion == "stratified_logrank"
        else {"x1", "x2"}
    )
    return n_leaves == 2 ** len(truth) and set(tree.prune(n_leaves).nodes_["feature"].dropna()) == truth


def _challengers(tree: BaseTree) -> dict[str, int]:
    """The sizes that other rules would choose from the default's own pruning path."""
    path = tree.pruning_path_[::-1]
    sizes = {
        f"penalty {penalty}": path["n_leaves"][
            (path["G_validated"] - penalty * (path["n_leaves"] - 1)).idxmax()
        ]
        for penalty in (2, 3, 6)
    }
    threshold = special.chdtri(tree.model_.grower(tree.rows_).rule.df, 0.05 / _N_CUTS)
    return sizes | {"Bonferroni": path["n_leaves"][path["alpha"] <= threshold].iloc[0]}


def one_run(
    criterion: str,
    rule: str,
    design: dict[str, Any],
    challenge: bool,
    settings: dict[str, Any],
    generator: np.random.Generator,
) -> dict[str, bool]:
    learning = _simulate(criterion, design, generator)
    test = (
        _simulate(criterion, design | {"n_clusters": 100}, generator)
        if rule.startswith("test_sample")
        else None
    )
    tree = CRITERIA[criterion](n_jobs=1, progress=False, random_state=generator, **RULES[rule], **settings)
    tree.fit_formula("Surv(time, status) ~ ." + " | id" * ("id" in learning), learning, test=test)
    sizes = {rule: tree.n_leaves_} | (_challengers(tree) if challenge and rule == "default" else {})
    return {name: _is_true(tree, int(size), design) for name, size in sizes.items()}


@click.command(help=__doc__)
@click.option("--runs", default=200, show_default=True)
@click.option(
    "--criterion", "criteria", multiple=True, default=list(CRITERIA), type=click.Choice(list(CRITERIA))
)
@click.option("--rule", "rules", multiple=True, default=list(RULES), type=click.Choice(list(RULES)))
@click.option("--challengers", is_flag=True, help="Also try other penalties, and a Bonferroni threshold.")
@study_options
def main(
    runs: int,
    criteria: tuple[str, ...],
    rules: tuple[str, ...],
    challengers: bool,
    seed: int,
    quick: bool,
    jobs: int,
) -> None:
    runs, settings = (QUICK_RUNS, {"max_depth": 2}) if quick else (runs, {})
    for rule in rules:
        tables: dict[str, list[dict[str, object]]] = {}
        # The composite statistic has no direction to reverse.
        for criterion in (name for name in criteria if name != "composite" or "zero" not in rule):
            found = {
                name: pd.DataFrame(
                    replicate(
                        partial(one_run, criterion, rule, design, challengers, settings), runs, seed, jobs
                    )
                )
                for name, design in DESIGNS.items()
            }
            for name in next(iter(found.values())):
                tables.setdefault(name, []).append(
                    {"Criterion": "Composite test" if criterion == "composite" else f"`{criterion}`"}
                    | {design: percent(table[name], 0) for design, table in found.items()}
                )
        for name, rows in tables.items():
            print_table(f"Percentage of {runs} replicates that give the true tree, by the rule: {name}", rows)


if __name__ == "__main__":
    main()

"""How often each criterion and selection rule finds the true tree, and how often it splits pure noise."""

import warnings
from typing import Any

import click
import joblib
import numpy as np

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from validation.measuring import print_table

FORMULA = "Surv(time, status) ~ . + cluster(id)"
_NOISE = {"coefficients": (0, 0, 0, 0)}
# Each design with its true number of leaves. All are model A, by default with 200 clusters of 4.
DESIGNS: dict[str, tuple[dict[str, Any], int]] = {
    "A'": ({}, 4),
    "A', exponential censoring": ({"censoring": 4.5}, 4),
    "noise": (_NOISE, 1),
    "noise, 10% events": ({**_NOISE, "event_share": 0.1}, 1),
    "noise, small": (
        {"coefficients": (0,) * 10, "n_clusters": 100, "cluster_size": 2, "event_share": 0.1},
        1,
    ),
}
RULES: dict[str, dict[str, Any]] = {
    "default": {},
    "alpha": {"optimism": "alpha"},
    "rows": {"optimism": "alpha", "resample": "row"},
    "cross_validation": {"selection": "cross_validation"},
    "test_sample": {"selection": "test_sample"},
}


def leaves_found(criterion: str, rule: str, design: str, seed: int, run: int) -> int:
    generator = np.random.default_rng([seed, run])
    simulation = DESIGNS[design][0]
    learning = simulate_clustered(random_state=generator, **simulation)
    test = (
        simulate_clustered(random_state=generator, **simulation | {"n_clusters": 100})
        if rule == "test_sample"
        else None
    )
    tree = pst.ClusteredSurvivalTree(
        criterion, n_jobs=1, progress=False, random_state=generator, **RULES[rule]
    )
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        return tree.fit_formula(FORMULA, learning, test=test).n_leaves_


@click.command(help=__doc__)
@click.option("--runs", default=200, show_default=True)
@click.option("--seed", default=2026, show_default=True)
@click.option(
    "--criterion",
    "criteria",
    multiple=True,
    default=CLUSTERED_CRITERIA,
    type=click.Choice(CLUSTERED_CRITERIA),
)
@click.option("--rule", "rules", multiple=True, default=list(RULES), type=click.Choice(list(RULES)))
def main(runs: int, seed: int, criteria: tuple[str, ...], rules: tuple[str, ...]) -> None:
    rows = []
    with joblib.Parallel(-1) as parallel:
        for criterion in criteria:
            for rule in rules:
                row: dict[str, object] = {"criterion": criterion, "rule": rule}
                for design, (_, true_size) in DESIGNS.items():
                    sizes = parallel(
                        joblib.delayed(leaves_found)(criterion, rule, design, seed, run)
                        for run in range(runs)
                    )
                    row[design] = 100 * np.mean(np.equal(sizes, true_size))
                rows.append(row)
    print_table(
        f"Percent of {runs} runs with the true size (standard error up to {50 / runs**0.5:.1f})", rows
    )


if __name__ == "__main__":
    main()

"""How often the 95% limits of the forest's importance cover its mean over all runs."""

from functools import partial

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered, simulate_competing
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

# The simulator, the formula, the column of importance, and the predictors that have an effect on it.
DESIGNS = {
    "Clustered": (
        partial(simulate_clustered, censoring=4.5),
        "Surv(time, status) ~ . | id",
        1,
        ["x1", "x2"],
    ),
    "Competing risks": (
        simulate_competing,
        "Surv(time, status) ~ .",
        1,
        [f"x{k}" for k in range(1, 13)],
    ),
}


def one_run(
    design: str, n_trees: int, options: dict[str, float], generator: np.random.Generator
) -> pd.DataFrame:
    simulate, formula, cause, _ = DESIGNS[design]
    forest = pst.CompetingRisksForest(n_trees, n_jobs=1, progress=False, random_state=generator)
    return (
        forest.fit_formula(formula, simulate(random_state=generator))
        .importance_limits(**options)
        .xs(cause, level="cause")
    )


@click.command(help=__doc__)
@click.option("--runs", default=100, show_default=True)
@click.option("--trees", default=100, show_default=True)
@click.option(
    "--share", type=float, help="The share of the clusters in a subsample, in place of the default."
)
@study_options
def main(runs: int, trees: int, share: float | None, seed: int, quick: bool, jobs: int) -> None:
    options = ({"n_subsamples": 2} if quick else {}) | ({"share": share} if share else {})
    runs, trees, rows = *((QUICK_RUNS, 10) if quick else (runs, trees)), []
    for design, (*_, effective) in DESIGNS.items():
        found = pd.concat(
            replicate(partial(one_run, design, trees, options), runs, seed, jobs), keys=range(runs)
        ).unstack()
        truth = found["importance"].mean()
        covers, is_positive = (found["lower"] <= truth) & (truth <= found["upper"]), found["lower"] > 0
        width = found["std_error"].mean() / found["importance"].std()
        for kind, names in (
            ("With an effect", effective),
            ("Without an effect", truth.index.difference(effective)),
        ):
            rows.append(
                {
                    "Design": design,
                    "Predictors": kind,
                    "Coverage (%)": percent(covers[names].mean(axis=1)),
                    "Interval above zero (%)": percent(is_positive[names].mean(axis=1)),
                    "Standard error over standard deviation": f"{width[names].mean():.2f}",
                }
            )
    print_table(f"{runs} replicates of {trees} trees", rows)


if __name__ == "__main__":
    main()

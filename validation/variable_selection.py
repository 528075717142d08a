"""How much noise of each kind `select_variables` picks after a default forest, and how many true predictors."""

from functools import partial

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

KINDS = ("Continuous", "Binary", "Factor", "Cluster-level", "Cluster-level binary", "Partly shared")
TRUE = {"Continuous": ["x1", "x2"], "Binary": ["x7", "x8"]}
# Rows, noise predictors of each kind, and clusters.
DESIGNS = {
    "200 rows, 2 of each kind": (200, 2, None),
    "200 rows, 150 of each kind": (200, 150, None),
    "400 rows in 80 clusters, 2 of each kind": (400, 2, 80),
    "400 rows in 20 clusters, 2 of each kind": (400, 2, 20),
    "400 rows in 40 clusters, 60 of each kind": (400, 60, 40),
}


def selected(
    n_rows: int, n_each: int, n_clusters: int | None, n_trees: int, generator: np.random.Generator
) -> dict[str, float]:
    """The paper's linear design. Clusters have unequal sizes, and a frailty that multiplies all of their times."""
    data = simulate_competing("linear", n_rows, 0, random_state=generator)
    shape, cluster = (n_rows, n_each), None
    noise = [
        generator.normal(size=shape),
        1 * (generator.random(shape) < 0.3),
        generator.choice(list("abcde"), shape),
    ]
    if n_clusters:
        cluster = generator.choice(n_clusters, n_rows, p=generator.dirichlet(np.full(n_clusters, 4)))
        shared = generator.normal(size=(3, n_clusters, n_each))[:, cluster]
        noise += [shared[0], 1 * (shared[1] > 0), shared[2] + generator.normal(size=shape)]
        data["time"] *= generator.lognormal(0, 1, n_clusters)[cluster]
    columns = {
        kind: pd.DataFrame(values).add_prefix(f"{kind} ") for kind, values in zip(KINDS, noise, strict=False)
    }
    X = pd.concat([data.drop(columns=["time", "status"]), *columns.values()], axis=1)
    forest = pst.CompetingRisksForest(
        n_trees, n_jobs=1, progress=False, random_state=int(generator.integers(2**31))
    )
    found = forest.fit(X, pst.Surv(data["time"], data["status"]), cluster).select_variables(1)
    return {kind: own.columns.isin(found).mean() for kind, own in columns.items()} | {
        f"true {kind}": np.isin(names, found).mean() for kind, names in TRUE.items()
    }


@click.command(help=__doc__)
@click.option(
    "--runs", default=60, show_default=True, help="Designs with many predictors get a fifth of these."
)
@study_options
def main(runs: int, seed: int, quick: bool, jobs: int) -> None:
    noise, power = [], []
    for name, design in list(DESIGNS.items())[:: 3 if quick else 1]:
        count = QUICK_RUNS if quick else runs // 5 if design[1] > 10 else runs
        found = pd.DataFrame(replicate(partial(selected, *design, 4 if quick else 500), count, seed, jobs))
        noise.append(
            {"Design": name} | {kind: percent(found[kind]) if kind in found else "" for kind in KINDS}
        )
        power.append({"Design": name} | {kind: percent(found[f"true {kind}"], 0) for kind in TRUE})
    print_table("Noise selected, in percent", noise)
    print_table("Predictors of cause 1 alone that are selected, in percent", power)


if __name__ == "__main__":
    main()

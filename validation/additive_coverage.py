"""How often the 95% limits of the additive Cox model's effects hold the true hazard ratio.

A number is judged at 1.5 against 0, and a binary predictor at 1 against 0.
"""

from collections.abc import Callable
from functools import partial

import click
import numpy as np
import pandas as pd
from scipy import special

import pysurvtree as pst
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

_AT = 1.5
TRUTH: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "straight": lambda x: 0.5 * x,
    "weak": lambda x: 0.12 * x,
    "curved": lambda x: 0.3 * x**2,
    "binary": lambda x: 0.6 * x,
    "noise": lambda x: 0 * x,
    "shared": lambda x: 0.3 * x,
}
# Rows, further predictors of noise, and clusters.
DESIGNS = {
    "150 rows": (150, 0, None),
    "1,000 rows": (1000, 0, None),
    "300 rows, 300 more noise predictors": (300, 300, None),
    "600 rows in 100 clusters": (600, 0, 100),
    "600 rows in 20 clusters": (600, 0, 20),
    "600 rows in 8 clusters": (600, 0, 8),
}


def simulate(
    n_rows: int, n_noise: int, n_clusters: int | None, generator: np.random.Generator
) -> pd.DataFrame:
    """A normal copula with correlation 0.25 joins a cluster's rows, so the true ratios are those of the population."""
    cluster = np.arange(n_rows) % (n_clusters or n_rows)
    columns = {
        name: generator.normal(size=n_rows) for name in [*TRUTH, *(f"x{number}" for number in range(n_noise))]
    }
    columns |= {"binary": 1.0 * (columns["binary"] > 0), "shared": columns["shared"][cluster]}
    latent = 0.5 * generator.normal(size=n_rows)[cluster] + 0.75**0.5 * generator.normal(size=n_rows)
    failure = -special.log_ndtr(latent) / np.exp(sum(effect(columns[name]) for name, effect in TRUTH.items()))
    censoring = generator.exponential(1.2, n_rows)
    return pd.DataFrame(
        columns | {"id": cluster, "time": np.minimum(failure, censoring), "status": failure <= censoring}
    )


def covers(n_rows: int, n_noise: int, n_clusters: int | None, generator: np.random.Generator) -> list[bool]:
    data = simulate(n_rows, n_noise, n_clusters, generator)
    model = pst.AdditiveCox().fit_formula(
        f"Surv(time, status) ~ . {'+ cluster(id)' if n_clusters else '- id'}", data
    )
    found = []
    for name, effect in TRUTH.items():
        # The effect is held constant beyond the data, which a few clusters may not span.
        value, reference = np.clip(
            [1.0 if name == "binary" else _AT, 0.0], data[name].min(), data[name].max()
        )
        limits = model.effect(name, values=value, reference=reference).iloc[0]
        found.append(limits["lower"] <= np.exp(effect(value) - effect(reference)) <= limits["upper"])
    return found


@click.command(help=__doc__)
@click.option("--runs", default=500, show_default=True)
@study_options
def main(runs: int, seed: int, quick: bool, jobs: int) -> None:
    runs, rows = QUICK_RUNS if quick else runs, []
    for name, design in list(DESIGNS.items())[:: 5 if quick else 1]:
        found = np.transpose(replicate(partial(covers, *design), runs, seed, jobs))
        rows.append(
            {"Design": name}
            | {term.capitalize(): percent(own, 0) for term, own in zip(TRUTH, found, strict=True)}
        )
    print_table(f"Coverage in percent, over {runs} replicates", rows)


if __name__ == "__main__":
    main()

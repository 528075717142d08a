"""The forest against randomForestSRC, both at their defaults.

On simulated data the error is the squared distance from the true incidence, over both causes, 1,000 new rows
and 20 times up to the upper quartile of follow-up. On real data it is the integrated Brier score, averaged over
the causes, in 5-fold cross-validation of the complete rows.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import joblib
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing, true_incidence
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, replicate, study_options
from validation.peers import random_forest_src
from validation.public_data import NAMES, read_public

FORMULA = "Surv(time, status) ~ ."
DESIGNS, SIZES = ("linear", "quadratic", "shared", "weak"), (500, 2000)
N_FOLDS = 5
Predictor = Callable[[pd.DataFrame, pd.DataFrame, np.ndarray], np.ndarray]


def ours(learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray, **settings: object) -> np.ndarray:
    forest = pst.CompetingRisksForest(n_jobs=1, progress=False, random_state=1, **settings)
    return forest.fit_formula(FORMULA, learning).predict_cif(new, times)


def true_errors(
    design: str, n_rows: int, methods: list[Predictor], generator: np.random.Generator
) -> list[float]:
    learning, new = (simulate_competing(design, size, random_state=generator) for size in (n_rows, 1000))
    times = np.linspace(0, np.quantile(new["time"], 0.75), 21)[1:]
    return [
        np.mean((method(learning, new, times) - true_incidence(new, times, design)) ** 2)
        for method in methods
    ]


def fold_scores(data: pd.DataFrame, methods: list[Predictor], seed: int, fold: int) -> list[float]:
    is_held = np.random.default_rng(seed).permutation(len(data)) % N_FOLDS == fold
    held = data[is_held]
    y, times = pst.Surv(held["time"], held["status"]), np.linspace(0, np.quantile(data["time"], 0.8), 21)
    predicted = [method(data[~is_held], held, times) for method in methods]
    return [
        np.mean(
            [pst.metrics.integrated_brier_score(y, cif[:, cause - 1], times, cause) for cause in y.causes]
        )
        for cif in predicted
    ]


def mean_and_error(values: np.ndarray, digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


@click.command(help=__doc__)
@click.option("--runs", default=5, show_default=True)
@click.option(
    "--cache", type=click.Path(path_type=Path), help="A folder that keeps randomForestSRC's predictions."
)
@study_options
def main(runs: int, cache: Path | None, seed: int, quick: bool, jobs: int) -> None:
    runs, sizes, n_trees = (QUICK_RUNS, (100,), 3) if quick else (runs, SIZES, 500)
    peer = partial(joblib.Memory(cache, verbose=0).cache(random_forest_src), n_trees=n_trees)
    methods = [peer, partial(ours, n_estimators=n_trees)]
    rows = []
    for name in NAMES[:6]:
        data = read_public(name)
        found = 100 * np.array(
            joblib.Parallel(jobs)(
                joblib.delayed(fold_scores)(data, methods, seed, fold) for fold in range(N_FOLDS)
            )
        )
        rows.append(
            {
                "Data": name,
                "Observations": f"{len(data):,}",
                "Brier score of randomForestSRC": mean_and_error(found[:, 0], 2),
                "Difference, pysurvtree less randomForestSRC": mean_and_error(found[:, 1] - found[:, 0], 3),
            }
        )
    print_table("Cross-validated integrated Brier score, in percent", rows)
    rows = []
    for n_rows in sizes:
        for design in DESIGNS:
            found = np.array(replicate(partial(true_errors, design, n_rows, methods), runs, seed, jobs))
            rows.append(
                {
                    "Design": design.capitalize(),
                    "Observations": f"{n_rows:,}",
                    "Squared error of randomForestSRC": f"{found[:, 0].mean():.5f}",
                    "Ratio of pysurvtree's error to it": mean_and_error(found[:, 1] / found[:, 0], 2),
                }
            )
    print_table(f"Squared error against the true incidence, over {runs} replicates", rows)


if __name__ == "__main__":
    main()

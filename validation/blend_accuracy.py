"""The blend against its members and other packages, all at their defaults.

On simulated data the error is the squared distance from the true incidence, over both causes, 1,000 new rows
and 20 times up to the upper quartile of follow-up. On real data the score is the index of prediction accuracy (IPA):
one minus the integrated Brier score over that of a model without predictors, in 4-fold cross-validation, and
averaged over the causes.
"""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets.competing import DESIGNS, PAPER_DESIGNS
from validation import peers
from validation.forest_accuracy import FORMULA, SIZES, Predictor, mean_and_error, true_errors
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, replicate, study_options
from validation.public_data import NAMES, read_public

N_FOLDS, N_SPLITS = 4, 10


def ours(estimator: Any, learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        return estimator.fit_formula(FORMULA, learning).predict_cif(new, times)


def cox(learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """Where a coefficient is infinite or undefined, the least ridge gives about what R would after its warning."""
    try:
        return ours(pst.CauseSpecificCox(), learning, new, times)
    except (pst.FitError, pst.InputError):
        return ours(pst.AdditiveCox(1e-6, smooth=False, clip=False), learning, new, times)


def without_predictors(learning: pd.DataFrame, new: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    curves = pst.cumulative_incidence(pst.Surv(learning["time"], learning["status"])).at(times)
    return np.tile(curves, (len(new), 1, 1))


def held_out(data: pd.DataFrame, method: Predictor, times: np.ndarray, seed: int) -> np.ndarray:
    """Each cause's integrated Brier score."""
    fold = np.random.default_rng(seed).permutation(len(data)) % N_FOLDS
    y = pst.Surv(data["time"], data["status"])
    found = np.empty((len(data), len(y.causes), len(times)))
    for number in range(N_FOLDS):
        found[fold == number] = method(data[fold != number], data[fold == number], times)
    return np.array(
        [
            pst.metrics.integrated_brier_score(y, found[:, place].clip(0, 1), times, cause)
            for place, cause in enumerate(y.causes)
        ]
    )


def accuracy(name: str, methods: dict[str, Predictor], seed: int) -> dict[str, float]:
    data = read_public(name)
    times = np.linspace(0, np.quantile(data["time"], 0.8), 21)
    null = held_out(data, without_predictors, times, seed)
    return {
        label: float(100 * np.mean(1 - held_out(data, method, times, seed) / null))
        for label, method in methods.items()
    }


@click.command(help=__doc__)
@click.option("--runs", default=5, show_default=True)
@click.option(
    "--cache", type=click.Path(path_type=Path), help="A folder that keeps the other packages' predictions."
)
@study_options
def main(runs: int, cache: Path | None, seed: int, quick: bool, jobs: int) -> None:
    runs, sizes, n_trees = (QUICK_RUNS, (100,), 5) if quick else (runs, SIZES, 500)
    kept = joblib.Memory(cache, verbose=0).cache
    rfsrc = partial(kept(peers.random_forest_src), n_trees=n_trees)
    quietly = {"n_jobs": 1, "progress": False, "random_state": 1}
    methods: dict[str, Predictor] = {
        "Blend": partial(ours, pst.CompetingRisksBlend(n_trees, **quietly)),
        "Forest": partial(ours, pst.CompetingRisksForest(n_trees, **quietly)),
        "Additive": partial(ours, pst.AdditiveCox()),
    }
    rows = []
    for n_rows in sizes:
        for design in DESIGNS[: 1 if quick else None]:
            everyone = [*methods.values(), *[rfsrc] * (design in PAPER_DESIGNS)]
            blend, forest, additive, *theirs = np.transpose(
                replicate(partial(true_errors, design, n_rows, everyone), runs, seed, jobs)
            )
            rows.append(
                {
                    "Design": design.replace("_", " ").capitalize(),
                    "Observations": f"{n_rows:,}",
                    "Forest's error": f"{forest.mean():.5f}",
                    "Additive / forest": mean_and_error(additive / forest, 2),
                    "Blend / forest": mean_and_error(blend / forest, 2),
                    "Blend / randomForestSRC": mean_and_error(blend / theirs[0], 2) if theirs else "",
                }
            )
    print_table(f"Squared error against the true incidence, over {runs} replicates", rows)
    pair = {name: methods[name] for name in ("Blend", "Forest")}
    methods |= {"Cox": cox, "randomForestSRC": rfsrc}
    if not quick:
        methods["SurvivalBoost"] = kept(peers.survival_boost)
    names = ("follic",) if quick else NAMES
    found = joblib.Parallel(jobs)(joblib.delayed(accuracy)(name, methods, seed) for name in names)
    table = pd.DataFrame(found, names)
    table.loc["Mean"] = table.mean()
    cells = table.map("{:.2f}".format)
    # The other packages are too slow to repeat, but one split leaves the gain over the forest in much doubt.
    n_splits = QUICK_RUNS if quick else N_SPLITS
    found = joblib.Parallel(jobs)(
        joblib.delayed(accuracy)(name, pair, seed + split) for name in names for split in range(n_splits)
    )
    gains = np.reshape([one["Blend"] - one["Forest"] for one in found], (len(names), n_splits))
    cells[f"Blend − forest, {n_splits} splits"] = [
        mean_and_error(own, 2) for own in (*gains, gains.mean(axis=0))
    ]
    print_table("Cross-validated IPA, in percent", cells.reset_index(names="Data").to_dict("records"))


if __name__ == "__main__":
    main()

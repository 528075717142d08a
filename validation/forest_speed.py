"""Time the forest against comprisk, randomForestSRC, ranger and scikit-survival on the linear design.

All grow trees with 5 of 20 predictors per node, leaves of at least 15 rows, 10 random cuts and 63.2%
subsamples, on one thread. randomForestSRC's `nodesize` bounds the parent, at twice its value.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from pysurvtree.r.session import run_r
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

SETTINGS = {"max_features": 5, "min_samples_leaf": 15, "min_samples_split": 30, "random_state": 1}
SIZES = (2000, 20_000, 100_000)
TIMES = np.linspace(2, 100, 20)
_RFSRC = """
    options(rf.cores = 1)
    time <- system.time(fit <- randomForestSRC::rfsrc(Surv(time, status) ~ ., d, ntree = trees, mtry = 5,
        nodesize = 15, nsplit = 10, splitrule = "logrankCR", ntime = times, perf.type = "none"))
    c(time[["elapsed"]], system.time(predict(fit, new, perf.type = "none"))[["elapsed"]])
"""


_RANGER = """
    system.time(ranger::ranger(Surv(time, status) ~ ., d, num.trees = trees, mtry = 5, min.node.size = 30,
        min.bucket = 15, splitrule = "extratrees", num.random.splits = 10, replace = FALSE, sample.fraction = 0.632,
        oob.error = FALSE, num.threads = 1))[["elapsed"]]
"""
_FROM_R = """
    options(rf.cores = 1); d <- readRDS("d.rds"); trees <- as.numeric(commandArgs(TRUE))
    timed <- function(rfsrc, rows) system.time(rfsrc(Surv(time, status) ~ ., rows, ntree = trees))[["elapsed"]]
    invisible(timed(pysurvtree::rfsrc, d[1:200, ]))
    cat(median(replicate(3, timed(pysurvtree::rfsrc, d))), timed(randomForestSRC::rfsrc, d))
"""


def predictors(data: pd.DataFrame) -> np.ndarray:
    return data.drop(columns=["time", "status"]).to_numpy()


def our_fit(
    data: pd.DataFrame, n_trees: int, n_jobs: int = 1, n_cuts: int | None = 10
) -> pst.CompetingRisksForest:
    forest = pst.CompetingRisksForest(n_trees, n_cuts=n_cuts, n_jobs=n_jobs, progress=False, **SETTINGS)
    return forest.fit(predictors(data), pst.Surv(data["time"], data["status"]))


def comprisk_fit(data: pd.DataFrame, n_trees: int) -> object:
    """With its default time bins, and its default depth of 15 lifted to match ours."""
    from comprisk import CompetingRiskForest

    forest = CompetingRiskForest(n_trees, max_depth=100, nsplit=10, n_jobs=1, device="cpu", **SETTINGS)
    return forest.fit(predictors(data), data["time"].to_numpy(), data["status"].to_numpy())


def against_peers(n_rows: int, n_trees: int, with_r: bool) -> list[dict[str, object]]:
    data, new = (
        simulate_competing(n_rows=n_rows, random_state=1),
        simulate_competing(n_rows=5000, random_state=2),
    )
    repeats, X = (7 if n_rows < 10_000 else 3 if n_rows < 50_000 else 1), predictors(new)
    times = {}
    for name, fit in (("pysurvtree", our_fit), ("comprisk", comprisk_fit)):
        fit(data[:500], 2).predict_cif(X[:10], TIMES)
        fitted = []
        fit_time = seconds(lambda fit=fit, fitted=fitted: fitted.append(fit(data, n_trees)), repeats)
        times[name] = (fit_time, seconds(lambda fitted=fitted: fitted[0].predict_cif(X, TIMES)))
    if with_r:
        times["randomForestSRC"] = run_r(
            _RFSRC, d=data, new=new.drop(columns=["time", "status"]), trees=n_trees, times=TIMES
        )
    ours = times["pysurvtree"]
    return [
        {
            "Observations": f"{n_rows:,}",
            "Package": name,
            "Seconds to fit": fit,
            "Speed-up in fitting": fit / ours[0],
            "Seconds to predict": predict,
            "Speed-up in prediction": predict / ours[1],
        }
        for name, (fit, predict) in times.items()
    ]


def at_scale(n_rows: int, n_trees: int) -> dict[str, object]:
    """Runs in a fresh process, so that the peak memory is its own."""
    data, fitted = simulate_competing(n_rows=n_rows, random_state=1), []
    our_fit(data[:500], 2).oob_scores()
    fit_time = seconds(lambda: fitted.append(our_fit(data, n_trees)), 1)
    return {
        "Observations": f"{n_rows:,}",
        "Seconds to fit": fit_time,
        "Seconds for the scores": seconds(fitted[0].oob_scores, 1),
        "Peak memory (GB)": peak_gigabytes(),
    }


def peers(n_trees: int) -> None:
    rows = [row for size in SIZES for row in against_peers(size, n_trees, size == 2000)]
    print_table(f"{n_trees} trees; predictions for 5,000 rows at 20 times", rows)


def threads_and_importance(n_trees: int) -> None:
    rows = []
    for size in SIZES:
        data = simulate_competing(n_rows=size, random_state=1)
        our_fit(data[:500], 2).importance()
        one, two = (seconds(partial(our_fit, data, n_trees, n_jobs)) for n_jobs in (1, 2))
        importance = sorted(seconds(our_fit(data, n_trees).importance, 1) for _ in range(3))[1]
        rows.append(
            {
                "Observations": f"{size:,}",
                "Seconds to fit": one,
                "Time on one thread over time on two": one / two,
                "Time for importance over time to fit": importance / one,
            }
        )
    print_table(f"{n_trees} trees", rows)


def scale(n_trees: int) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        rows = list(fresh.map(partial(at_scale, n_trees=n_trees), [100_000, 1_000_000]))
    print_table(f"{n_trees} trees, and their out-of-bag scores", rows)


def tuning(n_trees: int) -> None:
    """A default forest of 500 trees, against one that is given the settings that the first chose."""

    def fit(data: pd.DataFrame, **settings: object) -> pst.CompetingRisksForest:
        forest = pst.CompetingRisksForest(n_jobs=1, progress=False, random_state=1, **settings)
        return forest.fit_formula("Surv(time, status) ~ .", data)

    rows = []
    fit(simulate_competing(random_state=1))
    for size, repeats in ((500, 3), (2000, 3), (10_000, 1)):
        rows.append({"Observations": f"{size:,}"})
        for design in ("linear", "quadratic", "shared", "weak"):
            data, fitted = simulate_competing(design, size, random_state=1), []
            tuned = seconds(lambda data=data, fitted=fitted: fitted.append(fit(data)), repeats)
            rows[-1][design.capitalize()] = (
                f"{tuned / seconds(partial(fit, data, **fitted[0].chosen_), repeats):.2f}"
            )
    print_table("Time of a default forest over that of its 500 trees", rows)


def one_cause(n_trees: int) -> None:
    """The peers are timed on fewer trees, less their time for one, so that their set-up does not count."""
    from sksurv.ensemble import RandomSurvivalForest

    data = simulate_competing(n_rows=5000, random_state=1)
    data["status"] = (data["status"] == 1).astype(int)
    y = np.rec.fromarrays([data["status"] > 0, data["time"]])

    def by_ranger(trees: int) -> float:
        return float(run_r(_RANGER, d=data, trees=trees))

    def by_sksurv(trees: int) -> float:
        forest = RandomSurvivalForest(trees, max_samples=0.999, low_memory=True, n_jobs=1, **SETTINGS)
        return seconds(lambda: forest.fit(predictors(data), y), 1)

    rows = []
    # scikit-survival draws with replacement, which leaves it 63.2% of the rows.
    for name, peer, n_cuts in (("ranger, extratrees", by_ranger, 10), ("scikit-survival", by_sksurv, None)):
        our_fit(data[:500], 2, n_cuts=n_cuts)
        by_sksurv(1) if n_cuts is None else by_ranger(1)
        theirs, ours = (
            (peer(11) - peer(1)) / 10,
            seconds(partial(our_fit, data, n_trees, n_cuts=n_cuts)) / n_trees,
        )
        rows.append(
            {
                "Package": name,
                "Cut points": n_cuts or "all",
                "Milliseconds per tree": 1000 * theirs,
                "Milliseconds per tree in pysurvtree": 1000 * ours,
                "Speed-up": theirs / ours,
            }
        )
    print_table("One cause, 5,000 rows", rows)


def from_r(n_trees: int) -> None:
    """Needs the package in r_compat to be installed."""
    with tempfile.TemporaryDirectory() as folder:
        pst.r.write_rds(simulate_competing(n_rows=5000, random_state=1), f"{folder}/d.rds")
        environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
        printed = subprocess.check_output(
            ["Rscript", "-e", _FROM_R, str(n_trees)], cwd=folder, env=environment
        )
    ours, theirs = map(float, printed.split())
    print_table(
        f"rfsrc() in R at its defaults, 5,000 rows, {n_trees} trees",
        [{"Seconds in pysurvtree": ours, "Seconds in randomForestSRC": theirs, "Speed-up": theirs / ours}],
    )


# A new process inherits this one's peak memory, so `scale` goes first.
PARTS = {part.__name__: part for part in (scale, peers, threads_and_importance, tuning, one_cause, from_r)}


@click.command(help=__doc__)
@click.option("--part", "parts", multiple=True, default=list(PARTS), type=click.Choice(list(PARTS)))
@click.option("--trees", default=100, show_default=True)
def main(parts: tuple[str, ...], trees: int) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
    print_setting("comprisk", "scikit-survival")
    for part in parts:
        PARTS[part](trees)


if __name__ == "__main__":
    main()

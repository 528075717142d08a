"""Time the forest against comprisk and randomForestSRC on the linear design.

All grow trees with 5 of 20 predictors per node, leaves of at least 15 rows, 10 random cuts and 63.2%
subsamples, on one thread. randomForestSRC's `nodesize` bounds the parent, at twice its value.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from pysurvtree.r.session import run_r
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

SETTINGS = {"max_features": 5, "min_samples_leaf": 15, "min_samples_split": 30, "random_state": 1}
TIMES = np.linspace(2, 100, 20)
_RFSRC = """
    options(rf.cores = 1)
    time <- system.time(fit <- randomForestSRC::rfsrc(Surv(time, status) ~ ., d, ntree = trees, mtry = 5,
        nodesize = 15, nsplit = 10, splitrule = "logrankCR", ntime = times, perf.type = "none"))
    c(time[["elapsed"]], system.time(predict(fit, new, perf.type = "none"))[["elapsed"]])
"""


def predictors(data: pd.DataFrame) -> np.ndarray:
    return data.drop(columns=["time", "status"]).to_numpy()


def our_fit(data: pd.DataFrame, n_trees: int, n_jobs: int = 1) -> pst.CompetingRisksForest:
    forest = pst.CompetingRisksForest(n_trees, n_cuts=10, n_jobs=n_jobs, progress=False, **SETTINGS)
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
    repeats, X = (3 if n_rows < 10_000 else 1), predictors(new)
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
            "rows": n_rows,
            "package": name,
            "fit (s)": fit,
            "/ ours": fit / ours[0],
            "predict (s)": predict,
            "/ ours ": predict / ours[1],
        }
        for name, (fit, predict) in times.items()
    ]


def at_scale(n_rows: int) -> dict[str, object]:
    """Runs in a fresh process, so that the peak memory is its own."""
    data, fitted = simulate_competing(n_rows=n_rows, random_state=1), []
    our_fit(data[:500], 2).oob_scores()
    fit_time = seconds(lambda: fitted.append(our_fit(data, 100)), 1)
    return {
        "rows": n_rows,
        "fit (s)": fit_time,
        "scores (s)": seconds(fitted[0].oob_scores, 1),
        "peak GB": peak_gigabytes(),
    }


@click.command(help=__doc__)
@click.option(
    "--part",
    "parts",
    multiple=True,
    default=["peers", "threads", "scale"],
    type=click.Choice(["peers", "threads", "scale"]),
)
@click.option("--trees", default=100, show_default=True, help="Trees in the comparisons.")
@click.option("--r/--no-r", "with_r", default=True, help="Include randomForestSRC, at 2,000 rows.")
def main(parts: tuple[str, ...], trees: int, with_r: bool) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
    print_setting("comprisk")
    if "scale" in parts:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            print_table(
                "100 trees, and their out-of-bag scores", list(fresh.map(at_scale, [100_000, 1_000_000]))
            )
    if "peers" in parts:
        rows = [
            row
            for size in (2000, 20_000, 100_000)
            for row in against_peers(size, trees, with_r and size == 2000)
        ]
        print_table(f"{trees} trees; predictions for 5,000 rows at 20 times", rows)
    if "threads" in parts:
        rows = []
        for size in (2000, 20_000, 100_000):
            data = simulate_competing(n_rows=size, random_state=1)
            our_fit(data[:500], 2)
            one, two = (
                seconds(lambda data=data, n_jobs=n_jobs: our_fit(data, trees, n_jobs)) for n_jobs in (1, 2)
            )
            rows.append({"rows": size, "one thread (s)": one, "two threads (s)": two, "ratio": one / two})
        print_table(f"{trees} trees", rows)


if __name__ == "__main__":
    main()

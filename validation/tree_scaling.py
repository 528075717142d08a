"""How the time of the default trees, and of a few other tasks, grows with the rows.

The rows have 10 standard normal predictors, and come in clusters of four with a gamma frailty. The first cause has the
log hazard x4 + 1.5 [x8 > 0], the second 0.5 x2, and about a quarter are censored. Every job runs in a fresh process.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import sleep

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

SIZES = (2000, 20_000, 200_000)
PREDICTORS = [f"x{number}" for number in range(1, 11)]
RIGHT_SIDE = " + ".join(PREDICTORS)
IMPORTANCE_TREES = 20


def simulated(n_rows: int) -> pd.DataFrame:
    generator = np.random.default_rng(1)
    data = pd.DataFrame(generator.normal(size=(n_rows, len(PREDICTORS))), columns=PREDICTORS)
    data["id"] = np.arange(n_rows) // 4
    frailty = generator.gamma(2, 0.5, n_rows)[data["id"]]
    hazards = [
        np.ones(n_rows),
        frailty * np.exp(data["x4"] + 1.5 * (data["x8"] > 0)),
        np.exp(0.5 * data["x2"]),
    ]
    times = generator.exponential(1 / np.array(hazards))
    return data.assign(time=times.min(axis=0), status=times.argmin(axis=0))


def clustered(data: pd.DataFrame, **settings: object) -> pst.ClusteredSurvivalTree:
    tree = pst.ClusteredSurvivalTree(random_state=1, progress=False, **{"n_jobs": 1} | settings)
    return tree.fit_formula(f"Surv(time, status == 1) ~ {RIGHT_SIDE} + cluster(id)", data)


def competing(data: pd.DataFrame, **settings: object) -> pst.CompetingRisksTree:
    tree = pst.CompetingRisksTree(random_state=1, progress=False, **{"n_jobs": 1, "cause": 1} | settings)
    return tree.fit_formula(f"Surv(time, status) ~ {RIGHT_SIDE}", data)


def importance(fit: Callable[..., object], data: pd.DataFrame) -> Callable[[], object]:
    return partial(fit(data, selection="none").importance, n_trees=IMPORTANCE_TREES)


def incidence(data: pd.DataFrame) -> Callable[[], object]:
    models = [
        pst.CoxModel(cause=cause).fit_formula(f"Surv(time, status) ~ {RIGHT_SIDE}", data) for cause in (1, 2)
    ]
    return partial(pst.cause_specific_incidence, models, data, [0.2, 0.5, 1.0])


def gray_test(data: pd.DataFrame) -> Callable[[], object]:
    return partial(pst.gray_test, pst.Surv(data["time"], data["status"]), data.index % 100, cause=1)


# Each prepares the call that is timed.
GROWING: dict[str, Callable[[pd.DataFrame], Callable[[], object]]] = {
    "`ClusteredSurvivalTree`": lambda data: partial(clustered, data),
    "`CompetingRisksTree`": lambda data: partial(competing, data),
    f"The first's `importance`, {IMPORTANCE_TREES} trees": partial(importance, clustered),
    f"The second's `importance`, {IMPORTANCE_TREES} trees": partial(importance, competing),
    "`cause_specific_incidence` of every row at 3 times": incidence,
    "`gray_test` of 100 groups": gray_test,
}
ON_ALL_CORES = {
    "`ClusteredSurvivalTree`, all cores": lambda data: partial(clustered, data, n_jobs=-1),
    "`CompetingRisksTree`, all cores": lambda data: partial(competing, data, n_jobs=-1),
}
EVERY_CUT = {
    "`robust_wald`": lambda data: partial(clustered, data, criterion="robust_wald", selection="none"),
    "`gray`": lambda data: partial(competing, data, criterion="gray", selection="none"),
    "`gray`, two causes": lambda data: partial(
        competing, data, criterion="gray", cause=[1, 2], selection="none"
    ),
}


def run_job(name: str, n_rows: int) -> None:
    prepare = (GROWING | ON_ALL_CORES | EVERY_CUT)[name]
    prepare(simulated(400))()
    job = prepare(simulated(n_rows))
    once = seconds(job, 1)
    print(seconds(job, 3) if once < 5 else once, peak_gigabytes())


def measured(name: str, n_rows: int, checkout: Path | None = None) -> tuple[float, float]:
    """The seconds and the peak gigabytes, with the package of this checkout or of another."""
    own = Path(__file__).parents[1]
    code = f"""
import sys
sys.path.insert(0, {str((checkout or own).resolve())!r})
import pysurvtree
sys.path[0] = {str(own)!r}
from validation.tree_scaling import run_job
run_job({name!r}, {n_rows})"""
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    time, memory = map(float, printed.split())
    return time, memory


def growth() -> None:
    rows = []
    for name in GROWING:
        times = np.array([measured(name, size)[0] for size in SIZES])
        rows.append(
            {"Task": name}
            | {f"{size:,} rows": float(time) for size, time in zip(SIZES, times, strict=True)}
            | {
                "Growth for ten times the rows": " and ".join(
                    f"{ratio:.1f}" for ratio in times[1:] / times[:-1]
                )
            }
        )
    print_table("Seconds on one thread", rows)


def million() -> None:
    figures = {name: measured(name, 1_000_000) for name in ON_ALL_CORES}
    print_table(
        "A million rows",
        [
            {"Task": name, "Seconds": time, "Peak memory (GB)": memory}
            for name, (time, memory) in figures.items()
        ],
    )


def files() -> None:
    data, rows = simulated(200_000), []
    registry = data.round(2).assign(
        sex=np.where(data["x1"] > 0, "female", "male"),
        seen=pd.Timestamp("2000-01-01") + pd.to_timedelta(data["id"] // 10, "D"),
        x2=data["x2"].round(2).mask(data["x3"] > 1),
    )
    tables = {"Numbers with all their digits": data, "Rounded numbers, gaps, text and dates": registry}
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(path := Path(folder, "rows.csv"), index=False)
            ours, theirs = (seconds(partial(read, path), 5) for read in (pst.read_table, pd.read_csv))
            rows.append({"CSV file": name, "Seconds": ours, "Time over that of pandas": ours / theirs})
    print_table("read_table of 200,000 rows", rows)


def interruptions() -> None:
    code = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
from validation.tree_scaling import competing, simulated
data = simulated(50_000)
if sys.argv[1] == "compiled":
    competing(data[:200], criterion="gray")
print(flush=True)
competing(data, criterion="gray")"""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for moment, state, environment in (
            ("Inside a long node", "compiled", {}),
            ("During compilation", "new", {"NUMBA_CACHE_DIR": folder}),
        ):
            waits = []
            for delay in (2, 5, 8, 11):
                command, own = [sys.executable, "-c", code, state], os.environ | environment
                with subprocess.Popen(
                    command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=own
                ) as process:
                    process.stdout.readline()
                    sleep(delay)
                    waits.append(
                        seconds(
                            lambda process=process: (process.send_signal(signal.SIGINT), process.wait()), 1
                        )
                    )
            rows.append({"Ctrl-C": moment, "Longest of four waits (s)": max(waits)})
    print_table("Until the program has ended", rows)


def against(checkout: Path) -> None:
    rows = []
    for name, size in [
        *((name, SIZES[1]) for name in list(GROWING)[:2]),
        *((name, SIZES[0]) for name in EVERY_CUT),
    ]:
        ours, theirs = (measured(name, size, source)[0] for source in (None, checkout))
        rows.append({"Task": name, "Rows": f"{size:,}", "Seconds": ours, "Speed-up": theirs / ours})
    print_table(f"Against {checkout.name}", rows)


PARTS = {part.__name__: part for part in (growth, million, files, interruptions)}


@click.command(help=__doc__)
@click.option("--part", "parts", multiple=True, default=list(PARTS), type=click.Choice(list(PARTS)))
@click.option(
    "--against",
    "checkout",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Compare with another checkout of pysurvtree instead.",
)
def main(parts: tuple[str, ...], checkout: Path | None) -> None:
    print_setting()
    if checkout:
        against(checkout)
    for part in () if checkout else parts:
        PARTS[part]()


if __name__ == "__main__":
    main()

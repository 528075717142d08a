"""Time the regression models, and the trees that fit one per cut, against coxph and crr."""

import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered, simulate_competing
from pysurvtree.r.session import run_r
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds
from validation.real_data import read_mgus2
from validation.tree_speed import PREDICTORS, r_seconds_per_cut, read_molars, root_cuts

TEN_PREDICTORS = " + ".join(f"x{number}" for number in range(1, 11))
_PARTS = ("cox", "cuts", "fine_gray")
MGUS2_PREDICTORS = ["age", "dxyr", "hgb", "creat", "mspike"]


def r_seconds(call: str, data: pd.DataFrame) -> float:
    """The time inside R, so converting the data is not counted."""
    return float(run_r(f'loadNamespace("cmprsk"); system.time({call})[["elapsed"]]', d=data))


def warm_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    job()
    return seconds(job, repeats)


def fit_row(model: str, n_rows: int, ours: float, theirs: float) -> dict[str, object]:
    return {"Model": model, "Observations": f"{n_rows:,}", "Seconds": ours, "Speed-up over R": theirs / ours}


def cut_row(criterion: str, data: str, ours: float, theirs: float) -> dict[str, object]:
    return {
        "Criterion": f"`{criterion}`",
        "Data": data,
        "Milliseconds per cut point": 1000 * ours,
        "Speed-up over R": theirs / ours,
    }


def fine_gray_fit(n_rows: int) -> tuple[Callable[[], object], pd.DataFrame]:
    data = simulate_competing(n_rows=n_rows, n_noise=0, random_state=1)
    return partial(pst.FineGray(1).fit_formula, f"Surv(time, status) ~ {TEN_PREDICTORS}", data), data


def million_rows() -> tuple[float, float]:
    with threadpool_limits(1):
        return seconds(fine_gray_fit(1_000_000)[0], 1), peak_gigabytes()


def fine_gray_row() -> dict[str, object]:
    fit, data = fine_gray_fit(10_000)
    crr = f"cmprsk::crr(d$time, d$status, model.matrix(~ {TEN_PREDICTORS}, d)[, -1])"
    return fit_row("`FineGray`, with its variance", len(data), warm_seconds(fit), r_seconds(crr, data))


def cox_rows() -> list[dict[str, object]]:
    # R's frailty fit costs events x clusters, so few large clusters are the case that favours it.
    data = simulate_clustered(n_clusters=500, cluster_size=200, coefficients=(0.5, -0.5) * 5, random_state=1)
    rows = []
    for name, model, term in (
        ("`CoxModel`", pst.CoxModel(), "1"),
        ("`CoxModel` with clusters", pst.CoxModel(), "cluster(id)"),
        ("`GammaFrailtyCox` with 500 clusters", pst.GammaFrailtyCox(), "frailty(id)"),
    ):
        formula = f"Surv(time, status) ~ {TEN_PREDICTORS} + {term}".removesuffix(" + 1")
        rows.append(
            fit_row(
                name,
                len(data),
                warm_seconds(partial(model.fit_formula, formula, data), 1),
                r_seconds(f"coxph({formula}, d)", data),
            )
        )
    return rows


def stump(estimator: Any, criterion: str, **settings: Any) -> Any:
    return estimator(
        criterion, selection="none", max_depth=1, min_expected_events=0, min_clusters=1, n_jobs=1, **settings
    )


def molar_rows(molars: pd.DataFrame, n_sampled: int) -> list[dict[str, object]]:
    rows = []
    # A search of all 51 predictors with a frailty fit per cut takes minutes, and adds nothing per cut.
    for criterion, term, names in (
        ("robust_wald", "cluster(id)", PREDICTORS),
        ("gamma_frailty", "frailty(id)", PREDICTORS[::5]),
    ):
        tree = stump(pst.ClusteredSurvivalTree, criterion)
        formula = f"Surv(time, event) ~ {' + '.join(names)} + cluster(id)"
        tree.fit_formula(formula, molars[:2000])
        cuts = [cut for cut in root_cuts(molars) if cut[0] in names]
        ours = seconds(partial(tree.fit_formula, formula, molars), 1) / len(cuts)
        theirs = r_seconds_per_cut(molars, cuts, term, n_sampled)
        rows.append(cut_row(criterion, "Molars", ours, theirs))
    return rows


def mgus2_row() -> dict[str, object]:
    data = read_mgus2().dropna(subset=MGUS2_PREDICTORS)
    sides = np.column_stack(
        [data[name] <= value for name in MGUS2_PREDICTORS for value in np.unique(data[name])]
    )
    sides = sides[:, np.minimum(sides.sum(axis=0), (~sides).sum(axis=0)) >= 7]
    tree = stump(pst.CompetingRisksTree, "fine_gray", cause=1)
    ours = warm_seconds(
        partial(tree.fit_formula, f"Surv(time, status) ~ {' + '.join(MGUS2_PREDICTORS)}", data)
    )
    code = """
        fit <- function(z) cmprsk::crr(d$time, d$status, z * 1, variance = FALSE)
        fit(sides[, 1]); system.time(apply(sides, 2, fit))[["elapsed"]]
    """
    theirs, n_cuts = float(run_r(code, d=data[["time", "status"]], sides=sides)), sides.shape[1]
    return cut_row("fine_gray", "mgus2", ours / n_cuts, theirs / n_cuts)


@click.command(help=__doc__)
@click.argument("teeth", type=click.Path(exists=True, path_type=Path))
@click.option("--cuts", default=10, show_default=True, help="Cuts of the molars on which R is timed.")
@click.option("--part", "parts", multiple=True, default=_PARTS, type=click.Choice(_PARTS))
def main(teeth: Path, cuts: int, parts: tuple[str, ...]) -> None:
    print_setting()
    run_r("1")  # so that R's own linear algebra is limited too
    with threadpool_limits(1):
        if "cox" in parts:
            print_table("Seconds per fit", cox_rows())
        if "cuts" in parts:
            print_table("Time per cut point", [mgus2_row(), *molar_rows(read_molars(teeth), cuts)])
        if "fine_gray" in parts:
            print_table("Seconds per fit", [fine_gray_row()])
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                time, peak = pool.apply(million_rows)
            print(f"FineGray on 1,000,000 rows: {time:.1f} s, and a peak of {peak:.2f} GB with the data")


if __name__ == "__main__":
    main()

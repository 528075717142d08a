"""Time clustered trees on the molars against one R model fit per cut, which is how MST searches."""

from pathlib import Path

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.r.session import run_r
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

PREDICTORS = [f"x{number}" for number in range(1, 52)]
FORMULA = f"Surv(time, event) ~ {' + '.join(PREDICTORS)} + cluster(id)"
_MIN_LEAF = 7


def read_molars(path: Path) -> pd.DataFrame:
    teeth = pst.read_table(path)
    return teeth[teeth["molar"].astype(bool)].reset_index(drop=True)


def root_cuts(molars: pd.DataFrame) -> list[tuple[str, float]]:
    """Every cut that leaves enough rows on both sides."""
    cuts = []
    for name in PREDICTORS:
        values, counts = np.unique(_as_numbers(molars[name]), return_counts=True)
        left = np.cumsum(counts)
        cuts += [(name, value) for value in values[(left >= _MIN_LEAF) & (len(molars) - left >= _MIN_LEAF)]]
    return cuts


def _as_numbers(column: pd.Series) -> np.ndarray:
    return (column.cat.codes if column.dtype == "category" else column).to_numpy(float)


def r_seconds_per_cut(
    molars: pd.DataFrame, cuts: list[tuple[str, float]], term: str, n_sampled: int
) -> float:
    """The mean time of `coxph(Surv ~ z + term)` over a random sample of the cuts."""
    sampled = [cuts[index] for index in np.random.default_rng(1).choice(len(cuts), n_sampled, replace=False)]
    sides = np.column_stack([_as_numbers(molars[name]) <= value for name, value in sampled])
    code = f"""
        fit <- function(z) suppressWarnings(coxph(Surv(time, event) ~ z + {term}, d))
        fit(sides[, 1])
        system.time(for (cut in seq_len(ncol(sides))) fit(sides[, cut]))[["elapsed"]] / ncol(sides)
    """
    return float(run_r(code, d=molars[["time", "event", "id"]], sides=sides))


def root_seconds(molars: pd.DataFrame, criterion: str) -> float:
    """A whole fit of depth one on one thread, so reading and ranking the predictors are counted too."""
    stump = pst.ClusteredSurvivalTree(
        criterion, selection="none", max_depth=1, min_expected_events=0, min_clusters=1, n_jobs=1
    )
    stump.fit_formula(FORMULA, molars)
    return seconds(lambda: stump.fit_formula(FORMULA, molars))


@click.command(help=__doc__)
@click.argument("teeth", type=click.Path(exists=True, path_type=Path))
@click.option("--cuts", default=60, show_default=True, help="Cuts on which R is timed.")
def main(teeth: Path, cuts: int) -> None:
    print_setting()
    molars = read_molars(teeth)
    ours = {
        f"Search of the root, `{name}`": root_seconds(molars, name)
        for name in ("robust_logrank", "exp_frailty")
    }
    tree = pst.ClusteredSurvivalTree(random_state=1)
    ours["Whole default analysis, on all cores"] = seconds(
        lambda: tree.fit_formula(FORMULA, molars).amalgamate(), 1
    )
    peak = peak_gigabytes()
    n_cuts = len(root_cuts(molars))
    per_cut = r_seconds_per_cut(molars, root_cuts(molars), "cluster(id)", cuts)
    baseline = per_cut * n_cuts
    print(f"R: {1000 * per_cut:.0f} ms per cut x {n_cuts:,} cuts = {baseline:,.0f} s for the root search")
    rows = [
        {"Task": job, "Seconds": time, "Speed-up over R's search of the root": round(baseline / time)}
        for job, time in ours.items()
    ]
    print_table(f"{len(molars):,} molars", rows)
    print(f"Peak memory before R started: {peak:.2f} GB")
    print(f"The default analysis gives {tree.n_leaves_} leaves in {len(tree.amalgamate())} groups.")


if __name__ == "__main__":
    main()

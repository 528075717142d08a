"""How often a treatment tree finds a true marker or splits on a false one, and how often its limits cover."""

from dataclasses import dataclass
from functools import partial

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

N_ROWS, N_NOISE, N_NEW = 600, 6, 60_000
PREDICTORS = ["marker", *(f"x{index}" for index in range(N_NOISE))]


@dataclass(frozen=True)
class Design:
    """The hazard ratios are the treatment's below and above the marker's median."""

    ratios: tuple[float, float]
    prognostic: float = 0.0  # the log hazard ratio per standard deviation of the marker
    cluster_size: int = 1
    by_cluster: bool = False  # whether whole clusters are randomised
    competes: bool = False
    is_binary: bool = False
    n_leaves: int | None = None  # to force a size


DESIGNS = {
    "0.4 and 2.5, continuous marker": Design((0.4, 2.5)),
    "0.4 and 2.5, binary marker": Design((0.4, 2.5), is_binary=True),
    "0.4 and 2.5, clusters of 4": Design((0.4, 2.5), cluster_size=4),
    "0.4 and 2.5, 10 centres": Design((0.4, 2.5), cluster_size=60),
    "0.4 and 2.5, a competing cause": Design((0.4, 2.5), competes=True),
    "0.5 and 1.2, continuous marker": Design((0.5, 1.2)),
    "0.5 throughout, continuous prognostic predictor": Design((0.5, 0.5), 1.0),
    "0.5 throughout, binary prognostic predictor": Design((0.5, 0.5), 0.8, is_binary=True),
    "0.5 throughout, prognostic, clusters of 4": Design((0.5, 0.5), 1.0, 4),
    "0.5 throughout, prognostic, randomised clusters of 4": Design((0.5, 0.5), 1.0, 4, by_cluster=True),
    "0.5 throughout, prognostic, 10 centres": Design((0.5, 0.5), 1.0, 60),
    "0.5 throughout, 3 leaves forced": Design((0.5, 0.5), n_leaves=3),
}


def trial(rng: np.random.Generator, design: Design, n_rows: int) -> pd.DataFrame:
    cluster = np.arange(n_rows) // design.cluster_size
    data = pd.DataFrame(rng.normal(size=(n_rows, len(PREDICTORS))), columns=PREDICTORS)
    if design.is_binary:
        data["marker"] = np.sign(data["marker"])
    arm = rng.integers(2, size=n_rows)[cluster if design.by_cluster else slice(None)]
    hazard = np.where(data["marker"] > 0, *design.ratios[::-1]) ** arm * np.exp(
        design.prognostic * data["marker"]
    )
    frailty = rng.gamma(2, 0.5, n_rows)[cluster] if design.cluster_size > 1 else 1.0
    ends = [rng.uniform(0.5, 4, n_rows), rng.exponential(1 / (hazard * frailty))]
    times = np.array(ends + [rng.exponential(3, n_rows)] * design.competes)
    return data.assign(arm=arm, id=cluster, time=times.min(axis=0), status=times.argmin(axis=0))


def true_ratio(new: pd.DataFrame, within_clusters: bool) -> float:
    y = pst.Surv(new["time"], new["status"] == 1)
    return float(
        np.exp(pst.CoxModel().fit(new[["arm"]], y, strata=new["id"] if within_clusters else None).coef_[0])
    )


def one_run(design: Design, rng: np.random.Generator) -> list[float]:
    """Whether the root splits on the marker, whether it splits at all, and the shares of leaves that are covered."""
    formula = f"Surv(time, status) ~ treatment(arm) + {' + '.join(PREDICTORS)}"
    formula += " + cluster(id)" * (design.cluster_size > 1)
    size = {"selection": "none", "max_leaves": design.n_leaves} if design.n_leaves else {}
    tree = pst.TreatmentTree(cause=1, n_jobs=1, random_state=int(rng.integers(2**31)), **size)
    tree.fit_formula(formula, trial(rng, design, N_ROWS))
    new, effects = trial(rng, design, N_NEW), tree.effects()
    within = tree.criterion_ == "stratified_interaction"
    truth = np.array([true_ratio(leaf, within) for _, leaf in new.groupby(tree.apply(new))])
    honest = (effects["lower"] <= truth) & (truth <= effects["upper"])
    ordinary = np.abs(np.log(effects["hazard_ratio"] / truth)) <= 1.96 * effects["std_error"]
    return [tree.nodes_["feature"][0] == "marker", tree.n_leaves_ == 1, honest.mean(), ordinary.mean()]


@click.command(help=__doc__)
@click.option("--runs", default=100, show_default=True)
@study_options
def main(runs: int, seed: int, quick: bool, jobs: int) -> None:
    runs, table = QUICK_RUNS if quick else runs, []
    for name, design in list(DESIGNS.items())[:: 6 if quick else 1]:
        found = np.transpose(replicate(partial(one_run, design), runs, seed, jobs))
        columns = ("Finds the marker", "Stays unsplit", "Limits cover", "Ordinary limits cover")
        table.append(
            {"Hazard ratios": name}
            | {column: percent(own, 0) for column, own in zip(columns, found, strict=True)}
        )
    print_table(f"{N_ROWS} rows with {N_NOISE} noise predictors: percent of {runs} runs", table)


if __name__ == "__main__":
    main()

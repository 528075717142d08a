"""The bladder and CGD trees of Ibrahim and Kudus (2009), beside ours."""

from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

BLADDER = "Surv(time, event) ~ {} + strata(enum) + cluster(id)"
CGD = "Surv(tstop - tstart, status) ~ {} + frailty(id)"
CGD_PREDICTORS = "treat + age + height + weight + sex + inherit + steroids + propylac + hos.cat"
# The printed splits, each with the rows that it divides.
BLADDER_SPLITS = [("index >= 0", "number < 5", "9.99"), ("number < 5", "number < 4", "275.22")]
CGD_SPLITS = [
    ("index >= 0", "treat == 'placebo'"),
    ("treat == 'placebo'", "age < 5.5"),
    ("treat == 'placebo' and age > 5.5", "height < 158.5"),
    ("treat == 'placebo' and age > 5.5 and height > 158.5", "age < 20.5"),
    ("treat != 'placebo'", "height < 132.9"),
    ("treat != 'placebo' and height > 132.9", "height < 148"),
]
_NO_LIMITS = {
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_events": 0,
    "min_expected_events": 0,
    "min_clusters": 1,
}


def bladder_versions() -> dict[str, pd.DataFrame]:
    """The paper cites data with times from entry, but describes times from the last recurrence."""
    data = pst.datasets.load("bladder")
    previous = data.groupby("id")[["stop", "event"]].shift().fillna({"stop": 0, "event": 1})
    gaps = data.assign(time=data["stop"] - previous["stop"])[previous["event"] == 1]
    return {"times from entry": data.assign(time=data["stop"]), "gap times": gaps[gaps["time"] > 0]}


def best_split(criterion: str, formula: str, data: pd.DataFrame, **limits: Any) -> tuple[str, float]:
    tree = pst.ClusteredSurvivalTree(criterion, selection="none", max_depth=1, **limits).fit_formula(
        formula, data
    )
    return tree.rules().get(2, "none"), tree.nodes_["statistic"][0]


def statistic(criterion: str, formula: str, data: pd.DataFrame, rows: str, condition: str) -> float:
    node = data.query(rows)
    return best_split(criterion, formula.format("z"), node.assign(z=node.eval(condition)), **_NO_LIMITS)[1]


def chosen_size(
    criterion: str, formula: str, data: pd.DataFrame, settings: dict[str, Any], generator: np.random.Generator
) -> int:
    tree = pst.ClusteredSurvivalTree(criterion, n_jobs=1, progress=False, random_state=generator, **settings)
    return tree.fit_formula(formula, data).n_leaves_


@click.command(help=__doc__)
@study_options
def main(seed: int, quick: bool, jobs: int) -> None:
    bladder, cgd = bladder_versions(), pst.datasets.load("cgd")
    print_table(
        "Bladder: the published splits",
        [
            {"Split": condition, "Published": printed}
            | {
                f"{heading}, {version}": statistic(name, BLADDER, data, rows, condition)
                for name, heading in (("robust_wald", "Robust Wald"), ("robust_logrank", "Robust log-rank"))
                for version, data in bladder.items()
            }
            for rows, condition, printed in BLADDER_SPLITS
        ],
    )
    rows = []
    for members, condition in CGD_SPLITS:
        # As inside the whole tree, whose clusters are many.
        rule, best = best_split(
            "gamma_frailty", CGD.format(CGD_PREDICTORS), cgd.query(members), min_clusters=1
        )
        printed = statistic("gamma_frailty", CGD, cgd, members, condition)
        rows.append(
            {
                "Published split": condition,
                "Its Wald statistic": printed,
                "Best split in pysurvtree": rule,
                "Wald statistic of the best split": best,
            }
        )
    print_table("CGD: the published splits", rows)
    by_rows = {"resample": "row", "optimism": "alpha"}
    wald = ("robust_wald", BLADDER.format("rx + number + size"), bladder["times from entry"])
    frailty = ("gamma_frailty", CGD.format(CGD_PREDICTORS), cgd)
    runs, rows = QUICK_RUNS if quick else 20, []
    for name, method, printed_size, analysis, settings in (
        ("Bladder", "Default bootstrap", 3, wald, {}),
        (
            "Bladder",
            "Published bootstrap",
            3,
            wald,
            by_rows | {"min_clusters": 1, "min_expected_events": 0},
        ),
        ("CGD", "Default bootstrap", 7, frailty, {}),
        ("CGD", "Published bootstrap", 7, frailty, by_rows),
        ("CGD", "Test sample", 2, frailty, {"selection": "test_sample"}),
    ):
        sizes = np.array(
            replicate(
                partial(chosen_size, *analysis, settings | ({"max_depth": 1} if quick else {})),
                runs,
                seed,
                jobs,
            )
        )
        rows.append(
            {
                "Data": name,
                "Size chosen by": method,
                "Published leaves": printed_size,
                "Median leaves": np.median(sizes),
                "Fewest leaves": sizes.min(),
                "Most leaves": sizes.max(),
                "Seeds with the published size (%)": percent(sizes == printed_size, 0),
            }
        )
    print_table(f"The chosen size over {runs} seeds", rows)


if __name__ == "__main__":
    main()

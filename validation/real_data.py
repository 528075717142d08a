"""The molars and mgus2, which stand in for the papers' own data: each default analysis, and its audit in R."""

from pathlib import Path

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.measuring import print_table, seconds
from validation.tree_speed import FORMULA, read_molars

MGUS2 = "Surv(time, status) ~ age + sex + hgb + creat + mspike"


def read_mgus2() -> pd.DataFrame:
    """Cause 1 is progression, and 2 death."""
    data = pst.datasets.load("mgus2")
    progressed = data["pstat"] == 1
    return data.assign(
        time=data["ptime"].where(progressed, data["futime"]),
        status=np.where(progressed, 1, 2 * data["death"]),
    )


def audited(
    names: tuple[str, str],
    model: pst.ClusteredSurvivalTree | pst.CompetingRisksTree | pst.CompetingRisksForest,
    data: pd.DataFrame,
    budget: int,
) -> dict[str, object]:
    if isinstance(model, pst.CompetingRisksForest):
        concordances = " and ".join(f"{value:.3f}" for value in model.oob_scores()["concordance"])
        print(f"The forest's out-of-bag concordances are {concordances}.")
        sizes: dict[str, object] = {"Leaves": "", "Groups": ""}
    else:
        sizes = {"Leaves": model.n_leaves_, "Groups": len(model.amalgamate())}
    reports = []
    time = seconds(lambda: reports.append(pst.validate(model, data, budget=budget)), 1)
    fits = reports[0].facts["Fits in R"].split(", ")[0]
    return {
        "Data": names[0],
        "Analysis": names[1],
        **sizes,
        "Verdict": reports[0].verdict,
        **{f"Checks {status}": count for status, count in reports[0].counts.items()},
        "Fits in R": fits,
        "Seconds": round(time),
    }


@click.command(help=__doc__)
@click.argument("teeth", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--quick", is_flag=True, help="Only show that the study runs.")
def main(teeth: Path | None, quick: bool) -> None:
    mgus2 = read_mgus2()
    shared = {"random_state": 1} | ({"max_depth": 1} if quick else {})
    analyses = [
        (
            ("mgus2", "Fine-Gray tree for progression"),
            pst.CompetingRisksTree(cause=1, **shared),
            MGUS2,
            mgus2,
        ),
        (("mgus2", "Composite tree"), pst.CompetingRisksTree("gray", cause=[1, 2], **shared), MGUS2, mgus2),
        (("mgus2", "Forest"), pst.CompetingRisksForest(**shared), MGUS2, mgus2),
    ]
    if teeth:
        molars = read_molars(teeth)
        analyses += [
            (
                ("Molars", f"`{criterion}` tree"),
                pst.ClusteredSurvivalTree(criterion, **shared),
                FORMULA,
                molars,
            )
            for criterion in ("robust_logrank", "exp_frailty")
        ]
    rows = [
        audited(names, model.fit_formula(formula, data), data, 10 if quick else 1000)
        for names, model, formula, data in analyses
    ]
    print_table("Default analyses", rows)


if __name__ == "__main__":
    main()

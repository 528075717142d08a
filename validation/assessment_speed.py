"""The time of `assess` against `riskRegression::Score`, both with limits, and its growth to a million rows.

python -m validation.assessment_speed
"""

from functools import partial

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.r.session import run_r
from validation.assessment_coverage import HORIZON, OUTCOME, cohort
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

_SCORE = """
    suppressMessages(library(riskRegression)); Hist <- prodlim::Hist
    once <- function() Score(as.list(d[models]), Hist(time, status) ~ 1, d, times = horizon, cause = 1, summary = "ipa")
    median(replicate(5, system.time(once())[["elapsed"]]))
"""


def assess(rows: pd.DataFrame, models: list[str], with_benefit: bool = False) -> object:
    result = pst.assess({name: name for name in models}, rows, HORIZON, 1, y=OUTCOME)
    return result.net_benefit if with_benefit else result.scores


@click.command(help=__doc__)
def main() -> None:
    print_setting()
    both, generator, growth = ["calibrated", "flawed"], np.random.default_rng(1), []
    assess(cohort(generator, 1000, 1), both)
    for n_rows in (10_000, 100_000, 1_000_000):
        rows = cohort(generator, n_rows, 1)
        growth.append(
            {
                "Rows": f"{n_rows:,}",
                "Seconds": seconds(partial(assess, rows, both)),
                "Peak GB": peak_gigabytes(),
            }
        )
    model = pst.CauseSpecificCox().fit_formula(f"{OUTCOME} ~ shared + own", cohort(generator, 10_000, 1))
    time = seconds(partial(pst.assess, model, rows, HORIZON, 1), 1)
    growth.append({"Rows": "1,000,000, predicted by a model", "Seconds": time, "Peak GB": peak_gigabytes()})
    print_table("Growth", growth)
    rows, table = cohort(generator, 100_000, 1), []
    for models in (both[:1], both):
        ours, in_r = (
            seconds(partial(assess, rows, models), 5),
            run_r(_SCORE, d=rows, models=models, horizon=[HORIZON]),
        )
        with_benefit = seconds(partial(assess, rows, models, True))
        table.append(
            {
                "Models": len(models),
                "assess": ours,
                "Score": in_r,
                "Ratio": in_r / ours,
                "With the decision curve": with_benefit,
            }
        )
    print_table("Seconds for 100,000 rows", table)


if __name__ == "__main__":
    main()

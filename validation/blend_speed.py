"""The time to fit a default blend against that of a default forest, on the linear design."""

from functools import partial

import click

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from validation.measuring import peak_gigabytes, print_setting, print_table, seconds

SIZES = ((200, 512), (2000, 512), (500, 20), (2000, 20), (10_000, 20), (100_000, 20), (1_000_000, 20))


@click.command(help=__doc__)
@click.option("--most-rows", default=1_000_000, show_default=True)
def main(most_rows: int) -> None:
    print_setting()
    rows = []
    for n_rows, n_predictors in [(100, 12), *(size for size in SIZES if size[0] <= most_rows)]:
        data = simulate_competing("linear", n_rows, n_predictors - 12, random_state=1)
        forest, blend = (
            seconds(
                partial(
                    estimator(random_state=1, progress=False).fit_formula, "Surv(time, status) ~ .", data
                ),
                3 if n_rows <= 10_000 else 1,
            )
            for estimator in (pst.CompetingRisksForest, pst.CompetingRisksBlend)
        )
        rows.append(
            {
                "Rows": f"{n_rows:,}",
                "Predictors": n_predictors,
                "Forest, seconds": f"{forest:.2f}",
                "Blend, seconds": f"{blend:.2f}",
                "Ratio": f"{blend / forest:.2f}",
            }
        )
    # The first size only warms the kernels.
    print_table(f"The process held at most {peak_gigabytes():.1f} GB", rows[1:])


if __name__ == "__main__":
    main()

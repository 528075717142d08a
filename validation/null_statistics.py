"""Statistics where there is no effect: the composite test's size, and the clusters that robust_wald needs."""

from functools import partial

import click
import numpy as np

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

# Each: the groups' sizes and their rates of censoring. The two causes have the rates 1 and 0.7.
GROUPS = (((100, 100), (0.5, 0.5)), ((100, 100), (0.2, 1.5)), ((30, 170), (0.5, 0.5)))
# Chi-square's point for 0.05 over 200 cuts, which a well-behaved maximum exceeds in under 5% of runs.
_BONFERRONI = 13.41


def composite_rejects(
    sizes: tuple[int, int], censoring: tuple[float, float], generator: np.random.Generator
) -> bool:
    group = np.repeat([0, 1], sizes)
    rates = np.column_stack([np.take(censoring, group), np.tile([1.0, 0.7], (len(group), 1))])
    latent = generator.exponential(1 / rates)
    return pst.gray_test(pst.Surv(latent.min(axis=1), latent.argmin(axis=1)), group, [1, 2]).p_value < 0.05


def root_is_extreme(
    criterion: str, min_clusters: int, cluster_size: int, generator: np.random.Generator
) -> bool:
    data = simulate_clustered(
        "A", 100, cluster_size, coefficients=(0,) * 4, n_values=51, random_state=generator
    )
    stump = pst.ClusteredSurvivalTree(
        criterion, selection="none", max_depth=1, min_clusters=min_clusters, n_jobs=1
    )
    return bool(stump.fit_formula("Surv(time, status) ~ . | id", data).nodes_["statistic"][0] > _BONFERRONI)


@click.command(help=__doc__)
@study_options
def main(seed: int, quick: bool, jobs: int) -> None:
    runs = QUICK_RUNS if quick else 4000
    print_table(
        f"Percentage of {runs} replicates in which the composite test rejects at 5%",
        [
            {
                "Censoring": "Equal" if rates[0] == rates[1] else "Unequal",
                "Size of group 1": sizes[0],
                "Size of group 2": sizes[1],
                "Type I error (%)": percent(
                    replicate(partial(composite_rejects, sizes, rates), runs, seed, jobs)
                ),
            }
            for sizes, rates in GROUPS
        ],
    )
    runs = QUICK_RUNS if quick else 500
    print_table(
        f"Percentage of {runs} replicates in which the best of 200 cuts without an effect exceeds {_BONFERRONI}",
        [
            {"Criterion": f"`{criterion}`", "`min_clusters`": least}
            | {
                f"Clusters of {size}": percent(
                    replicate(partial(root_is_extreme, criterion, least, size), runs, seed, jobs)
                )
                for size in (4, 12)
            }
            for criterion, least in (
                ("robust_logrank", 1),
                *(("robust_wald", least) for least in (1, 5, 10, 15, 20, 30)),
            )
        ],
    )


if __name__ == "__main__":
    main()

"""Compare prognostic groups' in-sample and cross-fitted figures with their truth in a large new sample."""

from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

TIME, N_PREDICTORS, N_NEW = 1.0, 8, 40_000
# The rows, the size of a cluster, the strength of the effects, and the tree's settings.
DESIGNS: dict[str, tuple[int, int, float, dict[str, Any]]] = {
    "600 rows in clusters of 4": (600, 4, 1.0, {}),
    "400 independent rows": (400, 1, 1.0, {}),
    "2,000 rows in clusters of 4, weak effects": (2000, 4, 0.5, {}),
    "3,000 rows, strong effects, at most 5 leaves": (
        3000,
        4,
        2.0,
        {"max_leaves": 5, "max_depth": 5, "cut_digits": 1},
    ),
    "600 rows, 8 leaves forced": (600, 4, 0.5, {"selection": "none", "max_leaves": 8}),
}
_FORCED = {"selection": "none", "max_depth": 2}
# The number of predictors, whether they are binary, and the tree's settings.
NOISE: dict[str, tuple[int, bool, dict[str, Any]]] = {
    "8 continuous predictors, default tree": (8, False, {}),
    "8 continuous predictors, 4 leaves forced": (8, False, _FORCED),
    "8 binary predictors, 4 leaves forced": (8, True, _FORCED),
    "1 binary predictor, 2 leaves forced": (1, True, _FORCED),
}


def cohort(rng: np.random.Generator, n_rows: int, cluster_size: int, strength: float) -> pd.DataFrame:
    """A step, a slope and an interaction among uniform predictors, of which the second is a cluster's."""
    cluster = np.arange(n_rows) // cluster_size
    x = rng.random((n_rows, N_PREDICTORS)).round(3)
    x[:, 1] = x[cluster * cluster_size, 1]
    effect = 0.8 * (x[:, 0] > 0.5) + 1.2 * x[:, 1] + 0.8 * ((x[:, 2] > 0.4) & (x[:, 3] > 0.4)) - 1.3
    frailty = rng.gamma(2, 0.5, n_rows)[cluster] if cluster_size > 1 else 1.0
    event, end = rng.exponential(2 / (frailty * np.exp(strength * effect))), rng.uniform(0.5, 3, n_rows)
    data = pd.DataFrame(x, columns=[f"x{index}" for index in range(N_PREDICTORS)])
    return data.assign(id=cluster, time=np.minimum(event, end), status=event <= end)


def grown(data: pd.DataFrame, n_predictors: int, settings: dict[str, Any], rng: np.random.Generator) -> Any:
    tree = pst.ClusteredSurvivalTree(n_jobs=1, random_state=int(rng.integers(2**31)), **settings)
    return tree.fit_formula(
        f"Surv(time, status) ~ {' + '.join(data.columns[:n_predictors])} + cluster(id)", data
    )


def figures(data: pd.DataFrame, group: np.ndarray) -> list[float]:
    """The best and the worst group's risk, and the log hazard ratio over the whole trend of the groups."""
    y = pst.Surv(data["time"], data["status"])
    risks = 1 - pst.kaplan_meier(y, group).at(TIME)[:, 0]
    try:
        trend = pst.CoxModel().fit(group[:, None], y).coef_[0]
    except pst.FitError:
        # One of two groups has no event, so the hazard ratio is infinite.
        trend = np.nan
    return [risks[0], risks[-1], trend * (group.max() - 1)]


def with_effects(design: tuple[int, int, float, dict[str, Any]], rng: np.random.Generator) -> np.ndarray:
    """Rows of the truth, the in-sample and the cross-fitted figures, and of whether the limits cover."""
    n_rows, cluster_size, strength, settings = design
    data, new = (cohort(rng, size, cluster_size, strength) for size in (n_rows, N_NEW))
    groups = grown(data, N_PREDICTORS, settings, rng).amalgamate()
    if len(groups) == 1:
        return np.full((4, 3), np.nan)
    result = pst.assess(groups, times=TIME)
    ends = result.groups[["risk", "risk_lower", "risk_upper"]].to_numpy()[[0, -1]]
    trend = np.log(result.trend[["hazard_ratio", "lower", "upper"]].to_numpy(float)) * (len(groups) - 1)
    estimate, lower, upper = np.vstack([ends, trend]).T
    truth = figures(new, groups.predict(new))
    return np.array(
        [truth, figures(data, groups.predict(data)), estimate, (lower <= truth) & (truth <= upper)]
    )


def on_noise(design: tuple[int, bool, dict[str, Any]], rng: np.random.Generator) -> list[bool]:
    """Whether there are groups, and whether the in-sample and the cross-fitted test reject."""
    n_predictors, is_binary, settings = design
    data = cohort(rng, 400, 4, 0.0)
    if is_binary:
        data.iloc[:, :N_PREDICTORS] = data.iloc[:, :N_PREDICTORS].round()
    tree = grown(data, n_predictors, settings, rng)
    groups = tree.amalgamate(n_groups=min(tree.n_leaves_, 3) if settings else None)
    if len(groups) == 1:
        return [False] * 3
    in_sample = pst.logrank_test(pst.Surv(data["time"], data["status"]), groups.predict(data), data["id"])
    return [True, in_sample.p_value < 0.05, pst.assess(groups, times=TIME).trend["p_value"][0] < 0.05]


def mean_and_error(values: np.ndarray) -> str:
    return (
        f"{values.mean():+.3f} ± {values.std(ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else "n/a"
    )


@click.command(help=__doc__)
@click.option("--runs", default=150, show_default=True)
@click.option("--noise-runs", default=1000, show_default=True)
@study_options
def main(runs: int, noise_runs: int, seed: int, quick: bool, jobs: int) -> None:
    if quick:
        runs = noise_runs = QUICK_RUNS
    table: list[dict[str, object]] = []
    for name, design in list(DESIGNS.items())[: 1 if quick else None]:
        found = np.array(replicate(partial(with_effects, design), runs, seed, jobs))
        for figure, own in zip(
            ("Best group's risk", "Worst group's risk", "Separation"), found.T, strict=True
        ):
            truth, in_sample, crossed, covers = own[:, ~np.isnan(own).any(axis=0)]
            table.append(
                {
                    "Design": name,
                    "Figure": figure,
                    "Runs with groups": len(truth),
                    "Truth": f"{truth.mean():.3f}",
                    "In-sample error": mean_and_error(in_sample - truth),
                    "Cross-fitted error": mean_and_error(crossed - truth),
                    "Optimism removed": f"{1 - np.mean(crossed - truth) / np.mean(in_sample - truth):.0%}",
                    "Coverage": percent(covers, 0),
                }
            )
    print_table(f"Groups against their truth in {N_NEW:,} new rows, in {runs} runs", table)
    table = []
    for name, noise in NOISE.items():
        shares = np.transpose(replicate(partial(on_noise, noise), noise_runs, seed, jobs))
        columns = ("Has groups", "In-sample test rejects", "Cross-fitted test rejects")
        table.append({"Noise": name} | dict(zip(columns, map(percent, shares), strict=True)))
    print_table(f"400 rows of noise in clusters of 4: percent of {noise_runs} runs, at the level 5%", table)


if __name__ == "__main__":
    main()

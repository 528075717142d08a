"""Tables 2 and 4 and Figure 1 of Fan, Nunn and Su (2009), beside the printed values."""

from functools import partial
from itertools import product
from pathlib import Path

import click
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

FORMULA = "Surv(time, status) ~ . | id"
INFORMATIONS, PENALTIES = ("reduced", "full"), (2, 3, 4)
# Percent of runs in the true cut's class: at 0.5 without and with censoring, then the same at 0.3.
PRINTED_CUTS = {
    "A": (93.6, 75.6, 95.0, 80.6),
    "B": (94.4, 76.4, 95.0, 72.8),
    "C": (99.8, 98.2, 99.2, 91.0),
    "D": (95.8, 95.6, 98.0, 95.8),
    "E": (94.8, 70.2, 95.2, 71.8),
}
# Percent of runs with four leaves, for each penalty.
PRINTED_SIZES = {
    "A": (60.0, 76.5, 87.5),
    "B": (63.5, 76.0, 81.0),
    "C": (39.0, 51.0, 62.5),
    "D": (58.5, 68.5, 70.5),
    "E": (59.5, 68.0, 65.5),
}
_HEADINGS = [f"{name.capitalize()} information" for name in INFORMATIONS]
_tree = partial(pst.ClusteredSurvivalTree, "exp_frailty", n_jobs=1, progress=False)


def finds_the_cut(
    model: str, cut: float, censoring: str | None, generator: np.random.Generator
) -> list[bool]:
    data = simulate_clustered(
        model,
        100,
        coefficients=(0, 1),
        cuts=cut,
        intercept=2,
        n_values=50,
        censoring=censoring,
        random_state=generator,
    )
    stumps = (_tree(information=information, selection="none", max_depth=1) for information in INFORMATIONS)
    return [
        abs(stump.fit_formula("Surv(time, status) ~ x2 | id", data).nodes_["threshold"][0] - cut) < 0.05
        for stump in stumps
    ]


def sizes(model: str, generator: np.random.Generator) -> list[list[int]]:
    """Informations x penalties."""
    learning, test = (
        simulate_clustered(model, n_clusters, random_state=generator) for n_clusters in (200, 100)
    )
    paths = (
        _tree(information=name, selection="test_sample")
        .fit_formula(FORMULA, learning, test=test)
        .pruning_path_[::-1]
        for name in INFORMATIONS
    )
    return [
        [
            path["n_leaves"][(path["G_validated"] - penalty * path["n_leaves"]).idxmax()]
            for penalty in PENALTIES
        ]
        for path in paths
    ]


def importance(model: str, n_trees: int, generator: np.random.Generator) -> pd.Series:
    tree = _tree(selection="none", random_state=generator).fit_formula(
        FORMULA, simulate_clustered(model, 500, random_state=generator)
    )
    return tree.importance(n_trees=n_trees, max_features=2).sort_index()


def draw_importance(found: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = plt.subplots(1, len(found), figsize=(9, 2.4), sharey=True, layout="constrained")
    for ax, (model, table) in zip(axes, found.items(), strict=True):
        ax.bar(table.columns, table.mean(), yerr=table.sem(), color="#4477aa")
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set_title(f"Model {model}′")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Share of G lost")
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.option("--figure", type=click.Path(path_type=Path), help="Where to write Figure 1.")
@study_options
def main(figure: Path | None, seed: int, quick: bool, jobs: int) -> None:
    runs, rows = QUICK_RUNS if quick else 500, []
    for model, printed in PRINTED_CUTS.items():
        for (cut, censoring), value in zip(product((0.5, 0.3), (None, "same")), printed, strict=True):
            found = np.array(replicate(partial(finds_the_cut, model, cut, censoring), runs, seed, jobs))
            row = {
                "Model": model,
                "True cut point": cut,
                "Censored": "50%" if censoring else "0%",
                "Published": f"{value:.1f}",
            }
            rows.append(row | dict(zip(_HEADINGS, map(percent, found.T), strict=True)))
    print_table(f"Table 2: percentage of {runs} replicates within 0.05 of the true cut", rows)
    runs, rows = QUICK_RUNS if quick else 200, []
    for model, printed in PRINTED_SIZES.items():
        found = np.array(replicate(partial(sizes, model), runs, seed, jobs))
        for index, penalty in enumerate(PENALTIES):
            row = {"Model": f"{model}′", "Penalty": penalty, "Published": f"{printed[index]:.1f}"}
            row |= dict(zip(_HEADINGS, map(percent, found[:, :, index].T == 4), strict=True))
            fewer, more = (100 * compare(found[:, 0, index], 4).mean() for compare in (np.less, np.greater))
            rows.append(row | {"Fewer leaves": f"{fewer:.1f}", "More leaves": f"{more:.1f}"})
    print_table(f"Table 4: percentage of {runs} replicates with four leaves", rows)
    runs, n_trees = (QUICK_RUNS, 3) if quick else (5, 200)
    shares = {
        model: pd.DataFrame(replicate(partial(importance, model, n_trees), runs, seed, jobs))
        for model in PRINTED_SIZES
    }
    print_table(
        f"Figure 1: importance in percent, over {runs} data sets",
        [
            {"Model": f"{model}′", **{name: percent(table[name]) for name in table}}
            for model, table in shares.items()
        ],
    )
    if figure:
        draw_importance(shares, figure)


if __name__ == "__main__":
    main()

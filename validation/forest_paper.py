"""Tables 1 to 3 of Ishwaran and others (2014), on our reconstruction of their designs.

Each run has 200 learning and 1,000 test rows. Scores are for cause 1, up to the test times' upper quartile.
"""

from collections.abc import Iterator
from functools import partial

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from pysurvtree.datasets.competing import PAPER_DESIGNS
from pysurvtree.r.session import run_r
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

FORMULA = "Surv(time, status) ~ ."
FORESTS = {
    "forest, Gray, both causes": {"combine": "sum"},
    "forest, Gray, cause 1": {"cause_weights": {1: 1}},
    "forest, log-rank, cause 1": {"criterion": "logrank", "cause_weights": {1: 1}},
}
# Pairs of predictors by what they act on, continuous and then binary.
CLASSES = ("x1, x2", "x3, x4", "x5, x6", "x7, x8", "x9, x10", "x11, x12", "noise")
_RFSRC = """
    options(rf.cores = 1); set.seed(seed)
    fit <- randomForestSRC::rfsrc(Surv(time, status) ~ ., d, ntree = trees, mtry = tried, nodesize = 6, nsplit = 2,
                                  splitrule = "logrankCR", importance = "random", block.size = trees, ntime = 0)
    cif <- cbind(0, predict(fit, new, perf.type = "none")$cif[, , 1])[, findInterval(times, fit$time.interest) + 1]
    shallow <- fit$xvar.names %in% randomForestSRC::max.subtree(fit)$topvars
    list(cif = cif, selected = shallow & fit$importance[, 1] > 0)
"""
Fit = tuple[
    str, np.ndarray, np.ndarray | None
]  # the method, its rows x times of incidence, and what it selects


def _forests(
    learning: pd.DataFrame, test: pd.DataFrame, times: np.ndarray, n_trees: int, seed: int
) -> Iterator[Fit]:
    names = learning.columns[2:]
    tried = 5 if len(names) < 100 else len(names) // 4
    shared = {"n_estimators": n_trees, "n_jobs": 1, "progress": False, "random_state": seed}
    # randomForestSRC's node size of 6 bounds the parent, at twice its value.
    as_in_paper = {"max_features": tried, "n_cuts": 2, "min_samples_split": 12, "min_samples_leaf": 1}
    for name, own in FORESTS.items():
        forest = pst.CompetingRisksForest(**shared, **own, **as_in_paper).fit_formula(FORMULA, learning)
        yield name, forest.predict_cif(test, times)[:, 0], names.isin(forest.select_variables(1))
    found = run_r(_RFSRC, d=learning, new=test[names], times=times, trees=n_trees, tried=tried, seed=seed)
    yield "randomForestSRC, Gray, both causes", found["cif"], found["selected"]


def _regressions(learning: pd.DataFrame, test: pd.DataFrame, times: np.ndarray, design: str) -> Iterator[Fit]:
    names = learning.columns[2:]
    added = {"linear": "", "quadratic": " + I(x{0}^2)", "interaction": " + x{0}:x{1}"}[design]
    true_formula = f"Surv(time, status) ~ {' + '.join(names[:12])}" + "".join(
        added.format(k, k + 6) for k in range(1, 7)
    )

    def significant(model: pst.CoxModel | pst.FineGray) -> np.ndarray:
        return model.summary().table["p_value"].reindex(names).to_numpy() < 0.05

    for name, formula in {
        "true model": true_formula,
        **({"Cox": FORMULA} if len(names) < 100 else {}),
    }.items():
        models = [pst.CoxModel(cause=cause).fit_formula(formula, learning) for cause in (1, 2)]
        yield name, pst.cause_specific_incidence(models, test, times)[:, 0], significant(models[0])
    if len(names) < 100:
        model = pst.FineGray(1).fit_formula(FORMULA, learning)
        yield "Fine-Gray", model.predict_cif(test, times), significant(model)


def one_run(design: str, n_noise: int, n_trees: int, generator: np.random.Generator) -> pd.DataFrame:
    learning, test = (
        simulate_competing(design, n_rows, n_noise, random_state=generator) for n_rows in (200, 1000)
    )
    y = pst.Surv(test["time"], test["status"])
    times = np.linspace(0, np.quantile(y.time, 0.75), 21)
    null = pst.cumulative_incidence(pst.Surv(learning["time"], learning["status"])).at(times)[0]
    fits = [
        ("null model", np.tile(null, (len(test), 1)), None),
        *_regressions(learning, test, times, design),
        *_forests(learning, test, times, n_trees, int(generator.integers(1, 2**31))),
    ]
    rows = {}
    for name, incidence, selected in fits:
        shares = (
            [np.nan] * len(CLASSES)
            if selected is None
            else [*selected[:12].reshape(6, 2).mean(axis=1), selected[12:].mean()]
        )
        scores = [
            pst.metrics.integrated_brier_score(y, incidence, times, 1),
            pst.metrics.concordance(y, incidence.sum(axis=1), 1, times[-1]),
        ]
        rows[name] = [*scores, *shares]
    return pd.DataFrame(rows, index=["Brier", "C", *CLASSES]).T


def _published(printed: pd.DataFrame, key: tuple[int, str, str], column: str, digits: int) -> str:
    value = printed[column].get(key, np.nan)
    return "" if np.isnan(value) else f"{value:.{digits}f}"


def _labels(design: str, method: str) -> dict[str, object]:
    name = method if method.startswith("randomForestSRC") else method[0].upper() + method[1:]
    return {"Design": design.capitalize(), "Method": name}


def error_rows(
    found: dict[str, pd.DataFrame], printed: pd.DataFrame, n_noise: int
) -> list[dict[str, object]]:
    return [
        _labels(design, method)
        | {
            "Brier score": percent(table.loc[method, "Brier"]),
            "Published Brier score": _published(printed, (n_noise, design, method), "Brier", 1),
            "Concordance": percent(table.loc[method, "C"]),
            "Published concordance": _published(printed, (n_noise, design, method), "C", 1),
        }
        for design, table in found.items()
        for method in table.index.unique()
    ]


def selection_rows(
    found: dict[str, pd.DataFrame], printed: pd.DataFrame, n_noise: int
) -> list[dict[str, object]]:
    """Each method's rates, and below them the paper's if it has any."""
    rows: list[dict[str, object]] = []
    for design, table in found.items():
        for method in table.index.unique().drop("null model"):
            key = (n_noise, design, method)
            ours = _labels(design, method) | {"Source": "This study"}
            theirs: dict[str, object] = {"Design": "", "Method": "", "Source": "Published"}
            for name in CLASSES:
                heading, digits = ("Noise", 1) if name == "noise" else (name, 0)
                ours[heading] = percent(table.loc[method, name], digits)
                theirs[heading] = _published(printed, key, name, digits)
            rows += [ours, theirs] if key in printed.index else [ours]
    return rows


@click.command(help=__doc__)
@click.option("--runs", default=20, show_default=True)
@click.option("--trees", default=200, show_default=True)
@study_options
def main(runs: int, trees: int, seed: int, quick: bool, jobs: int) -> None:
    runs, trees = (QUICK_RUNS, 10) if quick else (runs, trees)
    printed = pd.read_csv(__file__.removesuffix(".py") + "_printed.csv", index_col=[0, 1, 2], comment="#")
    for n_noise in (8,) if quick else (8, 500):
        found = {
            design: pd.concat(replicate(partial(one_run, design, n_noise, trees), runs, seed, jobs))
            for design in PAPER_DESIGNS
        }
        setting = f"{n_noise} noise predictors, {runs} replicates of {trees} trees"
        print_table(f"Table 1, in percent: {setting}", error_rows(found, printed, n_noise))
        print_table(
            f"Table {2 if n_noise == 8 else 3}, percentage selected: {setting}",
            selection_rows(found, printed, n_noise),
        )


if __name__ == "__main__":
    main()

"""Audit small fits of messy data. All are right, so all should pass; and none should on data with one changed value."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import click
import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from validation.measuring import print_table

KINDS = (
    "ClusteredSurvivalTree",
    "CompetingRisksTree",
    "CoxModel",
    "ClusteredSurvivalTree",
    "GammaFrailtyCox",
    "CompetingRisksForest",
    "ClusteredSurvivalTree",
    "ExponentialFrailty",
    "CompetingRisksTree",
    "FineGray",
)
# Names that R, its packages or the audit's own code also use.
NAMES = (
    *"xyzdwsgTct",
    *("fit", "node", "null", "data", "time", "entry", "status", "event", "id", "row", "rows", "weights"),
    *("strata", "cluster", "offset", "until", "at", "linear", "design", "members", "rules", "kind", "leaf"),
    *("near", "frailty", "if", "NA", "Inf", "row.names", "x.x", "entry_age"),
    *("age (years)", "âge", "1st", "a-b", "a b", "a_b", "{row}", "年齢"),
)
Pick = Callable[..., Any]


def messy_data(generator: np.random.Generator, pick: Pick, n_causes: int) -> pd.DataFrame:
    """Few rows, with ties, gaps, rare and unused levels, uneven clusters, thin strata and weights of zero."""
    n = pick(16, 30, 50, 80, 120)
    cluster = np.floor(pick(4, 12, n // 2, n) * generator.random(n) ** pick(1, 2)).astype(int)
    smooth = generator.normal(size=n)
    data = pd.DataFrame(
        {
            "smooth": pick(smooth, smooth.round(1), 1e4 * smooth + 1e6, smooth.astype("float32")),
            "shared": generator.integers(4, size=n)[cluster],
            "gappy": np.where(generator.random(n) < 0.2, np.nan, generator.integers(6, size=n)),
            "flag": generator.random(n) < pick(0.15, 0.5),
            "colour": pd.Series(generator.choice(list("abcd"), n, p=[0.5, 0.3, 0.15, 0.05])).mask(
                generator.random(n) < pick(0, 0.1)
            ),
            "grade": pd.Categorical.from_codes(
                generator.integers(3, size=n), ["low", "mid", "high", "top"], True
            ),
            "id": pick(cluster, np.char.add("p", cluster.astype(str))),
            "stratum": generator.choice(["one", "two", "three"], n, p=pick([0.5, 0.5, 0], [0.6, 0.35, 0.05])),
            "weight": pick(generator.integers(4, size=n), generator.uniform(0.2, 3, n) * pick(1, 50)),
        }
    )
    hazard = np.exp(pick(0, 1) * (smooth + data["flag"].to_numpy())) * generator.gamma(2, 0.5, n)[cluster]
    time = generator.exponential(1 / hazard)
    data["stop"] = pick(time, np.ceil(4 * time), np.ceil(10 * time) / 10)
    data["start"] = np.floor(10 * generator.random(n) * data["stop"]) / 10 * (generator.random(n) < 0.5)
    data["status"] = (generator.random(n) < pick(0.4, 0.8)) * generator.integers(1, n_causes + 1, size=n)
    return data


def _settings(kind: str, pick: Pick, n_causes: int, has_entry: bool) -> dict[str, Any]:
    ties, causes = pick("efron", "efron", "breslow"), list(range(1, n_causes + 1))
    selection = pick(
        {},
        {"n_resamples": 5, "optimism": "alpha"},
        {"selection": "none"},
        {"selection": "test_sample", "penalty": pick(2, "log_n")},
        {"selection": "cross_validation", "n_resamples": 2, "reversed_splits": pick("count", "zero")},
    )
    small = {"min_samples_split": 10, "min_samples_leaf": 4, "min_expected_events": 1, "min_clusters": 2}
    smallest = {
        "min_samples_split": 4,
        "min_samples_leaf": 2,
        "min_events": 1,
        "min_expected_events": 0,
        "min_clusters": 1,
    }
    tree = (
        selection
        | pick({}, small, smallest)
        | {"pruning": pick("split_complexity", "segal"), "random_state": 1}
    )
    criterion = pick("auto", "auto", "auto", *CLUSTERED_CRITERIA)
    takes_ties = criterion == "auto" or "ties" in CLUSTERED_CRITERIA[criterion].options
    gray = {"criterion": "gray", "cause": pick(1, causes), "rho": pick(0, 1)}
    return {
        "ClusteredSurvivalTree": tree | {"criterion": criterion} | ({"ties": ties} if takes_ties else {}),
        "CompetingRisksTree": tree | pick({"cause": n_causes}, gray),
        "CompetingRisksForest": {"n_estimators": 10, "random_state": 1, "bootstrap": pick(False, True)},
        "CoxModel": {"ties": ties, "cause": n_causes if n_causes > 1 else None},
        "GammaFrailtyCox": {"ties": ties, "theta": pick(None, None, 0.5)},
        "ExponentialFrailty": {},
        "FineGray": {"cause": 1},
    }[kind]


def messy_fit(seed: int, number: int) -> tuple[Any, pd.DataFrame, str]:
    """The fitted estimator, its data, and the column of its last predictor. A refused design is drawn again."""
    generator, kind = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]

    def pick(*choices: Any) -> Any:
        return choices[generator.integers(len(choices))]

    competes, is_regression = kind.startswith(("Comp", "Fine", "Cox")), not kind.endswith(("Tree", "Forest"))
    while True:
        n_causes = pick(1, 2, 3) if competes else 1
        data, has_entry = messy_data(generator, pick, n_causes), pick(False, False, False, True)
        names = dict(zip(data.columns, generator.permutation(NAMES).tolist(), strict=False))
        predictors = generator.permutation(data.columns[:6])[
            : pick(1, 2, 3, 4) if is_regression else pick(2, 4, 6)
        ]
        terms = [f"`{names[column]}`" for column in predictors]
        terms += [f"strata(`{names['stratum']}`)"] * pick(0, 0, 1) + [f"cluster(`{names['id']}`)"] * pick(
            0, 1, 1
        )
        outcome = ", ".join(f"`{names[column]}`" for column in ("start", "stop", "status")[1 - has_entry :])
        data, estimator = (
            data.rename(columns=names),
            getattr(pst, kind)(**_settings(kind, pick, n_causes, has_entry)),
        )
        try:
            with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
                estimator.fit_formula(
                    f"Surv({outcome}) ~ {' + '.join(terms)}", data, pick(None, None, names["weight"])
                )
        except pst.InputError:
            continue
        return estimator, data, names[predictors[-1]]


def with_one_change(data: pd.DataFrame, column: str) -> pd.DataFrame:
    """The first row takes the value of the next one that differs from it."""
    codes = pd.factorize(data[column])[0]
    source = np.arange(len(data))
    source[0] = np.argmax(codes != codes[0])
    return data.assign(**{column: data[column].iloc[source].array})


@click.command(help=__doc__)
@click.option("--fits", default=100, show_default=True)
@click.option("--seed", default=2027, show_default=True)
@click.option("--quick", is_flag=True, help="Only show that the study runs.")
def main(fits: int, seed: int, quick: bool) -> None:
    verdicts: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
    for number in range(4 if quick else fits):
        estimator, data, column = messy_fit(seed, number)
        with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
            report = pst.validate(estimator, data, budget=40 if quick else 1000, progress=False)
            changed = pst.validate(estimator, with_one_change(data, column), budget=1, progress=False)
        verdicts[type(estimator).__name__].update(
            {"Fits": 1, "Passed": report.passed, "Passed on changed data": changed.passed}
        )
        if not report.passed:
            click.echo(f"Fit {number}: {report}\n", err=True)
    print_table("Verdicts", [{"Estimator": kind, **counts} for kind, counts in verdicts.items() if counts])


if __name__ == "__main__":
    main()

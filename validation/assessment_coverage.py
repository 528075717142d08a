"""How often the limits of `assess`, `cross_assess`, predictions and curves cover the truth, with and without clusters.

python -m validation.assessment_coverage
"""

from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import optimize, stats

import pysurvtree as pst
from pysurvtree.arrays import Floats
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, replicate, study_options

FRAILTY_VARIANCE, HORIZON, THRESHOLD, N_ROWS = 2.0, 5.0, 0.3, 1000
OUTCOME = "Surv(time, status)"
# Each column's size of clusters, and whether the analysis names them.
DESIGNS = {
    "Independent rows": (1, False),
    "Clusters of 4": (4, True),
    "The same, clusters ignored": (4, False),
    "20 clusters of 50": (50, True),
}


def hazards(rows: pd.DataFrame) -> tuple[Floats, float]:
    """Of the two causes, at a frailty of 1."""
    return 0.12 * np.exp(0.8 * rows["shared"] + 0.6 * rows["own"]).to_numpy(), 0.06


def true_risk(rows: pd.DataFrame) -> Floats:
    first, second = hazards(rows)
    free = (1 + FRAILTY_VARIANCE * (first + second) * HORIZON) ** (-1 / FRAILTY_VARIANCE)
    return first / (first + second) * (1 - free)


def cohort(generator: np.random.Generator, n_rows: int, size: int, censored: bool = True) -> pd.DataFrame:
    """A cluster shares its frailty, one predictor and its time of censoring."""
    ids, n_clusters = np.arange(n_rows) // size, n_rows // size
    rows = pd.DataFrame(
        {"id": ids, "shared": generator.normal(size=n_clusters)[ids], "own": generator.normal(size=n_rows)}
    )
    frailty = generator.gamma(1 / FRAILTY_VARIANCE, FRAILTY_VARIANCE, n_clusters)[ids].clip(1e-6)
    ends = generator.uniform(0, 15, n_clusters)[ids] if censored else np.full(n_rows, 1e12)
    waits = np.column_stack(
        [ends, *(generator.exponential(size=n_rows) / (frailty * one) for one in hazards(rows))]
    )
    # The second model misses a predictor, and its risks are too high and too extreme.
    flawed = 1 - np.exp(-0.45 * np.exp(0.8 * rows["shared"]))
    return rows.assign(
        time=waits.min(axis=1), status=waits.argmin(axis=1), calibrated=true_risk(rows), flawed=flawed
    )


def true_scores(population: pd.DataFrame, risk: Floats) -> dict[str, float]:
    """From the definitions, on rows without censoring whose true risks are known."""
    truth, time, status = (population[name].to_numpy() for name in ("calibrated", "time", "status"))
    rank = stats.rankdata(risk)
    order = np.argsort(risk)
    controls_below = np.cumsum(1 - truth[order]) - (1 - truth[order]) / 2
    pairs = np.zeros(2)
    for shift in range(1, 6):
        other = np.roll(np.arange(len(risk)), shift)
        counts = (status == 1) & (time <= HORIZON) & ((time[other] > time) | (status[other] == 2))
        pairs += (rank > rank[other])[counts].sum(), counts.sum()
    brier, linked = (
        np.mean(truth * (1 - truth) + (truth - risk) ** 2),
        np.log(-np.log1p(-risk.clip(max=1 - 1e-16))),
    )

    def line(predictor: Any, start: list[float]) -> float:
        fit = optimize.least_squares(lambda coef: truth - 1 + np.exp(-np.exp(predictor(coef))), start)
        return float(fit.x[-1])

    knots = np.quantile(risk, [0.05, 0.35, 0.65, 0.95])
    cubes = (np.maximum(risk[:, None] - knots[:3], 0) ** 3 - np.maximum(risk[:, None] - knots[3], 0) ** 3) / (
        knots[3] - knots[:3]
    )
    spline = np.column_stack([np.ones(len(risk)), risk, cubes[:, :2] - cubes[:, 2:]])
    distance = np.abs(spline @ np.linalg.lstsq(spline, truth - risk)[0])
    return {
        "auc": truth[order] @ controls_below / (truth.sum() * (1 - truth).sum()),
        "concordance": pairs[0] / pairs[1],
        "brier": brier,
        "ipa": 1 - brier / (truth.mean() * (1 - truth.mean())),
        "observed_expected": truth.mean() / risk.mean(),
        "calibration_intercept": line(lambda coef: coef[0] + linked, [0.0]),
        "calibration_slope": line(lambda coef: coef[0] + coef[1] * linked, [0.0, 1.0]),
        "ici": distance.mean(),
        "e50": np.median(distance),
        "e90": np.quantile(distance, 0.9),
        "net benefit": np.mean((risk > THRESHOLD) * (truth - THRESHOLD)) / (1 - THRESHOLD),
    }


def covered(result: Any, truths: dict[str, dict[str, float]]) -> dict[tuple[str, str], bool]:
    """By model, or "difference", and measure."""
    first, second = truths
    truths = truths | {
        "difference": {name: truths[second][name] - value for name, value in truths[first].items()}
    }
    benefits = (
        result.net_benefit.query("model != 'treat all'"),
        result.net_benefit_contrasts.query("versus != 'treat all'"),
    )
    own, differences = (
        pd.concat([table, benefit.assign(measure="net benefit")])
        for table, benefit in zip((result.scores, result.contrasts), benefits, strict=True)
    )
    return {
        (row.model, row.measure): row.lower - 1e-9 <= truths[row.model][row.measure] <= row.upper + 1e-9
        for row in pd.concat([own, differences.assign(model="difference")]).itertuples()
    }


def on_new_rows(
    truths: dict[str, Any], size: int, is_named: bool, generator: np.random.Generator
) -> dict[Any, bool]:
    rows, models = cohort(generator, N_ROWS, size), {name: name for name in truths}
    cluster = "id" if is_named else None
    return covered(
        pst.assess(models, rows, HORIZON, 1, y=OUTCOME, cluster=cluster, thresholds=THRESHOLD), truths
    )


def cross_validated(population: pd.DataFrame, generator: np.random.Generator) -> dict[Any, bool]:
    """The truth is the performance of the model that is fitted on all the rows."""
    rows = cohort(generator, N_ROWS, 4)
    formulas = {"smaller": f"{OUTCOME} ~ shared | id", "larger": f"{OUTCOME} ~ shared + own | id"}
    truths = {
        name: true_scores(
            population, pst.FineGray(1).fit_formula(formula, rows).predict_risk(population, HORIZON)[:, 0]
        )
        for name, formula in formulas.items()
    }
    models = dict.fromkeys(formulas, pst.FineGray(1))
    result = pst.cross_assess(
        models, formulas, rows, HORIZON, thresholds=THRESHOLD, random_state=generator, n_jobs=1
    )
    return covered(result, truths)


def of_regression(size: int, is_named: bool, generator: np.random.Generator) -> dict[str, bool]:
    """The hazards are proportional in the population, and a cluster's times are as dependent as under the frailty."""
    ids, n_clusters = np.arange(N_ROWS) // size, N_ROWS // size
    x = generator.normal(size=n_clusters)[ids]
    frailty = generator.gamma(1 / FRAILTY_VARIANCE, FRAILTY_VARIANCE, n_clusters)[ids].clip(1e-12)
    standard = np.log1p(FRAILTY_VARIANCE * generator.exponential(size=N_ROWS) / frailty) / FRAILTY_VARIANCE
    first, second, ends = 0.1 * np.exp(0.5 * x), 0.05, generator.uniform(0, 15, n_clusters)[ids]
    time, cause = standard / (first + second), 1 + (generator.random(N_ROWS) * (first + second) > first)
    rows = pd.DataFrame({"id": ids, "x": x, "time": np.minimum(time, ends), "status": cause * (time < ends)})
    rows["single"] = np.minimum(standard / first, ends)
    rows["event"], right, new = rows["single"] < ends, "x" + " | id" * is_named, pd.DataFrame({"x": [1.0]})
    cox = pst.CoxModel().fit_formula(f"Surv(single, event) ~ {right}", rows)
    causes = pst.CauseSpecificCox().fit_formula(f"{OUTCOME} ~ {right}", rows)
    curve = pst.kaplan_meier(pst.Surv(rows["single"], rows["event"]), cluster=ids if is_named else None)
    rate, (nodes, weights) = 0.1 * np.exp(0.5), np.polynomial.hermite_e.hermegauss(40)
    rates = 0.1 * np.exp(0.5 * nodes)

    def covers(table: pd.DataFrame, truth: float) -> bool:
        return bool(table["lower"][0] <= truth <= table["upper"][0])

    return {
        "Cox survival": covers(cox.predict_table(new, HORIZON), np.exp(-rate * HORIZON)),
        "Cause-specific incidence": covers(
            causes.predict_table(new, HORIZON), -rate / (rate + second) * np.expm1(-(rate + second) * HORIZON)
        ),
        "Restricted mean": covers(
            curve.restricted_mean(HORIZON), np.average(-np.expm1(-rates * HORIZON) / rates, weights=weights)
        ),
        "Proportional hazards not rejected": bool(
            cox.test_proportionality().table["p_value"]["GLOBAL"] > 0.05
        ),
    }


def shares(runs: list[dict[Any, bool]]) -> dict[Any, str]:
    return {key: f"{100 * np.mean([run[key] for run in runs]):.1f}" for key in runs[0]}


@click.command(help=__doc__)
@click.option("--runs", default=1000, show_default=True)
@click.option("--crossed-runs", default=500, show_default=True, help="Of cross-validation; 0 leaves it out.")
@study_options
def main(runs: int, crossed_runs: int, seed: int, quick: bool, jobs: int) -> None:
    if quick:
        runs = crossed_runs = QUICK_RUNS
    population = cohort(np.random.default_rng(seed), 10_000 if quick else 2_000_000, 1, censored=False)
    truths = {name: true_scores(population, population[name].to_numpy()) for name in ("calibrated", "flawed")}
    found = {
        name: shares(replicate(partial(on_new_rows, truths, *design), runs, seed, jobs))
        for name, design in DESIGNS.items()
    }
    for model in (*truths, "difference"):
        keys = [key for key in found["Independent rows"] if key[0] == model]
        table = [{"Measure": key[1]} | {name: column[key] for name, column in found.items()} for key in keys]
        print_table(f"assess, {model}: coverage of 95% limits in {runs} runs", table)
    found = {
        name: shares(replicate(partial(of_regression, *design), runs, seed, jobs))
        for name, design in DESIGNS.items()
    }
    table = [
        {"Quantity": key} | {name: column[key] for name, column in found.items()}
        for key in found["Independent rows"]
    ]
    print_table(f"Models and curves: coverage in {runs} runs", table)
    if not crossed_runs:
        return
    crossed = shares(replicate(partial(cross_validated, population[:100_000]), crossed_runs, seed, jobs))
    table = [
        {"Measure": measure}
        | {
            model.title(): crossed.get((model, measure), "n/a")
            for model in ("smaller", "larger", "difference")
        }
        for measure in truths["flawed"]
    ]
    print_table(f"cross_assess, clusters of 4: coverage in {crossed_runs} runs", table)


if __name__ == "__main__":
    main()

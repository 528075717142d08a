"""The defaults against a known truth: the level and power of trees and tests, and the coverage of limits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import stats

import pysurvtree as pst
from validation import designs
from validation.measuring import print_table
from validation.monte_carlo import QUICK_RUNS, percent, replicate, study_options

Generator = np.random.Generator
Run = Callable[[Generator], dict[str, Any]]
# The cells that name a row of a table, by their headings; and the function that makes its figures.
Row = tuple[dict[str, object], Run]
_NO_SPLIT = "No split when there is no effect"
_KINDS = (
    "plain",
    "rare events",
    "heavy ties",
    "entry times",
    "weights",
    "outcome-dependent weights",
    "case-cohort",
)
# Each: the rows in the small group, the size of a cluster, and the share of rows that fail.
_SMALL_GROUPS = (
    (40, 2, 0.05),
    (4, 2, 0.05),
    (100, 2, 0.05),
    (200, 2, 0.05),
    (100, 10, 0.05),
    (10, 2, 0.9),
    (6, 1, 0.05),
    (40, 1, 0.05),
)


def _outcome(data: pd.DataFrame) -> pst.Surv:
    has_entry = "start" in data and data["start"].any()
    return pst.Surv(data["time"], data["status"], entry=data["start"] if has_entry else None)


def _splits(
    tree: Any, formula: str, data: pd.DataFrame, generator: Generator, weights: Any = None
) -> set[str]:
    tree.set_params(max_depth=4, n_jobs=1, progress=False, random_state=generator)
    return set(tree.fit_formula(formula, data, weights).nodes_["feature"].dropna())


def tree_in_centres(tree: Any, n_centres: int, unequal: bool, generator: Generator) -> dict[str, Any]:
    def splits(**effect: float) -> set[str]:
        data = designs.centres(generator, n_centres, unequal=unequal, **effect)
        competes = isinstance(tree, pst.CompetingRisksTree)
        return _splits(
            tree, designs.CENTRES, designs.with_second_cause(data, generator) if competes else data, generator
        )

    # The three data sets are drawn in this order.
    within, neither, between = splits(within=designs.WITHIN), splits(), splits(between=designs.BETWEEN)
    return {
        "Finds the within-centre effect": "treated" in within,
        "Finds the between-centre effect": "arm" in between,
        _NO_SPLIT: not neither,
    }


def tree_on_rows(kind: str, generator: Generator) -> dict[str, Any]:
    formula = f"Surv({'start, ' * (kind == 'entry times')}time, status) ~ treated + marker + score"
    trees = {
        "survival tree": pst.ClusteredSurvivalTree(),
        "in 12 centres": pst.ClusteredSurvivalTree(),
        "competing risks": pst.CompetingRisksTree(cause=1),
    }
    found: dict[str, Any] = {}
    for ratio in (1.0, 2.0):
        data = designs.independent(generator, kind, ratio).assign(id=lambda rows: rows.index % 12)
        for name, tree in trees.items():
            column = ("No split without an effect, " if ratio == 1 else "Finds the effect, ") + name
            competes = isinstance(tree, pst.CompetingRisksTree)
            if competes and kind == "entry times":
                found[column] = np.nan
                continue
            splits = _splits(
                tree,
                formula + " + cluster(id)" * ("centres" in name),
                designs.with_second_cause(data, generator) if competes else data,
                generator,
                "w",
            )
            found[column] = not splits if ratio == 1 else "treated" in splits
    return found


def _levels(tests: dict[str, float]) -> dict[str, bool]:
    return {
        f"{name} at {level:.0%}": p_value < level for name, p_value in tests.items() for level in (0.05, 0.01)
    }


def small_group_tests(design: tuple[int, int, float], generator: Generator) -> dict[str, Any]:
    data = designs.small_group(generator, *design)
    cluster = data["id"] if design[1] > 1 else None
    test = pst.logrank_test(_outcome(data), data["group"], cluster)
    two_causes = data["status"] * generator.choice([1, 2], len(data), p=[0.7, 0.3])
    gray = partial(pst.gray_test, pst.Surv(data["time"], two_causes), data["group"], cluster=cluster)
    return _levels(
        {
            "R's log-rank": test.uncorrected.p_value,
            "Log-rank": test.p_value,
            "Gray": gray(1).p_value,
            "Composite": gray([1, 2]).p_value,
        }
    )


def _covers(table: pd.DataFrame, term: str, ratio: float) -> bool:
    return bool(table["lower"][term] <= ratio <= table["upper"][term])


def tests_in_centres(n_centres: int, unequal: bool, generator: Generator) -> dict[str, Any]:
    data, effect = (
        designs.centres(generator, n_centres, ratio, unequal=unequal) for ratio in (1.0, designs.WITHIN)
    )
    found = {
        name: pst.logrank_test(_outcome(data), data[column], data["id"]).p_value
        for name, column in (("Within centres, error", "treated"), ("Between centres, error", "arm"))
    }
    powered = pst.logrank_test(_outcome(effect), effect["treated"], effect["id"])
    return _levels(found) | {
        "Power": powered.p_value < 0.05,
        "Power of R's test": powered.uncorrected.p_value < 0.05,
    }


def limits_in_centres(n_centres: int, unequal: bool, generator: Generator) -> dict[str, Any]:
    data = designs.centres(generator, n_centres, unequal=unequal)
    formula = "Surv(time, status) ~ treated + arm + cluster(id)"
    cox = pst.CoxModel().fit_formula(formula, data).summary().table
    fine_gray = (
        pst.FineGray(1).fit_formula(formula, designs.with_second_cause(data, generator)).summary().table
    )
    frailty = pst.GammaFrailtyCox().fit_formula(formula, data).summary().table
    curve = pst.kaplan_meier(_outcome(data), cluster=data["id"]).to_frame().query("time <= 0.7").iloc[-1]
    is_covered_in_r = (cox["coef"] / cox["robust_se"]).abs() < stats.norm.ppf(0.975)
    return {
        "Cox, within": _covers(cox, "treated", 1),
        "R's Cox, within": is_covered_in_r["treated"],
        "Cox, between": _covers(cox, "arm", 1),
        "R's Cox, between": is_covered_in_r["arm"],
        "Fine-Gray, between": _covers(fine_gray, "arm", 1),
        "Frailty model, within": _covers(frailty, "treated", 1),
        "Frailty model, between": _covers(frailty, "arm", 1),
        "Kaplan-Meier": curve["lower"] <= (1 + 0.25 * 0.7**1.5) ** -4 <= curve["upper"],
    }


def inference_on_rows(kind: str, generator: Generator) -> dict[str, Any]:
    data, effect = (designs.independent(generator, kind, ratio) for ratio in (1.0, 2.0))
    competing, weights = designs.with_second_cause(data, generator), data["w"]
    has_entry = kind == "entry times"
    gray = (
        np.nan
        if has_entry
        else pst.gray_test(_outcome(competing), data["treated"], 1, weights=weights).p_value < 0.05
    )
    model = pst.CoxModel().fit(effect[["treated"]], _outcome(effect), sample_weight=effect["w"])
    time = 0.15 if kind in ("rare events", "case-cohort") else 0.5
    curve = (
        pst.cumulative_incidence(_outcome(data), weights=weights).to_frame().query(f"time <= {time}").iloc[-1]
    )
    return {
        "Type I error, log-rank test": pst.logrank_test(
            _outcome(data), data["treated"], weights=weights
        ).p_value
        < 0.05,
        "Type I error, Gray's test": gray,
        "Coverage, Cox hazard ratio": _covers(model.summary().table, "treated", 2),
        # With coarse visits, those who left before one count as at risk at it, which no estimate can undo.
        "Coverage, cumulative incidence": np.nan
        if kind == "heavy ties"
        else curve["lower"] <= -np.expm1(-(time**1.5)) <= curve["upper"],
    }


def weighted_frailty(n_centres: int, generator: Generator) -> dict[str, Any]:
    data = designs.centres(generator, n_centres, 2.0).assign(w=20 * generator.lognormal(0, 0.7, 600))
    model = pst.GammaFrailtyCox().fit_formula("Surv(time, status) ~ treated + arm + frailty(id)", data, "w")
    return {
        "Coverage, within": _covers(model.summary().table, "treated", 2),
        "Coverage, between": _covers(model.summary().table, "arm", 1),
        "Estimated variance (% of the truth)": model.frailty_variance_ / 0.25,
    }


def forest_in_centres(n_centres: int, generator: Generator) -> dict[str, Any]:
    found = {}
    for name, ratio in (("no effect", 1.0), ("with the effect", 3.0)):
        data = designs.centres(generator, n_centres, ratio)
        forest = pst.CompetingRisksForest(100, n_jobs=1, random_state=generator).fit_formula(
            designs.CENTRES, data
        )
        found[f"Out-of-bag concordance, {name}"] = forest.oob_scores()["concordance"].iloc[0]
    new = designs.centres(generator, 200, 3.0, n_rows=4000)
    return found | {
        "Concordance in new centres, with the effect": forest.score(new, _outcome(new)),
        "Treatment ranked first": forest.importance().index[0] == "treated",
    }


def recurrent_events(generator: Generator) -> dict[str, Any]:
    data, formula = designs.recurrences(generator), "Surv(start, time, status) ~ x1 + x2 + x3 + cluster(id)"
    mean, free = (
        estimate(_outcome(data), cluster=data["id"]).to_frame().query("time <= 1").iloc[-1]
        for estimate in (pst.mean_cumulative, pst.kaplan_meier)
    )
    return {
        _NO_SPLIT: not _splits(pst.ClusteredSurvivalTree(), formula, data, generator),
        "Coverage, mean number of events": mean["lower"] <= 1 <= mean["upper"],
        "Coverage, probability of no event": free["lower"] <= 2.4 ** (-1 / 1.4) <= free["upper"],
    }


def along_paths(generator: Generator) -> dict[str, Any]:
    # Judging only those who outlive their paths would pick the mild ones.
    data, new = designs.visits(generator), designs.visits(generator, can_die=False)
    truth, found = new[new["time"] == 6].set_index("id")["truth"], {}
    models = {
        "Cox model": pst.CoxModel(),
        "Tree": pst.ClusteredSurvivalTree(n_jobs=1, random_state=generator),
        "Forest": pst.CompetingRisksForest(100, n_jobs=1, random_state=generator),
    }
    for name, model in models.items():
        model.fit_formula("Surv(start, time, status) ~ marker + cluster(id)", data)
        error = model.predict_path(new, [6]).set_index("subject")["survival"] - truth
        found |= {f"{name}, bias": error.mean(), f"{name}, absolute error": error.abs().mean()}
    return found


def _in_centres(run: Callable[..., dict[str, Any]], *numbers: int) -> list[Row]:
    return [
        ({"Centres": number, "Sizes": "Unequal" if unequal else "Equal"}, partial(run, number, unequal))
        for unequal in (False, True)
        for number in numbers
    ]


def _by_kind(run: Callable[..., dict[str, Any]]) -> list[Row]:
    return [({"Design": kind.capitalize()}, partial(run, kind)) for kind in _KINDS]


def _small_group(design: tuple[int, int, float]) -> Row:
    n_rows, cluster_size, share = design
    names: dict[str, object] = {
        "Size of the group": n_rows,
        "Size of a cluster": cluster_size,
        "Events (%)": 100 * share,
    }
    return names, partial(small_group_tests, design)


_ROBUST, _COMPETING = pst.ClusteredSurvivalTree("robust_logrank"), pst.CompetingRisksTree(cause=1)
# Each: the number of runs, and the rows.
TABLES: dict[str, tuple[int, list[Row]]] = {
    "trees": (200, _in_centres(partial(tree_in_centres, pst.ClusteredSurvivalTree()), 4, 8, 18, 40)),
    "robust-trees": (
        200,
        [({"Centres": n}, partial(tree_in_centres, _ROBUST, n, False)) for n in (8, 18, 40, 60, 150)],
    ),
    "competing-trees": (
        100,
        [({"Centres": n}, partial(tree_in_centres, _COMPETING, n, False)) for n in (4, 18, 40)],
    ),
    "tests": (1000, _in_centres(tests_in_centres, 4, 8, 18, 40)),
    "small-groups": (2000, [_small_group(design) for design in _SMALL_GROUPS]),
    "limits": (1000, _in_centres(limits_in_centres, 4, 8, 18, 40)),
    "frailty": (400, [({"Centres": n}, partial(weighted_frailty, n)) for n in (12, 100)]),
    "rows": (1000, _by_kind(inference_on_rows)),
    "trees-on-rows": (100, _by_kind(tree_on_rows)),
    "forests": (40, [({"Centres": n}, partial(forest_in_centres, n)) for n in (3, 8, 18)]),
    "recurrences": (200, [({"Subjects": 150}, recurrent_events)]),
    "paths": (20, [({"Subjects": 400}, along_paths)]),
}


@click.command(help=__doc__)
@click.option("--table", "names", multiple=True, default=list(TABLES), type=click.Choice(list(TABLES)))
@study_options
def main(names: tuple[str, ...], seed: int, quick: bool, jobs: int) -> None:
    for name in names:
        runs, rows = TABLES[name]
        runs, table = QUICK_RUNS if quick else runs, []
        for labels, run in rows[: 1 if quick else None]:
            found = pd.DataFrame(replicate(run, runs, seed, jobs))
            table.append(labels | {column: percent(values) for column, values in found.items()})
        print_table(f"{name}: percentages over {runs} replicates", table)


if __name__ == "__main__":
    main()

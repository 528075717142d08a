"""Groups in R: their figures on new rows, their export and their audit."""

from dataclasses import replace

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.against_r.fresh import value_of
from tests.samples import awkward_data
from validation.group_optimism import cohort

pytestmark = pytest.mark.r


@pytest.mark.parametrize("known", ["", "+ adjust(x4) + offset(x5)"])
def test_risks_and_hazard_ratios_are_those_of_survfit_and_coxph(known):
    data, new = (cohort(np.random.default_rng(seed), 1200, 4, 1.5) for seed in (0, 1))
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=2)
    groups = tree.fit_formula(f"Surv(time, status) ~ x0 + x1 + x2 {known} + cluster(id)", data).amalgamate(
        n_groups=3
    )
    result, terms = pst.assess(groups, new, [0.5, 1]), known.replace("adjust", "")
    in_r = run_r(
        f"""
        at <- summary(survfit(Surv(time, status) ~ g, d, cluster = id, conf.type = "log-log"), times = c(0.5, 1))
        ratios <- function(fit, k) summary(fit)$conf.int[k, c(1, 3, 4), drop = FALSE]
        trend <- coxph(Surv(time, status) ~ g {terms}, d, cluster = id)
        list(risks = 1 - cbind(at$surv, at$upper, at$lower), trend = c(ratios(trend, 1), coef(summary(trend))[1, 6]),
             ratios = ratios(coxph(Surv(time, status) ~ factor(g) {terms}, d, cluster = id), 1:2))
        """,
        d=new.assign(g=groups.predict(new)),
    )
    table = result.groups.sort_values(["group", "time"])
    np.testing.assert_allclose(table[["risk", "risk_lower", "risk_upper"]], in_r["risks"], rtol=1e-8)
    ratios = table.drop_duplicates("group").filter(like="hazard_ratio")[1:]
    np.testing.assert_allclose(ratios, in_r["ratios"], rtol=1e-6)
    np.testing.assert_allclose(result.trend.iloc[0, 2:].astype(float), in_r["trend"], rtol=1e-5)


CASES = {
    "clusters": (pst.ClusteredSurvivalTree, {}, "Surv(time, status > 0) ~ smooth + gappy + colour + cluster(id)", None),
    "adjusted": (pst.ClusteredSurvivalTree, {}, "Surv(time, status > 0) ~ gappy + colour + adjust(smooth) + strata(stratum)", "whole"),
    "late entry": (pst.ClusteredSurvivalTree, {}, "Surv(start, stop, status > 0) ~ smooth + colour + cluster(id)", "fraction"),
    "competing": (pst.CompetingRisksTree, {"cause": 1}, "Surv(time, status) ~ smooth + gappy + colour", None),
    "competing clusters": (pst.CompetingRisksTree, {"cause": 2}, "Surv(time, status) ~ smooth + gappy + cluster(id)", None),
}  # fmt: skip


def groups_of(case, data):
    kind, settings, formula, weights = CASES[case]
    tree = kind(selection="none", max_depth=2, min_samples_leaf=60, random_state=1, **settings)
    return tree.fit_formula(formula, data, weights).amalgamate(n_groups=3)


@pytest.mark.parametrize("case", CASES)
def test_groups_and_their_assessments_pass_the_audit(case):
    data, new = awkward_data(1, 420, 2), awkward_data(2, 420, 2)
    groups = groups_of(case, data)
    crossed = pst.cross_assess(groups, None, data, 3, n_folds=3, n_repeats=2, random_state=1)
    for subject, rows in (
        (groups, data),
        (pst.assess(groups, new, 3), new),
        (pst.assess(groups, times=3), data),
        (crossed, data),
    ):
        report = pst.validate(subject, rows, budget=60)
        assert report.passed, str(report)
        assert report.table["check"].str.contains("Group 3").any()


def test_the_audit_fails_groups_whose_leaves_or_figures_were_changed():
    data = awkward_data(1, 420, 2)
    groups = groups_of("clusters", data)
    result = pst.assess(groups, times=3)
    result.groups.loc[1, "hazard_ratio_upper"] *= 1.001
    assert pst.validate(result, data).table.query("status == 'failed'")["check"].tolist() == [
        "Hazard ratios: limits"
    ]
    tree = groups.model_.tree
    swapped = tree.grouping._replace(of_node=np.array([0, 2, 1, 3])[tree.grouping.of_node])
    groups.model_ = replace(groups.model_, tree=replace(tree, grouping=swapped))
    assert pst.validate(groups, data, budget=20).verdict == "FAILED"


def test_exported_groups_give_the_same_groups_and_risks(tmp_path):
    data = awkward_data(1, 420, 2)
    groups = groups_of("clusters", data)
    pst.r.write_rds(groups, tmp_path / "groups.rds")
    data.to_csv(tmp_path / "rows.csv")
    code = """
        groups <- readRDS("groups.rds")
        curves <- eval(parse(text = groups$info$predict.source))
        rows <- read.csv("rows.csv", na.strings = "")
        list(curves(groups, rows, type = "group"), curves(groups, rows, c(2, 5)))
    """
    (group, survival), _ = value_of(code, tmp_path)
    np.testing.assert_array_equal(group, groups.predict(data))
    np.testing.assert_allclose(1 - np.asarray(survival), groups.predict_risk(data, [2, 5]), atol=1e-12)

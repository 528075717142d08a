"""The tree of who benefits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.r.session import run_r
from tests.against_r.fresh import value_of
from tests.samples import awkward_data
from validation.treatment_trees import Design, trial

TRIAL = "Surv(time, status) ~ treatment(arm) + marker + x0 + x1"
MARKER = Design((0.4, 2.5))


def fitted(design=MARKER, formula=TRIAL, n_rows=600, **settings):
    data = trial(np.random.default_rng(0), design, n_rows)
    return data, pst.TreatmentTree(random_state=1, **settings).fit_formula(formula, data)


def test_it_finds_who_benefits_and_not_who_is_at_risk():
    _, tree = fitted()
    assert tree.nodes_["feature"].dropna().tolist() == ["marker"]
    assert abs(tree.nodes_["threshold"][0]) < 0.15
    effects = tree.effects()
    assert ((effects["lower"] < [0.4, 2.5]) & (effects["upper"] > [0.4, 2.5])).all()
    assert np.sign(tree.predict_benefit(pd.DataFrame({"marker": [-1, 1]}), 1)).ravel().tolist() == [1, -1]
    assert fitted(Design((0.5, 0.5), prognostic=1.0))[1].n_leaves_ == 1


def test_the_limits_of_leaves_that_noise_chose_are_wider_but_not_on_new_rows(tmp_path):
    noise = Design((0.5, 0.5))
    data, tree = fitted(noise, selection="none", max_depth=2)
    assert tree.widening_ > 1.4 > fitted()[1].widening_
    new = trial(np.random.default_rng(1), noise, 4000)
    for rows, factor in ((None, tree.widening_), (data[::-1], tree.widening_), (new, 1)):
        table = tree.effects(rows)
        widths = np.log(table["upper"] / table["lower"]) / table["std_error"]
        np.testing.assert_allclose(widths, 2 * 1.959964 * factor, rtol=1e-6)
    with pytest.raises(pst.InputError, match="rows were in the fit"):
        tree.effects(data[:300])
    tree.save(tmp_path / "tree.pst")
    with pytest.warns(pst.PysurvtreeWarning, match="cannot tell whether some of these were among them"):
        pst.load(tmp_path / "tree.pst").effects(data[:300])
    with pytest.raises(pst.InputError, match="is not one of '0', '1', in 4,000 rows"):
        tree.effects(new.assign(arm=new["arm"] + 2))
    with pytest.raises(pst.InputError, match="past the end of follow-up"):
        tree.predict_benefit(new, 365)


def test_the_control_arm_only_turns_the_effects_over():
    data, tree = fitted()
    named = data.assign(arm=data["arm"].map({0: "placebo", 1: "drug"}))
    by_choice, by_name = (pst.TreatmentTree(control=control, random_state=1) for control in ("drug", None))
    for other, power in ((by_choice, -1), (by_name, 1)):
        other.fit_formula(TRIAL, named)
        assert other.rules() == tree.rules()
        np.testing.assert_allclose(other.predict(data[["marker"]]) ** power, tree.predict(data))
    assert "arm = drug against placebo" in str(by_name)
    risks = [by_name.predict_risk(named, 1, treatment=arm) for arm in ("placebo", "drug")]
    np.testing.assert_array_equal(by_name.predict_risk(named, 1), np.where(data[["arm"]], *risks[::-1]))


def test_fit_takes_the_treatment_as_a_column():
    data, tree = fitted()
    X, y = data[["arm", "marker", "x0", "x1"]], pst.Surv(data["time"], data["status"])
    pd.testing.assert_frame_equal(
        pst.TreatmentTree(treatment="arm", random_state=1).fit(X, y).nodes_, tree.nodes_
    )


@pytest.mark.parametrize(
    ("design", "criterion"),
    [
        (Design((1, 1), cluster_size=4), "robust_interaction"),
        (Design((1, 1), cluster_size=60), "stratified_interaction"),
        (Design((1, 1), cluster_size=15, by_cluster=True), "robust_interaction"),
    ],
)
def test_the_criterion_suits_how_the_treatment_was_assigned(design, criterion):
    assert (
        fitted(design, f"{TRIAL} + cluster(id)", n_resamples=2, cut_digits=1, max_leaves=1)[1].criterion_
        == criterion
    )


@pytest.mark.r
def test_the_statistic_is_near_the_wald_test_and_the_effects_equal_coxph_s():
    design = Design((0.7, 1.3), 0.5, cluster_size=4, is_binary=True)
    data, tree = fitted(
        design, "Surv(time, status) ~ treatment(arm) + marker + cluster(id)", 4000, selection="none"
    )
    in_r = run_r(
        """
        both <- coxph(Surv(time, status) ~ arm + arm:I(marker > 0) + strata(marker), d, cluster = id)
        leaves <- lapply(split(d, d$marker), function(own) coxph(Surv(time, status) ~ arm, own, cluster = id))
        curves <- survfit(Surv(time, status) ~ arm, subset(d, marker < 0), cluster = id, influence = TRUE)
        influence <- lapply(1:2, function(k) curves$influence.surv[[k]][, findInterval(1, curves[k]$time)])
        totals <- tapply(c(influence[[2]], -influence[[1]]), names(c(influence[[2]], influence[[1]])), sum)
        list(wald = coef(both)[[2]]^2 / both$var[2, 2], coef = sapply(leaves, coef), var = sapply(leaves, vcov),
             benefit = diff(summary(curves, times = 1)$surv), error = sqrt(sum(totals^2)))
        """,
        d=data,
    )
    assert tree.nodes_["statistic"][0] == pytest.approx(in_r["wald"], rel=0.1)
    table = tree.effects(times=1)
    np.testing.assert_allclose(np.log(table["hazard_ratio"]), in_r["coef"], rtol=1e-7)
    np.testing.assert_allclose(table["std_error"] ** 2, in_r["var"], rtol=1e-7)
    margin = 1.959964 * tree.widening_ * in_r["error"]
    assert [table["benefit"][0], table["benefit_upper"][0]] == pytest.approx(
        [in_r["benefit"], in_r["benefit"] + margin]
    )


@pytest.mark.r
@pytest.mark.parametrize(
    ("settings", "outcome", "others", "weights"),
    [
        ({"cause": 2}, "time, status", "", None),
        (
            {"cause": 1, "ties": "breslow", "control": "two"},
            "time, status",
            "+ adjust(shared) + cluster(id)",
            "whole",
        ),
        (
            {"cut_digits": 1},
            "start, stop, status > 0",
            "+ strata(grade) + offset(shared / 9) + cluster(id)",
            "fraction",
        ),
        ({"selection": "test_sample", "n_resamples": None}, "time, status > 0", "+ cluster(centre)", None),
        ({}, "time, status > 0", "+ adjust(ns(whole, 2)) + cluster(centre)", None),
    ],
)
def test_whole_trees_pass_the_audit(settings, outcome, others, weights):
    data = awkward_data(3, 600, 2).assign(centre=lambda d: d["id"] % 14)
    tree = pst.TreatmentTree(**{"n_resamples": 2, "max_depth": 2, "random_state": 1} | settings)
    tree.fit_formula(f"Surv({outcome}) ~ treatment(stratum) + smooth + gappy + site {others}", data, weights)
    tree = tree.prune(int(tree.pruning_path_["n_leaves"][0]))
    report = pst.validate(tree, data, budget=150)
    assert tree.n_leaves_ > 2
    assert report.passed, str(report)
    tree.model_ = replace(tree.model_, effects=tree.model_.effects * 1.001)
    assert "Node 2: hazard ratio" in set(
        pst.validate(tree, data, budget=4).table.query("status == 'failed'")["check"]
    )


@pytest.mark.r
def test_the_commands_and_the_export_give_the_same_effects_and_curves(tmp_path):
    data, tree = fitted()
    rows, saved, out = (str(tmp_path / name) for name in ("rows.csv", "tree.pst", "out.csv"))
    data.to_csv(rows, index=False)
    assert run(["tree", rows, TRIAL, "--save", saved, "--report", str(tmp_path / "page.html")]) == 0
    assert run(["predict", saved, rows, "--times=1", "--output", out]) == 0
    np.testing.assert_allclose(pd.read_csv(out)[["benefit_at_1"]], tree.predict_benefit(data, 1))
    assert run(["export", saved, str(tmp_path / "tree.rds")]) == 0
    code = """
        tree <- readRDS("tree.rds")
        curves <- eval(parse(text = tree$info$predict.source))
        rows <- read.csv("rows.csv")
        eval(parse(text = tree$info$plot.source))(tree)
        list(curves(tree, rows, type = "hazard.ratio"), curves(tree, rows, 1))
    """
    (ratios, survival), _ = value_of(code, tmp_path)
    np.testing.assert_allclose(ratios, tree.predict(data))
    np.testing.assert_allclose(1 - np.asarray(survival), tree.predict_risk(data, 1))


@pytest.mark.parametrize(
    ("settings", "right", "message"),
    [
        ({}, "stratum + smooth", "Name the treatment"),
        ({}, "treatment(grade) + smooth", "must have two arms"),
        ({}, "treatment(gappy) + smooth", "rows lack 'gappy'"),
        ({}, "treatment(stratum) * smooth", "cannot be part of an interaction"),
        ({}, "treatment(stratum) + treatment(grade) + smooth", "more than one treatment"),
        ({}, "treatment(stratum)", "no predictors to split on"),
        ({}, "treatment(stratum) + smooth + strata(stratum)", "effect cannot be estimated"),
        ({"control": "three"}, "treatment(stratum) + smooth", "one of the arms"),
        ({"treatment": "stratum"}, "stratum + smooth", r"write treatment\(arm\)"),
    ],
)
@pytest.mark.filterwarnings("ignore:The tree did not split")
def test_refusals(settings, right, message):
    with pytest.raises(pst.InputError, match=message):
        pst.TreatmentTree(**settings).fit_formula(f"Surv(time, status) ~ {right}", awkward_data(1, 200))

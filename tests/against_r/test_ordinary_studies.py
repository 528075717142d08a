"""Few clusters, small groups and start-stop rows against R, and through the audit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.against_r.fresh import value_of
from tests.samples import root_statistic
from validation import designs

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore:The predictors change in time")]
INFECTIONS = "Surv(tstart, tstop, status) ~ treat + age"
VISITS = "Surv(start, time, status) ~ marker | id"


def assert_passes(thing, data, *expected_checks):
    report = pst.validate(thing, data, budget=200)
    assert report.passed, str(report)
    for text in expected_checks:
        assert report.table["check"].str.contains(text).any(), text


def data_of_r(name, package, tmp_path):
    run_r(
        f"data({name if package != 'survival' else 'cancer'}, package = '{package}', envir = environment()); write.csv({name}, path, row.names = FALSE)",
        path=[str(tmp_path / "data.csv")],
    )
    return pd.read_csv(tmp_path / "data.csv")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("column", ["treated", "arm"])
def test_frailty_score_is_the_score_test_of_coxph(ties, column):
    data = designs.centres(np.random.default_rng(0), 8, 1.6).round({"time": 1})
    code = f"""
        at <- function(theta) coxph(Surv(time, status) ~ frailty(id, sparse = FALSE, theta = theta), d,
                                    ties = "{ties}", control = coxph.control(eps = 1e-11, iter.max = 200))
        # coxph's own search for theta stops after four digits.
        theta <- optimize(function(theta) -at(theta)$history[[1]]$c.loglik, c(0.01, 2), tol = 1e-9)$minimum
        null <- at(theta)
        x <- cbind(d${column}, outer(d$id, 0:7, "=="))
        held <- suppressWarnings(coxph(Surv(time, status) ~ x, d, ties = "{ties}", init = c(0, coef(null)), iter.max = 0))
        held$coefficients <- c(0, coef(null))
        parts <- coxph.detail(held)
        information <- rowSums(parts$imat, dims = 2) + diag(c(0, exp(coef(null)) / theta))
        sum(parts$score[, 1])^2 * solve(information)[1, 1]
    """
    found = root_statistic(f"Surv(time, status) ~ {column} | id", data, criterion="frailty_score", ties=ties)
    assert found == pytest.approx(run_r(code, d=data), rel=1e-5)


def test_the_lung_trial_splits_and_passes_its_audit(tmp_path):
    data = data_of_r("lung", "survival", tmp_path).dropna(subset="inst")
    formula = "Surv(time, status) ~ age + sex + ph.ecog + ph.karno + wt.loss + cluster(inst)"
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(formula, data)
    assert tree.n_leaves_ > 1
    assert_passes(tree, data, "corrected")
    tree.nodes_.loc[0, "statistic"] *= 1.0001
    assert not pst.validate(tree, data, budget=20).passed


def test_the_tail_does_not_decide_the_concordance_on_follic(tmp_path):
    data = data_of_r("follic", "randomForestSRC", tmp_path)
    forest = pst.CompetingRisksForest(random_state=1).fit_formula("Surv(time, status) ~ .", data)
    assert 10 <= forest.horizon_ <= 15
    assert forest.oob_scores()["concordance"][2] == pytest.approx(0.71, abs=0.02)
    assert forest.importance()[2].idxmax() == "age"


@pytest.mark.parametrize("weights", [None, "weight"])
def test_mean_cumulative_is_the_cumulative_hazard_of_survfit(weights):
    data = pst.datasets.load("cgd").drop(columns="random")
    y = pst.Surv(data["tstop"], data["status"], entry=data["tstart"])
    arguments = {"y": y, "group": data["treat"], "cluster": data["id"], "weights": data.get(weights)}
    found = pst.mean_cumulative(**arguments)
    # With groups and `id` in the place of `cluster`, survival 3.8-12 loses 20 of the 76 events.
    code = f"""
        f <- survfit(Surv(tstart, tstop, status) ~ treat, d, cluster = id{", weights = weight" * bool(weights)}, robust = TRUE)
        cbind(f$cumhaz, f$std.chaz)[f$n.event > 0, ]
    """
    assert_allclose(found.to_frame()[["estimate", "std_error"]], run_r(code, d=data), rtol=1e-9)
    assert_passes(found, arguments)


@pytest.mark.parametrize("weights", [None, "whole", "fraction"])
@pytest.mark.parametrize("n_centres", [4, 60])
def test_audits_of_curves_and_tests_in_centres(n_centres, weights):
    generator = np.random.default_rng(0)
    data = designs.with_second_cause(designs.centres(generator, n_centres, 2.0, n_rows=240), generator)
    data = data.assign(whole=1 + data["score"] % 3, fraction=1.5 + data["score"])
    shared = {"group": data["treated"], "cluster": data["id"], "weights": data.get(weights)}
    single, causes = (
        {"y": pst.Surv(data["time"], status)} | shared for status in (data["status"] == 1, data["status"])
    )
    for function, arguments in (
        (pst.kaplan_meier, single),
        (pst.logrank_test, single),
        (pst.cumulative_incidence, causes),
        (pst.nelson_aalen, causes),
    ):
        assert_passes(function(**arguments), arguments)
    for cause in (1, [1, 2]) if weights != "fraction" else ():
        assert_passes(pst.gray_test(**causes, cause=cause), causes, "Uncorrected statistic", "P-value")


@pytest.mark.parametrize("cluster", [None, "id"])
def test_audits_of_tests_with_small_groups(cluster):
    data = designs.small_group(np.random.default_rng(0), 140, 2, 0.05)
    data.loc[:139, ["time", "status"]] = data["time"].max(), 0
    data.loc[[140, 142, 144], ["time", "status"]] = 0.02, 1
    three = pd.Series(np.searchsorted([140, 146], data.index, side="right"))
    outcome = {"y": pst.Surv(data["time"], data["status"]), "cluster": data.get(cluster)}
    for test_of in (pst.logrank_test, pst.gray_test):
        corrections = []
        for group in (three == 0, three == 1, three):
            test = test_of(**outcome, group=group)
            assert_passes(test, outcome | {"group": group})
            corrections.append("expected events" in test.correction)
        assert any(corrections)


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (pst.CoxModel(cause=1), None),
        (pst.CoxModel(cause=1), "w"),
        (pst.FineGray(1), "w"),
        (pst.FineGray(1, time_varying={"treated": np.sqrt}), None),
        (pst.CompetingRisksTree(cause=1, selection="none", max_depth=2), None),
        (pst.CompetingRisksTree("gray", cause=[1, 2], selection="none", max_depth=1), None),
        (pst.CompetingRisksForest(10, random_state=0), None),
    ],
    ids=repr,
)
def test_audits_of_models_in_five_centres(model, weights):
    generator = np.random.default_rng(1)
    data = designs.with_second_cause(designs.centres(generator, 5, 2.5, unequal=True, n_rows=200), generator)
    data = data.assign(w=1.5 + data["score"]).round({"time": 2})
    model.fit_formula("Surv(time, status) ~ treated + arm + score | id", data, weights)
    assert_passes(model, data, *["Adjusted errors"] * hasattr(model, "coef_"))


@pytest.mark.parametrize(("n_centres", "weights"), [(6, None), (6, "w"), (60, "w")])
@pytest.mark.parametrize("frailty", ["present", "absent"])
@pytest.mark.parametrize("model", [pst.GammaFrailtyCox(), pst.ExponentialFrailty()], ids=repr)
def test_adjusted_errors_of_frailty_models_pass_their_audit(model, frailty, n_centres, weights):
    generator = np.random.default_rng(0)
    data = designs.centres(generator, n_centres, 2.0, 4.0, n_rows=300).round({"time": 2})
    if frailty == "absent":
        data["id"] = np.argsort(np.argsort(data["time"])) % n_centres
    data["w"] = generator.uniform(1, 3, 300)
    model.fit_formula("Surv(time, status) ~ treated + size + strata(score > 4) | id", data, weights)
    assert (model.frailty_variance_ > 0) == (frailty == "present")
    assert_passes(model, data, "Adjusted errors")


def start_stop_cases():
    cgd, visits = (
        pst.datasets.load("cgd"),
        designs.visits(np.random.default_rng(0), 120).round({"start": 3, "time": 3}),
    )
    visits = visits[visits["start"] < visits["time"]].assign(w=lambda rows: 1.5 + rows["id"] % 4)
    return {
        "recurrences": (f"{INFECTIONS} | id", cgd, None),
        "by centre": (f"{INFECTIONS} | center", cgd, None),
        "earlier events": (f"{INFECTIONS} + enum | id", cgd, None),
        "later events alone": ("Surv(tstart, tstop, status) ~ I(enum > 1) | id", cgd, None),
        "visits": (VISITS, visits, "w"),
    }


@pytest.mark.parametrize("name", list(start_stop_cases()))
@pytest.mark.parametrize("kind", ["tree", "forest"])
def test_start_stop_models_pass_their_audit_and_predict_alike_in_r(kind, name, tmp_path):
    formula, data, weights = start_stop_cases()[name]
    model = (
        pst.ClusteredSurvivalTree("robust_logrank", selection="none", max_depth=2)
        if kind == "tree"
        else pst.CompetingRisksForest(8, random_state=0)
    )
    assert_passes(model.fit_formula(formula, data, weights), data)
    rows, times = data[::15], [1.5, 4] if name == "visits" else [100, 300]
    pst.r.write_rds(model, tmp_path / "fit.rds", rows=kind == "forest")
    pst.r.write_rds(rows, tmp_path / "rows.rds")
    start = (
        f"library(survival); fit <- readRDS('fit.rds'); rows <- readRDS('rows.rds'); at <- c{tuple(times)}\n"
    )
    if kind == "tree":
        code = "library(partykit); plot(fit); unname(t(sapply(predict(fit, rows, type = 'prob'), function(curve) summary(curve, at, extend = TRUE)$surv)))"
        assert_allclose(value_of(start + code, tmp_path)[0], model.predict_survival(rows, times), rtol=1e-8)
    else:
        code = "f <- eval(parse(text = fit$predict.source)); cbind(1 - f(fit, rows, at)[, , 1], f(fit, rows, at, 'chf')[, , 1])"
        expected = np.hstack(
            [model.predict_survival(rows, times), model.predict_cumulative_hazard(rows, times)[:, 0]]
        )
        assert_allclose(value_of(start + code, tmp_path)[0], expected, rtol=1e-8)


@pytest.mark.parametrize("drift", [5, 40])
def test_a_predictor_that_drifts_with_overlapping_rows_equals_coxph(drift):
    """R gets each event time as a stratum of its own, in which the predictor is centred."""
    generator = np.random.default_rng(0)
    start, x = generator.uniform(0, 40, 400), generator.normal(size=400)
    data = pd.DataFrame({"start": start, "x": x + drift * start, "status": 1, "id": range(400)})
    data["time"] = start + np.minimum(generator.exponential(np.exp(-x)), 2)
    code = """
        long <- do.call(rbind, lapply(d$time, function(t) with(d[d$start < t & d$time >= t, ], data.frame(t, e = time == t, x = x - mean(x)))))
        f <- coxph(Surv(t, e) ~ x + strata(t), long, control = coxph.control(eps = 1e-11)); c(coef(f), f$var)
    """
    model = pst.CoxModel().fit_formula("Surv(start, time, status) ~ x", data.assign(x=-data["x"]))
    assert_allclose([-model.coef_[0], model.covariance_[0, 0]], run_r(code, d=data), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (pst.CoxModel(), f"{INFECTIONS} | id"),
        (pst.CoxModel(), f"{INFECTIONS} + strata(sex) | id"),
        (pst.CoxModel(), "Surv(tstart, tstop, status) ~ I(center == 'NIH') | center"),
        (pst.GammaFrailtyCox(), f"{INFECTIONS} | center"),
        (pst.ExponentialFrailty(), f"{INFECTIONS} | center"),
        (pst.FineGray(), "Surv(tstop - tstart, status) ~ treat + steroids"),
    ],
    ids=str,
)
def test_audits_of_models_of_infections(model, formula):
    cgd = pst.datasets.load("cgd")
    assert_passes(model.fit_formula(formula, cgd), cgd)

"""Exported objects load in a fresh R, where R's own methods give our results."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.against_r.fresh import value_of
from tests.samples import RETINOPATHY, awkward_data, mgus2

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]

SPLITTERS = "I(smooth * smooth) + log(gappy + 1) + colour + grade + site + factor(shared) + I(smooth > 0) + `odd name`"


@pytest.fixture
def in_r(tmp_path):
    def evaluate(code, rows=False, **things):
        for name, thing in things.items():
            is_forest = isinstance(thing, pst.CompetingRisksForest | pst.CompetingRisksBlend)
            pst.r.write_rds(thing, tmp_path / f"{name}.rds", rows=is_forest or (rows and name == "fit"))
        reading = "".join(f"{name} <- readRDS('{name}.rds')\n" for name in things)
        return value_of(f"library(survival)\n{reading}{code}", tmp_path)

    return evaluate


def with_odd_name(seed, n_rows, n_causes=1):
    data = awkward_data(seed, n_rows, n_causes)
    return data.assign(**{"odd name": data["fraction"]})


@pytest.mark.parametrize(("kind", "rows"), [("right", True), ("counting", False), ("competing", True)])
def test_partykit_routes_every_row_as_we_do(in_r, kind, rows):
    data, new = with_odd_name(1, 700, 1 + (kind == "competing")), with_odd_name(2, 300)
    # Missing values where the fit had none.
    new.loc[::7, ["smooth", "grade", "shared", "odd name"]] = np.nan
    tree = (
        pst.CompetingRisksTree("gray", cause=1)
        if kind == "competing"
        else pst.ClusteredSurvivalTree("logrank")
    )
    outcome = "Surv(start, stop, status)" if kind == "counting" else "Surv(time, status)"
    tree.set_params(selection="none").fit_formula(f"{outcome} ~ {SPLITTERS}", data)
    assert tree.nodes_["feature"].nunique() >= 7
    code = """
        suppressMessages(library(partykit))
        print(fit); plot(fit)
        list(new = unname(predict(fit, new, type = "node")), old = unname(predict(fit, data, type = "node")), rows = nrow(fit$data))
    """
    found, printed = in_r(code, rows, fit=tree, new=new, data=data)
    assert_array_equal(found["new"], tree.apply(new))
    assert_array_equal(found["old"], tree.apply(data))
    assert found["rows"] == len(data) * rows
    assert f"terminal nodes: {tree.n_leaves_}" in " ".join(printed.split())


@pytest.mark.parametrize("max_depth", [0, 2])
def test_a_saved_trees_leaves_have_our_curves_in_r(in_r, retinopathy, tmp_path, max_depth):
    saved, exported = str(tmp_path / "tree.pst"), str(tmp_path / "tree.rds")
    assert run(["tree", "retinopathy", RETINOPATHY, f"--max-depth={max_depth}", "--save", saved]) == 0
    assert run(["export", saved, exported]) == 0
    code = """
        suppressMessages(library(partykit))
        tree <- readRDS("tree.rds"); print(tree); plot(tree); eval(parse(text = tree$info$plot.source))(tree)
        unname(t(sapply(predict(tree, data, type = "prob"), function(curve) summary(curve, c(10, 40))$surv)))
    """
    assert_allclose(in_r(code, data=retinopathy)[0], pst.load(saved).predict_survival(retinopathy, [10, 40]))


def test_curves_and_tests_equal_rs_own(in_r, retinopathy):
    y, competing = pst.Surv(retinopathy["futime"], retinopathy["status"]), mgus2()
    code = """
        library(cmprsk)
        print(weighted); print(km); plot(km); print(incidence); plot(incidence); print(test)
        own <- survfit(Surv(futime, status) ~ type, data, cluster = id)
        fields <- function(fit) summary(fit, c(10, 40))[c("surv", "std.err", "lower", "n.risk")]
        stopifnot(
          all.equal(fields(km), fields(own)), all.equal(c(quantile(km, 0.25)$quantile), c(quantile(own, 0.25)$quantile)),
          all.equal(timepoints(incidence, c(50, 300)), timepoints(with(mgus, cuminc(time, status, sex)), c(50, 300))),
          all.equal(test$statistic[[1]], survdiff(Surv(futime, status) ~ type, data)$chisq)
        )
        class(test)
    """
    found, printed = in_r(
        code,
        data=retinopathy,
        mgus=competing,
        weighted=pst.kaplan_meier(y, weights=retinopathy["risk"]),
        km=pst.kaplan_meier(y, retinopathy["type"], cluster=retinopathy["id"]),
        incidence=pst.cumulative_incidence(
            pst.Surv(competing["time"], competing["status"]), competing["sex"]
        ),
        test=pst.logrank_test(y, retinopathy["type"]),
    )
    assert found == "htest"
    assert "p-value" in printed


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        (pst.CoxModel(), "trt * type + cluster(id)"),
        (pst.CoxModel(), "trt"),
        (pst.GammaFrailtyCox(), "trt + age | id"),
        (pst.ExponentialFrailty(), "trt + age | id"),
    ],
    ids=str,
)
def test_rs_methods_work_on_regressions(in_r, retinopathy, model, terms):
    table = model.fit_formula(f"Surv(futime, status) ~ {terms}", retinopathy).summary().table
    code = """
        print(fit); print(summary(fit))
        list(names = names(coef(fit)), coef = unname(coef(fit)), var = unname(vcov(fit)), limits = unname(exp(confint(fit))),
             p = unname(coef(summary(fit))[, "Pr(>|z|)"]))
    """
    found = in_r(code, fit=model)[0]
    assert list(found["names"]) == model.coef_names_
    for name, ours in {
        "coef": model.coef_,
        "var": model.covariance_,
        "limits": table[["lower", "upper"]],
        "p": table["p_value"],
    }.items():
        assert_allclose(found[name], ours)


def test_cmprsk_summarises_and_predicts_from_fine_gray(in_r):
    data = mgus2()
    code = """
        library(cmprsk)
        print(fit); print(summary(fit))
        own <- with(data, crr(time, status, cbind(age, year = dxyr - 1980), failcode = 2, gtol = 1e-12))
        stopifnot(all.equal(summary(fit)$conf.int, summary(own)$conf.int, 1e-6), all.equal(predict(fit, c(70, 2)), predict(own, c(70, 2)), 1e-6))
        class(fit)
    """
    model = pst.FineGray(2).fit_formula(
        "Surv(time, status) ~ age + year", data.assign(year=data["dxyr"] - 1980)
    )
    assert in_r(code, fit=model, data=data)[0] == "crr"


@pytest.mark.parametrize("n_causes", [1, 3])
def test_plain_r_predicts_from_a_forest(in_r, n_causes):
    data, new = with_odd_name(1, 300, n_causes), with_odd_name(2, 50)
    forest = pst.CompetingRisksForest(20, random_state=0).fit_formula(
        f"Surv(time, status) ~ {SPLITTERS}", data
    )
    code = """
        predict_forest <- eval(parse(text = fit$predict.source))
        list(cif = unname(predict_forest(fit, new, c(0, 2.5, 9))), chf = unname(predict_forest(fit, new, 9, "chf")),
             oob = unname(if (fit$family == "surv") 1 - fit$survival.oob else fit$cif.oob), grid = fit$time.interest)
    """
    found = in_r(code, fit=forest, new=new)[0]
    assert_allclose(found["cif"], forest.predict_cif(new, [0, 2.5, 9]).swapaxes(1, 2), atol=1e-14)
    assert_allclose(found["chf"], forest.predict_cumulative_hazard(new, 9).swapaxes(1, 2))
    assert_allclose(found["oob"], forest.oob_cif(found["grid"]).swapaxes(1, 2).squeeze(), atol=1e-14)


def test_tables_keep_missing_values_levels_and_text(in_r):
    table = pd.DataFrame(
        {
            "whole": pd.array([1, None], "Int64"),
            "text": ['é"); stop(1) #', None],
            "grade": pd.Categorical([None, "b"], ["c", "b"], ordered=True),
            "flag": pd.array([None, True], "boolean"),
            "day": [date(2020, 2, 29), None],
            "wait": pd.to_timedelta([36, None], "h"),
            "id": [2**53 + 1, 1],
        }
    )
    code = r"""
        identical(table, data.frame(whole = c(1, NA), text = c("\u00e9\"); stop(1) #", NA), grade = ordered(c(NA, "b"), c("c", "b")), flag = c(NA, TRUE),
                                    day = as.Date(c("2020-02-29", NA)), wait = as.difftime(c(1.5, NA), units = "days"), id = c("9007199254740993", "1")))
    """
    assert in_r(code, table=table)[0]


def test_the_live_object_is_the_files(retinopathy, tmp_path):
    from rpy2 import robjects

    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)
    pst.r.write_rds(tree, tmp_path / "tree.rds")
    assert robjects.r("identical")(pst.r.to_r(tree), robjects.r("readRDS")(str(tmp_path / "tree.rds")))[0]


def test_numbers_are_read_by_their_labels_in_r(in_r, retinopathy):
    data = retinopathy.assign(dose=np.where(retinopathy["risk"] > 9, 1e5, 1e-4))
    formula = "Surv(futime, status) ~ trt + factor(dose)"
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(formula, data)
    forest = pst.CompetingRisksForest(5).fit_formula(formula, data)
    code = """
        suppressMessages(library(partykit)); data$trt <- factor(data$trt)
        list(node = unname(predict(tree, data, type = "node")), risk = c(eval(parse(text = forest$predict.source))(forest, data, 30)))
    """
    found = in_r(code, tree=tree, forest=forest, data=data)[0]
    assert_array_equal(found["node"], tree.apply(data))
    assert_allclose(found["risk"], forest.predict_cif(data, 30).ravel())


def test_leaves_have_the_curves_of_their_strata_and_the_errors_of_their_clusters(in_r, retinopathy):
    """The references are survfit's, on each leaf's rows."""
    cgd = pst.datasets.load("cgd").query("enum == 1")
    settings = {"criterion": "logrank", "selection": "none", "max_depth": 1}
    stratified = pst.ClusteredSurvivalTree(**settings).fit_formula(
        "Surv(tstop, status) ~ treat + strata(inherit, I(propylac > 0))", cgd
    )
    clustered = pst.ClusteredSurvivalTree(**settings).fit_formula(
        "Surv(futime, status) ~ risk | id", retinopathy
    )
    plain = pst.ClusteredSurvivalTree(**settings).fit(
        cgd[["age"]].to_numpy(), pst.Surv(cgd["tstop"], cgd["status"]), strata=cgd["propylac"]
    )
    code = """
        suppressMessages(library(partykit))
        curves <- function(tree, ...) eval(parse(text = tree$info$predict.source))(tree, ...)
        by_cell <- function(d, ...) unsplit(lapply(split(d, list(...), drop = TRUE), function(cell) {
          rep(summary(survfit(Surv(tstop, status) ~ 1, cell), 300, extend = TRUE)$surv, nrow(cell))
        }), list(...), drop = TRUE)
        leaf <- predict(clustered, eyes, type = "node")
        error <- function(...) summary(survfit(Surv(futime, status) ~ 1, eyes[leaf == leaf[1], ], ...), 40)$std.err
        stopifnot(
          all.equal(c(curves(stratified, d, 300)), by_cell(d, d$treat, d$inherit, d$propylac)),
          all.equal(
            c(curves(plain, data.frame(x0 = d$age), 300, strata = d$propylac)),
            by_cell(d, predict(plain, data.frame(x0 = d$age), type = "node"), d$propylac)
          )
        )
        c(
          summary(survfit(Surv(futime, status) ~ 1, eyes[leaf == leaf[1], ], cluster = id), 40)$std.err, error(),
          summary(predict(clustered, eyes[1, ], type = "prob")[[1]], 40)$std.err, curves(clustered, eyes[1, ], 40, std.err = TRUE)$std.err
        )
    """
    things = {"stratified": stratified, "clustered": clustered, "plain": plain, "d": cgd, "eyes": retinopathy}
    robust, naive, *ours = in_r(code, **things)[0]
    assert_allclose(ours, robust)
    assert abs(robust / naive - 1) > 0.05


def test_r_refuses_and_warns_where_python_does(in_r):
    cgd = pst.datasets.load("cgd")
    outcome = "Surv(tstart, tstop, status)"
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=3)
    tree.fit_formula(f"{outcome} ~ treat + log(enum) + strata(sex) | id", cgd)
    forest = pst.CompetingRisksForest(2).fit_formula(f"{outcome} ~ treat + log(enum) | id", cgd)
    causes = pst.CompetingRisksTree("gray", cause="ltx", selection="none", max_depth=1)
    causes.fit_formula("Surv(futime, event) ~ abo", pst.datasets.load("transplant"))
    code = """
        suppressMessages(library(partykit)); print(causes)
        said <- function(rows) c(
          tryCatch(suppressWarnings(eval(parse(text = tree$info$predict.source))(tree, rows, 100)), error = conditionMessage)[1],
          tryCatch(suppressWarnings(eval(parse(text = forest$predict.source))(forest, rows, 100)), error = conditionMessage)[1]
        )
        list(
          level = said(transform(d, treat = "other")), undefined = said(transform(d, enum = -1)),
          infinite = said(transform(d, enum = 0)), column = said(d[names(d) != "treat"]), stratum = said(transform(d, sex = "x"))[1],
          fixed = c(
            tryCatch(eval(parse(text = tree$info$predict.source))(tree, d, 100), warning = conditionMessage),
            tryCatch(eval(parse(text = forest$predict.source))(forest, d, 100), warning = conditionMessage)
          )
        )
    """
    found, printed = in_r(code, tree=tree, forest=forest, causes=causes, d=cgd)
    for word, messages in found.items():
        assert all(word in message for message in messages), messages
    assert 'cause = "ltx"' in printed


@pytest.mark.parametrize(
    "model", [pst.ClusteredSurvivalTree("logrank", selection="none"), pst.CompetingRisksForest(2)], ids=repr
)
def test_a_split_on_rounding_is_refused(retinopathy, tmp_path, model):
    data = retinopathy.assign(x=1 + 1e-15 * retinopathy["trt"])
    with pytest.raises(pst.InputError, match=r"2.718\) parts rows whose values differ only by rounding"):
        pst.r.write_rds(
            model.fit_formula("Surv(futime, status) ~ I(exp(x) - 2.718)", data),
            tmp_path / "fit.rds",
            rows=True,
        )


def test_a_fine_gray_model_whose_baseline_r_cannot_hold_is_refused(tmp_path):
    data = mgus2().eval("far = age + 1e5")
    with pytest.raises(pst.InputError, match="Centre the predictors"):
        pst.r.write_rds(pst.FineGray(2).fit_formula("Surv(time, status) ~ far", data), tmp_path / "fit.rds")


def test_r_does_not_guess_which_spelling_a_number_had(in_r, retinopathy):
    data = retinopathy.assign(
        ward=pd.Categorical(np.where(retinopathy["trt"], "1.1", "1.10")),
        site=np.where(retinopathy["risk"] > 9, "007", "a, b"),
    )
    formulas = {"split": "factor(ward) + strata(site)", "strata": "risk + strata(ward)"}
    trees = {
        name: pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=1).fit_formula(
            f"Surv(futime, status) ~ {terms}", data
        )
        for name, terms in formulas.items()
    }
    code = """
        said <- function(tree, rows) tryCatch(c(eval(parse(text = tree$info$predict.source))(tree, rows, 30)), error = conditionMessage)
        list(
          lapply(list(split, strata), said, d), lapply(list(split, strata), said, transform(d, ward = 1.1)),
          said(split, transform(d, site = 7))
        )
    """
    as_text, as_number, only_spelling = in_r(code, d=data, **trees)[0]
    for tree, found, message in zip(trees.values(), as_text, as_number, strict=True):
        assert_allclose(found, tree.predict_survival(data, 30).ravel())
        assert 'any of the levels "1.1", "1.10"' in message[0]
    assert_allclose(only_spelling, trees["split"].predict_survival(data.assign(site="007"), 30).ravel())


@pytest.mark.parametrize(("outcome", "n_causes"), [("time", 3), ("start, stop", 2), ("time", 1)])
def test_a_blend_and_its_additive_model_predict_in_r(in_r, outcome, n_causes):
    data, new, times = with_odd_name(1, 300, n_causes), with_odd_name(2, 40), [12, 0, 3.5, 99]
    new.loc[::7, ["smooth", "grade", "shared", "odd name"]] = np.nan
    formula = f"Surv({outcome}, status) ~ {SPLITTERS} + cluster(id)"
    blend = pst.CompetingRisksBlend(5, random_state=1).fit_formula(formula, data)
    additive = blend.additive_
    found, _ = in_r(
        """at <- c(12, 0, 3.5, 99); of_additive <- eval(parse(text = additive$predict.source))
        list(blend = eval(parse(text = blend$predict.source))(blend, new, at),
             cif = of_additive(additive, new, at), chf = of_additive(additive, new, at, "chf"))""",
        blend=blend,
        additive=additive,
        new=new,
    )
    expected = {
        "blend": blend.predict_cif(new, times),
        "cif": additive.predict_cif(new, times),
        "chf": additive.predict_cumulative_hazard(new, times),
    }
    for name, values in expected.items():
        assert_allclose(found[name], values.swapaxes(1, 2), rtol=1e-9, atol=1e-13)

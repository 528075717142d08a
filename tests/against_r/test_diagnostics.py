"""Residuals, tests of proportional hazards, comparisons of models and limits of predictions, against R."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]
SETUP = "library(splines); tight <- coxph.control(eps = 1e-11, iter.max = 100)\n"
CASES = {
    "ordinary": ("Surv(stop, status) ~ smooth + grade + ns(shared, 2)", None),
    "missing values": ("Surv(stop, status) ~ smooth * gappy + colour", None),
    "strata and offset": ("Surv(stop, status) ~ smooth + grade + strata(stratum) + offset(shared/9)", None),
    "by stratum": ("Surv(stop, status) ~ shared + smooth:strata(stratum) + strata(stratum)", None),
    "entry": ("Surv(start, stop, status) ~ smooth + grade + strata(stratum)", None),
    "weights": ("Surv(stop, status) ~ smooth + grade", "whole"),
    "clusters": ("Surv(stop, status) ~ smooth + grade + cluster(id)", None),
}


def fitted(case, ties):
    formula, weights = CASES[case]
    data = awkward_data(4, 240)
    data.index = data.index * 2 + 1
    call = f"fit <- coxph({formula}, d, weights = {weights or 'NULL'}, ties = '{ties}', control = tight, model = TRUE)\n"
    return pst.CoxModel(ties).fit_formula(formula, data, weights), data, SETUP + call


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", CASES)
def test_residuals(case, ties):
    model, data, fit = fitted(case, ties)
    kinds = ["martingale", "deviance", "score", "dfbeta", "schoenfeld"]
    expected = run_r(
        fit + "sapply(kinds, function(kind) residuals(fit, kind), simplify = FALSE)", d=data, kinds=kinds
    )
    for kind in kinds:
        np.testing.assert_allclose(model.residuals(kind), expected[kind], rtol=1e-7, atol=1e-9, err_msg=kind)
    used = data.dropna(subset=["gappy", "colour"] * (case == "missing values"))
    assert model.residuals().index.equals(used.index)
    if case in ("ordinary", "entry", "clusters"):
        scaled = run_r(fit + "residuals(fit, 'scaledsch')", d=data)
        np.testing.assert_allclose(model.residuals("scaled_schoenfeld"), scaled, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("transform", ["km", "rank", "identity", "log"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", CASES)
def test_proportionality(case, ties, transform):
    model, data, fit = fitted(case, ties)
    expected = run_r(
        fit
        + f"z <- cox.zph(fit, '{transform}'); list(table = z$table, names = rownames(z$table), y = z$y, x = z$x)",
        d=data,
    )
    test = model.test_proportionality(transform)
    assert test.table.index.tolist() == expected["names"]
    as_in_r = test.table[["statistic", "df", "uncorrected_p_value" if case == "clusters" else "p_value"]]
    np.testing.assert_allclose(as_in_r, expected["table"], rtol=1e-7)
    np.testing.assert_allclose(test.transformed_times, expected["x"], atol=1e-12)
    if case != "weights":  # R scales by the number of events without their weights
        # With entry times, R lists tied events in another order.
        in_r = pd.DataFrame(expected["y"], test.residuals.index)
        np.testing.assert_allclose(
            test.residuals.groupby("time").max(), in_r.groupby("time").max(), rtol=1e-6
        )


def test_the_robust_statistic_is_the_robust_score_test_of_a_trend():
    data = awkward_data(4, 240)
    model = pst.CoxModel().fit_formula("Surv(stop, status) ~ smooth + shared + cluster(id)", data)
    expected = run_r(
        """long <- survSplit(Surv(stop, status) ~ smooth + shared + id, d, cut = unique(d$stop), start = "from")
        fit <- coxph(Surv(from, stop, status) ~ smooth + shared + I(shared * stop), long, cluster = id, init = c(b, 0), iter.max = 0)
        dfbeta <- residuals(fit, "dfbeta", collapse = long$id)[, 3]
        sum(dfbeta)^2 / sum(dfbeta^2)""",
        d=data,
        b=model.coef_,
    )
    assert model.test_proportionality("identity").table["robust_statistic"]["shared"] == pytest.approx(
        expected, rel=1e-7
    )


def test_diagnostics_of_a_frailty_model(retinopathy):
    model = pst.GammaFrailtyCox(theta=0.8).fit_formula(
        "Surv(futime, status) ~ trt + risk + frailty(id)", retinopathy
    )
    expected = run_r(
        """fit <- coxph(Surv(futime, status) ~ trt + risk + frailty(id, theta = 0.8), d, eps = 2e-14, toler.chol = 1e-14, iter.max = 1000)
        list(martingale = residuals(fit), table = cox.zph(fit)$table)""",
        d=retinopathy,
    )
    np.testing.assert_allclose(model.residuals(), expected["martingale"], atol=1e-5)
    np.testing.assert_allclose(
        model.test_proportionality().table["statistic"], expected["table"][:, 0], rtol=1e-4
    )


def test_schoenfeld_residuals_of_fine_gray():
    pbc = pst.datasets.load("pbc")
    residuals = (
        pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + bili", pbc).residuals("schoenfeld")
    )
    expected = run_r(
        "with(d, cmprsk::crr(time, status, cbind(age, bili), failcode = 2, gtol = 1e-13))$res", d=pbc
    )
    assert len(residuals) == (pbc["status"] == 2).sum()
    np.testing.assert_allclose(residuals.groupby("time").sum(), expected, atol=1e-6)


@pytest.mark.parametrize("case", ["ordinary", "missing values", "strata and offset", "entry", "weights"])
def test_terms_in_their_order(case):
    model, data, fit = fitted(case, "efron")
    data = data.loc[model.residuals().index]
    steps = [
        f"update(fit, . ~ . - ({' + '.join(model.test_terms().index[n:])}))"
        for n in range(len(model.test_terms()))
    ]
    logliks = run_r(fit + f"sapply(list({', '.join(steps)}, fit), function(one) tail(one$loglik, 1))", d=data)
    table = pst.anova(model)
    np.testing.assert_allclose(table["log_likelihood"], logliks, rtol=1e-10)
    np.testing.assert_allclose(table["statistic"][1:], 2 * np.diff(logliks), rtol=1e-7)


def test_nested_models():
    pbc, rights = (
        pst.datasets.load("pbc"),
        ["age + bili", "age + ns(bili, 3)", "poly(age, 2) + ns(bili, 3) * sex"],
    )
    formulas = [f"Surv(time, status == 2) ~ {right}" for right in rights]
    fits = ", ".join(f"coxph({formula}, d, control = tight)" for formula in formulas)
    expected = run_r(SETUP + f"as.matrix(anova({fits}))", d=pbc)
    table = pst.anova(*(pst.CoxModel().fit_formula(formula, pbc) for formula in formulas))
    np.testing.assert_allclose(table[["log_likelihood", "statistic", "df", "p_value"]], expected, rtol=1e-7)


def test_nested_models_with_clusters_get_the_wald_test_in_any_basis(retinopathy):
    def fit(right):
        return pst.CoxModel().fit_formula(f"Surv(futime, status) ~ trt + {right} + cluster(id)", retinopathy)

    expected = run_r(
        SETUP
        + """fit <- coxph(Surv(futime, status) ~ trt + age + I(age^2) + I(age^3), d, cluster = id, control = tight)
        sum(coef(fit)[3:4] * solve(fit$var[3:4, 3:4], coef(fit)[3:4]))""",
        d=retinopathy,
    )
    row = pst.anova(fit("age"), fit("bs(age, df = 3)")).iloc[1]
    assert (row["test"], row["df"], row["statistic"]) == ("Wald", 2, pytest.approx(expected, rel=1e-7))


def test_effects_and_tests_of_terms():
    pbc, formula = pst.datasets.load("pbc"), "Surv(time, status == 2) ~ ns(log(bili), 3) + age + bili:sex"
    model = pst.CoxModel().fit_formula(formula, pbc)
    expected = run_r(
        SETUP
        + f"""fit <- coxph({formula}, d, control = tight)
        x <- model.matrix(fit, data.frame(time = 1, status = 2, bili = c(1, 0.5, 4, 20), age = 1, sex = factor("f", levels(d$sex))))
        x <- sweep(x, 2, x[1, ])[-1, ]
        list(log = c(x %*% coef(fit)), se = sqrt(rowSums(x %*% fit$var * x)), wald = sum(coef(fit)[1:3] * solve(fit$var[1:3, 1:3], coef(fit)[1:3])))""",
        d=pbc,
    )
    table = model.effect("bili", [0.5, 4, 20], reference=1, at={"sex": "f"}).table
    np.testing.assert_allclose(table["log_hazard_ratio"], expected["log"], rtol=1e-7)
    np.testing.assert_allclose(
        np.log(table["upper"] / table["hazard_ratio"]), 1.959963985 * expected["se"], rtol=1e-7
    )
    assert model.test_terms()["statistic"].iloc[0] == pytest.approx(expected["wald"], rel=1e-7)


@pytest.mark.parametrize("conf_type", ["log", "log-log", "plain"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", [case for case in CASES if case != "clusters"])
def test_limits_of_survival(case, ties, conf_type):
    model, data, fit = fitted(case, ties)
    new = data.dropna()[:4]
    expected = run_r(
        fit
        + f"""do.call(rbind, lapply(1:4, function(row) with(
            summary(survfit(fit, new[row, ], conf.type = "{conf_type}", conf.int = 0.9), times = c(3, 12.5)),
            cbind(surv, std.err, lower, upper))))""",
        d=data,
        new=new,
    )
    table = model.predict_table(new, [3, 12.5], conf_level=0.9, conf_type=conf_type)
    assert table["row"].tolist() == new.index.repeat(2).tolist()
    np.testing.assert_allclose(table[["estimate", "std_error", "lower", "upper"]], expected, rtol=1e-7)


def competing(tied):
    data = awkward_data(5, 240, n_causes=2)
    jitter = 0 if tied else np.random.default_rng(0).random(len(data))
    return data.assign(stop=data["stop"] + jitter)


@pytest.mark.parametrize("right", ["smooth + shared", "smooth + strata(stratum)"])
@pytest.mark.parametrize(("tied", "ties"), [(False, "efron"), (True, "breslow"), (True, "efron")])
def test_limits_of_incidence_equal_those_of_risk_regression(right, tied, ties):
    data = competing(tied)
    model = pst.CauseSpecificCox(ties, product_limit=True).fit_formula(f"Surv(stop, status) ~ {right}", data)
    expected = run_r(
        SETUP
        + f"""suppressMessages(library(riskRegression)); Hist <- prodlim::Hist; d$stratum <- factor(d$stratum)
        fit <- CSC(Hist(stop, status) ~ {right}, d, ties = "{ties}", eps = 1e-11)
        found <- predict(fit, d[1:4, ], times = c(3, 12.5), cause = 2, se = TRUE)
        with(found, cbind(c(t(absRisk)), c(t(absRisk.se)), c(t(absRisk.lower)), c(t(absRisk.upper))))""",
        d=data,
    )
    table = model.predict_table(data[:4], [3, 12.5]).query("cause == 2")
    # With ties, riskRegression's influences are not survival's dfbeta, and the next test has the reference for errors.
    columns = ["estimate", "std_error", "lower", "upper"][: 1 if tied else 4]
    np.testing.assert_allclose(table[columns], expected[:, : len(columns)], rtol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("outcome", ["Surv(start, stop, status)", "Surv(start, stop, status > 0)"])
def test_robust_errors_are_derivatives_in_the_clusters_weights(outcome, ties):
    data = competing(ties == "breslow")[:150].assign(id=lambda rows: rows["id"] % 12)
    model = pst.CoxModel(ties) if ">" in outcome else pst.CauseSpecificCox(ties)
    formula = f"{outcome} ~ smooth + offset(shared/9) + strata(stratum) + cluster(id)"

    def table(weights):
        return model.fit_formula(formula, data, weights.to_numpy()).predict_table(data[:3], [4, 11])

    def moved(cluster, step):
        return table(data["fraction"] * (1 + step * (data["id"] == cluster)))["estimate"]

    slopes = pd.DataFrame([(moved(cluster, 1e-4) - moved(cluster, -1e-4)) / 2e-4 for cluster in range(12)])
    np.testing.assert_allclose(table(data["fraction"])["std_error"], np.sqrt((slopes**2).sum()), rtol=1e-6)

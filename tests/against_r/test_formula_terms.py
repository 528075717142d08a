"""Splines, polynomials, cuts, scales, offsets and effects by stratum, against R's fits and predictions."""

import io

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.formula.bases import learnt_numbers
from pysurvtree.data.formula.learning import learnt
from pysurvtree.data.formula.syntax import parse
from pysurvtree.r.session import run_r

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]
SETUP = "library(splines); rcs <- rms::rcs; tight <- coxph.control(eps = 1e-11, iter.max = 100)\n"
TERMS = [
    "ns(age, df = 3) + bs(chol, df = 5) + sex",
    "ns(log(bili), knots = c(0, 1), Boundary.knots = c(-0.5, 2.5)) * sex + ns(age, 1)",
    "ns(age, knots = quantile(age, c(0.3, 0.7))) + bs(bili, degree = 1, knots = 2) + ns(pmax(bili - 1.5, 0), 3)",
    "poly(age, 3) + poly(albumin, 2, raw = TRUE) + poly(bili, 1) + scale(chol)",
    "rcs(age, 4) + rcs(log(bili), 3) + rcs(albumin) + rcs(copper, c(20, 70, 200))",
    "cut(bili, c(0, 1.25, 3, Inf)) + cut(age, c(-Inf, seq(40, 60, by = 10), Inf), right = FALSE, ordered_result = TRUE)",
    "cut(bili, c(0.3, 2, 28), c('low', 'high'), include.lowest = TRUE) + scale(age, center = 50, scale = FALSE)",
    "age + offset(log(bili)) + offset(albumin/-2)",
    "age * strata(sex) + log(bili)",
    "age:strata(sex) + strata(sex) + ns(bili, 2):strata(sex)",
    "strata(ascites)/age + factor(edema > 0):strata(ascites)",
]


def pbc():
    return pst.datasets.load("pbc").dropna(subset=["ascites"]).reset_index(drop=True)


@pytest.mark.parametrize("right", TERMS)
def test_fit_and_prediction_of_other_rows(right):
    data, formula = pbc(), f"Surv(time, status == 2) ~ {right}"
    new = data.dropna()[:40].assign(age=lambda rows: rows["age"] * 1.2)
    model = pst.CoxModel().fit_formula(formula, data)
    expected = run_r(
        SETUP
        + f"""fit <- coxph({formula}, d, control = tight, model = TRUE)
        list(coef = coef(fit), names = names(coef(fit)), var = fit$var, loglik = fit$loglik, aic = AIC(fit),
             survival = c(summary(survfit(fit, new), times = 1500)$surv))""",
        d=data,
        new=new,
    )
    assert model.coef_names_ == expected["names"]
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-7)
    np.testing.assert_allclose(model.covariance_, expected["var"], rtol=1e-7, atol=1e-12)
    np.testing.assert_allclose(
        [model.null_log_likelihood_, model.log_likelihood_], expected["loglik"], rtol=1e-9
    )
    assert model.aic_ == pytest.approx(expected["aic"], rel=1e-9)
    np.testing.assert_allclose(model.predict_survival(new, 1500).ravel(), expected["survival"], atol=1e-8)
    assert model.predict(new[:1])[0] == pytest.approx(model.predict(new)[0], rel=1e-12)


@pytest.mark.parametrize("right", TERMS)
def test_saved_with_its_knots(right, tmp_path):
    data = pbc()
    model = pst.FineGray(cause=2).fit_formula(f"Surv(time, status) ~ {right}", data)
    model.save(tmp_path / "model.pst")
    loaded = pst.load(io.BytesIO((tmp_path / "model.pst").read_bytes()))
    np.testing.assert_array_equal(loaded.predict_risk(data[:30], 1500), model.predict_risk(data[:30], 1500))


@pytest.mark.parametrize("term", ["cut(age, 3)", "cut(age, quantile(age, 0:4/4), include.lowest = TRUE)"])
def test_breaks_from_the_data_reach_any_later_row(term):
    data, formula = pbc(), f"Surv(time, status == 2) ~ {term}"
    model = pst.CoxModel().fit_formula(formula, data)
    expected = run_r(f"b <- coef(coxph({formula}, d, eps = 1e-11)); list(b = b, names = names(b))", d=data)
    assert model.coef_names_ == expected["names"]
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"age": [1, 120]})), [0, expected["b"][-1]], rtol=1e-7
    )


def test_a_centre_inside_another_call_is_kept_too():
    data = pbc()
    formula = "Surv(time, status == 2) ~ I(scale(age)^2) + I(bili - mean(bili)):sex + strata(cut(albumin, 2))"
    model = pst.CoxModel().fit_formula(formula, data)
    expected = run_r(f"coef(coxph({formula}, d, eps = 1e-11))", d=data)
    np.testing.assert_allclose(model.coef_, expected, rtol=1e-7)
    np.testing.assert_allclose(
        model.predict_risk(data[:3], 999), model.predict_risk(data, 999)[:3], rtol=1e-12
    )


def test_knots_of_rms_with_ties_and_few_rows():
    rng, n_compared = np.random.default_rng(0), 0
    for _ in range(300):
        x = rng.gamma(2, 5, rng.choice([30, 90, 110, 400])).round(rng.choice([-1, 0, 2]))
        x = x.clip(*np.quantile(x, [rng.choice([0, 0.08, 0.3]), rng.choice([1, 0.9])]))
        n_knots = rng.integers(3, 8)
        try:
            call = learnt(parse(f"rcs(x, {n_knots})"), pd.DataFrame({"x": x}))
        except pst.InputError:
            continue
        code = f"suppressWarnings(Hmisc::rcspline.eval(x, nk = {n_knots}, knots.only = TRUE))"
        np.testing.assert_allclose(learnt_numbers(call)["parms"], run_r(code, x=x), rtol=1e-12)
        n_compared += 1
    assert n_compared > 200


@pytest.mark.parametrize(
    "model",
    [
        pst.GammaFrailtyCox(),
        pst.ExponentialFrailty(),
        pst.FineGray(),
        pst.FineGray(time_varying={"trt": np.log}),
    ],
    ids=repr,
)
def test_an_offset_moves_a_coefficient_and_nothing_else(model, retinopathy):
    def results(right):
        model.fit_formula(f"Surv(futime, status) ~ {right} + cluster(id)", retinopathy)
        return model.coef_, model.covariance_, model.log_likelihood_, model.predict_risk(retinopathy, 30)

    (coef, *plain), (moved, *others) = results("risk + trt"), results("risk + trt + offset(0.3 * risk)")
    np.testing.assert_allclose(coef - moved, 0.3 * np.eye(len(coef))[0], atol=1e-6)
    for one, other in zip(plain, others, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(2 * ns(age, 2))", "must be a whole term"),
        ("strata(ns(age, 2))", "cannot make strata"),
        ("age:offset(bili)", "cannot be part of an interaction"),
        ("ns(age, df = 0)", "df must be a whole number"),
        ("ns(age, df = 1e9)", "df must be a whole number"),
        ("ns(age, 3, knots = 50)", "either df or knots"),
        ("ns(age, knots = 500)", "strictly between"),
        ("ns(sex, 2)", "is a factor"),
        ("bs(age, intercept = TRUE)", "cannot have one"),
        ("poly(ascites, 2)", "at least 3 different values"),
        ("rcs(edema)", "at least 5 different values"),
        ("cut(age, c(30, 50, 60))", "outside the intervals"),
        ("cut(age, quantile(age))", "include.lowest"),
        ("I(chol - mean(chol))", "na.rm = TRUE"),
        ("ns(age, nk = 3)", "wrong arguments"),
    ],
)
def test_refusals(right, message):
    with pytest.raises(pst.InputError, match=message):
        pst.CoxModel().fit_formula(f"Surv(time, status == 2) ~ {right}", pbc())


def test_trees_refuse_a_spline():
    with pytest.raises(pst.InputError, match="Trees"):
        pst.ClusteredSurvivalTree().fit_formula("Surv(time, status == 2) ~ bili + ns(age, 3)", pbc())

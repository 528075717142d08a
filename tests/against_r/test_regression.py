import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data, effective, mgus2

pytestmark = pytest.mark.r

TIGHT = "control = coxph.control(eps = 1e-11, iter.max = 200, outer.max = 100)"
# Each: the data, the outcome, the right side and the weights.
STUDIES = {
    "retinopathy": (lambda: pst.datasets.load("retinopathy"), "futime, status", "trt * type + risk", None),
    "bladder": (lambda: pst.datasets.load("bladder"), "stop, event", "rx + log(number) + strata(enum)", None),
    "cgd": (
        lambda: pst.datasets.load("cgd").drop(columns="random"),
        "tstart, tstop, status",
        "treat + age + hos.cat",
        None,
    ),
    "ties": (lambda: awkward_data(1, 200), "time, status", "smooth + grade", "whole"),
    "unweighted": (lambda: awkward_data(4, 200), "time, status", "smooth + grade + strata(stratum)", None),
    "everything": (
        lambda: awkward_data(2, 200),
        "start, stop, status",
        "smooth + shared + strata(stratum)",
        "fraction",
    ),
}


def study(name):
    load, outcome, right, weights = STUDIES[name]
    data = load()
    *entry, time, status = (data[column] for column in outcome.split(", "))
    return data.assign(
        w=effective(data[weights], status, time, *entry) if weights else 1.0
    ), f"Surv({outcome}) ~ {right}"


def assert_all_close(found, expected, rtol):
    for name, values in found.items():
        np.testing.assert_allclose(
            np.ravel(values), np.ravel(expected[name]), rtol=rtol, atol=1e-12, err_msg=name
        )


@pytest.mark.filterwarnings("ignore:.*[Ee]vents recur")
@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("clustered", [False, True])
def test_cox(name, ties, clustered):
    data, formula = study(name)
    formula += " + cluster(id)" * clustered
    model = pst.CoxModel(ties).fit_formula(formula, data, "w")
    times = np.quantile(model.model_.baseline.time, [0.2, 0.5, 0.9])
    code = f"""
        d$row <- seq_len(nrow(d))
        f <- coxph({formula}, d, weights = w, ties = "{ties}", {TIGHT}, model = TRUE {", id = row" * (name == "everything" and not clustered)})
        # Where events recur, survival is that of the same coefficients on the rows up to each first event.
        first <- {"update(f, data = d[d$enum == 1, ], init = coef(f), control = coxph.control(iter.max = 0))" if name == "cgd" else "f"}
        curves <- function(fit, part) t(sapply(1:4, function(i) summary(survfit(fit, d[i, ], se.fit = FALSE), times = times, extend = TRUE)[[part]]))
        list(names = names(coef(f)), coef = coef(f), var = f$var, naive = if (is.null(f$naive.var)) f$var else f$naive.var,
             loglik = f$loglik, tests = c(2 * diff(f$loglik), f$score, f$rscore, f$wald.test),
             survival = curves(first, "surv"), hazard = curves(f, "cumhaz"),
             limits = exp(confint(f)), concordance = f$concordance["concordance"])
    """
    expected = run_r(code, d=data, times=times)
    assert model.coef_names_ == expected["names"]
    found = {
        "coef": model.coef_,
        "var": model.covariance_,
        "naive": model.naive_covariance_,
        "loglik": [model.null_log_likelihood_, model.log_likelihood_],
        "tests": model.tests_["statistic"],
        "survival": model.predict_survival(data[:4], times),
        "hazard": model.predict_cumulative_hazard(data[:4], times),
        "limits": model.summary().table[["lower", "upper"]],
    }
    assert_all_close(found, expected, 1e-7)


def test_baseline_hazard():
    data, formula = study("bladder")
    code = f"b <- basehaz(coxph({formula}, d, {TIGHT}), centered = FALSE); unique(b$hazard[b$hazard > 0])"
    found = pst.CoxModel().fit_formula(formula, data).baseline_hazard()
    np.testing.assert_allclose(found["cumulative_hazard"], run_r(code, d=data), rtol=1e-7)


def test_incidence_from_cause_specific_fits():
    data = mgus2()
    models = [
        pst.CoxModel("breslow", cause=cause).fit_formula("Surv(time, status) ~ age + sex", data)
        for cause in (1, 2)
    ]
    code = f"""
        f <- coxph(Surv(time, factor(status)) ~ age + sex, d, id = id, ties = "breslow", {TIGHT})
        list(coef = coef(f), incidence = aperm(summary(survfit(f, d[1:5, c("age", "sex")]), times = times)$pstate[, , -1], c(2, 3, 1)))
    """
    times = np.array([1, 60, 300.5])
    found = {
        "coef": [model.coef_ for model in models],
        "incidence": pst.cause_specific_incidence(models, data[:5], times),
    }
    assert_all_close(found, run_r(code, d=data, times=times), 1e-7)


# With weights, R's sparse variance is faulty (see the test after this), and its Efron fit with entry times fails.
@pytest.mark.parametrize(
    ("name", "ties", "variance", "theta"),
    [
        *((name, "breslow", "exact", None) for name in STUDIES if name != "everything"),
        ("everything", "breslow", "exact", 0.7),
        *((name, "efron", "exact", 0.7) for name in STUDIES if name != "everything"),
        *((name, "efron", "sparse", None) for name in ("retinopathy", "bladder", "cgd", "unweighted")),
    ],
)
def test_gamma_frailty(name, ties, variance, theta):
    data, formula = study(name)
    model = pst.GammaFrailtyCox(ties, theta=theta, variance=variance).fit_formula(
        f"{formula} + frailty(id)", data, "w"
    )
    term = f"frailty(id, sparse = {str(variance == 'sparse').upper()}, {f'theta = {theta}' if theta else 'eps = 1e-11'})"
    code = f"""
        f <- suppressWarnings(coxph({formula} + {term}, d, weights = w, ties = "{ties}", robust = FALSE, {TIGHT}))
        k <- which(!startsWith(names(coef(f)), "gamma")); h <- f$history[[1]]
        list(coef = coef(f)[k], var = f$var[k, k], theta = h$theta, loglik = h$c.loglik, frailty = exp(c(f$frail, coef(f)[-k])))
    """
    found = {
        "coef": model.coef_,
        "var": model.covariance_,
        "theta": model.frailty_variance_,
        "loglik": model.log_likelihood_,
        "frailty": model.frailties_,
    }
    expected = run_r(code, d=data)
    if name == "everything":
        # With sampling weights our integrated likelihood counts weighted events, and test_validate checks it.
        del found["loglik"]
    # An off-diagonal covariance can be near zero, so it is compared on the scale of the errors.
    errors = np.sqrt(np.outer(*[np.diag(expected["var"])] * 2))
    np.testing.assert_allclose(found.pop("var") / errors, expected["var"] / errors, atol=1e-4)
    assert_all_close(found, expected, 1e-4)


def test_the_weighted_sparse_variance_follows_rs_exact_one_where_rs_own_does_not():
    data = awkward_data(2, 200).assign(w=2.0)
    code = (
        "coxph(Surv(stop, status) ~ smooth + frailty(id, theta = 0.7, sparse = %s), d, weights = w)$var[1, 1]"
    )
    sparse, exact = run_r(code % "TRUE", d=data), run_r(code % "FALSE", d=data)
    model = pst.GammaFrailtyCox(theta=0.7).fit_formula("Surv(stop, status) ~ smooth | id", data, "w")
    assert model.covariance_[0, 0] == pytest.approx(exact, rel=0.02)
    assert sparse > 2 * exact


COMPETING = {
    "mgus2": (lambda: mgus2().dropna(subset=["hgb"]), "age + sex + hgb", "sex", "age"),
    "ties": (lambda: awkward_data(3, 200, n_causes=3), "smooth + colour", "stratum", "smooth"),
}


@pytest.mark.parametrize("name", COMPETING)
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("varying", [False, True])
def test_fine_gray(name, grouped, varying):
    load, right, group, column = COMPETING[name]
    data = load().dropna(subset=right.split(" + "))
    model = pst.FineGray(2, time_varying={column: [np.log1p, lambda t: t > 4]} if varying else None)
    model.fit_formula(f"Surv(time, status) ~ {right}", data, censoring_group=group if grouped else None)
    code = f"""
        x <- model.matrix(~ {right}, d)[, -1]; z <- cbind(d${column}, d${column})
        f <- cmprsk::crr(d$time, d$status, x, {"z, function(t) cbind(log1p(t), t > 4), " * varying}
                         failcode = 2, gtol = 1e-12, maxiter = 100 {f", cengroup = d${group}" * grouped})
        p <- predict(f, x[1:3, ] {", z[1:3, ]" * varying})
        list(coef = f$coef, var = f$var, naive = f$invinf, loglik = c(f$loglik.null, f$loglik), cif = t(p[, -1]), baseline = cumsum(f$bfitj))
    """
    found = {
        "coef": model.coef_,
        "naive": model.naive_covariance_,
        "loglik": [model.null_log_likelihood_, model.log_likelihood_],
        "cif": model.predict_cif(data[:3], model.model_.baseline.time),
        "baseline": model.baseline_hazard()["cumulative_hazard"],
        "var": model.covariance_,
    }
    assert_all_close(found, run_r(code, d=data), 1e-7)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("rho", "stratified"), [(0, False), (1, True), (-0.5, False)])
def test_gray_test(seed, rho, stratified):
    data = awkward_data(seed, 60 * seed, n_causes=3)
    y, strata = pst.Surv(data["time"], data["status"]), data["stratum"] if stratified else None
    tests = [pst.gray_test(y, data["grade"], cause, rho, strata=strata) for cause in (1, 2, 3)]
    expected = run_r(
        f"cmprsk::cuminc(d$time, d$status, d$grade, {'d$stratum, ' * stratified}rho = {rho})$Tests", d=data
    )
    np.testing.assert_allclose(
        [[test.statistic, test.p_value, test.df] for test in tests], expected, rtol=1e-7
    )

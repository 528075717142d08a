import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data, effective, splits_with_rows

pytestmark = pytest.mark.r

# Each: the data, the outcome, the predictors, the strata and the weights.
STUDIES = {
    "retinopathy": (
        lambda: pst.datasets.load("retinopathy"),
        "futime, status",
        "trt + age + risk + type + laser",
        "",
        None,
    ),
    "bladder": (lambda: pst.datasets.load("bladder"), "stop, event", "rx + number + size", "enum", None),
    "cgd": (
        lambda: pst.datasets.load("cgd"),
        "tstart, tstop, status",
        "treat + center + age + enum + hos.cat",
        "",
        None,
    ),
    "kidney": (lambda: pst.datasets.load("kidney"), "time, status", "age + sex + disease", "", None),
    "awkward": (
        lambda: awkward_data(1, 240),
        "start, stop, status",
        "smooth + gappy + colour + site",
        "stratum",
        "fraction",
    ),
}


def with_effective_weights(data, outcome):
    *entry, time, status = (data[name] for name in outcome.split(", "))
    return data.assign(w=effective(data["w"], status, time, *entry))


def grown(study, use_weights=True, **settings):
    load, outcome, predictors, strata, weights = STUDIES[study]
    data = load()
    data = data.assign(w=data[weights] if weights and use_weights else 1.0, s=data[strata] if strata else 1)
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=6, **settings)
    tree.fit_formula(f"Surv({outcome}) ~ {predictors} + strata(s) + cluster(id)", data, "w")
    data = with_effective_weights(data, outcome)
    splits = list(splits_with_rows(tree, data.select_dtypes(exclude="datetime")))
    assert splits
    return f"Surv({outcome})", [(node["statistic"], rows.assign(z=left * 1.0)) for node, rows, left in splits]


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_robust_logrank(study, ties):
    outcome, splits = grown(study, criterion="robust_logrank", ties=ties)
    code = f"suppressWarnings(coxph({outcome} ~ z + strata(s) + cluster(id), d, weights = w, ties = '{ties}'))$rscore[1]"
    for statistic, rows in splits:
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-8)


@pytest.mark.parametrize(
    ("study", "criterion"),
    [
        *((study, "logrank") for study in STUDIES),
        ("retinopathy", "stratified_logrank"),
        ("awkward", "stratified_logrank"),
    ],
)
def test_logrank(study, criterion):
    outcome, splits = grown(study, use_weights=False, criterion=criterion)
    strata = "s" if criterion == "logrank" else "s, id"
    model = f"{outcome} ~ z + strata({strata})"
    # survdiff refuses entry times, so it gets each event time's risk set as a stratum of its own.
    with_entry = f"""
        y <- with(d, {outcome}); times <- unique(y[y[, 3] == 1, 2])
        sets <- do.call(rbind, lapply(times, function(t)
            cbind(d, at = t, fails = y[, 2] == t & y[, 3] == 1)[y[, 1] < t & t <= y[, 2], ]))
        survdiff(Surv(at, fails) ~ z + strata(at, {strata}), sets)$chisq
    """
    for statistic, rows in splits:
        expected = run_r(with_entry if outcome.count(",") == 2 else f"survdiff({model}, d)$chisq", d=rows)
        assert statistic == pytest.approx(expected, rel=1e-8)


EXPONENTIAL_FRAILTY = """
    y <- with(d, %s); follow <- if (ncol(y) == 3) y[, 2] - y[, 1] else y[, 1]; event <- y[, ncol(y)]
    events <- rowsum(d$w * event, d$id)[, 1]
    loglik <- function(x, beta, v) {
        linear <- drop(x %%*%% beta); hazard <- rowsum(d$w * follow * exp(linear), d$id)[, 1]
        mixed <- if (v == 0) -hazard else
            ifelse(events > 0, lgamma(events) - lbeta(events, 1 / v) + events * log(v), 0) -
            (1 / v + events) * log1p(v * hazard)
        sum(d$w * event * linear) + sum(mixed)
    }
    wide <- list(d = 0.1, eps = 0.1, zero.tol = 1, r = 6)
    maximum <- function(x, with_frailty) {
        k <- ncol(x)
        f <- function(p) loglik(x, p[1:k], if (with_frailty) exp(p[k + 1]) else 0)
        start <- c(qr.solve(x, rep(log(sum(events) / sum(d$w * follow)), nrow(x))), if (with_frailty) 0)
        p <- optim(start, f, method = "BFGS", control = list(fnscale = -1, reltol = 1e-14, maxit = 1000))$par
        if (with_frailty && p[k + 1] < -7) return(list(loglik = -Inf))
        for (polish in 1:2) p <- p - solve(numDeriv::hessian(f, p, method.args = wide), numDeriv::grad(f, p, method.args = wide))
        list(beta = p[1:k], v = if (with_frailty) exp(p[k + 1]) else 0, loglik = f(p), hessian = numDeriv::hessian(f, p, method.args = wide))
    }
    best <- function(x) {
        fits <- list(maximum(x, FALSE), tryCatch(maximum(x, TRUE), error = function(e) list(loglik = -Inf)))
        fits[[which.max(sapply(fits, `[[`, "loglik"))]]
    }
"""


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("information", ["reduced", "full"])
def test_exp_frailty(study, information):
    outcome, splits = grown(study, criterion="exp_frailty", information=information, min_samples_leaf=15)
    code = f"""
        y <- with(d, {outcome}); d <- d[ave(y[, ncol(y)], d$s) > 0, ]
        {EXPONENTIAL_FRAILTY % outcome}
        x <- outer(d$s, unique(d$s), "==") * 1; null <- best(x); k <- ncol(x) + 1
        free <- {str(information == "full").upper()} && null$v > 0
        f <- function(p) loglik(cbind(d$z, x), p[1:k], if (free) exp(p[k + 1]) else null$v)
        at <- c(0, null$beta, if (free) log(null$v))
        numDeriv::grad(f, at, method.args = wide)[1]^2 * solve(-numDeriv::hessian(f, at, method.args = wide))[1, 1]
    """
    for statistic, rows in splits:
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-6)


@pytest.mark.parametrize("study", ["retinopathy", "bladder", "awkward"])
def test_exponential_frailty_regression(study):
    load, outcome, predictors, strata, weights = STUDIES[study]
    data = load().dropna()
    data = data.assign(w=data[weights] if weights else 1.0, s=data[strata] if strata else 1)
    predictors = predictors.removesuffix(" + site")
    model = pst.ExponentialFrailty().fit_formula(
        f"Surv({outcome}) ~ {predictors} + strata(s) | id", data, "w"
    )
    code = f"""
        {EXPONENTIAL_FRAILTY % f"Surv({outcome})"}
        x <- model.matrix(~ {predictors}, d)[, -1]; spread <- apply(x, 2, sd); k <- seq_len(ncol(x))
        fit <- best(cbind(sweep(x, 2, spread, "/"), outer(d$s, sort(unique(d$s)), "==") * 1))
        list(names = colnames(x), coef = fit$beta[k] / spread, intercept = fit$beta[-k], v = fit$v, loglik = fit$loglik,
             covariance = solve(-fit$hessian)[k, k] / outer(spread, spread))
    """
    expected = run_r(code, d=with_effective_weights(data, outcome))
    assert model.coef_names_ == expected["names"]
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-6)
    np.testing.assert_allclose(model.intercept_, expected["intercept"], rtol=1e-6)
    np.testing.assert_allclose(model.covariance_, expected["covariance"], rtol=1e-5)
    assert [model.frailty_variance_, model.log_likelihood_] == pytest.approx(
        [expected["v"], expected["loglik"]], rel=1e-6
    )


def test_exponential_frailty_at_the_boundary_is_survreg():
    data = pst.datasets.load("kidney")
    data["id"] = np.arange(len(data)) % 2
    model = pst.ExponentialFrailty().fit_formula("Surv(time, status) ~ age + sex | id", data)
    code = "f <- survreg(Surv(time, status) ~ age + sex, d, dist = 'exponential'); list(b = -coef(f), v = vcov(f), l = f$loglik[2])"
    expected = run_r(code, d=data)
    assert model.frailty_variance_ == 0
    np.testing.assert_allclose([*model.intercept_, *model.coef_], expected["b"], rtol=1e-7)
    np.testing.assert_allclose(model.covariance_, expected["v"][1:, 1:], rtol=1e-7)
    assert model.log_likelihood_ == pytest.approx(expected["l"], rel=1e-10)

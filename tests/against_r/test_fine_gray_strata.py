"""Fine-Gray models with strata and entry times, against `finegray` with `coxph`."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.crosscheck.script import r_source
from pysurvtree.r.session import run_r


def cohort(tied, n_rows=300):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=n_rows), "z": rng.integers(2, size=n_rows)})
    data["s"], data["id"] = rng.choice(["a", "b", "c"], n_rows), rng.integers(100, size=n_rows)
    data["entry"] = rng.exponential(3, n_rows) * (rng.random(n_rows) < 0.6)
    waits = rng.exponential([12, 10, 15], (n_rows, 3)) / np.exp(np.outer(data["x"], [0, 0.6, -0.3]))
    data["time"], data["status"] = data["entry"] + waits.min(axis=1), waits.argmin(axis=1)
    return data.assign(entry=np.floor(data["entry"]), time=np.ceil(data["time"])) if tied else data


@pytest.mark.r
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("entry", "strata", "cluster", "groups"),
    [
        ("", "s", "row", ""),
        ("entry, ", "", "row", ""),
        ("entry, ", "s", "id", ""),
        ("entry, ", "", "row", "z"),
        ("", "s", "row", "z"),
    ],
)
def test_equals_finegray_with_coxph(tied, entry, strata, cluster, groups):
    data = cohort(tied).assign(row=lambda rows: rows.index)
    terms = "x + z" + " + strata(s)" * bool(strata)
    model = pst.FineGray(cause=1).fit_formula(
        f"Surv({entry}time, status) ~ {terms} + cluster({cluster})", data, censoring_group=groups or None
    )
    long = f'finegray(Surv({entry}time, factor(status)) ~ x + z + s + id + row {"+ strata(s)" * bool(strata)}, d, id = row, etype = "1")'
    if groups:  # finegray does not update a group's weights at the events of the others
        own = f"w = 1, g = z, event = status == 1, s = {strata or 1}, entry = {'entry' if entry else -1}"
        long = f"{{{r_source('own_competing')}; own_staying_rows(transform(d, {own}))}}".replace("\n;", "\n")
    expected = run_r(
        f"""long <- {long}
        fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ {terms}, long, weights = fgwt, cluster = {cluster}, ties = "breslow", eps = 1e-11, model = TRUE)
        list(coef = coef(fit), var = fit$var, loglik = fit$loglik[2], risk = 1 - summary(survfit(fit, d[1:5, ]), times = 8)$surv)""",
        d=data,
    )
    np.testing.assert_allclose(model.coef_, expected["coef"], rtol=1e-7)
    np.testing.assert_allclose(model.covariance_, expected["var"], rtol=1e-7)
    assert model.log_likelihood_ == pytest.approx(expected["loglik"], rel=1e-9)
    np.testing.assert_allclose(model.predict_cif(data[:5], 8).ravel(), np.ravel(expected["risk"]), rtol=1e-7)


def test_without_predictors_it_is_near_the_aalen_johansen_curve_of_each_stratum():
    data = cohort(False, 3000)
    model = pst.FineGray(cause=1).fit_formula("Surv(entry, time, status) ~ strata(s)", data)
    curves = pst.cumulative_incidence(pst.Surv(data["time"], data["status"], entry=data["entry"]), data["s"])
    predicted = model.predict_cif(pd.DataFrame({"s": curves.groups}), [3, 10])
    np.testing.assert_allclose(predicted, curves.at([3, 10])[:, 0], atol=1e-3)


def test_whole_weights_are_copies():
    data = cohort(True).assign(w=lambda rows: 1 + rows["id"] % 3)
    formula = "Surv(entry, time, status) ~ x + strata(s) + cluster(id)"
    weighted = pst.FineGray(cause=1).fit_formula(formula, data, "w")
    copied = pst.FineGray(cause=1).fit_formula(formula, data.loc[data.index.repeat(data["w"])])
    np.testing.assert_allclose(weighted.coef_, copied.coef_, rtol=1e-9)
    np.testing.assert_allclose(weighted.covariance_, copied.covariance_, rtol=1e-9)


def test_refusals():
    cgd = pst.datasets.load("cgd")
    with pytest.raises(pst.InputError, match="one row for each subject"):
        pst.FineGray().fit_formula("Surv(tstart, tstop, status) ~ treat + cluster(id)", cgd)
    data = cohort(False)
    with pytest.raises(pst.InputError, match="time_varying only without"):
        pst.FineGray(1, time_varying={"x": np.log}).fit_formula("Surv(time, status) ~ x + strata(s)", data)
    data[["entry", "time"]] += 5
    data.loc[0, ["entry", "time", "status"]] = 0, 1, 2
    with pytest.raises(pst.InputError, match="Everyone at risk had failed"):
        pst.FineGray(1).fit_formula("Surv(entry, time, status) ~ x", data)

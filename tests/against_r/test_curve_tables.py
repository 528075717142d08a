"""Curves at chosen times, their quantiles and their areas, against `survfit`."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data

pytestmark = pytest.mark.r
LIMITS = ["estimate", "std_error", "lower", "upper"]
DESIGNS = {
    "plain": ({}, "", "se.fit = TRUE"),
    "entry": ({}, "start, ", "robust = FALSE"),
    "counts": ({"weights": "whole"}, "", "weights = whole, robust = FALSE"),
    "clusters": ({"cluster": "id"}, "", "cluster = id"),
}


def estimated(function, design, n_causes=1, seed=6):
    data, (arguments, entry, options) = awkward_data(seed, 300, n_causes), DESIGNS[design]
    y = pst.Surv(data["stop"], data["status"], entry=data["start"] if entry else None)
    curves = function(y, data["stratum"], **{name: data[column] for name, column in arguments.items()})
    status = "status" if n_causes == 1 else "factor(status)"
    return (
        curves,
        data,
        f"d$row <- seq_len(nrow(d)); fit <- eval(bquote(survfit(Surv({entry}stop, {status}) ~ stratum, .(d), {options}, id = row)))\n",
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_survival_at_times(design):
    curves, data, fit = estimated(pst.kaplan_meier, design)
    expected = run_r(
        fit
        + "with(summary(fit, times = c(1, 7, 12)), cbind(n.risk, ave(n.event, strata, FUN = cumsum), surv, std.err, lower, upper))",
        d=data,
    )
    np.testing.assert_allclose(
        curves.table([1, 7, 12])[["n_risk", "cumulative_events", *LIMITS]], expected, rtol=1e-9
    )
    before, after = curves.table([0.5, 99])[:2][LIMITS].to_numpy()
    assert before.tolist() == [1, 0, 1, 1]
    assert np.isnan(after).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("design", DESIGNS)
def test_quantiles(design, seed):
    curves, data, fit = estimated(pst.kaplan_meier, design, seed=seed)
    expected = run_r(fit + "sapply(quantile(fit, c(0.25, 0.5, 0.7)), function(x) c(t(x)))", d=data)
    np.testing.assert_array_equal(curves.quantile([0.25, 0.5, 0.7])[["estimate", "lower", "upper"]], expected)


def test_a_quantile_on_a_level_stretch():
    y = pst.Surv([1, 2, 4, 8], [1, 1, 0, 0])
    expected = run_r("quantile(survfit(Surv(c(1, 2, 4, 8), c(1, 1, 0, 0)) ~ 1), c(0.25, 0.5, 0.6))$quantile")
    for curves in (pst.kaplan_meier(y), pst.cumulative_incidence(y)):
        np.testing.assert_array_equal(curves.quantile([0.25, 0.5, 0.6])["estimate"], expected)


@pytest.mark.parametrize("design", ["plain", "entry", "counts"])
def test_restricted_mean(design):
    curves, data, fit = estimated(pst.kaplan_meier, design)
    expected = run_r(fit + 'summary(fit, rmean = 12.5)$table[, c("rmean", "se(rmean)")]', d=data)
    table = curves.restricted_mean(12.5)
    np.testing.assert_allclose(table[["estimate", "std_error"]], expected, rtol=1e-9)
    z = np.diff(expected[:, 0])[0] / np.hypot(*expected[:, 1])
    assert table["p_value"][1] == pytest.approx(run_r("2 * pnorm(-abs(z))", z=[z]), rel=1e-8)
    with pytest.raises(pst.InputError, match="past the end of follow-up in the group one"):
        curves.restricted_mean(99)


@pytest.mark.parametrize("design", ["plain", "clusters"])
def test_time_lost_and_its_difference(design):
    curves, data, fit = estimated(pst.cumulative_incidence, design, n_causes=2)
    expected = run_r(
        fit
        + f"""moved <- matrix(residuals(fit, times = 12.5, type = "auc"), nrow(d))[, 3]
        sums <- rowsum(moved * outer(d$stratum, c("one", "two"), "=="), {"d$id" if design == "clusters" else "seq_len(nrow(d))"})
        list(area = tail(summary(fit, rmean = 12.5)$table[, "rmean"], 2), errors = sqrt(colSums(sums^2)),
             of_difference = sqrt(sum((sums[, 1] - sums[, 2])^2)))""",
        d=data,
    )
    table = curves.time_lost(12.5).query("cause == 2")
    np.testing.assert_allclose(table["estimate"], expected["area"], rtol=1e-9)
    np.testing.assert_allclose(table["std_error"], expected["errors"], rtol=1e-9)
    margin = (table["difference_upper"] - table["difference"]).iloc[1]
    assert margin == pytest.approx(1.959963985 * expected["of_difference"], rel=1e-8)


def test_incidence_at_times():
    curves, data, fit = estimated(pst.cumulative_incidence, "clusters", n_causes=2)
    expected = run_r(
        fit + "with(summary(fit, times = c(3, 12)), cbind(n.risk[, 1], pstate[, 3], std.err[, 3]))", d=data
    )
    table = curves.table([3, 12]).query("cause == 2")
    np.testing.assert_allclose(table[["n_risk", "estimate", "std_error"]], expected, rtol=1e-9)


def test_groups_of_several_columns():
    data = awkward_data(6, 300)
    y, columns = pst.Surv(data["stop"], data["status"]), data[["stratum", "whole"]]
    expected = run_r(
        "list(s = summary(survfit(Surv(stop, status) ~ stratum + whole, d), times = 5)$surv, chisq = survdiff(Surv(stop, status) ~ stratum + whole, d)$chisq)",
        d=data,
    )
    for group in (columns, [data["stratum"], data["whole"]]):
        table = pst.kaplan_meier(y, group).table(5)
        assert table["group"][1] == "stratum=one, whole=2"
        np.testing.assert_allclose(table["estimate"], expected["s"], rtol=1e-12)
        assert pst.logrank_test(y, group).uncorrected.statistic == pytest.approx(expected["chisq"], rel=1e-9)
    pd.testing.assert_frame_equal(
        *(pst.nelson_aalen(y, one).table(5) for one in (data[["whole"]], data["whole"]))
    )

"""Values computed once in R 4.5 with survival 3.8, so these tests need no R."""

import numpy as np
import pytest

import pysurvtree as pst
from tests.samples import root_statistic

BLADDER = "Surv(stop, event) ~ I(number <= 3) + strata(enum) + cluster(id)"
CGD_GAPS = "Surv(tstop - tstart, status) ~ treat + cluster(id)"
TREATED = "Surv(futime, status) ~ trt + cluster(id)"


@pytest.mark.parametrize(
    ("name", "formula", "settings", "expected"),
    [
        ("bladder", BLADDER, {}, 4.92195535),
        ("bladder", BLADDER, {"ties": "breslow"}, 5.00591189),
        ("cgd", CGD_GAPS, {}, 10.78077411),
        ("cgd", CGD_GAPS, {"ties": "breslow"}, 10.79285881),
        ("cgd", "Surv(tstart, tstop, status) ~ treat + cluster(id)", {}, 10.18987702),
        ("retinopathy", TREATED, {}, 26.34135430),
        ("retinopathy", TREATED, {"criterion": "exp_frailty"}, 32.065689),
        ("retinopathy", TREATED, {"criterion": "exp_frailty", "information": "full"}, 32.345071),
    ],
)
def test_split_statistic(name, formula, settings, expected):
    last_digit = 1e-6 if "criterion" in settings else 1e-8
    assert root_statistic(formula, pst.datasets.load(name), **settings) == pytest.approx(
        expected, abs=last_digit
    )


def test_exponential_frailty_null_model(retinopathy):
    model = pst.ExponentialFrailty().fit_formula("Surv(futime, status) ~ cluster(id)", retinopathy)
    found = [model.intercept_[0], model.frailty_variance_, model.log_likelihood_]
    assert found == pytest.approx([-4.2283716, 0.9076203, -844.2783705], abs=1e-7)


def test_robust_test(retinopathy):
    y = pst.Surv(retinopathy["futime"], retinopathy["status"])
    test = pst.logrank_test(y, retinopathy["trt"], cluster=retinopathy["id"])
    assert (test.statistic, test.df) == (pytest.approx(26.34135430, abs=1e-8), 1)


@pytest.mark.parametrize(
    ("time", "status", "expected"),
    [
        ([2, 5, 6, 3, 8, 9], [1, 1, 0, 1, 1, 0], 0.4864865),
        ([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0], 5.0516605),
    ],
)
def test_small_log_rank_cases(time, status, expected):
    assert pst.logrank_test(pst.Surv(time, status), list("aaabbb")).statistic == pytest.approx(
        expected, abs=1e-7
    )


def test_near_ties_are_merged():
    assert pst.kaplan_meier(pst.Surv([0.1 + 0.2, 0.3, 1, 2], [1, 0, 1, 0])).at(0.3) == pytest.approx([0.75])


def test_delayed_entry():
    y = pst.Surv([2, 5, 4, 6], [1, 0, 1, 0], entry=[0, 0, 3, 3])
    np.testing.assert_allclose(pst.kaplan_meier(y).at([0, 1.9, 2, 4, 99]), [1, 1, 1 / 2, 1 / 3, 1 / 3])


def test_event_at_time_zero():
    np.testing.assert_allclose(
        pst.kaplan_meier(pst.Surv([0, 1, 2, 3], [1, 0, 1, 0])).at([0, 2]), [3 / 4, 3 / 8]
    )


def test_incidence_variance_when_the_last_row_fails():
    curves = pst.cumulative_incidence(pst.Surv([1, 2, 3, 4, 5], [1, 2, 0, 1, 2]))
    np.testing.assert_allclose(curves.variance_at([4, 5]), [[0.115625, 0.115625], [0.0425, 0.205625]])

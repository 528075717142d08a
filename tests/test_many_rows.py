"""The quicker routes that large inputs take give what the definitions give."""

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from pysurvtree.regression.incidence_integral import incidence_at, time_lost


@pytest.mark.parametrize(
    ("n_causes", "n_rows", "spread"), [(1, 200, 1), (2, 1500, 0.5), (2, 1500, 6), (3, 1500, 0.1)]
)
def test_incidence_by_series_is_that_of_every_step(n_causes, n_rows, spread):
    rng = np.random.default_rng(0)
    risks, jumps = (
        np.exp(spread * rng.normal(size=(n_rows, n_causes))),
        rng.exponential(1e-4, (n_causes, 7000)),
    )
    jumps *= rng.random(jumps.shape) < 0.6
    jumps[-1, :3000] = 0.0
    jumps[0] += 1e-9
    jumps[:, 5000] = 0.7
    n_steps = np.array([7000, 0, 3000, 3000])
    expected, survival, incidence = np.zeros((n_rows, n_causes, 4)), np.ones((n_rows, 1)), 0.0
    for step, jump in enumerate(jumps.T, 1):
        total = risks @ jump[:, None]
        incidence = incidence - survival * np.expm1(-total) * risks * jump / total
        survival = survival * np.exp(-total)
        expected[:, :, n_steps == step] = incidence[:, :, None]
    with np.errstate(divide="ignore"):
        logs = np.log(jumps)
    # The baseline belongs to predictors that are far from these rows'.
    found = incidence_at(np.log(risks) + 800, logs - 800, n_steps)
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-17)


@pytest.mark.r
@pytest.mark.parametrize("rho", [0, 1])
def test_grays_test_of_many_groups_and_times_is_that_of_r(rho):
    from pysurvtree.r.session import run_r

    data = simulate_competing(n_rows=3000, random_state=0)
    data = data.assign(time=data["time"].round(2), stratum=data.index % 2)
    data["group"] = data.index % 17 + 10 * data["stratum"]
    code = "cmprsk::cuminc(d$time, d$status, d$group, d$stratum, rho = rho)$Tests[1, 'stat']"
    test = pst.gray_test(
        pst.Surv(data["time"], data["status"]), data["group"], 1, rho, strata=data["stratum"]
    )
    assert test.uncorrected.statistic == pytest.approx(float(run_r(code, d=data, rho=float(rho))), rel=1e-9)


@pytest.mark.parametrize("n", [30, 1500])
def test_time_lost_is_the_area_under_the_incidence(n):
    generator = np.random.default_rng(0)
    risks, times = generator.normal(size=(n, 2)), np.sort(generator.uniform(0, 10, n))
    hazards = np.exp(risks[:, :, None] + (jumps := np.log(generator.exponential(1 / n, (2, n)))))
    total = hazards.sum(axis=1, keepdims=True)
    steps = hazards / total * -np.diff(np.exp(-total.cumsum(axis=2)), prepend=1.0)
    np.testing.assert_allclose(
        time_lost(risks, jumps, times, 8.0), steps @ np.maximum(8 - times, 0), rtol=1e-10
    )

"""The additive Cox model against penalised `coxph` fits, and the audits of it and of the blend."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.datasets import simulate_competing
from pysurvtree.r.session import run_r
from tests.against_r.test_validate import assert_passes, failures
from tests.samples import awkward_data
from validation.designs import recurrences

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]
TERMS = "smooth + log(gappy + 1) + colour + grade + I(shared > 2)"


def test_a_fixed_penalty_is_rs_ridge():
    data = pst.datasets.load("pbc")[["time", "status", "age", "bili", "albumin"]].assign(
        male=lambda rows: np.arange(418) % 7 == 0
    )
    model = pst.AdditiveCox(25, smooth=False, clip=False).fit_formula(
        "Surv(time, status) ~ age + bili + albumin + male", data
    )
    expected = run_r(
        """library(survival)
        predict(coxph(Surv(time, status == 2) ~ ridge(age, bili, albumin, male, theta = 25), d, eps = 1e-11, toler.chol = 1e-13))""",
        d=data.astype(float),
    )
    assert_allclose(model.design_matrix(data) @ model.coef_[2], expected - expected.mean(), atol=1e-8)


@pytest.mark.parametrize(
    ("outcome", "cluster", "weights", "penalty"),
    [
        ("time", "", None, "auto"),
        ("start, stop", "| id", None, "auto"),
        ("start, stop", "| id", "fraction", "auto"),
        ("time", "", "fraction", 2),
        ("time", "| id", "whole", 2),
    ],
)
def test_audits_of_additive_models(outcome, cluster, weights, penalty):
    data = awkward_data(1, 200, 2)
    assert_passes(
        pst.AdditiveCox(penalty).fit_formula(f"Surv({outcome}, status) ~ {TERMS} {cluster}", data, weights),
        data,
    )


def test_audits_of_many_predictors_and_of_recurrent_events():
    data = simulate_competing("linear", 50, 60, random_state=1)
    assert_passes(pst.AdditiveCox().fit_formula("Surv(time, status) ~ .", data), data)
    data = recurrences(np.random.default_rng(0), 60)
    for model in (pst.AdditiveCox(), pst.CompetingRisksBlend(10, random_state=1)):
        assert_passes(model.fit_formula("Surv(start, time, status) ~ x1 + x2 | id", data), data, budget=20)


@pytest.mark.parametrize(
    ("outcome", "cluster", "weights"),
    [("time", "| id", "fraction"), ("time", "", "whole"), ("start, stop", "| id", None)],
)
def test_audits_of_blends(outcome, cluster, weights):
    data = awkward_data(2, 150, 2)
    data.loc[:3, ["whole", "fraction"]] = 0
    blend = pst.CompetingRisksBlend(8, random_state=1)
    assert_passes(
        blend.fit_formula(f"Surv({outcome}, status) ~ {TERMS} {cluster}", data, weights), data, budget=20
    )


def test_changed_fits_fail():
    data = awkward_data(2, 150)
    blend = pst.CompetingRisksBlend(8, random_state=1).fit_formula(f"Surv(time, status) ~ {TERMS}", data)
    model, hazards = blend.model_, blend.model_.solved.hazards
    changes = {
        "Blend / The additive model's weight": {"additive_weight": model.additive_weight + 1e-5},
        "Additive model / Cause 1: coefficients": {
            "solved": replace(model.solved, hazards=replace(hazards, coef=hazards.coef * 1.0001))
        },
        "Additive model / Incidence of sampled rows": {
            "solved": replace(model.solved, hazards=replace(hazards, log_jumps=hazards.log_jumps + 1e-5))
        },
    }
    for check, change in changes.items():
        blend.model_ = replace(model, **change)
        assert check in failures(blend, data)

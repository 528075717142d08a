"""The audits of splines, offsets, cause-specific models, expanded Fine-Gray models and assessments, and their exports."""

from dataclasses import replace

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.cohorts import predicted_cohort
from tests.samples import awkward_data

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]
CURVED = "ns(smooth, 2) + poly(gappy, 2) + cut(shared, 2) + offset(whole/5)"
BY_STRATUM = "grade:strata(stratum) + rcs(smooth, 3) + scale(shared) + offset(whole/5)"


def require_passed(report):
    assert report.verdict == "PASSED", repr(report)


def rows():
    data = awkward_data(7, 260, n_causes=2)
    return data.assign(start=data["start"] * (data["stop"] > 3))


@pytest.mark.parametrize(
    ("model", "formula", "weights"),
    [
        (pst.CoxModel(cause=1), f"Surv(stop, status) ~ {CURVED}", None),
        (pst.CoxModel(), f"Surv(start, stop, status > 0) ~ {BY_STRATUM} + cluster(id)", "fraction"),
        (
            pst.CoxModel("breslow"),
            "Surv(stop, status > 0) ~ grade:colour + colour + bs(smooth) + offset(shared/9)",
            "whole",
        ),
        (pst.CoxModel(), "Surv(stop, status > 0) ~ offset(smooth)", None),
        (pst.GammaFrailtyCox(), f"Surv(stop, status > 0) ~ {CURVED} + frailty(id)", None),
        (pst.GammaFrailtyCox(theta=0.5), f"Surv(stop, status > 0) ~ {BY_STRATUM} + frailty(id)", "fraction"),
        (pst.ExponentialFrailty(), f"Surv(stop, status > 0) ~ {CURVED} + cluster(id)", "fraction"),
        (pst.FineGray(1), f"Surv(stop, status) ~ {CURVED}", "whole"),
        (pst.FineGray(1), f"Surv(stop, status) ~ {BY_STRATUM}", None),
        (pst.FineGray(2), f"Surv(start, stop, status) ~ {CURVED} + cluster(id)", None),
        (pst.FineGray(2), "Surv(start, stop, status) ~ smooth + strata(stratum)", "whole"),
        (pst.FineGray(2), "Surv(time, status) ~ smooth + strata(stratum) + cluster(shared)", "fraction"),
        (pst.FineGray(2), "Surv(stop, status) ~ strata(stratum)", None),
        (pst.CauseSpecificCox(), f"Surv(stop, status) ~ {CURVED}", "whole"),
        (
            pst.CauseSpecificCox(product_limit=True),
            "Surv(start, stop, status) ~ smooth + strata(stratum) + cluster(id)",
            None,
        ),
        (
            pst.ClusteredSurvivalTree(selection="none", max_depth=2),
            "Surv(stop, status > 0) ~ scale(smooth) + cut(gappy, 3)",
            None,
        ),
    ],
)
def test_models(model, formula, weights):
    require_passed(pst.validate(model.fit_formula(formula, rows(), weights), rows()))


def test_a_model_without_its_rows_has_its_diagnostics_audited(tmp_path):
    pst.CauseSpecificCox().fit_formula("Surv(stop, status) ~ smooth", rows()).save(tmp_path / "model.pst")
    report = pst.validate(pst.load(tmp_path / "model.pst"), rows()[::-1])
    require_passed(report)
    assert {"Cause 2: Proportional hazards", "Cause 1: Residuals", "Predictions"} <= set(
        report.table["section"]
    )


def test_wrong_knots_fail():
    model = pst.CoxModel(cause=1).fit_formula("Surv(stop, status) ~ ns(smooth, 2)", rows())
    other = pst.CoxModel(cause=1).fit_formula("Surv(stop, status) ~ ns(smooth, knots = 1)", rows())
    model.model_ = replace(other.model_, schema=model.model_.schema)
    assert pst.validate(model, rows()).verdict == "FAILED"


def given(data, **options):
    return pst.assess({"good": "good", "poor": "poor"}, data, 5, cause=1, y="Surv(time, status)", **options)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "id"}, {"weights": "whole"}, {"cluster": "whole", "weights": "fraction"}],
    ids=str,
)
def test_assessments(options, tied):
    data = predicted_cohort(20, tied=tied)
    report = pst.validate(given(data, **options), data[::-1])
    require_passed(report)
    assert report.table["check"].str.contains("by Score").any() == (not options)


def test_an_assessment_among_three_causes():
    data = predicted_cohort(24).assign(
        status=lambda rows: rows["status"] + (rows["status"] == 2) * (rows["z"] > 0)
    )
    require_passed(pst.validate(pst.assess("good", data, 5, cause=3, y="Surv(time, status)"), data))


def test_assessments_in_folds_and_out_of_bag():
    data = predicted_cohort(21).round({"x": 0, "z": 0})
    formula = "Surv(time, status) ~ x + z | id"
    crossed = pst.cross_assess(
        pst.CauseSpecificCox(), formula, data, [3, 6], n_folds=3, n_repeats=2, random_state=0
    )
    require_passed(pst.validate(crossed, data))
    y = pst.Surv(data["time"], data["status"])
    arguments = {"X": data[["x", "z"]], "y": y}
    forest = pst.CompetingRisksForest(30, random_state=0).fit(**arguments)
    require_passed(pst.validate(pst.assess(forest, arguments, 5, cause=1), arguments))


def test_a_wrong_assessment_or_other_data_fail():
    data = predicted_cohort(22)
    result = given(data, cluster="id")
    assert pst.validate(result, data.assign(id=data["id"].to_numpy()[::-1])).verdict == "FAILED"
    for row in range(7):
        scores = result.scores.copy()
        scores.loc[row, ("estimate", "std_error", "upper")[row % 3]] *= 1 + 1e-4
        assert pst.validate(replace(result, scores=scores), data).verdict == "FAILED", row


def test_an_export_keeps_what_its_terms_learnt(tmp_path):
    data, path = predicted_cohort(23), tmp_path / "model.rds"
    right = "ns(x, 2) + bs(z, 4) + poly(fraction, 2) + rcs(poor, 3) + scale(id) + cut(whole, 2)"
    model = pst.CauseSpecificCox().fit_formula(f"Surv(time, status) ~ {right}", data)
    pst.r.write_rds(model, path)
    found = run_r(
        """library(splines); rcs <- rms::rcs; fit <- readRDS(path)[["2"]]; capture.output(summary(fit))
        columns <- lapply(fit$predvars, function(call) eval(call, new))
        c(do.call(cbind, lapply(columns, function(x) model.matrix(~x)[, -1])) %*% coef(fit))""",
        path=[str(path)],
        new=data[:7],
    )
    np.testing.assert_allclose(found, model.models_[2].predict(data[:7]), rtol=1e-9)


def test_a_stratified_fine_gray_model_is_exported_as_coxph(tmp_path):
    model = pst.FineGray(1).fit_formula("Surv(stop, status) ~ smooth + shared + strata(stratum)", rows())
    pst.r.write_rds(model, tmp_path / "model.rds")
    code = "fit <- readRDS(path); capture.output(fit, summary(fit)); summary(fit)$coefficients[, c(1, 4, 6)]"
    found = run_r(code, path=[str(tmp_path / "model.rds")])
    np.testing.assert_allclose(found, model.summary().table[["coef", "robust_se", "p_value"]], rtol=1e-9)


@pytest.mark.parametrize("model", [pst.CoxModel(cause=2), pst.FineGray(2)], ids=["cox", "fine_gray"])
def test_predictors_may_have_the_names_of_a_result_s_labels(model):
    data = pst.datasets.load("pbc").rename(columns={"time": "days", "age": "time", "bili": "GLOBAL"})
    model.fit_formula("Surv(days, status) ~ time + GLOBAL", data)
    assert pst.validate(model, data).verdict == "PASSED"

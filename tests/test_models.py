"""The regression models without R: check values, equivalences, diagnoses, and lifelines."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.samples import awkward_data, mgus2

CGD_GAPS = "Surv(tstop - tstart, status) ~ treat + frailty(id)"
MODELS = [pst.CoxModel(), pst.GammaFrailtyCox(), pst.ExponentialFrailty(), pst.FineGray()]


def errors_of(model):
    return np.sqrt(np.diag(model.covariance_))


@pytest.mark.parametrize(("variance", "error"), [("sparse", 0.337916), ("exact", 0.344929)])
def test_gamma_frailty_check_values(variance, error):
    model = pst.GammaFrailtyCox(variance=variance).fit_formula(CGD_GAPS, pst.datasets.load("cgd"))
    assert [*model.coef_, model.frailty_variance_, *errors_of(model)] == pytest.approx(
        [-1.137324, 1.382434, error], rel=1e-5
    )


def test_fine_gray_and_gray_check_values():
    data = mgus2()
    model = pst.FineGray(1).fit_formula("Surv(time, status) ~ sex", data)
    found = [*model.coef_, *errors_of(model), model.tests_["statistic"].iloc[0]]
    assert found == pytest.approx([-0.22923714, 0.18577835, 1.50935002], abs=1e-8)
    y = pst.Surv(data["time"], data["status"])
    statistics = [pst.gray_test(y, data["sex"], cause).statistic for cause in (1, 2)]
    assert statistics == pytest.approx([1.19450783, 11.65125901], abs=1e-8)


def test_frailty_at_the_boundary_is_cox():
    data = pst.datasets.load("kidney").assign(id=np.arange(76) % 2)
    frailty = pst.GammaFrailtyCox().fit_formula("Surv(time, status) ~ age + sex | id", data)
    cox = pst.CoxModel().fit_formula("Surv(time, status) ~ age + sex", data)
    assert frailty.frailty_variance_ == 0
    assert "at the boundary" in str(frailty)
    np.testing.assert_allclose(frailty.covariance_, cox.covariance_)
    np.testing.assert_allclose(
        frailty.predict_survival(data, [50, 200]), cox.predict_survival(data, [50, 200])
    )


@pytest.mark.parametrize("cluster", ["", " + cluster(id)"])
def test_fine_gray_whole_weights_are_repeated_rows(cluster):
    data, formula = awkward_data(2, 150, n_causes=2), f"Surv(time, status) ~ smooth + grade{cluster}"
    weighted = pst.FineGray(1).fit_formula(formula, data, "whole")
    repeated = pst.FineGray(1).fit_formula(formula, data.loc[data.index.repeat(data["whole"])])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-9)
    np.testing.assert_allclose(weighted.covariance_, repeated.covariance_, rtol=1e-9)


def test_copies_in_a_cluster_add_no_precision_to_fine_gray():
    data = awkward_data(2, 150, n_causes=2).assign(id=np.arange(150))
    once = pst.FineGray(1).fit_formula("Surv(time, status) ~ smooth + grade", data)
    thrice = pst.FineGray(1).fit_formula("Surv(time, status) ~ smooth + grade | id", pd.concat([data] * 3))
    np.testing.assert_allclose(thrice.covariance_, once.covariance_, rtol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_doubtful_coefficients_are_errors_by_name(model):
    data = awkward_data(1, 150)
    data = data.assign(
        spared=(data["status"] == 0) & (data["smooth"] > 0), double=2 * data["smooth"], same=1.0
    )
    for term, message in (
        ("spared", "'sparedTRUE' is infinite"),
        ("double", "'double'.*collinear"),
        ("same", "'same'.*constant"),
    ):
        with pytest.raises(pst.FitError, match=message):
            model.fit_formula(f"Surv(stop, status) ~ smooth + {term} | id", data)
        assert not hasattr(model, "coef_")


def test_summary_labels_both_errors(retinopathy):
    summary = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt | id", retinopathy).summary()
    # summary(coxph(Surv(futime, status) ~ trt + cluster(id), retinopathy))
    assert summary.table.loc["trt", ["hazard_ratio", "naive_se", "robust_se"]].tolist() == pytest.approx(
        [0.4600, 0.1688, 0.1475], abs=5e-5
    )
    assert "use robust_se" in str(summary)


def test_against_lifelines():
    lifelines = pytest.importorskip("lifelines")
    data = awkward_data(3, 200)[["time", "status", "smooth", "shared", "stratum"]]
    y = pst.Surv(data["time"], data["status"])
    ours = pst.CoxModel().fit_formula("Surv(time, status) ~ smooth + shared + strata(stratum)", data)
    theirs = lifelines.CoxPHFitter().fit(
        data, "time", "status", strata="stratum", fit_options={"precision": 1e-12, "r_precision": 1e-15}
    )
    np.testing.assert_allclose(
        ours.coef_ / errors_of(ours), theirs.params_ / errors_of(ours), rtol=0, atol=1e-7
    )
    np.testing.assert_allclose(ours.covariance_, theirs.variance_matrix_, rtol=1e-7)
    curve = lifelines.KaplanMeierFitter().fit(data["time"], data["status"]).survival_function_
    np.testing.assert_allclose(pst.kaplan_meier(y).at(curve.index), curve.iloc[:, 0], rtol=1e-12)
    test = lifelines.statistics.multivariate_logrank_test(data["time"], data["shared"], data["status"])
    assert pst.logrank_test(y, data["shared"]).statistic == pytest.approx(test.test_statistic, rel=1e-10)


@pytest.mark.parametrize("seed", range(7, 13))
def test_a_middle_grade_without_events_has_an_infinite_coefficient(seed):
    # Its linear contrast is zero but for rounding, which must not pass for the column's scale.
    generator = np.random.default_rng(seed)
    time, code = generator.exponential(size=30), generator.integers(3, size=30)
    data = pd.DataFrame({"time": time, "status": code != 1, "grade": pd.Categorical(code, ordered=True)})
    with pytest.raises(pst.FitError, match="is infinite"):
        pst.CoxModel().fit_formula("Surv(time, status) ~ grade", data)

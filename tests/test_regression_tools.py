"""What a regression computes from its rows, after saving, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.cohorts import predicted_cohort

FORMULA = "Surv(time, status) ~ ns(x, 2) + log(fraction)"


def test_cause_specific_cox_is_one_cox_model_for_each_cause():
    data = predicted_cohort(1, tied=True)
    model = pst.CauseSpecificCox().fit_formula(FORMULA, data)
    separate = [pst.CoxModel(cause=cause).fit_formula(FORMULA, data) for cause in (1, 2)]
    incidence = pst.cause_specific_incidence(separate, data, [3, 9])
    np.testing.assert_array_equal(model.predict_cif(data, [3, 9]), incidence)
    np.testing.assert_array_equal(model.predict_risk(data, [3, 9], cause=2), incidence[:, 1])
    np.testing.assert_array_equal(model.predict_table(data[:4], [3, 9])["estimate"], np.ravel(incidence[:4]))
    pd.testing.assert_frame_equal(model.summary().table.loc[2], separate[1].summary().table)
    pd.testing.assert_series_equal(model.models_[2].residuals(), separate[1].residuals())
    assert model.aic_ == pytest.approx(separate[0].aic_ + separate[1].aic_)
    assert 0.55 < model.score(data, pst.Surv(data["time"], data["status"])) < 0.8


def test_a_path_with_fixed_values_is_the_ordinary_prediction():
    data = predicted_cohort(2).assign(start=lambda rows: rows["time"] * (rows["whole"] == 1) / 2)
    model = pst.CauseSpecificCox().fit_formula("Surv(start, time, status) ~ x", data)
    pieces = pd.DataFrame({"x": 0.5, "start": [0, 2], "time": [2, 9], "who": 1})
    path = model.predict_path(pieces, [1, 6], subject="who")
    np.testing.assert_allclose(
        path[["incidence_1", "incidence_2"]].T, model.predict_cif(pieces[:1], [1, 6])[0], rtol=1e-9
    )


def test_the_rows_come_from_the_file_or_from_data(tmp_path):
    data = predicted_cohort(3).set_index(pd.Index([f"row {number}" for number in range(250)]))
    model = pst.CoxModel(cause=1).fit_formula(FORMULA + " | id", data)
    model.save(tmp_path / "with.pst", rows=True)
    model.save(tmp_path / "without.pst")
    full, bare = pst.load(tmp_path / "with.pst"), pst.load(tmp_path / "without.pst")
    pd.testing.assert_frame_equal(full.residuals("dfbeta"), model.residuals("dfbeta"))
    pd.testing.assert_frame_equal(full.effect("fraction").table, model.effect("fraction").table)
    pd.testing.assert_series_equal(bare.residuals(data=data[::-1])[::-1], model.residuals())
    pd.testing.assert_frame_equal(pst.anova(bare, data=data), pst.anova(model))
    with pytest.raises(pst.InputError, match="saved without its rows"):
        bare.test_proportionality()
    with pytest.raises(pst.InputError, match="rows that the model was fitted on"):
        bare.residuals(data=data.assign(x=-data["x"]))


def test_nothing_is_known_past_follow_up_or_without_a_predictor():
    data = predicted_cohort(4)
    new = data[:2].assign(x=[np.nan, 0.0])
    for model, formula in (
        (pst.CauseSpecificCox(), FORMULA),
        (pst.CoxModel(), FORMULA.replace("status", "status > 0")),
    ):
        table = model.fit_formula(formula, data).predict_table(new, [0, 5, 1e4])
        is_known = (table["row"] == 1) & (table["time"] < 1e4)
        assert table[is_known].notna().all(axis=None)
        assert table[~is_known].iloc[:, 3:].isna().all(axis=None)


def test_a_ratio_from_effect_has_the_summarys_limits_with_few_clusters():
    model = pst.CoxModel(cause=1).fit_formula(
        "Surv(time, status) ~ x + z + cluster(whole)", predicted_cohort(5)
    )
    expected = model.summary().table.loc["x"]
    found = model.effect("x", [1], reference=0).table.iloc[0]
    np.testing.assert_allclose(
        found[["hazard_ratio", "lower", "upper"]], expected[["hazard_ratio", "lower", "upper"]]
    )
    assert model.test_terms()["p_value"]["x"] == pytest.approx(expected["p_value"])


@pytest.mark.parametrize(
    ("smaller", "larger", "message"),
    [
        ("x + z", "x", "special case"),
        ("z", "ns(x, 3)", "special case"),
        ("x", "x + I(ifelse(z > 1, NA, z))", "fitted on 250 and"),
        ("x", "x + z + strata(whole)", "differ in their strata"),
        ("x", "x + z + offset(fraction)", "differ in their offsets"),
    ],
)
@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
def test_anova_refuses_models_that_are_not_nested(smaller, larger, message):
    fits = (
        pst.CoxModel(cause=1).fit_formula(f"Surv(time, status) ~ {right}", predicted_cohort(6))
        for right in (smaller, larger)
    )
    with pytest.raises(pst.InputError, match=message):
        pst.anova(*fits)


def test_refusals():
    data = predicted_cohort(7)
    model = pst.FineGray(1).fit_formula("Surv(time, status) ~ x * z + factor(whole)", data)
    for call, message in (
        (lambda: model.residuals(), "'schoenfeld'"),
        (lambda: model.effect("x"), "depends on 'z'"),
        (lambda: model.effect("x", at={"z": 0, "w": 1}), "does not depend on 'w'"),
        (lambda: model.effect("whole"), "is a factor in this model"),
        (lambda: model.effect("y"), "no column 'y'"),
        (
            lambda: pst.CoxModel(cause=1).fit_formula("Surv(time, status) ~ 1", data).test_proportionality(),
            "no coefficients",
        ),
        (
            lambda: pst.CauseSpecificCox().fit_formula(
                "Surv(time, status) ~ x + I(status == 2 | z > 0)", data
            ),
            "For the cause 2",
        ),
    ):
        with pytest.raises(pst.InputError, match=message):
            call()

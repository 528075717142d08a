"""Delayed entry, tuning by default, partial dependence and limits for importance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.datasets import simulate_clustered, simulate_competing
from tests.naive_statistics import cause_logrank
from tests.samples import awkward_data, effective
from tests.test_forest_splits import nodes_with_rows

ENTRY = "Surv(start, stop, status) ~ smooth + gappy + colour + site | id"
FIXED = {"max_features": 2, "min_samples_leaf": 5, "random_state": 0}


@pytest.mark.r
@pytest.mark.parametrize("weights", [None, "fraction"])
def test_with_entry_times_an_unsplit_forest_is_multi_state_survfit(weights):
    from pysurvtree.r.session import run_r

    data, times = awkward_data(1, 200, n_causes=3), [1, 2.5, 8, 20]
    forest = pst.CompetingRisksForest(1, criterion="logrank", max_depth=0, max_samples=1.0).fit_formula(
        ENTRY, data, weights
    )
    code = "t(summary(survfit(Surv(start, stop, factor(status)) ~ 1, d, weights = w, id = seq_along(w)), times)$pstate)"
    expected = run_r(code, d=data, w=data[weights] if weights else np.ones(200), times=times)
    assert_allclose(forest.predict_cif(data[:1], times)[0], expected[1:], rtol=1e-10)
    assert_allclose(forest.predict_survival(data[:1], times)[0], expected[0], atol=1e-12)


@pytest.mark.parametrize("n_cuts", [4, None])
def test_with_entry_times_splits_have_the_naive_statistic(n_cuts):
    data = awkward_data(2, 170, n_causes=2)
    forest = pst.CompetingRisksForest(1, criterion="logrank", n_cuts=n_cuts, bootstrap=True, **FIXED)
    forest.fit_formula(ENTRY, data, "fraction")
    data = data.assign(
        time=data["stop"],
        entry=data["start"],
        weight=effective(data["fraction"], data["status"], data["stop"], data["start"]),
    )
    found = [
        (tree.nodes.statistic[node], cause_logrank(rows, "logrank")[1](left))
        for tree, node, rows, left in nodes_with_rows(forest, data)
        if tree.is_split[node]
    ]
    assert len(found) > 5
    assert_allclose(*zip(*found, strict=True), rtol=1e-9)


@pytest.mark.r
@pytest.mark.parametrize(("n_causes", "criterion"), [(1, "modified_gray"), (2, "logrank")])
def test_a_forest_with_entry_times_passes_its_audit(n_causes, criterion, tmp_path):
    data = awkward_data(3, 200, n_causes)
    forest = pst.CompetingRisksForest(20, criterion=criterion, random_state=0).fit_formula(
        ENTRY, data, "whole"
    )
    report = pst.validate(forest, data, budget=120)
    assert report.passed, report
    forest.save(tmp_path / "forest.pst", rows=True)
    assert str(pst.load(tmp_path / "forest.pst")) == str(forest)
    forest.report().to_html(tmp_path / "forest.html")


def test_what_is_not_valid_with_entry_times_is_refused():
    data = awkward_data(3, 200, n_causes=2)
    with pytest.raises(pst.InputError, match="Use criterion='logrank'"):
        pst.CompetingRisksForest(5).fit_formula(ENTRY, data)
    forest = pst.CompetingRisksForest(30, criterion="logrank", random_state=0).fit_formula(ENTRY, data)
    assert "integrated_brier" not in forest.oob_scores()
    assert "discordance" in forest.tuning_
    for invalid in (lambda: forest.oob_scores([1, 5]), lambda: forest.oob_calibration(5, 1)):
        with pytest.raises(pst.InputError, match="not valid with entry times"):
            invalid()


def test_the_defaults_follow_the_strength_of_the_signal():
    def fit(design, **settings):
        data = simulate_competing(design, 600, random_state=0)
        data["time"] = (
            data["time"].sample(frac=1, random_state=0).to_numpy() if design == "weak" else data["time"]
        )
        return pst.CompetingRisksForest(100, random_state=0, **settings).fit_formula(
            "Surv(time, status) ~ .", data
        )

    strong, weak = fit("quadratic"), fit("weak")
    assert strong.chosen_["min_samples_leaf"] < weak.chosen_["min_samples_leaf"]
    assert (
        strong.tuning_.loc[strong.tuning_["integrated_brier"].idxmin()].drop("integrated_brier").to_dict()
        == strong.chosen_
    )
    assert "slightly optimistic" in str(strong)
    again = fit("quadratic", **strong.chosen_)
    assert not hasattr(again, "tuning_")
    assert np.array_equal(again.oob_mortality_, strong.oob_mortality_)
    assert set(fit("weak", max_features=3).tuning_["max_features"]) == {3}


def test_an_unlucky_draw_does_not_end_a_branch():
    X = pd.DataFrame({"x": np.arange(40) // 20, **{f"constant{k}": 1.0 for k in range(9)}})
    forest = pst.CompetingRisksForest(20, max_features=1, min_samples_leaf=1, random_state=0)
    forest.fit(X, pst.Surv(np.arange(40), np.ones(40)))
    assert {len(member.nodes.feature) for member in forest.model_.ensemble.members} == {3}


@pytest.mark.parametrize(("predictor", "values"), [("smooth", [-1, 0.3]), ("colour", None)])
def test_partial_dependence_is_the_mean_prediction(predictor, values):
    data = awkward_data(4, 200, n_causes=2)
    forest = pst.CompetingRisksForest(10, **FIXED).fit_formula(
        "Surv(time, status) ~ smooth + gappy + colour", data, "fraction"
    )
    found = forest.partial_dependence(predictor, [0, 4], tau=9, values=values)
    assert found.values == (values or list("abcde"))
    for place, value in enumerate(found.values):
        rows = data.assign(**{predictor: value})
        assert_allclose(
            found.incidence[place], np.average(forest.predict_cif(rows, [0, 4]), 0, data["fraction"])
        )
        assert_allclose(
            found.to_frame().loc[value, "years_lost"],
            np.average(forest.predict_mortality(rows, 9), 0, data["fraction"]),
        )
    few = data[["smooth", "gappy", "colour"]][:5]
    found = forest.partial_dependence(predictor, [0, 4], values=[value], data=few)
    assert_allclose(
        found.incidence[0], forest.predict_cif(few.assign(**{predictor: value}), [0, 4]).mean(axis=0)
    )
    assert len(found.plot().axes) == 3
    with pytest.raises(pst.InputError, match="Did you mean 'smooth'"):
        forest.partial_dependence("smoth")


def test_limits_for_importance_rest_on_clusters():
    data = simulate_clustered(n_clusters=600, censoring=4.5, random_state=0)
    forest = pst.CompetingRisksForest(50, **FIXED).fit_formula("Surv(time, status) ~ . | id", data)
    limits = forest.importance_limits(n_subsamples=30).xs(1, level="cause")
    assert_allclose(limits["importance"], forest.importance()[1])
    assert limits["lower"]["x1"] > 0 > limits["lower"][["x3", "x4"]].max()
    # Copies of the rows within their clusters add no information, so the limits must not narrow as for new rows.
    copies = pd.concat([data] * 9)
    forest.set_params(min_samples_leaf=45).fit_formula("Surv(time, status) ~ . | id", copies)
    assert forest.importance_limits(n_subsamples=30)["std_error"].mean() > 0.67 * limits["std_error"].mean()


def test_rfsrc_gives_importance_for_a_logical_status():
    data, formula = (
        pst.datasets.load("pbc").assign(dead=lambda rows: 1 * (rows["status"] == 2)),
        "~ age + bili",
    )
    logical, coded = (
        pst.r.rfsrc(f"Surv(time, {status}) {formula}", data, 10, importance=True, seed=1).importance
        for status in ("status == 2", "dead")
    )
    assert logical.to_dict() == coded.to_dict()


def test_a_pilot_estimates_the_error_of_the_whole_forest():
    """With leaves of 3, the plain out-of-bag error of 40 trees is far too high."""
    data = pst.datasets.simulate_competing("weak", 3000, random_state=0)

    def fit(n_trees, **settings):
        forest = pst.CompetingRisksForest(
            n_trees, min_samples_leaf=3, n_cuts=1, combine="chi2", random_state=0, **settings
        )
        return forest.fit_formula("Surv(time, status) ~ .", data)

    whole = fit(1000)
    truth, plain = (
        forest.oob_scores()["integrated_brier"].mean()
        for forest in (whole, fit(40, max_features=whole.chosen_["max_features"]))
    )
    assert abs(whole.tuning_["integrated_brier"].min() - truth) < (plain - truth) / 4

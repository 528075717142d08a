"""Assessments: their errors by other means, their invariances, and what they refuse."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.cohorts import predicted_cohort

FORMULA = "Surv(time, status) ~ x + z"
LIMITS = ["estimate", "std_error", "lower", "upper"]


def assessed(data, **options):
    options = {"y": "Surv(time, status)", "thresholds": [0.3]} | options
    return pst.assess({"good": "good", "poor": "poor"}, data, 5.5, cause=1, **options)


def everything(result):
    tables = result.scores, result.contrasts, result.net_benefit, result.net_benefit_contrasts
    return pd.concat(tables, ignore_index=True)


def estimate(result, measure, model=None):
    scores = result.scores[result.scores["measure"] == measure]
    return scores["estimate"].iloc[0] if model is None else scores.set_index("model")["estimate"][model]


def test_errors_are_derivatives_in_the_clusters_weights():
    data = predicted_cohort(3, 600).assign(id=lambda rows: rows["id"] % 40)

    def table(weights):
        return everything(assessed(data, cluster="id", weights=weights.to_numpy()))

    def moved(cluster, step):
        return table(data["fraction"] * (1 + step * (data["id"] == cluster)))["estimate"]

    slopes = pd.DataFrame([(moved(cluster, 1e-4) - moved(cluster, -1e-4)) / 2e-4 for cluster in range(40)])
    found = table(data["fraction"]).assign(by_slopes=np.sqrt((slopes**2).sum() * 40 / 39))
    ratio = (found["std_error"] / found["by_slopes"]).groupby(found["measure"].fillna("benefit"))
    # The censoring curve's part is taken to first order, as in Score. That of the pseudo-values is left out.
    tolerances = {
        "observed_expected": 1e-6,
        "benefit": 1e-6,
        "calibration_intercept": 0.05,
        "calibration_slope": 0.05,
    }
    for measure in ("auc", "concordance", "brier", "ipa", *tolerances):
        np.testing.assert_allclose(
            ratio.get_group(measure), 1, rtol=tolerances.get(measure, 2e-3), err_msg=measure
        )


@pytest.mark.parametrize("tied", [False, True])
def test_invariances(tied):
    data = predicted_cohort(4, tied=tied)

    def require_alike(one, other, columns=LIMITS):
        np.testing.assert_allclose(
            everything(one)[columns], everything(other)[columns], rtol=1e-7, atol=1e-12
        )

    plain, copied = assessed(data), data.loc[data.index.repeat(data["whole"])]
    require_alike(plain, assessed(data.sample(frac=1, random_state=0)))
    require_alike(plain, assessed(data, cluster=np.arange(len(data))))
    require_alike(plain, assessed(pd.concat([data] * 3), cluster=np.tile(np.arange(len(data)), 3)))
    require_alike(assessed(data, weights="whole"), assessed(copied))
    require_alike(assessed(data, weights="fraction"), assessed(data, weights=data["fraction"] * 1000.5))
    # Follow-up that ends at the horizon tells as much.
    cut = data.assign(time=data["time"].clip(upper=5.5), status=data["status"] * (data["time"] <= 5.5))
    require_alike(plain, assessed(cut))


def test_a_model_is_judged_as_its_predictions_are():
    old, new = predicted_cohort(5), predicted_cohort(6)
    models = {
        "cox": pst.CauseSpecificCox(),
        "fine-gray": pst.FineGray(cause=1),
        "tree": pst.CompetingRisksTree(cause=1, random_state=0),
        "forest": pst.CompetingRisksForest(20, random_state=0),
    }
    for model in models.values():
        model.fit_formula(FORMULA + " + cluster(id)", old)
    result = pst.assess(models, new, [3, 6])
    risks = {name: model.predict_risk(new, [3, 6], cause=1) for name, model in models.items()}
    given = pst.assess(risks, pst.Surv(new["time"], new["status"]), [3, 6], cause=1, cluster=new["id"])
    pd.testing.assert_frame_equal(result.scores, given.scores)
    assert (len(result.scores), len(result.contrasts)) == (4 * 2 * 10, 6 * 2 * 7)
    assert (result.over_time["time"].nunique(), given.over_time["time"].nunique()) == (10, 2)
    on_arrays = pst.CauseSpecificCox().fit(old[["x", "z"]], pst.Surv(old["time"], old["status"]))
    arguments = {"X": new[["x", "z"]], "y": pst.Surv(new["time"], new["status"]), "cluster": new["id"]}
    every_cause = pst.assess({"cox": on_arrays}, arguments, [3, 6]).scores
    assert every_cause["cause"].unique().tolist() == [1, 2]
    pd.testing.assert_frame_equal(every_cause[:20], result.scores[:20])


def test_a_constant_risk_has_no_slope_and_risks_of_zero_are_taken():
    data = predicted_cohort(7)
    observed = pst.cumulative_incidence(pst.Surv(data["time"], data["status"])).at(5.5)[0, 0]
    result = assessed(data.assign(good=observed, poor=data["poor"] * (data["x"] > -1)))
    scores = result.scores.set_index(["model", "measure"])
    np.testing.assert_allclose(
        scores.loc["good", "estimate"].drop("brier"), [0.5, 0.5, 0, 1, 0, np.nan, 0, 0, 0], atol=1e-9
    )
    assert scores.loc["poor", LIMITS].notna().all(axis=None)
    assert 0 < scores.loc[("good", "ici"), "upper"] < 0.1


def test_before_the_first_event():
    data = predicted_cohort(7)
    scores = pst.assess("good", data, 1e-6, cause=1, y="Surv(time, status)").scores.set_index("measure")[
        "estimate"
    ]
    assert scores["brier"] == pytest.approx((data["good"] ** 2).mean())
    assert scores[["auc", "concordance", "ipa", "observed_expected", "calibration_slope"]].isna().all()


def test_rows_without_a_prediction_are_left_out_for_all_with_a_warning():
    data = predicted_cohort(8)
    with pytest.warns(pst.PysurvtreeWarning, match="10 of 250 rows have no prediction from 'poor'"):
        result = assessed(data.assign(poor=data["poor"].mask(data.index < 10)))
    pd.testing.assert_frame_equal(result.scores, assessed(data[10:]).scores)
    assert "10 without a prediction" in repr(result)


@pytest.mark.parametrize(
    "model", [pst.CauseSpecificCox(), pst.CompetingRisksTree(cause=1, random_state=0)], ids=repr
)
def test_the_rows_of_the_fit_are_refused(model, tmp_path):
    old, new = predicted_cohort(9), predicted_cohort(10)
    model.fit_formula(FORMULA, old).save(tmp_path / "model.pst")
    old.to_csv(tmp_path / "old.csv", float_format="%.15g")
    for seen in (old[::-1], pd.read_csv(tmp_path / "old.csv"), old[:40], pd.concat([new, old[:30]])):
        with pytest.raises(pst.InputError, match=r"was fitted on.*cross_assess"):
            pst.assess(model, seen, 5, cause=1)
    with pytest.raises(pst.InputError, match="cross_assess"):
        pst.assess(pst.load(tmp_path / "model.pst"), old[::-1], 5, cause=1)


def test_coarse_rows_that_recur_by_chance_are_new():
    for seed in range(20):
        old, new = (predicted_cohort(seed + offset, tied=True).round({"x": 0, "z": 0}) for offset in (0, 100))
        model = pst.FineGray(cause=1).fit_formula(FORMULA, old)
        assert pst.assess(model, new, 5.5).method == "Assessment on new rows"
        with pytest.raises(pst.InputError, match="cross_assess"):
            pst.assess(model, old, 5.5)


def test_the_test_sample_of_a_tree_is_refused():
    old, test = predicted_cohort(9), predicted_cohort(10)
    tree = pst.CompetingRisksTree(cause=1, selection="test_sample").fit_formula(FORMULA, old, test=test)
    with pytest.raises(pst.InputError, match=r"size of .* was chosen"):
        pst.assess(tree, test, 5)


def test_a_forest_on_its_own_rows_is_judged_out_of_bag():
    data = predicted_cohort(11)
    forest = pst.CompetingRisksForest(60, random_state=0).fit_formula(FORMULA + " + cluster(id)", data)
    result = pst.assess(forest, data.sample(frac=1, random_state=1), 5, cause=1)
    expected = pst.assess(forest.oob_cif(5), data, 5, cause=1, y="Surv(time, status) ~ cluster(id)")
    np.testing.assert_allclose(result.scores[LIMITS], expected.scores[LIMITS], rtol=1e-8)
    assert "out of bag" in repr(result)
    with pytest.raises(pst.InputError, match="About 100 of these 100 rows"):
        pst.assess(forest, data[:100], 5, cause=1)


def test_rows_that_a_model_cannot_tell_apart_are_ties_out_of_bag_and_across_folds():
    data = predicted_cohort(12, 600).assign(x=lambda rows: rows["x"] > 0)
    y = pst.Surv(data["time"], data["status"])
    forest = pst.CompetingRisksForest(100, random_state=0).fit_formula("Surv(time, status) ~ x", data)
    assert forest.oob_scores()["concordance"][1] == pytest.approx(
        pst.metrics.concordance(y, data["x"], 1, forest.horizon_)
    )
    assert estimate(pst.assess(forest, data, 5, cause=1), "auc") == pytest.approx(
        pst.metrics.auc(y, data["x"], 5, 1)[0]
    )
    null = pst.cross_assess(
        pst.CauseSpecificCox(), "Surv(time, status) ~ 1", data, 5, cause=1, random_state=0
    )
    assert [estimate(null, "auc"), estimate(null, "concordance")] == pytest.approx([0.5, 0.5])
    assert estimate(null, "ipa") == pytest.approx(0, abs=1e-4)


def test_each_fold_is_predicted_by_a_whole_fit_without_its_clusters():
    data, formula = predicted_cohort(13), "Surv(time, status) ~ ns(x, 3) + z + cluster(id)"
    result = pst.cross_assess(
        {"cox": pst.CauseSpecificCox()}, formula, data, 5, 1, n_folds=3, n_repeats=2, random_state=0
    )
    rows, scores, areas = data.iloc[result.predictions.source], [], []
    y = pst.Surv(rows["time"], rows["status"])
    for fold in result.predictions.groups:
        assert (rows.assign(fold=fold).groupby("id")["fold"].nunique() == 1).all()
        risk = np.empty(len(rows))
        for number in range(3):
            model = pst.CauseSpecificCox().fit_formula(formula, rows[fold != number])
            risk[fold == number] = model.predict_risk(rows[fold == number], 5, cause=1)[:, 0]
        scores.append(pst.metrics.brier_score(y, risk, 5, 1)[0])
        weight, is_case = result.predictions.sample.weights_at(5), (y.status == 1) & (y.time <= 5)
        pairs = np.outer(weight * is_case, weight * ~is_case) * (fold[:, None] == fold)
        areas.append((pairs * (risk[:, None] > risk)).sum() / pairs.sum())
    assert [estimate(result, "brier"), estimate(result, "auc")] == pytest.approx(
        [np.mean(scores), np.mean(areas)], rel=1e-9
    )


def test_cross_validation_is_the_same_for_any_order_and_workers():
    data, models = (
        predicted_cohort(14),
        {"forest": pst.CompetingRisksForest(10), "tree": pst.CompetingRisksTree(cause=1)},
    )
    one, other = (
        pst.cross_assess(
            models, FORMULA + " | id", rows, 5, n_folds=3, n_repeats=1, random_state=3, n_jobs=n_jobs
        )
        for rows, n_jobs in ((data, 1), (data[::-1].assign(id=lambda rows: -rows["id"]), 2))
    )
    pd.testing.assert_frame_equal(one.scores, other.scores)
    assert not models["forest"].__sklearn_is_fitted__()


def test_a_tree_of_noise_looks_good_only_in_sample():
    data = predicted_cohort(15, 400).assign(x=np.random.default_rng(0).normal(size=400))
    tree = pst.CompetingRisksTree(cause=1, selection="none").fit_formula(FORMULA, data)
    apparent = pst.assess(tree.predict_risk(data, 5), data, 5, cause=1, y="Surv(time, status)")
    crossed = pst.cross_assess(tree, None, data, 5, n_repeats=2, random_state=0).scores.set_index("measure")
    assert crossed["lower"]["auc"] < 0.5 < crossed["upper"]["auc"] < estimate(apparent, "auc")


def test_pruning_and_tuning_by_hand_are_repeated(monkeypatch):
    data, calls = predicted_cohort(16), []
    tree = pst.CompetingRisksTree(cause=1, selection="none").fit_formula(FORMULA, data).prune(1)
    assert estimate(pst.cross_assess(tree, None, data, 5, n_folds=2, n_repeats=1), "auc") == pytest.approx(
        0.5
    )
    forest = pst.CompetingRisksForest(10).fit_formula(FORMULA, data).tune([5, 40], [1])
    monkeypatch.setattr(pst.CompetingRisksForest, "tune", lambda self, **grid: calls.append(grid) or self)
    pst.cross_assess(forest, None, data, 5, n_folds=2, n_repeats=1)
    assert calls == [{"min_samples_leaf": [5, 40], "max_features": [1]}] * 2


def test_a_few_centres_are_left_out_one_by_one():
    data = predicted_cohort(17).assign(centre=lambda rows: rows["id"] % 4)
    result = pst.cross_assess(pst.FineGray(1), FORMULA + " | id", data, 5, cluster="centre")
    assert result.method == "Cross-validation of whole clusters in 4 folds, once"
    assert "Student's t" in repr(result)
    with pytest.raises(pst.InputError, match="must not part"):
        pst.cross_assess(pst.FineGray(1), FORMULA + " | centre", data, 5, cluster="id")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": "x"}, "must be probabilities"),
        ({"models": np.zeros((250, 2))}, "must be 250 rows × 1 time"),
        ({"models": object()}, "another package's model"),
        ({"models": {}}, "1 to 20 models"),
        ({"times": 1e3}, "past the end of follow-up"),
        ({"times": [5, 5]}, "all differ"),
        ({"cause": None}, "Say with cause="),
        ({"cause": 3}, "cause must be one of"),
        ({"y": None}, "No formula names the outcome"),
        ({"y": "Surv(time / 2, time, status)"}, "enter after time 0"),
        ({"y": "Surv(time, status) ~ x"}, "only the outcome"),
        ({"thresholds": [0.1, 1]}, "between 0 and 1"),
        ({"strata": np.zeros(250)}, "only for a model"),
    ],
)
def test_refusals(changes, message):
    arguments = {
        "models": "good",
        "data": predicted_cohort(1),
        "times": 5,
        "cause": 1,
        "y": "Surv(time, status)",
    }
    with pytest.raises(pst.InputError, match=message):
        pst.assess(**arguments | changes)


def test_what_the_models_and_the_data_must_share():
    old, new = predicted_cohort(5), predicted_cohort(6)
    naive = pst.CoxModel().fit_formula("Surv(time, status == 1) ~ x + cluster(id)", old)
    models = {"naive": naive, "fine-gray": pst.FineGray(1).fit_formula(FORMULA, old)}
    with pytest.raises(pst.InputError, match="have the outcomes"):
        pst.assess(models, new, 5)
    with pytest.raises(pst.InputError, match="with all its causes"):
        pst.assess(models, new, 5, y="Surv(time, status == 1)")
    with pytest.raises(pst.InputError, match="cluster=False"):
        pst.assess(naive, new.drop(columns="id"), 5)
    result = pst.assess(models, new.drop(columns="id"), 8, y="Surv(time, status)", cluster=False)
    assert estimate(result, "observed_expected", "naive") < estimate(result, "observed_expected", "fine-gray")
    assert (
        pst.assess(naive, new.assign(dead=new["status"] == 1), 5, y="Surv(time, dead + 0)").counts.n_events
        == (new["status"] == 1).sum()
    )
    with pytest.raises(pst.InputError, match="Recode the status"):
        pst.assess(pst.CauseSpecificCox().fit_formula(FORMULA, old), new, 5, 4, y="Surv(time, 2 * status)")
    with pytest.raises(pst.InputError, match="too rare to be left out"):
        pst.cross_assess(pst.FineGray(1), FORMULA + " + factor(x == max(x))", new, 5)


@pytest.mark.parametrize(
    ("change", "time", "message"),
    [
        (lambda rows: rows.assign(time=rows["time"] * 365), 1000, "one unit of time"),
        (lambda rows: rows.assign(time=rows["time"] / 30), 0.2, "factor of over 4"),
        (lambda rows: rows.assign(time=rows["time"] / 1e6), 5e-6, "factor of over 4"),
        (lambda rows: rows.assign(x=-rows["x"]), 5, "run the wrong way"),
    ],
)
def test_likely_slips_are_warned_of(change, time, message):
    model = pst.FineGray(1).fit_formula(FORMULA, predicted_cohort(5))
    with warnings.catch_warnings(action="always", record=True) as caught:
        pst.assess(model, change(predicted_cohort(6)), time)
    assert any(message in str(warning.message) for warning in caught)


def test_columns_in_the_wrong_order_are_noted():
    data = predicted_cohort(6).assign(early=lambda rows: rows["good"] * 0.7)
    with pytest.warns(pst.PysurvtreeWarning, match="falls with time"):
        result = pst.assess({"risk": ["good", "early"]}, data, [3, 5], cause=1, y="Surv(time, status)")
    assert "Note: The mean risk" in repr(result)


def test_a_few_events_give_no_limits():
    data = predicted_cohort(6)
    time = data["time"][data["status"] == 1].nsmallest(5).to_numpy()[3:]
    risks = {name: np.outer(data[name], [0.05, 0.05]) for name in ("good", "poor")}
    result = pst.assess(risks, data, time, cause=1, y="Surv(time, status)")
    for table in (result.scores, result.contrasts):
        assert table["upper"].isna().equals(table["time"] == time[0])
    assert "give no limits" in repr(result)


def test_entry_times_cannot_be_left_out():
    old, new = (
        predicted_cohort(seed).assign(start=lambda rows: rows["time"] * (rows["whole"] == 1) / 2)
        for seed in (5, 6)
    )
    formula = "Surv(start, time, status) ~ x"
    model = pst.CauseSpecificCox().fit_formula(formula, old)
    with pytest.raises(pst.InputError, match="enter after time 0"):
        pst.assess(model, new, 5, y="Surv(time, status)")
    with pytest.raises(pst.InputError, match="enter after time 0"):
        pst.cross_assess(model, formula, new, 5, y="Surv(time, status)")
    assert pst.assess(model, new[new["start"] == 0], 5, cause=1).counts.n_rows == (new["start"] == 0).sum()


def test_a_failed_cross_validation_names_its_cause_and_leaves_nothing_running(monkeypatch):
    data, fit, calls = predicted_cohort(6), pst.FineGray.fit_formula, []
    given, named = (
        pst.cross_assess(model, FORMULA, data, 5, 1, n_repeats=1, random_state=0)
        for model in (pst.FineGray(), pst.FineGray(1))
    )
    pd.testing.assert_frame_equal(given.scores, named.scores)
    monkeypatch.setattr(pst.FineGray, "fit_formula", lambda *arguments: calls.append(1) or fit(*arguments))
    with pytest.raises(pst.InputError, match=r"^For 'FineGray': No coefficient"):
        pst.cross_assess(pst.FineGray(1), FORMULA + " + I(2 * x)", data, 5, n_jobs=1)
    assert len(calls) == 2  # one fold, and all the rows


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old, new, formula = predicted_cohort(5), predicted_cohort(6), FORMULA + " | id"
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    model = pst.CauseSpecificCox().fit_formula(formula, old)
    assert run(["fit", "old.csv", formula, "--model=cause_specific_cox", "--save=cox.pst"]) == 0
    options = ["--times=5", "--cause=1", "--output=scores.csv"]
    assert run(["assess", "cox.pst", "new.csv", "--risks=poor", "--plot=plot.png", *options]) == 0
    expected = pst.assess({"cox": pst.load("cox.pst"), "poor": "poor"}, new, 5, 1)
    assert "'cox' was saved without its rows" in repr(expected)
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), expected.scores, check_dtype=False)
    assert repr(expected) in capsys.readouterr().out
    assert run(["assess", "cox.pst", "old.csv", *options]) == 2
    assert "--cross-validate" in capsys.readouterr().err
    assert run(["assess", "cox.pst", "old.csv", "--cross-validate", "--repeats=1", *options]) == 0
    crossed = pst.cross_assess({"cox": model}, None, old, 5, 1, n_repeats=1, random_state=1)
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), crossed.scores, check_dtype=False)
    for wrong in (["--folds=3"], ["--output=new.csv"], ["--cluster=id", "--no-cluster"]):
        assert run(["assess", "cox.pst", "new.csv", "--times=5", *wrong]) == 2

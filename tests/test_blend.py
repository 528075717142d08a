"""The blend: its weights against known truths, and the honesty of its held-out figures."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.datasets import simulate_competing
from tests.samples import awkward_data

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
ALL = "Surv(time, status) ~ ."
AWKWARD = "Surv(time, status) ~ smooth + shared + gappy + colour + grade + cluster(id)"
TIMES = np.array([0, 2, 7, 30.0])


def fit(formula, data, weights=None, n_trees=60, **settings):
    return pst.CompetingRisksBlend(n_trees, random_state=1, **settings).fit_formula(formula, data, weights)


@pytest.fixture(scope="module")
def data():
    return awkward_data(1, 300, 3)


@pytest.fixture(scope="module")
def blend(data):
    return fit(AWKWARD, data)


@pytest.mark.parametrize("enters_late", [False, True])
@pytest.mark.parametrize(("design", "better"), [("linear", "additive"), ("exclusive_or", "forest")])
def test_the_better_member_gets_the_weight(design, better, enters_late):
    data, formula = simulate_competing(design, 2000, 0, random_state=1), ALL
    if enters_late:
        data["start"], formula = (
            np.random.default_rng(0).uniform(-3, 5, 2000).clip(0),
            "Surv(start, time, status) ~ .",
        )
        data = data[data["start"] < data["time"]]
    assert fit(formula, data, n_trees=100).weights_[better] > 0.7


def test_a_small_study_gets_nearly_equal_weights():
    weights = [
        fit(ALL, simulate_competing("weak", 40, random_state=seed)).weights_["forest"] for seed in range(6)
    ]
    assert np.abs(np.subtract(weights, 0.5)).mean() < 0.15


def test_it_is_the_weighted_mean_of_the_separate_estimators(blend, data):
    members = {"forest": pst.CompetingRisksForest(60, random_state=1), "additive": pst.AdditiveCox()}
    for method, arguments in (
        ("predict_cif", [TIMES]),
        ("predict_survival", [TIMES]),
        ("predict_mortality", [9]),
    ):
        parts = [
            blend.weights_[name] * getattr(member.fit_formula(AWKWARD, data), method)(data, *arguments)
            for name, member in members.items()
        ]
        assert_allclose(getattr(blend, method)(data, *arguments), sum(parts), atol=1e-8)
    incidence = blend.predict_cif(data, np.arange(27.0))
    assert (np.diff(incidence) >= 0).all()
    assert incidence.sum(axis=1).max() <= 1 + 1e-12


def test_the_order_of_the_rows_and_the_threads_change_nothing(blend, data):
    shuffled = data.sample(frac=1, random_state=0)
    other = fit(AWKWARD, shuffled, n_jobs=1)
    assert_allclose(other.held_out_cif(TIMES), blend.held_out_cif(TIMES)[shuffled.index], atol=1e-9)


def test_scores_are_those_of_the_held_out_predictions(blend, data):
    y, times = pst.Surv(data["time"], data["status"]), np.linspace(0, np.quantile(data["time"], 0.9), 21)
    scores = blend.held_out_scores()
    expected = pst.metrics.integrated_brier_score(y, blend.held_out_cif(times), times, 2)
    assert scores.loc[(2, "blend"), "integrated_brier"] == pytest.approx(expected)
    assert scores.loc[(2, "forest"), "concordance"] == blend.forest_.oob_scores().loc[2, "concordance"]
    judged = pst.assess(blend, data, 7, 2)
    brier = judged.scores.set_index("measure").loc["brier", "estimate"]
    assert brier == pytest.approx(pst.metrics.brier_score(y, blend.held_out_cif([7]), [7], 2)[0])
    assert "held out" in repr(judged)
    with pytest.raises(pst.InputError, match="was fitted on"):
        pst.assess(blend.additive_, data, 7, 2)


def test_noise_in_copied_rows_scores_as_noise():
    """A fold that parted the copies, or penalties that had seen it, would make it look predictable."""
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(150, 60))).add_prefix("x")
    data = data.assign(time=generator.exponential(size=150), status=1, id=np.arange(150))
    scores = fit(f"{ALL} + cluster(id)", pd.concat([data] * 4, ignore_index=True)).held_out_scores()
    assert scores["ipa"].max() < 0.02


def test_importance_and_dependence():
    data = simulate_competing("linear", 600, 2, random_state=1)
    blend = fit(ALL, data)
    assert {"x1", "x2", "x7", "x8"} <= set(blend.importance()[1].nlargest(8).index)
    assert blend.importance().loc[["x13", "x14"], 1].abs().max() < 0.005
    found = blend.partial_dependence("x1", [20], tau=50, values=[1.0])
    assert_allclose(found.incidence[0], blend.predict_cif(data.assign(x1=1.0), [20]).mean(axis=0))
    assert_allclose(found.years_lost[0], blend.predict_mortality(data.assign(x1=1.0), 50).mean(axis=0))


def test_a_loaded_blend_keeps_its_held_out_results_and_needs_its_rows(blend, tmp_path):
    with pytest.raises(pst.InputError, match="patient data"):
        blend.save(tmp_path / "blend.pst")
    with pytest.raises(pst.InputError, match="patient data"):
        pst.r.write_rds(blend, tmp_path / "blend.rds")
    blend.save(tmp_path / "blend.pst", rows=True)
    loaded = pst.load(tmp_path / "blend.pst")
    assert_array_equal(loaded.held_out_cif(TIMES), blend.held_out_cif(TIMES))
    assert_array_equal(loaded.importance(), blend.importance())


def test_two_clusters_a_lone_event_and_rows_of_weight_zero(data):
    rows = data.assign(id=data["id"] % 2, status=np.arange(300) == 5, whole=np.arange(300) > 0)
    blend = fit(AWKWARD, rows.astype({"whole": int}), "whole")
    assert np.isfinite(blend.predict_risk(rows, TIMES)).all()
    assert np.isnan(blend.held_out_cif(TIMES)[0]).all()
    assert "in 2 folds of whole clusters" in str(blend)


def test_cross_assess_refits_both(data):
    models = {"blend": pst.CompetingRisksBlend(10, n_folds=2), "additive": pst.AdditiveCox()}
    result = pst.cross_assess(
        models, "Surv(time, status > 0) ~ smooth + gappy | id", data, 5, n_repeats=1, random_state=1
    )
    assert (result.scores.query("measure == 'auc'")["lower"] > 0.5).tolist() == [True, True]


def test_the_command(data, tmp_path, capsys):
    data.to_csv(tmp_path / "rows.csv", index=False)
    files = {
        "--save": "b.pst",
        "--report": "b.html",
        "--json": "b.json",
        "--plot-effects": "e.png",
        "--plot": "p.png",
    }
    outputs = [f"{option}={tmp_path / name}" for option, name in files.items()]
    assert run(["blend", str(tmp_path / "rows.csv"), AWKWARD, "--trees=20", "--with-rows", *outputs]) == 0
    expected = fit(AWKWARD, pst.read_table(tmp_path / "rows.csv"), n_trees=20)
    assert capsys.readouterr().out == f"{expected}\n"
    assert json.loads((tmp_path / "b.json").read_text())["weights"] == expected.weights_
    assert "There is no picture" not in (tmp_path / "b.html").read_text()
    assert (
        run(
            [
                "predict",
                str(tmp_path / "b.pst"),
                str(tmp_path / "rows.csv"),
                "--times=7",
                f"--output={tmp_path / 'p.csv'}",
            ]
        )
        == 0
    )
    found = pd.read_csv(tmp_path / "p.csv").filter(like="incidence_2")
    assert_allclose(found, expected.predict_risk(pst.read_table(tmp_path / "rows.csv"), 7, 2), atol=1e-6)

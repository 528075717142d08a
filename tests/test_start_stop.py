"""Delayed entry, predictors that change in time, and recurrent events."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysurvtree as pst
from pysurvtree.cli.main import run
from validation import designs

INFECTIONS = "Surv(tstart, tstop, status) ~ treat + cluster(id)"
VISITS = "Surv(start, time, status) ~ marker + cluster(id)"
FOREST = {"n_estimators": 40, "max_features": 1, "min_samples_leaf": 5, "random_state": 0}
fixed_values_are_meant = pytest.mark.filterwarnings("ignore:The predictors change in time")


@pytest.fixture
def cgd():
    return pst.datasets.load("cgd")


@pytest.fixture(scope="module")
def visits():
    return designs.visits(np.random.default_rng(0))


def in_whole_units(data, per_unit):
    data = data.assign(start=np.ceil(per_unit * data["start"]), time=np.ceil(per_unit * data["time"]))
    return data[data["start"] < data["time"]]


def with_pauses(data):
    """A subject is not at risk for a while after each event."""
    data = data.assign(start=data["start"] + 0.03 * (data["start"] > 0))
    return data[data["start"] < data["time"]]


def chains():
    generator = np.random.default_rng(0)
    recurrent, changing = (
        designs.recurrences(generator),
        designs.visits(generator).rename(columns={"marker": "x1"}),
    )
    panels = pd.DataFrame(
        [(year, year + 1, 0) for last in generator.integers(1, 6, 100) for year in range(last)],
        columns=["start", "time", "status"],
    )
    panels = panels.assign(x1=generator.normal(size=len(panels)), status=1 * (panels["start"].shift(-1) == 0))
    on_age_scale = changing[["start", "time"]].add(generator.uniform(40, 70, 400)[changing["id"]], axis=0)
    return {
        "exact": recurrent.sample(frac=1, random_state=0),
        "days": in_whole_units(recurrent, 365).sample(frac=1, random_state=0),
        "months, shuffled": in_whole_units(recurrent, 12).sample(frac=1, random_state=0),
        "changing": changing.sample(frac=1, random_state=0),
        "changing, in order": in_whole_units(changing, 2),
        "by age": changing.assign(**on_age_scale),
        "pauses": with_pauses(recurrent),
        "numbered days": in_whole_units(changing, 365)
        .query("time > start + 1")
        .eval("start = start + (start > 0)"),
        "panels": panels.sample(frac=1, random_state=0),
    }


@pytest.mark.parametrize("name", list(chains()))
@pytest.mark.parametrize(
    "model", [pst.ClusteredSurvivalTree(), pst.CompetingRisksForest()], ids=["tree", "forest"]
)
def test_rows_that_chain_need_their_subject(name, model):
    with pytest.raises(pst.InputError, match=r"Add cluster\(id\)"):
        model.fit_formula("Surv(start, time, status) ~ x1", chains()[name])


@pytest.mark.parametrize("n_rows", [30, 300, 5000])
@pytest.mark.parametrize("clock", ["years", "whole entries", "mostly from zero", "days as years", "exact"])
@pytest.mark.parametrize("order", [None, "start", "time"])
def test_plain_delayed_entry_is_not_taken_for_a_chain(n_rows, clock, order):
    for seed in range(5):
        generator = np.random.default_rng(seed)
        start, lifetime = generator.uniform(50, 80, n_rows), generator.exponential(6, n_rows)
        if clock == "mostly from zero":
            start = generator.uniform(0, 5, n_rows) * (generator.random(n_rows) < 0.3)
        start = start if clock in ("exact", "days as years") else np.floor(start)
        time = start + 0.01 + np.minimum(lifetime, 4.99)
        time = np.ceil(time) if clock in ("years", "mostly from zero") else time
        data = pd.DataFrame(
            {
                "start": start,
                "time": time,
                "status": lifetime < 5,
                "age": start,
                "x": generator.normal(size=n_rows).round(2),
            }
        )
        if clock == "days as years":
            data[["start", "time"]] = ((data[["start", "time"]] * 365.25).round() / 365.25).round(3)
        tree = pst.ClusteredSurvivalTree(selection="none", max_depth=0)
        tree.fit_formula("Surv(start, time, status) ~ age + x", data.sort_values(order) if order else data)
        assert not tree.model_.counts.has_recurrences
        assert not tree.model_.counts.predictors_change


def test_a_cluster_per_row_says_that_the_rows_are_independent(cgd):
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(INFECTIONS, cgd.assign(id=cgd.index))
    assert (tree.n_leaves_, tree.model_.counts.has_recurrences) == (2, False)


@pytest.mark.parametrize("cluster", ["id", "center", None])
def test_free_of_the_event_means_the_first(cgd, cluster):
    first = cgd[cgd["enum"] == 1]
    expected = pst.kaplan_meier(pst.Surv(first["tstop"], first["status"]), first["treat"]).at(300)
    assert expected[0] == pytest.approx(0.508, abs=5e-4)
    y, clusters = pst.Surv(cgd["tstop"], cgd["status"], entry=cgd["tstart"]), cgd.get(cluster)
    assert_allclose(pst.kaplan_meier(y, cgd["treat"], cluster=clusters).at(300), expected)
    assert_allclose(pst.cumulative_incidence(y, cgd["treat"], cluster=clusters).at(300)[:, 0], 1 - expected)
    if cluster:
        formula, arms = (
            INFECTIONS.replace("(id)", f"({cluster})"),
            cgd.drop_duplicates("treat").sort_values("treat"),
        )
        tree = pst.ClusteredSurvivalTree("robust_logrank", selection="none").fit_formula(formula, cgd)
        forest = pst.CompetingRisksForest(**FOREST | {"max_samples": 1.0}).fit_formula(formula, cgd)
        means = pst.mean_cumulative(y, cgd["treat"], cluster=clusters).at(300)
        assert_allclose(tree.predict_survival(arms, 300), expected)
        assert_allclose(tree.predict_mean_events(arms, 300), means)
        assert_allclose(forest.predict_survival(arms, 300), expected, atol=0.01)
        assert_allclose(forest.predict_cumulative_hazard(arms, 300)[:, 0], means, atol=0.02)


def test_plots_and_reports_show_the_mean_number_of_events(cgd, tmp_path):
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(INFECTIONS, cgd)
    assert "Mean events" in [ax.get_ylabel() for ax in tree.plot().axes]
    assert [ax.get_ylabel() for ax in tree.amalgamate().plot().axes] == [
        "Mean events",
        "Free of a first event",
    ]
    for model in (tree, pst.CompetingRisksForest(**FOREST).fit_formula(INFECTIONS, cgd)):
        report = model.report()
        report.to_html(tmp_path / "page.html")
        assert "mean number of events" in (tmp_path / "page.html").read_text()
        assert report.values["curves"][-1]["mean_events"][-1] > 1


def test_tests_and_models_say_when_recurrences_have_no_subject(cgd):
    y = pst.Surv(cgd["tstop"], cgd["status"], entry=cgd["tstart"])
    for call in (lambda: pst.logrank_test(y, cgd["treat"]), lambda: pst.CoxModel().fit(cgd[["treat"]], y)):
        with pytest.warns(pst.PysurvtreeWarning, match="Name the subject as the cluster"):
            call()
    with pytest.raises(pst.InputError, match="needs the subjects"):
        pst.mean_cumulative(y)


@fixed_values_are_meant
@pytest.mark.parametrize(
    "model",
    [pst.ClusteredSurvivalTree(selection="none"), pst.CompetingRisksForest(**FOREST)],
    ids=["tree", "forest"],
)
def test_a_leaf_that_nobody_has_entered_has_a_poor_and_smooth_prognosis(model, visits):
    """Nobody starts with a marker of 4, whose hazard is 2.2."""
    survival = model.fit_formula(VISITS, visits).predict_survival(
        pd.DataFrame({"marker": [3.5, 4.0]}), np.linspace(0, 5, 101)
    )
    assert (survival[:, 2] > 0.5).all()
    assert ((survival[:, 40] > 0) & (survival[:, 40] < 0.5)).all()
    assert np.abs(np.diff(survival)).max() < 0.3


def test_entry_at_zero_changes_no_prediction(retinopathy):
    data = retinopathy.assign(start=0.0)
    # Nothing is left to chance, since a further column changes the order in which rows are drawn.
    forest = pst.CompetingRisksForest(2, max_features=None, min_samples_leaf=20, n_cuts=None, max_samples=1.0)
    for model in (pst.ClusteredSurvivalTree(selection="none"), forest):
        found = [
            model.fit_formula(f"Surv({entry}futime, status) ~ age + risk | id", data).predict_survival(
                data, [10, 70]
            )
            for entry in ("", "start, ")
        ]
        assert_allclose(*found, atol=1e-12)


@fixed_values_are_meant
def test_without_borrowing_a_leaf_has_its_kaplan_meier_curve(visits):
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=2, min_at_risk=0).fit_formula(VISITS, visits)
    y, leaves = pst.Surv(visits["time"], visits["status"], entry=visits["start"]), tree.apply(visits)
    expected = pst.kaplan_meier(y, leaves, cluster=visits["id"]).at([1, 5])
    assert_allclose(
        tree.predict_survival(visits, [1, 5]), expected[np.unique(leaves, return_inverse=True)[1]]
    )


ALONG_PATHS = [
    pst.CoxModel(),
    pst.GammaFrailtyCox(theta=0.2),
    pst.ExponentialFrailty(),
    pst.ClusteredSurvivalTree(random_state=0),
    pst.CompetingRisksForest(**FOREST | {"min_samples_leaf": 40}),
]


@pytest.mark.parametrize("model", ALONG_PATHS, ids=lambda model: type(model).__name__)
def test_a_path_is_calibrated_and_one_row_is_labelled(model, visits):
    model.fit_formula(VISITS, visits)
    truth = visits[visits["time"] == 6].set_index("id")["truth"]
    rows = visits[visits["id"].isin(truth.index)].drop(columns="status").sample(frac=1, random_state=0)
    found = model.predict_path(rows, [6]).set_index("subject")["survival"]
    assert abs((found - truth).mean()) < 0.05
    assert "holds its values fixed" in str(model)
    first = rows[rows["start"] == 0]
    with pytest.warns(pst.PysurvtreeWarning, match="holds its row's values fixed"):
        held_fixed = model.predict_survival(first.sort_values("id"), [2, 6])
    assert held_fixed[:, 1].mean() - truth.mean() > 0.05
    # A path whose values never change is the curve of one row.
    constant = rows.assign(marker=rows["id"].map(first.set_index("id")["marker"]))
    assert_allclose(model.predict_path(constant, [2, 6])["survival"], held_fixed.ravel(), atol=1e-10)


@fixed_values_are_meant
def test_a_path_with_competing_causes(visits):
    data = visits.assign(status=visits["status"] * (1 + visits["id"] % 2))
    forest = pst.CompetingRisksForest(criterion="logrank", **FOREST).fit_formula(VISITS, data)
    rows = pd.DataFrame({"id": "a", "start": [0, 2], "time": [2, 3], "marker": [0.0, 2.0]})
    found, cif = forest.predict_path(rows, [5]).iloc[0], forest.predict_cif(rows, [2, 5])
    alive = 1 - cif[:, :, 0].sum(axis=1)
    expected = cif[0, :, 0] + alive[0] / alive[1] * (cif[1, :, 1] - cif[1, :, 0])
    assert_allclose(
        found[["incidence_1", "incidence_2", "survival"]].astype(float), [*expected, 1 - expected.sum()]
    )
    with pytest.raises(pst.InputError, match="two rows for the same time"):
        forest.predict_path(rows.assign(start=0), [5])


@fixed_values_are_meant
def test_partial_dependence_is_the_mean_of_pooled_predictions(visits):
    forest = pst.CompetingRisksForest(**FOREST).fit_formula(VISITS, visits)
    found, row = forest.partial_dependence("marker", [3], values=[1.5]), pd.DataFrame({"marker": [1.5]})
    assert_allclose(found.incidence, forest.predict_cif(row, [3]))
    assert_allclose(found.years_lost, forest.predict_mortality(row))


@pytest.mark.filterwarnings("default::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize("model", ALONG_PATHS, ids=lambda model: type(model).__name__)
def test_saved_models_and_the_command_follow_paths(model, visits, tmp_path, capsys):
    saved, rows = str(tmp_path / "model.pst"), str(tmp_path / "rows.csv")
    model.fit_formula(VISITS, visits).save(saved, rows=True)
    assert_array_equal(pst.load(saved).predict_path(visits, [3]), model.predict_path(visits, [3]))
    visits[:40].to_csv(rows, index=False)
    assert run(["predict", saved, rows, "--times=3,7", "--path"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(table.query("time == 3")["survival"], model.predict_path(visits[:40], [3])["survival"])
    assert table.query("time == 7")["survival"].isna().all()
    assert run(["predict", saved, rows, "--times=3"]) == 0
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out))["assuming"]) == {"values held fixed"}


@fixed_values_are_meant
@pytest.mark.parametrize(
    "model",
    [pst.ClusteredSurvivalTree(random_state=1), pst.CompetingRisksForest(**FOREST)],
    ids=["tree", "forest"],
)
def test_failing_liver_values_get_a_poor_and_smooth_prognosis(model):
    data = pst.datasets.load("pbcseq")
    data["stop"] = data.groupby("id")["day"].shift(-1).fillna(data["futime"])
    data["death"] = (data["status"] == 2) & (data["stop"] == data["futime"])
    model.fit_formula("Surv(day, stop, death) ~ bili + albumin + cluster(id)", data)
    ill = pd.DataFrame({"bili": [11.5, 12.5], "albumin": 2.2})
    at_two_months, at_five_years = model.predict_survival(ill, [60, 1826]).T
    assert ((at_two_months > 0.1) & (at_two_months < 0.99)).all()
    assert (at_five_years < 0.2).all()
    first_visits = data[data["day"] == 0]
    observed = pst.kaplan_meier(pst.Surv(first_visits["futime"], first_visits["status"] == 2)).at(3652)[0]
    assert model.predict_path(data, [3652])["survival"].mean() == pytest.approx(observed, abs=0.08)


@fixed_values_are_meant
def test_curves_of_numbered_events_are_not_called_means(cgd):
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1)
    tree.fit_formula(f"{INFECTIONS} + strata(later)", cgd.assign(later=cgd["enum"] > 1))
    for figure in (tree.plot(), tree.amalgamate().plot()):
        labels = {ax.get_ylabel() for ax in figure.axes}
        assert "Cumulative hazard,\nvalues held fixed" in labels
        assert not any("Mean" in label for label in labels)


@pytest.mark.parametrize("cluster", [None, "centre"])
def test_recurrences_are_found_across_pauses(cluster):
    data = with_pauses(designs.recurrences(np.random.default_rng(1))).eval("centre = id % 7")
    first = data[data["start"] == 0]
    found = pst.kaplan_meier(
        pst.Surv(data["time"], data["status"], entry=data["start"]), cluster=data.get(cluster)
    )
    assert found.counts.has_recurrences
    assert_allclose(
        found.at([0.5, 2]), pst.kaplan_meier(pst.Surv(first["time"], first["status"])).at([0.5, 2])
    )


def test_children_listed_above_their_parents_are_no_chain():
    generator = np.random.default_rng(0)
    start = np.tile([0, 30], 200) * generator.uniform(1, 1.3, 400)
    y = pst.Surv(start + generator.uniform(1, 28, 400), generator.random(400) < 0.95, entry=start)
    assert not pst.kaplan_meier(y).counts.has_recurrences


def test_recurrences_inside_few_centres_need_their_subject(cgd):
    by_centre = INFECTIONS.replace("(id)", "(center)")
    with pytest.raises(pst.InputError, match=r"cluster\(id\) \+ strata\(centre\)"):
        pst.ClusteredSurvivalTree().fit_formula(by_centre, cgd)
    with pytest.warns(pst.PysurvtreeWarning, match="splits on noise"):
        pst.ClusteredSurvivalTree("exp_frailty", selection="none").fit_formula(by_centre, cgd)
    assert (
        pst.ClusteredSurvivalTree(random_state=0).fit_formula(f"{INFECTIONS} + strata(center)", cgd).n_leaves_
        == 2
    )


def test_numbered_events_of_few_subjects_share_their_clusters(cgd):
    tree = pst.ClusteredSurvivalTree(selection="none")
    assert (
        tree.fit_formula(f"{INFECTIONS} + strata(enum)", cgd[cgd["id"] <= 30]).criterion_ == "frailty_score"
    )
    assert tree.model_.counts.predictors_change


def test_a_cox_model_of_recurrences_predicts_the_first_event(tmp_path):
    data = designs.recurrences(np.random.default_rng(0), 2000)
    data["cause"] = data["status"] * np.random.default_rng(1).integers(1, 3, len(data))
    model = pst.CoxModel().fit_formula("Surv(start, time, status) ~ x1 | id", data)
    model.save(tmp_path / "model.pst")
    by_cause = [
        pst.CoxModel(cause=cause).fit_formula("Surv(start, time, cause) ~ x1 | id", data) for cause in (1, 2)
    ]
    row, free = data[:1].assign(x1=0.0), 2.4 ** (-1 / 1.4)
    assert model.predict_cumulative_hazard(row, [1]) == pytest.approx(1, abs=0.08)
    for found in (
        model.predict_survival(row, [1]),
        pst.load(tmp_path / "model.pst").predict_survival(row, [1]),
        model.predict_path(row, [1])["survival"].to_numpy(),
        1 - np.asarray(pst.cause_specific_incidence(by_cause, row, [1])).sum(),
    ):
        assert found == pytest.approx(free, abs=0.025)


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize("min_at_risk", [10, 0])
def test_a_leaf_may_hold_only_later_events(cgd, min_at_risk, tmp_path):
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1, min_at_risk=min_at_risk)
    tree.fit_formula("Surv(tstart, tstop, status) ~ later | id", cgd := cgd.assign(later=cgd["enum"] > 1))
    tree.save(tmp_path / "tree.pst")
    tree.report().to_html(tmp_path / "page.html")
    pst.r.write_rds(tree, tmp_path / "tree.rds")
    first = cgd[~cgd["later"]]
    expected = pst.kaplan_meier(pst.Surv(first["tstop"], first["status"])).at(200)
    assert_allclose(pst.load(tmp_path / "tree.pst").predict_survival(first[:1], [200])[0], expected)
    assert len(tree.predict_path(cgd, [200])) == 128
    at_first, later = tree.predict_mean_events(cgd[:2], [300])[:, 0]
    assert later > at_first

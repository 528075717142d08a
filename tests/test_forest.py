import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.datasets import simulate_clustered, simulate_competing, true_incidence
from pysurvtree.engine.structure import Tree
from tests.samples import awkward_data

ALL = "Surv(time, status) ~ ."
AWKWARD = "Surv(time, status) ~ smooth + shared + gappy + colour + site + cluster(id)"


def forest_of(n_trees=30, **settings):
    return pst.CompetingRisksForest(n_trees, **{"random_state": 0} | settings)


def unsplit(time, status, **arguments):
    return forest_of(1, max_depth=0, max_samples=1.0).fit(
        np.zeros((len(time), 1)), pst.Surv(time, status, **arguments)
    )


@pytest.mark.parametrize(
    ("time", "status", "times", "expected"),
    [
        ([1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 1, 0], [2], [1 / 3]),
        ([0, 1, 2, 3], [1, 2, 1, 0], [0, 2], [0.25, 0.5]),
        ([1, 2, 3, 4], [1, 2, 1, 0], [99, 0.5, 2.9, 3, 3], [0.5, 0, 0.25, 0.5, 0.5]),
        ([0.1 + 0.2, 0.3, 1, 2], [1, 0, 1, 0], [0.3], [0.25]),
    ],
)
def test_small_cases(time, status, times, expected):
    assert pst.cumulative_incidence(pst.Surv(time, status)).at(times)[0] == pytest.approx(expected)
    assert unsplit(time, status).predict_cif([[0]], times)[0, 0] == pytest.approx(expected)


def test_causes_keep_their_labels():
    assert unsplit([1, 2, 3, 4], ["censored", "relapse", "death", "censored"]).causes_ == ["death", "relapse"]
    y = pst.Surv([1, 2, 3, 4], [2, 5, 0, 5])
    assert pst.metrics.concordance(y, [0, 9, 1, 1], cause=5) == 1
    with pytest.raises(pst.InputError, match="causes 2, 5, not 1"):
        pst.metrics.concordance(y, [0, 9, 1, 1], cause=1)
    for call in (
        lambda: unsplit([1, 2, 3], [1, 2, 2]),
        lambda: pst.cumulative_incidence(pst.Surv([1, 2], [1, 2])),
    ):
        with pytest.raises(pst.InputError, match="may be two causes"):
            call()
    assert unsplit([1, 2, 3], [1, 2, 2], censored=None).causes_ == [1, 2]


@pytest.mark.parametrize("bootstrap", [False, True])
def test_predictions_are_means_of_the_leaves_curves(bootstrap):
    data = awkward_data(9, 200, n_causes=3)
    forest = forest_of(6, bootstrap=bootstrap).fit_formula(AWKWARD, data, "fraction")
    times = np.arange(26.0)
    incidence, hazard, unseen = np.zeros((6, 200, 3, 26)), np.zeros((6, 200, 3, 26)), np.zeros((6, 200))
    y = pst.Surv(data["time"], data["status"])
    for index, member in enumerate(forest.model_.ensemble.members):
        counts, leaves = (
            forest.inbag_counts(index),
            Tree(member.nodes).apply(forest.model_.schema.values(data)),
        )
        assert (pd.Series(counts).groupby(data["id"]).nunique() == 1).all()
        unseen[index] = counts == 0
        for leaf in np.unique(leaves[y.event & (counts > 0)]):
            weights = data["fraction"] * counts * (leaves == leaf)
            incidence[index, leaves == leaf] = pst.cumulative_incidence(y, weights=weights).at(times)
            hazard[index, leaves == leaf] = pst.nelson_aalen(y, weights=weights).at(times)

    def close(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-12)

    def out_of_bag(values):
        return np.einsum(
            "tr,tr...->r...", unseen / np.where(unseen.any(axis=0), unseen.sum(axis=0), np.nan), values
        )

    close(forest.predict_cif(data, times), incidence.mean(axis=0))
    close(forest.predict_cumulative_hazard(data, times), hazard.mean(axis=0))
    close(forest.predict_survival(data, times) + forest.predict_cif(data, times).sum(axis=1), 1)
    close(forest.predict_mortality(data), incidence.mean(axis=0)[:, :, : int(y.time.max())].sum(axis=2))
    close(forest.predict_mortality(data, 2.5), incidence.mean(axis=0)[:, :, :3] @ [1, 1, 0.5])
    close(forest.oob_cif(times), out_of_bag(incidence))
    close(forest.oob_cumulative_hazard(times), out_of_bag(hazard))
    close(forest.oob_survival(times), 1 - out_of_bag(incidence).sum(axis=1))
    close(forest.oob_mortality(2), out_of_bag(incidence)[:, :, :2].sum(axis=2))
    close(forest.oob_mortality_, forest.oob_mortality())


def test_workers_and_row_order_change_nothing():
    data = simulate_competing(n_rows=2500, random_state=0)
    one, two = (forest_of(20, n_jobs=n_jobs).fit_formula(ALL, data) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.oob_cif([9, 50]), two.oob_cif([9, 50]))
    pd.testing.assert_frame_equal(one.importance(), two.importance(), check_exact=True)
    shuffled = data.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(
        forest_of(20).fit_formula(ALL, shuffled).oob_mortality_, one.oob_mortality_[shuffled.index]
    )
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(one)).predict(data), one.predict(data.iloc[:, ::-1])
    )


def test_given_counts_reproduce_a_forest():
    data = awkward_data(1, 200, n_causes=2)
    drawn = forest_of(4, bootstrap=True, n_cuts=None, max_features=None).fit_formula(AWKWARD, data)
    counts = np.array([drawn.inbag_counts(tree) for tree in range(4)])
    given = forest_of(4, n_cuts=None, max_features=None, random_state=9).fit_formula(
        AWKWARD, data, inbag=counts
    )
    np.testing.assert_array_equal(given.oob_mortality_, drawn.oob_mortality_)
    counts[0, data["id"].duplicated().idxmax()] += 1
    with pytest.raises(pst.InputError, match="same count"):
        given.fit_formula(AWKWARD, data, inbag=counts)


def test_clusters_do_not_leak_into_the_out_of_bag_error():
    data = simulate_clustered("D", 150, coefficients=(), dependence=0.95, censoring=None, random_state=0)
    data[["a", "b", "c"]] = np.random.default_rng(1).normal(size=(150, 3))[data["id"] - 1]
    honest, leaking = (
        forest_of(100, min_samples_leaf=3).fit_formula(f"{ALL} {end}", data) for end in ("| id", "- id")
    )
    assert honest.oob_scores()["concordance"][1] == pytest.approx(0.5, abs=0.08)
    assert leaking.oob_scores()["concordance"][1] > 0.75


@pytest.mark.parametrize("design", ["linear", "quadratic", "interaction"])
def test_simulators_follow_their_true_incidence(design):
    data = simulate_competing(design, 100_000, 0, random_state=0)
    observed = pst.cumulative_incidence(pst.Surv(data["time"], data["status"])).at([5, 60])
    np.testing.assert_allclose(observed, true_incidence(data, [5, 60], design).mean(axis=0), atol=0.006)
    assert design != "linear" or (data["status"] == 0).mean() == pytest.approx(0.33, abs=0.01)


@pytest.fixture(scope="module")
def learnt():
    data = simulate_competing(n_rows=1500, random_state=0)
    return forest_of(150).fit_formula(ALL, data), data


def test_scores_are_out_of_bag_and_beat_the_null_model(learnt):
    forest, data = learnt
    y, times = pst.Surv(data["time"], data["status"]), [0, 10, 30, 60]
    scores = forest.oob_scores(times)
    null = np.tile(pst.cumulative_incidence(y).at(times), (len(y), 1, 1))
    tau = forest.horizon_
    assert f"up to the horizon {tau:.4g}" in str(forest)
    for cause in (1, 2):
        assert scores["concordance"][cause] == pytest.approx(
            pst.metrics.concordance(y, forest.oob_mortality(tau)[:, cause - 1], cause, tau)
        )
        for column, cif in (("integrated_brier", forest.oob_cif(times)), ("null_integrated_brier", null)):
            assert scores[column][cause] == pytest.approx(
                pst.metrics.integrated_brier_score(y, cif, times, cause)
            )
    assert (scores["integrated_brier"] < 0.85 * scores["null_integrated_brier"]).all()
    np.testing.assert_allclose(forest.error_path().iloc[-1], 1 - scores["concordance"])


@pytest.mark.parametrize("method", ["random", "permutation", "anti"])
def test_importance_tells_the_causes_apart(learnt, method):
    importance = learnt[0].importance(method)
    noise = importance.loc[[f"x{number}" for number in range(13, 21)]].max()
    assert (importance.loc[["x1", "x2", "x7", "x8"], 1] > noise[1]).all()
    assert (importance.loc[["x3", "x4", "x9", "x10"], 2] > noise[2]).all()
    # What raises one cause also lowers the incidence of the other, but by less.
    assert importance[1]["x7"] > importance[2]["x7"]
    assert importance[2]["x9"] > importance[1]["x9"]


def test_anti_importance_of_stumps_is_that_of_the_flipped_predictor():
    data = simulate_competing(random_state=0)
    forest = forest_of(40, max_depth=1, max_features=1).fit_formula("Surv(time, status) ~ x7 + x1", data)
    unseen = np.array([forest.inbag_counts(tree) == 0 for tree in range(40)])
    flipped = forest.model_.schema.values(data.assign(x7=1 - data["x7"]))
    time_lost = forest.model_.ensemble.leaf_risks(forest.horizon_, False)
    per_tree = np.array(
        [
            lost[Tree(member.nodes).apply(flipped), 0]
            for member, lost in zip(forest.model_.ensemble.members, time_lost, strict=True)
        ]
    )
    y, noised = pst.Surv(data["time"], data["status"]), (per_tree * unseen).sum(axis=0) / unseen.sum(axis=0)
    expected = forest.oob_scores()["concordance"][1] - pst.metrics.concordance(y, noised, 1, forest.horizon_)
    assert forest.importance("anti")[1]["x7"] == pytest.approx(expected, abs=1e-9)


def test_minimal_depth_in_closed_form():
    data = simulate_competing(n_rows=3000, random_state=0).assign(flat=1.0)
    forest = forest_of(5, max_depth=2, max_features=None).fit_formula(
        "Surv(time, status) ~ x7 + x20 + flat", data
    )
    depth = forest.minimal_depth()
    assert depth.depth.to_dict() == {"x7": 0, "x20": 1, "flat": 2}
    assert depth.threshold == pytest.approx(2 / 3 * (1 - (2 / 3) ** 2) + 2 * (2 / 3) ** 3)


def test_selection_and_tuning(learnt):
    forest = learnt[0]
    assert (
        {"x1", "x2", "x7", "x8"}
        <= set(forest.select_variables(1))
        <= {f"x{number}" for number in range(1, 13)}
    )
    tuned = forest.tune([5, 300], [1, 10], n_estimators=40)
    assert (tuned.min_samples_leaf, tuned.max_features, forest.min_samples_leaf, len(tuned.tuning_)) == (
        5,
        10,
        "auto",
        4,
    )
    np.testing.assert_array_equal(
        tuned.oob_mortality_,
        forest_of(150, **tuned.chosen_).fit_formula(ALL, learnt[1]).oob_mortality_,
    )


def test_plots_show_the_fitted_numbers(learnt):
    forest, data = learnt
    ax = forest.plot(data[:2]).axes[1]
    np.testing.assert_allclose(
        ax.lines[1].get_ydata(), forest.predict_cif(data[1:2], ax.lines[1].get_xdata())[0, 1]
    )
    np.testing.assert_allclose(forest.plot_error().lines[0].get_ydata(), forest.error_path()[1])
    assert forest.minimal_depth().plot().lines[0].get_xdata()[0] == forest.minimal_depth().threshold
    calibration = forest.oob_calibration(20, 2, n_groups=5)
    np.testing.assert_allclose(
        calibration.plot().lines[1].get_xydata(), calibration.table[["predicted", "observed"]]
    )
    curves = pst.cumulative_incidence(pst.Surv(data["time"], data["status"]), data["x7"])
    assert [line.get_ydata()[-1] for line in curves.plot(cause=2).lines] == pytest.approx(
        curves.at(1e9)[:, 1, 0]
    )


def test_true_predictions_are_calibrated():
    data = simulate_competing(n_rows=50_000, n_noise=0, random_state=0)
    table = pst.metrics.calibration(
        pst.Surv(data["time"], data["status"]), true_incidence(data, 30, "linear"), 30, 1
    ).table
    np.testing.assert_allclose(table["observed"], table["predicted"], atol=0.02)
    assert table["n"].tolist() == [5000] * 10


def test_scorers_in_cross_validation(learnt):
    data = learnt[1]
    metrics = pst.metrics
    scoring = {
        "c": metrics.concordance_scorer(2, 50),
        "brier": metrics.brier_scorer([10, 30], 2),
        "auc": metrics.auc_scorer(30, 2),
    }
    X, y = data.drop(columns=["time", "status"]), pst.Surv(data["time"], data["status"])
    found = cross_validate(
        make_pipeline(StandardScaler(), forest_of()), X, y, cv=2, scoring=scoring, error_score="raise"
    )
    forest = forest_of().fit(X[750:], y[750:])
    assert found["test_c"][0] == pytest.approx(
        metrics.concordance(y[:750], forest.predict_mortality(X[:750], 50)[:, 1], 2, 50)
    )
    assert found["test_brier"][0] == pytest.approx(
        -metrics.integrated_brier_score(y[:750], forest.predict_cif(X[:750], [10, 30]), [10, 30], 2)
    )
    assert found["test_auc"][0] == pytest.approx(
        metrics.auc(y[:750], forest.predict_cif(X[:750], 30), 30, 2)[0]
    )
    tau = pst.CompetingRisksForest(1, max_depth=0).fit(X, y).horizon_
    by_cause = [
        metrics.concordance(y, forest.predict_mortality(X, tau)[:, cause - 1], cause, tau) for cause in (1, 2)
    ]
    assert forest.score(X, y) == pytest.approx(np.mean(by_cause))


def test_many_causes_and_many_predictors():
    data = simulate_competing(n_rows=200, n_noise=500, random_state=0)
    assert forest_of().fit_formula(ALL, data).importance().shape == (512, 3)
    data = awkward_data(0, 1500, n_causes=15)
    forest = forest_of().fit_formula(AWKWARD, data)
    np.testing.assert_allclose(
        forest.predict_cif(data, [3]).sum(axis=1) + forest.predict_survival(data, [3]), 1
    )
    assert forest.oob_scores()["events"].sum() == (data["status"] > 0).sum()


def test_no_array_of_rows_by_times_is_built():
    data = simulate_competing(n_rows=200_000, n_noise=0, random_state=0)
    forest_of(2).fit_formula(ALL, data[:500]).oob_scores()
    tracemalloc.start()
    forest = forest_of(2).fit_formula(ALL, data)
    forest.oob_scores()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6
    with pytest.raises(pst.InputError, match="fewer times"):
        forest.predict_cif(data, np.linspace(0, 100, 5_000_000))


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("Surv(start, stop, status) ~ smooth", {}, "entry times"),
        ("Surv(time, status) ~ smooth + strata(stratum)", {}, "strata"),
        (AWKWARD, {"cause_weights": [1]}, "each of the causes 1, 2"),
        (AWKWARD, {"cause_weights": {3: 1}}, "not 3"),
        (AWKWARD, {"max_samples": 500}, "max_samples must be"),
        (AWKWARD, {"n_cuts": 0}, "n_cuts must be"),
        (AWKWARD, {"time_weights": lambda t: -t}, "time_weights must return"),
    ],
)
def test_refusals(formula, settings, message):
    with pytest.raises(pst.InputError, match=message):
        forest_of(**settings).fit_formula(formula, awkward_data(0, n_causes=2))


def test_too_little_data_warns():
    with pytest.warns(pst.PysurvtreeWarning, match="No tree split"):
        forest_of(min_samples_leaf=15).fit_formula(ALL, simulate_competing(n_rows=30, random_state=0))


@pytest.mark.parametrize(("least", "reason"), [(30, "no cut leaves"), (41, "which no sample has")])
def test_the_reason_for_no_split_counts_the_rows_of_drawn_clusters(least, reason):
    data = simulate_competing(n_rows=60, random_state=0).assign(site=np.arange(60) % 6)
    with pytest.warns(pst.PysurvtreeWarning, match=reason):
        forest_of(min_samples_leaf=21, min_samples_split=least).fit_formula(f"{ALL} + cluster(site)", data)


def test_command(tmp_path, capsys):
    formula = "Surv(futime, event) ~ age + abo + year"
    pictures = [
        f"--plot{kind}={tmp_path / f'p{kind}.png'}" for kind in ("", "-error", "-importance", "-depth")
    ]
    assert (
        run(
            [
                "forest",
                "transplant",
                formula,
                "--trees",
                "40",
                "--all-cuts",
                "--cause-weight",
                "ltx=1",
                "--progress",
                *pictures,
            ]
        )
        == 0
    )
    forest = forest_of(40, n_cuts=None, cause_weights=[0, 1, 0], random_state=1).fit_formula(
        formula, pst.datasets.load("transplant")
    )
    out, err = capsys.readouterr()
    assert (str(forest) in out, "Growing the forest" in err, len(list(tmp_path.iterdir()))) == (True, True, 4)


def test_metrics_never_guess_the_order_of_named_causes():
    data = pst.datasets.load("transplant")
    forest = pst.CompetingRisksForest(5, random_state=0).fit_formula("Surv(futime, event) ~ abo", data)
    with pytest.raises(pst.InputError, match="which of its causes is 'ltx'"):
        pst.metrics.auc(
            pst.Surv(data["futime"], data["event"]), np.array(forest.predict_cif(data, 100)), 100, "ltx"
        )
    assert pst.Surv([1, 2, 3], pd.Categorical([2, 0, 1], [0, 2, 1])).causes == (1, 2)


def test_an_integral_that_starts_late_is_over_its_own_times():
    y = pst.Surv([1, 2, 3, 4], [1, 1, 1, 1])
    assert pst.metrics.integrated_brier_score(y, np.full((4, 2), 0.5), [3, 4]) == 0.25


def test_scorers_take_a_fine_gray_model():
    data = pst.datasets.load("transplant")
    X, y = data[["year"]], pst.Surv(data["futime"], data["event"])
    model = pst.FineGray("ltx").fit(X, y)
    expected = pst.metrics.brier_score(y, model.predict_cif(X, 100), 100, "ltx")[0]
    assert pst.metrics.brier_scorer(100, "ltx")(model, X, y) == -expected
    with pytest.raises(pst.InputError, match="predicts the cause 'ltx'"):
        pst.metrics.brier_scorer(100, "death")(model, X, y)


@pytest.mark.parametrize("weight", [6, 6.001])
def test_a_case_cohort_sample_gives_the_cohorts_mean_risk(weight):
    errors = []
    for seed in range(3):
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(4000, 10))
        failure = generator.exponential(9 * np.exp(-1.0 * (X[:, 0] > 0.5) - X[:, 1] / 2))
        fails = failure < 1
        kept = fails | (generator.random(4000) < 1 / 6)
        y, weights = pst.Surv(np.minimum(failure, 1)[kept], fails[kept]), np.where(fails, 1, weight)[kept]
        forest = pst.CompetingRisksForest(100, random_state=1).fit(X[kept], y, sample_weight=weights)
        errors.append(forest.predict_risk(X, 1).mean() / np.average(fails[kept], weights=weights) - 1)
    assert abs(np.mean(errors)) < 0.04


def test_each_cause_counts_in_the_importance_by_its_events():
    data = pst.datasets.load("pbc")
    table = (
        pst.CompetingRisksForest(20, random_state=1)
        .fit_formula("Surv(time, status) ~ age + bili", data)
        .importance()
    )
    np.testing.assert_allclose(table["all causes"], (25 * table[1] + 161 * table[2]) / 186)


def test_the_outcome_among_the_predictors_is_warned_of(retinopathy):
    with pytest.warns(pst.PysurvtreeWarning, match="'futime' is both in the outcome and a predictor"):
        pst.CompetingRisksForest(2).fit_formula("Surv(futime, status) ~ trt + futime", retinopathy)

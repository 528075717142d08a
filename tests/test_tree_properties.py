import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pysurvtree as pst
from pysurvtree.data import resampling
from pysurvtree.engine.permuting import cluster_level_predictors, permuted
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests.samples import RETINOPATHY, awkward_data, root_statistic, splits_with_rows

FORMULA = "Surv(stop, status) ~ smooth + gappy + colour + shared + cluster(id)"
SIMULATED = "Surv(time, status) ~ . | id"


def fit(data, criterion="robust_logrank", selection="bootstrap", **settings):
    resamples = {"n_resamples": 4} if selection in ("bootstrap", "cross_validation") else {}
    tree = pst.ClusteredSurvivalTree(
        criterion, selection=selection, max_depth=3, random_state=3, **resamples | settings
    )
    return tree.fit_formula(FORMULA, data)


def assert_same_analysis(one, other, ignore=()):
    pd.testing.assert_frame_equal(one.pruning_path_, other.pruning_path_, rtol=1e-8)
    largest = one.pruning_path_["n_leaves"][0]
    assert largest > 2
    tables = [tree.prune(largest).nodes_.drop(columns=list(ignore)) for tree in (one, other)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-8)


@pytest.mark.parametrize("criterion", CLUSTERED_CRITERIA)
@pytest.mark.parametrize("selection", ["bootstrap", "cross_validation", "test_sample"])
def test_what_must_not_change_a_result(criterion, selection):
    data = awkward_data(6, 180)
    tree = fit(data, criterion, selection, n_jobs=1)
    assert_same_analysis(tree, fit(data, criterion, selection, n_jobs=2))
    assert_same_analysis(tree, fit(data.sample(frac=1, random_state=0), criterion, selection))
    assert_same_analysis(
        tree, fit(data.assign(id=(data["id"] * 37 % 101).map("p{}".format)), criterion, selection)
    )
    assert_same_analysis(
        tree, fit(data.assign(smooth=np.exp(data["smooth"])), criterion, selection), ["threshold"]
    )


@pytest.mark.parametrize("criterion", CLUSTERED_CRITERIA)
def test_a_side_without_events_gives_no_nan(criterion):
    data = pd.DataFrame(
        {"t": [1, 2, 3, 4, 5, 6], "e": [1, 1, 1, 0, 0, 0], "x": [1, 1, 1, 0, 0, 0], "id": [1, 2, 3] * 2}
    )
    tree = pst.ClusteredSurvivalTree(
        criterion, selection="none", min_samples_split=2, min_samples_leaf=1, min_expected_events=0
    )
    if criterion in ("robust_wald", "gamma_frailty"):
        with pytest.warns(pst.PysurvtreeWarning, match="did not split"):
            tree.fit_formula("Surv(t, e) ~ x | id", data)
    else:
        assert tree.fit_formula("Surv(t, e) ~ x | id", data).nodes_["statistic"][0] > 0
    assert np.isfinite(tree.predict(data)).all()


def best_penalised_goodness(nodes, node, alpha):
    children = nodes.index[nodes["parent"].eq(node).fillna(False)]
    if len(children) == 0:
        return 0.0
    return max(
        0.0,
        nodes["statistic"][node]
        - alpha
        + sum(best_penalised_goodness(nodes, child, alpha) for child in children),
    )


def test_each_subtree_is_the_best_for_its_range_of_penalties(retinopathy):
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(RETINOPATHY, retinopathy)
    nodes, path = tree.nodes_.set_index("node"), tree.pruning_path_
    assert len(path) > 8
    for row, next_alpha in zip(path.itertuples(), [*path["alpha"][1:], 1e3], strict=True):
        assert tree.prune(row.n_leaves).nodes_["statistic"].sum() == pytest.approx(row.G)
        for alpha in (row.alpha, next_alpha):
            assert row.G - alpha * (row.n_leaves - 1) == pytest.approx(
                best_penalised_goodness(nodes, 1, alpha), abs=1e-9
            )


def test_test_sample_goodness_is_the_sum_of_tests_on_its_rows():
    learning, test = (pst.datasets.simulate_clustered(random_state=seed) for seed in (1, 2))
    tree = pst.ClusteredSurvivalTree(selection="test_sample", max_depth=2, penalty="log_n")
    largest = tree.fit_formula(SIMULATED, learning, test=test).prune(4)
    total, leaf = 0.0, largest.apply(test)
    for left, right in (([3, 4], [6, 7]), ([3], [4]), ([6], [7])):
        rows = test.assign(z=np.isin(leaf, left))[np.isin(leaf, left + right)]
        total += pst.logrank_test(pst.Surv(rows["time"], rows["status"]), rows["z"], rows["id"]).statistic
    assert tree.pruning_path_.loc[0, ["G_validated", "score"]].tolist() == pytest.approx(
        [total, total - 3 * np.log(800)]
    )


def test_bootstrap_goodness_of_one_split_from_plain_refits(retinopathy):
    tree = pst.ClusteredSurvivalTree(
        max_depth=1, n_resamples=3, min_expected_events=0, min_samples_leaf=1, random_state=5
    )
    tree.fit_formula(RETINOPATHY, retinopathy)
    training, optimism = tree.rows_, []
    for seed in np.random.SeedSequence(5).spawn(4)[1:]:
        sample = retinopathy.iloc[
            training.source[resampling.bootstrap_sample(training.cluster, np.random.default_rng(seed))]
        ]
        sample = sample.assign(id=sample["id"] + 10_000 * sample.groupby(level=0).cumcount())
        stump = clone(tree).set_params(selection="none", n_resamples=None).fit_formula(RETINOPATHY, sample)
        on_all = root_statistic(
            "Surv(futime, status) ~ z | id", retinopathy.assign(z=stump.apply(retinopathy))
        )
        optimism.append(stump.nodes_["statistic"][0] - on_all)
    assert tree.pruning_path_["G_validated"][0] == pytest.approx(
        tree.pruning_path_["G"][0] - np.mean(optimism)
    )


@pytest.mark.parametrize(
    "settings", [{}, {"optimism": "alpha"}, {"selection": "cross_validation"}, {"selection": "test_sample"}]
)
def test_strong_effects_are_found(settings):
    data = pst.datasets.simulate_clustered(n_clusters=600, random_state=0)
    tree = pst.ClusteredSurvivalTree(
        "exp_frailty", max_depth=4, penalty=12, random_state=0, **settings
    ).fit_formula(SIMULATED, data)
    assert sorted(tree.rules().values()) == [
        f"x1 {one} 0.5 and x2 {other} 0.5" for one in ("<=", ">") for other in ("<=", ">")
    ]


def test_a_split_that_no_bootstrap_tree_can_make_earns_nothing(retinopathy):
    tree = pst.ClusteredSurvivalTree(min_samples_split=len(retinopathy), random_state=0).fit_formula(
        RETINOPATHY, retinopathy
    )
    assert tree.pruning_path_.loc[0, ["G", "G_validated"]].tolist() == pytest.approx([26.3413543, 0])


def test_clusters_are_never_divided():
    cluster = np.array([0, 0, 0, 1, 2, 2, 3], np.int32)
    rng = np.random.default_rng(0)
    for _ in range(30):
        sample = resampling.bootstrap_sample(cluster, rng)
        for rows in (sample, *resampling.folds(cluster, 3, rng)):
            assert not set(cluster[rows]) & set(cluster[resampling.rows_outside(rows, 7)])


def test_groups_are_ranked_distinct_and_complete():
    data = pst.datasets.simulate_clustered(n_clusters=500, coefficients=(1.5, 1.5), random_state=0)
    groups = (
        pst.ClusteredSurvivalTree(selection="none", max_depth=2).fit_formula(SIMULATED, data).amalgamate()
    )
    truth = 1 + (data["x1"] <= 0.5) * 1 + (data["x2"] <= 0.5)
    assert groups.predict(data).tolist() == truth.tolist()
    by_group = data.groupby(truth)
    assert groups.table["n"].tolist() == by_group.size().tolist()
    np.testing.assert_allclose(groups.table["event_rate"], by_group["status"].sum() / by_group["time"].sum())
    assert (groups.pairwise["optimistic_p_value"] < 0.05 / 3).all()
    assert groups.merges["critical_value"].tolist() == pytest.approx(
        [6.9604], abs=1e-4
    )  # qchisq(1 - 0.05 / 6, 1)


def test_importance_ranks_the_true_predictors_first():
    data = pst.datasets.simulate_clustered(n_clusters=300, random_state=0)
    tree = pst.ClusteredSurvivalTree(
        "exp_frailty", selection="none", max_depth=4, random_state=0
    ).fit_formula(SIMULATED, data)
    importance = tree.importance(n_trees=30)
    assert set(importance.index[:2]) == {"x1", "x2"}
    assert importance[["x3", "x4"]].abs().max() < importance[["x1", "x2"]].min() / 2
    pd.testing.assert_series_equal(importance, tree.set_params(n_jobs=1).importance(data, n_trees=30))
    assert cluster_level_predictors(tree.rows_).tolist() == [True, False, True, False]
    shuffled = permuted(data["x1"].to_numpy(), data["id"].to_numpy(), np.random.default_rng(0))
    assert (shuffled.reshape(-1, 4) == shuffled[::4, None]).all()


def test_predictions_are_the_leaf_curves_by_stratum():
    data = pst.datasets.load("bladder")
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1).fit_formula(
        "Surv(stop, event) ~ number + strata(enum) | id", data
    )
    found = tree.predict_survival(data, [30, 0, 7.5])
    for _, rows in data.groupby([tree.apply(data), "enum"]):
        expected = pst.kaplan_meier(pst.Surv(rows["stop"], rows["event"])).at([30, 0, 7.5])
        np.testing.assert_allclose(found[rows.index], np.tile(expected, (len(rows), 1)))
    with pytest.raises(pst.InputError, match="no stratum 'enum=9'"):
        tree.predict_survival(data.assign(enum=9), 1)


def test_a_stratum_that_a_leaf_lacks_has_no_curve(retinopathy):
    data = retinopathy.assign(s=np.where((retinopathy["trt"] == 1) & (retinopathy["age"] > 40), "b", "a"))
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(
        "Surv(futime, status) ~ trt + strata(s) | id", data
    )
    with pytest.warns(pst.PysurvtreeWarning, match="node 2 with s=b"):
        assert np.isnan(tree.predict_survival(pd.DataFrame({"trt": [0], "s": ["b"]}), 10)).all()


def test_rules_select_exactly_their_leaves():
    data = awkward_data(7, 400).assign(smooth=lambda d: d["smooth"] / 3)
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=5)
    tree.fit_formula("Surv(stop, status) ~ smooth + gappy + colour + grade | id", data)
    assert len(list(splits_with_rows(tree, data))) > 10
    leaf_of_row = tree.apply(data)
    for leaf, rule in tree.rules().items():
        assert (rows_that_meet(rule, data) == (leaf_of_row == leaf)).all(), rule


def rows_that_meet(rule, data):
    meets = np.ones(len(data), bool)
    for part in rule.split(" and "):
        name, condition = (part[1:-1] if part.startswith("(") else part).split(" ", 1)
        column = data[name]
        sign, value = condition.removesuffix(" or missing").split(" ", 1)
        if sign == "is":
            holds = column.isna() == (value == "missing")
        elif sign == "=" or value.startswith("{"):
            holds = column.isin(value.strip("{}").split(", "))
        elif sign == "in":
            holds = column.between(*map(float, value[1:-1].split(", ")), inclusive="right")
        else:
            holds = column <= float(value) if sign == "<=" else column > float(value)
        meets &= (holds | (column.isna() & condition.endswith("or missing"))).to_numpy()
    return meets


def test_scikit_learn_tools(retinopathy):
    X, y = retinopathy[["trt", "age", "risk"]], pst.Surv(retinopathy["futime"], retinopathy["status"])
    with sklearn.config_context(enable_metadata_routing=True):
        tree = pst.ClusteredSurvivalTree("exp_frailty", selection="none").set_fit_request(cluster=True)
        search = GridSearchCV(tree, {"max_depth": [0, 2]}, cv=GroupKFold(3), error_score="raise")
        search.fit(X, y, cluster=retinopathy["id"], groups=retinopathy["id"])
    assert search.best_params_ == {"max_depth": 2}
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(0.5)
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(
        copy.predict_survival(X, [5, 50]), search.best_estimator_.predict_survival(X, [5, 50])
    )
    structured = np.array(list(zip(y.event, y.time, strict=True)), dtype=[("event", bool), ("time", float)])
    pipeline = make_pipeline(StandardScaler(), pst.ClusteredSurvivalTree(selection="none", max_depth=2)).fit(
        X, structured
    )
    assert pipeline.score(X, y) == pst.ClusteredSurvivalTree(selection="none", max_depth=2).fit(X, y).score(
        X, y
    )


@pytest.mark.parametrize("selection", ["bootstrap", "cross_validation"])
def test_stability_counts_the_resampled_trees_choices(selection):
    data = pst.datasets.simulate_clustered(n_clusters=600, censoring=4.5, random_state=0)
    data["x1"] = np.where(data["x1"] <= 0.5, "low", "high")
    tree = pst.ClusteredSurvivalTree("exp_frailty", selection=selection, max_depth=3, random_state=0)
    found = tree.fit_formula("Surv(time, status) ~ . | id", data).prune(4).stability()
    assert set(found.cuts["cut"][:2]) == {"x1: high | low", "x2 <= 0.5"}
    assert (found.predictors["share"] > 0.5).equals(found.predictors["in_tree"])
    assert found.predictors["share_at_root"].sum() == pytest.approx(1)
    roots = [path.tree.nodes.feature[0] for path in tree.model_.candidates.resampled]
    assert tree.prune(2).stability().predictors["share"]["x1"] == roots.count(0) / 30
    assert len(found.plot().axes) >= 3
    with pytest.raises(pst.InputError, match="needs resampled trees"):
        tree.set_params(selection="none").fit_formula("Surv(time, status) ~ . | id", data).stability()


@pytest.mark.parametrize("selection", ["test_sample", "cross_validation"])
def test_a_reversed_split_earns_nothing_unless_it_is_counted(selection):
    time = np.arange(1.0, 121)
    learning = pd.DataFrame({"time": time, "status": 1, "x": time > 60})
    stump = pst.ClusteredSurvivalTree("logrank", selection=selection, max_depth=1, random_state=0)

    def earned(rule, test):
        test = test if selection == "test_sample" else None
        return (
            stump.set_params(reversed_splits=rule)
            .fit_formula("Surv(time, status) ~ x", learning, test=test)
            .pruning_path_["G_validated"][0]
        )

    assert earned("zero", learning) == earned("count", learning) > 0
    if selection == "test_sample":
        opposite = learning.assign(x=~learning["x"])
        assert (earned("zero", opposite), earned("count", opposite)) == (
            0,
            pytest.approx(earned("count", learning)),
        )


def test_stability_names_a_cut_by_the_levels_that_reach_it():
    group = np.repeat(list("ABC"), [400, 150, 50])
    data = pd.DataFrame(
        {
            "g": group,
            "s": 1,
            "t": np.random.default_rng(0).exponential(np.repeat([1000, 4, 1], [400, 150, 50])),
        }
    )
    tree = pst.ClusteredSurvivalTree("logrank", random_state=0).fit_formula("Surv(t, s) ~ g", data)
    assert tree.stability().cuts.set_index("cut")["share"].to_dict() == {"g: A | B, C": 1, "g: B | C": 1}

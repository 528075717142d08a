"""Weighted draws of predictors, importance of groups and on new rows, proximity and imputation."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.engine.structure import Tree

FORMULA = "Surv(time, status) ~ x + twin + noise + kind"


def cohort(n, seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=n)
    time = generator.exponential(np.exp(-1.5 * x))
    return pd.DataFrame(
        {
            "time": np.minimum(time, 2),
            "status": (time < 2).astype(int),
            "x": x,
            "twin": x + 0.2 * generator.normal(size=n),
            "noise": generator.normal(size=n),
            "kind": pd.Categorical(np.where(x > 0, "high", "low")),
        }
    )


def grown(data, n_trees=60, **settings):
    settings = {"max_features": 2, "min_samples_leaf": 5, "random_state": 1} | settings
    return pst.CompetingRisksForest(n_trees, **settings).fit_formula(FORMULA, data)


def trees(forest):
    return [Tree(member.nodes) for member in forest.model_.ensemble.members]


def test_predictors_are_drawn_in_proportion_to_their_weights(tmp_path):
    forest = grown(
        cohort(200, 0), 2000, max_features=1, max_depth=1, feature_weights={"x": 6, "twin": 3, "kind": 0}
    )
    roots = np.bincount([tree.nodes.feature[0] for tree in trees(forest)], minlength=4) / 2000
    np.testing.assert_allclose(roots[:3], [0.6, 0.3, 0.1], atol=4 * np.sqrt(0.25 / 2000))
    forest = grown(cohort(200, 0), max_features=4, feature_weights=[0, 1, 1, 0])
    assert set(np.concatenate([tree.nodes.feature for tree in trees(forest)])) == {-1, 1, 2}
    forest.save(tmp_path / "forest.pst", rows=True)
    assert pst.load(tmp_path / "forest.pst").feature_weights == [0, 1, 1, 0]
    with pytest.raises(pst.InputError, match="equal chances"):
        forest.select_variables()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"nois": 2}, "noise"),
        ([1, 2], "one weight for each"),
        ([0] * 4, "all zero"),
        ([1, -1, 1, 1], "weight"),
    ],
)
def test_bad_feature_weights_are_refused(weights, message):
    with pytest.raises(pst.InputError, match=message):
        grown(cohort(50, 0), feature_weights=weights)


@pytest.mark.parametrize("count_repeats", [False, True])
def test_the_smallest_node_that_is_split(count_repeats):
    data = cohort(300, 1)
    forest = grown(
        data, bootstrap=True, min_samples_leaf=1, min_samples_split=30, count_repeats=count_repeats
    )
    sizes = []
    for number, tree in enumerate(trees(forest)):
        counts = forest.inbag_counts(number)
        per_leaf = np.bincount(
            tree.apply(forest.model_.values(data)), counts if count_repeats else counts > 0, len(tree)
        )
        sizes += list(tree.branch_sums(per_leaf)[tree.is_split])
    assert min(sizes) == 30


@pytest.mark.parametrize(("distinct_cuts", "chance"), [(True, 1 / 2), (False, 1 / 21)])
def test_how_often_a_rare_value_is_the_random_cut(distinct_cuts, chance):
    x = np.repeat([0.0, 1.0, 2.0], [10, 200, 90])
    y = pst.Surv(np.random.default_rng(0).exponential(np.exp(-x)), np.ones(300))
    settings = {"max_features": 1, "min_samples_leaf": 1, "max_depth": 1, "n_cuts": 1, "max_samples": 1.0}
    forest = pst.CompetingRisksForest(1000, **settings, distinct_cuts=distinct_cuts, random_state=1).fit(
        x[:, None], y
    )
    cuts = np.array([tree.nodes.threshold[0] for tree in trees(forest) if len(tree) > 1])
    assert np.mean(cuts == 0) == pytest.approx(chance, abs=4 * np.sqrt(chance * (1 - chance) / len(cuts)))


@pytest.mark.parametrize("n_levels", [6, 25])
def test_distinct_cuts_give_each_level_a_random_side(n_levels):
    data = cohort(500, 7).assign(kind=pd.Categorical(np.arange(500) % n_levels))
    settings = {"feature_weights": [0, 0, 0, 1], "max_depth": 1, "n_cuts": 1, "min_samples_leaf": 1}
    left = np.array(
        [tree.levels_left(0, n_levels) for tree in trees(grown(data, 600, distinct_cuts=True, **settings))]
    )
    assert np.abs(left.mean(axis=0) - 0.5).max() < 4 * 0.5 / np.sqrt(600)
    assert np.abs(np.corrcoef(left.T) - np.eye(n_levels)).max() < 4.5 / np.sqrt(600) + 2.0 ** (2 - n_levels)


def test_importance_on_new_rows_is_the_fall_in_their_concordance():
    forest, new = grown(cohort(300, 2), 10), cohort(150, 3)
    y, values = pst.Surv(new["time"], new["status"]), forest.model_.values(new)
    horizon = forest.model_.on_new_rows(forest.model_.schema.read(new)).concordance_horizon
    leaf_risks = forest.model_.ensemble.leaf_risks(horizon, False)

    def concordance(flipped):
        risks = np.zeros(len(new))
        for tree, per_node in zip(trees(forest), leaf_risks, strict=True):
            for place, row in enumerate(values):
                node = 0
                while (feature := tree.nodes.feature[node]) >= 0:
                    left = (
                        tree.levels_left(node, 2)[int(row[3])]
                        if feature == 3
                        else row[feature] <= tree.nodes.threshold[node]
                    )
                    node = node + 1 if left != (feature in flipped) else tree.nodes.right[node]
                risks[place] += per_node[node, 0]
        tied = (np.sum(risks[:, None] == risks) - len(risks)) / len(risks) ** 2
        return pst.metrics.concordance(y, risks, tau=horizon), tied

    groups = {"both": ["x", "twin"], "one": "twin"}
    found = forest.importance("anti", new_data=new, groups=groups)["all causes"]
    for name, flipped in zip(groups, ([0, 1], [1]), strict=True):
        noised, tied = concordance(flipped)
        # Rounding may part tied risks, and each such pair then moves by a half.
        assert abs(concordance([])[0] - noised - found[name]) <= tied / 2 + 1e-12 < 0.03
    assert forest.importance("anti", new_data=new).loc["twin", "all causes"] == pytest.approx(found["one"])


def test_correlated_predictors_matter_more_together():
    forest = grown(cohort(400, 4))
    alone = forest.importance("permutation")["all causes"]
    together = forest.importance("permutation", groups={"signal": ["x", "twin", "kind"]})["all causes"][
        "signal"
    ]
    assert together > alone[["x", "twin", "kind"]].sum()
    assert together == pytest.approx(forest.oob_scores()["concordance"].iloc[0] - 0.5, abs=0.05)


def test_proximity_counts_the_trees_with_a_shared_leaf():
    data = cohort(60, 5)
    forest = grown(data, 8)
    leaves = np.array([tree.apply(forest.model_.values(data)) for tree in trees(forest)])
    shared = leaves[:, :, None] == leaves[:, None, :]
    np.testing.assert_allclose(forest.proximity(data), shared.mean(axis=0))
    unseen = np.array([forest.inbag_counts(tree) == 0 for tree in range(8)])
    both = unseen[:, :, None] & unseen[:, None, :]
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(forest.proximity(), (shared & both).sum(axis=0) / both.sum(axis=0))


def test_imputation_recovers_what_other_predictors_tell():
    complete = cohort(600, 6)
    data = complete.assign(
        twin=complete["twin"].mask(complete.index % 4 == 0),
        kind=complete["kind"].mask(complete.index % 4 == 1),
    )
    forest = grown(data)
    for rows in (data, data[:200].drop(columns=["time", "status"])):
        filled, truth = forest.impute(rows), complete.loc[rows.index]
        pd.testing.assert_frame_equal(filled.where(rows.notna()), rows[filled.columns])
        gaps = rows["twin"].isna()
        assert ((filled["twin"] - truth["twin"])[gaps] ** 2).mean() < 0.25 * truth["twin"].var()
        assert (filled["kind"] == truth["kind"])[rows["kind"].isna()].mean() > 0.9

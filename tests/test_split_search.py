from functools import partial

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data import resampling
from pysurvtree.kernels.vectors.sorting import sort_positions, sorter
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests import naive_statistics as naive
from tests.naive_tree import assert_is_greedy
from tests.samples import NO_LIMITS, awkward_data, effective, root_statistic, splits_with_rows

PREDICTORS = ["smooth", "shared", "gappy", "colour", "grade", "site"]
LIMITS = {
    "max_depth": 3,
    "min_samples_split": 16,
    "min_samples_leaf": 5,
    "min_events": 3,
    "min_expected_events": 2,
    "min_clusters": 4,
}
# These are compared with refitted regressions in test_model_trees.py. Any other needs a naive function of its name.
REFITTED = ("robust_wald", "gamma_frailty")
CRITERIA = {
    **{
        name: ({"criterion": name}, getattr(naive, name))
        for name in CLUSTERED_CRITERIA
        if name not in REFITTED
    },
    "breslow": (
        {"criterion": "robust_logrank", "ties": "breslow"},
        partial(naive.robust_logrank, efron=False),
    ),
    "frailty_breslow": (
        {"criterion": "frailty_score", "ties": "breslow"},
        partial(naive.frailty_score, efron=False),
    ),
    "full": ({"criterion": "exp_frailty", "information": "full"}, partial(naive.exp_frailty, full=True)),
}


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize(
    ("seed", "entry", "strata", "weights"), [(1, 0, 0, None), (2, 1, 0, "whole"), (3, 1, 1, "fraction")]
)
def test_tree_equals_the_naive_builder(name, seed, entry, strata, weights):
    settings, null_model = CRITERIA[name]
    strata = strata and settings["criterion"] != "exp_frailty"
    data = awkward_data(seed, 150)
    data = data.assign(
        entry=data["start"] if entry else -1.0,
        exit=data["stop"],
        event=data["status"] == 1,
        weight=effective(data[weights], data["status"], data["stop"], data["start"] if entry else None)
        if weights
        else 1.0,
        cluster=data["id"],
        layer=(data["stratum"] == "two") * strata,
    )
    formula = f"Surv({'start, ' * entry}stop, status) ~ {' + '.join(PREDICTORS)}{' + strata(stratum)' * strata} | id"
    tree = pst.ClusteredSurvivalTree(selection="none", **settings, **LIMITS).fit_formula(
        formula, data, weights
    )
    assert_is_greedy(tree, data, PREDICTORS, null_model, LIMITS, splits_with_rows, rtol=1e-7)


@pytest.mark.parametrize("n_levels", range(2, 11))
def test_every_subset_of_categories_can_be_found(n_levels):
    rng = np.random.default_rng(n_levels)
    levels = np.repeat(list("abcdefghij"[:n_levels]), 6)
    for _ in range(12):
        early = rng.choice(np.unique(levels), rng.integers(1, n_levels), replace=False)
        y = pst.Surv(np.where(np.isin(levels, early), 1.0, 2.0), np.ones(len(levels)))
        tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=1, **NO_LIMITS)
        left = set(tree.fit(pd.DataFrame({"x": levels}), y).nodes_["left_levels"][0])
        assert left in (set(early), set(levels) - set(early))


@pytest.mark.parametrize("name", CRITERIA)
def test_a_cluster_drawn_twice_is_two_clusters(name):
    formula = "Surv(stop, status) ~ smooth + gappy + cluster(id)"
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1, **CRITERIA[name][0], **NO_LIMITS)
    data = awkward_data(4)
    grower = tree.fit_formula(formula, data).model_.grower(tree.rows_)
    sample = resampling.bootstrap_sample(grower.training.cluster, np.random.default_rng(0))
    copies = data.iloc[grower.training.source[sample]]
    copies = copies.assign(id=copies["id"] + 1000 * copies.groupby(level=0).cumcount())
    found = grower.grow(sample, np.random.default_rng(0)).nodes.statistic[0]
    assert found == pytest.approx(root_statistic(formula, copies, **CRITERIA[name][0]), rel=1e-9)


@pytest.mark.parametrize(
    "name", ["breslow", "frailty_breslow", "logrank", "stratified_logrank", "exp_frailty", "full"]
)
def test_whole_weights_equal_repeated_rows(name):
    data = awkward_data(5)
    formula = "Surv(start, stop, status) ~ smooth + strata(stratum) + cluster(id)"
    repeated = root_statistic(formula, data.loc[data.index.repeat(data["whole"])], **CRITERIA[name][0])
    assert root_statistic(formula, data, "whole", **CRITERIA[name][0]) == pytest.approx(repeated, rel=1e-9)


def test_of_equal_splits_the_first_predictor_wins(retinopathy):
    data = retinopathy.assign(mirror=-retinopathy["trt"])
    for first, second in (("trt", "mirror"), ("mirror", "trt")):
        tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1)
        assert (
            tree.fit_formula(f"Surv(futime, status) ~ {first} + {second} | id", data).nodes_["feature"][0]
            == first
        )


def test_missing_alone_can_be_split_off():
    x = np.append(np.arange(20.0), [np.nan] * 20)
    y = pst.Surv(np.where(np.isnan(x), 1.0, 2.0), np.ones(40))
    tree = pst.ClusteredSurvivalTree("logrank", selection="none").fit(pd.DataFrame({"x": x}), y)
    assert tree.rules() == {2: "x is not missing", 3: "x is missing"}
    assert tree.apply(pd.DataFrame({"x": [1e9, np.nan]})).tolist() == [2, 3]


@pytest.mark.parametrize(("n_keys", "largest"), [(1, 0), (7, 2**31), (300, 5), (300, 70_000), (5000, 2**20)])
def test_radix_sort_is_stable(n_keys, largest):
    keys = np.random.default_rng(0).integers(largest + 1, size=n_keys)
    scratch = sorter(n_keys)
    sort_positions(keys.tolist(), n_keys, scratch)
    assert scratch.order.tolist() == np.argsort(keys, kind="stable").tolist()

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.engine.structure import Tree
from tests.naive_statistics import cause_logrank
from tests.naive_tree import best_split
from tests.samples import awkward_data, effective

PREDICTORS = ["smooth", "shared", "gappy", "colour", "grade", "site"]
FORMULA = f"Surv(time, status) ~ {' + '.join(PREDICTORS)} + cluster(id)"
LIMITS = {"max_depth": 3, "min_samples_split": 14, "min_samples_leaf": 5}
RULES = [
    {"criterion": "modified_gray"},
    {"criterion": "logrank"},
    {"criterion": "modified_gray", "combine": "sum", "cause_weights": [2, 0, 0.5]},
    {"criterion": "logrank", "combine": "sum", "time_weights": lambda t: np.array([1 / (1 + t), t <= 6, t])},
    {"criterion": "modified_gray", "cause_weights": [1, 3, 1], "censoring_time": "potential"},
]


def nodes_with_rows(forest, data, index=0):
    """Each node of one tree with its in-bag rows, repeated as often as they were drawn, and their sides."""
    tree = Tree(forest.model_.ensemble.members[index].nodes)
    sample = data.loc[data.index.repeat(forest.inbag_counts(index))]
    leaf = tree.apply(forest.model_.schema.values(sample))
    for node in range(len(tree)):
        here = (node <= leaf) & (leaf < tree.branch_end[node])
        yield tree, node, sample[here], leaf[here] < tree.nodes.right[node]


def grown(rule, weights, **settings):
    data = awkward_data(8, 170, n_causes=3)
    data = data.assign(
        potential=data["time"] + data["whole"] * 2 - 2,
        weight=effective(data[weights], data["status"], data["time"]) if weights else 1.0,
    )
    data = data.assign(event=data["status"] > 0, cluster=data["id"])
    parameters = {name: value for name, value in rule.items() if name != "censoring_time"}
    forest = pst.CompetingRisksForest(
        1, random_state=0, **LIMITS | {"combine": "chi2"} | parameters | settings
    )
    return forest.fit_formula(FORMULA, data, weights, censoring_time=rule.get("censoring_time")), data


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("weights", [None, "fraction"])
def test_all_cuts_equal_the_naive_builder(rule, weights):
    forest, data = grown(rule, weights, n_cuts=None, max_features=None, max_samples=1.0)
    null_model = partial(cause_logrank, **rule)
    for tree, node, rows, left in nodes_with_rows(forest, data):
        if tree.depth[node] < LIMITS["max_depth"]:
            assert tree.nodes.statistic[node] == pytest.approx(
                best_split(rows, PREDICTORS, null_model, LIMITS), rel=1e-9
            )
        if tree.is_split[node]:
            assert tree.nodes.statistic[node] == pytest.approx(null_model(rows)[1](left), rel=1e-9)
    assert len(tree) > 6


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n_cuts", [1, 4, 12, 13, 17, 30])
def test_random_cuts_have_exact_statistics_and_keep_the_limits(rule, n_cuts):
    forest, data = grown(rule, "fraction", n_cuts=n_cuts, bootstrap=True, max_depth=None)
    for tree, node, rows, left in nodes_with_rows(forest, data):
        assert rows.index.nunique() >= LIMITS["min_samples_leaf"]
        if tree.is_split[node]:
            assert tree.nodes.statistic[node] == pytest.approx(cause_logrank(rows, **rule)[1](left), rel=1e-9)
            column = forest.model_.schema.values(rows)[:, tree.nodes.feature[node]]
            assert not np.isfinite(tree.nodes.threshold[node]) or tree.nodes.threshold[node] in column
    assert len(tree) > 6


@pytest.mark.parametrize("n_cuts", [1, 20])
def test_random_cuts_are_spread_over_the_values(n_cuts):
    y = pst.Surv(np.arange(60.0), np.ones(60))
    forest = pst.CompetingRisksForest(
        600, n_cuts=n_cuts, max_depth=1, min_samples_leaf=1, max_samples=1.0, random_state=0
    )
    members = forest.fit(pd.DataFrame({"x": np.arange(60.0) / 7}), y).model_.ensemble.members
    thresholds = {member.nodes.threshold[0] for member in members if len(member.nodes.feature) > 1}
    assert len(thresholds) == 59 if n_cuts == 1 else 5 < len(thresholds) < 40

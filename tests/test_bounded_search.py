"""The search by bounds finds the split that trying every cut finds, and no bound is ever under a statistic."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.resampling import all_rows
from pysurvtree.forest.fitting import Trainer
from pysurvtree.kernels.criteria.interface import bound_cuts, prepare_node
from pysurvtree.kernels.growing import bounding
from tests import naive_statistics as naive
from tests.naive_tree import allowed_splits
from tests.samples import NO_LIMITS, splits_with_rows

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")

FOREST = {
    "n_cuts": None,
    "max_features": None,
    "max_samples": 1.0,
    "min_samples_leaf": 1,
    "cause_weights": [1, 3],
}
ORACLES = {
    "efron": naive.robust_logrank,
    "breslow": partial(naive.robust_logrank, efron=False),
    "logrank": naive.logrank,
    "stratified_logrank": naive.stratified_logrank,
    "fine_gray": naive.fine_gray,
    "frailty_score": naive.frailty_score,
    "chi2": partial(naive.cause_logrank, criterion="modified_gray", cause_weights=(1, 3)),
    "sum": partial(naive.cause_logrank, criterion="logrank", combine="sum", cause_weights=(1, 3)),
}
TREES = [name for name in ORACLES if name not in ("chi2", "sum")]


def hard_data(name, seed, n_rows):
    """The seed decides the effect, and whether there are heavy ties, extreme weights, entry, strata, and a side
    without events."""
    rng = np.random.default_rng(seed)
    x, other = rng.normal(size=(2, n_rows))
    effect = [0.0, 0.8, 4.0][seed % 3] * (x if rng.random() < 0.5 else x > 1)
    cluster = rng.integers(n_rows // 5, size=n_rows)
    time = rng.exponential(np.exp(-effect) / rng.gamma(3, 1 / 3, n_rows)[cluster])
    time = 1.0 + time.argsort().argsort() // (n_rows // 4 if rng.random() < 0.4 else 1)
    status = (rng.random(n_rows) < rng.choice([0.2, 0.7, 1.0])) * (
        1 + (rng.random(n_rows) < rng.choice([0.05, 0.5]))
    )
    status[time.argsort()[n_rows // 3 : n_rows // 3 + 4]] = [1, 2, 1, 1]
    if seed % 5 == 4:
        status[(status == 1) & (x * (-1) ** seed > 0.3)] = 2
        status[np.argsort(x * (-1) ** seed)[:3]] = 1
    is_extreme = seed % 2 and name != "frailty_score"
    has_entry, has_strata = rng.random(2) < 0.5 * np.array(
        [name not in ("fine_gray", "chi2"), name in TREES[:4]]
    )
    return pd.DataFrame(
        {
            "x": x,
            # Its best cut is that of `x`, or one that differs by a row or two.
            "near": x + 0.02 * other,
            "mirror": -x,
            "gappy": np.where(rng.random(n_rows) < 0.15, np.nan, (x + other).round(1)),
            "site": rng.choice([f"site {number:02}" for number in range(24)], n_rows),
            "entry": time * rng.random(n_rows) * (rng.random(n_rows) < 0.5) * has_entry,
            "exit": time,
            "time": time,
            "status": status,
            "event": status == 1,
            "weight": np.ceil(10 ** rng.uniform(-1, 5, n_rows)) if is_extreme else 1.0,
            "cluster": np.arange(n_rows) if name == "fine_gray" else cluster,
            "layer": rng.integers(2, size=n_rows) * has_strata,
        }
    )


def fitted(name, data, predictors, **limits):
    entry, strata = "entry, " * bool(data["entry"].any()), " + strata(layer)" * bool(data["layer"].any())
    status = "status, censored = 0" if name in ("fine_gray", "chi2", "sum") else "event"
    if name in ("chi2", "sum"):
        rule = "modified_gray" if name == "chi2" else "logrank"
        model = pst.CompetingRisksForest(1, criterion=rule, combine=name, max_depth=1, **FOREST)
    elif name == "fine_gray":
        model = pst.CompetingRisksTree(cause=1, selection="none", **limits)
    elif name in ("efron", "breslow"):
        model = pst.ClusteredSurvivalTree("robust_logrank", ties=name, selection="none", **limits)
    else:
        model = pst.ClusteredSurvivalTree(name, selection="none", **limits)
    formula = f"Surv({entry}exit, {status}) ~ {' + '.join(predictors)}{strata} + cluster(cluster)"
    return model.fit_formula(formula, data, "weight")


def rounds_of_search(name, data, monkeypatch):
    """Search `x` at the root as plain Python. Return the live cuts, ceilings and scores after each round."""
    model = fitted(name, data, ["x"], max_depth=1, **NO_LIMITS)
    if name in TREES:
        grower = model.model_.grower(model.rows_)
    else:
        trainer = Trainer(model.model_.settings, model.rows_.data, model.model_.sampler, 0)
        grower = trainer.grower(model.model_.chosen)
    rows, rounds = all_rows(len(data)), []

    def recorded(criterion, rows, bins, contest):
        bound_cuts(criterion, rows, bins, contest)
        rounds.append([array.copy() for array in (contest.live, contest.ceiling, contest.scores)])

    monkeypatch.setattr(bounding, "bound_cuts", recorded)
    criterion, bins = grower.criterion(rows), grower.training.predictors.codes[:, 0].copy()
    live, ceiling, scores = np.empty(len(rows), np.uint32), *np.empty((2, len(rows)))
    with np.errstate(all="ignore"):
        assert prepare_node(criterion, rows)
        bounding.score_contenders(criterion, rows, bins, 0, len(rows) - 1, 1e-12, live, ceiling, scores)
    return rounds


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("seed", [*range(20), 47, 139])  # in the last two, one light row has a huge statistic
def test_no_ceiling_is_under_a_statistic(name, seed, monkeypatch):
    data = hard_data(name, seed, 50 if name == "frailty_score" else 100)
    statistic = ORACLES[name](data)[1]
    truth = np.array([statistic(data["x"].to_numpy() <= value) for value in np.sort(data["x"])[:-1]])
    rounds = rounds_of_search(name, data, monkeypatch)
    for live, ceiling, scores in rounds:
        assert (np.maximum(ceiling, scores)[live] >= truth[live] * (1 - 1e-6) - 1e-8 * truth.max()).all()
    scores = rounds[-1][2][:-1]
    np.testing.assert_allclose(scores[scores > 0], truth[scores > 0], rtol=1e-6, atol=1e-8 * truth.max())
    assert scores.max() == pytest.approx(truth.max(), rel=1e-6)


@pytest.mark.parametrize("name", ["efron", "logrank", "fine_gray", "chi2"])
@pytest.mark.parametrize("seed", [0, 2, 4, 10])
def test_few_of_many_cuts_are_scored(name, seed, monkeypatch):
    rounds = rounds_of_search(name, hard_data(name, seed, 2000), monkeypatch)
    assert 0 < np.count_nonzero(rounds[-1][2][:-1]) <= 60


@pytest.mark.parametrize("name", TREES[:-1])
@pytest.mark.parametrize("seed", range(100, 106))
def test_the_tree_is_the_naive_builders_and_the_first_of_equal_splits_wins(name, seed):
    data, limits = hard_data(name, seed, 120), NO_LIMITS | {"max_depth": 2, "min_samples_leaf": 3}
    predictors = list(np.random.default_rng(seed).permutation(["x", "near", "mirror", "gappy", "site"]))
    tree = fitted(name, data, predictors, **limits)
    assert tree.n_leaves_ > 1
    for node, rows, left in splits_with_rows(tree, data):
        splits = allowed_splits(rows, predictors, ORACLES[name], limits)
        best = max(found for *_, found in splits)
        equals = [split for split in splits if split[2] * (1 + 1e-9) >= best]
        feature, expected_left, _ = equals[0]
        assert (node["feature"], node["statistic"]) == (feature, pytest.approx(best, rel=1e-7))
        if feature == "site":  # sets of levels have no order, and either may be called the left
            assert any(len(set(left ^ side)) == 1 for _, side, _ in equals)
        else:
            np.testing.assert_array_equal(left, expected_left)


@pytest.mark.parametrize("name", TREES)
def test_the_lowest_of_equal_cuts_wins(name):
    """Rows that leave before the first event count for nothing, and 40 of them lie between the two groups."""
    x = np.arange(160.0)
    is_idle = (x >= 60) & (x < 100)
    time = np.where(is_idle, 0.5, 1 + ((x >= 60) ^ (x % 140 < 10)))
    data = hard_data(name, 0, 160).assign(
        x=x, entry=0.0, layer=0, exit=time, status=1 * (time == 1), event=time == 1
    )
    if name in ("efron", "breslow"):
        data["cluster"] = np.arange(160)
    statistic = ORACLES[name](data)[1]
    truth = np.array([statistic(x <= value) for value in x[:-1]])
    equals = np.flatnonzero(truth >= truth.max() * (1 - 1e-10))
    assert len(equals) > 40
    assert fitted(name, data, ["x"], max_depth=1, **NO_LIMITS).nodes_["threshold"][0] == equals[0]

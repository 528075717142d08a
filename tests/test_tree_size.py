"""Trees of a size and with cuts that people can use."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.samples import awkward_data, root_statistic

BREAST = "Surv(dtime, death) ~ age + size + nodes + pgr + grade + year"


@pytest.fixture(scope="module")
def breast():
    return pst.datasets.load("rotterdam")


def fitted(data, formula=BREAST, **settings):
    return pst.ClusteredSurvivalTree(random_state=1, **settings).fit_formula(formula, data)


@pytest.mark.parametrize("selection", ["bootstrap", "cross_validation", "test_sample"])
def test_the_size_is_the_smallest_near_the_best_that_is_allowed(breast, selection):
    path = fitted(breast, selection=selection).pruning_path_
    sizes = set()
    for most, n_errors in [(None, 0), (3, 0), (1, 0), (None, 1), (None, 5), (5, 2.5)]:
        allowed = path[path["n_leaves"] <= (most or np.inf)]
        peak = allowed.loc[allowed["score"].idxmax()]
        near = allowed[allowed["score"] >= peak["score"] - n_errors * peak["std_error"]]
        tree = fitted(breast, selection=selection, max_leaves=most, standard_errors=n_errors)
        assert tree.n_leaves_ == near["n_leaves"].min()
        assert "set with prune" not in str(tree)
        sizes.add(tree.n_leaves_)
    assert len(sizes) >= 4


def test_without_selection_the_largest_allowed_subtree_is_kept(breast):
    tree = fitted(breast, selection="none", max_leaves=9)
    sizes = tree.pruning_path_["n_leaves"]
    assert tree.n_leaves_ == sizes[sizes <= 9].max() < sizes[0]
    with pytest.raises(pst.InputError, match="standard_errors=1 has no effect"):
        fitted(breast, selection="none", standard_errors=1)


def test_the_summary_names_the_tree_of_one_standard_error(breast):
    tree, small = fitted(breast), fitted(breast, standard_errors=1)
    assert small.n_leaves_ < tree.n_leaves_
    assert f"of the best): {small.n_leaves_} leaves, which prune({small.n_leaves_}) gives" in str(tree)
    assert "of the best): this one" in str(small)


def test_the_standard_error_is_the_spread_over_new_test_samples():
    rng = np.random.default_rng(0)

    def sample():
        x = rng.integers(2, size=(400, 2))
        time = rng.exponential(np.exp(-0.6 * x.sum(axis=1)))
        return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "time": np.minimum(time, 1), "status": time < 1})

    learning, tree = sample(), pst.ClusteredSurvivalTree("logrank", selection="test_sample")
    formula = "Surv(time, status) ~ a + b"
    largest = pd.DataFrame(
        [tree.fit_formula(formula, learning, test=sample()).pruning_path_.iloc[0] for _ in range(150)]
    )
    assert largest["std_error"].mean() == pytest.approx(largest["G_validated"].std(), rel=0.15)


@pytest.mark.parametrize("setting", [{"max_leaves": 0}, {"max_leaves": 2.5}, {"standard_errors": -1}])
def test_bad_sizes_are_refused(breast, setting):
    with pytest.raises(pst.InputError, match=f"{next(iter(setting))} must be"):
        fitted(breast, **setting)


def test_round_cuts_are_searched_and_not_rounded_afterwards():
    data = awkward_data(3, 200).assign(event=lambda d: d["status"] > 0)
    data["smooth"] = data["smooth"] * 37.123
    formula = "Surv(time, event) ~ smooth + gappy"

    def statistic(left):
        return pst.logrank_test(pst.Surv(data["time"], data["event"]), left).uncorrected.statistic

    one_digit = [
        sign * whole * 10.0**power for sign in (-1, 1) for whole in range(10) for power in (-1, 0, 1, 2)
    ]
    sides = [data["smooth"] <= cut for cut in one_digit]
    for cut in (2.5, 5):
        sides += [data["gappy"] <= cut, ~(data["gappy"] > cut)]
    best = max(statistic(left) for left in [*sides, data["gappy"].isna()] if left.nunique() == 2)
    found = root_statistic(formula, data, criterion="logrank", cut_digits=1, cuts={"gappy": [5, 2.5]})
    assert found == pytest.approx(best, rel=1e-9)
    assert found < root_statistic(formula, data, criterion="logrank")


def test_every_threshold_is_an_allowed_one(breast, tmp_path):
    cuts = {"age": [50, 65]}
    tree = fitted(breast, cuts=cuts, cut_digits=1, selection="none", max_depth=7)
    cuts["age"].clear()
    by_feature = tree.nodes_.dropna(subset="threshold").groupby("feature")["threshold"].agg(set)
    assert by_feature["age"] == {50, 65}
    assert all(float(f"{cut:.1g}") == cut for cut in by_feature["pgr"] | by_feature["nodes"])
    # No number of one or two digits lies among the years 1978 to 1993.
    assert by_feature["year"] <= {1980, 1990}
    assert "Cuts: age at 50, 65; others at numbers with 1 significant digit" in str(tree)
    tree.save(tmp_path / "tree.pst")
    assert str(pst.load(tmp_path / "tree.pst")) == str(tree)


def test_a_round_cut_keeps_its_own_value_on_the_left():
    x = np.repeat([0.1, 0.1 + 0.2, 0.30001, 0.7], 30)
    data = pd.DataFrame({"x": x, "time": np.arange(120) % 30 + 100.0 * (x > 0.300001), "status": 1})
    tree = fitted(data, "Surv(time, status) ~ x", cut_digits=1, max_leaves=2)
    assert tree.rules() == {2: "x <= 0.3", 3: "x > 0.3"}
    assert tree.nodes_["n"].tolist() == [120, 60, 60]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"cuts": {"Age": [50]}}, "Did you mean 'age'"),
        ({"cuts": {"size": [1]}}, "is a factor"),
        ({"cuts": {"age": [18250]}}, "No cut of 'age' lies among its values"),
        ({"cuts": {"age": []}}, "No cut of 'age'"),
        ({"cuts": {"age": ["50"]}}, "Each cut of 'age' must be a finite number"),
        ({"cuts": [50]}, "must map the names"),
        ({"cut_digits": 0}, "cut_digits must be"),
    ],
)
def test_bad_cuts_are_refused(breast, setting, message):
    with pytest.raises(pst.InputError, match=message):
        fitted(breast, **setting)


@pytest.mark.r
@pytest.mark.parametrize("criterion", ["robust_logrank", "frailty_score"])
def test_the_audit_follows_the_size_and_the_cuts(criterion):
    data = awkward_data(2, 240)
    settings = {"cuts": {"gappy": [2.5, 5]}, "cut_digits": 1, "max_leaves": 4, "standard_errors": 0.5}
    formula = "Surv(time, status) ~ smooth + gappy + colour + cluster(id)"
    tree = fitted(data, formula, criterion=criterion, max_depth=3, n_resamples=3, **settings)
    assert pst.validate(tree, data, budget=200).passed
    free = fitted(
        data, "Surv(time, status) ~ smooth + cluster(id)", criterion=criterion, max_depth=2, selection="none"
    )
    free.model_ = replace(free.model_, settings={**free.model_.settings, "cut_digits": 1})
    assert "Threshold" in set(pst.validate(free, data, budget=50).table.query("status == 'failed'")["check"])

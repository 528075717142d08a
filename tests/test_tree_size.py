"""Trees of a size and with cuts that people can use."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst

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

"""SHAP values against their definition."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.additive.shapley import by_subsets
from pysurvtree.datasets import simulate_competing
from pysurvtree.engine.structure import Tree
from tests.samples import awkward_data

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
NAMES = ["smooth", "gappy", "colour", "grade"]
FORMULA = f"Surv(time, status) ~ {' + '.join(NAMES)}"


@pytest.fixture(scope="module")
def data():
    return awkward_data(1, 200, 2)


@pytest.fixture(scope="module")
def blend(data):
    return pst.CompetingRisksBlend(3, min_samples_leaf=4, random_state=1).fit_formula(FORMULA, data, "whole")


def brute_force(worth):
    values = np.zeros(len(NAMES))
    for order in (orders := list(permutations(range(len(NAMES))))):
        values[list(order)] += np.diff([worth(order[:size]) for size in range(len(order) + 1)]) / len(orders)
    return values


def worth_in_forest(forest, data, row):
    """Each leaf's risk is the Aalen-Johansen estimate of its in-bag rows."""
    values, weight, trees = forest.model_.values(data), data["whole"].to_numpy(), []
    for number, member in enumerate(forest.model_.ensemble.members):
        tree = Tree(member.nodes)
        leaf_of_row, risks = tree.apply(values), {}
        for leaf in tree.leaves:
            own = data[(leaf_of_row == leaf) & (forest.inbag_counts(number) > 0)]
            survival, risks[leaf] = 1.0, 0.0
            for time in range(7):
                at_risk = own["whole"][own["time"] >= time].sum() or 1
                now = own[own["time"] == time]
                risks[leaf] += survival * now["whole"][now["status"] == 2].sum() / at_risk
                survival *= 1 - now["whole"][now["status"] > 0].sum() / at_risk
        trees.append((tree, risks, tree.branch_sums(np.bincount(leaf_of_row, weight, len(tree)))))

    def expected(tree, risks, cover, known, node):
        if node in risks:
            return risks[node]
        left, right, feature = node + 1, tree.nodes.right[node], tree.nodes.feature[node]
        if feature not in known:
            return sum(
                cover[child] / cover[node] * expected(tree, risks, cover, known, child)
                for child in (left, right)
            )
        nodes, x = tree.nodes, values[row, feature]
        if np.isnan(x):
            goes_left = nodes.missing_left[node]
        else:
            goes_left = (
                tree.levels_left(node, 5)[int(x)]
                if nodes.level_start[node] >= 0
                else x <= nodes.threshold[node]
            )
        return expected(tree, risks, cover, known, left if goes_left else right)

    return lambda known: np.mean([expected(*tree, known, 0) for tree in trees])


def worth_in_additive(model, data, row):
    columns, hazards = (
        model.design_matrix(data[row : row + 1]),
        model.predict_cumulative_hazard(data[row : row + 1], np.arange(7))[0],
    )

    def worth(known):
        unknown = ~columns.columns.get_level_values("predictor").isin([NAMES[place] for place in known])
        steps = (
            np.diff(hazards, prepend=0) / np.exp((columns.to_numpy() * unknown) @ model.coef_.to_numpy()).T
        )
        return (steps[1] / steps.sum(axis=0)) @ -np.diff(np.exp(-steps.sum(axis=0).cumsum()), prepend=1)

    return worth


def test_values_equal_brute_force(blend, data):
    rows = [0, int(data["gappy"].isna().argmax()), int(data["colour"].isna().argmax())]
    found = {
        name: model.explain(data.iloc[rows], 6, 2)
        for name, model in (("forest", blend.forest_), ("additive", blend.additive_), ("blend", blend))
    }
    for place, row in enumerate(rows):
        forest, additive = (
            worth_in_forest(blend.forest_, data, row),
            worth_in_additive(blend.additive_, data, row),
        )
        expected = {"forest": brute_force(forest), "additive": brute_force(additive)}
        expected["blend"] = sum(blend.weights_[name] * values for name, values in expected.items())
        for name, values in expected.items():
            assert_allclose(found[name].values.iloc[place], values, atol=1e-12)
    assert_allclose(
        found["blend"].values.sum(axis=1) + found["blend"].base_value,
        blend.predict_risk(data.iloc[rows], 6, 2)[:, 0],
    )
    assert found["forest"].base_value == pytest.approx(
        np.average(blend.forest_.predict_risk(data, 6, 2)[:, 0], weights=data["whole"])
    )


@pytest.mark.parametrize(("status", "cause"), [("status", 1), ("status > 0", None)])
def test_the_fourier_series_equals_all_subsets(status, cause):
    data = simulate_competing("quadratic", 300, 5, random_state=1)
    model = pst.AdditiveCox().fit_formula(f"Surv(time, {status}) ~ .", data)
    fitted = model.model_
    terms = fitted.terms_of(fitted.values(data[:1]))[0]
    expected = by_subsets(terms, lambda linear: fitted.hazards.incidence(linear, np.array([30.0]))[:, 0, 0])
    assert_allclose(model.explain(data[:2], 30, cause).values.iloc[0], expected, atol=1e-9)


def test_many_predictors_add_up():
    data = simulate_competing("linear", 200, 150, random_state=1)
    model = pst.CompetingRisksBlend(20, n_folds=2, random_state=1).fit_formula("Surv(time, status) ~ .", data)
    result = model.explain(data[:2], 30, 2)
    assert_allclose(
        result.values.sum(axis=1) + result.base_value, model.predict_risk(data[:2], 30, 2)[:, 0], atol=1e-9
    )


def test_our_plot_and_those_of_shap(blend, data):
    import shap

    result = blend.explain(data[:30], 6, 2)
    bars = result.plot(3).patches
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(result.risk[3])
    labels = [
        text.get_text()
        for text in shap.plots.waterfall(result.to_shap()[0], show=False).figure.axes[0].get_yticklabels()
    ]
    assert f"{data['grade'][0]} = grade" in labels
    shap.plots.beeswarm(result.to_shap(), show=False)


def test_pooled_forests_are_refused(data):
    forest = pst.CompetingRisksForest(3).fit_formula("Surv(start, stop, status > 0) ~ smooth | id", data)
    with pytest.raises(pst.InputError, match="late entry"):
        forest.explain(data[:1], 6)


def test_a_time_past_follow_up_is_refused(blend, data):
    with pytest.raises(pst.InputError, match="past the end of follow-up, 25"):
        blend.explain(data[:1], 26, 2)

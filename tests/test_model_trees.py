"""The trees that fit a model per cut, and the competing-risks trees, without R."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.naive_statistics import composite_gray
from tests.naive_tree import assert_is_greedy
from tests.samples import RETINOPATHY, awkward_data, effective, mgus2, root_statistic, splits_with_rows

LIMITS = {
    "max_depth": 2,
    "min_samples_split": 16,
    "min_samples_leaf": 12,
    "min_events": 3,
    "min_expected_events": 0,
    "min_clusters": 1,
}
RULES = {
    "fine_gray": {"cause": 1},
    "gray": {"criterion": "gray", "cause": 1},
    "composite": {"criterion": "gray", "cause": [1, 2]},
}


def fitted_statistic(model, formula, read):
    """A null model for the naive builder, which refits the regression for every split."""

    def null_model(rows):
        def statistic(left):
            try:
                return read(model.fit_formula(formula, rows.assign(z=left * 1.0), "weight"))
            except pst.FitError:
                return 0.0

        return np.zeros(len(rows)), statistic

    return null_model


def wald(model):
    return model.coef_[0] ** 2 / model.covariance_[0, 0]


@pytest.mark.parametrize(
    ("criterion", "model"),
    [("robust_wald", pst.CoxModel()), ("gamma_frailty", pst.GammaFrailtyCox(variance="sparse"))],
)
def test_wald_trees_equal_the_naive_builder(criterion, model):
    data = awkward_data(2, 130).assign(
        event=lambda d: d["status"] == 1, weight=lambda d: d["whole"], cluster=lambda d: d["id"]
    )
    formula = "Surv(start, stop, status) ~ {} + strata(stratum) | id"
    tree = pst.ClusteredSurvivalTree(criterion, selection="none", **LIMITS).fit_formula(
        formula.format("shared + gappy + grade"), data, "weight"
    )
    null_model = fitted_statistic(model, formula.format("z"), wald)
    assert_is_greedy(tree, data, ["shared", "gappy", "grade"], null_model, LIMITS, splits_with_rows, 1e-6)


@pytest.mark.parametrize("name", RULES)
def test_competing_trees_equal_the_naive_builder(name):
    data = awkward_data(3, 150, n_causes=3)
    event = data["status"].isin(np.ravel(RULES[name]["cause"]))
    # A model that is refitted in each node would rescale fractional weights anew.
    weight = effective(data["fraction"], event, data["time"]) if name == "composite" else data["whole"]
    data = data.assign(event=event, weight=weight, cluster=data.index)

    def gray(rows):
        y = pst.Surv(rows["time"], rows["status"])
        return np.zeros(len(rows)), lambda left: pst.gray_test(y, left, 1, weights=rows["weight"]).statistic

    null_model = {
        "fine_gray": fitted_statistic(
            pst.FineGray(1), "Surv(time, status) ~ z", lambda model: model.tests_["statistic"].iloc[0]
        ),
        "gray": gray,
        "composite": composite_gray,
    }[name]
    tree = pst.CompetingRisksTree(selection="none", **RULES[name], **LIMITS)
    tree.fit_formula("Surv(time, status) ~ shared + gappy + grade", data, "weight")
    assert_is_greedy(tree, data, ["shared", "gappy", "grade"], null_model, LIMITS, splits_with_rows, 1e-7)


@pytest.mark.parametrize("rho", [0, 1, -0.5])
def test_composite_test_equals_numerical_derivatives(rho):
    data = awkward_data(4, 90, n_causes=3).assign(weight=lambda d: d["whole"])
    left = (data["smooth"] < 0).to_numpy()
    test = pst.gray_test(pst.Surv(data["time"], data["status"]), left, [1, 2], rho, weights=data["weight"])
    assert (test.statistic, test.df) == (pytest.approx(composite_gray(data, rho)[1](left), rel=1e-9), 2)


@pytest.mark.parametrize(
    ("name", "formula", "settings", "expected"),
    [
        (
            "bladder",
            "Surv(stop, event) ~ I(number <= 3) + strata(enum) | id",
            {"criterion": "robust_wald"},
            8.37598565,
        ),
        ("cgd", "Surv(tstop - tstart, status) ~ treat | id", {"criterion": "robust_wald"}, 11.57083912),
    ],
)
def test_wald_check_values(name, formula, settings, expected):
    # With eps = 1e-11. At R's default the first is 8.37598571.
    assert root_statistic(formula, pst.datasets.load(name), **settings) == pytest.approx(expected, abs=1e-8)


def test_frailty_and_competing_check_values():
    gaps = root_statistic(
        "Surv(tstop - tstart, status) ~ treat | id", pst.datasets.load("cgd"), criterion="gamma_frailty"
    )
    assert gaps == pytest.approx(11.3279, rel=1e-5)
    found = [
        root_statistic("Surv(time, status) ~ sex", mgus2(), estimator=pst.CompetingRisksTree, **RULES[name])
        for name in ("fine_gray", "gray")
    ]
    assert found == pytest.approx([1.50935002, 1.19450783], abs=1e-8)


def test_fine_gray_has_its_limit_when_a_side_has_no_event():
    data = pd.DataFrame({"t": [1, 2, 3, 4, 5, 6], "e": [1, 1, 1, 0, 2, 0], "x": [1, 1, 1, 0, 0, 0]})
    found = root_statistic("Surv(t, e) ~ x", data, estimator=pst.CompetingRisksTree, cause=1)
    assert found == pytest.approx(2 * np.log(6 / 3 * 5 / 2 * 4 / 1))


def test_approximations_are_named_and_never_beat_the_exact_search(retinopathy):
    formula = "Surv(futime, status) ~ age + risk | id"
    exact = root_statistic(formula, retinopathy, criterion="robust_wald", min_samples_leaf=40)
    for option in ("n_cuts", "shortlist"):
        few, many = (
            root_statistic(
                formula, retinopathy, criterion="robust_wald", min_samples_leaf=40, **{option: size}
            )
            for size in (1, 100)
        )
        assert 0 < few <= many * (1 + 1e-12)
        assert many == pytest.approx(exact, rel=1e-10)
    tree = pst.ClusteredSurvivalTree("robust_wald", selection="none", n_cuts=4, shortlist=2).fit_formula(
        formula, retinopathy
    )
    assert "at a shortlist of 2 cuts, at most 4 cuts per predictor" in str(tree)


def test_segal_cuts_the_branch_with_the_least_largest_statistic(retinopathy):
    tree = pst.ClusteredSurvivalTree(selection="none", pruning="segal").fit_formula(RETINOPATHY, retinopathy)
    nodes = tree.nodes_.set_index("node")
    largest = nodes["statistic"].fillna(0)
    for node in nodes.index[:0:-1]:
        largest[nodes["parent"][node]] = max(largest[node], largest[nodes["parent"][node]])
    assert tree.pruning_path_["alpha"].tolist() == sorted(set(largest))
    assert tree.pruning_path_["n_leaves"].tolist() == [
        1 + (largest > alpha).sum() for alpha in sorted(set(largest))
    ]
    assert tree.kink_ in tree.pruning_path_["n_leaves"].tolist()
    assert tree.plot_pruning().lines


def opposite_effects(seed=0, n_rows=2400):
    """x1 raises the first cause and x2 the second."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(1, 5, (n_rows, 3)), columns=["x1", "x2", "x3"])
    rates = np.column_stack([np.full(n_rows, 0.5), np.exp(1.8 * (X["x1"] > 2)), np.exp(1.8 * (X["x2"] > 2))])
    latent = rng.exponential(1 / rates)
    return X.assign(time=latent.min(axis=1), status=latent.argmin(axis=1))


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("selection", ["bootstrap", "cross_validation", "test_sample"])
def test_competing_trees_end_to_end(name, selection):
    data = opposite_effects()
    tree = pst.CompetingRisksTree(selection=selection, max_depth=3, penalty=14, random_state=0, **RULES[name])
    tree.fit_formula("Surv(time, status) ~ .", data)
    assert set(tree.nodes_["feature"].dropna()) == {"x1", "x2"}
    assert tree.importance(n_trees=20).index[-1] == "x3"
    assert tree.amalgamate().table["risk"].is_monotonic_increasing
    assert tree.score(data, pst.Surv(data["time"], data["status"])) > 0.65


def test_leaves_hold_the_incidence_of_their_rows():
    data = opposite_effects()
    tree = pst.CompetingRisksTree(cause=2, selection="none", max_depth=2).fit_formula(
        "Surv(time, status) ~ .", data
    )
    leaves, times = tree.apply(data), np.linspace(0, 1, 2001)
    expected = pst.cumulative_incidence(pst.Surv(data["time"], data["status"]), leaves).at(times)
    expected = expected[np.unique(leaves, return_inverse=True)[1]]
    np.testing.assert_allclose(tree.predict_cif(data, times), expected)
    np.testing.assert_allclose(tree.predict_mortality(data, 1), np.trapezoid(expected, times), atol=1 / 2000)
    assert len(tree.plot().axes) == 1 + tree.n_leaves_

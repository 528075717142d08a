"""What must change no result: the scale of sampling weights, where a predictor lies, and rows that are never at risk."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import pysurvtree as pst
from pysurvtree.nonparametric.spans import RelativeRisks, Spans
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests.samples import awkward_data

SEEDS = [1, 2, 3]
TREE = {"max_depth": 2, "min_clusters": 4, "n_resamples": 3, "random_state": 0}
MODELS = {
    "cox": pst.CoxModel(),
    "gamma": pst.GammaFrailtyCox(),
    "exponential": pst.ExponentialFrailty(),
    "fine_gray": pst.FineGray(1),
    "varying": pst.FineGray(1, time_varying={"smooth": np.log}),
}
TREES = {
    **{
        criterion: pst.ClusteredSurvivalTree(criterion, **TREE) for criterion in ("auto", *CLUSTERED_CRITERIA)
    },
    "competing": pst.CompetingRisksTree(cause=1, **TREE),
    "gray": pst.CompetingRisksTree("gray", cause=1, **TREE),
    "composite": pst.CompetingRisksTree("gray", cause=[1, 2], **TREE),
}
FOREST = pst.CompetingRisksForest(20, random_state=0)


def sample(model, seed):
    competes = isinstance(model, pst.FineGray | pst.CompetingRisksTree | pst.CompetingRisksForest)
    return awkward_data(seed, 200, 1 + competes)


def formula_for(model, more=""):
    has_strata = (
        not isinstance(model, pst.FineGray | pst.CompetingRisksForest)
        and getattr(model, "criterion", "") != "fine_gray"
    )
    return f"Surv(stop, status) ~ smooth + shared{more}{' + strata(stratum)' * has_strata} | id"


def results(model, data, weights=None, formula=None):
    """Everything that does not depend on the predictors' units."""
    fit = clone(model).fit_formula(formula or formula_for(model), data, weights)
    if isinstance(fit, pst.CompetingRisksForest):
        return [fit.oob_scores(), fit.oob_cif([3, 9]), fit.importance()]
    if hasattr(fit, "nodes_"):
        return [
            fit.pruning_path_,
            fit.nodes_[["n", "risk"]],
            fit.amalgamate().pairwise,
            fit.predict_mortality(data) if hasattr(fit, "causes_") else 0,
        ]
    hazard = fit.predict_cif if isinstance(fit, pst.FineGray) else fit.predict_survival
    tests = fit.tests_ if hasattr(fit, "tests_") else fit.frailty_variance_
    return [fit.summary().table[["z", "p_value"]], tests, hazard(data[:20], [3, 9])]


def assert_same(found, expected, rtol=1e-6):
    for one, other in zip(found, expected, strict=True):
        assert_allclose(np.asarray(one, float), np.asarray(other, float), rtol=rtol, atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("name", [*MODELS, *TREES, "forest"])
def test_the_scale_of_sampling_weights(name, seed):
    model = (MODELS | TREES | {"forest": FOREST})[name]
    data = sample(model, seed)
    for scale in (1e-7, 2e4):
        assert_same(results(model, data, data["fraction"] * scale), results(model, data, "fraction"))


FRAILTY_MODELS = ("gamma", "exponential")


@pytest.mark.parametrize("name", [name for name in (*MODELS, *TREES) if name not in FRAILTY_MODELS])
def test_equal_fractional_weights_are_no_weights(name):
    model = (MODELS | TREES)[name]
    data = sample(model, 1)
    assert_same(results(model, data, np.full(200, 1 / 200)), results(model, data))


@pytest.mark.parametrize("name", FRAILTY_MODELS)
def test_equal_fractional_weights_only_make_a_frailty_model_robust(name):
    model = MODELS[name]
    data = sample(model, 1)
    weighted, plain = (
        clone(model).fit_formula(formula_for(model), data, weights)
        for weights in (np.full(200, 1 / 200), None)
    )

    def estimates(fit):
        return [fit.coef_, fit.covariance_, fit.frailty_variance_, fit.predict_survival(data[:20], [3, 9])]

    assert_same(estimates(weighted), estimates(plain))
    assert "adjusted_se" in weighted.summary().table
    assert "adjusted_se" not in plain.summary().table


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("cluster", [None, "id"])
def test_the_scale_of_weights_in_curves_tests_and_metrics(seed, cluster):
    data = awkward_data(seed, 200, 2)
    y, single, risk = (
        pst.Surv(data["stop"], data["status"]),
        pst.Surv(data["stop"], data["status"] > 0),
        data["fraction"] / 3,
    )

    def found(weights):
        options, limits = {"cluster": data.get(cluster), "weights": weights}, ["lower", "upper"]
        tests = [
            pst.logrank_test(single, data["grade"], **options),
            *(pst.gray_test(y, data["smooth"] > 0, cause, **options) for cause in (1, [1, 2])),
        ]
        return [
            [test.p_value for test in tests],
            pst.kaplan_meier(single, **options).to_frame()[limits],
            *(
                curve(y, **options).to_frame()[limits]
                for curve in (pst.cumulative_incidence, pst.nelson_aalen)
            ),
            pst.metrics.calibration(y, risk, 5, 1, n_groups=3, **options).table,
            pst.metrics.concordance(y, risk, 1, weights=weights),
        ]

    for scale in (1e-9, 2e4):
        assert_same(found(data["fraction"] * scale), found(data["fraction"]))
    assert "sampling weights" in str(pst.logrank_test(single, data["grade"], weights=data["fraction"]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", [*MODELS, *TREES, "forest"])
def test_shifting_and_scaling_a_predictor(name, seed):
    model, generator = (MODELS | TREES | {"forest": FOREST})[name], np.random.default_rng(seed)
    data, scales = sample(model, seed), 10 ** generator.uniform(-8, 8, 2)
    moved = data.assign(smooth=(data["smooth"] + 1e5) * scales[0], shared=(data["shared"] - 2000) * scales[1])
    assert_same(results(model, moved), results(model, data))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["cox", "gamma", "exponential"])
def test_a_shift_per_stratum(name, seed):
    data = awkward_data(seed, 200)
    moved = data.assign(smooth=data["smooth"] + 1e5 * (data["stratum"] == "two"))
    assert_same(results(MODELS[name], moved), results(MODELS[name], data))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("weights", [None, "fraction"])
@pytest.mark.parametrize("name", [*MODELS, *TREES])
def test_rows_that_are_never_at_risk(name, weights, seed):
    model = (MODELS | TREES)[name]
    data = sample(model, seed).assign(side=lambda data: 1 * (data["smooth"] > 0))
    unused = data[:30].assign(stop=0.0, status=0, smooth=1e9 * data["smooth"][:30], fraction=77.7)
    both = pd.concat([data, unused], ignore_index=True)
    if name in MODELS:
        assert_same(results(model, both, weights), results(model, data, weights))
        return
    stump = clone(model).set_params(selection="none", n_resamples=None, max_depth=1)
    formula = formula_for(model).replace("smooth + shared", "side")
    statistics = [stump.fit_formula(formula, rows, weights).nodes_["statistic"][0] for rows in (both, data)]
    assert statistics[0] == pytest.approx(statistics[1], rel=1e-7)
    tests = [
        pst.logrank_test(pst.Surv(rows["stop"], rows["status"] > 0), rows["side"], rows["id"])
        for rows in (both, data)
    ]
    assert tests[0].p_value == pytest.approx(tests[1].p_value, rel=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_matched_pairs_that_differ_far_more_between_than_within(seed):
    generator, pair = np.random.default_rng(seed), np.arange(600) // 2
    within = generator.normal(size=600)
    y = pst.Surv(generator.exponential(np.exp(-2 * within)), np.ones(600))
    fits = [
        pst.CoxModel().fit((within + size * generator.normal(size=300)[pair])[:, None], y, strata=pair)
        for size in (0, 5, 500)
    ]
    assert_allclose([fit.coef_ for fit in fits], fits[0].coef_[0], rtol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["cox", "gamma"])
@pytest.mark.parametrize("drift", [10, 1e4])
def test_a_shift_in_time(name, drift, seed):
    """Every row spans one interval of a common grid, so a function of its start is the same for all at risk."""
    generator, start = np.random.default_rng(seed), np.tile(np.arange(8.0), 60)
    data = pd.DataFrame({"id": np.arange(480) // 8, "start": start, "x": generator.normal(size=480)})
    wait = generator.exponential(np.exp(-data["x"]) / generator.gamma(2, 0.3, 60)[data["id"]])
    data = data.assign(stop=start + np.ceil(10 * np.minimum(wait, 1)) / 10, status=wait < 1)
    fits = [
        clone(MODELS[name]).fit_formula(
            "Surv(start, stop, status) ~ x | id", data.assign(x=data["x"] + size * start)
        )
        for size in (0, drift)
    ]
    assert_same(*([fit.summary().table, fit.log_likelihood_] for fit in fits))
    if name == "gamma":
        paths = [
            fit.predict_path(data.assign(x=data["x"] + size * start), [7.5])
            for fit, size in zip(fits, (0, drift), strict=True)
        ]
        assert_allclose(*paths, rtol=1e-6)


@pytest.mark.parametrize("name", ["cox", "fine_gray", "gamma"])
def test_powers_of_an_uncentred_predictor(name):
    data = sample(MODELS[name], 1)
    formula = "Surv(stop, status) ~ year + I(year^2) + I(year^3) | id"
    raw, centred = (
        clone(MODELS[name]).fit_formula(formula, data.assign(year=data["shared"] * 2 + shift))
        for shift in (2010, -5)
    )
    assert raw.log_likelihood_ == pytest.approx(centred.log_likelihood_, abs=1e-6)
    assert_allclose(raw.summary().table.iloc[2], centred.summary().table.iloc[2], rtol=1e-6)
    if name != "gamma":
        assert_array_equal(raw.tests_["df"], 3)
        assert_allclose(raw.tests_, centred.tests_, rtol=1e-6)


@pytest.mark.parametrize("name", ["cox", "gamma", "fine_gray"])
@pytest.mark.parametrize("extreme", [3e3, 1e6])
def test_extreme_rows_that_the_fit_explains_change_nothing(name, extreme):
    """One fails first with a huge hazard, and one outlasts all with none."""
    model = MODELS[name]
    data = sample(model, 2)
    ends = data[:2].assign(smooth=[extreme, -extreme], stop=[0.5, 30], status=[1, 0])
    formula = "Surv(stop, status) ~ smooth | id"
    # The gamma frailty's likelihood counts the further event, so its variance is held fixed.
    model = clone(model).set_params(theta=0.5) if name == "gamma" else model
    plain, with_ends = (clone(model).fit_formula(formula, rows) for rows in (data, pd.concat([data, ends])))
    assert_allclose(with_ends.coef_, plain.coef_, rtol=1e-6 if name != "fine_gray" else 0.02)


@pytest.mark.parametrize("name", MODELS)
def test_predictions_for_extreme_rows_are_0_or_1(name):
    model = MODELS[name]
    data = sample(model, 2)
    fit = clone(model).fit_formula("Surv(stop, status) ~ smooth | id", data)
    risk = fit.predict_risk(pd.DataFrame({"smooth": [-1e9, 1e9]}), [0, 5])
    assert_allclose(risk[:, 0], 0)
    assert risk[1, 1] == pytest.approx(1)
    assert name == "varying" or risk[0, 1] == 0


def test_incidence_for_extreme_rows():
    data = awkward_data(2, 200, 2)
    models = [pst.CoxModel(cause=cause).fit_formula("Surv(stop, status) ~ smooth", data) for cause in (1, 2)]
    found = pst.cause_specific_incidence(models, pd.DataFrame({"smooth": [-1e9, 1e9]}), [5])
    assert_allclose(found.sum(axis=1)[:, 0], [0, 1], atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_sums_over_spans_keep_their_digits_whatever_lies_beside_them(seed):
    generator = np.random.default_rng(seed)
    n_steps = int(generator.integers(1, 70))
    first, stop = np.sort(generator.integers(n_steps + 1, size=(2, 300)), axis=0)
    first[0], stop[0] = 0, n_steps
    linear = 60.0 * first + generator.normal(size=300)
    risks, steps = RelativeRisks(Spans(first, stop, n_steps), linear), np.arange(n_steps)[:, None]
    matrix = np.exp(np.where((first <= steps) & (steps < stop), linear - risks.shift[:, None], -np.inf))
    per_row, per_step = generator.random(300), generator.random(n_steps)
    assert_allclose(risks.sum_at_risk(per_row), matrix @ per_row, rtol=1e-11)
    assert_allclose(risks.over_follow_up(per_step), per_step @ matrix, rtol=1e-11, atol=1e-150)


def test_a_heavy_row_in_the_tail_leaves_grays_variance_positive():
    """Without an effect, the statistic must keep near its law in every sample, whatever the last rows weigh."""
    statistics = []
    for seed in range(150):
        data = awkward_data(seed, 120, 2)
        y, group = pst.Surv(data["stop"], data["status"]), np.arange(120) % 2
        test = pst.gray_test(y, group, 1, strata=data["stratum"], weights=data["fraction"])
        statistics.append(test.statistic)
    assert np.mean(statistics) == pytest.approx(1, abs=0.3)

"""A handful of centres, and groups that expect few events."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pysurvtree as pst
from pysurvtree.r.export import describe
from pysurvtree.r.values import serialise
from tests.samples import NO_LIMITS, RETINOPATHY
from validation import designs


def centres(n_centres, within=1.0, seed=0, **options):
    return designs.centres(np.random.default_rng(seed), n_centres, within, **options)


def outcome(data):
    return pst.Surv(data["time"], data["status"])


@pytest.mark.parametrize("selection", ["bootstrap", "cross_validation", "test_sample"])
@pytest.mark.parametrize("n_centres", [2, 4])
def test_a_strong_effect_in_few_centres_makes_groups(selection, n_centres):
    tree = pst.ClusteredSurvivalTree(selection=selection, max_depth=2, random_state=0)
    tree.fit_formula(designs.CENTRES, centres(n_centres, 5.0))
    assert (tree.criterion_, tree.nodes_["feature"][0]) == ("frailty_score", "treated")
    assert f"frailty_score, since {n_centres} effective clusters are too few" in str(tree)
    groups = tree.prune(2).amalgamate()
    assert len(groups) == 2
    assert groups.pairwise["uncorrected_statistic"][0] <= n_centres < 50 < groups.pairwise["statistic"][0]
    assert "compared within them" in str(groups)


def test_with_enough_clusters_the_default_is_the_robust_log_rank(retinopathy):
    default, robust = (
        pst.ClusteredSurvivalTree(criterion, random_state=1).fit_formula(RETINOPATHY, retinopathy)
        for criterion in ("auto", "robust_logrank")
    )
    pd.testing.assert_frame_equal(default.pruning_path_, robust.pruning_path_, check_exact=True)
    assert "197 effective clusters are enough" in str(default)


def test_clusters_count_by_their_effective_number():
    data = centres(300, 3.0)
    data["id"] = data["id"].where(data["id"] >= 200, 0)
    tree = pst.ClusteredSurvivalTree(max_depth=1, random_state=0).fit_formula(designs.CENTRES, data)
    assert (tree.model_.counts.n_clusters, tree.criterion_, tree.n_leaves_) == (101, "frailty_score", 2)


@pytest.mark.parametrize(
    ("criterion", "n_centres"), [("robust_logrank", 4), ("robust_wald", 4), ("robust_wald", 12)]
)
def test_a_robust_criterion_that_cannot_split_is_refused(criterion, n_centres):
    with pytest.raises(pst.InputError, match="choose 'frailty_score'"):
        pst.ClusteredSurvivalTree(criterion).fit_formula(designs.CENTRES, centres(n_centres, 5.0))


@pytest.mark.parametrize("cause", [None, 1])
def test_noise_that_is_shared_within_centres_is_seldom_split(cause):
    tree = pst.CompetingRisksTree(cause=cause) if cause else pst.ClusteredSurvivalTree()
    tree.set_params(max_depth=1, n_resamples=15, random_state=0)
    formula = "Surv(time, status) ~ arm + size + region + cluster(id)"
    assert sum(tree.fit_formula(formula, centres(12, seed=seed)).n_leaves_ > 1 for seed in range(20)) <= 4


def test_a_competing_trees_statistic_is_divided_by_the_design_effect():
    data = centres(12)
    stump = pst.CompetingRisksTree(selection="none", max_depth=1, **NO_LIMITS)
    plain, adjusted = (
        stump.fit_formula(f"Surv(time, status) ~ arm{more}", data).nodes_["statistic"][0]
        for more in ("", " | id")
    )
    expected = pst.nelson_aalen(outcome(data)).at(data["time"])[0]
    pairs = (data["id"].to_numpy()[:, None] == data["id"].to_numpy()) & ~np.eye(len(data), dtype=bool)
    residual, share = data["status"] - expected, np.average(data["arm"], weights=expected)
    theta, centred = (
        residual @ pairs @ residual / (expected @ pairs @ expected),
        expected * (data["arm"] - share),
    )
    effect = 1 + theta * (centred @ pairs @ centred) / (expected.sum() * share * (1 - share))
    assert effect > 3
    assert adjusted == pytest.approx(plain / effect, rel=1e-9)


def test_with_few_centres_groups_are_compared_within_them():
    data = centres(4, 2.0)
    for test in (pst.logrank_test, pst.gray_test):
        found = test(outcome(data), data["treated"], cluster=data["id"])
        assert found.statistic == pytest.approx(
            test(outcome(data), data["treated"], strata=data["id"]).statistic
        )
        assert f"as in R: Chi-square = {found.uncorrected.statistic:.4g}" in str(found)
    # Two centres against two others can show next to nothing.
    between = pst.logrank_test(outcome(data), data["arm"], data["id"])
    assert (between.correction, between.statistic <= 4) == ("", True)


def test_a_small_group_without_events_is_no_evidence():
    data = designs.small_group(np.random.default_rng(0), 40, 2, 0.05)
    data.loc[data["group"], ["time", "status"]] = data["time"].max(), 0
    test = pst.logrank_test(outcome(data), data["group"], data["id"])
    assert test.uncorrected.p_value < 1e-3
    assert test.p_value > np.exp(-test.table["expected"][True]) > 0.1
    assert pst.gray_test(outcome(data), data["group"], cluster=data["id"]).p_value > 0.1
    tree = pst.ClusteredSurvivalTree(selection="none", min_expected_events=0)
    assert len(tree.fit_formula("Surv(time, status) ~ group | id", data).amalgamate()) == 1


def test_the_robust_score_test_of_a_cox_model_is_corrected_alike():
    data = designs.small_group(np.random.default_rng(0), 140, 2, 0.05)
    data.loc[1:139, ["time", "status"]], data.loc[0, ["time", "status"]] = (data["time"].max(), 0), (0.01, 1)
    test = pst.logrank_test(outcome(data), data["group"], data["id"])
    found = pst.CoxModel().fit_formula("Surv(time, status) ~ group | id", data).tests_.loc["robust score"]
    assert test.p_value > 10 * test.uncorrected.p_value
    assert_allclose(
        found[["p_value", "uncorrected_p_value"]], [test.p_value, test.uncorrected.p_value], rtol=1e-8
    )


def test_one_event_where_a_tenth_is_expected_has_its_binomial_p_value():
    time, group = (
        np.append(np.arange(1.0, 21), np.full(980, 30.0)),
        np.isin(np.arange(1000), [19, 500, 501, 502, 503]),
    )
    test = pst.logrank_test(pst.Surv(time, time < 30), group)
    law = stats.binom(20, test.table["expected"][True] / 20)
    assert test.uncorrected.p_value < 0.01
    assert test.p_value == pytest.approx(2 * law.sf(1) + law.pmf(1), rel=1e-3)


@pytest.mark.parametrize("design", [(40, 2, 0.05), (3, 1, 0.05)])
def test_tests_of_a_small_group_hold_their_level(design):
    samples = (designs.small_group(np.random.default_rng(seed), *design) for seed in range(400))
    tests = [
        pst.logrank_test(outcome(data), data["group"], data["id"] if design[1] > 1 else None)
        for data in samples
    ]
    assert np.mean([test.uncorrected.p_value < 0.05 for test in tests]) > 0.08
    for level in (0.05, 0.01):
        assert np.mean([test.p_value < level for test in tests]) <= 2 * level


def test_limits_with_like_clusters_are_those_of_a_t_test():
    """Five copies of one centre in each arm have the same expected events, so the design is balanced."""
    generator = np.random.default_rng(0)
    data = pd.concat(centres(1, n_rows=2000).assign(id=number, arm=number % 2) for number in range(10))
    data["time"] *= generator.lognormal(0, 0.001, len(data))
    row = pst.CoxModel().fit_formula("Surv(time, status) ~ arm | id", data).summary().table.iloc[0]
    assert (row["df"], row["adjusted_se"] / row["robust_se"]) == pytest.approx((8, (5 / 4) ** 0.5), rel=1e-3)
    assert np.log(row["upper"]) == pytest.approx(
        row["coef"] + stats.t.ppf(0.975, row["df"]) * row["adjusted_se"]
    )


def test_limits_cover_with_four_centres():
    tables = [
        pst.CoxModel()
        .fit_formula("Surv(time, status) ~ arm | id", centres(4, seed=seed, n_rows=200))
        .summary()
        .table
        for seed in range(200)
    ]
    table = pd.concat(tables)
    assert ((table["coef"] / table["robust_se"]).abs() < 1.96).mean() < 0.8
    assert ((table["lower"] < 1) & (table["upper"] > 1)).mean() >= 0.9


def test_a_curve_from_few_clusters_has_the_limits_of_a_mean_of_so_many():
    data = centres(5).assign(status=1)
    table = pst.kaplan_meier(outcome(data), cluster=data["id"], conf_type="plain").to_frame().iloc[300]
    shares = (data["time"] > table["time"]).groupby(data["id"]).mean()
    assert (table["lower"], table["upper"]) == pytest.approx(
        stats.t.interval(0.95, 4, shares.mean(), shares.sem())
    )


def test_a_forest_on_three_centres_is_judged_within_them():
    def fit(within, seed):
        forest = pst.CompetingRisksForest(60, max_features=3, min_samples_leaf=20, random_state=0)
        return forest.fit_formula(designs.CENTRES, centres(3, within, seed))

    assert np.mean([fit(1.0, seed).oob_scores()["concordance"][1] for seed in range(10)]) == pytest.approx(
        0.5, abs=0.02
    )
    forest, data = fit(3.0, 0), centres(3, 3.0, 0)
    assert forest.importance().index[0] == "treated"
    assert forest.oob_scores()["concordance"][1] > 0.58
    assert "only rows of the same one" in str(forest)
    null = [
        pst.cumulative_incidence(outcome(data[data["id"] != centre])).at([0.3, 0.8])[0] for centre in range(3)
    ]
    expected = pst.metrics.integrated_brier_score(outcome(data), np.array(null)[data["id"]], [0.3, 0.8])
    assert forest.oob_scores([0.3, 0.8])["null_integrated_brier"][1] == pytest.approx(expected)


def case_cohort(generator):
    """All who fail, and a tenth of the others, in twelve centres. Nothing has an effect."""
    failure = generator.exponential(3, 800)
    data = pd.DataFrame(
        {"time": np.minimum(failure, 1), "status": 1 * (failure < 1), "id": np.arange(800) % 12}
    )
    data = data[(failure < 1) | (generator.random(800) < 0.1)]
    return data.assign(w=np.where(data["status"], 0.5, 5), x=generator.integers(2, size=len(data)))


def test_in_a_case_cohort_study_frailty_models_and_their_criterion_hold_their_level():
    formula, found = "Surv(time, status) ~ x | id", []
    for generator in np.random.default_rng(0).spawn(150):
        data = case_cohort(generator)
        models = [
            model.fit_formula(formula, data, "w")
            for model in (pst.GammaFrailtyCox(), pst.ExponentialFrailty())
        ]
        stump = pst.ClusteredSurvivalTree(selection="none", n_jobs=1).fit_formula(formula, data, "w")
        statistic = stump.nodes_["statistic"][0]
        found.append(
            [*(model.summary().table["p_value"]["x"] for model in models), stats.chi2.sf(statistic, 1)]
        )
    assert (np.mean(np.array(found) < 0.05, axis=0) <= 0.1).all()
    assert (np.mean(np.array(found) < 0.5, axis=0) >= 0.35).all()


@pytest.mark.parametrize("model", [pst.GammaFrailtyCox(), pst.ExponentialFrailty()], ids=repr)
def test_a_frailty_models_limits_cover_with_six_centres(model):
    tables = [
        model.fit_formula("Surv(time^1.5, status) ~ arm | id", centres(6, seed=seed, n_rows=240))
        .summary()
        .table
        for seed in range(120)
    ]
    assert 0.9 <= (pd.concat(tables)["p_value"] > 0.05).mean() < 1


def test_one_centre_against_the_others_has_no_test():
    model = pst.CoxModel().fit_formula("Surv(time, status) ~ I(id == 0) | id", centres(8))
    assert model.summary().table[["adjusted_se", "p_value", "lower"]].isna().all(axis=None)
    assert "no test or limits" in str(model)


@pytest.mark.parametrize("model", [pst.FineGray(), pst.CoxModel(robust=True)], ids=repr)
def test_a_category_of_one_row_is_as_uncertain_as_one_event(model):
    data = centres(4, n_rows=200)
    data["kind"] = np.where(
        data.index == data["time"].where(data["status"] == 1).nsmallest(15).index[-1], "rare", "common"
    )
    table = model.fit_formula("Surv(time, status) ~ kind + treated", data).summary().table
    assert table["robust_se"]["kindrare"] < 0.4
    naive = pst.CoxModel().fit_formula("Surv(time, status) ~ kind", data).summary().table
    assert table["p_value"]["kindrare"] > naive["p_value"]["kindrare"] / 3
    assert not model.tests_["p_value"]["robust Wald"] < 0.01


def test_an_exported_test_says_that_it_was_corrected():
    data = pst.datasets.load("cgd")
    test = pst.logrank_test(
        pst.Surv(data["tstop"] - data["tstart"], data["status"]), data["treat"], cluster=data["center"]
    )
    assert test.correction
    assert test.correction.encode() in serialise(describe(test, False))


def test_adjusted_errors_of_a_factor_of_the_clusters_do_not_depend_on_the_order_of_the_rows():
    generator, centre = np.random.default_rng(0), np.arange(60) % 12
    data = pd.DataFrame({"time": generator.exponential(size=60), "status": generator.random(60) < 0.7})
    data = data.assign(centre=centre, region=np.array(["a", "b", "c"])[centre % 3])
    forwards, backwards = (
        pst.CoxModel().fit_formula("Surv(time, status) ~ region | centre", rows).adjusted_errors_
        for rows in (data, data[::-1])
    )
    assert_allclose(backwards.std_error, forwards.std_error, rtol=1e-10)


def test_fine_gray_with_a_small_category_and_missing_predictors_is_the_fit_of_the_complete_rows():
    data = pst.datasets.load("pbc")[:60]
    with pytest.warns(pst.PysurvtreeWarning, match="missing"):
        gappy = pst.FineGray(2).fit_formula("Surv(time, status) ~ chol + sex", data)
    complete = pst.FineGray(2).fit_formula("Surv(time, status) ~ chol + sex", data.dropna(subset="chol"))
    assert_allclose(gappy.adjusted_errors_.std_error, complete.adjusted_errors_.std_error, rtol=1e-10)

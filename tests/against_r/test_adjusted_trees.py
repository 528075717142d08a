"""Trees with adjust() and offset()."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data, splits_with_rows

pytestmark = pytest.mark.r

AT_THE_FIT = """
    d$y <- if (entry) Surv(d$start, d$stop, d$status) else Surv(d$stop, d$status)
    null <- coxph(y ~ shared + grade + strata(stratum), d, weights = whole, ties = ties, eps = 1e-11)
    fit <- coxph(y ~ z + shared + grade + strata(stratum), d, weights = whole, ties = ties, cluster = id,
        init = c(0, coef(null)), iter.max = 0)
    c(fit$score, fit$rscore)
"""


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("entry", [False, True])
@pytest.mark.parametrize("criterion", ["logrank", "robust_logrank"])
def test_the_statistic_is_coxph_s_score_test(criterion, entry, ties):
    data = awkward_data(4, 400)
    outcome = "start, stop, status" if entry else "stop, status"
    formula = (
        f"Surv({outcome}) ~ smooth + gappy + colour + adjust(shared + grade) + strata(stratum) + cluster(id)"
    )
    tree = pst.ClusteredSurvivalTree(criterion, ties=ties, selection="none", max_depth=2, min_samples_leaf=50)
    splits = list(splits_with_rows(tree.fit_formula(formula, data, "whole"), data))
    assert len(splits) >= 2
    for node, rows, left in splits:
        in_r = run_r(AT_THE_FIT, d=rows.assign(z=left * 1.0), ties=ties, entry=entry)
        assert node["statistic"] == pytest.approx(in_r[int(criterion == "robust_logrank")], rel=1e-6)


def test_the_frailty_statistic_is_the_score_test_at_coxph_s_frailty_fit():
    data = pst.datasets.load("kidney")
    formula = "Surv(time, status) ~ sex + adjust(age) + cluster(id)"
    stump = pst.ClusteredSurvivalTree("frailty_score", selection="none", max_depth=1, min_clusters=1)
    in_r = run_r(
        """
        null <- coxph(Surv(time, status) ~ age + frailty(id, sparse = FALSE, eps = 1e-10), d, outer.max = 100, eps = 1e-11)
        theta <- null$history[[1]]$theta
        x <- cbind(d$sex, d$age, model.matrix(~ factor(id) - 1, d))
        linear <- drop(x %*% c(0, coef(null)))
        parts <- coxph.detail(coxph(Surv(time, status) ~ x + offset(linear), d, iter.max = 0))
        information <- rowSums(parts$imat, dims = 2) + diag(c(0, 0, exp(coef(null)[-1]) / theta))
        sum(parts$score[, 1])^2 * solve(information)[1, 1]
        """,
        d=data,
    )
    assert stump.fit_formula(formula, data).nodes_["statistic"][0] == pytest.approx(in_r, rel=1e-4)


@pytest.mark.parametrize(
    ("criterion", "known", "weights"),
    [
        ("robust_logrank", "adjust(ns(smooth, 2) + grade) + offset(shared / 5)", "fraction"),
        ("logrank", "adjust(poly(smooth, 2), grade) + grade", "whole"),
        ("logrank", "offset(smooth / 2) + offset(shared / 9)", None),
        ("stratified_logrank", "adjust(smooth * whole)", None),
        ("frailty_score", "adjust(smooth + grade) + offset(shared / 5) + smooth", "whole"),
    ],
)
def test_whole_trees_pass_the_audit(criterion, known, weights):
    data = awkward_data(5, 260).assign(id=lambda d: d["id"] % 25)
    formula = f"Surv(start, stop, status) ~ gappy + colour + site + {known} + strata(stratum) + cluster(id)"
    tree = pst.ClusteredSurvivalTree(criterion, max_depth=3, n_resamples=2, penalty=0, random_state=1)
    tree = tree.fit_formula(formula, data, weights)
    tree = tree.prune(tree.pruning_path_["n_leaves"][0])
    report = pst.validate(tree, data, budget=250)
    assert report.passed, str(report)


def confounded(n_rows=1500):
    rng = np.random.default_rng(0)
    age, marker = rng.normal(size=n_rows), rng.integers(2, size=n_rows)
    time = rng.exponential(np.exp(-age - 0.5 * marker))
    columns = {"age": age, "grey": age + rng.normal(size=n_rows) / 2, "marker": marker}
    return pd.DataFrame(
        columns | {"time": np.minimum(time, 2), "status": time < 2, "id": np.arange(n_rows) % 20}
    )


@pytest.mark.parametrize("known", ["adjust(age)", "offset(age)"])
@pytest.mark.parametrize("cluster", ["", "+ cluster(id)"])
def test_a_stand_in_for_a_known_predictor_is_passed_over(known, cluster, tmp_path):
    data, tree = confounded(), pst.ClusteredSurvivalTree(random_state=1, max_depth=3, n_resamples=10)
    assert (
        tree.fit_formula(f"Surv(time, status) ~ grey + marker {cluster}", data).nodes_["feature"][0] == "grey"
    )
    tree.fit_formula(f"Surv(time, status) ~ grey + marker + {known} {cluster}", data)
    assert tree.rules() == {2: "marker = 0", 3: "marker = 1"}
    assert np.log(tree.nodes_["risk"][2] / tree.nodes_["risk"][1]) == pytest.approx(0.5, abs=0.15)
    assert list(tree.importance(n_trees=10).index) == ["marker", "grey"]
    tree.save(tmp_path / "tree.pst")
    loaded = pst.load(tmp_path / "tree.pst")
    assert str(loaded) == str(tree)
    assert "adjusted for" in str(tree)
    np.testing.assert_array_equal(loaded.predict(data[["marker"]]), tree.predict(data))


def test_the_dot_leaves_out_what_is_adjusted_for_and_a_regression_takes_it_as_a_term():
    data = confounded(200).drop(columns="id")
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(
        "Surv(time, status) ~ . + adjust(age)", data
    )
    assert set(tree.nodes_["feature"].dropna()) == {"grey", "marker"}
    adjusted, plain = (
        pst.CoxModel().fit_formula(f"Surv(time, status) ~ marker + {age}", data)
        for age in ("adjust(age)", "age")
    )
    pd.testing.assert_frame_equal(adjusted.summary().table, plain.summary().table)


@pytest.mark.parametrize(
    ("model", "right", "message"),
    [
        (pst.ClusteredSurvivalTree(), "smooth + adjust(gappy)", "rows lack 'gappy'"),
        (pst.ClusteredSurvivalTree(), "adjust(smooth)", "no predictors to split on"),
        (pst.ClusteredSurvivalTree(), "smooth + adjust(whole + I(2 * whole))", "collinear"),
        (pst.ClusteredSurvivalTree(), "smooth:adjust(whole)", "cannot be part of an interaction"),
        (pst.ClusteredSurvivalTree(), "smooth + adjust(strata(stratum))", "not supported"),
        (pst.ClusteredSurvivalTree(), "smooth + adjust()", "not supported"),
        (pst.ClusteredSurvivalTree(), "smooth + treatment(stratum)", "Only TreatmentTree"),
        (
            pst.ClusteredSurvivalTree(),
            "stratum * smooth",
            r"TreatmentTree with treatment\(stratum\) \+ smooth",
        ),
        (pst.ClusteredSurvivalTree("robust_wald"), "smooth + offset(whole)", "Those that do are"),
        (pst.CompetingRisksTree(), "smooth + adjust(whole)", "takes no adjust"),
        (pst.CompetingRisksForest(5), "smooth + offset(whole)", "takes no adjust"),
    ],
)
def test_refusals(model, right, message):
    with pytest.raises(pst.InputError, match=message):
        model.fit_formula(f"Surv(time, status) ~ {right}", awkward_data(1))

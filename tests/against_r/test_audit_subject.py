"""An audit is bound to the data, the settings and the choice of size that made its tree."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.crosscheck.references import References
from pysurvtree.tree import selection
from tests.against_r.fresh import rscript
from tests.samples import RETINOPATHY, awkward_data
from validation.audit_verdicts import with_one_change

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]

WIDE = "Surv(futime, status) ~ trt + age + risk + laser + eye | id"
OTHER_DATA = "Data / Same data as the fit"


def failures(model, data, budget=30, **options):
    table = pst.validate(model, data, budget=budget, **options).table
    assert "not run" not in set(table["status"])
    failed = table[table["status"] == "failed"]
    return set(failed["section"] + " / " + failed["check"])


def stump(data, formula=WIDE, **settings):
    return pst.ClusteredSurvivalTree(selection="none", max_depth=1, **settings).fit_formula(formula, data)


def small_tree(data, test=None, **settings):
    tree = pst.ClusteredSurvivalTree(**{"max_depth": 2, "random_state": 1} | settings)
    return tree.fit_formula(RETINOPATHY, data, test=test)


def test_a_fit_on_a_botched_merge_fails_on_the_true_data(retinopathy):
    botched = retinopathy.assign(risk=np.random.default_rng(0).permutation(retinopathy["risk"]))
    tree = stump(botched)
    assert list(tree.nodes_["feature"].dropna()) == ["trt"]
    table = pst.validate(tree, retinopathy, budget=10).table
    (failed,) = table[table["status"] != "passed"].to_dict("records")
    assert "'risk' were paired otherwise" in failed["note"]


@pytest.mark.parametrize(
    "estimator",
    [
        pst.ClusteredSurvivalTree(selection="none", max_depth=0),
        pst.CompetingRisksForest(1, max_depth=0, random_state=0),
        pst.CoxModel(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_one_changed_value_fails_also_after_saving(estimator, retinopathy, tmp_path):
    # The first row has no age, so a regression does not even use it.
    data = retinopathy[:80].assign(age=lambda rows: rows["age"].mask(rows.index == 0))
    estimator.fit_formula("Surv(futime, status) ~ age + risk | id", data)
    estimator.save(tmp_path / "model.pst", rows=True)
    for model in (estimator, pst.load(tmp_path / "model.pst")):
        assert failures(model, with_one_change(data, "risk"), 1) >= {OTHER_DATA}
    assert not failures(model, data[::-1], 1)


def test_a_script_passes_on_its_rows_in_any_order_and_on_no_others(retinopathy, tmp_path):
    data = retinopathy.assign(age=np.sqrt(retinopathy["age"]))
    tree = pst.ClusteredSurvivalTree(selection="test_sample", max_depth=1, random_state=0)
    pst.validate(tree.fit_formula(WIDE, data), data, budget=10).to_script(tmp_path / "audit.R")
    assert (tmp_path / "audit.R").stat().st_mode & 0o777 == 0o600
    data.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", float_format="%.15g")
    data.assign(laser="xenon", eye="left").to_csv(tmp_path / "constant.csv")
    same, other = (rscript("audit.R", name, cwd=tmp_path) for name in ("shuffled.csv", "constant.csv"))
    assert (same.returncode, same.stdout[:6]) == (0, "PASSED"), same.stdout + same.stderr
    assert (other.returncode, other.stdout[:6]) == (1, "FAILED")
    assert "These are not the data that were audited" in other.stdout


def test_the_report_shows_the_tree_its_true_settings_and_pruning_by_hand(retinopathy, tmp_path):
    tree = small_tree(retinopathy, selection="none").prune(2).set_params(max_depth=1)
    report = pst.validate(tree, retinopathy, budget=10)
    assert report.passed, report
    assert report.subject == "ClusteredSurvivalTree(max_depth=2, random_state=1, selection='none').prune(2)"
    assert report.facts["Size"] == "2 leaves, set by hand with prune(). The settings chose 4."
    assert (report.printed_fit, report.settings["max_depth"]) == (str(tree), "2")
    report.to_html(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert all(text in page for text in (".prune(2)", "min_samples_leaf", "trt = 0"))


@pytest.mark.parametrize(
    ("claim", "check"),
    [
        ({"max_depth": 1}, "The large tree / Splits that break max_depth"),
        ({"min_samples_split": 200}, "The large tree / Splits that break min_samples_split"),
        ({"min_samples_leaf": 150}, "The large tree / Splits that break min_samples_leaf"),
        ({"min_events": 100}, "The large tree / Splits that break min_events"),
        ({"max_depth": 3}, "The large tree / No leaf had an allowed split"),
        ({"min_expected_events": 1}, "Settings / They lead to this min_expected_events"),
        ({"criterion": "logrank"}, "Settings / They lead to the criterion robust_logrank"),
        ({"max_leaves": 1}, "The choice of size / The size with the best score"),
        ({"penalty": 2}, "The choice of size / Penalty"),
        ({"n_resamples": 25}, "The choice of size / Resampled trees"),
        ({"optimism": "alpha"}, "The choice of size / G_validated of the subtrees"),
        ({"random_state": 2}, "Resampled tree 1 / Statistics of 1 of its 3 splits on its sample"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_settings_that_did_not_make_the_tree_fail(retinopathy, claim, check):
    tree = small_tree(retinopathy, n_resamples=2)
    tree.model_.settings.update(claim)
    assert check in failures(tree, retinopathy, 10)


@pytest.mark.parametrize("method", ["bootstrap", "cross_validation", "test_sample"])
def test_a_wrong_honest_figure_fails(retinopathy, method):
    tree = small_tree(retinopathy, selection=method, n_resamples=None if method == "test_sample" else 2)
    assert not failures(tree, retinopathy)
    tree.model_.candidates.validated[0] += 1e-3
    tree.model_ = replace(tree.model_)
    assert failures(tree, retinopathy) == {
        "The choice of size / G_validated of the subtrees",
        "The choice of size / Scores of the subtrees",
        "The choice of size / Their standard errors",
    }


def test_a_wrong_statistic_in_a_resampled_tree_fails(retinopathy):
    tree = small_tree(retinopathy, n_resamples=1, max_depth=1)
    tree.model_.candidates.resampled[0].tree.nodes.statistic[0] += 1e-3
    assert "Resampled tree 1 / Statistics of 1 of its 1 splits on its sample" in failures(tree, retinopathy)


def test_a_size_without_the_best_score_fails(retinopathy, monkeypatch):
    monkeypatch.setattr(selection.Candidates, "best", property(lambda self: len(self.scores) - 1))
    tree = small_tree(retinopathy, n_resamples=2)
    assert failures(tree, retinopathy) == {"The choice of size / The size with the best score"}


def test_drawing_rows_in_place_of_clusters_fails(retinopathy, monkeypatch):
    def rows(grower, generator):
        return selection.resampling.bootstrap_sample(grower.training.units(False), generator)

    monkeypatch.setattr(selection, "_bootstrap_sample", rows)
    found = failures(small_tree(retinopathy, n_resamples=1), retinopathy)
    assert (
        "Resampled tree 1 / Its sample is a bootstrap sample of the clusters or rows, each taken whole"
        in found
    )


def test_the_users_test_sample_is_checked_or_said_not_to_be(retinopathy, tmp_path):
    learning, test = retinopathy[:260], retinopathy[260:]
    tree = small_tree(learning, test, selection="test_sample")
    assert (
        "test="
        in dict(pst.validate(tree, learning, budget=1).not_checked)[
            "G_validated, from which the size was chosen"
        ]
    )
    changed = failures(tree, learning, test=with_one_change(test, "age"))
    assert "The test sample / These are the test data of the fit" in changed
    learning.to_csv(tmp_path / "learning.csv")
    test.to_csv(tmp_path / "test.csv")
    report = pst.validate(tree, learning, budget=30, test=test)
    for name in ("learning.csv", "test.csv"):
        with pytest.raises(pst.InputError, match="would overwrite the data"):
            report.to_script(tmp_path / name, tmp_path / "learning.csv", test=tmp_path / "test.csv")
    report.to_script(tmp_path / "audit.R", tmp_path / "learning.csv", test=tmp_path / "test.csv")
    result = rscript("audit.R", cwd=tmp_path)
    assert (report.verdict, result.returncode) == ("PASSED", 0), result.stdout + result.stderr


@pytest.mark.parametrize(
    "estimator",
    [
        pst.GammaFrailtyCox(theta=0.5),
        pst.CoxModel(),
        pst.FineGray(),
        pst.ExponentialFrailty(),
        pst.ClusteredSurvivalTree(selection="none", max_depth=1),
        pst.CompetingRisksForest(1, max_depth=1, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_columns_may_have_the_names_of_the_audits_variables(estimator):
    names = {"smooth": "x", "shared": "z", "gappy": "d", "time": "w", "status": "id", "id": "fit"}
    data = awkward_data(3, 60)[list(names)].rename(columns=names)
    assert not failures(estimator.fit_formula("Surv(w, id) ~ x + z + d | fit", data), data)


def test_the_own_gamma_frailty_fit_is_that_of_coxph(monkeypatch):
    data = awkward_data(3, 60)
    model = pst.GammaFrailtyCox().fit_formula(
        "Surv(start, stop, status) ~ smooth + strata(stratum) | id", data
    )
    sources = []
    for is_faulty in (False, True):
        monkeypatch.setattr(References, "frailty_is_faulty", lambda *_, answer=is_faulty: answer)
        report = pst.validate(model, data)
        assert report.passed, report
        sources.append(report.table.set_index("check")["source"]["Frailty variance"])
    assert sources == ["R", "own R function"]


@pytest.mark.parametrize("rho", [0, 1])
def test_the_own_gray_test_is_that_of_cuminc(monkeypatch, rho):
    data = awkward_data(1, 100, n_causes=2)
    arguments = {
        "y": pst.Surv(data["time"], data["status"]),
        "group": data["grade"],
        "strata": data["stratum"],
    }
    result, found = pst.gray_test(**arguments, cause=1, rho=rho), []
    for has_whole_weights in (True, False):
        monkeypatch.setattr(References, "has_whole_weights", has_whole_weights)
        found.append(pst.validate(result, arguments).table.query("source != 'pysurvtree'").set_index("check"))
    assert found[1]["call"].str.contains("own_gray").any()
    pd.testing.assert_series_equal(found[1]["reference"], found[0]["reference"], rtol=1e-9)

"""The audit passes what is right, fails what is wrong, and gives the same verdict as a script."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.crosscheck.references import References
from pysurvtree.r.session import require_r, run_r
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests.against_r.fresh import rscript
from tests.samples import RETINOPATHY, awkward_data

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]

SPLITTERS = "smooth + gappy + colour + grade + site"


def assert_passes(model, data, **options):
    report = pst.validate(model, data, **{"budget": 120} | options)
    assert report.passed, report
    return report


def failures(model, data):
    report = pst.validate(model, data)
    assert (report.verdict, report.passed, bool(report)) == ("FAILED", False, False)
    failed = report.table[report.table["status"] == "failed"]
    return set(failed["section"] + " / " + failed["check"])


@pytest.fixture
def tree(retinopathy):
    return pst.ClusteredSurvivalTree(selection="none", max_depth=2).fit_formula(RETINOPATHY, retinopathy)


def test_the_installation_qualifies(tmp_path, capsys):
    assert run(["validate", "--json", str(tmp_path / "all.json")]) == 0, capsys.readouterr().out
    assert capsys.readouterr().out.startswith("PASSED")
    checks = pd.DataFrame(json.loads((tmp_path / "all.json").read_text())["checks"])
    assert len(checks) >= 1000
    assert set(checks["source"]) == {"R", "own R function", "lifelines", "pysurvtree"}


@pytest.mark.parametrize("criterion", CLUSTERED_CRITERIA)
def test_trees_with_entry_strata_and_weights(criterion):
    data = awkward_data(1, 110 if criterion == "gamma_frailty" else 200)
    data.loc[::17, "fraction"] = 0
    ties = {"ties": "breslow", "max_depth": 1} if criterion == "gamma_frailty" else {"max_depth": 3}
    tree = pst.ClusteredSurvivalTree(criterion, selection="none", min_clusters=5, **ties)
    tree.fit_formula(f"Surv(start, stop, status) ~ {SPLITTERS} + strata(stratum) | id", data, "fraction")
    assert tree.n_leaves_ > 1
    assert_passes(tree, data.sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    ("settings", "strata"),
    [
        ({"cause": 2}, ""),
        ({"criterion": "gray", "cause": 1, "rho": 1}, " + strata(stratum)"),
        ({"criterion": "gray", "cause": [3, 1]}, " + strata(stratum)"),
    ],
)
def test_competing_trees_with_weights_and_a_held_out_sample(settings, strata):
    data = awkward_data(2, 300, n_causes=3)
    tree = pst.CompetingRisksTree(selection="test_sample", max_depth=2, random_state=0, **settings)
    tree.fit_formula(f"Surv(time, status) ~ {SPLITTERS}{strata} | id", data, "whole")
    assert_passes(tree.prune(tree.pruning_path_["n_leaves"][0]), data.sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    ("model", "formula", "weights"),
    [
        (pst.CoxModel(), "Surv(start, stop, status) ~ smooth * stratum + colour + grade", "fraction"),
        (
            pst.CoxModel("breslow"),
            "Surv(time, status) ~ log(shared + 1) + I(gappy > 3) + strata(stratum, whole > 1)",
            None,
        ),
        (pst.CoxModel(), "Surv(time, status) ~ strata(stratum)", None),
        (pst.CoxModel(), "Surv(time, status) ~ stratum + data:stratum", None),
        (pst.GammaFrailtyCox(), "Surv(time, status) ~ smooth * stratum | id", None),
        (pst.GammaFrailtyCox(), "Surv(start, stop, status) ~ smooth + grade + strata(stratum) | id", None),
        (pst.GammaFrailtyCox(), "Surv(time, status) ~ smooth | id", "whole"),
        (pst.GammaFrailtyCox(), "Surv(time, status) ~ smooth | stratum", None),
        (pst.GammaFrailtyCox(theta=0.5), "Surv(time, status) ~ 1 | id", None),
        (
            pst.ExponentialFrailty(),
            "Surv(start, stop, status) ~ smooth + gappy + strata(stratum) | id",
            "fraction",
        ),
    ],
    ids=str,
)
def test_models(model, formula, weights):
    data = awkward_data(3, 150).assign(data=lambda rows: rows["smooth"])
    assert_passes(model.fit_formula(formula, data, weights), data)


def test_ids_that_are_also_strata_stay_out_of_the_report(retinopathy):
    data = retinopathy[:60].assign(id=lambda rows: "patient-" + (rows["id"] % 5).astype(str))
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=1)
    report = assert_passes(tree.fit_formula("Surv(futime, status) ~ trt + strata(id) | id", data), data)
    assert "patient-" not in json.dumps(report.to_dict())


def test_a_wrong_prediction_fails(tree, retinopathy, monkeypatch):
    monkeypatch.setattr(
        tree, "predict_survival", lambda *rows: type(tree).predict_survival(tree, *rows)[::-1]
    )
    assert {name.split(" / ")[0] for name in failures(tree, retinopathy)} == {"Predictions"}


@pytest.mark.parametrize("step", [0.1, 0.7])
def test_forest_scores_on_decimal_times_with_a_tie_at_the_end(step):
    data = awkward_data(6, 300, n_causes=2).assign(
        time=lambda rows: (np.minimum(rows["time"], 20) * step).round(1)
    )
    assert_passes(
        pst.CompetingRisksForest(20, random_state=0).fit_formula("Surv(time, status) ~ smooth", data), data
    )


@pytest.mark.parametrize(
    ("cluster", "weights"), [("", None), ("", "whole"), ("", "fraction"), (" | id", None)]
)
@pytest.mark.parametrize("extras", [False, True])
def test_fine_gray(cluster, weights, extras):
    data = awkward_data(3, 150, n_causes=3)
    model = pst.FineGray(2, time_varying={"smooth": np.log1p} if extras else None)
    model.fit_formula(
        f"Surv(time, status) ~ smooth + gappy{cluster}",
        data,
        weights,
        censoring_group="stratum" if extras else None,
    )
    report = assert_passes(model, data)
    assert ("own R function" in set(report.table["source"])) == bool(cluster or weights == "fraction")


@pytest.mark.parametrize(
    ("settings", "n_causes", "arguments"),
    [
        ({"bootstrap": True}, 1, {}),
        ({"cause_weights": [1, 0, 2], "combine": "sum"}, 3, {"weights": "whole", "censoring_time": "end"}),
        ({"time_weights": lambda t: 1 / (1 + t), "criterion": "logrank"}, 2, {"weights": "fraction"}),
    ],
)
def test_forests(settings, n_causes, arguments):
    data = awkward_data(4, 200, n_causes).assign(end=lambda d: d["time"] + 3)
    forest = pst.CompetingRisksForest(6, random_state=0, **settings)
    assert_passes(forest.fit_formula(f"Surv(time, status) ~ {SPLITTERS} | id", data, **arguments), data[::-1])


@pytest.mark.parametrize(
    "function", [pst.kaplan_meier, pst.logrank_test, pst.cumulative_incidence, pst.nelson_aalen]
)
@pytest.mark.parametrize("weights", ["whole", "fraction"])
def test_curves_and_tests(function, weights):
    data = awkward_data(5, 200, 1 + (function in (pst.cumulative_incidence, pst.nelson_aalen)))
    y = pst.Surv(data["stop"], data["status"], entry=data["start"] if weights == "fraction" else None)
    arguments = {"y": y, "group": data["grade"], "weights": data[weights]}
    assert_passes(function(**arguments), arguments)


def test_a_fit_from_arrays_in_a_thread():
    code = """
import threading, pysurvtree as pst
d = pst.datasets.load("bladder")
arguments = {"X": d[["rx", "number"]].to_numpy(), "y": pst.Surv(d["stop"], d["event"]), "cluster": d["id"], "strata": d["enum"]}
thread = threading.Thread(target=lambda: print(pst.validate(pst.CoxModel().fit(**arguments), arguments).verdict))
thread.start(); thread.join()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "PASSED", result.stderr


def test_a_changed_statistic_fails(tree, retinopathy):
    tree.nodes_.loc[1, "statistic"] += 1e-4
    assert failures(tree, retinopathy) == {
        "Split of node 2, on risk / Split statistic",
        "Pruning / This tree has the statistics of the subtree of its size",
    }


def test_a_changed_threshold_fails(tree, retinopathy):
    tree.nodes_.loc[1, "threshold"] += 1
    assert failures(tree, retinopathy) == {
        f"Split of node 2, on risk / {check}"
        for check in ("Threshold", "Rows on which nodes_ and the printed rule differ")
    }


def test_a_misprinted_threshold_fails(tree, retinopathy):
    tree.model_.wording.thresholds[1] = "10"
    assert "Rows of the nodes / Node 3, risk <= 10: rows" in failures(tree, retinopathy)


def test_a_changed_leaf_curve_fails(tree, retinopathy):
    tree.model_.curves[2][0].survival[7] += 1e-6
    assert failures(tree, retinopathy) == {"Leaves / Node 3: survival"}


def test_a_changed_coefficient_fails(retinopathy):
    model = pst.CoxModel().fit_formula(RETINOPATHY, retinopathy)
    model.coef_[1] *= 1 + 1e-4
    assert {name for name in failures(model, retinopathy) if "Coefficient" in name} == {
        "Estimates / Coefficient of age"
    }


def test_another_tie_rule_fails(tree, retinopathy):
    model = pst.CoxModel().fit_formula(RETINOPATHY, retinopathy)
    for estimator in (tree, model):
        estimator.model_.settings["ties"] = "breslow"
    assert "Split of node 1, on trt / Split statistic" in failures(tree, retinopathy)
    assert "Estimates / Coefficient of trt" in failures(model, retinopathy)


@pytest.mark.parametrize("budget", [1000, 10])
def test_the_second_best_split_fails(retinopathy, budget):
    # Two neighbouring values of risk are merged for the fit, so the search misses the best cut alone.
    formula, stump = (
        "Surv(futime, status) ~ age + risk | id",
        pst.ClusteredSurvivalTree(selection="none", max_depth=1),
    )
    best = stump.fit_formula(formula, retinopathy).nodes_.loc[0]
    blurred = retinopathy.assign(risk=retinopathy["risk"].replace(best["threshold"], best["threshold"] + 1))
    assert 0 < stump.fit_formula(formula, blurred).nodes_["statistic"][0] < best["statistic"]
    table = pst.validate(stump, retinopathy, budget=budget).table
    other_data, failed = table[table["status"] != "passed"].to_dict("records")
    assert other_data["check"] == "Same data as the fit"
    assert (failed["check"], failed["reference"]) == (
        "No rival cut is better",
        pytest.approx(best["statistic"]),
    )
    assert failed["note"].startswith("all" if budget == 1000 else "a sample")


def test_other_data_fail(tree, retinopathy):
    assert "Data / Rows" in failures(tree, retinopathy[1:])
    assert "Data / Sum of the times" in failures(
        tree, retinopathy.assign(futime=retinopathy["futime"] * 1.01)
    )
    assert "Split of node 1, on trt / Split statistic" in failures(
        tree, retinopathy.assign(id=np.arange(394) % 197)
    )


def test_a_fault_in_the_encoding_fails(retinopathy):
    model = pst.CoxModel().fit_formula("Surv(futime, status) ~ type", retinopathy)
    (predictor,) = model.model_.schema.encoding.predictors
    encoding = replace(
        model.model_.schema.encoding, predictors=(replace(predictor, levels=predictor.levels[::-1]),)
    )
    model.model_ = replace(model.model_, schema=replace(model.model_.schema, encoding=encoding))
    assert "Estimates / Coefficient of typeadult" in failures(model, retinopathy)


def test_a_changed_forest_fails():
    data = pst.datasets.load("transplant")
    forest = pst.CompetingRisksForest(1, max_depth=1, random_state=0).fit_formula(
        "Surv(futime, event) ~ year", data
    )
    member = forest.model_.ensemble.members[0]
    member.nodes.statistic[0] += 1e-4
    member.jumps.hazard[0] += 1e-6
    assert failures(forest, data) == {
        "Tree 0 / Node 1: split statistic",
        "Tree 0 / Node 2: cumulative hazard",
    }


def test_a_check_that_cannot_run_does_not_pass(monkeypatch):
    data = awkward_data(1, 100, n_causes=2)
    arguments = {
        "y": pst.Surv(data["time"], data["status"]),
        "group": data["stratum"],
        "weights": data["fraction"],
    }
    result = pst.gray_test(**arguments, cause=1)
    assert_passes(result, arguments)
    monkeypatch.setattr(References, "gray", lambda *_: 'stop("R gives up")')
    report = pst.validate(result, arguments)
    assert (report.verdict, report.passed, report.counts["failed"]) == ("INCOMPLETE", False, 0)
    assert "R gives up" in repr(report)


def test_the_users_r_session_is_left_as_it_was(tree, retinopathy):
    expected = run_r("set.seed(5); runif(1)")
    run_r(
        "set.seed(5); options(contrasts = c('contr.sum', 'contr.poly')); assign('coxph', stop, globalenv()); NULL"
    )
    try:
        assert_passes(pst.CoxModel().fit_formula(RETINOPATHY, retinopathy), retinopathy)
        assert_passes(tree, retinopathy)
        assert (run_r("runif(1)"), run_r("getOption('contrasts')")[0]) == (expected, "contr.sum")
    finally:
        run_r("options(contrasts = c('contr.treatment', 'contr.poly')); rm(coxph, envir = globalenv()); NULL")


def test_users_text_stays_text_and_ids_stay_out(retinopathy, tmp_path):
    name, level = '<b>"âge"); stop(1) #', "\\'); quit() <script>é\U0001f441"
    data = retinopathy.rename(columns={"risk": name, "age": "function"}).assign(
        trt=np.where(retinopathy["trt"], level, "NO"),
        id=pd.Categorical("patient-" + retinopathy["id"].astype(str)),
    )
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=2).fit_formula(
        f"Surv(futime, status) ~ trt + `function` + `{name}` | id", data
    )
    report = assert_passes(tree, data)
    data.to_csv(tmp_path / "eyes.csv")
    report.to_html(tmp_path / "report.html")
    report.to_json(tmp_path / "report.json")
    report.to_script(tmp_path / "audit.R")
    texts = [
        path.read_text(encoding="utf-8")
        for path in (tmp_path / "report.html", tmp_path / "report.json", tmp_path / "audit.R")
    ]
    assert not any("patient-" in text for text in texts)
    assert "&lt;script&gt;é" in texts[0]
    assert not any(tag in texts[0] for tag in ("<script", "<b>", "src=", "href="))
    result = rscript(tmp_path / "audit.R", tmp_path / "eyes.csv")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, repr(report).splitlines()[0]), (
        result.stderr
    )


@pytest.mark.parametrize(
    "options", [["--max-depth=2"], ["--of", "forest", "--trees", "4"], ["--model", "cox"]], ids=str
)
def test_the_command_and_its_script_on_a_messy_file(retinopathy, tmp_path, capsys, options):
    text = retinopathy.rename(columns={"age": "âge"}).to_csv(
        sep=";", decimal=",", index=False, lineterminator="\r\n"
    )
    path = tmp_path / "eyes.csv"
    path.write_bytes(f"Étude des yeux\r\n\r\n{text};;;;;;;;\r\n".encode("cp1252"))
    formula = RETINOPATHY.replace("age", "log(âge)")
    assert (
        run(["validate", str(path), formula, *options, "--budget=60", f"--script={tmp_path / 'audit.R'}"])
        == 0
    )
    result = rscript("audit.R", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines()[0] in capsys.readouterr().out
    path.write_bytes(path.read_bytes().replace(b";46,23;", b";6,23;"))
    result = rscript("audit.R", cwd=tmp_path)
    assert (result.returncode, result.stdout.split(":")[0]) == (1, "FAILED")


def test_a_missing_package_is_named():
    with pytest.raises(pst.InputError, match=r'install.packages\(c\("noSuchPackage"\)\)'):
        require_r(["survival", "noSuchPackage"])


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%d%b%Y"])
def test_the_script_reads_dates_and_numbers_as_we_do(retinopathy, tmp_path, date_format):
    seen = pd.Timestamp("2015-01-01") + pd.to_timedelta(retinopathy["id"], "D")
    data = retinopathy.assign(
        seen=seen,
        left=seen + pd.to_timedelta((30 * retinopathy["futime"]).round(), "D"),
        age=(-100.5 * retinopathy["age"]).map("{:,}".format).str.replace("-", "−"),
    )
    data.to_csv(path := tmp_path / "eyes.csv", date_format=date_format)
    assert (
        run(
            [
                "validate",
                str(path),
                "Surv(left - seen, status) ~ age",
                "--of=fit",
                f"--script={tmp_path / 'audit.R'}",
            ]
        )
        == 0
    )
    result = rscript("audit.R", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr

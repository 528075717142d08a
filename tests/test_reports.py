import json
import re

import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.samples import RETINOPATHY

NAME, LEVEL = "<b>$risk^$", "<script>alert(1)</script>"


@pytest.fixture
def hostile(retinopathy):
    return retinopathy.rename(columns={"risk": NAME}).assign(
        trt=retinopathy["trt"].map({0: LEVEL, 1: "_laser"}), id="patient-" + retinopathy["id"].astype(str)
    )


@pytest.mark.parametrize(("command", "n_pictures"), [(["tree"], 5), (["forest", "--trees=30"], 3)], ids=str)
def test_a_report_is_one_page_in_which_text_stays_text(hostile, tmp_path, capsys, command, n_pictures):
    data, page, values = (tmp_path / name for name in ("eyes.csv", "report.html", "report.json"))
    hostile.to_csv(data, index=False)
    formula = f"Surv(futime, status) ~ trt + `{NAME}` + age | id"
    assert run([*command, str(data), formula, f"--report={page}", f"--json={values}"]) == 0
    html, found = page.read_text(encoding="utf-8"), json.loads(values.read_text())
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * n_pictures
    assert not any(text in html for text in (LEVEL, "<b>", "patient-"))
    assert html.count("<script") == 2 * (command == ["tree"])  # the form's tree and its code
    assert "&lt;script&gt;alert(1)" in html
    assert "patient-" not in values.read_text()
    assert found["text"] in capsys.readouterr().out
    assert found["data"]["predictors"][0]["levels"] == {LEVEL: 197, "_laser": 197}
    assert found["data"]["predictors"][2]["quartiles"] == hostile["age"].quantile([0.25, 0.5, 0.75]).tolist()
    assert {row["predictor"] for row in found["importance"]} == {"trt", NAME, "age"}


def test_a_trees_values_are_those_of_its_groups(retinopathy, tmp_path):
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)
    tree.save(tmp_path / "tree.pst")
    found, group = (
        pst.load(tmp_path / "tree.pst").report(retinopathy).values,
        tree.amalgamate().predict(retinopathy),
    )
    assert [row["events"] for row in found["groups"]] == retinopathy.groupby(group)["status"].sum().tolist()
    best = retinopathy[group == 1]
    curve = pst.kaplan_meier(pst.Surv(best["futime"], best["status"]))
    assert found["curves"][0]["survival"] == pytest.approx(curve.at(found["curves"][0]["time"]))
    assert set(found["curves"][0]["time"]) == {*best["futime"][best["status"] == 1], best["futime"].max()}


@pytest.mark.parametrize("max_depth", [0, 2])
def test_a_stratified_competing_tree_has_a_report(tmp_path, max_depth):
    tree = pst.CompetingRisksTree("gray", cause="ltx", selection="none", max_depth=max_depth)
    tree.fit_formula("Surv(futime, event) ~ abo + year + strata(sex)", pst.datasets.load("transplant"))
    tree.report().to_html(tmp_path / "report.html")
    assert ("found no groups" in (tmp_path / "report.html").read_text(encoding="utf-8")) == (max_depth == 0)


@pytest.mark.parametrize(
    "model",
    [pst.ClusteredSurvivalTree(random_state=1), pst.CompetingRisksForest(20), pst.CoxModel()],
    ids=repr,
)
def test_jupyter_shows_a_fitted_models_results(hostile, model):
    assert "394" not in model._repr_mimebundle_()["text/plain"]
    shown = model.fit_formula(f"Surv(futime, status) ~ trt + `{NAME}` | id", hostile)._repr_mimebundle_()
    assert shown["text/plain"] == str(model)
    assert "394 rows in 197 clusters" in shown["text/html"]
    assert not any(tag in shown["text/html"] for tag in ("<script", "<b>"))


@pytest.mark.parametrize("n_times", [1, 2])
def test_trees_and_forests_lead_with_figures_from_unseen_rows(retinopathy, tmp_path, n_times):
    times = [24, 48][:n_times]
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=4, random_state=1).fit_formula(
        RETINOPATHY, retinopathy
    )
    forest = pst.CompetingRisksForest(30, random_state=1).fit_formula(RETINOPATHY, retinopathy)
    crossed = pst.cross_assess(tree, None, retinopathy, times, n_repeats=1, random_state=1)
    for model, expected in ((tree, crossed), (forest, pst.assess(forest, retinopathy, times))):
        report = model.report(times=times)
        found = [row["estimate"] for row in report.values["validation"]["scores"]]
        assert found == pytest.approx(expected.scores["estimate"].tolist(), rel=1e-7)
        report.to_html(tmp_path / "report.html")
        lead = re.search(
            '<p class="lead">(.*?)</p>', (tmp_path / "report.html").read_text("utf-8"), re.DOTALL
        )[1]
        validated = (
            f"was {100 * crossed.groups['risk'][crossed.groups['time'] == times[-1]].iloc[0]:.0f}% in group 1"
        )
        assert (validated if model is tree else f"AUC is {found[0]:.3f}") in lead
    with pytest.raises(pst.InputError, match="past the end of follow-up"):
        tree.report(times=999)


def test_a_report_says_why_it_has_no_validated_figures():
    cgd = pst.datasets.load("cgd")
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(
        "Surv(tstart, tstop, status) ~ treat | id", cgd
    )
    values = tree.report().values
    assert values["validation"] is None
    assert "entry times" in values["why_no_validation"]


@pytest.mark.parametrize(
    ("model", "n_pictures"),
    [("cox", 3), ("gamma_frailty", 3), ("exp_frailty", 2), ("fine_gray", 2), ("cause_specific_cox", 3)],
)
def test_a_regressions_report(hostile, tmp_path, model, n_pictures):
    data, page, values = (tmp_path / name for name in ("eyes.csv", "report.html", "report.json"))
    hostile.to_csv(data, index=False)
    formula = f"Surv(futime, status) ~ trt + ns(`{NAME}`, 2) + log(age) | id"
    outputs = [f"--report={page}", f"--json={values}", f"--plot={tmp_path / 'ratios.svg'}"]
    assert run(["fit", str(data), formula, f"--model={model}", *outputs]) == 0
    html, (part,) = page.read_text(encoding="utf-8"), json.loads(values.read_text())["parts"]
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * n_pictures
    assert "patient-" not in html + values.read_text()
    assert not any(text in html for text in ("<script", "<b>"))
    assert ([row["df"] for row in part["terms"]], list(part["effects"])) == ([1, 2, 1], [NAME])
    assert "trt: _laser against &lt;script&gt;" in html
    assert f"{part['coefficients'][0]['hazard_ratio']:.2f} (" in html


def test_a_report_has_its_level_and_warns_of_interactions(retinopathy, tmp_path):
    page = tmp_path / "report.html"
    formula = "Surv(futime, status) ~ trt * type"
    assert run(["fit", "retinopathy", formula, "--conf-level=0.8", f"--report={page}"]) == 0
    row = pst.CoxModel().fit_formula(formula, retinopathy).summary(0.8).table.loc["trt"]
    html = page.read_text("utf-8")
    assert all(text in html for text in ("80% limits", f"({row['lower']:.2f} to", "is an interaction"))


def test_an_assessments_report(hostile, tmp_path):
    models = {NAME: pst.CoxModel(), LEVEL: pst.ExponentialFrailty()}
    result = pst.cross_assess(
        models, "Surv(futime, status) ~ trt + age | id", hostile, [12, 48], n_folds=3, n_repeats=1
    )
    report = result.report()
    report.to_html(tmp_path / "report.html")
    report.to_json(tmp_path / "report.json")
    html, found = (
        (tmp_path / "report.html").read_text("utf-8"),
        json.loads((tmp_path / "report.json").read_text()),
    )
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * 3
    assert not any(text in html for text in ("<script", "<b>", "patient-"))
    assert [row["upper"] for row in found["contrasts"]] == result.contrasts["upper"].tolist()
    assert f"{result.scores['estimate'][0]:.3f} ({result.scores['lower'][0]:.3f} to" in html

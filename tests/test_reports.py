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


@pytest.mark.parametrize(("command", "n_pictures"), [(["tree"], 3), (["forest", "--trees=30"], 2)], ids=str)
def test_a_report_is_one_page_in_which_text_stays_text(hostile, tmp_path, capsys, command, n_pictures):
    data, page, values = (tmp_path / name for name in ("eyes.csv", "report.html", "report.json"))
    hostile.to_csv(data, index=False)
    formula = f"Surv(futime, status) ~ trt + `{NAME}` + age | id"
    assert run([*command, str(data), formula, f"--report={page}", f"--json={values}"]) == 0
    html, found = page.read_text(encoding="utf-8"), json.loads(values.read_text())
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"] * n_pictures
    assert not any(text in html for text in ("<script", "<b>", "patient-"))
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

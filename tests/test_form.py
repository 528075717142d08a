"""The form in a tree's report, in a real browser."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import pysurvtree as pst
from tests.samples import awkward_data

NAME, LEVEL = "<img src=x onerror=alert(1)>", "</script><script>alert(2)</script>"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("PYSURVTREE_REQUIRE_BROWSER") else pytest.skip)(
            "Chromium is not installed."
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and fails if it runs other code, breaks its policy or asks for another file."""
    page, problems = browser.new_page(), []

    def open_report(report):
        report.drawings = {
            name: lambda: pst.plot_importance(pd.Series({"x": 1.0})) for name in report.drawings
        }
        report.to_html(tmp_path / "report.html")
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda problem: problems.append(problem))
        page.on(
            "request",
            lambda request: request.url.startswith(("data:", tmp_path.as_uri())) or problems.append(request),
        )
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def outcome_for(page, patient):
    for row in page.locator("#patient tr").all():
        value, unknown = patient[row.locator("th").text_content()], row.locator("[type=checkbox]")
        if unknown.count():
            unknown.set_checked(bool(pd.isna(value)))
        if pd.isna(value):
            continue
        if row.locator("select").count():
            row.locator("select").select_option(label=value if isinstance(value, str) else f"{value:g}")
        else:
            row.locator("[type=text]").fill(repr(float(value)))
    return page.locator("#outcome").inner_text()


def test_the_form_gives_the_group_and_the_risk_that_python_does(opened):
    data = awkward_data(0, 900).rename(columns={"gappy": NAME})
    data = data.assign(
        dose=np.exp(data["smooth"]).round(2),
        colour=data["colour"].replace("b", LEVEL),
        flag=1.0 + (data["status"] * data["whole"] > 1),
    )
    formula = (
        f"Surv(time, status) ~ log(dose) + `{NAME}` + colour + grade + flag + scale(shared) + cluster(id)"
    )
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_leaves=24, random_state=1)
    groups = tree.fit_formula(formula, data).amalgamate(n_groups=5)
    page, table = opened(groups.report(times=4, time_unit="<b>years")), pst.assess(groups, times=4).groups
    assert page.locator("#outcome").inner_text().startswith("Enter ")
    assert {"dose", "shared", NAME, "colour"} <= set(page.locator("#patient th").all_text_contents())
    # One row of each leaf, and rows that lie exactly on the thresholds of a logarithm.
    on_threshold = np.isin(np.log(data["dose"]), tree.nodes_["threshold"])
    patients = pd.concat([data.groupby(tree.apply(data)).head(1), data[on_threshold].drop_duplicates("dose")])
    for (_, patient), group in zip(patients.iterrows(), groups.predict(patients), strict=True):
        risk = table["risk"][group - 1]
        expected = f"Group {group} of 5\nValidated risk of the event by 4 <b>years: {100 * risk:.{int(risk < 0.0995)}f}%"
        assert outcome_for(page, patient).startswith(expected)
    assert page.get_by_label("flag").locator("option").all_text_contents() == ["", "1", "2"]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    headings = page.locator("h2").all_text_contents()
    assert (headings[0], headings[-1]) == ("The groups", "The data")
    assert LEVEL in page.locator("table").first.inner_text()


def test_the_form_of_a_treatment_tree_refuses_what_is_no_number(opened):
    pbc = pst.datasets.load("pbc")[:312]
    tree = pst.TreatmentTree(cause=2, selection="none", max_depth=1, random_state=1)
    page = opened(tree.fit_formula("Surv(time, status) ~ treatment(trt) + log(bili)", pbc).report())
    for bili in (0.3, 25):
        assert (
            f"Cause-specific hazard ratio: {tree.predict(pd.DataFrame({'bili': [bili]}))[0]:.2f} ("
            in outcome_for(page, {"bili": bili})
        )
    for typed, answer in (
        ("1,5", "without a comma"),
        ("-2", "not possible"),
        ("900", "outside those of the study"),
        ("", "Enter bili."),
    ):
        page.get_by_label("bili").fill(typed)
        assert answer in page.locator("#outcome").inner_text()

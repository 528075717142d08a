"""Values that are planted in the data do not come out in pages, JSON, plots or printed text."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pysurvtree as pst
from pysurvtree.display import findings

N = 240
SINGLE, COMPETING = "Surv(time, status > 0) ~ ", "Surv(time, status) ~ "
LATE, RECURRENT = "Surv(entry, time, status > 0) ~ ", "Surv(start, stop, status > 0) ~ "
TREE = {"selection": "none", "max_depth": 1, "random_state": 1}
FOREST = {"n_estimators": 8, "max_features": 2, "min_samples_leaf": 10, "random_state": 1}


@pytest.fixture(scope="module")
def data():
    """Each number has digits that no other has. A patient has two rows, which `start` and `stop` chain."""
    rng = np.random.default_rng(0)
    treated, patient = np.arange(N) // 2 % 2, np.arange(N) // 2
    time = 100 + 300 * rng.exponential(size=N) / (1 + 4 * treated)
    start = np.where(np.arange(N) % 2, np.roll(time, 1), 0)
    return pd.DataFrame(
        {
            "id": [f"patient-{number}" for number in patient],
            "name": [f"surname-{number}" for number in patient],
            "treated": treated,
            "marker": rng.uniform(5000, 9000, N // 2)[patient],
            "site": np.where(patient % 3, "north", "south"),
            "entry": rng.uniform(1, 99, N),
            "time": time,
            "start": start,
            "stop": start + time,
            "status": rng.choice([0, 0, 1, 2], N),
        }
    )


def secrets(data, formula, groups):
    """Predictors' values, times of entry, and the censoring times that do not end a curve."""
    time = data["stop" if formula.startswith(RECURRENT) else "time"]
    ends = time.groupby(groups).max().tolist()
    if formula.startswith(RECURRENT):  # the curve of a first event leaves out the rows after one
        is_first = (data["start"] == 0) | (data["status"].shift() == 0)
        ends += time[is_first].groupby(groups).max().tolist()
    return np.concatenate([data["marker"], data["entry"], np.setdiff1d(time[data["status"] == 0], ends)])


def numbers_in(text):
    """Those with enough digits to be recognised, each with the most that rounding can have moved it."""
    written = re.findall(r"\d+\.\d{4,}(?![\de])", re.sub(r'src="data:[^"]*"', "", text))
    return [(float(number), 0.6 * 10.0 ** -min(len(number.partition(".")[2]), 9)) for number in written]


def points_in(drawn):
    """An SVG or PDF file holds each of these, however little of it shows."""
    points = [line.get_xydata() for ax in drawn.figure.axes for line in ax.lines]
    points += [
        path.vertices for ax in drawn.figure.axes for one in ax.collections for path in one.get_paths()
    ]
    plt.close(drawn.figure)
    return [(number, 1e-9) for some in points for number in np.ravel(some)]


def found(planted, numbers):
    values, slack = np.reshape(numbers, (-1, 2)).T
    return [one for one in planted if (np.abs(values - one) <= slack).any()]


def report_of(model, folder, monkeypatch):
    """The text of the page and of the JSON, and the points in the page's pictures."""
    points = []

    def picture_bytes(figure, *options):
        points.extend(points_in(figure))
        return b""

    monkeypatch.setattr(findings, "picture_bytes", picture_bytes)
    report = model.report()
    report.to_html(folder / "page.html")
    report.to_json(folder / "values.json")
    return "".join(path.read_text(encoding="utf-8") for path in sorted(folder.iterdir())), points


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (pst.ClusteredSurvivalTree(**TREE), f"{SINGLE}treated + marker | id"),
        (pst.ClusteredSurvivalTree(**TREE), f"{SINGLE}treated + marker + strata(site) | id"),
        (pst.ClusteredSurvivalTree(**TREE), f"{LATE}treated + marker"),
        (pst.ClusteredSurvivalTree(**TREE), f"{RECURRENT}treated + marker | id"),
        (pst.CompetingRisksTree("gray", cause=1, **TREE), f"{COMPETING}treated + marker"),
        (pst.CompetingRisksForest(**FOREST), f"{COMPETING}treated + marker | id"),
        (pst.CompetingRisksForest(**FOREST), f"{RECURRENT}treated + marker | id"),
    ],
    ids=["tree", "strata", "late entry", "recurrences", "competing tree", "forest", "forest of recurrences"],
)
def test_a_report_holds_only_what_the_manual_lists(data, model, formula, tmp_path, monkeypatch):
    model.fit_formula(formula, data)
    text, points = report_of(model, tmp_path, monkeypatch)
    is_forest = isinstance(model, pst.CompetingRisksForest)
    groups = [pd.Series(0 if is_forest else model.apply(data), data.index)]
    planted = secrets(data, formula, groups + [data["site"]] * ("strata" in formula))
    numbers = numbers_in(text + model._repr_html_()) + points
    assert "patient-" not in text + model._repr_html_()
    assert set(found(planted, numbers)) <= ({model.horizon_} if is_forest else set())
    # The search does find what is there.
    events = data.loc[data["status"] > 0, "stop" if formula.startswith(RECURRENT) else "time"]
    assert len(found(events, numbers)) > 50
    if is_forest:  # A percentile may be one row's prediction, but no list has a place for each row.
        curves = json.loads((tmp_path / "values.json").read_text())["curves"]
        assert {len(values) for curve in curves for name, values in curve.items() if name != "cause"} == {21}


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
def test_a_predictor_that_names_patients_is_not_listed(data, tmp_path, monkeypatch):
    data = data.assign(name=data["name"].mask(data.index < 10, "unknown"))
    forest = pst.CompetingRisksForest(**FOREST).fit_formula(f"{COMPETING}name + factor(id) + site | id", data)
    text, _ = report_of(forest, tmp_path, monkeypatch)
    assert not any(word in text for word in ("surname-", "patient-"))
    assert all(words in " ".join(text.split()) for words in ("unknown: 10", "others: 230", "120 categories"))


@pytest.mark.parametrize("estimate", [pst.kaplan_meier, pst.cumulative_incidence, pst.nelson_aalen])
def test_the_plot_of_a_curve_has_no_point_where_a_row_was_censored(data, estimate):
    y = pst.Surv(data["time"], data["status"] > 0 if estimate is pst.kaplan_meier else data["status"])
    points = points_in(estimate(y, data["treated"], cluster=data["id"]).plot(bands=True))
    assert found(secrets(data, SINGLE, data["treated"]), points) == []
    assert len(found(data["time"], points)) > 100


def test_a_plot_still_shows_the_whole_curve_and_its_band():
    curve = pst.kaplan_meier(pst.Surv([1, 2, 3, 4, 5, 6, 7], [0, 1, 0, 1, 0, 0, 1]))
    ax = curve.plot(bands=True)
    assert_array_equal(ax.lines[0].get_xdata(), [0, 2, 4, 7])
    assert ax.lines[0].get_ydata() == pytest.approx([1, 5 / 6, 5 / 8, 0])
    (band,) = ax.collections[0].get_paths()
    lower = curve.curves[None].band()[0]
    for time, limit in ((2.1, lower[1]), (3.9, lower[1]), (4.1, lower[3]), (6.9, lower[3])):
        assert [band.contains_point((time, limit + step)) for step in (-0.01, 0.01)] == [False, True]


@pytest.mark.parametrize("kind", [pst.CoxModel, pst.GammaFrailtyCox, pst.ExponentialFrailty, pst.FineGray])
def test_a_regression_shows_no_row_and_no_cluster(data, kind):
    model = kind().fit_formula(f"{SINGLE}treated + marker | id", data)
    text = str(model) + model._repr_html_()
    assert "patient-" not in text
    assert found(np.concatenate([data["marker"], data["time"]]), numbers_in(text)) == []
    assert len(re.findall(r"\d+\.\d+", str(model))) < data["id"].nunique() / 2  # so no frailty for each

"""What a journal asks of a figure."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.samples import RETINOPATHY


def numbers_at_risk(ax):
    """The table's heading, and its rows by their names."""
    heading, *cells = [text.get_text() for text in ax.texts]
    rows = np.reshape(cells, (-1, len(ax.get_xticks()) + 1))
    return heading, {row[0]: [int(cell.replace(",", "")) for cell in row[1:]] for row in rows}


def assert_legible(figure):
    figure.canvas.draw()
    boxes = [text.get_window_extent() for ax in figure.axes for text in ax.texts if text.get_text()]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_numbers_marks_and_test_are_those_of_the_rows(retinopathy):
    time, status, arm, ids = (retinopathy[name] for name in ("futime", "status", "type", "id"))
    curves = pst.kaplan_meier(pst.Surv(time, status), arm, cluster=ids)
    ax = curves.plot(censoring_marks=True, time_unit="months", max_time=60, bands=False)
    assert (ax.get_xticks().tolist(), ax.get_xlabel()) == ([0, 12, 24, 36, 48, 60], "Time (months)")
    counts = {
        name: [(own >= tick).sum() for tick in ax.get_xticks()]
        for name, own in time.groupby(arm, observed=True)
    }
    assert numbers_at_risk(ax) == ("Rows at risk", counts)
    for marks, name in zip(ax.collections, curves.groups, strict=True):
        assert set(marks.get_offsets()[:, 0]) == set(time[(arm == name) & (status == 0)])
    p_value = pst.logrank_test(pst.Surv(time, status), arm, ids).p_value
    assert ax.get_legend().get_title().get_text() == f"Robust log-rank p = {p_value:.2f}"
    assert_legible(ax.figure)


def test_start_stop_rows_count_as_subjects_and_a_continued_row_is_not_censored():
    y = pst.Surv([2, 5, 3, 6, 4], [0, 1, 0, 0, 1], entry=[0, 2, 0, 3, 1])
    ax = pst.kaplan_meier(y).plot(censoring_marks=True, ticks=[0, 1, 2, 4, 6], bands=False)
    assert numbers_at_risk(ax) == ("Subjects at risk", {"": [2, 2, 3, 3, 1]})
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [6]


def test_incidences_have_gray_s_test_and_one_row_of_numbers_for_each_group():
    pbc = pst.datasets.load("pbc")
    y = pst.Surv(pbc["time"], pbc["status"])
    ax = pst.cumulative_incidence(y, pbc["sex"]).plot(counting="patients")
    assert (
        f"Cause 2: p = {pst.gray_test(y, pbc['sex'], cause=2).p_value:.2f}"
        in ax.get_legend().get_title().get_text()
    )
    heading, rows = numbers_at_risk(ax)
    assert (heading, rows["m"][0], rows["f"][0]) == ("Patients at risk", 44, 374)


def test_small_risks_rise_from_zero_unless_the_axes_are_the_user_s():
    curves = pst.kaplan_meier(pst.Surv(np.arange(1, 201), np.arange(200) < 10))
    ax = curves.plot()
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(0.05)
    assert 0.05 < ax.get_ylim()[1] < 0.1
    for ax in (curves.plot(as_risk=False), curves.plot(plt.subplots()[1])):
        assert (ax.get_ylabel(), ax.lines[0].get_ydata()[-1]) == ("Survival", pytest.approx(0.95))
    assert not ax.texts


@pytest.fixture(scope="module")
def large_tree():
    formula = "Surv(dtime, death) ~ age + size + nodes + pgr + er + grade + strata(year)"
    tree = pst.ClusteredSurvivalTree(selection="none", max_leaves=30, cut_digits=2)
    return tree.fit_formula(formula, pst.datasets.load("rotterdam"))


def test_thirty_leaves_fit_a_page_with_their_groups_and_pooled_risks(large_tree):
    data, groups = pst.datasets.load("rotterdam"), large_tree.amalgamate(n_groups=5)
    figure = groups.plot_tree(time=1000, time_unit="days")
    assert large_tree.n_leaves_ >= 28
    assert (figure.get_size_inches() <= [6.8, 9.2]).all()
    assert_legible(figure)
    risks = (
        1
        - pst.kaplan_meier(pst.Surv(data["dtime"], data["death"]), large_tree.apply(data)).table(1000)[
            "estimate"
        ]
    )
    np.testing.assert_allclose(figure.axes[1].collections[1].get_offsets().data[:, 0], 100 * risks)
    written = [int(text.get_text()) for text in figure.axes[0].texts if text.get_ha() == "center"]
    assert written == [groups.predict(rows)[0] for _, rows in data.groupby(large_tree.apply(data))]


def test_many_groups_stay_apart_in_grey_and_many_strata_are_pooled(large_tree, tmp_path):
    groups = large_tree.amalgamate(n_groups=5)
    (ax,) = (figure := groups.plot()).axes
    assert_legible(figure)
    assert [row[0] for row in numbers_at_risk(ax)[1].values()] == groups.table["n"].tolist()
    assert len({str(line._unscaled_dash_pattern) for line in ax.lines}) == 5
    assert max(np.dot(to_rgb(line.get_color()), [0.3, 0.59, 0.11]) for line in ax.lines) < 0.5
    assert {type(one).__name__ for one in ax.collections} == {"LineCollection"}
    assert len(groups.plot(pool_strata=False, at_risk=False).axes) == 16
    groups.save(tmp_path / "groups.pst")
    loaded = pst.load(tmp_path / "groups.pst")
    with pytest.raises(pst.InputError, match="saved without its rows"):
        loaded.plot(at_risk=True)
    assert numbers_at_risk(loaded.plot(data=pst.datasets.load("rotterdam")).axes[0]) == numbers_at_risk(ax)


def test_each_leaf_has_its_numbers_at_risk(retinopathy):
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)
    figure = tree.plot(ticks=[0, 30], p_value=True)
    for ax, (_, time) in zip(
        figure.axes[1:], retinopathy["futime"].groupby(tree.apply(retinopathy)), strict=True
    ):
        assert numbers_at_risk(ax)[1] == {"": [len(time), (time >= 30).sum()]}
    assert_legible(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_risks": True}, "Did you mean 'at_risk'"),
        ({"ylim": (1, 0)}, "a lower and a higher"),
        ({"ylim": (0, 100)}, "not a percentage"),
        ({"time": 1825}, "past the end of follow-up"),
        ({"bands": "no"}, "True or False"),
        ({"layout": "compact", "max_time": 5}, "takes no 'max_time'"),
        ({"layout": "curves", "time": 5}, "compact layout"),
        ({"pool_strata": True}, "only for a model that has strata"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(retinopathy, options, message):
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=1).fit_formula(RETINOPATHY, retinopathy)
    with pytest.raises(pst.InputError, match=message):
        tree.plot(**options)


def test_the_command_passes_its_options_to_the_figures(tmp_path, capsys):
    command = ["tree", "retinopathy", RETINOPATHY, "--cuts=age=20,40", "--max-leaves=4", "--time-unit=months"]
    pictures = [f"--plot={tmp_path / 'tree.svg'}", f"--plot-groups={tmp_path / 'groups.svg'}"]
    assert run([*command, *pictures, "--plot-time=36", "--counting=eyes", "--max-time=60"]) == 0
    assert "Cuts: age at 20, 40" in capsys.readouterr().out
    assert "Risk by 36 months" in (tmp_path / "tree.svg").read_text(encoding="utf-8")
    assert "Eyes at risk" in (tmp_path / "groups.svg").read_text(encoding="utf-8")
    assert run(command) != 0
    assert "--time-unit goes with" in capsys.readouterr().err


def test_long_names_of_arms_stay_readable_beside_their_numbers(retinopathy):
    data = retinopathy.assign(trt=retinopathy["trt"].map({0: "Observation", 1: "Photocoagulation by laser"}))
    tree = pst.TreatmentTree(selection="none", max_depth=1, random_state=1)
    figure = tree.fit_formula("Surv(futime, status) ~ treatment(trt) + type + adjust(age)", data).plot()
    assert list(numbers_at_risk(figure.axes[1])[1]) == ["Observation", "Photocoagulation …"]
    assert figure.legends[0].get_title().get_text() == "HR is the adjusted hazard ratio"
    assert_legible(figure)

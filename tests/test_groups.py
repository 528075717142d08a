"""Prognostic groups: their rules, their number, and their honest figures."""

import itertools

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.assessment import folds
from pysurvtree.cli.main import run
from tests.samples import RETINOPATHY, awkward_data
from validation.group_optimism import cohort

SIMULATED = "Surv(time, status) ~ x0 + x1 + x2 + x3 + cluster(id)"


@pytest.fixture
def tree(retinopathy):
    return pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)


def holds(condition, column):
    known = column.notna() & condition.known
    if condition.levels:
        known &= column.map(lambda value: f"{value:g}" if isinstance(value, float) else value).isin(
            condition.levels
        )
    if condition.above:
        known &= column > float(condition.above)
    if condition.up_to:
        known &= column <= float(condition.up_to)
    return known | (column.isna() & condition.missing)


@pytest.mark.parametrize("seed", range(6))
def test_merged_rules_select_exactly_their_group_for_every_possible_patient(seed):
    data = awkward_data(seed, 500).assign(
        flag=lambda d: (d["whole"] > 1) * 1.0, smooth=lambda d: d["smooth"].round()
    )
    names = ["smooth", "gappy", "colour", "grade", "flag"]
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_leaves=30)
    groups = tree.fit_formula(f"Surv(time, status) ~ {' + '.join(names)}", data).amalgamate(n_groups=3)
    everyone = pd.DataFrame(itertools.product(*(data[name].unique() for name in names)), columns=names)
    predicted, n_conditions = groups.predict(everyone), 0
    for group, rules in groups.model_.rule_parts.items():
        inside = np.any(
            [np.all([holds(one, everyone[one.name]) for one in rule], axis=0) for rule in rules], axis=0
        )
        np.testing.assert_array_equal(inside, predicted == group)
        n_conditions += sum(map(len, rules))
    assert n_conditions < sum(rule.count(" and ") + 1 for rule in tree.rules().values())


def test_neighbouring_intervals_become_one_rule():
    rng = np.random.default_rng(0)
    x, z = rng.integers(1, 5, 4000), rng.integers(2, size=4000)
    hazard = np.where(x == 1, 0.1, np.where(x == 4, 8, 1)) * np.where(z, 1.15, 1)
    data = pd.DataFrame({"x": x, "z": z, "time": rng.exponential(1 / hazard), "status": 1})
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula("Surv(time, status) ~ x + z", data)
    assert tree.n_leaves_ == 8
    assert tree.amalgamate(n_groups=3).rules() == {1: "x <= 1", 2: "x in (1, 3]", 3: "x > 3"}


def test_the_number_of_groups_stops_the_same_merges_sooner_or_later(tree):
    large = tree.prune(int(tree.pruning_path_.query("n_leaves >= 6")["n_leaves"].min()))
    all_merges = large.amalgamate(n_groups=1).merges[["leaves", "with_leaves", "statistic"]]
    for n_groups in (2, 4, large.n_leaves_):
        groups = large.amalgamate(n_groups=n_groups)
        assert len(groups) == n_groups
        assert (
            groups.merges["statistic"].tolist()
            == all_merges["statistic"][: large.n_leaves_ - n_groups].tolist()
        )
    with pytest.raises(pst.InputError, match="4 groups need as many leaves, and this tree has 3"):
        tree.amalgamate(n_groups=4)
    with pytest.raises(pst.InputError, match="has no effect with n_groups"):
        tree.amalgamate(n_groups=2, level=0.01)


def test_groups_predict_their_own_curves_from_the_columns_that_are_split_on(tree, retinopathy):
    groups, patients = tree.amalgamate(), retinopathy[["trt", "risk"]]
    curves = pst.kaplan_meier(
        pst.Surv(retinopathy["futime"], retinopathy["status"]), groups.predict(patients)
    )
    np.testing.assert_allclose(
        groups.predict_risk(patients, [12, 48]), 1 - curves.at([12, 48])[groups.predict(patients) - 1]
    )
    with pytest.raises(pst.InputError, match="no column 'risk'"):
        groups.predict(retinopathy[["trt", "age"]])


def test_the_commands_carry_the_groups_from_the_fit_to_new_rows(tree, retinopathy, tmp_path, capsys):
    files = {name: str(tmp_path / name) for name in ("tree.pst", "groups.pst", "default.pst", "out.csv")}
    saving = ["--save", files["tree.pst"], "--save-groups", files["groups.pst"]]
    assert run(["tree", "retinopathy", RETINOPATHY, "--n-groups=3", "--cross-fit", *saving]) == 0
    assert "Held-out groups" in capsys.readouterr().out
    tree.save(files["default.pst"])
    for name, n_groups in (("tree.pst", 3), ("groups.pst", 3), ("default.pst", None)):
        assert run(["predict", files[name], "retinopathy", "--output", files["out.csv"]]) == 0
        expected = tree.amalgamate(n_groups=n_groups).predict(retinopathy)
        assert pd.read_csv(files["out.csv"])["group"].tolist() == expected.tolist()
    crossed = [
        "--times=24",
        "--cross-validate",
        "--repeats=1",
        "--folds=3",
        "--output-groups",
        files["out.csv"],
    ]
    assert run(["assess", files["groups.pst"], "retinopathy", *crossed]) == 0
    assert pd.read_csv(files["out.csv"])["group"].tolist() == [1, 2, 3]


def simulated_groups(seed=0, **settings):
    data = cohort(np.random.default_rng(seed), 400, 4, 1.5)
    tree = pst.ClusteredSurvivalTree(selection="none", max_leaves=5, random_state=1, **settings)
    return data, tree.fit_formula(SIMULATED, data).amalgamate(n_groups=3)


def test_no_fold_s_tree_has_seen_the_clusters_that_it_ranks(monkeypatch):
    (data, groups), seen = simulated_groups(), []

    def fold_number(fold, training, *others):
        seen.append(training.data.rows.y.time)
        return np.full(len(data), len(seen))

    monkeypatch.setattr(folds, "ranked_groups", fold_number)
    result = pst.cross_assess(groups, None, data, 1, n_repeats=1, n_jobs=1)
    (fold_of_row,) = result.of_groups.by_model["PrognosticGroups"].held_out
    assert set(fold_of_row) == set(range(1, 11))
    for fold, times in enumerate(seen, 1):
        assert set(data["id"][fold_of_row == fold]).isdisjoint(data["id"][data["time"].isin(times)])
        assert data["time"].isin(times).sum() == 360


def test_cross_fitting_takes_the_separation_out_of_noise():
    data = cohort(np.random.default_rng(1), 2000, 4, 0.0)
    tree = pst.ClusteredSurvivalTree(selection="none", max_leaves=30, random_state=1).fit_formula(
        SIMULATED, data
    )
    result = pst.assess(tree.amalgamate(n_groups=2), times=1)
    assert np.diff(result.groups["predicted"]) > 0.15
    assert np.diff(result.groups["risk"]) < 0.06
    assert result.trend["p_value"][0] > 0.05
    assert result.membership.groupby("group")["share"].sum().tolist() == pytest.approx([1, 1])


def test_groups_that_every_fold_finds_are_fully_stable_and_keep_their_risks():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"stage": rng.integers(3, size=900), "status": 1})
    data["time"] = rng.exponential(3.0 ** -data["stage"])
    groups = (
        pst.ClusteredSurvivalTree(random_state=1).fit_formula("Surv(time, status) ~ stage", data).amalgamate()
    )
    result = pst.assess(groups, times=0.2)
    np.testing.assert_array_equal(result.membership["share"], np.eye(3).ravel())
    np.testing.assert_allclose(result.groups["risk"], (data["time"] <= 0.2).groupby(data["stage"]).mean())


def test_cross_fitting_is_the_same_for_any_order_of_the_rows():
    data, groups = simulated_groups()
    shuffled = data.sample(frac=1, random_state=0).assign(id=lambda d: "c" + (-d["id"]).astype(str))
    tree = pst.ClusteredSurvivalTree(selection="none", max_leaves=5, random_state=1, n_jobs=1)
    other = tree.fit_formula(SIMULATED, shuffled).amalgamate(n_groups=3)
    pd.testing.assert_frame_equal(pst.assess(groups, times=1).groups, pst.assess(other, times=1).groups)


def test_new_rows_that_leave_a_group_empty_or_without_events():
    _, groups = simulated_groups()
    new = cohort(np.random.default_rng(5), 600, 4, 1.5)
    new = new.assign(status=new["status"] & (groups.predict(new) != 1))[groups.predict(new) != 3]
    table = pst.assess(groups, new, 1).groups
    np.testing.assert_array_equal(table["hazard_ratio"], [0, 1, np.nan])
    assert (table["n"][2], table["risk"][0]) == (0, 0)
    assert np.isnan(table["risk"][2])


def test_groups_are_not_judged_on_rows_that_they_have_seen(tmp_path):
    data, groups = simulated_groups()
    groups.save(tmp_path / "groups.pst")
    for model, rows in ((groups, data), (groups, data[:200]), (pst.load(tmp_path / "groups.pst"), data)):
        with pytest.raises(pst.InputError, match="cross-fits it.$" if model is groups else "in folds.$"):
            pst.assess(model, rows, 1)
    with pytest.raises(pst.InputError, match="saved without its rows"):
        pst.assess(pst.load(tmp_path / "groups.pst"))


def test_a_missing_value_that_the_fit_never_met_is_counted_in_a_warning(tree, retinopathy):
    groups, new = tree.amalgamate(), retinopathy.assign(risk=np.nan, futime=retinopathy["futime"] + 0.001)
    for ask in (
        groups.predict,
        lambda rows: pst.assess(groups, rows, 24),
        lambda rows: tree.predict_risk(rows, 24),
    ):
        # The treated eyes never reach the split on risk.
        with pytest.warns(
            pst.PysurvtreeWarning, match="197 of 394 rows lack 'risk', which no row of the fit did"
        ):
            ask(new)

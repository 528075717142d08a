"""Ids that look like numbers keep their text, and measurements stay numbers however they are spelt."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.data.dataset import Dataset

PAIRS = [
    ("1.1", "1.10"),
    ("007", "7"),
    ("1E2", "10E1"),
    ("9007199254740993", "9007199254740992"),
    ("90000000000000000001", "90000000000000000002"),
]


def written(data, path):
    if path.suffix == ".xlsx":
        data.to_excel(path, index=False, engine=pytest.importorskip("openpyxl").__name__)
    else:
        data.to_csv(path, index=False)
    return str(path)


def two_centres(pair):
    """The second centre fails ten times as fast."""
    rng = np.random.default_rng(0)
    time = rng.exponential(np.tile([10, 1], 30))
    return pd.DataFrame({"t": time, "e": 1, "x": rng.normal(size=60), "id": [*pair] * 30})


def predicted(capsys, *arguments):
    capsys.readouterr()
    assert run(["predict", *map(str, arguments)]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("pair", PAIRS)
def test_ids_that_are_one_number_stay_apart(tmp_path, pair, ending):
    data = pst.read_table(written(two_centres(pair), tmp_path / f"a.{ending}"))
    for term in ("id", "ID", "factor(id)"):
        rows = Dataset.from_formula(f"Surv(t, e) ~ x + cluster({term}) + strata({term})", data, None).rows
        assert set(map(str, rows.cluster_labels)) == set(pair)
        assert set(rows.strata) == {f"{term}={text}" for text in pair}
    y = pst.Surv(data["t"], data["e"])
    rows = Dataset.from_arrays(data[["x"]], y, data["id"], data[["id"]], None).rows
    assert (rows.n_clusters, len(rows.strata)) == (2, 2)


def test_ids_with_points_among_decimal_commas(tmp_path):
    two_centres(PAIRS[0]).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    found = Dataset.from_formula("Surv(t, e) ~ x | id", pst.read_table(tmp_path / "a.csv"), None)
    assert found.rows.cluster_labels == ["1.1", "1.10"]
    assert found.values.ravel().tolist() == two_centres(PAIRS[0])["x"].tolist()


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_measurements_in_two_spellings_are_numbers(tmp_path, separator, mark):
    text = "t e x w\n2 1 1.1 1\n2.0 1.0 1.10 1.0\n3 0 NA 2\n4 0 007 2\n"
    (tmp_path / "a.csv").write_text(text.replace(" ", separator).replace(".", mark))
    data = pst.read_table(tmp_path / "a.csv")
    found = Dataset.from_formula("Surv(t, e) ~ x + I(x == 1.1) + factor(x)", data, "w")
    np.testing.assert_array_equal(found.values, [[1.1, 1, 0], [1.1, 1, 0], [np.nan] * 3, [7, 0, 1]])
    assert (found.rows.y.status.tolist(), found.rows.weight.tolist()) == ([1, 1, 0, 0], [1, 1, 2, 2])
    some = pickle.loads(pickle.dumps(data[1:]))
    found = Dataset.from_arrays(some[["x"]], pst.Surv(some["t"], some["e"]), None, None, some["w"])
    np.testing.assert_array_equal(found.values.ravel(), [1.1, np.nan, 7])
    assert found.rows.y.time.tolist() == [2, 3, 4]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_kept_columns_keep_their_text(tmp_path, capsys, ending):
    data = two_centres(("1", "2"))
    model = pst.CoxModel().fit_formula("Surv(t, e) ~ x + strata(id)", data)
    model.save(tmp_path / "a.pst")
    kept = {"x": ["-0.50", "1.10", "2"], "id": ["01", "2.0", "2"], "code": ["007", "", "12"]}
    path = written(pd.DataFrame(kept), tmp_path / f"new.{ending}")
    found = predicted(capsys, tmp_path / "a.pst", path, "--times=1", *(f"--keep={name}" for name in kept))
    assert found[list(kept)].to_dict("list") == kept
    expected = model.predict_survival(pd.DataFrame({"x": [-0.5, 1.1, 2], "id": [1, 2, 2]}), [1])
    np.testing.assert_allclose(found["survival_at_1"].astype(float), expected.ravel())


@pytest.mark.parametrize("terms", ["x + strata(id)", "x + strata(e, factor(id))", "id", "factor(id)"])
def test_a_new_file_with_one_of_two_spellings(tmp_path, capsys, terms):
    data = two_centres(PAIRS[0])
    model = pst.CoxModel().fit_formula(f"Surv(t, e) ~ {terms}", data)
    model.save(tmp_path / "a.pst")
    new = data[data["id"] == "1.10"][:2]
    path, expected = written(new, tmp_path / "new.csv"), model.predict_survival(new, [1])
    found = predicted(capsys, tmp_path / "a.pst", path, "--times=1")
    np.testing.assert_allclose(found["survival_at_1"].astype(float), expected.ravel())
    np.testing.assert_allclose(model.predict_survival(pst.read_table(path, ids="id"), [1]), expected)
    with pytest.raises(pst.InputError, match=r"could be any of the model's levels '1.1', '1.10'"):
        model.predict_survival(pst.read_table(path), [1])


def test_subjects_keep_their_text(tmp_path, capsys):
    cgd = pst.datasets.load("cgd")
    model = pst.CoxModel().fit_formula("Surv(tstart, tstop, status) ~ age + cluster(id)", cgd)
    model.save(tmp_path / "a.pst")
    for ids in (["007", "010"], ["1.1", "1.10"]):
        path = written(pd.DataFrame({"id": ids, "tstart": 0, "tstop": 50, "age": 9}), tmp_path / "new.csv")
        assert predicted(capsys, tmp_path / "a.pst", path, "--path", "--times=9")["subject"].tolist() == ids
    assert model.predict_path(pst.read_table(path), [9])["subject"].tolist() == ids

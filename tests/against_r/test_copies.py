"""A copy of the data in a text file, which keeps 15 digits, gives the same tree, leaves and verdict."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.against_r.fresh import rscript

FORMULA = "Surv(futime, status) ~ ratio + tenths + cluster(id)"
TREE = {"max_depth": 3, "n_resamples": 3, "random_state": 1}


@pytest.fixture
def copies(retinopathy, tmp_path):
    """`tenths` has values that differ only by rounding, and that would tell the treatment."""
    step = 0.7 * retinopathy["trt"]
    data = retinopathy.assign(
        ratio=np.sqrt(retinopathy["age"]) / retinopathy["risk"], tenths=retinopathy["risk"] / 10 + step - step
    )
    data.to_csv(tmp_path / "copy.csv", float_format="%.15g", index=False)
    copy = pst.read_table(tmp_path / "copy.csv")
    assert (copy["ratio"] > data["ratio"]).any()
    assert copy["tenths"].nunique() < data["tenths"].nunique()
    return data, copy


@pytest.mark.parametrize(
    "model",
    [pst.ClusteredSurvivalTree(selection="none"), pst.CompetingRisksForest(20, random_state=1)],
    ids=repr,
)
def test_either_copy_gives_the_same_fit_and_predictions(copies, model):
    first, *others = (model.fit_formula(FORMULA, fitted).predict(new) for fitted in copies for new in copies)
    assert len(np.unique(first)) > 5
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_a_saved_tree_is_pruned_alike_on_either_copy(copies, tmp_path):
    tree = pst.ClusteredSurvivalTree(**TREE).fit_formula(FORMULA, copies[0])
    tree.save(tmp_path / "tree.pst")
    size = int(tree.pruning_path_["n_leaves"].max())
    pruned = pst.load(tmp_path / "tree.pst").prune(size, copies[1])
    pd.testing.assert_frame_equal(pruned.nodes_, tree.prune(size).nodes_)
    assert pruned.rules() == tree.prune(size).rules()


@pytest.mark.r
@pytest.mark.parametrize("fitted", [0, 1])
def test_a_tree_passes_its_audit_on_the_other_copy(copies, fitted):
    tree = pst.ClusteredSurvivalTree(**TREE).fit_formula(FORMULA, copies[fitted])
    report = pst.validate(tree, copies[1 - fitted], budget=100)
    assert report.passed, report
    assert report.table.query("section == 'Predictions'")["ours"].isna().all()


@pytest.mark.r
def test_a_script_passes_over_notes_under_the_table_but_not_over_rows(copies, tmp_path):
    text = (tmp_path / "copy.csv").read_text()
    (tmp_path / "notes.csv").write_text(f"{text}\nSource: the registry\n\nAll rights reserved\n")
    (tmp_path / "more.csv").write_text(f"{text}\n{text.splitlines()[1]}\n")
    report = pst.validate(pst.CoxModel().fit_formula(FORMULA, copies[0]), copies[0])
    assert report.table.query("section == 'Predictions'")["ours"].isna().all()
    report.to_script(tmp_path / "audit.R")
    found = [rscript("audit.R", name, cwd=tmp_path).stdout[:6] for name in ("notes.csv", "more.csv")]
    assert found == ["PASSED", "FAILED"]


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_a_file_of_format_1_whose_fit_told_such_numbers_apart_opens_and_knows_its_rows(retinopathy, name):
    step = 0.7 * retinopathy["trt"]
    data = retinopathy.assign(x=retinopathy["risk"] / 10 + step - step)[::-1]
    model = pst.load(Path(__file__).parents[1] / "format_1" / "rounding" / f"{name}.pst")
    if name == "tree":
        assert model.prune(1, data).nodes_["n"].tolist() == model.prune(1).nodes_["n"].tolist() == [394]
    else:
        pd.testing.assert_frame_equal(model.importance(data=data), model.importance())

"""What an export reveals of the patients, and who may read it."""

import os

import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.r.export import describe
from pysurvtree.r.named.conventions import Result

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")

SMALL = "Surv(futime, status) ~ trt + risk"


@pytest.fixture
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


def test_fine_grays_residuals_are_written_only_with_rows(retinopathy):
    model = pst.FineGray().fit_formula(SMALL, retinopathy)
    assert "res" not in describe(model, False).data
    assert "res" in describe(model, True).data


def test_a_forest_is_exported_only_with_rows(retinopathy, tmp_path, capsys, usual_umask):
    forest = pst.CompetingRisksForest(2).fit_formula(SMALL, retinopathy)
    saved, exported = tmp_path / "forest.pst", tmp_path / "forest.rds"
    forest.save(saved, rows=True)
    with pytest.raises(pst.InputError, match="A forest is patient data"):
        pst.r.write_rds(forest, exported)
    assert run(["export", str(saved), str(exported)]) != 0
    assert "--with-rows" in capsys.readouterr().err
    assert not exported.exists()
    assert run(["export", str(saved), str(exported), "--with-rows"]) == 0
    assert is_private(exported)


def test_results_with_rs_names_are_written_only_with_rows_if_they_hold_any(
    retinopathy, tmp_path, usual_umask
):
    forest = pst.r.rfsrc(SMALL, retinopathy, ntree=2)
    trees = pst.r.MST(f"{SMALL} | id", retinopathy[:260], test=retinopathy[260:])
    results = [
        forest,
        pst.r.predict(forest, retinopathy[:3]),
        Result({"rf": forest}),
        trees,
        pst.r.getTree(trees),
        pst.r.crr(retinopathy["futime"], retinopathy["status"], retinopathy[["trt"]]),
    ]
    for number, result in enumerate(results):
        with pytest.raises(pst.InputError, match=r"patient data.*rows=True"):
            pst.r.write_rds(result, tmp_path / f"{number}.rds")
        pst.r.write_rds(result, tmp_path / f"{number}.rds", rows=True)
        assert is_private(tmp_path / f"{number}.rds")
    pst.r.write_rds(pst.r.vimp(forest), tmp_path / "importance.rds")


def test_only_files_that_may_hold_rows_are_private(retinopathy, tmp_path, usual_umask):
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=1).fit_formula(SMALL, retinopathy)
    path = tmp_path / "tree.rds"
    pst.r.write_rds(tree, path)
    assert not is_private(path)
    pst.r.write_rds(tree, path, rows=True)
    assert is_private(path)
    pst.r.write_rds(retinopathy, tmp_path / "data.rds")
    assert is_private(tmp_path / "data.rds")
    with pytest.raises(pst.InputError, match="rows=True applies to"):
        pst.r.write_rds(pst.CoxModel().fit_formula(SMALL, retinopathy), path, rows=True)

"""What an export reveals of the patients, and who may read it."""

import os

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.r.export import describe
from pysurvtree.r.named.conventions import Result
from tests.against_r.fresh import value_of

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")

SMALL = "Surv(futime, status) ~ trt + risk"


@pytest.fixture
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


@pytest.mark.r
def test_an_export_without_rows_holds_only_the_values_that_it_needs(retinopathy, tmp_path):
    """Every value of the rows is made unique, and is then sought in all that R can reach."""
    noise = np.random.default_rng(0).random((3, len(retinopathy)))
    data = retinopathy.assign(
        id="patient-" + retinopathy["id"].astype(str),
        age=retinopathy["age"] + noise[0],
        time=retinopathy["futime"] + noise[1],
        entry=noise[2] / 4,
        cause=retinopathy["status"] * (1 + retinopathy["trt"]),
    ).rename(index="row-{}".format)
    tree = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=2)
    recurrent = data.assign(stop=data.groupby("id")["time"].cumsum())
    recurrent["entry"] = recurrent.groupby("id")["stop"].shift(fill_value=0.0)
    fits = [
        (tree, "Surv(time, status) ~ age + strata(laser) | id", data),
        (tree, "Surv(entry, time, status) ~ age + trt", data),
        (tree, "Surv(entry, time, status) ~ age + risk | id", recurrent.assign(time=recurrent["stop"])),
        (
            pst.CompetingRisksTree(cause=1, selection="none", max_depth=2),
            "Surv(time, cause) ~ age + trt | id",
            data,
        ),
        (pst.FineGray(1), "Surv(time, cause) ~ age | id", data),
        (pst.CoxModel(), "Surv(time, status) ~ age | id", data),
        (pst.CoxModel(), "Surv(time, status) ~ age + strata(id) | id", data),
        (pst.GammaFrailtyCox(), "Surv(time, status) ~ age | id", data),
        (pst.ExponentialFrailty(), "Surv(time, status) ~ age | id", data),
    ]
    allowed = []
    for number, (model, formula, rows) in enumerate(fits):
        pst.r.write_rds(model.fit_formula(formula, rows), tmp_path / f"{number}.rds")
        curves = getattr(model.model_, "curves", {})
        # A curve ends where its follow-up does, and events that recur have two curves.
        n_curves = sum(map(len, curves.values())) * (1 + (rows is not data))
        allowed.append((max(len(curves) - 1, 0), n_curves))
    pst.r.write_rds(tree.fit_formula(fits[0][1], data), tmp_path / f"{len(fits)}.rds", rows=True)
    for number, (model, *_) in enumerate(fits[-4:-1], len(fits) + 1):
        pst.r.write_rds(model, tmp_path / f"{number}.rds", rows=True)
    code = f"""
        atoms <- function(x) if (is.environment(x)) atoms(as.list(x, all.names = TRUE)) else c(
          if (is.atomic(x)) list(as.vector(unclass(x))) else if (is.recursive(x)) do.call(c, lapply(as.list(unclass(x)), atoms)),
          do.call(c, lapply(attributes(x), function(one) atoms(unname(one))))
        )
        lapply(0:{len(fits) + 3}, function(number) {{
          found <- unname(atoms(readRDS(paste0(number, ".rds"))))
          list(numbers = unlist(Filter(is.numeric, found)), text = unlist(Filter(is.character, found)), lengths = lengths(found))
        }})
    """
    everything = value_of(code, tmp_path)[0]
    without = everything[: len(fits)]

    def count(values, found):
        return np.isin(values, np.ma.filled(found["numbers"], np.nan)).sum()

    for (model, formula, rows), found, (n_splits, n_curves) in zip(fits, without, allowed, strict=True):
        about = f"{model}: {formula}"
        assert not [text for text in map(str, found["text"]) if "patient-" in text or "row-" in text], about
        assert not np.isin(found["lengths"], [len(rows), rows["id"].nunique()]).any(), about
        assert count(rows["age"], found) <= n_splits, about
        assert count(rows["time"][rows["status"] == 0], found) <= n_curves, about
        assert rows is not data or count(rows["entry"], found) == 0, about
    for found in everything[len(fits) :]:
        assert count(data["age"], found) == count(data["time"], found) == len(data)
        assert not [text for text in map(str, found["text"]) if "patient-" in text or "row-" in text]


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
        pst.r.write_rds(pst.ExponentialFrailty().fit_formula(f"{SMALL} | id", retinopathy), path, rows=True)

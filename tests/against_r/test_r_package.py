"""R scripts run on the package in r_compat, and give what the original packages give."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from tests.against_r.fresh import r_program, rscript, value_of
from tests.against_r.test_r_columns import HELPERS

pytestmark = pytest.mark.r

PACKAGE = Path(__file__).parents[2] / "r_compat"


def test_r_cmd_check_passes(r_environment, tmp_path):
    """Building runs the vignette, so the check need not do so again."""
    built = r_program("R", "CMD", "build", PACKAGE, cwd=tmp_path, env=r_environment)
    assert built.returncode == 0, built.stdout + built.stderr
    (archive,) = tmp_path.glob("*.tar.gz")
    # It would otherwise ask CRAN about the dependencies.
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    (tmp_path / "profile").write_text(f"options(repos = c(CRAN = '{tmp_path.as_uri()}'))\n")
    offline = r_environment | {"R_PROFILE_USER": str(tmp_path / "profile")}
    result = r_program(
        "R", "CMD", "check", "--no-manual", "--no-vignettes", archive, cwd=tmp_path, env=offline
    )
    assert "Status: OK" in result.stdout, result.stdout + result.stderr


@pytest.fixture
def in_r(r_environment, tmp_path):
    # `run(name, package)` is a demo's result, with only its library() line changed.
    setup = f"""
        run <- function(name, package) {{
          code <- readLines(file.path("{PACKAGE.as_posix()}", "demo", paste0(name, ".R")))
          eval(parse(text = sub("library(pysurvtree)", sprintf("library(%s)", package), code, fixed = TRUE)), globalenv())
          result
        }}
    """
    return lambda code: value_of(setup + code, tmp_path, env=r_environment)[0]


def test_the_mst_script_finds_the_simulated_tree_and_the_cmprsk_script_gives_cmprsks_numbers(in_r):
    code = """
        theirs <- run("fine_gray", "cmprsk")
        c(run("clustered_tree", "pysurvtree"), same = all.equal(run("fine_gray", "pysurvtree"), theirs, tolerance = 1e-6))
    """
    found = in_r(code)
    assert (found["leaves"], list(found["used"]), found["nodes"]) == (4, ["x1", "x2"], 4)
    assert found["same"].tolist() == [True]


def test_the_forest_script_agrees_within_the_spread_between_seeds(in_r):
    code = "unname(sapply(1:6, function(seed) {{ options(demo.seed = seed, rf.cores = 1); run('competing_forest', '{}') }}))"
    ours, theirs = (in_r(code.format(package)) for package in ("pysurvtree", "randomForestSRC"))
    # Six seeds span about 2.5 standard deviations, and two means of six differ by 0.6 of one.
    spread = np.maximum(np.ptp(ours, axis=1), np.ptp(theirs, axis=1))
    assert (np.abs(ours.mean(axis=1) - theirs.mean(axis=1)) < spread).all(), (ours, theirs)


@pytest.fixture
def run_script(r_environment, tmp_path):
    def run(name):
        shutil.copytree(Path(__file__).with_name("scripts"), tmp_path, dirs_exist_ok=True)
        result = rscript(f"{name}.R", cwd=tmp_path, env=r_environment)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.mark.parametrize("name", ["same_trees", "forests", "cmprsk_and_mst"])
def test_calls_give_what_the_originals_give(run_script, name):
    run_script(name)


def test_the_native_methods_give_what_they_give_in_python(run_script, tmp_path):
    pbc, formula = pst.datasets.load("pbc"), "Surv(time, status) ~ age + bili + sex"
    models = {
        "tree": pst.CompetingRisksTree(cause=2, max_leaves=3, random_state=1),
        "forest": pst.CompetingRisksForest(20, cause_weights={2: 1}, random_state=1),
        "blend": pst.CompetingRisksBlend(20, random_state=1),
        "cox": pst.CauseSpecificCox(),
    }
    tables = {
        name: pd.DataFrame(model.fit_formula(formula, pbc[:312]).predict_risk(pbc[312:], [500, 1500], 2))
        for name, model in models.items()
    }
    tables |= {
        "scores": pst.assess(models, pbc[312:], 1500, 2).scores,
        "importance": models["forest"].importance(),
    }
    for name, table in tables.items():
        pst.r.write_rds(table, tmp_path / f"{name}.rds")
    run_script("native")


def test_without_the_engine_the_message_says_how_to_install_it(r_environment, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    bare = {name: value for name, value in r_environment.items() if name != "PYTHONPATH"}
    bare["RETICULATE_PYTHON"] = str(tmp_path / "bare/bin/python")
    code = "try(pysurvtree::cuminc(1:3, c(0, 1, 2))); cat(reticulate::py_available())"
    result = rscript("-e", code, cwd=tmp_path, env=bare)
    assert "pysurvtree::install_engine()" in result.stderr
    assert result.stdout == "FALSE", "Python must not have started, so that the installed one can."


def test_the_package_shows_exported_models_and_predicts_from_them(in_r, tmp_path):
    data = pst.datasets.load("transplant")
    tree = pst.CompetingRisksTree(cause="ltx", random_state=1).fit_formula(
        "Surv(futime, event) ~ abo + year", data
    )
    pst.r.write_rds(tree, tmp_path / "tree.rds")
    single = pst.ClusteredSurvivalTree("logrank", selection="none", max_depth=1)
    single.fit_formula("Surv(futime, event == 'ltx') ~ abo + strata(sex)", data)
    pst.r.write_rds(single, tmp_path / "single.rds")
    blend = pst.CompetingRisksBlend(10, random_state=1).fit_formula("Surv(futime, event) ~ abo + year", data)
    pst.r.write_rds(blend, tmp_path / "blend.rds", rows=True)
    code = """
        library(pysurvtree)
        blend <- readRDS("blend.rds"); stopifnot(length(capture.output(blend)) < 10)
        tree <- readRDS("tree.rds"); plot(tree)
        single <- readRDS("single.rds"); print(single); plot(single)
        stopifnot(any(grepl('cause = "ltx"', capture.output(tree))))
        list(
          unname(predict(tree, transplant, type = "cif", times = c(30, 400))),
          predict(single, transplant, type = "survival", times = c(30, 400)),
          pysurvtree:::predictRisk.competing_party(tree, transplant, c(30, 400), cause = "ltx"),
          pysurvtree:::predictRisk.survival_party(single, transplant, c(30, 400)),
          pysurvtree:::predictRisk.pysurvtree_export(blend, transplant, c(30, 400), cause = "ltx")
        )
    """
    expected = [
        tree.predict_cif(data, [30, 400]).swapaxes(1, 2),
        single.predict_survival(data, [30, 400]),
        tree.predict_risk(data, [30, 400], "ltx"),
        single.predict_risk(data, [30, 400]),
        blend.predict_risk(data, [30, 400], "ltx"),
    ]
    for found, ours in zip(in_r(code), expected, strict=True):
        np.testing.assert_allclose(found, ours, atol=1e-14)


CLASSED_COLUMNS = """
    d <- transform(pbc[c("time", "status", "platelet", "chol", "stage")], platelet = platelet * 2e7 - 5e9, stage = as.character(stage))
    odd <- transform(d, platelet = bit64::as.integer64(platelet), stage = as.character(pbc$stage))
    odd$chol <- spss(replace(d$chol, is.na(d$chol), -9), na_values = -9)
    odd$status <- spss(d$status, labels = c(alive = 0, transplant = 1, dead = 2))
    odd$start <- as.Date("9990-01-01"); odd$end <- as.POSIXlt(odd$start + d$time)
    odd$raw <- as.raw(1); odd$list <- as.list(d$time); odd$money <- structure(d$time, class = "money")
    eyes <- transform(retinopathy, futime = as.difftime(futime, units = "weeks"), wait = as.difftime(age, units = "hours"))
    grow <- function(formula, data) rfsrc(formula, data, ntree = 2, seed = 1, na.action = "na.impute")
    plain <- grow(Surv(time, status == 2) ~ ., d)
    classed <- grow(Surv(end - start, status == 2) ~ . - time - raw - list - money, odd)
    stopifnot(
      all.equal(classed$xvar$platelet, d$platelet), all.equal(classed$xvar, plain$xvar, tolerance = 0), identical(classed$survival, plain$survival),
      grepl("'money' has the class", try(grow(Surv(time, status) ~ money, odd), silent = TRUE)),
      grepl("'wait' is a duration in hours", try(MST(Surv(futime, status) ~ wait | id, eyes, eyes), silent = TRUE)),
      identical(cuminc(eyes$futime, eyes$status), cuminc(retinopathy$futime, retinopathy$status)),
      identical(cuminc(bit64::as.integer64(d$time), odd$status), cuminc(d$time, d$status))
    )
"""


def test_calls_mean_what_they_mean_in_the_originals(in_r):
    code = """
        library(pysurvtree)
        d <- pbc[c("time", "status", "age", "bili", "chol")]
        limit <- 60
        fit <- suppressWarnings(rfsrc(Surv(time, status) ~ chol + bili + I(age > limit), d, 5, 1, sampsize = function(n) n / 2))
        unknown <- transform(na.omit(d), time = replace(time, 1, NA))
        given <- rfsrc(Surv(time, status) ~ age, d, 2, bootstrap = "by.user", samp = cbind(rep(0:1, 209), 1))
        d$spline <- splines::ns(d$bili, 2)
        rows <- c(1:300, 1:50)
        fits <- lapply(c(crr, cmprsk::crr), function(crr) crr(d$time, d$status, d[c("age", "spline")], failcode = 2, subset = rows, gtol = 1e-10))
        stopifnot(
          fit$mtry == 1, grepl("^142 rows", fit$sampling), !anyNA(predict(fit, unknown, na.action = "na.impute")$err.rate[5, ]), grepl("given", given$sampling),
          grepl("'spline' is a matrix", try(rfsrc(Surv(time, status) ~ ., d), silent = TRUE))
        )
        all.equal(fits[[1]]$coef, fits[[2]]$coef, tolerance = 1e-6)
    """
    assert in_r(f"library(pysurvtree)\nlocal({{{HELPERS}{CLASSED_COLUMNS}}})\n{code}").tolist() == [True]

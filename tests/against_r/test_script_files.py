"""The audit's script reads the user's file as Python does. It passes only if its digest of the columns is ours."""

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.against_r.fresh import rscript
from tests.against_r.test_r_columns import HELPERS

pytestmark = pytest.mark.r


def assert_script_passes(report, file):
    assert report.passed, report
    script = file.with_name("audit.R")
    report.to_script(script, file)
    result = rscript(script, file)
    assert result.returncode == 0, result.stdout + result.stderr


def test_classed_columns(tmp_path):
    code = """
        d <- frame(as.list(retinopathy), nrow(retinopathy))
        d$id <- bit64::as.integer64("9007199254740992") * (-1)^d$id + d$id %/% 2
        d$risk <- bit64::as.integer64(replace((d$risk - 9) * 3000000001, 1:3, NA))
        d$age <- spss(replace(d$age, 4:6, c(999, -1, -2)), na_values = 999, na_range = c(-9, -1))
        d$arm <- spss(replace(d$trt + 2 * (d$eye == "left"), 7, 9), labels = c(a = 0, b = 1, b = 2, lost = 9), na_values = 9)
        d$futime <- as.difftime(d$futime, units = "days")
        d$seen <- as.Date("9999-12-31") - seq_len(nrow(d)) %% 7; d$born <- as.Date("2000-01-01") + 0 * d$trt
        d$bytes <- as.raw(d$trt)
        fit <- lm(trt ~ 1, retinopathy)
        names(d) <- toupper(names(d)); save(fit, d, file = path)
    """
    path = tmp_path / "eyes.RData"
    run_r(HELPERS + code, path=str(path))
    data = pst.read_table(path).rename(columns=str.lower)
    formula = "Surv(futime, status) ~ risk + age + arm + I(seen - born) + cluster(id)"
    with pytest.warns(pst.PysurvtreeWarning, match="7 of 394 rows were left out"):
        model = pst.CoxModel().fit_formula(formula, data)
    assert model.model_.counts.n_clusters == 197 - 3
    assert_script_passes(pst.validate(model, data), path)


def test_text_ids(retinopathy, tmp_path):
    patient = retinopathy["id"].factorize()[0]
    retinopathy.assign(
        id=[f"{number // 2}.1{'0' * (number % 2)}" for number in patient],
        centre=np.where(patient % 3, "007", "7"),
        age=[f"{age}{'.0' * (row % 2)}" for row, age in enumerate(retinopathy["age"])],
    ).rename(columns=str.upper).to_csv(path := tmp_path / "eyes.csv")
    data = pst.read_table(path)
    model = pst.CoxModel().fit_formula(
        "Surv(futime, status) ~ I(age > 9) + age + strata(centre) + cluster(id)", data
    )
    assert (model.model_.counts.n_clusters, model.model_.counts.n_strata) == (197, 2)
    assert_script_passes(pst.validate(model, data), path)

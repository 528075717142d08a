"""Whatever Python predicts, R predicts: for every function of a formula, and however an R user holds the rows."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import pysurvtree as pst
from tests.against_r import export_cases as cases
from tests.against_r.fresh import value_of

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")]

# A longer run is worth its minutes after a change to `read_rows.R` or to the evaluator.
SEEDS = range(int(os.environ.get("PYSURVTREE_EXPORT_SEEDS", "1")))
UTF8 = {"LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin", "R_ENABLE_JIT": "0"}


def test_every_function_of_the_evaluator_has_cases():
    assert sorted(cases.USES) == cases.FUNCTIONS


@pytest.mark.parametrize("seed", SEEDS)
def test_r_computes_every_predictor_as_we_do(tmp_path, seed):
    """A model need not split on all its predictors, so their values are compared too."""
    rng = np.random.default_rng(seed)
    data, new = cases.rows(rng, 120), cases.rows(rng, 40)
    forest = pst.CompetingRisksForest(1, max_depth=0, unknown_levels="missing")
    forest.fit_formula(f"Surv(time, status) ~ {' + '.join(cases.terms(rng))}", data)
    pst.r.write_rds(forest, tmp_path / "fit.rds", rows=True)
    pst.r.write_rds(new, tmp_path / "new.rds")
    code = f"""{cases.HOLDINGS}
        fit <- readRDS("fit.rds")
        read_rows <- environment(eval(parse(text = fit$predict.source)))$read_rows
        numbers <- function(x) if (is.factor(x)) as.integer(x) - 1 else x
        lapply(holdings, function(held) unname(do.call(cbind, lapply(read_rows(held(readRDS("new.rds")), fit$recipe), numbers))))
    """
    for holding, found in value_of(code, tmp_path, env=UTF8)[0].items():
        ours = forest.model_.values(cases.as_python_sees_it(holding, new))
        for name, theirs, expected in zip(forest.model_.schema.encoding.names, found.T, ours.T, strict=True):
            if cases.is_inexact(name):
                assert_allclose(
                    theirs, expected, 1e-14, 1e-14 * ("log" in name), err_msg=f"{holding}: {name}"
                )
            else:
                assert_array_equal(theirs, expected, err_msg=f"{holding}: {name}")


@pytest.mark.parametrize("seed", SEEDS)
def test_r_predicts_our_leaves_and_curves(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = cases.rows(rng, 150)
    # Rows of the fit lie exactly on the thresholds.
    new = pd.concat([data[:50], cases.rows(rng, 20)], ignore_index=True)
    models = list(cases.exported_models(rng, data, tmp_path))
    assert all(getattr(model, "n_leaves_", 2) > 1 for model in models)
    # Under late entry, some leaf borrows hazard.
    assert any(curve.borrows for leaf in models[2].model_.curves.values() for curve in leaf.values())
    pst.r.write_rds(new, tmp_path / "new.rds")
    code = f"""{cases.HOLDINGS}{cases.PREDICTIONS}
        rows <- lapply(holdings, function(held) held(readRDS("new.rds")))
        # The test above covers all holdings, so each model takes one of the first three and one of the others.
        lapply(0:{len(models) - 1}, function(number) {{
          own <- rows[(number + {seed}) %% 3 + c(1, 4)]
          lapply(own, predictions, fit = readRDS(paste0(number, ".rds")), at = c{tuple(cases.TIMES)})
        }})
    """
    for model, by_holding in zip(models, value_of(code, tmp_path, env=UTF8)[0], strict=True):
        for holding, found in by_holding.items():
            expected = cases.predictions(model, cases.as_python_sees_it(holding, new))
            assert found.keys() == expected.keys()
            for name, values in expected.items():
                about = f"{name} of {holding}: {model.model_.schema.formula.text}"
                assert_allclose(found[name], values, 1e-9, 1e-12, err_msg=about)


@pytest.mark.parametrize("seed", SEEDS)
def test_r_shows_our_regressions_or_the_export_is_refused(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = cases.rows(rng, 400).assign(centre=rng.integers(6, size=400))
    columns, times = data[["smooth", "Age"]], [2.5, 4, 9]
    kinds = [
        (pst.CoxModel(cause=2), "status", ("", "+ strata(arm) + cluster(id)", "+ cluster(centre)")),
        (pst.FineGray(2), "status", ("", "+ cluster(id)", "+ cluster(centre)")),
        (pst.FineGray(1, time_varying={"smooth": np.log}), "status", ("",)),
        (pst.GammaFrailtyCox(), "status > 0", ("| id", "| centre")),
        (pst.ExponentialFrailty(), "status > 0", ("| id", "| centre")),
    ]
    models = []
    for kind, status, rests in kinds:
        for rest in rests:
            weights = [None, "whole", "fraction"][rng.integers(3)]
            model = clone(kind).fit_formula(f"Surv(time, {status}) ~ smooth + Age {rest}", data, weights)
            if "centre" in rest or ("|" in rest and weights == "fraction"):
                with pytest.raises(pst.InputError, match=r"wrong p-values.*summary\(\)"):
                    pst.r.write_rds(model, tmp_path / "refused.rds")
            else:
                pst.r.write_rds(model, tmp_path / f"{len(models)}.rds")
                models.append(model)
    assert not (tmp_path / "refused.rds").exists()
    pst.r.write_rds(columns[:5], tmp_path / "new.rds")
    code = f"""
        suppressMessages({{ library(survival); library(cmprsk) }})
        new <- as.matrix(readRDS("new.rds"))
        lapply(0:{len(models) - 1}, function(number) {{
          fit <- readRDS(paste0(number, ".rds"))
          shown <- summary(fit, digits = 15)
          found <- list(printed = paste(capture.output(fit, shown), collapse = " "), limits = unname(shown$conf.int[, 3:4]))
          if (!inherits(fit, "crr")) return(c(found, list(p = unname(coef(shown)[, "Pr(>|z|)"]))))
          curves <- if (length(fit$coef) > 2) predict(fit, new, new[, 1, drop = FALSE]) else predict(fit, new)
          c(found, list(p = unname(shown$coef[, "p-value"]), risk = t(curves[findInterval(c{tuple(times)}, curves[, 1]), -1])))
        }})
    """
    for model, found in zip(models, value_of(code, tmp_path)[0], strict=True):
        table, cause = model.summary().table, model.get_params().get("cause")
        assert_allclose(found["limits"], table[["lower", "upper"]], 1e-9)
        assert_allclose(found["p"], table["p_value"], 1e-9, 1e-14)
        assert cause is None or f'cause = "{cause}"' in found["printed"][0]
        if isinstance(model, pst.FineGray):
            assert_allclose(found["risk"], model.predict_risk(columns[:5], times), 1e-9)

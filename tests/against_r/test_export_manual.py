"""Every cell of the manual's tables of what works in R."""

from pathlib import Path

import pandas as pd
import pytest

import pysurvtree as pst
from tests.against_r.exported_fits import SESSION, study
from tests.against_r.fresh import value_of

pytestmark = pytest.mark.r

MANUAL = Path(__file__).parents[2] / "docs" / "exporting.md"
CODE = """
    invisible(compiler::enableJIT(0))
    suppressMessages(for (name in c("survival", "partykit", "broom", "survminer", "riskRegression")) library(name, character.only = TRUE))
    d <- readRDS("data.rds"); new <- d[1:3, ]; cells <- readRDS("cells.rds")
    read <- function(name) {
      thing <- if (file.exists(name)) readRDS(name)
      if (inherits(thing, "party")) predict(thing, new, type = "prob")[[1]] else thing
    }
    outcome <- function(code, export) {
      things <- list(fit = read(paste0(export, ".rds")), smaller = read(paste0(export, " smaller.rds")))
      said <- tryCatch(suppressMessages(suppressWarnings({
        answer <- eval(str2lang(code), things)
        # ggforest has already drawn its plot.
        if (!startsWith(code, "ggforest")) capture.output(print(answer))
        if (is.character(answer)) answer[1] else if (!length(answer) || is.atomic(answer) && anyNA(answer)) "Missing" else "Yes"
      })), error = conditionMessage)
      unname(said)
    }
    outcomes <- unname(mapply(outcome, cells$call, cells$export))

    assign("tree", readRDS("Leaf.rds"), globalenv())
    eval(str2lang(readRDS("method.rds")$code), globalenv())
    brier <- function(tree, risks, formula, ...) Score(list(tree, risks), formula, d, times = 30, metrics = "brier", null.model = FALSE, ...)$Brier$score$Brier
    print(ggcompetingrisks(readRDS("incidence.rds")))
    tested <- survfit(Surv(futime, status) ~ trt, d)
    robust <- survfit(Surv(futime, status) ~ trt, d, cluster = id, weights = share)
    leaf <- predict(readRDS("Leaf.rds"), d, type = "node")
    hazard <- function(fit) unlist(summary(fit, c(10, 40))[c("cumhaz", "std.chaz")])
    list(outcomes = outcomes, pairs = lapply(list(
      tree = brier(readRDS("Leaf.rds"), matrix(readRDS("risks.rds")$any), Surv(futime, status) ~ 1),
      causes = brier(readRDS("causes.rds"), matrix(readRDS("risks.rds")$second), Hist(futime, cause) ~ 1, cause = 2),
      test = c(surv_pvalue(read("Curves.rds"), transform(d, group = 1, outcome = 1))$pval, surv_pvalue(tested, d)$pval),
      hazard = c(hazard(read("Curves.rds")), hazard(tested)),
      robust_hazard = c(hazard(read("Curves with clusters.rds")), hazard(robust)),
      leaf_hazard = c(hazard(read("Leaf.rds")), hazard(survfit(Surv(futime, status) ~ 1, d[leaf == leaf[1], ]))),
      robust_error = c(tidy(read("Curves with clusters.rds"))$std.error, tidy(robust)$std.error)
    ), unname))
"""


def cells():
    found, exports = [], None
    for line in MANUAL.read_text(encoding="utf-8").splitlines():
        first, *rest = (cell.strip(" `") for cell in line.strip("|").split("|"))
        if first == "Call" or not line:
            exports = rest
        elif exports and first != "---":
            found += [(first, *cell) for cell in zip(exports, rest, strict=True)]
    return pd.DataFrame(found, columns=["call", "export", "promise"])


def verdict(said):
    words = {"rows=True": "Rows", "as a Cox model": "Not Cox", "logrank_test": "Test"}
    return next((words[word] for word in words if word in said), said if said in ("Yes", "Missing") else "No")


def test_the_manual_says_what_works_in_r(tmp_path):
    data, table = study(), cells()
    y, formula = pst.Surv(data["futime"], data["status"]), "Surv(futime, status) ~ trt"
    grown = {"selection": "none", "max_depth": 2}
    tree = pst.ClusteredSurvivalTree("logrank", **grown).fit_formula(f"{formula} + risk", data)
    causes = pst.CompetingRisksTree("gray", cause=2, **grown).fit_formula(
        "Surv(futime, cause) ~ trt + risk", data
    )
    (method,) = (code for code in MANUAL.read_text(encoding="utf-8").split("`") if "risk.source" in code)
    risks = {
        "any": 1 - tree.predict_survival(data, 30)[:, 0],
        "second": causes.predict_cif(data, 30)[:, 1, 0],
    }
    things = {
        "data": data,
        "cells": table,
        "method": pd.DataFrame({"code": [method]}),
        "risks": pd.DataFrame(risks),
        "causes": causes,
        "incidence": pst.cumulative_incidence(pst.Surv(data["futime"], data["cause"]), data["type"]),
        "Curves": pst.kaplan_meier(y, data["trt"]),
        "Curves with clusters": pst.kaplan_meier(y, data["trt"], cluster=data["id"], weights=data["share"]),
        "Leaf": tree,
        "Leaf with rows": tree,
    }
    for name, (kind, role) in {
        "Cox": (pst.CoxModel, ""),
        "Gamma frailty": (pst.GammaFrailtyCox, "+ frailty(id)"),
        "Exponential frailty": (pst.ExponentialFrailty, "+ frailty(id)"),
        "Fine-Gray": (pst.FineGray, "+ strata(laser)"),
    }.items():
        for suffix, terms in {"": "+ age + type", " smaller": ""}.items():
            model = kind().fit_formula(f"{formula} {terms} {role}", data)
            things |= {own + suffix: model for own in {name, f"{name} with rows"} & {*table["export"]}}
    assert {*table["export"]} <= things.keys()
    assert len(table) >= 140
    for name, thing in things.items():
        pst.r.write_rds(thing, tmp_path / f"{name}.rds", rows="with rows" in name)

    found = value_of(CODE, tmp_path, env=SESSION)[0]
    table["said"] = found["outcomes"]
    broken = table[table["said"].map(verdict) != table["promise"]]
    assert broken.empty, broken.to_string()
    for name, both in found["pairs"].items():
        ours, reference = both.reshape(2, -1)
        assert ours == pytest.approx(reference, rel=1e-9), name

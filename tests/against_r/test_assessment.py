"""The measures of an assessment, against riskRegression, pec and survival."""

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.cohorts import predicted_cohort

pytestmark = pytest.mark.r
LIMITS = ["estimate", "std_error", "lower", "upper"]
SETUP = "suppressMessages({library(riskRegression); library(prodlim)})\n"


def assessed(data, times=5.5, **options):
    risks = {name: np.column_stack([data[name]] * np.size(times)) for name in ("good", "poor")}
    return pst.assess(risks, data, times, cause=1, y="Surv(time, status)", **options)


def measure(table, name):
    return table[table["measure"] == name]


@pytest.mark.parametrize("n_causes", [1, 2])
@pytest.mark.parametrize("tied", [False, True])
def test_scores_and_contrasts_equal_those_of_score(tied, n_causes):
    data = predicted_cohort(1, tied=tied, n_causes=n_causes)
    result = assessed(data, [2.5, 5.5], conf_level=0.9)
    expected = run_r(
        SETUP
        + """fit <- Score(list(good = cbind(d$good, d$good), poor = cbind(d$poor, d$poor)), Hist(time, status) ~ 1, d,
                         times = c(2.5, 5.5), cause = 1, conservative = FALSE, summary = "ipa", conf.int = 0.9)
        own <- function(table, ...) as.matrix(as.data.frame(table)[table$model != "Null model" & !(table$reference %in% "Null model")[seq_len(nrow(table))] %in% TRUE, c(...)])
        list(auc = own(fit$AUC$score, "AUC", "se", "lower", "upper"), brier = own(fit$Brier$score, "Brier", "se", "lower", "upper"),
             ipa = own(fit$Brier$score, "IPA"), of_auc = own(fit$AUC$contrasts, "delta.AUC", "se", "lower", "upper", "p"),
             of_brier = own(fit$Brier$contrasts, "delta.Brier", "se", "lower", "upper", "p"))""",
        d=data,
    )
    for name in ("auc", "brier"):
        np.testing.assert_allclose(measure(result.scores, name)[LIMITS], expected[name], rtol=1e-9)
        contrasts = measure(result.contrasts, name)
        assert contrasts[["model", "versus"]].to_numpy().tolist() == [["poor", "good"]] * 2
        np.testing.assert_allclose(contrasts[[*LIMITS, "p_value"]], expected[f"of_{name}"], rtol=1e-8)
    np.testing.assert_allclose(measure(result.scores, "ipa")[["estimate"]], expected["ipa"], rtol=1e-9)


@pytest.mark.parametrize("tied", [False, True])
def test_concordance_and_calibration(tied):
    data = predicted_cohort(2, tied=tied)
    result = assessed(data, thresholds=[0.2, 0.45])
    expected = run_r(
        SETUP
        + """risk <- function(rows) summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, rows), times = 5.5)$pstate[2]
        y <- pseudo(eval(bquote(survfit(Surv(time, factor(status)) ~ 1, .(d)))), times = 5.5)[, 2]
        p <- d$good; linked <- log(-log(1 - p))
        link <- function(formula, start) coef(glm(formula, gaussian(make.link("cloglog")), start = start, epsilon = 1e-15, maxit = 500))
        knots <- unique(quantile(p, c(0.05, 0.35, 0.65, 0.95), type = 1))
        smooth <- lm(y ~ splines::ns(p, knots = knots[-c(1, length(knots))], Boundary.knots = range(knots)))
        distance <- abs(fitted(smooth) - p)
        list(
          concordance = pec::cindex(list(cbind(p)), Hist(time, status) ~ 1, d, eval.times = 5.5, cause = 1, verbose = FALSE)$AppCindex[[1]],
          observed_expected = risk(d) / mean(p), calibration_intercept = link(y ~ offset(linked), 0),
          calibration_slope = link(y ~ linked, 0:1)[2], ici = mean(distance), e50 = quantile(distance, 0.5, type = 1),
          e90 = quantile(distance, 0.9, type = 1), curve = predict(smooth, data.frame(p = points)),
          benefit = sapply(c(0.2, 0.45), function(q) mean(p > q) * (risk(d[p > q, ]) - (1 - risk(d[p > q, ])) * q / (1 - q)))
        )""",
        d=data,
        points=result.calibration.query("model == 'good'")["predicted"],
    )
    curve, benefit = expected.pop("curve"), expected.pop("benefit")
    scores = result.scores.query("model == 'good'").set_index("measure")["estimate"]
    np.testing.assert_allclose(scores[list(expected)], list(expected.values()), rtol=1e-6)
    np.testing.assert_allclose(
        result.calibration.query("model == 'good'")["observed"], curve.clip(0, 1), atol=1e-10
    )
    np.testing.assert_allclose(result.net_benefit.query("model == 'good'")["estimate"], benefit, rtol=1e-10)

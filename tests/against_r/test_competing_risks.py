import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data, mgus2
from tests.test_forest_splits import nodes_with_rows

pytestmark = pytest.mark.r

DATA = {
    "mgus2": mgus2,
    "ties": lambda: awkward_data(1, 200, n_causes=3).assign(sex=lambda d: d["stratum"]),
    "continuous": lambda: pst.datasets.simulate_competing(n_rows=450, random_state=0).assign(
        sex=lambda d: d["x7"]
    ),
}


@pytest.mark.parametrize("name", DATA)
def test_incidence_and_an_unsplit_tree_equal_cuminc(name):
    data = DATA[name]()
    y = pst.Surv(data["time"], data["status"])
    times = np.unique(y.time[y.time <= data.groupby("sex", observed=True)["time"].max().min()])
    code = "cmprsk::timepoints(cmprsk::cuminc(d$time, d$status, %s), times)"
    expected = run_r(code % "d$sex", d=data, times=times)
    curves = pst.cumulative_incidence(y, data["sex"])
    for found, field in ((curves.at(times), "est"), (curves.variance_at(times), "var")):
        np.testing.assert_allclose(
            found.swapaxes(0, 1).reshape(-1, len(times)), expected[field], rtol=1e-9, atol=1e-15
        )
    tree = pst.CompetingRisksForest(1, max_depth=0, max_samples=1.0).fit(data[["sex"]], y)
    pooled = run_r(code % "rep(1, nrow(d))", d=data, times=times)["est"]
    np.testing.assert_allclose(tree.predict_cif(data[:1], times)[0], pooled, rtol=1e-12)


def test_weights_and_entry_times_follow_survfit():
    data = awkward_data(2, 200, n_causes=3)
    y = pst.Surv(data["stop"], data["status"], entry=data["start"])
    code = """
        f <- survfit(Surv(start, stop, factor(status)) ~ 1, d, id = seq_len(nrow(d)), weights = fraction)
        list(time = f$time, incidence = t(f$pstate[, -1]), hazard = t(f$cumhaz))
    """
    expected = run_r(code, d=data)
    for estimate, field in ((pst.cumulative_incidence, "incidence"), (pst.nelson_aalen, "hazard")):
        np.testing.assert_allclose(
            estimate(y, weights=data["fraction"]).at(expected["time"]), expected[field], rtol=1e-10
        )
    errors = run_r("unclass(survfit(Surv(start, stop, status == 2) ~ 1, d))[c('time', 'std.chaz')]", d=data)
    np.testing.assert_allclose(
        pst.nelson_aalen(y).variance_at(errors["time"])[1], errors["std.chaz"] ** 2, rtol=1e-10
    )


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("cause", [1, 2])
def test_metrics(name, cause):
    data = DATA[name]()[:500]
    y = pst.Surv(data["time"], data["status"])
    times = np.quantile(y.time, [0.3, 0.6, 0.85], method="lower")
    cif = (np.random.default_rng(0).random((len(y), 3)) * 0.6 + 0.3 * (y.status == cause)[:, None]).round(1)
    code = f"""
        suppressMessages({{ library(prodlim); library(riskRegression) }})
        # A row censored at a time of scoring is free of events then, which R sees only if it is censored just later.
        moved <- function(at) transform(d, time = time + 1e-5 * (status == 0 & time %in% at))
        s <- Score(list(m = cif), Hist(time, status) ~ 1, moved(times), times = times, cause = {cause}, summary = "ibs", null.model = FALSE, se.fit = FALSE)
        c <- sapply(1:3, function(k) pec::cindex(list(m = cif[, k, drop = FALSE]), Hist(time, status) ~ 1, moved(times[k]), eval.times = times[k], cause = {cause}, verbose = FALSE)$AppCindex$m)
        list(brier = s$Brier$score$Brier, ibs = s$Brier$score$IBS[3] * times[3] / (times[3] - times[1]), auc = s$AUC$score$AUC, concordance = c)
    """
    expected = run_r(code, d=data[["time", "status"]], cif=cif, times=times)
    found = {
        "brier": pst.metrics.brier_score(y, cif, times, cause),
        "ibs": pst.metrics.integrated_brier_score(y, cif, times, cause),
        "auc": pst.metrics.auc(y, cif, times, cause),
        "concordance": [
            pst.metrics.concordance(y, risk, cause, tau) for risk, tau in zip(cif.T, times, strict=True)
        ],
    }
    for metric, values in found.items():
        np.testing.assert_allclose(values, expected[metric], rtol=1e-8, err_msg=metric)


def test_single_event_concordance_over_all_follow_up():
    # For a single event, pec also pairs events of the same time, in a way that depends on the rows' order.
    data = awkward_data(3, 200)
    data["stop"] += (data["status"] == 1) * data.groupby(["stop", "status"]).cumcount() / 100
    code = "library(prodlim); pec::cindex(list(m = matrix(-d$shared)), Surv(stop, status) ~ 1, d, eval.times = max(d$stop), verbose = FALSE)$AppCindex$m"
    found = pst.metrics.concordance(pst.Surv(data["stop"], data["status"]), data["shared"])
    assert found == pytest.approx(run_r(code, d=data[["stop", "status", "shared"]]), rel=1e-8)


@pytest.mark.parametrize("criterion", ["logrank", "modified_gray"])
def test_split_statistics_equal_survdiff(criterion):
    data = mgus2()
    forest = pst.CompetingRisksForest(
        1, criterion=criterion, max_depth=3, min_samples_leaf=60, random_state=0
    )
    forest.fit_formula("Surv(time, status) ~ age + sex + hgb + creat + mspike", data)
    moved = "ifelse(status > 0 & status != j, 1e6, time)" if criterion == "modified_gray" else "time"
    code = f"sum(sapply(setdiff(d$status, 0), function(j) survdiff(Surv({moved}, status == j) ~ z, d)$chisq))"
    for tree, node, rows, left in nodes_with_rows(forest, data):
        if tree.is_split[node]:
            assert tree.nodes.statistic[node] == pytest.approx(run_r(code, d=rows.assign(z=left)), rel=1e-8)
    assert len(tree) > 6


@pytest.mark.parametrize(
    "predictors", ["age + hgb + creat + mspike", "hgb + creat + mspike", "creat + mspike"]
)
def test_root_split_equals_random_forest_src(predictors):
    data = mgus2()[["time", "status", "age", "hgb", "creat", "mspike"]].dropna()
    formula = f"Surv(time, status) ~ {predictors}"
    forest = pst.CompetingRisksForest(
        1, combine="sum", max_features=None, n_cuts=None, max_samples=1.0, max_depth=1, min_samples_leaf=1
    )
    nodes = forest.fit_formula(formula, data).model_.ensemble.members[0].nodes
    code = f"""
        f <- randomForestSRC::rfsrc({formula}, d, ntree = 1, mtry = {predictors.count("+") + 1}, nsplit = 0, nodedepth = 1, nodesize = 1,
                                    bootstrap = "none", splitrule = "logrankCR", ntime = 0)
        unlist(f$forest$nativeArray[1, c("parmID", "contPT")])
    """
    assert [nodes.feature[0] + 1, nodes.threshold[0]] == run_r(code, d=data).tolist()

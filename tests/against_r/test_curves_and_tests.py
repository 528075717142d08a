import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.r.session import run_r
from tests.samples import awkward_data

pytestmark = pytest.mark.r


def outcome(data, entry):
    if entry:
        return pst.Surv(data["stop"], data["status"], entry=data["start"]), "Surv(start, stop, status)"
    return pst.Surv(data["time"], data["status"]), "Surv(time, status)"


@pytest.mark.parametrize("entry", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    ("weights", "conf_type"), [(None, "log"), ("whole", "log-log"), ("fraction", "plain")]
)
def test_kaplan_meier(entry, clustered, weights, conf_type):
    data = awkward_data(2, 200).assign(row=range(200))
    y, surv = outcome(data, entry)
    found = pst.kaplan_meier(
        y,
        data["stratum"],
        cluster=data["id"] if clustered else None,
        weights=data[weights] if weights else None,
        conf_type=conf_type,
    )
    robust = "cluster = id" if clustered else "cluster = row" if weights == "fraction" and entry else ""
    arguments = ", ".join(
        filter(None, [robust, weights and f"weights = {weights}", f"conf.type = '{conf_type}'"])
    )
    code = f"""
        fit <- survfit({surv} ~ stratum, d, {arguments}); s <- summary(fit, censored = TRUE)
        list(time = s$time, n_risk = s$n.risk, n_event = s$n.event, n_censor = s$n.censor, survival = s$surv,
             std_error = s$std.err, lower = s$lower, upper = s$upper, median = s$table[, "median"])
    """
    expected = run_r(code, d=data)
    np.testing.assert_allclose([curve.median for curve in found.curves.values()], expected.pop("median"))
    table = found.to_frame()
    alive = table["survival"] > 0
    for name, values in expected.items():
        np.testing.assert_allclose(table[name][alive], values[alive], rtol=1e-8, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("seed", [1, 2])
def test_plain_logrank_test(seed):
    data = awkward_data(seed)
    test = pst.logrank_test(outcome(data, False)[0], data["grade"], strata=data["stratum"])
    code = "f <- survdiff(Surv(time, status) ~ grade + strata(stratum), d); list(x = f$chisq, e = rowSums(f$exp), p = f$pvalue)"
    expected = run_r(code, d=data)
    assert [test.statistic, test.p_value] == pytest.approx([expected["x"], expected["p"]], rel=1e-9)
    np.testing.assert_allclose(test.table["expected"], expected["e"], rtol=1e-9)


@pytest.mark.parametrize("entry", [False, True])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_robust_logrank_test(entry, ties):
    data = awkward_data(3)
    y, surv = outcome(data, entry)
    test = pst.logrank_test(
        y, data["grade"], data["id"], data["stratum"], weights=data["fraction"], ties=ties
    )
    code = f"coxph({surv} ~ grade + strata(stratum) + cluster(id), d, weights = fraction, ties = '{ties}')$rscore[1]"
    assert (test.statistic, test.df) == (pytest.approx(run_r(code, d=data), rel=1e-9), 3)


@pytest.mark.parametrize("entry", [False, True])
def test_harrell_concordance(entry):
    data = awkward_data(4)
    y, surv = outcome(data, entry)
    found = pst.metrics.harrell_concordance(
        y, data["shared"], strata=data["stratum"], weights=data["fraction"]
    )
    code = (
        f"concordance({surv} ~ shared + strata(stratum), d, weights = fraction, reverse = TRUE)$concordance"
    )
    assert found == pytest.approx(run_r(code, d=data), rel=1e-10)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_near_ties_merge_as_in_r(scale):
    rng = np.random.default_rng(0)
    time = scale * (rng.integers(1, 9, 200) + rng.choice([0, 1e-9, 1e-8, 6e-8, 2e-7, 1e-4], 200))
    expected = run_r("aeqSurv(Surv(t, rep(1, length(t))))[, 1]", t=time)
    np.testing.assert_array_equal(pst.Surv(time, np.ones(200)).time, expected)


def test_amalgamation_statistics():
    data = pst.datasets.load("bladder")
    tree = pst.ClusteredSurvivalTree(selection="none").fit_formula(
        "Surv(stop, event) ~ rx + number + size + strata(enum) | id", data
    )
    groups = tree.amalgamate()
    data["leaf"] = tree.apply(data)
    pairs = [(row.leaves, row.with_leaves, row.uncorrected_statistic) for row in groups.merges.itertuples()]
    pairs += [
        (groups.table["leaves"][row.group], groups.table["leaves"][row.versus], row.uncorrected_statistic)
        for row in groups.pairwise.itertuples()
    ]
    assert len(pairs) > 3
    code = "coxph(Surv(stop, event) ~ I(leaf %in% a) + strata(enum) + cluster(id), d[d$leaf %in% c(a, b), ])$rscore[1]"
    for first, second, statistic in pairs:
        assert statistic == pytest.approx(run_r(code, d=data, a=first, b=second), rel=1e-8)


@pytest.mark.parametrize("name", pst.datasets.NAMES)
def test_bundled_data_equal_rs(name):
    data = pst.datasets.load(name).select_dtypes(exclude="datetime")
    code = f"isTRUE(all.equal(as.list(d), lapply(survival::{name}[names(d)], function(x) if (is.factor(x)) x else as.vector(x)), check.attributes = FALSE))"
    assert run_r(code, d=data) == 1

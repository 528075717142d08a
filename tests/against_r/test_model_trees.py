import pytest

import pysurvtree as pst
from pysurvtree.crosscheck.script import r_source
from pysurvtree.r.session import run_r
from tests.against_r.test_clustered_trees import STUDIES, grown
from tests.against_r.test_regression import TIGHT
from tests.samples import awkward_data, mgus2, splits_with_rows

pytestmark = pytest.mark.r


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_robust_wald(study, ties):
    outcome, splits = grown(study, criterion="robust_wald", ties=ties, min_clusters=5)
    code = f"coxph({outcome} ~ z + strata(s) + cluster(id), d, weights = w, ties = '{ties}', {TIGHT})$wald.test[1]"
    for statistic, rows in splits:
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-7)


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_gamma_frailty(study, ties):
    outcome, splits = grown(
        study, use_weights=False, criterion="gamma_frailty", ties=ties, min_samples_leaf=15
    )
    code = f"""
        {r_source("results")}
        wald(suppressWarnings(converged_frailty({outcome} ~ z + strata(s), d, '{ties}')))
    """
    for statistic, rows in splits:
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-4)


DATA = {
    "mgus2": (mgus2, "age + sex + hgb + creat + mspike", "sex"),
    "ties": (lambda: awkward_data(5, 260, n_causes=3), "smooth + gappy + colour + site", "stratum"),
}


def competing_splits(name, strata=False, **settings):
    load, predictors, stratum = DATA[name]
    data = load().assign(s=lambda d: d[stratum] if strata else 1)
    tree = pst.CompetingRisksTree(cause=1, selection="none", max_depth=4, **settings)
    tree.fit_formula(f"Surv(time, status) ~ {predictors}{' + strata(s)' * strata}", data)
    assert tree.n_leaves_ > 4
    return [
        (node["statistic"], rows.assign(z=left * 1.0)) for node, rows, left in splits_with_rows(tree, data)
    ]


@pytest.mark.parametrize("name", DATA)
def test_fine_gray(name):
    code = "f <- cmprsk::crr(d$time, d$status, d$z, gtol = 1e-12, maxiter = 100, variance = FALSE); 2 * (f$loglik - f$loglik.null)"
    for statistic, rows in competing_splits(name):
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-7)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize(("rho", "strata"), [(0, False), (1, True)])
def test_gray(name, rho, strata):
    code = f"cmprsk::cuminc(d$time, d$status, d$z, d$s, rho = {rho})$Tests['1', 'stat']"
    for statistic, rows in competing_splits(name, strata, criterion="gray", rho=rho):
        assert statistic == pytest.approx(run_r(code, d=rows), rel=1e-7)

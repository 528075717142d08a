"""What a file without rows gives away about single patients."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pysurvtree as pst

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
STUMP = {"selection": "none", "max_depth": 1}


@pytest.fixture(scope="module")
def data():
    """Every number is unique, and so can be looked for."""
    generator, n = np.random.default_rng(0), 200
    dose, stop = generator.normal(size=n), 1 + generator.exponential(size=n)
    rows = {"start": generator.random(n), "stop": stop, "status": generator.integers(3, size=n), "dose": dose}
    return pd.DataFrame(rows).assign(ward=np.arange(n) // 5)


def saved(model, path, **options):
    model.save(path, **options)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def n_found(values, content):
    return sum(
        value.tobytes() in content or repr(float(value)).encode() in content for value in np.ravel(values)
    )


@pytest.mark.parametrize(
    ("model", "formula", "n_curves"),
    [
        (pst.ClusteredSurvivalTree(**STUMP), "Surv(start, stop, status > 0) ~ dose | ward", 2),
        (pst.CompetingRisksTree(cause=1, **STUMP), "Surv(stop, status) ~ dose", 2),
        (pst.CoxModel(), "Surv(start, stop, status > 0) ~ dose", 1),
        (pst.GammaFrailtyCox(), "Surv(start, stop, status > 0) ~ dose | ward", 1),
        (pst.ExponentialFrailty(), "Surv(start, stop, status > 0) ~ dose | ward", 1),
        (pst.FineGray(1), "Surv(stop, status) ~ dose", 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_of_single_values_only_event_times_thresholds_and_the_end_remain(
    data, tmp_path, model, formula, n_curves
):
    content = saved(model.fit_formula(formula, data), tmp_path / "model.pst")
    assert n_found(data["start"], content) == 0
    assert n_found(data["stop"][data["status"] == 0], content) <= n_curves
    assert n_found(data["dose"], content) == n_curves - 1


def test_fine_gray_residuals_are_saved_only_with_rows(data, tmp_path):
    model, path = pst.FineGray(1).fit_formula("Surv(stop, status) ~ dose", data), tmp_path / "model.pst"
    assert n_found(model.score_by_time_, saved(model, path)) == 0
    with pytest.raises(pst.InputError, match="rows=True"):
        pst.load(path).score_by_time_  # noqa: B018
    pst.r.write_rds(pst.load(path), tmp_path / "model.rds")
    with pytest.raises(pst.InputError, match="no residuals"):
        pst.r.write_rds(pst.load(path), tmp_path / "model.rds", rows=True)
    model.save(path, rows=True)
    assert_array_equal(pst.load(path).score_by_time_, model.score_by_time_)


def test_frailties_without_ids_do_not_keep_the_order_of_the_clusters(data, tmp_path):
    model = pst.GammaFrailtyCox(theta=0.5).fit_formula("Surv(stop, status > 0) ~ dose | ward", data)
    model.save(tmp_path / "model.pst")
    assert_array_equal(pst.load(tmp_path / "model.pst").frailties_, np.sort(model.frailties_))


@pytest.mark.r
@pytest.mark.parametrize(
    ("model", "times"),
    [
        (pst.GammaFrailtyCox(theta=0.5), "stop"),
        (pst.FineGray(), "stop"),
        (pst.ClusteredSurvivalTree(**STUMP), "stop"),
        (pst.ClusteredSurvivalTree(**STUMP), "start, stop"),
    ],
)
def test_a_file_without_rows_passes_its_audit(data, tmp_path, model, times):
    model.fit_formula(f"Surv({times}, status > 0) ~ dose | ward", data).save(tmp_path / "model.pst")
    report = pst.validate(pst.load(tmp_path / "model.pst"), data, budget=5)
    assert report.passed, report


@pytest.mark.parametrize(
    ("tree", "status"),
    [
        (pst.ClusteredSurvivalTree(**STUMP), "status > 0"),
        (pst.CompetingRisksTree(cause=1, **STUMP), "status"),
    ],
)
def test_tables_of_the_numbers_at_risk_need_the_rows(data, tmp_path, tree, status):
    tree.fit_formula(f"Surv(stop, {status}) ~ dose", data).save(tmp_path / "model.pst")
    loaded = pst.load(tmp_path / "model.pst")
    with pytest.raises(pst.InputError, match="saved without its rows"):
        loaded.to_lifelines()
    for leaf, fitter in loaded.to_lifelines(data=data).items():
        assert (
            fitter.event_table["censored"].sum() == ((data["status"] == 0) & (tree.apply(data) == leaf)).sum()
        )

"""A fit's results come from its model alone, and the outputs know exactly which models they take."""

import dataclasses
import gc
import pickle
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.engine.workers import Workers
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.model import FittedModel
from pysurvtree.regression.cox import FittedCox
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests.random_fits import comparable, results
from tests.samples import RETINOPATHY
from tests.saved_examples import EXAMPLES, example_data, fit_example

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")


def everything(estimator, path):
    data = example_data()
    asks = {
        "file": lambda: estimator.save(path, rows=True) or path.read_bytes(),
        "score": lambda: estimator.score(
            data,
            pst.Surv(
                data["time"], data["status"] if len(estimator.model_.causes) > 1 else data["status"] == 2
            ),
        ),
    }
    if not hasattr(estimator, "score"):
        del asks["score"]
    if hasattr(estimator, "prune"):
        asks |= {
            "prune": lambda: str(estimator.prune(2, data)),
            "importance": lambda: estimator.importance(n_trees=3, random_state=1),
        }
    if hasattr(estimator, "tune"):
        asks |= {
            "tune": lambda: str(estimator.tune([5, 20], [1])),
            "limits": lambda: estimator.importance_limits(n_subsamples=3, share=0.7),
        }
    return results(estimator, data) | {name: comparable(ask) for name, ask in asks.items()}


def spoil_settings(estimator):
    """Any use of one of these would fail or show."""
    names = estimator.get_params().keys() - {"n_jobs", "progress", "unknown_levels"}
    return estimator.set_params(**dict.fromkeys(names, "spoilt"))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_settings_changed_after_a_fit_change_nothing(kind, tmp_path):
    before = everything(fit_example(kind), tmp_path / "model.pst")
    assert not any(str(before.get(name)).startswith("Refused") for name in ("score", "limits", "importance"))
    assert everything(spoil_settings(fit_example(kind)), tmp_path / "model.pst") == before


@pytest.mark.r
@pytest.mark.parametrize(
    "kind", ["CoxModel", "GammaFrailtyCox", "FineGray", "ClusteredSurvivalTree", "CompetingRisksForest"]
)
def test_the_audit_is_of_the_settings_that_were_fitted(kind):
    report = pst.validate(spoil_settings(fit_example(kind)), example_data(), budget=20)
    assert report.passed
    assert "spoilt" not in report.subject


def test_a_setting_changed_in_place_changes_nothing():
    data, weights = example_data(), {1: 1, 2: 3}
    forest = pst.CompetingRisksForest(3, cause_weights=weights).fit_formula("Surv(time, status) ~ bili", data)
    before = forest.predict(data)
    weights[2] = forest.chosen_["min_samples_leaf"] = 0
    assert_array_equal(forest.predict(data), before)
    assert forest.chosen_["min_samples_leaf"] > 0


def test_threads_can_be_changed_after_a_fit(monkeypatch):
    forest, used, run = fit_example("CompetingRisksForest"), set(), Workers.map
    monkeypatch.setattr(Workers, "map", lambda self, *a, **k: used.add(self.n_jobs) or run(self, *a, **k))
    forest.set_params(n_jobs=3).predict(example_data())
    forest.oob_cif([1000])
    assert used == {3}


def test_a_loaded_forest_takes_its_function_back(tmp_path):
    forest = pst.CompetingRisksForest(3, time_weights=np.log1p, random_state=0)
    forest.fit_formula("Surv(time, status) ~ bili + age", example_data()).save(
        tmp_path / "forest.pst", rows=True
    )
    loaded = pst.load(tmp_path / "forest.pst")
    with pytest.raises(pst.InputError, match="holds no functions"):
        loaded.tune([5], [1])
    loaded.set_params(time_weights=np.square)  # a slip, which the next line corrects
    assert str(loaded.set_params(time_weights=np.log1p).tune([5], [1])) == str(forest.tune([5], [1]))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_model_is_frozen_and_holds_no_rows(kind):
    estimator = fit_example(kind)
    everything_held, pending = {}, [estimator.model_]
    while pending:
        held = pending.pop()
        if id(held) not in everything_held and not isinstance(
            held, type | types.ModuleType | types.FunctionType
        ):
            everything_held[id(held)] = held
            pending += gc.get_referents(held)
    forbidden = Dataset | Observations | pst.Surv | Workers | SurvivalEstimator
    assert any(isinstance(held, Counts) for held in everything_held.values())
    assert not any(isinstance(held, forbidden) for held in everything_held.values())
    assert b"ward-" not in pickle.dumps(estimator.model_)
    with pytest.raises(dataclasses.FrozenInstanceError):
        estimator.model_.counts = None


def test_a_failed_fit_leaves_no_results(retinopathy):
    model = pst.CoxModel().fit_formula(RETINOPATHY, retinopathy)
    with pytest.raises(AttributeError, match="cannot be set"):
        model.coef_ = 0
    with pytest.raises(pst.InputError):
        model.fit_formula("Surv(futime, status) ~ absent", retinopathy)
    with pytest.raises(NotFittedError):
        _ = model.coef_


@pytest.mark.parametrize("kind", ["CoxModel", "ExponentialFrailty", "ClusteredSurvivalTree"])
def test_predict_risk_takes_strata(kind, retinopathy):
    X, y, strata = (
        retinopathy[["trt"]],
        pst.Surv(retinopathy["futime"], retinopathy["status"]),
        retinopathy["type"],
    )
    model = getattr(pst, kind)().fit(X, y, retinopathy["id"], strata)
    assert_allclose(model.predict_risk(X, [20], strata=strata), 1 - model.predict_survival(X, [20], strata))


def test_effects_that_vary_in_time_are_scored_by_the_incidence_at_the_horizon():
    model, data = fit_example("FineGray"), example_data()
    y = pst.Surv(data["time"], data["status"])
    expected = pst.metrics.concordance(y, model.predict_risk(data, 2000)[:, 0], 2, 2000)
    assert pst.metrics.concordance_scorer(tau=2000)(model, data, y) == pytest.approx(expected)
    assert model.score(data, y) == pytest.approx(pst.metrics.concordance_scorer()(model, data, y))


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittedConstantRate(FittedModel):
    name = "ConstantRate"
    rate: float

    def risk(self, X, times, cause, strata=None):
        return np.tile(-np.expm1(-self.rate * np.atleast_1d(times)), (len(X), 1))


class ConstantRate(SurvivalEstimator):
    def fit(self, X, y):
        chosen, data = self._start_fit(), Dataset.from_arrays(X, y, None, None, None)
        rate = y.event.sum() / y.time.sum()
        self.model_ = FittedConstantRate(
            settings=chosen, schema=data.schema, counts=Counts.of(data.rows), rate=rate
        )
        return self


def test_a_new_estimator_is_scored_at_once_and_each_output_asks_for_its_adapter(retinopathy, tmp_path):
    X, y = retinopathy[["trt"]], pst.Surv(retinopathy["futime"], retinopathy["status"])
    assert_allclose(cross_val_score(ConstantRate(), X, y, scoring=pst.metrics.auc_scorer(20), cv=2), 0.5)
    model = ConstantRate().fit(X, y)
    for output, make in {
        "text": str,
        "notebook view": ConstantRate._repr_html_,
        "saved file": lambda model: model.save(tmp_path / "model.pst"),
        "R object": lambda model: pst.r.write_rds(model, tmp_path / "model.rds"),
        "audit": lambda model: pst.validate(model, {"X": X, "y": y}),
    }.items():
        with pytest.raises(pst.InputError, match=f"no {output} for the type FittedConstantRate"):
            make(model)


def test_a_model_is_not_saved_as_the_one_that_it_extends(tmp_path):
    class Extended(FittedCox):
        name = "Extended"

    model = fit_example("CoxModel")
    model.model_ = Extended(**vars(model.model_))
    with pytest.raises(pst.InputError, match="no saved file for the type Extended"):
        model.save(tmp_path / "model.pst")


@pytest.mark.r
def test_a_row_in_the_table_is_all_that_a_kernel_needs(retinopathy, tmp_path, monkeypatch):
    row = dataclasses.replace(CLUSTERED_CRITERIA["logrank"], title="Mantel's test")
    monkeypatch.setitem(CLUSTERED_CRITERIA, "mantel", row)
    tree = pst.ClusteredSurvivalTree("mantel", selection="none", max_depth=1).fit_formula(
        RETINOPATHY, retinopathy
    )
    tree.save(tmp_path / "tree.pst")
    loaded = pst.load(tmp_path / "tree.pst")
    assert "Mantel's test" in str(loaded)
    assert pst.validate(loaded, retinopathy, budget=10).passed
    monkeypatch.undo()
    with pytest.raises(pst.InputError, match="criterion must be one of"):
        pst.load(tmp_path / "tree.pst")


def test_data_in_the_place_of_a_setting_are_not_printed():
    with pytest.raises(pst.InputError, match=r"method must be one of .*, not a DataFrame\.$"):
        fit_example("CompetingRisksForest").importance(example_data())

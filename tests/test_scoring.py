"""Metrics at the horizon, the labels of causes and rows, units and precision, and scikit-learn's tools."""

import io
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import RFE, RFECV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pysurvtree as pst
from pysurvtree import metrics
from pysurvtree.cli.main import run
from tests.samples import mgus2

COLUMNS = ["bili", "albumin", "age"]
SMALL_FOREST = {"n_estimators": 20, "max_features": 2, "min_samples_leaf": 10, "random_state": 0}
SINGLE = [
    pst.CoxModel(),
    pst.ClusteredSurvivalTree(selection="none", max_depth=3, random_state=0),
    pst.CompetingRisksForest(**SMALL_FOREST),
]
COMPETING = [
    pst.FineGray(2),
    pst.CompetingRisksTree(cause=2, selection="none", max_depth=3, random_state=0),
    pst.CompetingRisksForest(**SMALL_FOREST),
]
every_model = pytest.mark.parametrize(
    ("model", "cause"),
    [*((model, None) for model in SINGLE), *((model, 2) for model in COMPETING)],
    ids=lambda value: type(value).__name__,
)


def liver(cause):
    data = pst.datasets.load("pbc")
    return data[COLUMNS], pst.Surv(data["time"], data["status"] if cause else data["status"] == 2)


def test_data_cut_at_the_horizon_score_as_the_uncut_do():
    data = mgus2()
    risk = pst.FineGray(2).fit_formula("Surv(time, status) ~ age + sex", data).predict_cif(data, 60)
    whole, cut = (
        pst.Surv(data["time"], data["status"]),
        pst.Surv(data["time"].clip(upper=60), data["status"] * (data["time"] <= 60)),
    )
    for y in (whole, cut):
        assert (metrics.brier_score(y, risk, 60, 2)[0], metrics.auc(y, risk, 60, 2)[0]) == pytest.approx(
            (0.195, 0.689), abs=1e-3
        )
    for metric in (metrics.brier_score, metrics.auc):
        assert_allclose(metric(cut, risk, 60, 2), metric(whole, risk, 60, 2))
    assert metrics.concordance(cut, risk[:, 0], 2) == pytest.approx(
        metrics.concordance(whole, risk[:, 0], 2, 60)
    )
    assert_allclose(*(metrics.calibration(y, risk, 60, 2).table["observed"] for y in (cut, whole)))


def test_one_late_event_does_not_decide_a_forests_concordance():
    generator = np.random.default_rng(0)
    x = generator.normal(size=500)
    failure, censoring = generator.exponential(20 * np.exp(-x)), generator.exponential(2, 500)
    data = pd.DataFrame({"x": x, "time": np.minimum(failure, censoring), "status": failure < censoring})
    late = pd.DataFrame({"x": [-3.0, 3.0, 3.0], "time": [40.0, 41.0, 42.0], "status": [True, False, False]})
    forests = [
        pst.CompetingRisksForest(100, max_features=1, min_samples_leaf=20, random_state=0).fit_formula(
            "Surv(time, status) ~ x", rows
        )
        for rows in (data, pd.concat([data, late]))
    ]
    scores = [forest.oob_scores()["concordance"].iloc[0] for forest in forests]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
    assert forests[0].horizon_ == pytest.approx(2 * np.log(2), rel=0.15)


def test_causes_are_found_by_label():
    X, y = liver(2)
    models = [pst.CoxModel(cause=cause).fit(X, y) for cause in (2, 1)]
    cif = pst.cause_specific_incidence(models, X, [1826])
    expected = metrics.auc(y, cif[:, 0], 1826, 2)
    assert expected > 0.8
    for kept in (cif, cif.copy(), cif[np.arange(418)], cif[:, :, :1], pickle.loads(pickle.dumps(cif))):
        assert_array_equal(metrics.auc(y, kept, 1826, 2), expected)
    assert_array_equal(metrics.auc(y, cif[:, ::-1], 1826, 2), expected)
    data = pst.datasets.load("transplant")
    forest = pst.CompetingRisksForest(**SMALL_FOREST).fit_formula("Surv(futime, event) ~ abo + year", data)
    as_text = pst.Surv(data["futime"], data["event"].astype(str).replace("death", "z"))
    assert as_text.causes.index("ltx") != forest.causes_.index("ltx")
    assert_array_equal(
        *(
            metrics.auc(as_text, cif, 100, "ltx")
            for cif in (forest.predict_cif(data, 100), forest.predict_risk(data, 100, "ltx"))
        )
    )


@every_model
def test_rows_in_another_order_are_refused(model, cause):
    X, y = liver(cause)
    fit, moved = clone(model).fit(X, y), X.sort_values("bili")
    risk = pd.Series(fit.predict_risk(moved, 1000, cause)[:, 0], moved.index)
    for call in (
        lambda: fit.score(moved, y),
        lambda: fit.score(moved.loc[moved.index < 200], y[:200]),
        lambda: metrics.auc_scorer(1000, cause)(fit, moved, y),
        lambda: metrics.concordance(y, risk, cause),
        lambda: metrics.brier_score(y, risk.to_frame(), 1000, cause),
        lambda: metrics.calibration(y, risk, 1000, cause),
    ):
        with pytest.raises(pst.InputError, match="same index in different orders"):
            call()


@every_model
def test_durations_are_days(model, cause):
    X, y = liver(cause)
    entered = pd.Series(pd.Timestamp("2001-02-03"), X.index)
    by_dates = pst.Surv(entered + pd.to_timedelta(y.time, "D") - entered, y.to_frame()["status"])
    fit, days = clone(model).fit(X, by_dates), pd.to_timedelta([300, 1000], "D")
    assert_array_equal(
        fit.predict_risk(X, days, cause), clone(model).fit(X, y).predict_risk(X, [300, 1000], cause)
    )
    assert metrics.concordance(y, X["bili"], cause, days[1]) == metrics.concordance(y, X["bili"], cause, 1000)
    with pytest.raises(pst.InputError, match="numbers or durations"):
        fit.predict_risk(X, pd.to_datetime(["2020-01-01"]), cause)


@pytest.mark.parametrize(
    "model", [pst.ClusteredSurvivalTree(selection="none"), SINGLE[2]], ids=["tree", "forest"]
)
def test_single_precision_moves_no_row(model):
    X, y = liver(None)
    fit = clone(model).fit(X, y)
    for single in (X.astype("float32"), X.astype("Float32"), X.to_numpy("float32")):
        assert_array_equal(fit.predict(single), fit.predict(X))
    written = X[["bili", "albumin"]]
    assert_array_equal(
        *(clone(model).fit(rows, y).predict(written) for rows in (written.astype("float32"), written))
    )


@pytest.mark.filterwarnings("default::pysurvtree.PysurvtreeWarning")
@every_model
def test_the_command_gives_no_risk_past_follow_up(model, cause, tmp_path, capsys):
    formula = f"Surv(time, status{' == 2' * (cause is None)}) ~ bili + age"
    clone(model).fit_formula(formula, pst.datasets.load("pbc")).save(tmp_path / "model.pst", rows=True)
    assert run(["predict", str(tmp_path / "model.pst"), "pbc", "--times=500,9000"]) == 0
    printed = capsys.readouterr()
    table = pd.read_csv(io.StringIO(printed.out))
    assert table.filter(like="at_500").notna().all(axis=None)
    assert table.filter(like="at_9000").isna().mean(axis=None) == 1
    assert "Follow-up had ended" in printed.err


@every_model
def test_every_scorer_takes_every_model_however_it_is_wrapped(model, cause):
    X, y = liver(cause)
    plain = clone(model).fit(X, y)
    risk = plain.predict_risk(X, [1000, 2000], cause)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), {}, cv=2, scoring=metrics.auc_scorer(1000, cause)
    ).fit(X, y)
    for fit in (plain, search):
        assert metrics.auc_scorer([1000, 2000], cause)(fit, X, y) == pytest.approx(
            metrics.auc(y, risk, [1000, 2000], cause).mean()
        )
        assert metrics.brier_scorer(1000, cause)(fit, X, y) == pytest.approx(
            -metrics.brier_score(y, risk[:, 0], 1000, cause)[0]
        )
        assert metrics.concordance_scorer(cause)(fit, X, y) > 0.75


@every_model
def test_recursive_elimination_drops_the_noise(model, cause):
    X, y = liver(cause)
    X = np.column_stack([np.log(X["bili"]), np.random.default_rng(0).normal(size=(418, 2))])
    model = clone(model).set_params(**{"max_features": None} if "max_features" in model.get_params() else {})
    assert RFE(model, n_features_to_select=1).fit(X, y).support_.tolist() == [True, False, False]
    assert RFECV(model, step=2, cv=2, scoring=metrics.concordance_scorer(cause)).fit(X, y).support_[0]


def test_an_outcome_survives_as_an_array():
    y = pst.Surv([2, 3, 4], ["alive", "relapse", "death"], entry=[1, 0, 0], censored="alive")
    curves = pst.cumulative_incidence(np.asarray(y)[[0, 1]])
    assert (curves.causes, curves.counts.has_entry, curves.at(3).tolist()) == (y.causes, True, [[0], [1]])


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("model", COMPETING, ids=lambda model: type(model).__name__)
def test_a_fold_can_lack_a_cause(model, as_array):
    X, y = liver(2)
    without = np.flatnonzero(y.status != 1)
    folds = [(np.arange(418), without), (without, np.arange(418))][: 1 if as_array else 2]
    target = np.rec.fromarrays([y.status, y.time], names="status,time") if as_array else y
    for scoring in (None, metrics.concordance_scorer(2), metrics.auc_scorer(1000, 2)):
        assert (cross_val_score(model, X, target, cv=folds, scoring=scoring, error_score="raise") > 0.6).all()
    fit, without = clone(model).fit(X, y), y.status != 2
    assert metrics.brier_scorer(1000, 2)(fit, X[without], target[without]) < 0
    with pytest.warns(pst.PysurvtreeWarning, match="no event of the cause"):
        assert np.isnan(metrics.concordance_scorer(2)(fit, X[without], target[without]))


@pytest.mark.parametrize(("model", "cause"), [(pst.CoxModel(), None), (pst.FineGray(2), 2)])
def test_a_regression_is_scored_on_the_rows_that_it_can_predict(model, cause):
    X, y = liver(cause)
    fit, known = model.fit(X, y), X.index % 7 > 0
    for score in (
        type(fit).score,
        metrics.brier_scorer(1000),
        metrics.auc_scorer(1000),
        metrics.concordance_scorer(),
    ):
        with pytest.warns(pst.PysurvtreeWarning, match="60 of 418 rows have no prediction"):
            found = score(fit, X.assign(age=X["age"].where(known)), y)
        assert found == pytest.approx(score(fit, X[known], y[known]))


def test_the_multiprocessing_backend():
    X, y = liver(None)
    tree = pst.ClusteredSurvivalTree(n_resamples=4, n_jobs=2, random_state=0)
    expected = tree.fit(X, y).pruning_path_
    with joblib.parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(tree.fit(X, y).pruning_path_, expected)


@pytest.mark.parametrize("model", SINGLE, ids=lambda model: type(model).__name__)
def test_a_polars_frame_gives_the_fit_of_a_pandas_one(model):
    data, stages = pst.datasets.load("pbc").dropna(subset="stage"), ["one", "two", "three", "four"]
    data = data[["time", "status", "bili"]].assign(
        stage=pd.Categorical.from_codes(data["stage"].astype(int) - 1, stages, ordered=True)
    )
    other = pl.DataFrame(data.to_dict("list")).with_columns(pl.col("stage").cast(pl.Enum(stages)))
    formula, y = "Surv(time, status == 2) ~ .", pst.Surv(other["time"], other["status"] == 2)
    expected = clone(model).fit_formula(formula, data).predict(data)
    assert_array_equal(clone(model).fit_formula(formula, other).predict(other), expected)
    assert_array_equal(clone(model).fit(other[["bili", "stage"]], y).predict(other), expected)


def test_limits_for_importance_are_drawn_as_lines():
    limits = (
        pst.CompetingRisksForest(**SMALL_FOREST).fit(*liver(2)).importance_limits(n_subsamples=4, share=0.5)
    )
    ax = pst.plot_importance(limits)
    assert_allclose(sorted(bar.get_width() for bar in ax.patches), sorted(limits["importance"]))
    ends = [line[:, 0] for lines in ax.collections for line in lines.get_segments()]
    assert_allclose(np.sort(ends, axis=0), np.sort(limits[["lower", "upper"]], axis=0))


@pytest.mark.parametrize("model", SINGLE, ids=lambda model: type(model).__name__)
def test_a_logical_status_is_not_taken_for_the_cause_1(model):
    (X, deaths), causes = liver(None), liver(2)[1]
    fit = clone(model).fit(X, deaths)
    with pytest.raises(pst.InputError, match="Leave out cause"):
        fit.predict_risk(X, 1000, cause=1)
    for score in (metrics.brier_scorer(1000, 1), metrics.concordance_scorer(1), type(fit).score):
        with pytest.raises(pst.InputError, match="cannot be matched"):
            score(fit, X, causes)
    with pytest.raises(pst.InputError, match="cannot be matched"):
        metrics.auc_scorer(1000)(pst.FineGray(1).fit(X, causes), X, deaths)


@pytest.mark.parametrize(
    "scorer", [metrics.brier_scorer(1000), metrics.auc_scorer(1000), metrics.concordance_scorer()]
)
def test_routed_weights_reach_the_scorer(scorer):
    (X, y), weights = liver(None), np.random.default_rng(0).integers(1, 5, 418)
    train, test = np.arange(0, 418, 2), np.arange(1, 418, 2)
    fit = pst.CoxModel().fit(X.iloc[train], y[train], sample_weight=weights[train])
    weighted, plain = (scorer(fit, X.iloc[test], y[test], given) for given in (weights[test], None))
    with sklearn.config_context(enable_metadata_routing=True):
        model = pst.CoxModel().set_fit_request(sample_weight=True)
        found = [
            cross_val_score(model, X, y, scoring=one, cv=[(train, test)], params={"sample_weight": weights})[
                0
            ]
            for one in (scorer, pickle.loads(pickle.dumps(scorer)).set_score_request(sample_weight=False))
        ]
        search = GridSearchCV(model, {}, scoring=scorer, cv=[(train, test)]).fit(X, y, sample_weight=weights)
    assert [*found, search.best_score_] == [weighted, plain, weighted]
    assert weighted != plain

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.evaluate import evaluate
from pysurvtree.data.formula.syntax import parse
from tests.samples import RETINOPATHY


def quick_tree(**settings):
    return pst.ClusteredSurvivalTree(**{"selection": "none", "max_depth": 2} | settings)


@pytest.mark.parametrize(
    ("status", "arguments", "codes", "meaning"),
    [
        ([True, False, True], {}, [1, 0, 1], "FALSE = censored, TRUE = event"),
        ([1, 2, 2], {}, [0, 1, 1], "1 = censored, 2 = event"),
        ([1, 2, 2], {"censored": None}, [1, 2, 2], "no censoring, causes 1, 2"),
        ([1, 2, 2], {"censored": 2}, [1, 0, 0], "2 = censored, 1 = event"),
        ([1, 1, 1], {}, [1, 1, 1], "0 = censored, 1 = event"),
        ([0.0, 5.0, 2.0], {}, [0, 2, 1], "0 = censored, causes 2, 5"),
        (pd.Categorical([1, 2, 2], [0, 1, 2]), {}, [1, 2, 2], "0 = censored, causes 1, 2"),
        (["0", "1", "1"], {}, [0, 1, 1], "0 = censored, 1 = event"),
        (["censored", "relapse", "death"], {}, [0, 2, 1], "censored = censored, causes death, relapse"),
        (["alive", "dead", "alive"], {"censored": "alive"}, [0, 1, 0], "alive = censored, dead = event"),
    ],
)
def test_status_codings(status, arguments, codes, meaning):
    y = pst.Surv([1, 2, 3], status, **arguments)
    assert (y.status.tolist(), str(y.coding)) == (codes, meaning)
    assert (y[:1].status.tolist(), y[:1].coding, y[[0, 2]].shape) == (codes[:1], y.coding, (2,))


@pytest.mark.parametrize(
    ("time", "status", "arguments", "message"),
    [
        ([-1, 2, 3], [1, 1, 0], {}, "negative in row 0"),
        ([1, None, np.nan], [1, 1, 0], {}, "missing in rows 1, 2"),
        ([1, np.inf, 3], [1, 1, 0], {}, "infinite in row 1"),
        ([1, "two", 3], [1, 1, 0], {}, "holds 'two' in row 1"),
        ([1, 2, 3], [1, None, 0], {}, "status is missing in row 1"),
        ([1, 2, 3], [1, 0], {}, "2 values for 3 rows"),
        ([1, 2, 3], [1, 2, 3], {}, "censored=1"),
        ([1, 0, 1], [1.5, 2, 3], {}, "order of the arguments"),
        ([1, 2, 3], ["alive", "dead", "dead"], {}, "censored='alive'"),
        ([1, 2, 3], ["alive", "dead", "dead"], {"censored": "Alive"}, "does not occur"),
        ([1, 2, 3], [1, 1, 0], {"entry": [0, 2, 1]}, "entry time in row 1"),
        ([], [], {}, "no rows"),
    ],
)
def test_bad_outcomes(time, status, arguments, message):
    with pytest.raises(pst.InputError, match=message):
        pst.Surv(time, status, **arguments)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(futime, status) ~ agee", "no column 'agee'. Did you mean 'age'"),
        ("Surv(futime, status) ~ . - idd", "no column 'idd'"),
        ("Surv(futime, status * 0) ~ age", "no events"),
        ("Surv(futime, status) ~ age + cluster(I(id * 0))", "one cluster"),
        ("Surv(futime, status * (trt + 1)) ~ age", "status == 2"),
        ("Surv(futime, status = 1) ~ age", "Surv\\(time, status\\)"),
        ("Surv(futime, type == 'Adult') ~ age", "Did you mean 'adult'"),
        ("Surv(age, futime, status, type = 'interval') ~ trt", "right-censored"),
        ("Surv(futime, status) ~ age * trt", "find interactions"),
        ("Surv(futime, status) ~ cluster(id)", "no predictors"),
        ("Surv(futime, status) ~ age + cluster(id) | eye", "more than one cluster"),
        ("Surv(futime, status) ~ age | id + eye", "cluster\\(column\\)"),
        ("Surv(futime, status) ~ . | id - risk", "put it last"),
        ("Surv(futime, status) ~ trt | risk/id", "put it last"),
        ("Surv(futime, status) ~ age + frailty(id)", "does not model"),
        ("Surv(futime, status) ~ age + pspline(trt)", "not supported"),
        ("Surv(futime, status) ~ log(age - 5)", "undefined in rows"),
        ("Surv(futime, status) ~ log(trt)", "infinite in rows"),
        ("Surv(futime, status) ~ log(age, bass = 2)", "wrong arguments"),
        ("Surv(futime, status) ~ I(type + 1)", "is a factor"),
        ("Surv(futime, status) ~ age group", "back-quotes"),
        ("Surv(futime, status) ~ age +", "at its end"),
        ("Surv(futime, status) ~ __import__('os')", "cannot be read"),
        ("futime ~ age", "Surv\\(...\\) on the left"),
        ("Surv(futime, status) ~ " + "(" * 500 + "age" + ")" * 500, "nests deeper"),
        ("Surv(futime, status) ~ I(" + "age + " * 5000 + "1)", "nests deeper"),
    ],
    ids=lambda text: text[:50],
)
def test_bad_formulas(retinopathy, formula, message):
    with pytest.raises(pst.InputError, match=message):
        quick_tree().fit_formula(formula, retinopathy)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"criterion": "marginal"}, "criterion must be one of"),
        ({"criterion": "logrank", "ties": "breslow"}, "no effect"),
        ({"information": "full"}, "no effect"),
        ({"n_resamples": 5}, "no effect"),
        ({"selection": "cross_validation", "optimism": "alpha"}, "no effect"),
        ({"selection": "bootstrap", "penalty": -1}, "penalty must be"),
        ({"selection": "bootstrap", "n_resamples": 0}, "n_resamples must be"),
        ({"min_samples_leaf": 0}, "min_samples_leaf must be"),
        ({"max_depth": 2.5}, "max_depth must be"),
        ({"max_features": 5}, "the 4 predictors"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "a"}, "random_state must be"),
    ],
)
def test_impossible_settings(retinopathy, settings, message):
    with pytest.raises(pst.InputError, match=message):
        quick_tree(**settings).fit_formula(RETINOPATHY, retinopathy)


def test_a_failed_fit_leaves_no_old_result(retinopathy):
    tree = quick_tree().fit_formula(RETINOPATHY, retinopathy)
    with pytest.raises(pst.InputError, match="selection='test_sample'"):
        tree.fit_formula(RETINOPATHY, retinopathy, test=retinopathy)
    assert not hasattr(tree, "nodes_")


@pytest.mark.parametrize("as_name", [True, False])
def test_dot_leaves_out_the_other_roles(retinopathy, as_name):
    data = retinopathy.assign(w=retinopathy["age"] / 7).rename(
        columns={"risk": "risk score", "laser": "laser.type"}
    )
    dataset = Dataset.from_formula(
        "Surv(futime / 12, status == 1) ~ . - age + strata(eye) | id",
        data,
        "w" if as_name else data["w"].to_numpy(),
    )
    assert dataset.schema.encoding.names == ["laser.type", "type", "trt", "risk score"]
    assert dataset.rows.strata == ("eye=right", "eye=left")


@pytest.mark.parametrize("power", [2, 3, 4, -2])
def test_the_size_of_a_power_does_not_depend_on_the_sign(power):
    x, term = np.arange(1, 500) / 100, parse(f"x^({power})")
    positive, negative = (evaluate(term, pd.DataFrame({"x": values})).tolist() for values in (x, -x))
    assert negative == [(-1) ** power * value for value in positive]


def test_a_long_formula_is_read():
    names = [f"x{index}" for index in range(1500)]
    data = pd.DataFrame(np.ones((3, 1502)), columns=["t", "e", *names])
    assert (
        Dataset.from_formula(f"Surv(t, e) ~ {' + '.join(names)}", data, None).schema.encoding.names == names
    )


def test_new_rows(retinopathy):
    tree = quick_tree(max_depth=4).fit_formula(
        "Surv(futime, status == 1) ~ log(age) + type + factor(trt) | id", retinopathy
    )
    expected = tree.predict(retinopathy)
    np.testing.assert_array_equal(
        tree.predict(retinopathy.iloc[:, ::-1].astype({"type": str, "trt": float})), expected
    )
    np.testing.assert_array_equal(tree.predict(retinopathy[7:8]), expected[7:8])
    assert np.isfinite(tree.predict(retinopathy[:3].assign(age=[5, np.nan, 30]))).tolist() == [True] * 3
    with pytest.raises(pst.InputError, match="'type' has the level 'Z'"):
        tree.predict(retinopathy.assign(type="Z"))
    lenient = tree.set_params(unknown_levels="missing")
    np.testing.assert_array_equal(
        lenient.predict(retinopathy.assign(type="Z")), tree.predict(retinopathy.assign(type=None))
    )


def test_what_a_split_never_saw_follows_the_larger_child():
    X = pd.DataFrame({"x": pd.Categorical(["a"] * 10 + ["b"] * 20, ["a", "b", "c"])})
    tree = quick_tree(criterion="logrank").fit(X, pst.Surv(np.arange(30), np.ones(30)))
    assert tree.apply(pd.DataFrame({"x": ["a", "b", "c", None]})).tolist() == [2, 3, 3, 3]


def test_a_test_sample_is_read_with_the_models_status_coding(retinopathy):
    data = retinopathy.assign(status=retinopathy["status"] + 1)
    with pytest.raises(pst.InputError, match="no events"):
        quick_tree(selection="test_sample").fit_formula(RETINOPATHY, data, test=data[data["status"] == 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(id=d["id"].mask(d.index == 4)), "cluster is missing in row 4"),
        (
            lambda d: d.assign(age=d["age"].astype(str).mask(d.index == 9, "unknown")),
            "also 'unknown' in row 9",
        ),
        (lambda d: d.assign(age=d["age"].astype(str)), "numbers stored as text"),
        (lambda d: d.assign(type=d.index.map("p{}".format)), "like an identifier"),
        (lambda d: d.assign(age=pd.to_datetime(d["age"])), "The difference of two dates is in days"),
        (lambda d: d.assign(risk=d["risk"].astype(str).mask(d.index == 2, "?")), "also '\\?' in row 2"),
        (lambda d: d.assign(age=d["trt"].map({0: "2020-01-05", 1: "2021-03-01"})), "holds dates"),
        (lambda d: d.assign(age=[[1]] * len(d)), "one number or text per row"),
        (lambda d: pd.concat([d, d["age"]], axis=1), "More than one column"),
    ],
)
def test_bad_columns(retinopathy, change, message):
    with pytest.raises(pst.InputError, match=message):
        quick_tree().fit_formula(RETINOPATHY, change(retinopathy))


def test_rows_of_weight_zero_count_for_nothing_and_are_reported(retinopathy):
    weights = (retinopathy.index % 5 > 0) * 1.0
    tree = quick_tree().fit_formula(RETINOPATHY, retinopathy, weights)
    pd.testing.assert_frame_equal(
        tree.nodes_, quick_tree().fit_formula(RETINOPATHY, retinopathy[weights > 0]).nodes_
    )
    assert "Rows left out: 79 with weight zero" in str(tree)


def test_too_little_data_warns(retinopathy):
    with pytest.warns(pst.PysurvtreeWarning, match="did not split"):
        tree = pst.ClusteredSurvivalTree(min_samples_leaf=15).fit_formula(RETINOPATHY, retinopathy[:30])
    assert (tree.rules(), len(tree.amalgamate())) == ({1: "all rows"}, 1)


def test_regression_reports_dropped_rows_and_predicts_every_row(retinopathy):
    data = retinopathy.assign(age=retinopathy["age"].mask(retinopathy.index < 3))
    with pytest.warns(pst.PysurvtreeWarning, match="3 of 394 rows"):
        model = pst.ExponentialFrailty().fit_formula(RETINOPATHY, data)
    assert "3 with missing predictors" in str(model)
    survival = model.predict_survival(data, [0, 12])
    assert np.isnan(survival).all(axis=1).tolist() == [True] * 3 + [False] * 391
    hazard = 12 * np.exp(model.intercept_[0] + model.predict(data)[3])
    frailty = np.random.default_rng(0).gamma(1 / model.frailty_variance_, model.frailty_variance_, 10**6)
    assert survival[3] == pytest.approx([1, np.exp(-hazard * frailty).mean()], abs=1e-3)


@pytest.mark.parametrize(
    ("term", "message"),
    [("I(2 * age)", "for 'I\\(2 \\* age\\)'"), ("I(status == 0 & age > 40)", "TRUE' is infinite")],
)
def test_regression_names_what_it_cannot_estimate(retinopathy, term, message):
    with pytest.raises(pst.FitError, match=message):
        pst.ExponentialFrailty().fit_formula(f"Surv(futime, status) ~ age + {term} | id", retinopathy)


def test_dot_keeps_what_only_looks_like_another_role(retinopathy):
    data = retinopathy[["futime", "status", "age", "risk"]].assign(w=retinopathy["risk"])
    data[7] = retinopathy["trt"]
    dataset = Dataset.from_formula("Surv(futime, status) ~ . + strata(age > 20)", data, data["w"])
    assert dataset.schema.encoding.names == ["age", "risk", "7"]
    with pytest.raises(pst.InputError, match="name instead"):
        Dataset.from_formula("Surv(futime, status) ~ .", data, data["w"].to_numpy())


def test_inputs_in_different_orders_are_refused(retinopathy):
    y, shuffled = (
        pst.Surv(retinopathy["futime"], retinopathy["status"]),
        retinopathy.sample(frac=1, random_state=0),
    )
    for call in (
        lambda: quick_tree().fit(shuffled[["trt"]], y),
        lambda: pst.logrank_test(y, shuffled["trt"]),
    ):
        with pytest.raises(pst.InputError, match="different orders"):
            call()


def test_a_date_that_is_missing_in_all_new_rows_gives_a_missing_difference(retinopathy):
    seen = pd.Timestamp("2000-01-01")
    data = retinopathy.assign(seen=seen, born=seen - pd.to_timedelta(365 * retinopathy["age"], unit="D"))
    model = pst.CoxModel().fit_formula("Surv(futime, status) ~ I(seen - born)", data)
    for column in ("seen", "born"):
        assert np.isnan(model.predict(data[:2].assign(**{column: np.nan}))).all()

"""The additive Cox model without R: known truths, invariances, and data on which a plain Cox model fails."""

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.additive.one_thread import on_one_thread
from pysurvtree.datasets import simulate_competing, true_incidence
from tests.samples import awkward_data
from validation.designs import CENTRES, centres, recurrences, visits

pytestmark = pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
ALL = "Surv(time, status) ~ ."
AWKWARD = "Surv(time, status) ~ smooth + shared + gappy + colour + grade + site"
TIMES = [0, 2, 7, 30]


def fit(formula, data, weights=None, **settings):
    return pst.AdditiveCox(**settings).fit_formula(formula, data, weights)


def test_it_finds_curves_lines_and_noise():
    model = fit(ALL, simulate_competing("quadratic", 3000, random_state=1))
    x = np.array([-1.5, 1.0])
    curve = model.effect("x1", 1, values=x, reference=0)
    assert (np.abs(np.log(curve["hazard_ratio"]) - np.log(2) * (x + x**2)) < 3 * curve["std_error"]).all()
    assert curve["std_error"].max() < 0.15
    assert np.log(model.effect("x7", 1)["hazard_ratio"]).tolist() == pytest.approx([0, 1.5], abs=0.2)
    assert model.terms_.loc[1].loc[[f"x{number}" for number in range(13, 21)], "spread"].max() < 0.06
    straight = fit(ALL, simulate_competing("linear", 3000, random_state=1))
    assert straight.terms_["smooth_df"].mean() < 0.2


def test_more_predictors_than_rows():
    data, new = (simulate_competing("linear", n, 400, random_state=n) for n in (250, 300))
    truth = true_incidence(new, [20], "linear")
    assert np.mean((fit(ALL, data).predict_cif(new, [20]) - truth) ** 2) < truth.var(axis=0).mean() / 3


def test_a_tiny_penalty_gives_coxs_model_and_its_limits():
    data, formula = awkward_data(1, 400).dropna(subset="colour"), "Surv(time, status) ~ smooth + colour"
    model, cox = (
        fit(formula, data, penalty=1e-6, smooth=False, clip=False),
        pst.CoxModel().fit_formula(formula, data),
    )
    found = pd.concat([model.effect("smooth", values=1, reference=0), model.effect("colour")[1:]])
    assert_allclose(found["hazard_ratio"], np.exp(cox.coef_), rtol=1e-6)
    assert_allclose(found["std_error"], np.sqrt(np.diag(cox.covariance_)), rtol=1e-5)
    inside = data[data["smooth"].abs() < 1]
    assert_allclose(model.predict_risk(inside, TIMES), cox.predict_risk(inside, TIMES), atol=1e-7)


def test_the_limits_of_a_shrunken_effect_are_about_those_of_coxs_model(retinopathy):
    formula = "Surv(futime, status) ~ trt + laser + cluster(id)"
    effect = fit(formula, retinopathy).effect("trt").iloc[1]
    # exp(confint(coxph(Surv(futime, status) ~ trt + laser + cluster(id), retinopathy)))
    assert effect[["lower", "upper"]].tolist() == pytest.approx([0.342, 0.611], rel=0.06)
    assert effect["unshrunk"] < effect["hazard_ratio"] < 1


def test_an_effect_that_is_shrunk_away_keeps_honest_limits():
    data = simulate_competing("linear", 300, 30, random_state=1)
    cox = pst.CoxModel(cause=1).fit_formula(ALL, data)
    effect = fit(ALL, data, smooth=False).effect("x20", 1, values=1, reference=0)
    assert effect["std_error"].item() > 0.6 * np.sqrt(cox.covariance_[19, 19])


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.sample(frac=1, random_state=0),
        lambda data: data.assign(smooth=1e6 - 1e3 * data["smooth"], gappy=data["gappy"] * 1e-9),
        lambda data: data.assign(colour=data["colour"].map(dict(zip("abcde", "zyxwv", strict=True)))),
        lambda data: data.assign(fraction=data["fraction"] * 1e-3),
    ],
    ids=["order", "units", "labels", "scale of weights"],
)
def test_invariance(change):
    data = awkward_data(2, 300, 2)
    other = change(data)
    expected = fit(f"{AWKWARD} | id", data, "fraction").predict_cif(data, TIMES)
    assert_allclose(
        fit(f"{AWKWARD} | id", other, "fraction").predict_cif(other.sort_index(), TIMES), expected, atol=1e-7
    )


def test_cutting_follow_up_into_pieces_changes_nothing():
    data = simulate_competing("linear", 200, 0, random_state=1).assign(id=np.arange(200), start=0.0)
    pieces = pd.concat([data.assign(time=data["time"] / 2, status=0), data.assign(start=data["time"] / 2)])
    formula = "Surv(start, time, status) ~ x1 + x7 + cluster(id)"
    whole, cut = (fit(formula, rows, penalty=1e-6, smooth=False, clip=False) for rows in (data, pieces))
    assert_allclose(cut.predict_cif(data, TIMES), whole.predict_cif(data, TIMES), atol=1e-7)


def test_a_predictor_of_a_few_clusters_is_shrunk_more_when_they_are_named():
    def spread(formula):
        found = [
            fit(formula, centres(np.random.default_rng(seed), 12, 1.6)).terms_.loc[1, "spread"]
            for seed in range(12)
        ]
        return pd.concat(found, axis=1).mean(axis=1)

    named, unnamed = spread(CENTRES), spread(CENTRES.replace(" + cluster(id)", ""))
    assert named[["size", "region"]].sum() < unnamed[["size", "region"]].sum() / 2
    assert named["treated"] > 0.7 * unnamed["treated"]


@pytest.mark.parametrize("penalty", ["auto", 1e-6])
@pytest.mark.parametrize("n_rows", [3, 12, 150])
def test_it_converges_where_a_cox_model_cannot(n_rows, penalty):
    data = awkward_data(n_rows, 150, 3)[:n_rows].assign(
        time=np.arange(n_rows) + 1.0,
        status=lambda rows: np.where(np.arange(n_rows) < 1, 2, np.arange(n_rows) % 2),
        perfect=lambda rows: -rows["time"],
        spared=lambda rows: rows["status"] == 0,
        double=lambda rows: 2 * rows["smooth"],
        wild=lambda rows: np.exp(20 * rows["smooth"]),
        same=1.0,
        empty=np.nan,
    )
    model = fit(f"{AWKWARD} + perfect + spared + double + wild + same + empty", data, penalty=penalty)
    incidence = model.predict_cif(data, np.arange(160.0))
    assert (np.diff(incidence) >= 0).all()
    assert incidence.sum(axis=1).max() <= 1 + 1e-12
    assert np.isfinite(model.effect("spared", 1)["std_error"]).all()
    # The gradient of the penalised likelihood, from its definition.
    columns, coef = model.design_matrix(data).to_numpy(), model.coef_[1].to_numpy()
    linear, score = columns @ coef, 0
    for row in np.flatnonzero(data["status"] == 1):
        score += columns[row] - np.average(columns[row:], 0, np.exp(linear[row:] - linear[row:].max()))
    assert_allclose(score, model.penalties_[1] * coef, atol=1e-6)


def test_yearly_times_give_the_observed_incidence():
    data = simulate_competing("weak", 4000, random_state=1).assign(
        time=lambda rows: np.ceil(rows["time"] / 25)
    )
    observed = pst.cumulative_incidence(pst.Surv(data["time"], data["status"])).at([1, 2, 3])
    assert_allclose(fit(ALL, data, penalty=1e12).predict_cif(data[:1], [1, 2, 3])[0], observed, atol=1e-3)


def test_recurrent_events_give_the_risk_of_a_first():
    data = recurrences(np.random.default_rng(0), 300)
    model = fit("Surv(start, time, status) ~ x1 + x2 + cluster(id)", data)
    first = data[data["start"] == 0]
    observed = 1 - pst.kaplan_meier(pst.Surv(first["time"], first["status"])).at([0.5, 1.5])
    assert_allclose(model.predict_risk(first, [0.5, 1.5]).mean(axis=0), observed, atol=0.01)
    assert f"{len(data) - 300} after a first event" in str(model)


def test_paths_follow_the_truth():
    model = fit("Surv(start, time, status) ~ marker + cluster(id)", visits(np.random.default_rng(0), 1000))
    new = visits(np.random.default_rng(1), 50, can_die=False)
    truth = new.groupby("id")["truth"].last()
    assert np.abs(model.predict_path(new, 6)["survival"] - truth.to_numpy()).mean() < 0.03


def test_values_that_the_fit_never_met():
    data = awkward_data(1, 200).assign(
        site=lambda rows: pd.Categorical(rows["site"].fillna("A"), list("ABCDEFGHIJKLMNZ"))
    )
    model = fit("Surv(time, status) ~ smooth + site", data)
    new = pd.DataFrame({"smooth": [np.nan, np.nan, 1e9, data["smooth"].max()], "site": ["Z", None, "A", "A"]})
    columns = model.design_matrix(new).to_numpy()
    assert not columns[:2].any()
    assert_allclose(columns[2], columns[3])
    with pytest.warns(pst.PysurvtreeWarning, match="held constant outside"):
        model.effect("smooth", values=50)
    with pytest.raises(pst.InputError, match="has not seen"):
        model.predict_risk(new.assign(site="Y"), 5)


@pytest.mark.parametrize("estimator", [pst.AdditiveCox, pst.CompetingRisksBlend])
@pytest.mark.parametrize(
    ("terms", "settings", "message"),
    [
        ("smooth * shared", {}, "no interaction"),
        ("ns(smooth, 3)", {}, "by itself"),
        ("smooth + strata(stratum)", {}, "strata"),
        ("smooth + offset(shared)", {}, "offset"),
        ("smooth + frailty(id)", {}, "frailty"),
        ("smooth + treatment(stratum)", {}, "TreatmentTree"),
        ("smooth", {"penalty": 0}, "penalty"),
        ("smooth", {"penalty": "lasso"}, "penalty"),
        ("smooth", {"smooth": 3}, "smooth"),
    ],
)
def test_refusals(estimator, terms, settings, message):
    with pytest.raises(pst.InputError, match=message):
        estimator(**settings).fit_formula(f"Surv(time, status) ~ {terms}", awkward_data(1))


def test_too_many_columns_are_refused():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({name: pd.Categorical(generator.permutation(6000) % 1900) for name in "abc"})
    with pytest.raises(pst.InputError, match="5,700 columns"):
        pst.CompetingRisksBlend().fit(X, pst.Surv(generator.random(6000), np.ones(6000)))


def test_the_plot_draws_the_effects_and_the_report_holds_it(tmp_path):
    model = fit(AWKWARD, awkward_data(1, 200, 2))
    (ax,) = model.plot("smooth", cause=2).axes
    assert_allclose(ax.lines[0].get_ydata(), model.effect("smooth", 2)["hazard_ratio"])
    assert len(model.plot().axes) == 6
    model.report().to_html(tmp_path / "page.html")
    assert "data:image/png" in (tmp_path / "page.html").read_text()


def test_the_threads_of_linear_algebra_are_given_back():
    with threadpoolctl.threadpool_limits(2, "blas"):
        first, second = on_one_thread(), on_one_thread()
        counts = []
        for step in (
            first.__enter__,
            second.__enter__,
            lambda: first.__exit__(None, None, None),
            lambda: second.__exit__(None, None, None),
        ):
            step()
            counts.append(
                min(
                    pool["num_threads"]
                    for pool in threadpoolctl.threadpool_info()
                    if pool["user_api"] == "blas"
                )
            )
    assert counts == [1, 1, 1, 2]


@pytest.mark.parametrize("n_columns", [4, 30])
def test_huge_weights_beside_a_tiny_penalty(n_columns):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(10, n_columns)), pst.Surv(generator.random(10), np.arange(10) < 5)
    model = pst.AdditiveCox(1e-6).fit(X, y, sample_weight=generator.lognormal(25, 2, 10))
    assert np.isfinite(model.predict_risk(X, 0.5)).all()


def test_a_factor_without_values_has_no_effect():
    data = awkward_data(1).assign(empty=pd.Categorical([None] * 120, ["a", "b", "c"]))
    assert fit("Surv(time, status) ~ smooth + empty", data).effect("empty")["hazard_ratio"].tolist() == [1]

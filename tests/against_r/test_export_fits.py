"""Exported Cox and frailty fits answer R's functions as R's own fits do, or refuse."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from pysurvtree.cli.main import run
from tests.against_r.exported_fits import SESSION, Y, fits, study
from tests.against_r.fresh import value_of

pytestmark = [
    pytest.mark.r,
    pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning"),
]

NEW = [2, 39, 76, 149, 200, 389]
# By patterns of the fit and the question, what happens where only one of the export and R's own fit answers.
ONE_SIDED = [
    ("counts|frailty_counts", "anova", "ours: R's anova of one model ignores case weights"),
    ("nested|strata|two_strata|by_stratum|of_stratum", "anova", "ours: object 'stemp' not found"),
    (
        "counts|offset|null_strata|frailty_offset",
        "expected",
        "ours: R's expected events of new rows mistake the offset",
    ),
    ("of_stratum", "terms", "ours: R miscodes new rows"),
    ("of_stratum", "risk", "ours: "),
    ("frailty.*", "concordance_new", "ours: The clusters' identifiers are not exported"),
    # R's own has the interaction as a plain term.
    ("frailty_terms", "survfit|basehaz", "ours: not able to create a curve"),
    ("frailty_offset", "lp_errors|terms", "own: 'offset' must be numeric"),
    # R's own was given its variance, and so has no history of the search.
    ("frailty_counts", "risk", "own: "),
    ("null.*|frailty_alone", ".*", "own: empty"),
]


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("fits"), study()
    own = fits(data, folder)
    for name, (model, _) in own.items():
        pst.r.write_rds(model, folder / f"{name}.rds", rows=True)
        pst.r.write_rds(model, folder / f"{name}-bare.rds")
    models = {name: model for name, (model, _) in own.items()}
    models |= {
        "paired": pst.CoxModel().fit_formula(f"{Y} ~ trt + strata(id) + cluster(id)", data),
        "spelling": pst.CoxModel().fit(
            data[["age", "site"]].set_axis(["âge (y)", "if"], axis=1),
            pst.Surv(data["futime"], data["status"]),
        ),
        "reordered": pst.CoxModel().fit_formula(
            f"{Y} ~ site:grade + grade + strata(type) * ns(age, 2)", data
        ),
        "boundary": pst.GammaFrailtyCox(theta=0).fit_formula(f"{Y} ~ trt + frailty(id)", data),
        "fewer_counts": pst.CoxModel().fit_formula(
            f"{Y} ~ trt + strata(laser) + offset(risk / 10)", data, "copies"
        ),
    }
    for name in models.keys() - own.keys():
        pst.r.write_rds(models[name], folder / f"{name}.rds", rows=True)
    for name, model, flags in (("loaded", "plain", []), ("saved_gaps", "missing", ["--with-rows"])):
        models[model].save(folder / "model.pst", rows=bool(flags))
        assert run(["export", str(folder / "model.pst"), str(folder / f"{name}.rds"), *flags]) == 0
    pst.r.write_rds(data.reset_index(drop=True), folder / "data.rds")
    pst.r.write_rds(
        pd.DataFrame({"name": [*own], "arguments": [call for _, call in own.values()]}), folder / "calls.rds"
    )
    code = Path(__file__).with_name("export_agreement.R").read_text(encoding="ascii")
    found = value_of(f"{code}\nlist(table = as.list(found), others = others)", folder, env=SESSION)[0]
    table = pd.DataFrame(found["table"])
    # With weights R's sparse variance is faulty, so only what does not depend on it is compared.
    is_sound = (table["fit"] != "frailty_counts") | table["question"].str.fullmatch(
        "names|fitted|lp|martingale|anova|concordance.*|risk"
    )
    return table[is_sound], found["others"], models, data


def is_close(table, column):
    """R's iterations for a frailty converge slowly."""
    return pd.to_numeric(table[column], errors="coerce") < np.where(
        table["fit"].str.contains("frailty"), 1e-5, 1e-8
    )


def test_with_rows_the_numbers_are_those_of_rs_own_fit(answers):
    table = answers[0]
    rest = table[~is_close(table, "with_rows") & ~table["with_rows"].str.startswith("both:")]
    unexplained = [
        row
        for row in rest[["fit", "question", "with_rows"]].to_numpy().tolist()
        if not any(
            re.fullmatch(fit, row[0]) and re.fullmatch(question, row[1]) and row[2].startswith(said)
            for fit, question, said in ONE_SIDED
        )
    ]
    assert not unexplained
    assert is_close(
        table.query("fit in ['plain', 'factors', 'more_shapes', 'missing', 'cause']"), "with_rows"
    ).all()
    assert is_close(table, "with_rows").mean() > 0.8


def test_without_rows_r_gives_the_same_numbers_or_asks_for_them(answers):
    table = answers[0]
    # These hold Python's likelihood, or lack the places of the rows that were left out.
    is_pythons = table["fit"].str.contains("frailty|sampled|missing") & table["question"].isin(
        ["summary", "fields", "tidy", "glance"]
    )
    refuses = table["without"].str.contains(
        "rows=True|set y=TRUE|mistake the offset|miscodes|^both:|^own: empty|without the lower order|`.se.fit` doesn't"
    )
    # R's own frailty fit misreads these new rows, and one without coefficients is a null model here.
    has_no_reference = table["fit"].str.contains("frailty") & (table["question"] == "concordance_new")
    has_no_reference |= (table["fit"] == "frailty_alone") & (table["question"] == "partial")
    rest = table[~(is_close(table, "without") | refuses | is_pythons | has_no_reference)]
    assert rest.empty, rest.to_string()
    predictions = table.query(
        "question == 'lp_sample' and not fit.str.contains('null|offset|counts|of_stratum|alone')"
    )
    assert is_close(predictions, "without").all()


def test_rs_curves_for_new_rows_are_pythons(answers):
    _, others, models, data = answers
    hazards = dict(zip(models, others["hazards"], strict=False))
    for name in ("factors", "more_shapes", "two_strata", "by_stratum", "counts", "sampled", "entry", "saved"):
        assert_allclose(
            hazards[name],
            models[name].predict_cumulative_hazard(data.iloc[NEW], 30).ravel(),
            1e-9,
            err_msg=name,
        )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("column", 'exactly one column "age"'),
        ("bare_column", 'exactly one column "age"'),
        ("stratum_column", '"ward"'),
        ("level", 'the level "south"'),
        ("stratum", 'the level "3"'),
        ("private", "The strata are the clusters"),
        ("centred", 'reference = "zero"'),
        ("methods", "same ties option"),
        ("unplaced", ""),
    ],
)
def test_r_refuses_rather_than_guess(answers, name, words):
    (said,) = answers[1][name]
    assert isinstance(said, str)
    assert words in said


def test_the_manuals_ways_round_the_limits_work(answers):
    _, others, models, data = answers
    new = data.iloc[NEW]
    fewer = pst.CoxModel().fit_formula(f"{Y} ~ trt + strata(laser, ward)", data)
    expected = {
        "uncentred": models["plain"].predict(new),
        "spelling": models["spelling"].predict(new[["age", "site"]].set_axis(["âge (y)", "if"], axis=1)),
        "reordered": models["reordered"].predict(new),
        "boundary": models["boundary"].residuals(),
        "placed": models["missing"].residuals(),
        "sequential": [fewer.null_log_likelihood_, fewer.log_likelihood_, models["strata"].log_likelihood_],
        "weighted": [models[name].log_likelihood_ for name in ("fewer_counts", "counts")],
    }
    for name, values in expected.items():
        assert_allclose(others[name], values, rtol=1e-9, atol=1e-12, err_msg=name)


def test_rows_that_were_not_saved_cannot_be_exported(retinopathy, tmp_path):
    model, path = pst.CoxModel().fit_formula(f"{Y} ~ trt", retinopathy), tmp_path / "fit.rds"
    model.save(tmp_path / "model.pst")
    with pytest.raises(pst.InputError, match="saved without its rows"):
        pst.r.write_rds(pst.load(tmp_path / "model.pst"), path, rows=True)
    # An export that holds a model frame is not taken for data that must be kept.
    for _ in range(2):
        pst.r.write_rds(model, path, rows=True)
    assert path.stat().st_mode & 0o077 == 0

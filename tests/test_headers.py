"""A name finds the column that differs from it only in case, wherever a name is taken."""

import pandas as pd
import pytest

import pysurvtree as pst

RATS = pst.datasets.load("rats").assign(w=lambda rats: 1 + rats["litter"] % 3)
UPPER = RATS.rename(columns=str.upper)


def cox(formula, data, **arguments):
    return pst.CoxModel().fit_formula(formula, data, **arguments)


@pytest.mark.parametrize(
    "right",
    [
        "rx + sex + cluster(litter)",
        "log(rx + 1) + strata(sex) | litter",
        ". + rx + sex - litter",
        ". + rx + strata(sex) + cluster(litter)",
    ],
)
def test_a_header_in_capitals_gives_the_same_fit_and_predictions(right):
    own, other = (cox(f"Surv(time, status) ~ {right}", data, weights="w") for data in (RATS, UPPER))
    assert str(own) == str(other)
    assert own.coef_.tolist() == other.coef_.tolist()
    assert (own.predict_survival(UPPER, 90) == other.predict_survival(RATS, 90)).all()


def test_columns_of_x_are_matched_in_any_case():
    model = pst.CoxModel().fit(RATS[["rx", "sex"]], pst.Surv(RATS["time"], RATS["status"]))
    assert (model.predict_risk(UPPER, 90) == model.predict_risk(RATS, 90)).all()


def test_arguments_that_name_columns():
    cgd = pst.datasets.load("cgd")
    model = cox("Surv(tstart, tstop, status) ~ treat + cluster(id)", cgd)
    path = model.predict_path(cgd.rename(columns=str.upper), [100], subject="Id")
    pd.testing.assert_frame_equal(path, model.predict_path(cgd, [100]))
    forest = pst.CompetingRisksForest(2).fit_formula("Surv(time, status) ~ rx + sex", UPPER)
    assert forest.model_.place_of("SEX") == 1


def test_the_exact_spelling_wins_and_several_others_are_refused():
    both = RATS.assign(RX=1 - RATS["rx"])
    assert cox("Surv(time, status) ~ rx", both).coef_[0] > 0 > cox("Surv(time, status) ~ RX", both).coef_[0]
    with pytest.raises(pst.InputError, match="'Rx' could mean any of the columns 'rx', 'RX'"):
        cox("Surv(time, status) ~ Rx", both)


def test_one_column_never_stands_in_for_another_of_the_model():
    both = RATS.assign(RX=RATS["w"], TIME=RATS["litter"])
    y = pst.Surv(both["time"], both["status"])
    for model in (cox("Surv(time, status) ~ rx + RX", both), pst.CoxModel().fit(both[["rx", "RX"]], y)):
        with pytest.raises(pst.InputError, match=r"no column 'RX'\. The model also uses 'rx'"):
            model.predict_risk(RATS, 90)
    with pytest.raises(pst.InputError, match=r"no column 'TIME'\. The model also uses 'time'"):
        cox("Surv(time, status) ~ TIME", both).predict_risk(RATS, 90)


def test_t_stays_true_beside_a_column_t():
    short = RATS.rename(columns={"time": "t", "status": "e"})
    assert cox("Surv(t, e == T) ~ rx", short).coef_ == cox("Surv(time, status) ~ rx", RATS).coef_
    with pytest.raises(pst.InputError, match=r"no column 'T'\. Did you mean 't'"):
        cox("Surv(T, E) ~ rx", short)

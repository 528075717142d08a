"""Ordinary fits whose files each format has in its folder `ordinary`, with what was then predicted from them."""

import json
import sys
from pathlib import Path

import pysurvtree as pst
from tests.saved_examples import example_data, predictions, save_as_ever

LIVER = "Surv(time, status) ~ age + sex + bili"
DEATH = LIVER.replace("status", "status == 2")
INFECTIONS = "Surv(tstart, tstop, status) ~ treat + age + cluster(id)"
FEW = {"n_resamples": 2, "max_depth": 2, "random_state": 1}
UNTUNED = {"n_estimators": 3, "max_features": 2, "min_samples_leaf": 20, "random_state": 1}
# Each: the estimator, its settings, the formula and the other arguments of `fit_formula`.
FITS = {
    "fine_gray": ("FineGray", {"cause": 2}, LIVER, {}),
    "fine_gray_grouped": ("FineGray", {"cause": 1}, f"{LIVER} | ward", {"censoring_group": "sex"}),
    "cox": ("CoxModel", {}, DEATH, {}),
    "cox_weighted": ("CoxModel", {"ties": "breslow"}, DEATH, {"weights": "albumin"}),
    "cox_recurrent": ("CoxModel", {}, INFECTIONS, {}),
    "cox_few_clusters": ("CoxModel", {}, f"{DEATH} | stage", {}),
    "gamma_weighted": ("GammaFrailtyCox", {}, f"{DEATH} | ward", {"weights": "albumin"}),
    "gamma_recurrent": ("GammaFrailtyCox", {}, INFECTIONS, {}),
    "tree_weighted": ("ClusteredSurvivalTree", FEW, DEATH, {"weights": "albumin"}),
    "tree_recurrent": ("ClusteredSurvivalTree", FEW, INFECTIONS, {}),
    "competing_tree": ("CompetingRisksTree", {"cause": 2, **FEW}, f"{LIVER} | ward", {}),
    "forest": ("CompetingRisksForest", {"n_estimators": 3, "random_state": 1}, LIVER, {}),
    "forest_recurrent": ("CompetingRisksForest", {"n_estimators": 3, "random_state": 1}, INFECTIONS, {}),
    "cox_of_a_cause": ("CoxModel", {"cause": 2}, LIVER, {}),
    "cox_stratified": ("CoxModel", {}, f"{DEATH} + strata(hepato)", {}),
    "cox_without_predictors": ("CoxModel", {}, "Surv(time, status == 2) ~ 1", {}),
    "fine_gray_one_cause": ("FineGray", {}, DEATH, {}),
    "fine_gray_weighted": ("FineGray", {"cause": 2}, LIVER, {"weights": "stage"}),
    "gamma": ("GammaFrailtyCox", {}, f"{DEATH} + frailty(ward)", {}),
    "gamma_fixed": ("GammaFrailtyCox", {"theta": 0.5, "variance": "exact"}, f"{DEATH} | ward", {}),
    "exponential": ("ExponentialFrailty", {}, f"{DEATH} | ward", {}),
    "exponential_recurrent": ("ExponentialFrailty", {}, INFECTIONS, {}),
    "tree": ("ClusteredSurvivalTree", {"random_state": 1, "n_resamples": 3}, f"{DEATH} | id", {}),
    "tree_exp_frailty": ("ClusteredSurvivalTree", {"criterion": "exp_frailty", **FEW}, f"{DEATH} | ward", {}),
    "tree_stratified": (
        "ClusteredSurvivalTree",
        {"criterion": "stratified_logrank", **FEW},
        f"{DEATH} | ward",
        {},
    ),
    "tree_cross_validated": ("ClusteredSurvivalTree", {"selection": "cross_validation", **FEW}, DEATH, {}),
    "tree_test_sample": ("ClusteredSurvivalTree", {"selection": "test_sample", "random_state": 1}, DEATH, {}),
    "competing_tree_gray": (
        "CompetingRisksTree",
        {"criterion": "gray", "cause": 2, "rho": 1, **FEW},
        LIVER,
        {},
    ),
    "forest_one_cause": ("CompetingRisksForest", {"n_estimators": 3, "random_state": 1}, DEATH, {}),
    "forest_untuned": ("CompetingRisksForest", UNTUNED, f"{LIVER} | ward", {"weights": "stage"}),
    "forest_bootstrap": (
        "CompetingRisksForest",
        {"bootstrap": True, "criterion": "logrank", **UNTUNED},
        LIVER,
        {},
    ),
}


def data_of(name):
    return pst.datasets.load("cgd") if FITS[name][2] == INFECTIONS else example_data()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    record = folder / "predictions.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    # A file that is there was written by its release, and never changes.
    for name in [name for name in FITS if name not in expected]:
        kind, settings, formula, arguments = FITS[name]
        model = getattr(pst, kind)(**settings).fit_formula(formula, data_of(name), **arguments)
        save_as_ever(model, folder / f"{name}.pst", rows=name.endswith("recurrent"))
        found = predictions(model, data_of(name)[::70], [30, 200, 1000, 9999])
        expected[name] = {method: values.tolist() for method, values in found.items()}
    record.write_text(json.dumps(expected) + "\n")

"""Ordinary fits whose files each format has in its folder `ordinary`, with what was then predicted from them."""

import json
import sys
from pathlib import Path

import pysurvtree as pst
from tests.saved_examples import example_data, predictions

LIVER = "Surv(time, status) ~ age + sex + bili"
DEATH = LIVER.replace("status", "status == 2")
INFECTIONS = "Surv(tstart, tstop, status) ~ treat + age + cluster(id)"
FEW = {"n_resamples": 2, "max_depth": 2, "random_state": 1}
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
}


def data_of(name):
    return pst.datasets.load("cgd") if FITS[name][2] == INFECTIONS else example_data()


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    for name, (kind, settings, formula, arguments) in FITS.items():
        model = getattr(pst, kind)(**settings).fit_formula(formula, data_of(name), **arguments)
        model.save(folder / f"{name}.pst", rows=name.endswith("recurrent"))
        found = predictions(model, data_of(name)[::70], [30, 200, 1000, 9999])
        expected[name] = {method: values.tolist() for method, values in found.items()}
    (folder / "predictions.json").write_text(json.dumps(expected) + "\n")

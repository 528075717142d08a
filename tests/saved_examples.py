"""One small model of each kind, for the tests of saving. `python -m tests.saved_examples FOLDER` writes them."""

import json
import sys
from pathlib import Path

import numpy as np

import pysurvtree as pst
from pysurvtree.storage.models import to_bytes

SINGLE = "Surv(time, status == 2) ~ log(bili) + sex + ordered(edema) + factor(trt)"
COMPETING = SINGLE.replace(" == 2", "")
TIMES = [0, 1000, 2500.5, 9999]
EXAMPLES = {
    "ClusteredSurvivalTree": (
        {"n_resamples": 3, "random_state": 1},
        f"{SINGLE} + chol + strata(hepato) | ward",
    ),
    "CompetingRisksTree": (
        {"criterion": "gray", "cause": [1, 2], "selection": "none", "max_depth": 2},
        f"{COMPETING} + chol",
    ),
    "PrognosticGroups": (
        {"selection": "none", "max_leaves": 5, "cut_digits": 2, "cuts": {"age": [50, 60]}},
        f"{SINGLE} + age + adjust(albumin) + strata(hepato) | ward",
    ),
    "TreatmentTree": (
        {"cause": 2, "selection": "none", "max_depth": 1, "random_state": 1},
        "Surv(time, status) ~ treatment(trt) + age + chol + adjust(log(bili))",
    ),
    "CompetingRisksForest": (
        {"n_estimators": 4, "cause_weights": {1: 1, 2: 3}, "random_state": 1},
        f"{COMPETING} + chol | ward",
    ),
    "AdditiveCox": ({}, f"{COMPETING} + chol + factor(stage) | ward"),
    "CompetingRisksBlend": (
        {"n_estimators": 4, "n_folds": 2, "random_state": 1},
        f"{COMPETING} + chol | ward",
    ),
    "CoxModel": ({}, f"{SINGLE} + sex:age + strata(hepato) | ward"),
    "CauseSpecificCox": ({}, "Surv(time, status) ~ ns(age, 2) + scale(bili) + offset(edema) | ward"),
    "GammaFrailtyCox": ({}, f"{SINGLE} | ward"),
    "ExponentialFrailty": ({}, f"{SINGLE} + strata(hepato) | ward"),
    "FineGray": ({"cause": 2, "time_varying": {"log(bili)": np.log}}, COMPETING),
}


def example_data():
    data = pst.datasets.load("pbc")[:312]
    return data.assign(ward="ward-" + (data["id"] // 10).astype(str))


def fit_example(kind):
    settings, formula = EXAMPLES[kind]
    if kind == "PrognosticGroups":
        return (
            pst.ClusteredSurvivalTree(**settings).fit_formula(formula, example_data()).amalgamate(n_groups=3)
        )
    return getattr(pst, kind)(**settings).fit_formula(formula, example_data())


def save_as_ever(model, path, rows=False):
    """`save`, but a forest without rows is written too, as earlier versions did and as must still open."""
    if isinstance(model, pst.CompetingRisksForest | pst.CompetingRisksBlend) and not rows:
        path.write_bytes(to_bytes(model.model_, model.rows_, False))
    else:
        model.save(path, rows=rows)


def predictions(model, rows, times=TIMES):
    methods = [
        name
        for name in ("predict_survival", "predict_cif", "predict_cumulative_hazard")
        if hasattr(model, name)
    ]
    if type(model).__name__ == "CoxModel" and model.cause is not None:
        methods.remove("predict_survival")
    found = {name: getattr(model, name)(rows, times) for name in methods}
    found = found or {"predict_risk": model.predict_risk(rows, times)}
    has_no_score = getattr(model, "time_varying", None) or not hasattr(model, "predict")
    return found if has_no_score else found | {"predict": model.predict(rows)}


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    for kind in EXAMPLES:
        model = fit_example(kind)
        save_as_ever(model, folder / f"{kind}.pst")
        model.save(folder / f"{kind}-rows.pst", rows=True)
        expected[kind] = {
            name: values.tolist() for name, values in predictions(model, example_data()[::40]).items()
        }
    (folder / "predictions.json").write_text(json.dumps(expected) + "\n")

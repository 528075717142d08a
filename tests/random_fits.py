"""Seeded fits with random settings on awkward data, and everything that can be asked of a fit."""

import warnings

import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.display.predictions import prediction_table
from pysurvtree.r.export import describe
from pysurvtree.r.values import serialise
from pysurvtree.tree.amalgamation import with_groups
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from pysurvtree.tree.fitted import FittedTree
from tests.samples import awkward_data

TIMES = [0, 1, 3.5, 12, 99]


def _settings(kind, pick, has_entry, n_causes):
    ties = pick("efron", "breslow")
    selection = pick(
        {"selection": "none"},
        {"selection": "test_sample", "penalty": pick(2, "log_n")},
        {"selection": "cross_validation", "n_resamples": 1},
        {"n_resamples": 2, "optimism": pick("size", "alpha"), "penalty": pick(0, 4)},
    )
    growth = {"max_depth": pick(0, 2, 3, 3), "n_cuts": pick(None, 3), "max_features": pick(None, "sqrt", 0.7)}
    growth |= {"unknown_levels": pick("error", "missing"), "random_state": pick(0, 1, 2**40)}
    single = growth | selection | {"pruning": pick("split_complexity", "segal"), "min_clusters": 2}
    single |= {
        "max_leaves": pick(None, 4),
        "cut_digits": pick(None, 1),
        "cuts": pick(None, {"smooth": (0, 0.5)}),
    }
    if kind == "TreatmentTree":
        return single | {"ties": ties, "cause": 1, "control": pick(None, True), "max_depth": pick(0, 1)}
    if kind in ("ClusteredSurvivalTree", "PrognosticGroups"):
        criterion = pick("auto", *CLUSTERED_CRITERIA)
        options = {"ties": ties, "information": pick("reduced", "full"), "shortlist": pick(None, 2)}
        used = CLUSTERED_CRITERIA[criterion].options if criterion != "auto" else ("ties",)
        borrowing = {"min_at_risk": pick(0, 5)} if has_entry else {}
        return single | borrowing | {"criterion": criterion} | {name: options[name] for name in used}
    if kind == "CompetingRisksTree":
        gray = {"criterion": "gray", "cause": pick(1, [1], list(range(1, n_causes + 1))), "rho": pick(0, 1)}
        return single | pick({"cause": n_causes}, gray)
    if kind == "CompetingRisksForest":
        return growth | {
            "n_estimators": pick(1, 4),
            "criterion": "logrank" if has_entry else pick("modified_gray", "logrank"),
            "combine": pick("auto", "sum"),
            "cause_weights": pick(None, {1: 2}, list(range(1, n_causes + 1))),
            "time_weights": pick(None, None, np.log1p),
            "min_samples_leaf": pick("auto", 4),
            "bootstrap": pick(False, True),
            "max_samples": pick(None, 0.5, 1.0),
        }
    additive = (
        {"penalty": pick("auto", "auto", 3), "smooth": pick(True, False)}
        if "Add" in kind or "Blend" in kind
        else {}
    )
    if kind == "CompetingRisksBlend":
        return additive | {
            "n_estimators": pick(1, 4),
            "n_folds": pick(2, 3),
            "additive_weight": pick("auto", "auto", 0.25),
            "random_state": growth["random_state"],
        }
    return {
        "AdditiveCox": additive,
        "CoxModel": {"ties": ties, "cause": n_causes if n_causes > 1 else None, "robust": pick(None, True)},
        "GammaFrailtyCox": {
            "ties": ties,
            "theta": pick(None, 0, 0.5),
            "variance": pick("auto", "sparse", "exact"),
        },
        "CauseSpecificCox": {"ties": ties, "product_limit": n_causes == 2},
        "ExponentialFrailty": {},
        "FineGray": {
            "cause": 1,
            "time_varying": pick(None, {"smooth": np.sqrt}, {"smooth": [np.sqrt, np.square]}),
        },
    }[kind]


def random_fit(kind, seed):
    """The estimator and its data."""
    generator = np.random.default_rng([seed, *kind.encode()])

    def pick(*choices):
        return choices[generator.integers(len(choices))]

    is_regression, competes = (
        not kind.startswith(("Clus", "Comp", "Prog", "Treat", "Add")),
        kind.startswith(("Comp", "Fine", "Cox", "Cause", "Treat", "Add")),
    )
    n_causes = pick(1, 2, 3) if competes else 1
    has_entry = kind not in ("CompetingRisksTree", "FineGray") and pick(False, False, True)
    settings = _settings(kind, pick, has_entry, n_causes)
    data = awkward_data(seed, 180, n_causes).assign(
        id=lambda rows: "c" + (rows["id"] % pick(12, 60)).astype(str)
    )
    terms = ["smooth", pick("gappy", "log(shared + 1)"), pick("colour", "grade")]
    terms += pick([], ["smooth:whole"] if is_regression else ["site"])
    takes_strata = kind not in (
        "CompetingRisksForest",
        "FineGray",
        "AdditiveCox",
        "CompetingRisksBlend",
    ) and (kind != "CompetingRisksTree" or "criterion" in settings)
    terms += ["strata(stratum)"] * (takes_strata and pick(False, True))
    terms += ["cluster(id)"] * (not competes or has_entry or pick(False, True))
    if kind == "TreatmentTree":
        terms += ["treatment(whole == 2)", *pick([], ["adjust(smooth)"])]
    formula = f"Surv({'start, ' * has_entry}stop, status) ~ {' + '.join(terms)}"
    estimator = (pst.ClusteredSurvivalTree if kind == "PrognosticGroups" else getattr(pst, kind))(**settings)
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        estimator.fit_formula(formula, data, pick(None, None, "whole", "fraction"))
    return estimator.amalgamate() if kind == "PrognosticGroups" else estimator, data


def results(estimator, data, with_rows=True):
    """By name, each as something that `==` compares exactly. A refusal is a result too."""
    rows, cause = data[::9], estimator.model_.meant_cause(None) or 1
    model = estimator.model_
    as_saved = with_groups(model, estimator.rows_) if isinstance(model, FittedTree) else model
    asks = {
        "text": lambda: str(estimator),
        "notebook": estimator._repr_html_,
        "risk": lambda: estimator.predict_risk(rows, TIMES, cause),
        "own risk": lambda: estimator.predict_risk(rows, TIMES),
        "predict": lambda: getattr(estimator, "predict", len)(rows),
        "path": lambda: estimator.predict_path(rows, TIMES, subject=np.arange(len(rows))),
        "table": lambda: prediction_table(as_saved, rows, TIMES),
    }
    for name in (
        "coef_",
        "covariance_",
        "tests_",
        "nodes_",
        "pruning_path_",
        "chosen_",
        "tuning_",
        "horizon_",
        "terms_",
        "penalties_",
        "weights_",
    ):
        asks[name] = lambda name=name: getattr(estimator, name, None)
    for name in (
        "rules",
        "effects",
        "stability",
        "minimal_depth",
        "oob_scores",
        "held_out_scores",
        "baseline_hazard",
    ):
        asks[name] = getattr(estimator, name, list)
    if with_rows:
        asks["export"] = lambda: serialise(describe(estimator, False))
        asks["frailties"] = lambda: getattr(estimator, "frailties_", None)
        for name in ("amalgamate", "error_path", "oob_mortality"):
            asks[name] = getattr(estimator, name, list)
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        return {name: comparable(ask) for name, ask in asks.items()}


def comparable(ask):
    try:
        found = ask()
    except pst.InputError as error:
        return f"Refused: {error}"
    if isinstance(found, pd.DataFrame | pd.Series):
        return found.to_csv()
    return (found.shape, found.tobytes()) if isinstance(found, np.ndarray) else repr(found)

"""From the first saved format to the current one. The model then predicts as it did when it was saved."""

import numpy as np

from pysurvtree.storage.fields import Saved


def from_format_1(document: Saved) -> Saved:
    fit, settings, n_strata = document["fit"], document["settings"], max(document["counts"]["n_strata"], 1)
    # Format 1 did not record these. Its summaries say nothing of them, and its curves do not allow for them.
    document["counts"] |= {
        "has_sampling_weights": False,
        "has_recurrences": False,
        "predictors_change": False,
    }
    document["schema"]["fingerprint"] = None
    if formula := document["schema"]["formula"]:
        formula |= {"learnt": [], "adjusted": [], "treatment": None, "only_in_roles": []}
    if "growth" in fit:
        fit["growth"] |= {"by_cluster": settings.get("resample", "cluster") == "cluster", "reason": ""}
        if fit["rows"]:
            fit["rows"]["histories"] = None
    if "large_tree" in fit:
        fit |= {"criterion": settings["criterion"], "mean_curves": [], "seed": None, "test_fingerprint": None}
        fit["prognosis"]["min_at_risk"], fit["grouping"] = 0, None
        fit["is_indicator"] = [False] * len(fit["had_missing"])
        fit |= fit.pop("nodes")
        if document["counts"]["has_entry"]:
            settings["min_at_risk"] = 0
        for _, _, curve in fit["curves"]:
            curve |= {"n_clusters": np.inf, "borrows": False}
    elif "trees" in fit:
        fit["overall_hazard"] = None
        fit["out_of_bag"] |= {"concordance_horizon": None, "within_clusters": False}
    else:
        fit |= {
            "design": {
                "terms": [[coding | {"basis": None} for coding in term] for term in fit["design"]],
                "offsets": [],
            },
            "adjusted_errors": None,
            "rows": {"clusters": fit["clusters"]} if fit.get("clusters") else None,
            "follow_up": np.full(n_strata, np.inf),
        }
        if "score_by_time" in fit:
            fit["score"] = fit["score_by_time"].sum(axis=0)
        for test in fit.get("tests", ()):
            test.append(None)
        if baseline := fit.get("baseline"):
            fit["first_baseline"] = None
            baseline["centre"] = np.full(len(baseline["time"]), float(baseline["centre"]))
            # The last event is the latest time that is known to lie within follow-up.
            fit["follow_up"] = np.zeros(n_strata)
            np.maximum.at(fit["follow_up"], baseline["stratum"], baseline["time"])
    return document

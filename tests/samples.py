"""Data and small helpers that several test modules use."""

import numpy as np
import pandas as pd

import pysurvtree as pst
from validation.real_data import read_mgus2

mgus2 = read_mgus2
RETINOPATHY = "Surv(futime, status) ~ trt + age + risk + type + cluster(id)"
NO_LIMITS = {
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_events": 0,
    "min_expected_events": 0,
    "min_clusters": 1,
}


def awkward_data(seed, n_rows=120, n_causes=1):
    """Heavy ties, zero times, singleton clusters, and every kind of predictor with and without gaps."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(n_rows // 3, size=n_rows)
    data = pd.DataFrame(
        {
            "id": cluster,
            "smooth": rng.normal(size=n_rows).round(2),
            "shared": rng.integers(6, size=n_rows)[cluster].astype(float),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.integers(8, size=n_rows)),
            "colour": pd.Series(rng.choice(list("abcde"), n_rows)).mask(rng.random(n_rows) < 0.1),
            "grade": pd.Categorical.from_codes(
                rng.integers(4, size=n_rows), ["low", "mid", "high", "top"], True
            ),
            "site": pd.Series(rng.choice(list("ABCDEFGHIJKLMN"), n_rows)).mask(rng.random(n_rows) < 0.05),
            "stratum": rng.choice(["one", "two"], n_rows),
            "whole": rng.integers(1, 4, size=n_rows).astype(float),
            "fraction": rng.uniform(0.2, 2.5, size=n_rows),
        }
    )
    effect = 0.6 * data["smooth"] + data["colour"].isin(["b", "d"]) + data["gappy"].isna()
    hazard = np.exp(effect.to_numpy(float)) * rng.gamma(2, 0.5, n_rows)[cluster]
    data["time"] = np.minimum(np.floor(8 * rng.exponential(1 / hazard)), 25)
    data["status"] = (rng.random(n_rows) < 0.7) * rng.integers(1, n_causes + 1, size=n_rows)
    data["stop"] = data["time"] + 1
    data["start"] = np.floor(rng.random(n_rows) * data["stop"]) * (rng.random(n_rows) < 0.5)
    return data


def effective(weights, event, time, entry=None):
    """Fractional weights as statistics take them: Σ w² r² = Σ w r² over the martingale residuals r."""
    weights, event, time = np.asarray(weights), np.asarray(event, dtype=bool), np.asarray(time)
    at_risk = (time[:, None] >= time[event]) & (entry is None or np.asarray(entry)[:, None] < time[event])
    spread = (event - at_risk @ (weights[event] / (weights @ at_risk))) ** 2
    return weights * (weights @ spread) / (weights**2 @ spread) if (weights % 1).any() else weights


def root_statistic(formula, data, weights=None, estimator=None, **settings):
    """The statistic of the best single split, without size limits."""
    stump = (estimator or pst.ClusteredSurvivalTree)(selection="none", max_depth=1, **NO_LIMITS | settings)
    return stump.fit_formula(formula, data, weights).nodes_["statistic"][0]


def splits_with_rows(tree, data):
    """Each internal node with its rows and their sides, found from the published table alone."""
    nodes = tree.nodes_.set_index("node")
    rows = {1: data}
    for number, node in nodes[~nodes["is_leaf"]].iterrows():
        members = rows[number]
        values = members[node["feature"]]
        left = (
            values.isin(node["left_levels"])
            if node["left_levels"] is not None
            else values <= node["threshold"]
        )
        left = np.where(values.isna(), bool(node["missing_left"]), left)
        first, second = nodes.index[nodes["parent"].eq(number).fillna(False)]
        rows[first], rows[second] = members[left], members[~left]
        assert (len(rows[first]), len(rows[second])) == (nodes["n"][first], nodes["n"][second])
        yield node, members, left

"""The field `concordance` of a `coxph` object: the counts of pairs, their concordance and its standard error."""

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.metrics.pairs import Side, controls_of_each, ranks
from pysurvtree.nonparametric.risk_table import RiskTable

_NAMES = ["concordant", "discordant", "tied.x", "tied.y", "tied.xy", "concordance", "std"]


def concordance(table: RiskTable, weight: Floats, linear: Floats, cluster: Codes) -> pd.Series:
    """The error is the infinitesimal jackknife's, over clusters."""
    rank, cases = ranks(linear), np.flatnonzero(table.fails)
    won, compared = _pairs_of_each(table, weight, rank, None)
    # Each pair is counted at both its rows.
    n_pairs = weight @ compared / 2
    tied = weight @ _pairs_of_each(table, weight, rank, rank.astype(np.int32))[1] / 2
    concordant = weight @ won / 2 - tied / 2
    failing = pd.DataFrame({"weight": weight, "step": table.stop, "rank": rank}).iloc[cases]
    at_once, alike = (
        ((failing.groupby(by)["weight"].sum() ** 2).sum() - (weight[cases] ** 2).sum()) / 2
        for by in (["step"], ["step", "rank"])
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        share = (concordant + tied / 2) / n_pairs
        influence = np.bincount(cluster, weight * (won - share * compared)) / n_pairs
    counts = [concordant, n_pairs - concordant - tied, tied, at_once - alike, alike]
    return pd.Series([*counts, share, np.linalg.norm(influence)], _NAMES)


def _pairs_of_each(table: RiskTable, weight: Floats, rank: np.ndarray, group: Codes | None) -> Floats:
    """Two rows: the weight of each row's partners in concordant pairs, with ties as half, and of all its partners."""
    everyone, cases, last = np.arange(len(rank)), np.flatnonzero(table.fails), table.stop - table.fails
    controls = Side(
        np.tile(everyone, 2), -np.concatenate([last, table.first]), np.concatenate([weight, -weight])
    )
    failures = Side(cases, table.stop[cases], weight[cases])
    until_exit, until_entry = (
        controls_of_each(Side(everyone, end + 1, weight), failures, rank.max() - rank, group)
        for end in (last, table.first)
    )
    found = until_exit - until_entry
    found[:, cases] += controls_of_each(failures._replace(key=1 - failures.key), controls, rank, group)
    return found

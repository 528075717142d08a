import numpy as np
import pytest
from scipy import special, stats

import pysurvtree as pst
from pysurvtree.datasets import (
    simulate_clustered,
    simulate_clustered_times,
    simulate_competing,
    true_incidence,
)
from pysurvtree.datasets.competing import DESIGNS

N = 200_000


@pytest.mark.parametrize(
    ("model", "survival_at_one"),
    [
        ("A", 1 / (1 + 2)),
        ("B", stats.norm.expect(lambda w: np.exp(-2 * np.exp(w)), lb=-10, ub=10)),
        ("C", np.exp(-2)),
        ("D", np.exp(-2)),
        ("E", 1 / (1 + 0.1 * 2)),
    ],
)
def test_margins(model, survival_at_one):
    times = simulate_clustered_times(np.full((N, 2), np.log(2)), model, random_state=0)
    assert (times > 1).mean() == pytest.approx(survival_at_one, abs=0.005)


def test_dependence():
    def pair(model):
        return simulate_clustered_times(np.zeros((N, 2)), model, random_state=0).T

    assert stats.kendalltau(*pair("A")).statistic == pytest.approx(1 / 3, abs=0.01)
    assert np.corrcoef(pair("C"))[0, 1] == pytest.approx(0.65, abs=0.01)
    assert np.corrcoef(special.ndtri(np.exp(-pair("D"))))[0, 1] == pytest.approx(0.65, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "share"), [({}, 0.5), ({"censoring": None}, 1), ({"event_share": 0.1}, 0.1)]
)
def test_censoring(settings, share):
    assert simulate_clustered(n_clusters=20_000, random_state=0, **settings)[
        "status"
    ].mean() == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("design", DESIGNS)
def test_competing_designs_follow_their_true_incidence(design):
    data, times = simulate_competing(design, 100_000, 0, random_state=0), [10, 30, 60]
    truth = true_incidence(data, times, design)
    is_high = truth[:, 0, 0] > truth[:, 0, 0].mean()
    for rows in (is_high, ~is_high):
        observed = pst.cumulative_incidence(pst.Surv(data["time"][rows], data["status"][rows])).at(times)
        assert observed == pytest.approx(truth[rows].mean(axis=0), abs=0.012)

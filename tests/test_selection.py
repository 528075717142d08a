"""Variable selection against permuted copies."""

import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.forest.selection import _copy


def test_few_of_each_kind_of_noise_are_selected():
    generator, n = np.random.default_rng(0), 300
    cluster = np.arange(n) // 10
    noise = {
        "number": generator.normal(size=(n, 100)),
        "flag": generator.integers(2, size=(n, 100)),
        "shared": generator.normal(size=(30, 100))[cluster],
    }
    X = pd.concat([pd.DataFrame(values).add_prefix(name) for name, values in noise.items()], axis=1)
    X = X.assign(dose=generator.normal(size=n), treated=generator.integers(2, size=n))
    rate = np.exp(X["dose"] + 1.5 * X["treated"]) * generator.gamma(2, 0.5, 30)[cluster]
    y = pst.Surv(generator.exponential(1 / rate), np.ones(n))
    selected = pst.CompetingRisksForest(200, random_state=1).fit(X, y, cluster).select_variables()
    assert {"dose", "treated"} <= set(selected)
    # Under a level of 3%, the chance of 12 or more among 100 is about 0.3%, with the threshold's own error.
    assert max(sum(name.startswith(kind) for name in selected) for kind in noise) < 12
    assert len(selected) < 2 + 20


@pytest.mark.parametrize("n_clusters", [4, 45, 600])
def test_a_copy_keeps_the_values_and_their_likeness_within_clusters(n_clusters):
    generator = np.random.default_rng(0)
    cluster = np.unique(generator.integers(n_clusters, size=2400), return_inverse=True)[1]
    x = pd.Series(generator.normal(size=n_clusters)[cluster] + generator.normal(size=2400))
    copy = pd.Series(_copy(x.to_numpy(), cluster, False, generator))
    assert sorted(copy) == sorted(x)
    assert copy.groupby(cluster).transform("mean").var() == pytest.approx(
        x.groupby(cluster).transform("mean").var(), rel=0.2
    )
    assert (copy == x).mean() < 0.02

"""Kernels get uninitialised scratch arrays, so no result may depend on what those held."""

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA
from tests.samples import awkward_data

SHARED = {"n_jobs": 1, "random_state": 0}
TREE = {"n_resamples": 2, "max_depth": 2, "min_clusters": 2, **SHARED}
MODELS = [
    *(pst.ClusteredSurvivalTree(criterion, **TREE) for criterion in CLUSTERED_CRITERIA),
    pst.CompetingRisksTree(cause=1, **TREE),
    pst.CompetingRisksTree("gray", cause=1, **TREE),
    pst.CompetingRisksTree("gray", cause=[1, 2], **TREE),
    *(pst.CompetingRisksForest(5, n_cuts=n_cuts, bootstrap=True, **SHARED) for n_cuts in (3, 14, None)),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model.criterion}-{model.n_cuts}")
@pytest.mark.parametrize("predictors", ["smooth + gappy + colour", "grade + site"])
def test_results_do_not_depend_on_old_memory(model, predictors, monkeypatch):
    data, empty = awkward_data(1, 90, 1 + (not isinstance(model, pst.ClusteredSurvivalTree))), np.empty

    def results(byte):
        def filled(*arguments, **options):
            array = empty(*arguments, **options)
            if array.dtype.kind in "fiu":
                array.ravel("K").view(np.uint8)[:] = byte
            return array

        monkeypatch.setattr(np, "empty", filled)
        model.fit_formula(f"Surv(time, status) ~ {predictors} | id", data)
        is_forest = isinstance(model, pst.CompetingRisksForest)
        table = model.importance("permutation") if is_forest else model.pruning_path_
        return table.to_csv(), model.predict(data).tolist()

    # As doubles, the second is NaN and the third a large negative number.
    assert results(0) == results(0xFF) == results(0xC1)

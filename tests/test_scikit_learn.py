"""scikit-learn's own checks, with its numeric targets turned into survival outcomes."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import pysurvtree as pst


def as_outcome(y):
    if y is None:
        raise ValueError("requires y to be passed, but the target y is None")
    return pst.Surv(np.abs(np.asarray(y, dtype=float)), np.ones(len(np.asarray(y))))


class Adapted:
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_outcome(y), sample_weight=sample_weight)

    def score(self, X, y):
        return super().score(X, as_outcome(y))


class Forest(Adapted, pst.CompetingRisksForest):
    pass


class Additive(Adapted, pst.AdditiveCox):
    pass


class Blend(Adapted, pst.CompetingRisksBlend):
    pass


class SingleTree(Adapted, pst.ClusteredSurvivalTree):
    pass


NOT_APPLICABLE = {
    "check_array_api_input": "kernels run on NumPy arrays only",
    "check_sample_weight_equivalence_on_dense_data": "size limits and samples count rows, not weights",
    "check_estimators_empty_data_messages": "our messages have their own words",
    "check_complex_data": "our messages have their own words",
    "check_dtype_object": "a column of dicts raises our InputError, not a TypeError",
    "check_n_features_in_after_fitting": "our messages have their own words",
}


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Forest(5, min_samples_leaf=2),
        SingleTree(n_resamples=2),
        Additive(),
        Blend(5, n_folds=2, min_samples_leaf=2),
    ],
    ids=repr,
)
def test_estimator_checks(estimator):
    checks = [
        pair for pair in estimator_checks_generator(estimator) if pair[1].func.__name__ not in NOT_APPLICABLE
    ]
    assert len(checks) > 25
    for instance, check in checks:
        check(instance)


def test_scorers_take_weights_and_rs_codes_for_one_event():
    data = pst.datasets.load("retinopathy")
    X, y, weights = data[["trt", "risk"]], pst.Surv(data["futime"], data["status"] + 1), 1 + data["age"] % 3
    model, copies = pst.CoxModel().fit(X, y), np.repeat(np.arange(len(data)), weights)
    for scorer in (
        pst.metrics.brier_scorer([20, 40]),
        pst.metrics.auc_scorer(30),
        pst.metrics.concordance_scorer(),
    ):
        weighted = scorer(model, X, y, sample_weight=weights)
        assert weighted == pytest.approx(scorer(model, X.iloc[copies], y[copies]))
        assert weighted != pytest.approx(scorer(model, X, y))

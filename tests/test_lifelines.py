import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pysurvtree as pst
from tests.samples import RETINOPATHY, mgus2

lifelines = pytest.importorskip("lifelines")


def test_curves_equal_lifelines_own_and_draw_with_their_table(retinopathy):
    y = pst.Surv(retinopathy["futime"], retinopathy["status"])
    fitters = pst.kaplan_meier(y, retinopathy["type"], conf_type="log-log").to_lifelines()
    for group, rows in retinopathy.groupby("type", observed=True):
        ours, own = fitters[group], lifelines.KaplanMeierFitter().fit(rows["futime"], rows["status"])
        for name in ("survival_function_", "confidence_interval_", "event_table", "median_survival_time_"):
            assert_allclose(getattr(ours, name), getattr(own, name))
        ax = ours.plot_survival_function(show_censors=True)
    lifelines.plotting.add_at_risk_counts(*fitters.values(), ax=ax)
    assert "228" in ax.figure.axes[-1].get_xticklabels()[0].get_text()


def test_leaves_and_incidence_carry_our_values(retinopathy):
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)
    fitters = tree.to_lifelines()
    assert_allclose(
        [fitters[leaf].predict(30) for leaf in tree.apply(retinopathy)],
        tree.predict_survival(retinopathy, 30)[:, 0],
    )
    data = mgus2()
    incidence = pst.cumulative_incidence(pst.Surv(data["time"], data["status"]))
    fitter = incidence.to_lifelines(2)
    lifelines.plotting.add_at_risk_counts(fitter, ax=fitter.plot_cumulative_density())
    assert fitter.predict(100) == incidence.at(100)[1, 0]
    assert fitter.event_table["at_risk"][100] == np.sum(data["time"] >= 100)


def test_lifelines_own_tests_and_tables_see_our_rows(retinopathy):
    y = pst.Surv(retinopathy["futime"], retinopathy["status"])
    ours = pst.kaplan_meier(y, retinopathy["trt"]).to_lifelines().values()
    own = [
        lifelines.KaplanMeierFitter().fit(rows["futime"], rows["status"])
        for _, rows in retinopathy.groupby("trt")
    ]
    test = lifelines.statistics.survival_difference_at_fixed_point_in_time_test
    assert test(24, *ours).p_value == pytest.approx(test(24, *own).p_value)
    assert "197 total observations" in repr(next(iter(ours)))
    entry, exit = retinopathy["age"], retinopathy["age"] + retinopathy["futime"].round() + 0.5
    delayed = pst.kaplan_meier(pst.Surv(exit, retinopathy["status"], entry=entry)).to_lifelines()
    assert_allclose(
        delayed.event_table,
        lifelines.KaplanMeierFitter().fit(exit, retinopathy["status"], entry=entry).event_table,
    )


@pytest.mark.parametrize(
    ("time", "status", "median"),
    [([1, 2, 3, 4], [1, 1, 1, 1], 2.5), ([0, 0, 2], [1, 1, 0], 0), ([1, 2, 3], [1, 0, 0], np.inf)],
)
def test_the_median_is_rs(time, status, median):
    assert pst.kaplan_meier(pst.Surv(time, status)).to_lifelines().median_survival_time_ == median


def test_the_smoothed_hazard_has_limits_from_our_variance():
    time, status = np.arange(1.0, 41), np.arange(40) % 3 > 0
    ours = pst.nelson_aalen(pst.Surv(time, status)).to_lifelines()
    own = lifelines.NelsonAalenFitter().fit(time, status)
    assert_allclose(
        ours.smoothed_hazard_confidence_intervals_(5), own.smoothed_hazard_confidence_intervals_(5)
    )


def test_incidence_is_drawn_with_its_limits():
    data = mgus2()
    incidence = pst.cumulative_incidence(pst.Surv(data["time"], data["status"]))
    fitter, ax = incidence.to_lifelines(2), plt.gca()
    fitter.plot_cumulative_density(ax=ax)
    assert len(ax.collections) == 1
    assert fitter.variance_[100] == incidence.variance_at(100)[1, 0]

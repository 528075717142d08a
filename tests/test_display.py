from itertools import combinations

import numpy as np
import pytest

import pysurvtree as pst
from tests.samples import RETINOPATHY

LONG_NAME = "Probing depth at the deepest site in $ per $\\frac{mm"


def test_text_tree(retinopathy):
    text = str(pst.ClusteredSurvivalTree(selection="none", max_depth=1).fit_formula(RETINOPATHY, retinopathy))
    assert "394 rows in 197 clusters, 155 events\nStatus: 0 = censored, 1 = event" in text
    assert (
        "split statistic 26.34\n|-- [2] trt = 0: 197 rows, 101 events, O/E 1.41 *" in text
    )  # survdiff: 101 / 71.8


@pytest.mark.parametrize("depth", [0, 1, 5])
def test_tree_labels_stay_inside_the_figure_and_apart(retinopathy, depth):
    X = retinopathy[["trt", "age", "risk", "laser"]].rename(columns={"age": LONG_NAME})
    y = pst.Surv(retinopathy["futime"], retinopathy["status"])
    tree = pst.ClusteredSurvivalTree(selection="none", max_depth=depth).fit(
        X, y, retinopathy["id"], retinopathy["eye"]
    )
    figure = tree.plot("curves")
    figure.draw_without_rendering()
    assert [len(ax.lines) for ax in figure.axes[1:]] == [2] * tree.n_leaves_
    boxes = [
        text.get_window_extent() for text in (*figure.axes[0].texts, *(ax.title for ax in figure.axes[1:]))
    ]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_plots_show_the_fitted_numbers(retinopathy):
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, retinopathy)
    np.testing.assert_array_equal(tree.plot_selection().lines[1].get_ydata(), tree.pruning_path_["score"])
    importance = tree.importance(n_trees=5)
    assert [bar.get_width() for bar in pst.plot_importance(importance).patches] == importance.tolist()
    groups = tree.amalgamate()
    curves = pst.kaplan_meier(
        pst.Surv(retinopathy["futime"], retinopathy["status"]), groups.predict(retinopathy)
    )
    for ax in (groups.plot().axes[0], curves.plot()):
        np.testing.assert_allclose([line.get_ydata()[-1] for line in ax.lines], curves.at(1000)[:, 0])

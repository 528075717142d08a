"""The reports on an additive Cox model and on a blend."""

from functools import partial
from typing import Any

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.assessment import of_fits
from pysurvtree.blend.estimator import CompetingRisksBlend
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.data.dataset import Dataset
from pysurvtree.display.additive_plot import plot_effects
from pysurvtree.display.blend_text import additive_method
from pysurvtree.display.findings import Findings, of_any_fit, with_importance
from pysurvtree.display.forest_report import validated
from pysurvtree.display.pages import as_plain
from pysurvtree.estimator import door


def additive_findings(model: FittedAdditive, data: Dataset) -> Findings:
    values = of_any_fit(model, additive_method(model), door.text(model, None), data) | {"terms": model.table}
    return Findings("additive", as_plain(values), {"effects": partial(plot_effects, model, None, None)})


def blend_findings(model: FittedBlend, blend: CompetingRisksBlend, times: Any) -> Findings:
    held = model.rows_from(blend.rows_)
    validation, drawings = validated(partial(of_fits.of_forest, held, times, "blend"), times is not None)
    method = f"a forest and an additive Cox model with {additive_method(model.solved)}"
    values = of_any_fit(model, method, str(blend), held.training.data) | {
        **validation,
        "weights": blend.weights_,
        "horizon": held.summary.horizon,
        "concordance_horizon": held.summary.concordance_horizon,
        "within_clusters": held.summary.within_clusters,
        "scores": blend.held_out_scores(),
        "terms": model.solved.table,
    }
    drawings |= {"curves": blend.plot, "effects": partial(plot_effects, model.solved, None, None)}
    return with_importance("blend", values, drawings, blend.importance)

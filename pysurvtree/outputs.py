"""The far side of `estimator.door`: each output's adapters, by the type of what they take."""

from pysurvtree.display import for_lifelines, notebook, text
from pysurvtree.estimator.door import Adapters
from pysurvtree.storage import models


def adapters(output: str) -> Adapters:
    if output in ("plot", "report"):
        # Only these need matplotlib, which is slow to load.
        from pysurvtree.display import plots, reports

        return {"plot": plots.ADAPTERS, "report": reports.ADAPTERS}[output]
    return {
        "text": text.ADAPTERS,
        "lifelines fitter": for_lifelines.ADAPTERS,
        "notebook view": notebook.ADAPTERS,
        "saved file": models.ADAPTERS,
    }[output]

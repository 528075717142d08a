"""R's `predict`, for the results of the R-named functions."""

from typing import Any

from pysurvtree.errors import InputError
from pysurvtree.r.named.cmprsk import predict_crr
from pysurvtree.r.named.forests import CLASS, predict_rfsrc
from pysurvtree.r.named.mst import Party


def predict(object: Any, *arguments: Any, **options: Any) -> Any:
    """For `rfsrc`, `newdata` and `na_action`; for `crr`, `cov1` and `cov2`; for `getTree`, `newdata`."""
    if isinstance(object, Party):
        return object.predict(*arguments, **options)
    classes = getattr(object, "classes", ())
    if "crr" in classes:
        return predict_crr(object, *arguments, **options)
    if CLASS in classes and object.model is not None:
        return predict_rfsrc(object, *arguments, **options)
    raise InputError("predict takes the result of rfsrc, crr or getTree.")

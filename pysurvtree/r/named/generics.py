"""R's `predict`, for the results of the R-named functions."""

from typing import Any

from pysurvtree.errors import InputError
from pysurvtree.r.named.cmprsk import predict_crr
from pysurvtree.r.named.forests.predictions import predict_rfsrc
from pysurvtree.r.named.mst import Party


def predict(object: Any, *arguments: Any, **options: Any) -> Any:
    """Predict from the result of `rfsrc`, `crr` or `getTree`, as R's generic `predict` does.

    Parameters
    ----------
    object : Result or Party
        The result of `rfsrc`, `crr` or `getTree`.
    *arguments : tuple
        Options by position, in this order: `newdata`, `na_action` and `times` for a forest, `cov1` and `cov2`
        for a Fine-Gray model, and `newdata` for a tree.
    **options : dict, optional
        For the result of `rfsrc`, with their defaults:

        - `newdata=None`: a data frame of the rows to predict for. Without it they are the rows of the fit,
          and without any option the fit itself is returned.
        - `na_action="na.omit"`: rows with a missing predictor or outcome are left out, with a warning. With
          "na.impute" they stay, and with "na.random" a missing predictor is drawn from the fit's values.
        - `times=None`: the exact times to predict for, in place of the fit's `time.interest`.
        - `get_tree=None`: the numbers, from 1, of the trees to use. By default all are used.
        - `outcome="train"`: with "test", the leaves' curves are estimated anew from samples of `newdata`.
        - `importance`, `block_size`, `perf_type`, `seed`, and the optional outputs such as `proximity`, are as for
          `rfsrc`, but apply to these rows.

        For the result of `crr`:

        - `cov1=None` and `cov2=None`: the values of the predictors, with the columns of the fit and a row for
          each curve. Give each one that the fit had.

        For the result of `getTree`:

        - `newdata`: a data frame of the rows to predict for.

    Returns
    -------
    Result or ndarray
        The form depends on `object`:

        - For a forest, it is a `Result`. With one kind of event, `survival` and `chf` are rows × times, and
          `predicted` has a value for each row. With competing risks, `cif` and `chf` are rows × times ×
          causes, and `predicted` is rows × causes. The times are in `time.interest`. If `newdata` has the
          outcome and `times` is not given, the last row of `err.rate` is the error on these rows.
        - For a Fine-Gray model, it is an array with a row for each distinct time of a failure of the cause.
          The first column holds the times, and each of the others the cumulative incidence of one row of
          predictors.
        - For a tree, it is an array with the number of each row's node.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.crr(pbc["time"], pbc["status"], pbc[["age", "bili"]], failcode=2)
    >>> pst.r.predict(fit, [50, 1])[-1].round(3).tolist()  # the last time, and the incidence by then
    [4191.0, 0.514]
    """
    if isinstance(object, Party):
        return object.predict(*arguments, **options)
    classes = getattr(object, "classes", ())
    if "crr" in classes:
        return predict_crr(object, *arguments, **options)
    if "rfsrc" in classes and "forest" in object:
        return predict_rfsrc(object, *arguments, **options) if arguments or options else object
    raise InputError("predict takes the result of rfsrc, crr or getTree.")

"""randomForestSRC's `rfsrc` for survival and competing risks."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.errors import InputError
from pysurvtree.forest.neighbours import with_values
from pysurvtree.r.forest_object import DEFAULT_N_TIMES
from pysurvtree.r.named.conventions import Result, outcome_frame, refuse_others
from pysurvtree.r.named.forests import fields
from pysurvtree.r.named.forests.growing import (
    GROWING,
    HARMLESS,
    Study,
    grow,
    take_growing,
    take_ignored,
)
from pysurvtree.r.named.forests.imputation import imputed_by_outcome
from pysurvtree.r.named.forests.leaves import OUTPUTS, Placed, take_outputs
from pysurvtree.r.named.forests.scoring import Grown, Scorer, importance_method
from pysurvtree.r.objects import call_of

_N_QUANTILES = 20


def rfsrc(
    formula: str,
    data: pd.DataFrame,
    ntree: int = 500,
    mtry: int | None = None,
    *,
    importance: Any = False,
    block_size: int | None = None,
    ntime: Any = DEFAULT_N_TIMES,
    na_action: str = "na.omit",
    nimpute: int = 1,
    use_uno: Any = True,
    perf_type: str | None = None,
    **others: Any,
) -> Result:
    """Grow a random survival forest, or one for competing risks, with the arguments of `randomForestSRC::rfsrc`.

    The forest is a `CompetingRisksForest` with randomForestSRC's defaults. Its random numbers differ from the
    original's. Its error rate and importance are the original's measures, and not those of the estimator.
    [Migration from R](../migration.md#from-randomforestsrc) lists all the differences.

    Parameters
    ----------
    formula : str
        A formula such as `"Surv(time, status) ~ ."`. If it has `cluster(id)`, whole clusters are sampled.
    data : pandas.DataFrame
        The columns that the formula names.
    ntree : int, default 500
        The number of trees.
    mtry : int, optional
        The number of predictors that are drawn at random and tried at each node. By default it is the square
        root of their number, rounded up.
    importance : bool or str, default False
        Whether to compute the predictors' importance, and by which method of `vimp`: "anti", "permute" or
        "random". True means "anti", and "none" means False.
    block_size : int, optional
        The error rate is computed after every so many trees, and after the last. By default that is every 10
        trees with `importance`, and otherwise only after the last. Importance is averaged over blocks of this size.
    ntime : int or array-like of shape (n_times,), default 150
        The times at which curves are reported. A number takes at most that many event times, evenly spaced by
        rank, and 0 or None takes all. Several times are each replaced by the last event time up to it. The
        trees are always grown on the exact times.
    na_action : {"na.omit", "na.impute"}, default "na.omit"
        With "na.omit", rows with a missing value are left out, with a warning. With "na.impute", rows with
        missing predictors stay, and each split learns where to send them.
    nimpute : int, default 1
        With "na.impute", the number of forests. Each after the first is grown on the values that the one before
        imputed, which makes its out-of-bag error too good.
    use_uno : bool or "shifted", default True
        Whether the concordance has Uno's censoring weights, or is Harrell's. "shifted" gives the rows the
        [misplaced weights](../migration.md#the-error-rate) of randomForestSRC 3.6, to reproduce its figures.
    perf_type : {None, "default", "none"}, optional
        "none" leaves out the error rate.
    **others : dict, optional
        These further arguments are accepted, and are shown with their defaults:

        - `nodesize=15`: a node needs twice this many rows to be split.
        - `nodedepth=None`: the largest depth of a tree, or no limit.
        - `splitrule="logrankCR"`: the modified Gray statistic, which compares cumulative incidences, or
          "logrank", which compares cause-specific hazards. "random" draws the predictor and its cut point.
        - `nsplit=10`: the number of random cut points that are tried for a predictor, or 0 for all.
        - `bootstrap="by.root"`: each tree gets a random sample. With "none" it gets all rows, and with
          "by.user" those in `samp`.
        - `samptype="swor"`: samples are drawn without replacement, or with it for "swr".
        - `samp=None`: an array of rows × trees, which says how often each row is in each tree's sample.
        - `sampsize=None`: the size of a sample, or a function that computes it from the number of rows. By
          default it is 63.2% of the rows without replacement, and their full number with it. With clusters,
          it counts clusters.
        - `case_wt=None`: each row's relative chance of being drawn into a sample. The leaves' curves are not
          weighted back, so they describe the rows that were drawn.
        - `xvar_wt=None`: each predictor's relative chance of being tried at a node.
        - `cause=None`: the cause that the splits are chosen for, counted from 1 in the order of their codes, or
          a list with a weight for each cause. By default all count equally.
        - `seed=None`: the seed of the random numbers, whose sign is ignored.
        - `n_jobs=-1`: the number of threads, where -1 means one for each core.

        `membership` and `case_depth` may be True. `proximity`, `distance` and `forest_wt` may be True, "inbag",
        "oob" or "all", and `var_used` and `split_depth` may be "all.trees" or "by.tree". Each adds the original's
        field of that name.

        `forest`, `save_memory`, `do_trace`, `verbose`, `terminal_qualts` and `terminal_quants` are ignored, and so
        are `statistics`, `tree_err` and `ensemble`, which the original has dropped. Any other argument is an error.

    Returns
    -------
    Result
        A list with these fields, whose attribute `model` is the fitted `CompetingRisksForest`:

        - `time.interest`, the times at which the curves are given.
        - With one kind of event, `survival` and the cumulative hazard `chf`, as rows × times. `predicted` is
          each row's sum of `chf` over the times.
        - With competing risks, the cumulative incidence `cif` and the cause-specific cumulative hazard `chf`,
          as rows × times × causes. `predicted` is the integral of `cif` over the times, as rows × causes.
        - The same predictions from out-of-bag trees only, under names that end in `.oob`, if any row is out
          of bag.
        - `err.rate`, the out-of-bag error by the number of trees, with a column for each cause if there are
          several. It is NaN where it was not computed.
        - `importance`, if it was asked for: a series by predictor, or a data frame of predictors × causes.
        - `imputed.indv` and `imputed.data`, if predictors are missing: those rows' numbers from 1, and the rows
          with the values of `CompetingRisksForest.impute`.
        - `xvar` and `yvar`, data frames of the predictors and the outcome, with their names in `xvar.names`
          and `yvar.names`.
        - `n` and `ndead`, the numbers of rows and of events, and `leaf.count`, the number of leaves of each
          tree.
        - `family`, `ntree`, `mtry`, `nodesize`, `splitrule`, `nsplit`, `sampling` and `call`, which say what
          was grown, and the original's lists `event.info` and `forest`.

    References
    ----------
    Ishwaran, Gerds, Kogalur, Moore, Gange and Lau (2014). Random survival forests for competing risks.
    *Biostatistics* 15.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> fit.cif_oob.shape  # rows x times x causes
    (418, 150, 2)
    >>> fit.err_rate[-1].round(2)
    array([0.41, 0.23])
    """
    growing: dict[str, Any] = take_growing(others) | {"ntree": ntree, "mtry": mtry}
    asked = take_outputs(others)
    take_ignored(others, "time_interest", "ntime")
    refuse_others("rfsrc", others, [*GROWING, *OUTPUTS, *rfsrc.__annotations__], HARMLESS)
    method, study = importance_method(importance), Study.read(formula, data, na_action)
    is_scored = fields.is_scored(perf_type, method)
    schema, given = study.data.schema, study.data.values
    xvar, yvar = study.formula.predictors(study.frame), outcome_frame(study.formula, study.frame)
    forest = grow(study, **growing)
    for _ in range((settings.whole_number("nimpute", nimpute, 1) - 1) * np.isnan(given).any()):
        study = study.with_values(imputed_by_outcome(forest, given, study.data.values))
        forest = grow(study, **growing)
    xvar = with_values(xvar, schema.encoding.predictors, given, study.data.values)
    grown, model = Grown.new(forest, ntime, use_uno), forest.model_
    found = fields.own_curve_fields(grown) | fields.own_imputed_fields(grown, xvar, yvar)
    if is_scored and fields.has_out_of_bag(grown.bag):
        found |= fields.error_fields(Scorer(grown), method, block_size, None)
    elif method:
        raise InputError("No row is ever out of bag, so there is no importance. Use predict with other rows.")
    found |= Placed(grown).fields(asked) if asked else {}
    rows = {"yvar": yvar, "xvar": xvar, "event.info": fields.event_info(study.data.rows.y, grown.grid)}
    splitrule = growing.get("splitrule") or "logrankCR"
    shared = {
        **fields.description(grown),
        **rows,
        "n": len(xvar),
        "yvar.names": list(yvar.columns),
        "nodesize": model.growth.limits.min_samples_split // 2,
        "nodedepth": -1 if forest.max_depth is None else forest.max_depth,
        "splitrule": splitrule.removesuffix("CR") if len(model.causes) == 1 else splitrule,
        "block.size": found.get("block.size", ntree),
    }
    n_features = len(schema.encoding.predictors)
    own = {
        "nimpute": nimpute,
        "mtry": model.growth.limits.max_features,
        "nsplit": model.chosen["n_cuts"] or 0,
        "xvar.wt": np.array(forest.feature_weights or np.ones(n_features), float),
        "split.wt": np.ones(n_features),
        "cause.wt": model.cause_weights,
        "sampling": str(model.sampler),
        "sample.share": len(model.sample(0, grown.bag.data)) / len(xvar),
        "ensemble": "all",
        "ndead": model.counts.n_events,
    }
    recipe = {
        "forest": True,
        "leafCount": shared["leaf.count"],
        "totalNodeCount": int(np.sum(2 * shared["leaf.count"] - 1)),
        "bootstrap": growing.get("bootstrap", "by.root"),
        "samptype": growing.get("samptype", "swor"),
        "samp": growing.get("samp"),
        "case.wt": np.ones(len(xvar))
        if growing.get("case_wt") is None
        else study.case_weights(growing["case_wt"]),
        "na.action": na_action,
        "perf.type": perf_type or "default",
        "importance": method or "none",
        "use.uno": use_uno,
        "uno.weights": grown.weights and grown.weights.field(study.data.rows.y.time),
    }
    result = {"call": call_of(model), **shared, **own, **found}
    result["forest"] = Result(shared | recipe, *fields.classes(schema, "forest"))
    return Result(result, *fields.classes(schema, "grow"), model=forest)


def typical_values(data: Dataset) -> dict[str, Floats]:
    """What an anonymous forest keeps to fill in missing predictors: their means or modes, and some quantiles."""
    values = data.values
    centres = [
        np.mean(x) if predictor.levels is None else np.bincount(x.astype(int)).argmax()
        for predictor, x in zip(data.schema.encoding.predictors, values.T, strict=True)
    ]
    shares = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
    return {
        "centres": np.array(centres, float),
        "quantiles": np.quantile(values, shares, axis=0, method="inverted_cdf"),
    }

"""MST's `MST` and `getTree`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.columns import as_column
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.fingerprint import Fingerprint
from pysurvtree.data.formula.evaluate import evaluate_on_new_rows
from pysurvtree.data.formula.model import Formula
from pysurvtree.data.predictors import Encoding, Predictor, column_named
from pysurvtree.data.resampling import all_rows
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding, settings_of
from pysurvtree.nonparametric.effective_clusters import effective_clusters
from pysurvtree.r.named.conventions import (
    Result,
    as_seed,
    is_complete,
    n_undecided,
    outcome_frame,
    refuse_others,
    subset_rows,
    warn_of_omitted,
)
from pysurvtree.r.parties import party, party_order
from pysurvtree.regression.cox import CoxModel
from pysurvtree.tree.clustered import ClusteredSurvivalTree, FittedClusteredTree
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitting import fit_tree
from pysurvtree.tree.pruning import PruningPath, pruning_path
from pysurvtree.tree.selection import Candidates, Selection

_METHODS: dict[str, dict[str, Any]] = {
    "marginal": {"criterion": "robust_logrank"},
    "gamma.frailty": {"criterion": "gamma_frailty"},
    "exp.frailty": {"criterion": "exp_frailty", "information": "full"},
    "stratified": {"criterion": "stratified_logrank"},
    "independence": {"criterion": "logrank"},
}
_LAST_ALPHA = 9999.0
_HARMLESS = ("plot_Ga", "horizontal", "details")


@dataclass(frozen=True, repr=False)
class Party:
    """One of the trees of `MST`, as `getTree` returns it. Exported to R, it is a `constparty` of partykit.

    Attributes
    ----------
    tree : ClusteredSurvivalTree
        The fitted estimator, which can print, plot and predict curves.
    is_sorted : bool
        Whether R's numbering puts the child with the lower risk first, as `sortTrees` asks. The nodes of
        `tree` keep their own numbers, which can then differ.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> formula = "Surv(futime, status) ~ trt + risk | id"
    >>> fit = pst.r.MST(formula, eyes[:260], test=eyes[260:])
    >>> pst.r.getTree(fit, "4").predict(eyes[:4])
    array([2, 4, 2, 4])
    """

    tree: ClusteredSurvivalTree
    is_sorted: bool

    def predict(self, newdata: pd.DataFrame) -> Integers:
        """Find the leaf of each row, as partykit's `predict(tree, newdata, type = "node")` does.

        Parameters
        ----------
        newdata : pandas.DataFrame
            The rows, with the columns of the formula's predictors.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's node, as R numbers them: depth first, from 1 at the root.
        """
        return np.argsort(party_order(self.tree.model_, self.is_sorted))[self.tree.apply(newdata) - 1] + 1

    def described(self) -> Any:
        return party(self.tree.model_, self.tree.rows_, True, self.is_sorted, as_in_mst=True)

    def __repr__(self) -> str:
        return str(self.tree)


def _ranked(predictor: Predictor, codes: Floats, data: Dataset) -> Predictor:
    """A factor in the order of its levels' Cox coefficients. Levels without events come first."""
    assert predictor.levels is not None
    levels = np.array(predictor.levels, dtype=object)
    with_events = np.unique(codes[data.rows.y.event & ~np.isnan(codes)]).astype(int)
    coefficients, rows = np.full(len(levels), -np.inf), np.isin(codes, with_events)
    indicators = (codes[rows, None] == with_events[1:]).astype(float)
    coefficients[with_events] = np.append(
        0.0, CoxModel().fit(indicators, data.rows.y[rows]).coef_ if indicators.size else []
    )
    return Predictor(predictor.name, tuple(levels[np.argsort(coefficients, kind="stable")]), True)


def complete_rows(
    formula: str, data: pd.DataFrame, weights: Any, subset: Any = None
) -> tuple[pd.DataFrame, Any]:
    """The chosen rows that lack no value, with the values of any weights."""
    parsed, rows = Formula.read(formula, data, weights), subset_rows(subset, len(data))
    weights = column_named(data, weights) if isinstance(weights, str) else weights
    values = None if weights is None else as_column(weights, "weights", len(data)).to_numpy()
    parts = [parsed.predictors(data), outcome_frame(parsed, data), pd.DataFrame(values, data.index)]
    parts += [evaluate_on_new_rows(parsed.cluster, data).to_frame()] if parsed.cluster else []
    complete = np.all([*map(is_complete, parts)], axis=0)[rows]
    warn_of_omitted(np.append(complete, np.zeros(n_undecided(subset), bool)))
    return data.iloc[rows[complete]], None if values is None else values[rows[complete]]


def _as_mst_sees_it(formula: str, data: pd.DataFrame, weights: Any) -> Dataset:
    """All factors are ranked anew. The predictors are reversed, since of equal splits MST takes the last."""
    given = Dataset.from_formula(formula, data, weights, as_in_r=True)
    schema, parsed = given.schema, given.schema.formula
    assert parsed is not None
    predictors = [
        _ranked(predictor, codes, given) if len(predictor.levels or ()) > 2 else predictor
        for predictor, codes in zip(schema.encoding.predictors, given.values.T, strict=True)
    ]
    schema = replace(
        schema,
        formula=replace(parsed, terms=parsed.terms[::-1]),
        encoding=Encoding(tuple(predictors[::-1]), True),
    )
    schema = replace(schema, fingerprint=Fingerprint.of(schema.columns_read(data, given.rows, {})))
    return Dataset(schema, given.rows, schema.values(data))


def _require_enough_clusters(learning: Dataset) -> None:
    rows = learning.with_positive_weight().rows
    if rows.is_clustered and (n_clusters := effective_clusters(rows)) <= 4:
        raise InputError(
            f"With {n_clusters:.3g} effective clusters, the marginal method can find no split: a robust score "
            "statistic cannot exceed the number of clusters. Choose method='stratified' or 'exp.frailty'."
        )


def _judged_by_test(model: FittedTree, test: Dataset) -> Candidates:
    """A node stays a leaf if its split cannot be scored on the test rows, or leaves a side no test event."""
    large, judge = model.candidates.path.tree, model.grower(Training.prepare(test, model.within_clusters))
    statistics = judge.rescore(large, all_rows(len(test)))
    events = large.branch_sums(np.bincount(large.apply(test.values), test.rows.y.event, len(large)))
    kept = large.is_split & (statistics > 0) & (np.roll(events, -1) > 0) & (events[large.nodes.right] > 0)
    for node in range(1, len(large)):
        kept[node] &= kept[large.parent[node]]
    path = pruning_path(large.keeping(kept), "split_complexity")
    validated = path.totals(judge.rescore(path.tree, all_rows(len(test))))
    description = f"a test sample of {len(test):,} rows"
    return replace(
        model.candidates,
        path=path,
        validated=validated,
        splits_charged=path.n_splits.astype(float),
        description=description,
    )


def _next_cuts(path: PruningPath) -> list[str | None]:
    """The root is "1", and each step down adds 1 for left or 2 for right."""
    nodes = [int(np.argmax(path.lasts_until == step)) for step in range(1, len(path.alpha))]
    return [
        *("1" + "".join("1" if left else "2" for _, left in path.tree.path_to(node)) for node in nodes),
        None,
    ]


def _pruning_info(candidates: Candidates, scores: dict[str, Floats], has_test: bool) -> pd.DataFrame:
    path = candidates.path
    if not has_test:
        return pd.DataFrame({"tmnl.size": path.n_splits + 1, "Ga": candidates.validated, **scores})
    columns = {
        "subtree": np.arange(1, len(path.alpha) + 1),
        "node.rm": _next_cuts(path),
        "size.tree": 2 * path.n_splits + 1,
        "size.tmnl": path.n_splits + 1,
        "alpha": np.append(path.alpha[1:], _LAST_ALPHA),
        "G": candidates.validated,
    }
    return pd.DataFrame(columns | scores)


def MST(
    formula: str,
    data: pd.DataFrame,
    test: pd.DataFrame | None = None,
    weights_data: Any = None,
    weights_test: Any = None,
    subset: Any = None,
    method: str = "marginal",
    minsplit: int = 20,
    minevents: int = 3,
    minbucket: int | None = None,
    maxdepth: int = 10,
    mtry: int | None = None,
    distinct: bool = True,
    nCutPoints: int = 50,
    selection_method: str = "test.sample",
    B: int = 30,
    sortTrees: bool = True,
    seed: int | None = None,
    **others: Any,
) -> Result:
    """Grow a multivariate survival tree, and find its best subtree for the penalties 2, 3, 4 and log n.

    This is `MST::MST`, with its arguments and defaults, computed by `ClusteredSurvivalTree`. A large tree is
    grown and pruned to a sequence of nested subtrees. The best one for a penalty a has the largest

        G − a × (number of splits),

    where G is the sum of its split statistics, either computed on a test sample or corrected by the
    bootstrap. In log n, n is the number of rows of the test sample or, with the bootstrap, of the learning
    sample.

    With a test sample, the results reproduce the original's. The bootstrap draws clusters, where the original
    draws rows. [Migration from R](../migration.md#from-mst) lists all the differences.

    Parameters
    ----------
    formula : str
        A formula such as `"Surv(time, status) ~ x1 + x2 | id"`, in which `id` is the cluster. The levels of a
        factor, even an ordered one, are ranked by their Cox coefficients, and split in that order.
    data : pandas.DataFrame
        The learning sample, on which the tree is grown. Rows with a missing value are left
        out, with a warning.
    test : pandas.DataFrame, optional
        The test sample, on which the subtrees are compared. Without one, the bootstrap is used.
    weights_data : str or array-like of shape (n_rows,), optional
        The case weights of `data`, as a column's name or one value per row.
    weights_test : str or array-like of shape (n_test_rows,), optional
        The case weights of `test`, as a column's name or one value per row.
    subset : array-like of shape (n_rows,) or list of int, optional
        The rows of `data` to use, as in R: true or false for each row, or row numbers that count from 1.
        Negative numbers leave rows out. By default all rows are used.
    method : str, default "marginal"
        The split statistic:

        - "marginal", the robust log-rank statistic.
        - "gamma.frailty", the Wald statistic of a Cox model with a gamma frailty.
        - "exp.frailty", the score statistic of an exponential model with a gamma frailty.
        - "stratified", the log-rank statistic stratified by cluster.
        - "independence", the log-rank statistic that ignores the clusters.
    minsplit : int, default 20
        The number of rows that a node needs to be split.
    minevents : int, default 3
        The number of events that a node needs to be split.
    minbucket : int, optional
        The number of rows that each child needs. By default it is a third of `minsplit`, rounded.
    maxdepth : int, default 10
        The largest number of splits between the root and a leaf.
    mtry : int, optional
        The number of predictors that are drawn at random and tried at each node. By default all are tried.
    distinct : bool, default True
        Whether to try every cut point of a predictor. If not, `nCutPoints` of them are tried.
    nCutPoints : int, default 50
        The number of evenly spaced cut points that are tried if `distinct` is false.
    selection_method : {"test.sample", "bootstrap"}, default "test.sample"
        How the subtrees are compared. "bootstrap" ignores `test`.
    B : int, default 30
        The number of bootstrap samples.
    sortTrees : bool, default True
        Whether the child with the lower risk comes first at each split. This affects the numbers that
        `predict` gives the nodes, and the tree that is exported to R.
    seed : int, optional
        The seed of the bootstrap samples and of the predictors drawn for `mtry`. Its sign is ignored. By
        default every call draws others.
    **others : dict, optional
        Further arguments of the original. `plot_Ga`, `horizontal` and `details` are accepted and ignored.
        `delta=0.05`, `LeBlanc=True`, `min_boot_tree_size=1` and `filename=None` are accepted only at these
        values. Any other is an error.

    Returns
    -------
    Result
        A list with these fields:

        - `tree0`, the initial tree, as a `Party`. With a test sample, it lacks the splits that cannot be
          scored there or that leave a child without an event there.
        - `pruning.info`, a data frame with a row for each subtree. Its columns `Ga.2`, `Ga.3`, `Ga.4` and
          `Ga.log_n` hold the penalised G. With a test sample, the other columns are the number of the
          `subtree`, the node `node.rm` whose branch is pruned next, the numbers of nodes `size.tree` and of
          leaves `size.tmnl`, the complexity parameter `alpha`, and `G`. With the bootstrap, they are the
          number of leaves `tmnl.size` and the corrected G, `Ga`.
        - `best.tree.size`, a series with the number of leaves of the best subtree for each penalty.
        - `best.tree.structure`, a dictionary with those subtrees, which `getTree` picks from.

    References
    ----------
    Calhoun, Su, Nunn and Fan (2018). Constructing multivariate survival trees: the MST package for R.
    *Journal of Statistical Software* 83.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> formula = "Surv(futime, status) ~ trt + risk | id"
    >>> fit = pst.r.MST(formula, eyes[:260], test=eyes[260:])
    >>> fit.best_tree_size.to_dict()
    {'Ga.2': 4, 'Ga.3': 4, 'Ga.4': 4, 'Ga.log_n': 2}
    """
    refuse_others(
        "MST",
        others,
        MST.__annotations__,
        _HARMLESS,
        delta=0.05,
        LeBlanc=True,
        min_boot_tree_size=1,
        filename=None,
    )
    by_test = (
        settings.one_of("selection_method", selection_method, ("test.sample", "bootstrap")) == "test.sample"
        and test is not None
    )
    if not by_test:
        test = weights_test = None
    if weights_test is not None and weights_data is None:
        weights_data = np.ones(len(data))
    if test is not None and weights_test is None and weights_data is not None:
        weights_test = np.ones(len(test))
    data, weights = complete_rows(formula, data, weights_data, subset)
    learning = _as_mst_sees_it(formula, data, weights_data if isinstance(weights_data, str) else weights)
    if method == "marginal" and not by_test:
        _require_enough_clusters(learning)
    leaf = (
        max(round(settings.whole_number("minsplit", minsplit, 1) / 3), 1) if minbucket is None else minbucket
    )
    tree = ClusteredSurvivalTree(
        **_METHODS[settings.one_of("method", method, _METHODS)],
        selection="none" if by_test else "bootstrap",
        n_resamples=None if by_test else B,
        max_features=mtry,
        max_depth=maxdepth,
        min_samples_split=max(minsplit, 2),
        min_samples_leaf=leaf,
        min_events=minevents,
        min_expected_events=0,
        min_clusters=1 if by_test else None,
        n_cuts=None if distinct else nCutPoints,
        random_state=as_seed(seed),
    )
    model, training = fit_tree(FittedClusteredTree, settings_of(tree), learning, None)
    candidates, n_judged = model.candidates, len(learning)
    if test is not None:
        schema = learning.schema
        assert schema.formula is not None
        test, weights_test = complete_rows(formula, test, weights_test)
        outcome = schema.formula.observations(test, weights_test, schema.coding)
        judged = Dataset(schema, outcome, schema.values(test)).with_positive_weight()
        judged.rows.require_events()
        model = replace(model, test_fingerprint=Fingerprint.of(schema.columns_read(test, outcome, {})))
        candidates, n_judged = _judged_by_test(model, judged), len(judged)
    penalties = {"Ga.2": 2.0, "Ga.3": 3.0, "Ga.4": 4.0, "Ga.log_n": float(np.log(n_judged))}
    scores = {
        name: candidates.validated - penalty * candidates.splits_charged
        for name, penalty in penalties.items()
    }

    def subtree(index: int, penalty: float) -> Party:
        own = {**model.settings, "penalty": penalty, "selection": "test_sample" if by_test else "bootstrap"}
        selection = Selection.read(own, has_test=by_test)
        chosen = replace(
            model, settings=own, candidates=replace(candidates, penalty=penalty, selection=selection)
        )
        return Party(holding(tree, chosen.with_subtree(index, training), training), bool(sortTrees))

    best = {name: subtree(int(np.argmax(score)), penalties[name]) for name, score in scores.items()}
    fields = {
        "tree0": subtree(0, 4.0),
        "pruning.info": _pruning_info(candidates, scores, by_test),
        "best.tree.size": pd.Series({name: found.tree.n_leaves_ for name, found in best.items()}),
        "best.tree.structure": best,
    }
    return Result(fields, "pysurvtree_mst", "MST")


def getTree(mstObj: Result, Ga: Any = "0") -> Party:
    """Take the initial tree, or the best subtree for a penalty, from the result of `MST`, as `MST::getTree` does.

    Parameters
    ----------
    mstObj : Result
        The result of `MST`.
    Ga : {"0", "2", "3", "4", "log_n"}, default "0"
        The penalty per split, or "0" for the initial tree. A number may be given in place of its text.

    Returns
    -------
    Party
        The tree. Its attribute `tree` is a fitted `ClusteredSurvivalTree`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> formula = "Surv(futime, status) ~ trt + risk | id"
    >>> fit = pst.r.MST(formula, eyes[:260], test=eyes[260:])
    >>> pst.r.getTree(fit, "4").tree.n_leaves_
    4
    """
    name = settings.one_of("Ga", str(Ga), ("0", "2", "3", "4", "log_n"))
    found: Party = mstObj["tree0"] if name == "0" else mstObj["best.tree.structure"][f"Ga.{name}"]
    return found

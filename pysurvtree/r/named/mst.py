"""MST's `MST` and `getTree`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import Encoding, Predictor
from pysurvtree.data.resampling import all_rows
from pysurvtree.engine.training import Training
from pysurvtree.estimator.base import holding, settings_of
from pysurvtree.r.named.conventions import Result, as_seed, refuse_others, subset_rows
from pysurvtree.r.parties import party, party_order
from pysurvtree.regression.cox import CoxModel
from pysurvtree.tree.clustered import ClusteredSurvivalTree, FittedClusteredTree
from pysurvtree.tree.criteria import criterion_named
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitting import fit_tree
from pysurvtree.tree.pruning import PruningPath, pruning_path
from pysurvtree.tree.selection import Candidates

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
    """One of MST's trees. In R it is a `constparty`, and `tree` is the native estimator."""

    tree: ClusteredSurvivalTree
    is_sorted: bool

    def predict(self, newdata: pd.DataFrame) -> Integers:
        """Each row's node, as R numbers them."""
        return np.argsort(party_order(self.tree.model_, self.is_sorted))[self.tree.apply(newdata) - 1] + 1

    def described(self) -> Any:
        return party(self.tree.model_, self.tree.rows_, True, self.is_sorted)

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


def _as_mst_sees_it(formula: str, data: pd.DataFrame, weights: Any) -> Dataset:
    """Factors become ordinal. The predictors are reversed, since of equal splits MST takes the last."""
    given = Dataset.from_formula(formula, data, weights, as_in_r=True)
    schema, parsed = given.schema, given.schema.formula
    assert parsed is not None
    predictors = [
        _ranked(predictor, codes, given)
        if predictor.is_nominal and len(predictor.levels or ()) > 2
        else predictor
        for predictor, codes in zip(schema.encoding.predictors, given.values.T, strict=True)
    ]
    schema = replace(
        schema,
        formula=replace(parsed, terms=parsed.terms[::-1]),
        encoding=Encoding(tuple(predictors[::-1]), True),
    )
    return Dataset(schema, given.rows, schema.values(data))


def _judged_by_test(model: FittedTree, test: Dataset) -> Candidates:
    """A node stays a leaf if its split cannot be scored on the test rows, or leaves a side no test event."""
    within_clusters = criterion_named(model.criterion, 0).within_clusters
    large, judge = model.candidates.path.tree, model.grower(Training.prepare(test, within_clusters))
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
    """A multivariate survival tree, with its best subtree for each of the penalties 2, 3, 4 and log n."""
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
    rows = subset_rows(subset, len(data))
    weights = (
        weights_data
        if weights_data is None or isinstance(weights_data, str)
        else np.asarray(weights_data)[rows]
    )
    learning = _as_mst_sees_it(formula, data.iloc[rows], weights)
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
        n_cuts=None if distinct else nCutPoints,
        random_state=as_seed(seed),
    )
    model, training = fit_tree(FittedClusteredTree, settings_of(tree), learning, None)
    candidates, n_judged = model.candidates, len(learning)
    if test is not None:
        schema = learning.schema
        assert schema.formula is not None
        outcome = schema.formula.observations(test, weights_test, schema.coding)
        judged = Dataset(schema, outcome, schema.values(test)).with_positive_weight()
        judged.rows.require_events()
        candidates, n_judged = _judged_by_test(model, judged), len(judged)
    penalties = {"Ga.2": 2.0, "Ga.3": 3.0, "Ga.4": 4.0, "Ga.log_n": float(np.log(n_judged))}
    scores = {
        name: candidates.validated - penalty * candidates.splits_charged
        for name, penalty in penalties.items()
    }

    def subtree(index: int, penalty: float) -> Party:
        chosen = replace(
            model,
            settings={
                **model.settings,
                "penalty": penalty,
                "selection": "test_sample" if by_test else "bootstrap",
            },
            candidates=replace(candidates, penalty=penalty),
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
    """The initial tree for "0", or the best for the penalty "2", "3", "4" or "log_n"."""
    name = settings.one_of("Ga", str(Ga), ("0", "2", "3", "4", "log_n"))
    found: Party = mstObj["tree0"] if name == "0" else mstObj["best.tree.structure"][f"Ga.{name}"]
    return found

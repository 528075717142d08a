"""From settings and data to a fitted tree."""

import warnings
from typing import Any, TypeVar, cast

from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.engine.growing import Grower, Growth
from pysurvtree.engine.partitioning import check_input, read_limits, workers_of
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.errors import PysurvtreeWarning
from pysurvtree.estimator.model import Settings
from pysurvtree.kernels.growing.search import Limits
from pysurvtree.tree.duration import expected_seconds, warn_if_slow
from pysurvtree.tree.fitted import FittedTree, other_rows, scope_of
from pysurvtree.tree.selection import Selection, find_candidates
from pysurvtree.tree.split_rules import refuse_too_few_clusters, resamples_clusters

Model = TypeVar("Model", bound=FittedTree)


def fit_tree(kind: type[Model], chosen: Settings, given: Dataset, test: Any) -> tuple[Model, Training]:
    """Grow the large tree, prune it, and choose its size."""
    selection = Selection.read(chosen, has_test=test is not None)
    seeds, workers = seed_sequence(chosen["random_state"]), workers_of(chosen)
    check_input(chosen, given)
    used = given.with_positive_weight()
    criterion, reason = kind.choose_criterion(chosen, used)
    rule, prognosis = kind.method(criterion, chosen, used)
    limits = read_limits(
        chosen,
        given,
        chosen["min_events"],
        rule.min_expected_events if chosen["min_expected_events"] is None else chosen["min_expected_events"],
        rule.min_clusters if chosen["min_clusters"] is None else chosen["min_clusters"],
        rule.df,
    )
    if chosen["criterion"] != "auto":
        penalty = 0.0 if selection.method == "none" else selection.penalty_for(rule.df, len(used))
        refuse_too_few_clusters(chosen["criterion"], rule, used.rows, penalty, limits.min_clusters)
    if is_adjusted(used.schema) and kind.is_prognostic:
        prognosis.expected(used)  # refuses terms that cannot be estimated, before the long work
    training = Training.prepare(used, rule.within_clusters)
    judged = None
    if test is not None:
        judged = Training.prepare(
            other_rows(kind, criterion, chosen, given.schema, test), rule.within_clusters
        )
    by_cluster = resamples_clusters(chosen["resample"], rule, used.rows)
    grower = Grower(training, rule, limits, by_cluster, scope_of(chosen, used))
    row = kind.facts_of(criterion, prognosis, given.schema)
    warn_if_slow(
        criterion, row, expected_seconds(row, grower, selection, chosen.get("shortlist"), workers.n_threads)
    )
    candidates = find_candidates(grower, selection, judged, seeds, workers)
    if len(candidates.path.tree) == 1 and limits.max_depth > 0:
        warnings.warn(_no_split_message(limits), PysurvtreeWarning, stacklevel=3)
    held_out = len(training) - len(candidates.learning_rows)
    learning = training.data.take(candidates.learning_rows) if held_out else training.data
    model = kind(
        settings=chosen,
        schema=given.schema,
        counts=Counts.of(
            learning.rows,
            learning.values,
            with_weight_zero=len(given) - len(training),
            for_the_test_sample=held_out,
        ),
        growth=Growth.of(grower, reason),
        digest=training.digest,
        criterion=criterion,
        candidates=candidates,
        seed=None if selection.method == "none" and kind.is_prognostic else cast(int, seeds.entropy),
        test_fingerprint=None if test is None else given.schema.fingerprint_of(test),
        prognosis=prognosis,
        last_time=float(learning.rows.y.time.max()),
        **kind.describe(candidates.path.subtree(candidates.best), learning, prognosis, criterion, chosen),
    )
    return model.completed(training), training


def _no_split_message(limits: Limits) -> str:
    names = ("min_samples_split", "min_samples_leaf", "min_events", "min_expected_events", "min_clusters")
    shown = ", ".join(f"{name}={getattr(limits, name):g}" for name in names)
    return f"The tree did not split: no cut with a statistic is within the limits ({shown})."

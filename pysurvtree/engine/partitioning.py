"""What trees and forests share as models: their checks of the input, and their size limits."""

import warnings
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.syntax import deparse
from pysurvtree.data.histories import plainly_chain
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.engine.growing import Growth, features_per_node
from pysurvtree.engine.roles import Roles, is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import FittedModel, Settings
from pysurvtree.kernels.growing.search import ALL_CUTS, Limits

_ANY_DEPTH = 2**31
NO_ROWS = (
    "This model was saved without its rows. Use a method that takes them as data=, or save it with rows=True."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedPartition(FittedModel):
    """The base of fitted trees and forests."""

    growth: Growth
    digest: str  # recognises the rows of the fit, when a user passes them again

    @property
    def workers(self) -> Workers:
        return workers_of(self.settings)

    @property
    def unknown_as_missing(self) -> bool:
        return takes_unknown_as_missing(self.settings)

    @property
    def spare_features(self) -> set[int]:
        """The predictors that new rows may lack, since no split uses them."""
        return set()

    def values(self, X: Any) -> Floats:
        return self.schema.values(X, self.unknown_as_missing, for_thresholds=True, spare=self.spare_features)

    def seeds(self, random_state: Any) -> np.random.SeedSequence:
        """For work after the fit, which takes the fit's `random_state` unless it has its own."""
        return seed_sequence(self.settings["random_state"] if random_state is None else random_state)

    def require_same_rows(self, training: Training) -> None:
        if training.digest != self.digest:
            raise InputError(
                f"This needs the {self.growth.n_rows:,} rows that the model was fitted on, in any order. "
                f"These {len(training):,} rows differ from them."
            )


def workers_of(chosen: Settings) -> Workers:
    return Workers(chosen["n_jobs"], chosen["progress"])


def takes_unknown_as_missing(chosen: Settings) -> bool:
    return settings.one_of("unknown_levels", chosen["unknown_levels"], ("error", "missing")) == "missing"


def check_input(chosen: Settings, data: Dataset) -> None:
    takes_unknown_as_missing(chosen)
    roles, formula = Roles.of(data.schema, chosen.get("treatment")), data.schema.formula
    if not roles.split:
        raise InputError("There are no predictors to split on. Give at least one.")
    if roles.treatment is not None and "treatment" not in chosen:
        raise InputError(
            "Only TreatmentTree takes treatment(). Use that, or write the column as a predictor."
        )
    for term in formula.split_terms if formula else ():
        if len(term) > 1:
            names = [deparse(variable) for variable in term]
            raise InputError(
                f"Trees find interactions by themselves, so {':'.join(names)} is not a predictor. "
                f"Write {' + '.join(names)}, or I({' * '.join(names)}) for the product. To find who benefits "
                f"from a treatment, use TreatmentTree with treatment({names[0]}) + {' + '.join(names[1:])}."
            )
        if is_basis(term[0]):
            name = deparse(term[0].arguments[0]) if term[0].arguments else "the predictor itself"
            raise InputError(
                f"Trees find the shape of an effect by themselves. For {deparse(term[0])}, write {name}."
            )
    data.rows.require_events()
    _refuse_unnamed_subjects(data)
    if empty := list(compress(data.schema.encoding.names, np.isnan(data.values).all(axis=0).flat)):
        warnings.warn(
            f"There are no values of {listing(empty)} to split on.", PysurvtreeWarning, stacklevel=4
        )


def refuse_adjustment(schema: Schema, model: str) -> None:
    if is_adjusted(schema):
        raise InputError(
            f"{model} takes no adjust() or offset(). Write those columns as predictors, or adjust a "
            "ClusteredSurvivalTree, which for one cause's hazard takes an outcome such as Surv(time, status == 1)."
        )


def read_limits(
    chosen: Settings,
    data: Dataset,
    min_events: int,
    min_expected_events: float,
    min_clusters: int,
    last_counted_status: int,
    random_cuts: bool = False,
) -> Limits:
    return Limits(
        _ANY_DEPTH
        if chosen["max_depth"] is None
        else settings.whole_number("max_depth", chosen["max_depth"], 0),
        features_per_node(chosen["max_features"], len(Roles.of(data.schema, chosen.get("treatment")).split)),
        settings.whole_number("min_samples_split", chosen["min_samples_split"], 2),
        settings.whole_number("min_events", min_events, 0),
        last_counted_status,
        settings.whole_number("min_samples_leaf", chosen["min_samples_leaf"], 1),
        settings.number("min_expected_events", min_expected_events, 0),
        settings.whole_number("min_clusters", min_clusters, 1),
        ALL_CUTS if chosen["n_cuts"] is None else settings.whole_number("n_cuts", chosen["n_cuts"], 1),
        random_cuts,
    )


def _refuse_unnamed_subjects(data: Dataset) -> None:
    """Resampling would put a subject's rows on both sides, and noise would then look like signal."""
    rows = data.rows
    if rows.y.entry is None or rows.is_clustered:
        return
    if rows.histories or plainly_chain(rows.y.entry, rows.y.time, rows.y.event, data.values.T):
        raise InputError(
            "Many rows start where or just after others stop, so they are pieces of the same subjects, but no "
            "cluster is named. Add cluster(id) to the formula, or pass cluster=, with each row's subject. If every "
            "row really is another subject, give each row a cluster of its own."
        )

"""An outcome together with its clusters, strata and case weights."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.columns import (
    as_column,
    as_numbers,
    combine_levels,
    complete_levels,
    label,
    levels_within,
    match_levels,
    refuse_missing,
    refuse_rows,
    require_same_order,
)
from pysurvtree.data.histories import Histories, find_histories
from pysurvtree.data.numerals import refuse_lost_spelling
from pysurvtree.data.surv import Surv, as_surv
from pysurvtree.errors import InputError, PysurvtreeWarning, listing


@dataclass(frozen=True)
class Observations:
    """Everything about the rows but their predictors, checked and numbered."""

    y: Surv
    weight: Floats
    cluster: Codes  # each row is its own cluster when none were given
    cluster_labels: list[Any]  # empty without clusters
    stratum: Codes
    strata: tuple[str, ...]  # labels; empty without strata
    is_clustered: bool
    is_weighted: bool
    has_sampling_weights: bool  # some are fractional. Whole weights count copies of a row
    histories: Histories | None  # None unless start-stop rows chain into subjects

    @classmethod
    def read(cls, y: Any, cluster: Any = None, strata: Any = None, weights: Any = None) -> Self:
        """Check the user's columns."""
        y = as_surv(y)
        n_rows = len(y)
        require_same_order(y, cluster, strata, weights)
        stratum: Codes = np.zeros(n_rows, np.int32)
        labels: list[Any] = []
        if strata is not None:
            stratum, labels = complete_levels(_strata_column(strata), "The stratum", n_rows)
        weight = np.ones(n_rows) if weights is None else _read_weights(weights, n_rows)
        codes, cluster_labels = (
            (np.arange(n_rows, dtype=np.int32), [])
            if cluster is None
            else complete_levels(cluster, "The cluster", n_rows)
        )
        # One cluster per row is the user's word that the rows are independent, and yields no chain.
        histories = (
            None
            if y.entry is None or len(cluster_labels) == n_rows
            else find_histories(y.entry, y.time, y.event, None if cluster is None else codes, stratum)
        )
        return cls(
            y,
            weight,
            codes,
            cluster_labels,
            stratum,
            tuple(map(label, labels)),
            cluster is not None,
            weights is not None,
            bool((weight % 1).any()),
            histories,
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> Self:
        """The chosen rows. Clusters and strata keep their numbers."""
        return replace(
            self,
            y=self.y[rows],
            weight=self.weight[rows],
            cluster=self.cluster[rows],
            stratum=self.stratum[rows],
            histories=self.histories and self.histories.take(rows),
        )

    @property
    def needs_robust_errors(self) -> bool:
        return self.is_clustered or self.has_sampling_weights

    @property
    def has_recurrences(self) -> bool:
        return self.histories is not None and bool(self.histories.after_event.any())

    @property
    def recurs_within_clusters(self) -> bool:
        """Whether events recur in subjects who are not themselves the clusters, as patients in centres."""
        return bool(
            self.histories and self.is_clustered and not self.histories.are_clusters and self.has_recurrences
        )

    def change_within_subjects(self, values: Floats) -> bool:
        """Whether these values, or the stratum, differ between a subject's rows."""
        return bool(
            self.histories and self.histories.predictors_change(np.column_stack([values, self.stratum]))
        )

    @property
    def is_until_first_event(self) -> Flags:
        return ~self.histories.after_event if self.histories else np.ones(len(self), np.bool_)

    def until_first_event(self) -> Self:
        """Without the rows that follow their subject's first event."""
        return self.take(self.is_until_first_event) if self.has_recurrences else self

    def pooled(self) -> Self:
        """As one stratum. If strata number a subject's events, its first event is then the first of all."""
        histories, y = self.histories, self.y
        if histories and self.strata:
            first = pd.Series(np.where(y.event, y.time, np.inf)).groupby(histories.subject).transform("min")
            histories = histories._replace(after_event=np.asarray(first.to_numpy() <= y.entry))
        return replace(self, stratum=np.zeros(len(self), np.int32), strata=(), histories=histories)

    @property
    def n_clusters(self) -> int:
        """How many clusters have rows."""
        return int(np.count_nonzero(np.bincount(self.cluster)))

    def require_events(self) -> None:
        """Refuse data from which nothing can be learnt."""
        if not (self.y.event & (self.weight > 0)).any():
            raise InputError(
                f"The data have no events (status read as: {self.y.coding}). "
                "Check the status column, or say which value is censored with censored=."
            )
        self.require_clusters()

    def warn_of_unnamed_subjects(self, stacklevel: int = 3) -> None:
        """For a test or a model whose errors take every event as independent of the others."""
        if self.has_recurrences and not self.is_clustered:
            message = (
                "The rows chain into subjects whose events recur, but no cluster is named, so the errors take a "
                "subject's events as independent and are likely too small. Name the subject as the cluster."
            )
            warnings.warn(message, PysurvtreeWarning, stacklevel=stacklevel)

    def require_clusters(self) -> None:
        """Refuse a single cluster, which has no robust variance."""
        if self.is_clustered and len(np.unique(self.cluster[self.weight > 0])) < 2:
            raise InputError(
                "All rows are in one cluster, so nothing can be compared between clusters. "
                "Check the cluster column, or leave it out if the rows are independent."
            )


@dataclass(frozen=True)
class Counts:
    """The size of the data behind a fit, for its summary."""

    n_rows: int
    n_events: int
    n_clusters: int | None
    total_time: float
    n_strata: int
    status: str
    is_weighted: bool
    has_entry: bool
    left_out: dict[str, int]  # by reason
    has_sampling_weights: bool
    has_recurrences: bool
    predictors_change: bool

    @classmethod
    def of(cls, used: Observations, predictors: Floats | None = None, /, **left_out: int) -> Self:
        """Count the rows that were used. Each keyword is a reason, with the number of rows it removed."""
        return cls(
            len(used),
            int(used.y.event.sum()),
            used.n_clusters if used.is_clustered else None,
            float(used.y.time.sum()),
            len(used.strata),
            str(used.y.coding),
            used.is_weighted,
            used.y.entry is not None,
            {reason.replace("_", " "): count for reason, count in left_out.items() if count},
            used.has_sampling_weights,
            used.has_recurrences,
            predictors is not None and used.change_within_subjects(predictors),
        )

    def describe(self, rows: Observations) -> bool:
        """Whether these rows have the same size, events and total time."""
        is_alike = (self.n_rows, self.n_events) == (len(rows), rows.y.event.sum())
        return is_alike and bool(np.isclose(self.total_time, rows.y.time.sum(), rtol=1e-10, atol=0))

    def __str__(self) -> str:
        size = f"{self.n_rows:,} rows" + (
            f" in {self.n_clusters:,} clusters" if self.n_clusters else ", no clusters"
        )
        extras = {
            f"{self.n_strata} strata": self.n_strata,
            "entry times": self.has_entry,
            "case weights": self.is_weighted,
        }
        lines = [
            ", ".join(
                [f"Data: {size}", f"{self.n_events:,} events", *(name for name in extras if extras[name])]
            ),
            f"Status: {self.status}",
        ]
        if self.has_sampling_weights:
            lines.append(
                "Weights: fractional, so sampling weights, rescaled wherever their scale would matter"
            )
        elif self.is_weighted:
            lines.append("Weights: whole numbers, so counts of identical rows, and not sampling weights")
        if self.has_recurrences:
            lines.append("Events recur: survival and incidence refer to a subject's first event")
        if self.predictors_change:
            lines.append("Predictors change in time: a curve for one row or group holds its values fixed")
        if self.left_out:
            lines.append(
                "Rows left out: " + "; ".join(f"{count:,} {why}" for why, count in self.left_out.items())
            )
        return "\n".join(lines)


def joined(parts: list[Observations]) -> Observations:
    """Sets of rows that were taken from the same data, one after another."""

    def whole(of_part: Callable[[Any], Any]) -> Any:
        return None if of_part(parts[0]) is None else np.concatenate([*map(of_part, parts)])

    first, histories = parts[0], parts[0].histories
    time, entry, status = (whole(attrgetter(f"y.{name}")) for name in ("time", "entry", "status"))
    if histories:
        subject, after_event = (whole(attrgetter(f"histories.{name}")) for name in ("subject", "after_event"))
        histories = Histories(subject, after_event, histories.are_clusters)
    columns = {name: whole(attrgetter(name)) for name in ("weight", "cluster", "stratum")}
    return replace(
        first, y=Surv.from_codes(time, entry, status, first.y.coding), histories=histories, **columns
    )


def match_strata(strata: Any, known: tuple[str, ...], n_rows: int) -> Codes:
    """The number of each new row's stratum in a fitted model."""
    if not known:
        if strata is not None:
            raise InputError("The model was fitted without strata, so it takes no strata=.")
        return np.zeros(n_rows, np.int32)
    if strata is None:
        raise InputError(
            "The model was fitted with strata and predicts per stratum. Pass strata= for these rows."
        )
    if isinstance(strata, pd.DataFrame):
        for name, part in strata.items():
            refuse_lost_spelling(name, part.unique(), levels_within(known, str(name)))
    column = as_column(_strata_column(strata), "The stratum", n_rows)
    refuse_missing(column, "The stratum")
    codes, unknown = match_levels(column, list(known))
    if unknown:
        raise InputError(f"The model has no stratum {listing(unknown)}. Its strata are {listing(known)}.")
    return codes


def _strata_column(strata: Any) -> Any:
    return combine_levels(strata) if isinstance(strata, pd.DataFrame) else strata


def _read_weights(values: Any, n_rows: int) -> Floats:
    column = as_column(values, "The weight", n_rows)
    weights = as_numbers(column, "The weight")
    refuse_rows(column, np.isnan(weights), "The weight is missing")
    refuse_rows(column, (weights < 0) | np.isinf(weights), "The weight is negative or infinite")
    if not weights.any():
        raise InputError("All weights are zero. At least one row needs a positive weight.")
    return weights

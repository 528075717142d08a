"""An outcome together with its clusters, strata and case weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.columns import (
    as_column,
    as_numbers,
    combine_levels,
    complete_levels,
    label,
    match_levels,
    refuse_missing,
    refuse_rows,
    require_same_order,
)
from pysurvtree.data.surv import Surv, as_surv
from pysurvtree.errors import InputError, listing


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
    # As in R, fractional weights are taken for sampling weights, which model-based errors do not suit.
    needs_robust_errors: bool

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
        return cls(
            y,
            weight,
            *(
                (np.arange(n_rows, dtype=np.int32), [])
                if cluster is None
                else complete_levels(cluster, "The cluster", n_rows)
            ),
            stratum,
            tuple(map(label, labels)),
            cluster is not None,
            weights is not None,
            cluster is not None or bool((weight % 1).any()),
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
        )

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

    @classmethod
    def of(cls, used: Observations, **left_out: int) -> Self:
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
        )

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
        if self.left_out:
            lines.append(
                "Rows left out: " + "; ".join(f"{count:,} {why}" for why, count in self.left_out.items())
            )
        return "\n".join(lines)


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

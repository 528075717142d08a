"""A data set in the order and form that the kernels need."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pysurvtree.arrays import Codes, Floats, Integers, transposed
from pysurvtree.data.dataset import Dataset
from pysurvtree.kernels.growing.grouping import Predictors
from pysurvtree.kernels.nodes import reach
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.nonparametric.sampling_weights import rescaled

_Hashes = NDArray[np.uint64]
_LARGEST_SINGLE = np.finfo(np.float32).max
_SAMPLED_ROWS = 1000


@dataclass(frozen=True)
class Training:
    """Rows sorted for the kernels, with clusters numbered from zero.

    The order of the rows and the clusters' numbers follow from the data alone. So a seed gives the same
    resamples however the user's rows are sorted and whatever the clusters are called.
    """

    data: Dataset
    source: Integers  # each row's place in the data set that it came from
    predictors: Predictors
    cluster: Codes
    risk_stratum: Codes  # the rows that share risk sets
    _weights_by_causes: dict[tuple[int, ...], Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_fit(cls, data: Dataset, digest: str, within_clusters: bool = False) -> Self:
        """In the order of the fit with this digest, if they are its rows.

        The fits in files of format 1 ranked numbers that differ only by rounding apart, and so had another order.
        """
        training = cls.prepare(data, within_clusters)
        if training.digest == digest:
            return training
        unmerged = cls.prepare(data, within_clusters, merges=False)
        return unmerged if unmerged.digest == digest else training

    @classmethod
    def prepare(cls, data: Dataset, within_clusters: bool = False, merges: bool = True) -> Self:
        """With `within_clusters`, each cluster has its own risk sets."""
        rows, y = data.rows, data.rows.y
        predictors = _rank_predictors(data, merges)
        time = _ranked(y.time)[1]
        outcome_hash = _hash_rows([time, y.status])
        entry = [] if y.entry is None else [_ranked(y.entry)[1]]
        weight = _ranked(rows.weight)[1]
        row_hash = _hash_rows([outcome_hash, *entry, weight, *predictors.codes.T])
        cluster = _renumber(rows.cluster, [outcome_hash, row_hash])
        stratum = _renumber(rows.stratum, [outcome_hash, row_hash])
        if within_clusters:
            stratum = np.unique(cluster * (stratum.max() + 1) + stratum, return_inverse=True)[1]
        order = _order((stratum * len(time) + time) * 2 + ~y.event, cluster, row_hash)
        return cls(
            data.take(order),
            order,
            predictors._replace(codes=transposed(predictors.codes.T).take(order, axis=0)),
            cluster[order].astype(np.int32),
            stratum[order].astype(np.int32),
        )

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def n_clusters(self) -> int:
        return int(self.cluster.max()) + 1

    @cached_property
    def digest(self) -> str:
        """Recognises these rows in any order. Single precision lets them pass through a text file."""
        rows, digest = self.data.rows, hashlib.sha256()
        entry = [] if rows.y.entry is None else [rows.y.entry]
        for column in (
            rows.y.time,
            *entry,
            rows.y.status,
            rows.weight,
            self.cluster,
            rows.stratum,
            self.data.values,
        ):
            with np.errstate(over="ignore"):
                singles = np.array(column, "<f4", order="C")
            singles += 0
            np.clip(singles, -_LARGEST_SINGLE, _LARGEST_SINGLE, out=singles)
            singles[np.isnan(singles)] = -np.inf
            digest.update(singles.data)
        return digest.hexdigest()

    def _weight(self, causes: tuple[int, ...]) -> Floats:
        rows, known = self.data.rows, self._weights_by_causes
        if causes not in known:
            known[causes] = rescaled(rows, np.isin(rows.y.status, causes) if causes else rows.y.event).weight
        return known[causes]

    def units(self, by_cluster: bool) -> Codes:
        """What resampling draws."""
        return self.cluster if by_cluster else np.arange(len(self), dtype=np.int32)

    def outcome(self, by_cluster: bool = True, causes: tuple[int, ...] = ()) -> Outcome:
        """Sampling weights are scaled for these causes, or else for all."""
        rows = self.data.rows
        return Outcome(
            rows.y.time,
            np.empty(0) if rows.y.entry is None else rows.y.entry,
            rows.y.status,
            self._weight(causes),
            self.risk_stratum,
            self.cluster,
            self.n_clusters,
            by_cluster or not rows.is_clustered,
        )


def _rank_predictors(data: Dataset, merges: bool) -> Predictors:
    predictors = data.schema.encoding.predictors
    codes = np.empty((len(predictors), len(data)), np.uint32)
    values = []
    for index, (predictor, column) in enumerate(zip(predictors, transposed(data.values), strict=True)):
        if predictor.levels is None:
            distinct, codes[index] = _rank_numbers(column) if merges else _ranked(column)
            values.append(distinct[~np.isnan(distinct)])
        else:
            codes[index] = np.fmin(column, len(predictor.levels))
            values.append(np.arange(len(predictor.levels), dtype=float))
    n_values = np.array([len(distinct) for distinct in values], np.int32)
    nominal = np.array([predictor.is_nominal for predictor in predictors])
    return Predictors(
        codes.T, n_values, nominal, np.concatenate(values), np.cumsum(n_values, dtype=np.int64) - n_values
    )


def _ranked(column: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """The distinct values in ascending order with any NaN last, and each row's place among them."""
    sample = column[:: len(column) // _SAMPLED_ROWS + 1]
    if len(np.unique(sample)) > 0.8 * len(sample):
        return np.unique(column, return_inverse=True)
    # Where values repeat, hashing them is faster than sorting them all.
    place, distinct = pd.factorize(column, use_na_sentinel=False)
    distinct, ranks = np.unique(distinct, return_inverse=True)
    return distinct, ranks[place]


def _order(first: NDArray[Any], *others: NDArray[Any]) -> Integers:
    """The stable order by several keys. The others are sorted only where the first is tied."""
    order = np.argsort(first)
    is_tied = np.diff(first[order]) == 0
    places = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    tied = np.sort(order[places])
    order[places] = tied[np.lexsort([key[tied] for key in (*others[::-1], first)])]
    return order


def _rank_numbers(column: Floats) -> tuple[Floats, Integers]:
    """Numbers that differ only by rounding, such as 0.3 and 0.1 + 0.2, share a rank. The largest stands for them."""
    distinct, ranks = _ranked(column)
    joins_next = np.append(distinct[1:] <= reach(reach(distinct[:-1])), False)
    if not joins_next.any():
        return distinct, ranks
    return distinct[~joins_next], (np.cumsum(~joins_next) - ~joins_next)[ranks]


def _hash_rows(columns: list[Any]) -> _Hashes:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        np.add(hashes, column, out=hashes, dtype=np.uint64, casting="unsafe")
        hashes += np.uint64(1)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _renumber(labels: Codes, hashes: list[_Hashes]) -> Integers:
    """Number the sets of rows that share a label by their contents, the first hash deciding first."""
    members = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    totals = np.zeros((len(hashes), members.max() + 1), np.uint64)
    for total, row_hash in zip(totals, hashes, strict=True):
        np.add.at(total, members, row_hash)
    numbers = np.empty(totals.shape[1], np.int64)
    numbers[_order(totals[0], totals[1])] = np.arange(len(numbers))
    return np.asarray(numbers[members])

"""The outcome columns as kernels see them, and the clusters of one node."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined


class Outcome(NamedTuple):
    """One value per row, sorted by stratum, then time, with events before censorings.

    A sample, and each of its nodes, is an ascending array of these rows. A row drawn twice is listed
    twice, so resampling counts never mix with case weights.
    """

    time: Floats
    entry: Floats  # empty without delayed entry
    status: Codes  # 0 for censored, else the cause's number
    weight: Floats
    stratum: Codes
    cluster: Codes
    n_clusters: int
    copies_are_clusters: bool  # whether a cluster drawn twice counts as two
    halt: Flags = np.zeros(1, np.bool_)  # setting it from another thread ends a search early


class Covariates(NamedTuple):
    """The terms of the model in which splits are tested, for the rows of an `Outcome`."""

    columns: Floats  # columns x rows, each with a spread of about 1
    offset: Floats
    treated: Flags  # empty without a treatment, which is also the first column


class NodeClusters(NamedTuple):
    """Numbers the clusters of a node from zero."""

    of_row: Indices  # each row's number
    number_by_label: Codes  # by the cluster's code in `Outcome`; all -1 between calls
    label_by_number: Indices


def node_clusters(outcome: Outcome, rows: Indices) -> NodeClusters:
    """Allocate the arrays to number the clusters of any node of this sample."""
    most_copies = np.bincount(rows, minlength=1).max() if outcome.copies_are_clusters else 1
    return NodeClusters(
        np.empty(len(rows), np.uint32),
        np.full(outcome.n_clusters * most_copies, -1, np.int32),
        np.empty(len(rows), np.uint32),
    )


@inlined
def is_repeat(rows: Indices, position: int) -> bool:
    """Whether this is a further copy of a row that was drawn more than once."""
    return position > 0 and rows[position] == rows[position - 1]


@helper
def number_clusters(outcome: Outcome, rows: Indices, clusters: NodeClusters) -> int:
    """Fill `clusters.of_row` for a node, and return how many clusters it has."""
    n_clusters = 0
    copy = 0
    for position in range(len(rows)):
        copy = copy + 1 if outcome.copies_are_clusters and is_repeat(rows, position) else 0
        label = outcome.cluster[rows[position]] + copy * outcome.n_clusters
        if clusters.number_by_label[label] < 0:
            clusters.number_by_label[label] = n_clusters
            clusters.label_by_number[n_clusters] = label
            n_clusters += 1
        clusters.of_row[position] = clusters.number_by_label[label]
    for number in range(n_clusters):
        clusters.number_by_label[clusters.label_by_number[number]] = -1
    return n_clusters

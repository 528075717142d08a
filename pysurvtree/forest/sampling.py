"""Which rows each tree of a forest is grown on."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Codes, Indices, Integers
from pysurvtree.data import resampling
from pysurvtree.errors import InputError, listing
from pysurvtree.kernels.vectors.random import draw_clusters

SUBSAMPLE_SHARE = 0.632


@dataclass(frozen=True)
class Sampler:
    """Draws whole clusters, or follows the user's counts."""

    n_clusters: int
    is_clustered: bool
    n_drawn: int
    with_replacement: bool
    counts: Codes | None  # trees x rows

    @classmethod
    def read(cls, cluster: Codes, bootstrap: Any, max_samples: Any) -> Self:
        if not isinstance(bootstrap, bool | np.bool_):
            raise InputError(f"bootstrap must be True or False, not {bootstrap!r}.")
        n_clusters = int(cluster.max()) + 1
        if max_samples is None:
            max_samples = 1.0 if bootstrap else SUBSAMPLE_SHARE
        if (
            isinstance(max_samples, Integral)
            and not isinstance(max_samples, bool)
            and 1 <= int(max_samples) <= n_clusters
        ):
            n_drawn = int(max_samples)
        elif (
            isinstance(max_samples, Real)
            and not isinstance(max_samples, Integral)
            and 0 < float(max_samples) <= 1
        ):
            n_drawn = max(1, round(float(max_samples) * n_clusters))
        else:
            raise InputError(
                f"max_samples must be a share up to 1.0, or a whole number from 1 to the {n_clusters:,} clusters "
                f"(rows, if there are none), not {max_samples!r}."
            )
        return cls(n_clusters, n_clusters < len(cluster), n_drawn, bool(bootstrap), None)

    @classmethod
    def following(cls, counts: Any, shape: tuple[int, int], source: Integers, cluster: Codes) -> Self:
        """`counts` has this shape, trees x the user's rows, of which `source` are the training rows."""
        counts = np.asarray(counts)
        if counts.shape != shape:
            raise InputError(f"inbag must be n_estimators x rows, {shape}, not {counts.shape}.")
        if (
            counts.dtype.kind not in "biuf"
            or not (np.isfinite(counts) & (counts >= 0)).all()
            or (counts % 1).any()
        ):
            raise InputError("inbag must hold whole numbers from 0.")
        counts = counts[:, source]
        empty = np.flatnonzero(~counts.any(axis=1))
        if len(empty):
            raise InputError(f"inbag gives no rows to the trees {listing(empty)}.")
        if counts.sum(axis=1).max() > 100 * len(source):
            raise InputError(
                "inbag draws over 100 times as many rows as there are. Pass such counts as weights."
            )
        representative = np.unique(cluster, return_index=True)[1][cluster]
        if (counts != counts[:, representative]).any():
            raise InputError(
                "inbag must give all rows of a cluster the same count, or out-of-bag error would be too good."
            )
        return cls(int(cluster.max()) + 1, True, 0, False, counts.astype(np.int32))

    def draw(self, tree: int, cluster: Codes, generator: np.random.Generator) -> Indices:
        if self.counts is not None:
            return np.repeat(resampling.all_rows(len(cluster)), self.counts[tree])
        if self.with_replacement:
            return resampling.bootstrap_sample(cluster, generator, self.n_drawn)
        is_drawn, rows = np.empty(self.n_clusters, np.bool_), np.empty(len(cluster), np.uint32)
        return rows[
            : draw_clusters(generator.bit_generator.random_raw(1), self.n_drawn, cluster, is_drawn, rows)
        ]

    def redraw(self, entropy: Any, cluster: Codes, tree: int) -> Indices:
        """A tree's training rows, drawn again from its seed."""
        return self.draw(
            tree, cluster, np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(tree,)))
        )

    def __str__(self) -> str:
        if self.counts is not None:
            return "the given in-bag counts"
        units = "clusters" if self.is_clustered else "rows"
        return f"{self.n_drawn:,} {units} drawn {'with' if self.with_replacement else 'without'} replacement"

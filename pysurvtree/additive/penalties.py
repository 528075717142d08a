"""Penalties that set themselves.

A penalty is the inverse of the prior variance of a block's coefficients. The blocks of one family, the smooth ones or
all others, draw their variances from one distribution: a share of them is 0, and the rest are log-normal. The share
and the centre are learnt from all the blocks together. So many weak effects get one common ridge, and a few strong
ones among noise are left almost alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from pysurvtree.additive.likelihood import Position, Ridge, sums_by
from pysurvtree.additive.terms import SMOOTH, Block
from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.effective_clusters import effective_clusters

# All are for the log hazard per standard deviation. The first variance stands for none.
VARIANCES = np.append(1e-7, np.exp(np.arange(-9.0, 2.1, 0.5)))
_CENTRES = np.arange(-8.0, 0.6, 0.5)
_SHARES_OF_NONE = np.array([0.0, 0.3, 0.6, 0.8, 0.9, 0.96, 0.99, 0.998])
_WIDTH, _WIDTH_OF_CENTRES = 1.0, 1.25


@dataclass(frozen=True)
class Family:
    """The distributions that a family may have, over `VARIANCES`, and the log of each one's prior chance."""

    distributions: Floats
    log_prior: Floats

    @classmethod
    def around(cls, usual_variance: float, sparsity: float) -> Self:
        slabs = special.softmax(-(((np.log(VARIANCES[1:]) - _CENTRES[:, None]) / _WIDTH) ** 2) / 2, axis=1)
        distributions = [np.append(none, (1 - none) * slab) for none in _SHARES_OF_NONE for slab in slabs]
        of_centre = -(((_CENTRES - np.log(usual_variance)) / _WIDTH_OF_CENTRES) ** 2) / 2
        of_share = np.arange(len(_SHARES_OF_NONE)) * np.log(sparsity)
        return cls(np.array(distributions), (of_share[:, None] + of_centre).ravel())

    def posterior(self, evidence: Floats) -> Floats:
        """Blocks x variances of chances, from their log-likelihoods."""
        likelihood = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        marginal = likelihood @ self.distributions.T + 1e-300
        chance = np.log(marginal).sum(axis=0) + self.log_prior
        chance = np.exp(chance - chance.max())
        return np.asarray(likelihood * ((chance / chance.sum() / marginal) @ self.distributions))


FAMILIES = {False: Family.around(0.02, 0.6), True: Family.around(0.005, 0.8)}  # by whether they are smooth


@dataclass(frozen=True)
class Layout:
    """The blocks of a matrix's columns."""

    size: Integers
    spread: Floats
    is_smooth: Flags

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        return cls(
            np.array([block.size for block in blocks], np.int64),
            np.array([block.spread for block in blocks], float),
            np.array([block.kind == SMOOTH for block in blocks], np.bool_),
        )

    def only(self, kept: Flags) -> "Layout":
        return Layout(self.size[kept], self.spread[kept], self.is_smooth[kept])

    @cached_property
    def block_of_column(self) -> Integers:
        return np.repeat(np.arange(len(self.size)), self.size)

    @cached_property
    def by_size(self) -> list[tuple[Integers, Integers]]:
        """For each size, its blocks and their blocks x size of columns."""
        starts = np.cumsum(self.size) - self.size
        groups = [np.flatnonzero(self.size == size) for size in np.unique(self.size)]
        return [(blocks, starts[blocks, None] + np.arange(self.size[blocks[0]])) for blocks in groups]

    def sums(self, per_column: Floats) -> Floats:
        return np.bincount(self.block_of_column, per_column, len(self.size)).astype(float)


@dataclass(frozen=True)
class Evidence:
    """What the data say of each block, apart from its own penalty."""

    loglik: Floats  # blocks x `VARIANCES`
    precision: Floats  # of each block's best determined direction

    @classmethod
    def from_scores(cls, layout: Layout, score: Floats, information: Floats, design_effect: Floats) -> Self:
        """From the score and the information at 0 of each of the blocks' uncorrelated directions."""
        scale = (layout.spread / design_effect)[layout.block_of_column]
        precision = information * scale
        gain = 1 + precision[:, None] * VARIANCES
        squares = score**2 * scale / design_effect[layout.block_of_column]
        starts = np.cumsum(layout.size) - layout.size
        loglik = np.add.reduceat(squares[:, None] * VARIANCES / gain - np.log(gain), starts) / 2
        return cls(loglik, np.maximum.reduceat(precision, starts))

    @classmethod
    def from_fit(cls, layout: Layout, ridge: Ridge, coef: Floats, design_effect: Floats) -> Self:
        """Take each block's own prior out of its posterior."""
        score, information = np.empty((2, len(coef)))
        for _, columns in layout.by_size:
            left, directions = np.linalg.eigh(ridge.blocks(columns))
            variance = ridge.root[columns] ** 2 * left.clip(1e-15, 1.0)
            information[columns] = (1 - left.clip(max=1.0)) / variance
            score[columns] = (coef[columns][:, None] @ directions)[:, 0] / variance
        return cls.from_scores(layout, score, information, design_effect)

    def variances(self, is_smooth: Flags, left_out: Floats) -> Floats:
        """Those that shrink each block as much as its posterior does on average.

        `left_out` is the `loglik` of smooth blocks that are not in the fit, but tell of their family.
        """
        chances = np.empty(self.loglik.shape)
        chances[~is_smooth] = FAMILIES[False].posterior(self.loglik[~is_smooth])
        chances[is_smooth] = FAMILIES[True].posterior(np.vstack([self.loglik[is_smooth], left_out]))[
            : is_smooth.sum()
        ]
        chances /= 1 + self.precision[:, None] * VARIANCES
        return np.asarray(chances @ VARIANCES / chances.sum(axis=1))


class DesignEffects:
    """By how much clusters and sampling weights inflate the variance of each block's score.

    Without them, a predictor of whole clusters would look far better known than it is, and hardly be shrunk.
    """

    def __init__(self, rows: Observations) -> None:
        self._is_needed = rows.needs_robust_errors
        if self._is_needed:
            self._cluster = np.unique(rows.cluster, return_inverse=True)[1]
            self._n_effective = effective_clusters(rows)

    def at(self, position: Position, matrix: Floats, layout: Layout, used: Floats) -> tuple[Floats, float]:
        """Those of the blocks, and their degrees of freedom. `used` are those that each column takes."""
        if not self._is_needed:
            return np.ones(len(layout.size)), np.inf
        cluster, n_clusters = self._cluster, int(self._cluster.max()) + 1
        expected = position.fit.table.weight * position.fit.expected
        centred = matrix - expected @ matrix / expected.sum()
        scores = sums_by(cluster, n_clusters, position.residuals, centred)
        totals = sums_by(cluster, n_clusters, expected, centred)
        information = sums_by(cluster, n_clusters, expected, np.square(centred, out=centred))
        whole = information.sum(axis=0) + 1e-300
        # What is left of an effect itself moves all clusters' scores alike, and is no variance.
        scores -= information * (scores.sum(axis=0) / whole)
        between = (1 / (np.bincount(cluster, expected) + 1e-300)) @ totals**2 / whole
        left = max(self._n_effective - 1 - float(used @ between), 1.0)
        ratio = layout.sums(np.einsum("gc,gc->c", scores, scores)) / layout.sums(whole)
        return np.maximum(ratio * self._n_effective / left, 1.0), left

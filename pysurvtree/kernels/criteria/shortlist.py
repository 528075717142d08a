"""An approximation: rank a predictor's cuts by the robust score test, and fit a model at the best few only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.criteria.gamma_frailty import GammaFrailty
from pysurvtree.kernels.criteria.interface import NullFit, prepare_node, score_cuts
from pysurvtree.kernels.criteria.robust_wald import RobustWald
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices

Fitted = RobustWald | GammaFrailty


class Shortlist(NamedTuple):
    """The fitted criterion at the shortlisted cuts, and 0 at the others."""

    outcome: Outcome
    null: NullFit
    fitted: Fitted
    size: int
    ranking: Floats  # per cut, the robust score test; -1 once the cut has been fitted

    def prepare(self, rows: Indices) -> bool:
        return prepare_node(self.fitted, rows)

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        score_cuts(self.fitted.node, rows, bins, first, stop, self.ranking)
        for cut in indices(first, stop):
            scores[cut] = 0.0
        # A cut without a finite coefficient does not use up a place.
        n_places = self.size
        for _ in range(stop - first):
            best = first
            for cut in indices(first, stop):
                best = cut if self.ranking[cut] > self.ranking[best] else best
            self.ranking[best] = -1.0
            score_cuts(self.fitted, rows, bins, best, best + 1, scores)
            n_places -= scores[best] > 0
            if n_places == 0 or self.outcome.halt[0]:
                break


def shortlisted(
    outcome: Outcome, rows: Indices, build: Callable[[Outcome, Indices], Fitted], size: int
) -> Shortlist:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    fitted = build(outcome, rows)
    return Shortlist(outcome, fitted.null, fitted, size, np.empty(len(rows) + 1))

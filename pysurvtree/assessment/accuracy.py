"""The AUC, the concordance, the Brier score and the IPA, with each row's influence on them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.assessment.sample import Estimate, Sample, Target
from pysurvtree.metrics.pairs import Side, controls_of_each, with_twins_tied
from pysurvtree.metrics.scores import wolbers_sides


class Ranking(NamedTuple):
    """The order of the rows' risks, and which rows can be compared by it."""

    rank: Integers
    group: Codes | None  # rows that were held out together. Others were predicted by different fits
    twins: Codes | None  # rows that the model cannot tell apart


def brier(target: Target, risk: Floats) -> Estimate:
    sample, terms = target.sample, target.weight * (target.is_case - risk) ** 2
    value, influence = sample.mean(terms / sample.weight)
    return Estimate(value, influence + target.through_censoring(terms) / sample.total)


def ipa(score: Estimate, null: Estimate) -> Estimate:
    """The share of the null model's Brier score that the predictions remove."""
    if not null.value > 0:
        return Estimate(np.nan, null.influence)
    ratio = score.value / null.value
    return Estimate(1 - ratio, (ratio * null.influence - score.influence) / null.value)


def _shares(sample: Sample, pairs: list[tuple[Side, Side]], ranking: Ranking) -> tuple[float, list[Floats]]:
    """The share of concordant pairs, and for each side every row's part in the sum of (concordant − that share)."""

    def sums(cases: Side, controls: Side) -> Floats:
        count = partial(controls_of_each, cases, controls, ranking.rank)
        return with_twins_tied(count, ranking.group, ranking.twins) * cases.weight

    of_cases = [sums(*sides) for sides in pairs]
    concordant, total = np.sum([found.sum(axis=1) for found in of_cases], axis=0)
    if not total > 1e-9 * sample.weight.mean() ** 2:
        return np.nan, [sample.none.influence] * 2 * len(pairs)
    share, parts = float(concordant / total), []
    for (cases, controls), (below, compared) in zip(pairs, of_cases, strict=True):
        discordant, met = sums(controls._replace(key=-controls.key), cases._replace(key=-cases.key))
        for side, centred in ((cases, below - share * compared), (controls, (1 - share) * met - discordant)):
            parts.append(np.zeros(len(sample.weight)))
            parts[-1][side.rows] = centred / total
    return share, parts


def auc(target: Target, ranking: Ranking) -> Estimate:
    cases, controls = (
        Side(rows, np.full(len(rows), key), target.weight[rows])
        for key, rows in (
            (1, np.flatnonzero(target.is_case)),
            (0, np.flatnonzero(~target.is_case * target.weight)),
        )
    )
    area, (of_cases, of_controls) = _shares(target.sample, [(cases, controls)], ranking)
    terms = of_cases + of_controls
    return Estimate(area, terms / target.sample.weight + target.through_censoring(terms))


def concordance(target: Target, ranking: Ranking) -> Estimate:
    """Wolbers', up to the target's time."""
    sample = target.sample
    value, parts = _shares(sample, wolbers_sides(sample, target.cause, target.time), ranking)
    outlasted, followed, after_competing, competing = parts
    with_own_weight = outlasted + after_competing + competing
    # Those who outlast a case are weighted by G at the case's time, its censorings included.
    of_followed = outlasted, sample.place + ~sample.is_at_horizon(target.time)
    through_censoring = sample.through_censoring((with_own_weight, sample.place), of_followed)
    return Estimate(value, (with_own_weight + followed) / sample.weight + through_censoring)

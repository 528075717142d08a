"""How the outcome of a set of rows is summarised and compared, for each kind of tree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.engine.borrowing import Hierarchy, mean_curves, survival_curves
from pysurvtree.engine.roles import KnownTerms, is_adjusted
from pysurvtree.nonparametric.cause_curve import CauseCurve, incidence_curve
from pysurvtree.nonparametric.chi_square import Comparison
from pysurvtree.nonparametric.gray import compare_incidence
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve, split_by_group
from pysurvtree.nonparametric.log_rank import compare_survival
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.subdistribution import expected_incidence
from pysurvtree.regression.partial_likelihood import PartialLikelihood
from pysurvtree.regression.scaling import Scaled

Curve = SurvivalCurve | CauseCurve
Curves = dict[int, Mapping[int, Curve]]
MeanCurves = dict[int, dict[int, CauseCurve]]


class Prognosis(Protocol):
    """What leaves and prognostic groups report."""

    @property
    def test_name(self) -> str: ...

    @property
    def causes(self) -> tuple[int, ...]:
        """The numbers of the causes whose incidence matters; empty for survival."""

    def is_event(self, rows: Observations) -> Flags:
        """The rows that count as events."""

    def expected(self, data: Dataset) -> Floats:
        """The events expected of each row if all rows shared one prognosis, apart from any adjustment."""

    def compare(self, rows: Observations, in_first: Flags) -> Comparison:
        """A test of two sets of rows."""

    def curves(self, rows: Observations, sets: Hierarchy) -> Curves:
        """For each innermost set that has rows, by the strata that it has rows of."""

    def mean_curves(self, rows: Observations, sets: Hierarchy) -> MeanCurves:
        """The same for the mean number of events. Empty unless they recur."""


@dataclass(frozen=True)
class SingleEvent:
    """Kaplan-Meier curves, compared by the robust log-rank test."""

    efron: bool
    min_at_risk: int
    test_name: str = "robust log-rank"
    causes: tuple[int, ...] = ()

    def is_event(self, rows: Observations) -> Flags:
        return rows.y.event

    def expected(self, data: Dataset) -> Floats:
        table = RiskTable(data.rows)
        if not is_adjusted(data.schema):
            return table.expected_events()
        known = KnownTerms.of(data)
        scaled = Scaled.of(known.matrix, table.blocks()[0])
        likelihood = PartialLikelihood(table, scaled.matrix, self.efron, known.offset)
        return likelihood.expected(likelihood.fit(known.names)[1].parameters)

    def compare(self, rows: Observations, in_first: Flags) -> Comparison:
        found = compare_survival(rows, in_first.astype(np.int32), self.efron, robust=True)
        return found if found.df else Comparison.of(0.0, 1)

    def curves(self, rows: Observations, sets: Hierarchy) -> Curves:
        return dict(survival_curves(rows, sets, self.min_at_risk))

    def mean_curves(self, rows: Observations, sets: Hierarchy) -> MeanCurves:
        return mean_curves(rows, sets, self.min_at_risk)


@dataclass(frozen=True)
class Incidence:
    """Aalen-Johansen curves, compared by Gray's test. Events are those of the chosen causes."""

    causes: tuple[int, ...]
    rho: float

    @property
    def test_name(self) -> str:
        return "Gray" if len(self.causes) == 1 else "composite Gray"

    def is_event(self, rows: Observations) -> Flags:
        return np.isin(rows.y.status, self.causes)

    def expected(self, data: Dataset) -> Floats:
        return expected_incidence(data.rows, self.is_event(data.rows))

    def compare(self, rows: Observations, in_first: Flags) -> Comparison:
        found = compare_incidence(rows, in_first.astype(np.int32), list(self.causes), self.rho)
        return found if found.df else Comparison.of(0.0, 1)

    def curves(self, rows: Observations, sets: Hierarchy) -> Curves:
        return {
            leaf: {
                stratum: incidence_curve(own)
                for stratum, own in split_by_group(members, members.stratum).items()
            }
            for leaf, members in split_by_group(rows, sets.leaf_of_row).items()
        }

    def mean_curves(self, rows: Observations, sets: Hierarchy) -> MeanCurves:
        return {}

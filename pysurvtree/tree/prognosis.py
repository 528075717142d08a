"""How the outcome of a set of rows is summarised and compared, for each kind of tree."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.gray import composite_statistic, gray_statistic
from pysurvtree.nonparametric.incidence import CauseCurve, incidence_curve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve, split_by_group, survival_curve
from pysurvtree.nonparametric.log_rank import robust_statistic
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.subdistribution import SubdistributionTable

Curve = SurvivalCurve | CauseCurve


class Prognosis(Protocol):
    """What leaves and prognostic groups report."""

    @property
    def test_name(self) -> str: ...

    @property
    def causes(self) -> tuple[int, ...]:
        """The numbers of the causes whose incidence matters; empty for survival."""

    def is_event(self, rows: Observations) -> Flags:
        """The rows that count as events."""

    def expected(self, rows: Observations) -> Floats:
        """The events expected of each row if all rows shared one prognosis."""

    def compare(self, rows: Observations, in_first: Flags) -> tuple[float, int]:
        """A chi-square statistic for two sets of rows, and its degrees of freedom."""

    def curve(self, rows: Observations) -> Curve:
        """The curve of rows that share a stratum."""


def curves_by_stratum(prognosis: Prognosis, rows: Observations) -> dict[int, Curve]:
    return {
        stratum: prognosis.curve(members) for stratum, members in split_by_group(rows, rows.stratum).items()
    }


@dataclass(frozen=True)
class SingleEvent:
    """Kaplan-Meier curves, compared by the robust log-rank test."""

    efron: bool
    test_name: str = "robust log-rank"
    causes: tuple[int, ...] = ()

    def is_event(self, rows: Observations) -> Flags:
        return rows.y.event

    def expected(self, rows: Observations) -> Floats:
        return RiskTable(rows).expected_events()

    def compare(self, rows: Observations, in_first: Flags) -> tuple[float, int]:
        return robust_statistic(rows, in_first.astype(np.int32), 2, self.efron)[0], 1

    def curve(self, rows: Observations) -> SurvivalCurve:
        return survival_curve(rows)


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

    def expected(self, rows: Observations) -> Floats:
        expected = np.empty(len(rows))
        for stratum, members in split_by_group(rows, rows.stratum).items():
            expected[rows.stratum == stratum] = SubdistributionTable(
                members, self.is_event(members)
            ).expected_events()
        return expected

    def compare(self, rows: Observations, in_first: Flags) -> tuple[float, int]:
        side = in_first.astype(np.int32)
        if len(self.causes) == 1:
            return gray_statistic(rows, side, 2, self.causes[0], self.rho)[0], 1
        return composite_statistic(rows, side, list(self.causes), self.rho), len(self.causes)

    def curve(self, rows: Observations) -> CauseCurve:
        return incidence_curve(rows)

"""The result of `assess` and `cross_assess`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.assessment import tables
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.predictions import Predictions
from pysurvtree.assessment.reading import Outcome
from pysurvtree.data import settings
from pysurvtree.data.observations import Counts
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator import door

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings

PLOTS = ("all", "calibration", "time", "decision", "groups")
MOST_THRESHOLDS = 1_000


def read_thresholds(thresholds: Any) -> Floats:
    if thresholds is None:
        return np.arange(1, 100) / 100
    if not 1 <= np.size(thresholds) <= MOST_THRESHOLDS:
        raise InputError(f"There may be 1 to {MOST_THRESHOLDS:,} thresholds, not {np.size(thresholds):,}.")
    return np.unique([settings.probability("Each threshold", one) for one in np.ravel(thresholds).tolist()])


@dataclass(frozen=True, repr=False)
class Assessment:
    """How well some models predict, as `assess` and `cross_assess` return it.

    Printing it shows the scores and the main contrasts. In all the tables, an estimate that the rows cannot give is
    NaN, such as an AUC before the first event, and so are the limits if under 5 rows have had the event, or under 5
    are known not to have. [Assessing predictions](../assessment.md) explains each measure.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each `model`, `cause`, `time` and `measure`, with its `estimate`, `std_error`, `lower` and
        `upper`. The measures are "auc", "concordance", "brier", "ipa", "observed_expected",
        "calibration_intercept", "calibration_slope", "ici", "e50" and "e90".
    contrasts : pandas.DataFrame
        The differences between each `model` and each earlier one, `versus`, with the same columns and a `p_value`.
        The last three measures have none, since noise biases each model's by a different amount.
    calibration : pandas.DataFrame
        Each model's smooth calibration curve: the `observed` risk at each `predicted` one, with its `std_error`,
        `lower` and `upper`.
    calibration_groups : pandas.DataFrame
        The same for up to ten groups of rows, by their predicted risk. Each has its size `n`, its mean `predicted`
        risk, and its Aalen-Johansen estimate as `observed`. After `cross_assess` they are those of the first repeat.
    net_benefit : pandas.DataFrame
        The decision curves: for each `model` and `threshold`, the net benefit of treating the rows whose risk is
        above it, with its limits. The model "treat all" treats everyone, and treating no one has a benefit of 0.
    net_benefit_contrasts : pandas.DataFrame
        The differences in net benefit between the models, and from "treat all".
    over_time : pandas.DataFrame
        The AUC, Brier score and IPA at ten steps up to the last time, in the form of `scores`. Predictions that
        were given as numbers have only their own times.
    observed : pandas.DataFrame
        For each `cause` and `time`, the rows' number of `events` by then, their number at risk `n_risk`, and their
        Aalen-Johansen `risk`.
    groups, trend, membership : pandas.DataFrame
        For a fitted tree or its groups: each group's observed risk and hazard ratio, the test of their trend, and
        after cross-fitting how stable their members are. `GroupAssessment` describes the columns. They are empty
        for other models.
    notes : tuple of str
        Any cautions, which the printed result and the report show too.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.CauseSpecificCox().fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> result = pst.assess(model, others, times=2000, cause=2, thresholds=[0.2, 0.5])
    >>> result.net_benefit[["model", "threshold", "estimate", "lower", "upper"]].round(2)
                  model  threshold  estimate  lower  upper
    0  CauseSpecificCox        0.2      0.22   0.11   0.33
    1  CauseSpecificCox        0.5      0.06  -0.03   0.16
    2         treat all        0.2      0.15   0.02   0.27
    3         treat all        0.5     -0.37  -0.56  -0.17
    """

    scores: pd.DataFrame
    contrasts: pd.DataFrame
    calibration: pd.DataFrame
    predictions: Predictions
    outcome: Outcome
    method: str  # in words
    conf_level: float
    thresholds: Floats
    of_groups: GroupAssessment
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, predictions: Predictions, outcome: Outcome, method: str, level: float, thresholds: Floats
    ) -> Self:
        no_groups = GroupAssessment({}, predictions.given, [], predictions.times, outcome, method, level)
        return cls(
            *tables.main_tables(predictions, level),
            predictions,
            outcome,
            method,
            level,
            thresholds,
            no_groups,
        )

    @property
    def groups(self) -> pd.DataFrame:
        return self.of_groups.groups

    @property
    def trend(self) -> pd.DataFrame:
        return self.of_groups.trend

    @property
    def membership(self) -> pd.DataFrame:
        return self.of_groups.membership

    @property
    def counts(self) -> Counts:
        return self.predictions.counts

    @cached_property
    def _decision_curves(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return tables.decision_curves(self.predictions, self.conf_level, self.thresholds)

    @property
    def net_benefit(self) -> pd.DataFrame:
        return self._decision_curves[0]

    @property
    def net_benefit_contrasts(self) -> pd.DataFrame:
        return self._decision_curves[1]

    @cached_property
    def over_time(self) -> pd.DataFrame:
        return tables.over_time(self.predictions.over_time(), self.conf_level)

    @cached_property
    def observed(self) -> pd.DataFrame:
        return tables.observed(self.predictions)

    @cached_property
    def calibration_groups(self) -> pd.DataFrame:
        return tables.calibration_groups(self.predictions, self.conf_level)

    def plot(self, kind: str = "all", **options: Any) -> "Figure":
        """Draw the calibration with a histogram of the risks, the AUC and IPA over time, and the decision curve.

        Parameters
        ----------
        kind : {"all", "calibration", "time", "decision", "groups"}, default "all"
            Which of these to draw. "groups" draws the curves of the prognostic groups in their place.
        **options : dict, optional
            For "groups", the [options of every figure](../figures.md#options), such as `time_unit`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, with panels for each cause and time.
        """
        if settings.one_of("kind", kind, PLOTS) == "groups":
            return self.of_groups.plot(**options)
        if options:
            raise InputError(f"Only the plot of the groups takes {listing(options)}.")
        return door.figure(self, kind)

    def report(self) -> "Findings":
        """Gather the tables and plots for a page, or for a script.

        Returns
        -------
        Findings
            The report, which `to_html` and `to_json` write. It holds no row's outcome or prediction.
        """
        return cast("Findings", door.make("report", self))

    def to_frame(self) -> pd.DataFrame:
        """Give the scores as a data frame.

        Returns
        -------
        pandas.DataFrame
            A copy of `scores`.
        """
        return self.scores.copy()

    def __repr__(self) -> str:
        return door.text(self)

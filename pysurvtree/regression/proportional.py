"""What the models with an unspecified baseline hazard share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.observations import Observations
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.base import Regression
from pysurvtree.regression.baseline import Baseline, capped_exp
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import Problem, RegressionRows
from pysurvtree.regression.proportionality import Proportionality, proportionality
from pysurvtree.regression.residuals import RESIDUALS, AtEstimate


def first_event_baseline(rows: Observations, fails: Flags, linear: Floats, efron: bool) -> Baseline | None:
    """The rate of all events is not the hazard of a first, because some subjects are more prone than others."""
    if not (rows.histories and rows.has_recurrences):
        return None
    is_first = ~rows.histories.after_event
    table = RiskTable(rows.take(is_first), fails[is_first])
    return Baseline.of(HazardFit(table, table.tie_parts(efron), linear[is_first]), np.zeros(table.n_steps))


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedProportionalHazards(FittedRegression):
    residual_kinds: ClassVar[tuple[str, ...]] = RESIDUALS
    baseline: Baseline
    first_baseline: Baseline | None = None  # of the first events, if the model does not explain who has more

    @property
    def survival_baseline(self) -> Baseline:
        return self.first_baseline or self.baseline

    def at_estimate(self, rows: RegressionRows) -> AtEstimate:
        problem = Problem.of(self.settings, rows, self.design)
        table = RiskTable(problem.rows, problem.events_of(self.settings.get("cause")))
        return AtEstimate(
            problem, self.coef, table, self.settings["ties"] == "efron", self.log_frailties(problem)
        )

    @property
    def tests_are_robust(self) -> bool:
        return True

    def log_frailties(self, problem: Problem) -> Floats | float:
        return 0.0

    def cumulative_hazard(self, X: Any, times: Any, strata: Any, of_first_event: bool = False) -> Floats:
        linear = self.linear_predictor(X)
        return (self.survival_baseline if of_first_event else self.baseline).cumulative_hazard(
            linear, self.schema.stratum_numbers(X, strata, len(linear)), read_times(times)
        )

    def survival_of(self, cumulative_hazard: Floats) -> Floats:
        return np.exp(-cumulative_hazard)

    def survival(self, X: Any, times: Any, strata: Any) -> Floats:
        return self.survival_of(self.cumulative_hazard(X, times, strata, of_first_event=True))

    def hazards_along(self, X: Any, stratum: Codes) -> Callable[[Integers, Floats], Floats]:
        """For some of these rows and a grid, rows x 1 x times of the hazard since the grid's previous time."""
        linear = self.linear_predictor(X)

        def hazards(rows: Integers, grid: Floats) -> Floats:
            numbers, place = np.unique(stratum[rows], return_inverse=True)
            jumps = np.array([self.survival_baseline.log_jumps(number, grid) for number in numbers])
            return capped_exp(linear[rows, None] + jumps[place])[:, None]

        return hazards

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        return paths.predict(times, self.hazards_along(X, stratum), (True,), np.empty(0), self.survival_of)

    def baseline_jumps(self) -> Floats:
        """When all predictors are zero."""
        return self.baseline.at_zero()

    def baseline_hazard(self) -> pd.DataFrame:
        baseline, labels = self.baseline, self.schema.strata
        hazard = pd.Series(self.baseline_jumps()).groupby(baseline.stratum).cumsum()
        strata = {"stratum": [labels[number] for number in baseline.stratum]} if labels else {}
        return pd.DataFrame({**strata, "time": baseline.time, "cumulative_hazard": hazard})


Model = TypeVar("Model", bound=FittedProportionalHazards)


class ProportionalHazards(Regression[Model]):
    """The base of the Cox, frailty and Fine-Gray models."""

    def predict_cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the cumulative hazard of each row at each time.

        If events recur, this is their mean number. In a frailty model it is the hazard at a frailty of 1, and
        in a Fine-Gray model it is the subdistribution hazard.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The cumulative hazard, which is NaN for a row with a missing predictor.
        """
        return self.model_.cumulative_hazard(X, times, strata)

    def baseline_hazard(self) -> pd.DataFrame:
        """Tabulate the cumulative hazard of a row whose predictors are all zero.

        For a Cox model, this equals R's `basehaz(fit, centered = FALSE)` at the event times. In a frailty
        model it is the hazard at a frailty of 1, and in a Fine-Gray model it is the running sum of the
        `bfitj` of `crr`.

        Returns
        -------
        pandas.DataFrame
            A row for each event time, with the columns `time` and `cumulative_hazard`. With strata, each has
            its own rows, and the first column is `stratum`.
        """
        return self.model_.baseline_hazard()

    def residuals(self, kind: str = "martingale", data: Any = None) -> pd.Series | pd.DataFrame:
        """Compute residuals, as R's `residuals` does for a Cox model.

        - "martingale" is a row's observed less its expected events. Plotted against a predictor, it shows the
          shape of the effect that the model misses.
        - "deviance" is the same on a more symmetric scale, on which outliers stand out.
        - "score" is the row's share of the score of each coefficient, before case weights.
        - "dfbeta" is about how much each coefficient would fall without the row.
        - "schoenfeld" is the predictors of a row that fails, less their mean among the rows at risk then.
        - "scaled_schoenfeld" is the same as an estimate of the coefficients at that time.

        A `GammaFrailtyCox` takes its frailties as known, and has no "score" or "dfbeta". A `FineGray` has only
        the two kinds of Schoenfeld residuals.

        Parameters
        ----------
        kind : str, default "martingale"
            One of the kinds above.
        data : pandas.DataFrame or dict, optional
            The rows of the fit. They are needed only if the model was saved without them.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A value for each row that the fit used, under its label in the data. The last four kinds have a column
            for each coefficient. Schoenfeld residuals have a row for each event, indexed by its time, in the
            order of strata and times.
        """
        model = self.model_
        settings.one_of(f"For a {model.name}, kind", kind, model.residual_kinds)
        rows = model.rows_from(self.rows_, data)
        return model.at_estimate(rows).residuals(kind, rows.labels)


class Cox(ProportionalHazards[Model]):
    """The base of the Cox models with and without a frailty."""

    def test_proportionality(self, transform: Any = "km", data: Any = None) -> Proportionality:
        """Test whether each term's hazard ratio is constant in time, as R's `cox.zph` does.

        It is the score test of adding the term times a function of time. R's test assumes independent rows, and
        rejects too often with clusters. So if the model has robust errors, the p-value comes from the robust
        score statistic, and R's stands beside it. A frailty model is tested with its frailties held fixed.

        Parameters
        ----------
        transform : {"km", "rank", "identity", "log"} or callable, default "km"
            The function of time. "km" is one minus the Kaplan-Meier curve, which keeps a few late events from
            deciding the test. A function takes and returns an array of times.
        data : pandas.DataFrame or dict, optional
            The rows of the fit. They are needed only if the model was saved without them.

        Returns
        -------
        Proportionality
            The `table` of tests, and a `plot` of each effect against time.
        """
        model = self.model_
        at = model.at_estimate(model.rows_from(self.rows_, data))
        return proportionality(at, transform, model.tests_are_robust)

"""A fitted additive Cox model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.additive.hazards import Hazards
from pysurvtree.additive.shapley import shapley_values
from pysurvtree.additive.terms import SMOOTH, Terms
from pysurvtree.additive.uncertainty import Uncertainty
from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.paths import Paths
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.errors import InputError


@dataclass(frozen=True)
class AdditiveRows:
    data: Dataset  # all with a positive weight, also those after a first event


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedAdditive(IncidenceModel):
    name = "AdditiveCox"
    terms: Terms
    hazards: Hazards
    penalties: Floats  # blocks x causes
    uncertainty: tuple[Uncertainty, ...]  # of each cause
    spread: Floats  # predictors x causes: the standard deviation of each term over the rows
    end_of_follow_up: float

    @property
    def last_time(self) -> float:
        return self.end_of_follow_up

    def rows_from(self, kept: AdditiveRows | None, data: Any) -> Dataset:
        """The rows of the fit: those that the estimator kept, or the same ones in `data`."""
        if data is None:
            if kept is None:
                raise InputError("This model was saved without its rows. Give them to report as data=.")
            return kept.data
        if difference := self.schema.difference_from_fit(data):
            raise InputError(f"This needs the rows that the model was fitted on. {difference}")
        return self.schema.read(data).with_positive_weight()

    def linear_of(self, values: Floats) -> Floats:
        return self.terms.linear(values, self.hazards.coef)

    def terms_of(self, values: Floats) -> Floats:
        """Rows x predictors x causes."""
        return np.stack(
            [self.terms.effect(place, x, self.hazards.coef) for place, x in enumerate(values.T)], axis=1
        )

    def incidence_of(self, values: Floats, times: Floats, by_cause: bool = True) -> Floats:
        incidence = self.hazards.incidence(self.linear_of(values), times)
        return incidence if by_cause else np.minimum(incidence.sum(axis=1, keepdims=True), 1.0)

    def time_lost_of(self, values: Floats, tau: float | None) -> Floats:
        return self.hazards.time_lost(self.linear_of(values), self.last_time if tau is None else tau)

    def rankings_of(self, values: Floats, tau: float | None) -> Floats:
        return self.hazards.rankings(
            self.linear_of(values), self.last_time if tau is None else tau, self.counts.has_entry
        )

    def shapley_values(self, rows: Any, values: Floats, time: float, cause: int) -> tuple[float, Floats]:
        def risk(linear: Floats) -> Floats:
            return self.hazards.incidence(linear, np.array([time]))[:, cause, 0]

        return float(risk(np.zeros((1, len(self.causes))))[0]), shapley_values(self.terms_of(values), risk)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        linear = self.linear_of(self.values(X))

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return np.diff(self.hazards.cumulative(linear[rows], grid), prepend=0.0)

        jump_times = self.hazards.time if len(self.causes) > 1 else np.empty(0)
        return paths.predict(
            times, hazards, self.schema.coding.causes, jump_times, lambda hazard: np.exp(-hazard)
        )

    @property
    def columns(self) -> pd.MultiIndex:
        labels = [
            (name, block.kind, number)
            for name, term in zip(self.schema.encoding.names, self.terms.terms, strict=True)
            for block in term.blocks
            for number in range(1, block.size + 1)
        ]
        return pd.MultiIndex.from_tuples(labels, names=["predictor", "part", "number"])

    def by_column(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self.columns, pd.Index(self.causes, name="cause"), copy=True)

    @property
    def column_penalties(self) -> Floats:
        return np.repeat(self.penalties, [block.size for block in self.terms.blocks], axis=0)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cause and predictor."""
        names = self.schema.encoding.names
        feature = np.repeat(np.arange(len(names)), [len(term.blocks) for term in self.terms.terms])
        is_smooth = np.array([block.kind == SMOOTH for block in self.terms.blocks], np.bool_)
        columns = {
            name: np.concatenate(
                [
                    np.bincount(feature, own.degrees_of_freedom * counted, len(names))
                    for own in self.uncertainty
                ]
            )
            for name, counted in (("df", True), ("smooth_df", is_smooth))
        }
        index = pd.MultiIndex.from_product([self.causes, names], names=["cause", "predictor"])
        return pd.DataFrame({"spread": self.spread.T.ravel(), **columns}, index)

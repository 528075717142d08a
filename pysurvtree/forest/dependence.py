"""Partial dependence: the mean prediction when every row is given the same value of one predictor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.predictors import Predictor
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.forest.fitted import FittedForest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.blend.fitted import FittedBlend

_N_VALUES = 20


@dataclass(frozen=True, repr=False)
class PartialDependence:
    """The mean predictions at each value of one predictor, as `partial_dependence` returns them.

    Attributes
    ----------
    predictor : str
        The name of the predictor.
    values : list
        The values that all rows were given in turn.
    causes : tuple
        The causes' labels, in the order of the arrays.
    times : ndarray of shape (n_times,)
        The distinct times that were asked for, in ascending order. There may be none.
    tau : float
        The time up to which time lost is counted.
    incidence : ndarray of shape (n_values, n_causes, n_times)
        The mean cumulative incidence.
    years_lost : ndarray of shape (n_values, n_causes)
        The mean time lost, which is the incidence integrated up to `tau`. It is in the units of the data, which
        need not be years.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> forest = pst.CompetingRisksForest(100, random_state=1)
    >>> forest = forest.fit_formula("Surv(time, status) ~ age + bili + albumin + sex", pbc)
    >>> result = forest.partial_dependence("bili", times=1826, values=[1, 5])
    >>> result.incidence[:, 1, 0].round(2)  # death within 5 years, at each value
    array([0.12, 0.58])
    """

    predictor: str
    values: list[Any]
    causes: tuple[Any, ...]
    times: Floats
    tau: float
    incidence: Floats
    years_lost: Floats

    def to_frame(self) -> pd.DataFrame:
        """Put the results into one table.

        Returns
        -------
        pandas.DataFrame
            One row for each `value` and `cause`, which form the index. It has the column `years_lost`, and for
            each time a column such as `incidence_at_365`.
        """
        index = pd.MultiIndex.from_product([self.values, self.causes], names=["value", "cause"])
        table = pd.DataFrame({"years_lost": self.years_lost.ravel()}, index)
        table[[f"incidence_at_{time:.15g}" for time in self.times]] = self.incidence.reshape(
            len(index), len(self.times)
        )
        return table

    def plot(self) -> "Figure":
        """Draw the time lost, and the incidence at each time, against the values of the predictor.

        There may be up to 8 times.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return door.figure(self)

    def __repr__(self) -> str:
        heading = f"Partial dependence on {self.predictor}, with years lost up to {self.tau:g}"
        return f"{heading}\n{self.to_frame().round(4).to_string()}"


def _usual_values(predictor: Predictor, column: Floats) -> list[Any]:
    known = column[~np.isnan(column)]
    if predictor.levels is not None:
        return [predictor.levels[int(code)] for code in np.unique(known)]
    distinct = np.unique(known)
    if len(distinct) > _N_VALUES:
        distinct = np.unique(np.quantile(known, np.linspace(0.025, 0.975, _N_VALUES), method="nearest"))
    return list(distinct.tolist())


def partial_dependence(
    model: "FittedForest | FittedBlend",
    own: Dataset | None,
    data: Any,
    asked: str,
    times: Any,
    tau: float | None,
    values: Any,
) -> PartialDependence:
    """Over the fit's `own` rows with their weights, or else over the predictors in `data`."""
    rows, feature = model.values(data) if own is None else own.values, model.place_of(asked)
    weights = np.ones(len(rows)) if own is None else own.rows.weight
    predictor = model.schema.encoding.predictors[feature]
    name = predictor.name
    shown = as_column(_usual_values(predictor, rows[:, feature]) if values is None else values, "values")
    if shown.empty or not len(rows):
        raise InputError(f"There are no rows, or no values of {name!r} to try.")
    times = np.unique(read_times([] if times is None else times))
    end = model.last_time if tau is None else tau

    def means(code: float) -> tuple[Floats, Floats]:
        changed = rows.copy()
        changed[:, feature] = code
        return model.mean_predictions(changed, weights / weights.sum(), times, end)

    codes = predictor.encode(shown, False).tolist()
    found = model.workers.map(means, codes, "Partial dependence", unit="value", local=True)
    incidence, years_lost = map(np.array, zip(*found, strict=True))
    return PartialDependence(name, shown.tolist(), tuple(model.causes), times, end, incidence, years_lost)

"""Rows' predicted risks, divided among their predictors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.predictors import Predictor
from pysurvtree.errors import InputError
from pysurvtree.estimator import door

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Explanation:
    """The SHAP values of some rows' risks, as `explain` returns them.

    A row's values add up to its `risk` less the `base_value`. They describe the model, and do not say what would
    happen if a predictor were changed in a patient.

    Attributes
    ----------
    values : pandas.DataFrame
        A row for each row that was explained, and a column for each predictor, in units of probability.
    base_value : float
        The risk when no predictor is known.
    risk : ndarray of shape (n_rows,)
        The predicted risks, as `predict_risk` gives them.
    data : pandas.DataFrame
        The predictors' values, in the layout of `values`.
    time : float
        The time by which the risk is predicted.
    cause : label
        The cause whose risk it is.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> model = pst.AdditiveCox().fit_formula("Surv(time, status) ~ age + bili + albumin + sex", pbc)
    >>> result = model.explain(pbc[:1], 1826, cause=2)
    >>> result.values.iloc[0].idxmax()
    'bili'
    """

    values: pd.DataFrame
    base_value: float
    risk: Floats
    time: float
    cause: Any
    encoded: Floats
    predictors: tuple[Predictor, ...]

    @property
    def data(self) -> pd.DataFrame:
        columns = {
            one.name: pd.Categorical.from_codes(np.nan_to_num(x, nan=-1).astype(int), pd.Index(one.levels))
            if one.levels
            else x
            for one, x in zip(self.predictors, self.encoded.T, strict=True)
        }
        return pd.DataFrame(columns, self.values.index)

    def to_shap(self) -> Any:
        """Convert to the form that the plots of the shap package take, which must be installed.

        Returns
        -------
        shap.Explanation
            Pass it to `shap.plots.beeswarm`, or one of its rows to `shap.plots.waterfall`. Its `data` has the
            numbers of a factor's levels, and its `display_data` their names.
        """
        try:
            import shap
        except ImportError:
            raise InputError("to_shap needs the shap package. Install it with: pip install shap") from None
        return shap.Explanation(
            self.values.to_numpy(copy=True),
            base_values=np.full(len(self.risk), self.base_value),
            data=self.encoded.copy(),
            display_data=self.data.astype(object).to_numpy(),
            feature_names=list(self.values.columns),
        )

    def plot(self, row: int = 0, ax: "Axes | None" = None, *, top: int = 10) -> "Axes":
        """Draw how one row's predictors lead from the base value to its risk.

        Parameters
        ----------
        row : int, default 0
            The row's position among those that were explained, from 0.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        top : int, default 10
            The number of predictors that get a bar of their own. The rest share one.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        if settings.whole_number("row", row, 0) >= len(self.risk):
            raise InputError(f"row is a position, and must be below the number of rows, {len(self.risk):,}.")
        return door.axes(self, row, ax, settings.whole_number("top", top, 1))

    def __repr__(self) -> str:
        heading = f"SHAP values of the risk of cause {label(self.cause)} by time {label(self.time)}"
        table = self.values.copy()
        table.insert(0, "(risk)", self.risk, allow_duplicates=True)
        shown = table.to_string(float_format="{:.4f}".format, max_rows=20, max_cols=14)
        return f"{heading}, from a base value of {self.base_value:.4f}\n{shown}"

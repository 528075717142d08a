"""A regression's results as a table and as text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats


@dataclass(frozen=True, repr=False)
class Summary:
    """`table` has one row per coefficient. Printing the summary shows it with its context."""

    heading: str
    table: pd.DataFrame
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def __repr__(self) -> str:
        shown = (
            self.table.rename_axis(None).to_string(float_format="{:.4g}".format)
            if len(self.table)
            else "No predictors."
        )
        return "\n".join([self.heading, "", shown, "", *self.notes])


def coefficient_table(
    names: list[str], coef: Floats, covariances: dict[str, Floats], level: float
) -> pd.DataFrame:
    """A column of errors for each covariance, by its name. The last one gives the tests and limits."""
    errors = {name: np.sqrt(np.diag(covariance)) for name, covariance in covariances.items()}
    error = list(errors.values())[-1]
    reach = special.ndtri((1 + level) / 2) * error
    with np.errstate(over="ignore"):
        ratios = {"hazard_ratio": np.exp(coef), "lower": np.exp(coef - reach), "upper": np.exp(coef + reach)}
    tests = {"z": coef / error, "p_value": 2 * special.ndtr(-np.abs(coef / error))}
    return pd.DataFrame({"coef": coef, **errors, **tests, **ratios}, index=pd.Index(names, name="term"))


def tabulate_tests(tests: dict[str, tuple[float, int]]) -> pd.DataFrame:
    """Chi-square statistics by name, with their degrees of freedom."""
    rows = [(statistic, df, special.chdtrc(df, max(statistic, 0.0))) for statistic, df in tests.values()]
    return pd.DataFrame(rows, pd.Index(list(tests), name="test"), ["statistic", "df", "p_value"])


def describe_tests(tests: pd.DataFrame) -> list[str]:
    return [
        f"{name[0].upper()}{name[1:]} test: {statistic:.4g} on {df} df, p = {p_value:.3g}"
        for name, statistic, df, p_value in tests.itertuples()
    ]

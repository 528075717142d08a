"""A regression's results as a table and as text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from pysurvtree.arrays import Floats


@dataclass(frozen=True, repr=False)
class Summary:
    """The results of a regression model, as its `summary` method returns them.

    Printing it shows the table of coefficients between the heading and the notes.

    Attributes
    ----------
    heading : str
        The name of the model, its formula if it has one, and the size of the data.
    table : pandas.DataFrame
        A row for each coefficient, indexed by its name, and for `CauseSpecificCox` by its cause first. The
        columns are:

        - `coef`, the log hazard ratio.
        - The model's standard errors: `se` if it has one kind, `naive_se` and `robust_se` if it has a
          sandwich variance, and `exact_se` and `sparse_se` for `GammaFrailtyCox`. If the model has
          `adjusted_errors_`, `adjusted_se` follows. The tests and limits use the last of these columns.
        - `df`, the degrees of freedom, if the tests and limits use Student's t in place of the normal
          distribution.
        - `z`, the coefficient divided by its standard error, and its two-sided `p_value`.
        - `hazard_ratio`, with its confidence limits `lower` and `upper`.
    notes : tuple of str
        The lines under the table. They say which standard error is used, and give the likelihood, any frailty
        variance and any tests of the whole model.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes)
    >>> summary = model.summary(conf_level=0.9)
    >>> summary.table[["hazard_ratio", "lower", "upper"]].round(3)
          hazard_ratio  lower  upper
    term
    trt           0.46  0.361  0.586
    >>> summary.notes[0]
    'z, p_value and the 90% limits of the hazard ratio use robust_se.'
    """

    heading: str
    table: pd.DataFrame
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Give the table of coefficients as a data frame.

        Returns
        -------
        pandas.DataFrame
            A copy of `table`, with a row for each coefficient.
        """
        return self.table.copy()

    def __repr__(self) -> str:
        shown = (
            (self.table if self.table.index.nlevels > 1 else self.table.rename_axis(None)).to_string(
                float_format="{:.4g}".format
            )
            if len(self.table)
            else "No predictors."
        )
        return "\n".join([self.heading, "", shown, "", *self.notes])


def coefficient_table(
    names: list[str], coef: Floats, errors: dict[str, Floats], level: float, df: Floats | None
) -> pd.DataFrame:
    """A column for each kind of error. The last gives the tests and limits, with Student's t if there are `df`."""
    error, law = list(errors.values())[-1], stats.norm() if df is None else stats.t(df)
    margin = law.ppf((1 + level) / 2) * error
    with np.errstate(over="ignore"):
        ratios = {
            "hazard_ratio": np.exp(coef),
            "lower": np.exp(coef - margin),
            "upper": np.exp(coef + margin),
        }
    tests = {
        **({} if df is None or np.isinf(df).all() else {"df": df}),
        "z": coef / error,
        "p_value": 2 * law.sf(np.abs(coef / error)),
    }
    return pd.DataFrame({"coef": coef, **errors, **tests, **ratios}, index=pd.Index(names, name="term"))


def tabulate_tests(tests: dict[str, tuple[float, int]], p_values: dict[str, float]) -> pd.DataFrame:
    """Chi-square statistics by name, with their degrees of freedom. Corrected `p_values` replace the chi-square's."""
    rows = [(statistic, df, special.chdtrc(df, max(statistic, 0.0))) for statistic, df in tests.values()]
    table = pd.DataFrame(rows, pd.Index(list(tests), name="test"), ["statistic", "df", "p_value"])
    if p_values:
        table["uncorrected_p_value"] = table["p_value"]
        table.loc[list(p_values), "p_value"] = list(p_values.values())
    return table


def corrected_p_values(tests: pd.DataFrame) -> dict[str, float]:
    differs = tests["p_value"] != tests.get("uncorrected_p_value", tests["p_value"])
    return {str(name): float(p_value) for name, p_value in tests.loc[differs, "p_value"].items()}


def describe_tests(tests: pd.DataFrame) -> list[str]:
    lines, corrected = [], corrected_p_values(tests)
    for name, statistic, df, p_value, *in_r in tests.itertuples():
        result = f"{statistic:.4g} on {df} df, p = {in_r[0] if name in corrected else p_value:.3g}"
        if name in corrected:
            verdict = "too few clusters for a p-value" if np.isnan(p_value) else f"p = {p_value:.3g}"
            result = f"{verdict} (R, which does not allow for few clusters or a small group: {result})"
        lines.append(f"{name[0].upper()}{name[1:]} test: {result}")
    return lines

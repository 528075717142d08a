"""Grambsch and Therneau's score test of proportional hazards, and each effect as a smooth function of time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.formula.bases import natural_spline
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.nonparametric.chi_square import quadratic_form
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.regression.partial_likelihood import cluster_sums
from pysurvtree.regression.residuals import AtEstimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRANSFORMS = ("km", "rank", "identity", "log")
_N_POINTS = 50


@dataclass(frozen=True, repr=False)
class Proportionality:
    """A test of proportional hazards, as `test_proportionality` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each term and then one named "GLOBAL", with the columns `statistic`, `df` and `p_value`. A small
        p-value says that the term's effect changes with time. If the model has robust errors, `p_value` comes
        from the added column `robust_statistic`, and `uncorrected_p_value` is R's.
    transform : str
        The function of time against which a trend was tested.
    residuals : pandas.DataFrame
        The scaled Schoenfeld residuals, with a row for each event, indexed by its time, and a column for each
        term. They scatter around the term's coefficient at that time. For a term with several coefficients, they
        scatter around a factor that multiplies them all, and that is 1 on average.
    curves : pandas.DataFrame
        A natural spline through each term's residuals, with 95% limits. The columns are `term`, `time`,
        `transformed_time`, `estimate`, `lower`, `upper`, and `constant` for the model's own value.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> model = pst.CoxModel(cause=2).fit_formula("Surv(time, status) ~ age + edema", pbc)
    >>> figure = model.test_proportionality().plot()
    """

    table: pd.DataFrame
    transform: str
    residuals: pd.DataFrame
    curves: pd.DataFrame
    transformed_times: Floats  # of the residuals
    coefficients_of: dict[str, int]  # how many each term has

    def plot(self, terms: Any = None, *, residuals: bool = True) -> "Figure":
        """Draw each term's effect against time. With proportional hazards it is level.

        Parameters
        ----------
        terms : str or list of str, optional
            The terms to draw. By default all are drawn, up to 24.
        residuals : bool, default True
            Whether to draw each event's residual. These show the predictors of single rows.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, with a panel for each term.
        """
        return door.figure(self, terms, residuals)

    def __repr__(self) -> str:
        shown = self.table.rename_axis(None).to_string(float_format="{:.4g}".format)
        robust = (
            "\np_value allows for the clusters or weights, by robust_statistic. R's is uncorrected_p_value."
        )
        return (
            f"Test of proportional hazards, against the {self.transform} transform of time\n\n{shown}"
            + robust * ("robust_statistic" in self.table)
        )


def proportionality(at: AtEstimate, transform: Any, is_robust: bool) -> Proportionality:
    problem, times = at.problem, at.table.time
    problem.require_coefficients("a test of proportional hazards")
    with np.errstate(all="ignore"):
        of_step = np.asarray(_transform(at, transform)(times), dtype=float)
    if of_step.shape != times.shape or not np.isfinite(of_step).all() or not np.ptp(of_step):
        raise InputError(
            "The transform must be finite at each event time, and must differ between two of them."
        )
    terms = problem.design.term_columns(problem.schema.encoding.names)
    tested: list[Any] = [*(at.to_data[:, columns] for columns in terms.values()), np.eye(len(at.coef))]
    table = _tests(at, (of_step - of_step.mean()) / of_step.std(), tested, is_robust)
    table.index = pd.Index([*terms, "GLOBAL"], name="term")

    combinations = np.zeros((len(at.coef), len(terms)))
    constants = np.ones(len(terms))
    for index, columns in enumerate(terms.values()):
        coef = at.coef[columns]
        combinations[columns, index], constants[index] = (coef, 1.0) if len(coef) > 1 else (1.0, coef[0])
    effects, steps = constants + at.effects_at_failures(combinations), at.table.stop[at.failures] - 1
    curves = [
        _smooth(at, times[steps], of_step[steps], effect).assign(constant=constant)
        for effect, constant in zip(effects.T, constants, strict=True)
    ]
    return Proportionality(
        table,
        transform if isinstance(transform, str) else "given",
        pd.DataFrame(effects, pd.Index(times[steps], name="time"), list(terms)),
        pd.concat(curves, keys=list(terms), names=["term"]).reset_index("term").reset_index(drop=True),
        of_step[steps],
        {name: columns.stop - columns.start for name, columns in terms.items()},
    )


def _transform(at: AtEstimate, transform: Any) -> Callable[[Floats], Any]:
    """As in R, ranks and the Kaplan-Meier curve take no account of strata and weights."""
    if callable(transform):
        return transform  # type: ignore[no-any-return]
    rows = at.problem.rows
    if settings.one_of("transform", transform, TRANSFORMS) == "km":
        plain = replace(rows, weight=np.ones(len(rows)), stratum=np.zeros_like(rows.stratum))
        table = RiskTable(plain, at.table.fails)
        failed = 1 - np.cumprod(1 - table.events / table.at_risk)
        return lambda times: step_values(table.time, np.append(0.0, failed[:-1]), times, 0.0)
    if transform == "rank":
        exits = np.sort(rows.y.time)
        return lambda times: (np.searchsorted(exits, times) + np.searchsorted(exits, times, "right") + 1) / 2
    return np.log if transform == "log" else np.asarray


def _tests(at: AtEstimate, of_step: Floats, tested: list[Floats], is_robust: bool) -> pd.DataFrame:
    """The score test of adding columns times the function of time, given the model's own."""
    fit, rows, trend = at.fit, at.problem.rows, of_step[at.fit.parts.step]
    cross = at.likelihood.information(fit, trend)
    explained = np.linalg.solve(at.information, cross)
    variance = at.likelihood.information(fit, trend**2) - cross @ explained
    of_trend = fit.martingale_integral(trend)
    scores = [
        column * of_trend - fit.martingale_integral(trend * fit.mean(column)) for column in at.scaled.matrix.T
    ]
    sums = cluster_sums(np.array(scores) - (at.scores @ explained).T, rows)
    score, n_clusters, found = sums.sum(axis=1), len(np.unique(rows.cluster[at.scaled.block >= 0])), []
    for directions in tested:
        # On this scale, a trend that the data cannot show has a variance near 0, and any other one near 1.
        unit = np.linalg.solve(np.linalg.cholesky(directions.T @ at.information @ directions), directions.T)
        statistic, df = quadratic_form(unit @ score, unit @ variance @ unit.T, 1e-11)
        row = {"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic) if df else np.nan}
        if is_robust:
            robust = quadratic_form(unit @ score, (unit @ sums) @ (unit @ sums).T, 1e-20)[0]
            # Hotelling's law, since this statistic cannot exceed the number of clusters.
            p_value = stats.beta.sf(robust / n_clusters, df / 2, (n_clusters - df) / 2)
            row |= {"p_value": p_value, "robust_statistic": robust, "uncorrected_p_value": row["p_value"]}
        found.append(row)
    return pd.DataFrame(found)


def _smooth(at: AtEstimate, times: Floats, transformed: Floats, effect: Floats) -> pd.DataFrame:
    """By least squares on up to 4 degrees of freedom, with robust limits."""
    rows, is_known = at.problem.rows.take(at.failures), ~np.isnan(effect)
    rows, times, x, effect = rows.take(is_known), times[is_known], transformed[is_known], effect[is_known]
    knots = np.unique(np.quantile(x, np.linspace(0, 1, int(np.clip(len(np.unique(x)) // 3, 2, 4)))))
    spline = natural_spline(x, knots[1:-1], knots[[0, -1]]) if len(knots) > 1 else np.empty((len(x), 0))
    basis = np.column_stack([np.ones(len(x)), spline])
    solver = np.linalg.pinv((basis.T * rows.weight) @ basis) @ (basis.T * rows.weight)
    coef = solver @ effect
    by_cluster = sparse.csr_array((effect - basis @ coef, (rows.cluster, np.arange(len(x)))))
    order = np.argsort(x, kind="stable")
    shown = order[np.unique(np.searchsorted(x[order], np.linspace(x.min(), x.max(), _N_POINTS)))]
    influence = by_cluster @ (solver / (1.0 if rows.needs_robust_errors else np.sqrt(rows.weight))).T
    variance = ((basis[shown] @ (influence.T @ influence)) * basis[shown]).sum(axis=1)
    estimate, margin = (
        basis[shown] @ coef,
        critical_value(0.95, few_clusters(rows)) * np.sqrt(np.abs(variance)),
    )
    limits = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame({"time": times[shown], "transformed_time": x[shown], **limits})

"""Robust errors and tests that hold their level with few clusters, or with a group that expects few events.

The fit pulls each cluster's residuals towards zero, so the sandwich is too small, and it is itself uncertain. We
follow Bell and McCaffrey (2002): undo that shrinkage, and use Student's t with Satterthwaite's degrees of freedom.
Both come from the linear model that has the fit's columns, with each row weighted by its expected events.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.chi_square import Comparison, quadratic_form
from pysurvtree.nonparametric.effective_clusters import (
    ENOUGH_FOR_A_TEST,
    ENOUGH_FOR_LIMITS,
    effective_clusters,
)
from pysurvtree.nonparametric.few_events import NullModel, with_few_events
from pysurvtree.regression.newton import Point
from pysurvtree.regression.partial_likelihood import PartialLikelihood, cluster_sums
from pysurvtree.regression.scaling import Scaled

_ENOUGH_IN_A_CATEGORY = 10
# A cluster that keeps less than this share of its variance has a coefficient of its own, and no residual to judge by.
_FITTED_EXACTLY = 1e-6
_NEGLIGIBLE_SHARE = 0.01
_NO_PART = 1e-16


@dataclass(frozen=True)
class AdjustedErrors:
    """The standard errors and degrees of freedom that a summary uses where a model's usual errors would mislead.

    With few clusters, the sandwich variance of a Cox or Fine-Gray model is too small, and is itself
    uncertain. It is then replaced by Bell and McCaffrey's bias-reduced sandwich, and the normal distribution
    by Student's t with Satterthwaite's degrees of freedom. The errors of a frailty model are adjusted for few
    clusters too, and also for sampling weights and for recurrent events in subjects inside larger clusters.

    A fitted model holds this object as `adjusted_errors_`.

    Attributes
    ----------
    std_error : ndarray of shape (n_coef,)
        Each coefficient's standard error, which the summary calls `adjusted_se`. One cluster cannot show how
        much clusters vary, so in a Cox or Fine-Gray model it is NaN for a coefficient that compares a single
        cluster with others.
    df : ndarray of shape (n_coef,)
        Each coefficient's degrees of freedom for Student's t. They are infinite where the normal distribution
        is used, and NaN where the standard error is.
    note : str
        The reason for the adjustment, as the summary prints it.

    References
    ----------
    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with multi-stage
    samples. *Survey Methodology* 28.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> cgd = pst.datasets.load("cgd")
    >>> first = cgd[cgd["enum"] == 1]  # first infections, in 13 hospitals
    >>> model = pst.CoxModel().fit_formula("Surv(tstop, status) ~ treat + cluster(center)", first)
    >>> model.adjusted_errors_.std_error.round(3), model.adjusted_errors_.df.round(1)
    (array([0.227]), array([6.5]))
    """

    std_error: Floats
    df: Floats
    note: str  # for the summary

    def wald_p_value(self, statistic: float, rank: int, robust_covariance: Floats) -> float:
        """Hotelling's approximation. NaN if the clusters are too few to judge all the coefficients at once."""
        n_coef = len(self.df)
        df = float(1 / np.mean(1 / self.df))
        if rank < n_coef:
            return np.nan
        shrinkage = float(np.min(np.diag(robust_covariance) / self.std_error**2))
        return hotelling_p_value(statistic * shrinkage, n_coef, df)


def hotelling_p_value(statistic: float, n_tested: int, df: float) -> float:
    """Of a Wald statistic whose covariance has `df` degrees of freedom; NaN if those are too few."""
    if not df >= n_tested - 1e-9:
        return np.nan
    return float(
        special.fdtrc(n_tested, df - n_tested + 1, statistic * (df - n_tested + 1) / (df * n_tested))
    )


def standardised_form(vector: Floats, covariance: Floats, reference: Floats) -> tuple[float, int]:
    """`quadratic_form`, with a rank that does not depend on the units. `reference` is a covariance of full rank."""
    whitener = np.linalg.inv(np.linalg.cholesky(reference))
    return quadratic_form(whitener @ vector, whitener @ covariance @ whitener.T, 1e-20)


def cluster_shortage(rows: Observations, at_risk: Flags, groupings: Iterable[Codes]) -> str:
    """Why the robust errors need adjusting; empty if they do not."""
    if rows.is_weighted and not rows.needs_robust_errors and (rows.weight != 1).any():
        return ""  # a row stands for several, and is no draw
    n_clusters, units = effective_clusters(rows, at_risk), "clusters" if rows.is_clustered else "rows"
    if n_clusters < ENOUGH_FOR_LIMITS:
        return f"There are only {n_clusters:.3g} effective {units}"
    for codes in groupings:
        for code in np.unique(codes[at_risk]):
            if (n_clusters := effective_clusters(rows, at_risk & (codes == code))) < _ENOUGH_IN_A_CATEGORY:
                return f"A category has only {n_clusters:.3g} effective {units}"
    return ""


def working_model(rows: Observations, scaled: Scaled, expected: Floats) -> tuple[Floats, Floats, Floats]:
    """The linear model's orthonormal columns, each coefficient as a combination of them, and the rows' weights."""
    weight, block = rows.weight * expected, scaled.block + 1
    in_block = sparse.csr_array((weight, (block, np.arange(len(rows)))))
    means = in_block @ scaled.matrix / np.maximum(in_block.sum(axis=1), 1e-300)[:, None]
    design = np.column_stack([np.ones(len(rows)), scaled.matrix - means[block]]) * np.sqrt(weight)[:, None]
    basis, triangle = np.linalg.qr(design)
    return basis, scaled.to_coef @ np.linalg.inv(triangle)[1:], weight


def adjusted_errors(
    shortage: str,
    rows: Observations,
    scaled: Scaled,
    expected: Floats,
    influence: Floats,
    naive: Floats,
    columns: list[int] | None = None,
) -> AdjustedErrors:
    """`influence` is coefficients x clusters. `columns` gives each coefficient's column, if some share one."""
    basis, contrasts, _ = working_model(rows, scaled, expected)
    errors, df = np.empty((2, len(influence)))
    sizes = np.bincount(
        rows.cluster, rows.y.event if rows.histories and rows.histories.are_clusters else None
    )
    for index, column in enumerate(columns or range(len(influence))):
        pull = basis @ contrasts[column]
        whole = np.bincount(rows.cluster, pull**2) / (pull @ pull)
        absorbed = (
            sparse.csr_array((pull / np.linalg.norm(pull), (rows.cluster, np.arange(len(rows))))) @ basis
        )
        lost = (absorbed**2).sum(axis=1)
        is_judged = whole - lost > _FITTED_EXACTLY * whole
        inflation = np.divide(whole, whole - lost, out=np.zeros(len(whole)), where=is_judged)
        # The linear model gives some clusters no part in a coefficient, though the fit does. Their ratio is noise.
        inflation[whole < _NO_PART] = 1.0
        errors[index] = np.sqrt(
            inflation @ influence[index] ** 2 + naive[index, index] * whole[~is_judged].sum()
        )
        squares = (
            np.sum(whole[is_judged] ** 2)
            - np.sum((inflation * lost) ** 2)
            + np.sum(((absorbed.T * inflation) @ absorbed) ** 2)
        )
        df[index] = 1 / max(squares, 1 / len(rows))
        # The model's variance serves for a lone row, but nothing says how far a lone centre may stray by chance.
        if whole[~is_judged & (sizes > 1)].sum() > _NEGLIGIBLE_SHARE:
            errors[index] = df[index] = np.nan
    note = f"{shortage}, so robust_se, which is R's, is too small. adjusted_se goes with Student's t on df."
    if np.isnan(errors).any():
        note += "\nA coefficient that sets one cluster against others has no such error, and so no test or limits."
    return AdjustedErrors(errors, df, note)


def robust_score_test(
    rows: Observations, likelihood: PartialLikelihood, null: Point, scaled: Scaled, groupings: Iterable[Codes]
) -> Comparison:
    """With few clusters it cannot reject, however strong the effects, so it has no p-value."""
    whitener = np.linalg.inv(np.linalg.cholesky(null.information))
    score = whitener @ null.score
    sums = whitener @ cluster_sums(likelihood.score_residuals(null.parameters), rows)
    plain, table = Comparison.of(*quadratic_form(score, sums @ sums.T, 1e-20)), likelihood.table
    if effective_clusters(rows, scaled.block >= 0) < ENOUGH_FOR_A_TEST:
        return plain.corrected(plain.statistic, plain.df, np.nan, "few clusters")
    model, small = NullModel(rows, table.fails, table.expected_events()), []
    for codes in groupings:
        for _, group in model.small_groups(codes):
            with_group = PartialLikelihood(
                table, np.column_stack([scaled.matrix, group.member]), likelihood.efron, likelihood.offset
            )
            information = with_group.evaluate(np.zeros(len(score) + 1)).information
            direction = whitener @ information[:-1, -1]
            # The group has a score of its own only if the model's columns can single it out.
            if direction @ direction > 0.999 * information[-1, -1]:
                small.append((direction, group))
    return with_few_events(plain, score, sums @ sums.T, small, np.eye(len(score)))

"""The split statistics by name, with what each needs of the data and of a child."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.arrays import Indices
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.engine.growing import SplitRule
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.kernels.criteria.composite_gray import composite_gray
from pysurvtree.kernels.criteria.design_effect import design_adjusted
from pysurvtree.kernels.criteria.exp_frailty import exp_frailty
from pysurvtree.kernels.criteria.fine_gray import fine_gray
from pysurvtree.kernels.criteria.frailty_score import frailty_score
from pysurvtree.kernels.criteria.gamma_frailty import gamma_frailty
from pysurvtree.kernels.criteria.gray import gray
from pysurvtree.kernels.criteria.interface import Criterion
from pysurvtree.kernels.criteria.log_rank import log_rank
from pysurvtree.kernels.criteria.robust_log_rank import robust_log_rank
from pysurvtree.kernels.criteria.robust_wald import robust_wald
from pysurvtree.kernels.criteria.shortlist import Fitted, shortlisted
from pysurvtree.kernels.fits.exp_frailty_fit import MOST_STRATA
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.nonparametric.effective_clusters import (
    ENOUGH_FOR_A_TREE,
    ENOUGH_TO_RESAMPLE,
    effective_clusters,
)

CLUSTERED_CRITERIA = (
    "robust_logrank",
    "robust_wald",
    "frailty_score",
    "exp_frailty",
    "gamma_frailty",
    "logrank",
    "stratified_logrank",
)
COMPETING_CRITERIA = ("fine_gray", "gray")
# A variance from the rows' own residuals rates a small child without events highly, however few were expected.
_ROBUST_MIN_EXPECTED_EVENTS = 5.0
# With few clusters on a side, their residuals cancel at the fitted coefficient and the sandwich collapses.
_WALD_MIN_CLUSTERS = 20
_TWO_LEVELS = (
    "Events recur in subjects inside these clusters. A model of the clusters alone takes a subject's events as "
    "independent, and splits on noise. Name the subject as the cluster, and these clusters as strata: "
    "cluster(id) + strata(centre)."
)


def choose_criterion(criterion: str, data: Dataset) -> tuple[str, str]:
    """The criterion to use and, if it was left to the data, the reason."""
    if settings.one_of("criterion", criterion, ("auto", *CLUSTERED_CRITERIA)) != "auto":
        return criterion, ""
    rows = data.rows
    if not _events_share_clusters(rows):
        return "robust_logrank", "no cluster can have several events" if rows.is_clustered else ""
    n_clusters = effective_clusters(rows)
    if n_clusters >= ENOUGH_FOR_A_TREE:
        return "robust_logrank", f"{n_clusters:,.0f} effective clusters are enough for a robust variance"
    return (
        "frailty_score",
        f"{n_clusters:.3g} effective clusters are too few for a robust variance, which needs {ENOUGH_FOR_A_TREE}",
    )


def _events_share_clusters(rows: Observations) -> bool:
    if rows.histories and rows.histories.are_clusters:
        return rows.has_recurrences or bool(np.bincount(rows.cluster, rows.y.event).max() > 1)
    return rows.n_clusters < len(rows)


def _least_clusters(rows: Observations) -> int:
    """Where clusters are few, the frailty's variance is too uncertain to judge a handful of them against the rest."""
    n_clusters = effective_clusters(rows) if _events_share_clusters(rows) else ENOUGH_FOR_A_TREE
    return max(round(n_clusters / 5), 1) if n_clusters < ENOUGH_FOR_A_TREE else 1


def resamples_clusters(resample: str, rule: SplitRule, rows: Observations) -> bool:
    """A handful of clusters has too few different samples, and rows then serve better."""
    if settings.one_of("resample", resample, ("auto", "cluster", "row")) != "auto":
        return resample == "cluster"
    may_draw_rows = rule.allows_for_clusters and rows.histories is None and _events_share_clusters(rows)
    return not may_draw_rows or effective_clusters(rows) >= ENOUGH_TO_RESAMPLE


def refuse_hopeless(
    criterion: str, rule: SplitRule, rows: Observations, penalty: float, min_clusters: int
) -> None:
    """Refuse a robust criterion that would report no groups, whatever the effects. `penalty` is 0 without selection."""
    if not (rule.is_robust and rows.is_clustered and penalty):
        return
    fix = "Leave the criterion at 'auto', or choose 'frailty_score'."
    if (n_clusters := effective_clusters(rows)) <= penalty:
        raise InputError(
            f"With {n_clusters:.3g} effective clusters, no split by criterion={criterion!r} can be trusted to pass the "
            f"penalty of {penalty:.3g}: a robust score statistic cannot exceed the number of clusters. {fix}"
        )
    if rows.n_clusters < min_clusters:
        raise InputError(
            f"criterion={criterion!r} needs min_clusters={min_clusters} in each child, but the data have only "
            f"{rows.n_clusters} clusters. {fix}"
        )


def clustered_rule(criterion: str, ties: str, information: str, shortlist: Any, data: Dataset) -> SplitRule:
    """The rule for a tree of a single kind of event, once the settings are found to suit the data."""
    efron = settings.one_of("ties", ties, ("efron", "breslow")) == "efron"
    settings.one_of("information", information, ("reduced", "full"))
    for name, value, default, users in (
        ("ties", ties, "efron", ("robust_logrank", "robust_wald", "frailty_score", "gamma_frailty")),
        ("information", information, "reduced", ("exp_frailty",)),
        ("shortlist", shortlist, None, ("robust_wald", "gamma_frailty")),
    ):
        if criterion not in users:
            settings.refuse_unused(name, value, default, f"with criterion={criterion!r}")
    if "frailty" not in criterion:
        _refuse_frailty_term(criterion, data)
    if ("frailty" in criterion or criterion == "stratified_logrank") and not data.rows.is_clustered:
        raise InputError(
            f"criterion={criterion!r} needs clusters. Add cluster(id) to the formula, or pass cluster=."
        )
    if (
        criterion in ("gamma_frailty", "exp_frailty", "stratified_logrank")
        and data.rows.recurs_within_clusters
    ):
        warnings.warn(_TWO_LEVELS, PysurvtreeWarning, stacklevel=5)
    if criterion == "robust_logrank":
        description = f"robust log-rank, {ties.title()} ties"
        return SplitRule(
            description,
            partial(robust_log_rank, efron=efron),
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
            is_robust=True,
        )
    if criterion == "robust_wald":
        rule = _fitted_rule(f"robust Wald, {ties.title()} ties", partial(robust_wald, efron=efron), shortlist)
        return replace(
            rule,
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
            min_clusters=_WALD_MIN_CLUSTERS,
            is_robust=True,
        )
    if criterion == "frailty_score":
        if data.rows.recurs_within_clusters:
            raise InputError(
                f"{_TWO_LEVELS} With {ENOUGH_FOR_A_TREE} effective clusters the default allows for both."
            )
        return SplitRule(
            f"gamma frailty score test, {ties.title()} ties",
            partial(frailty_score, efron=efron),
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
            min_clusters=_least_clusters(data.rows),
            allows_for_clusters=True,
            caps_optimism=True,
        )
    if criterion == "gamma_frailty":
        rule = _fitted_rule(
            f"gamma frailty Wald, {ties.title()} ties",
            partial(gamma_frailty, efron=efron, weighs_counts=data.rows.has_sampling_weights),
            shortlist,
        )
        return replace(rule, min_clusters=_least_clusters(data.rows))
    if criterion == "exp_frailty":
        if len(data.rows.strata) > MOST_STRATA:
            raise InputError(
                f"criterion='exp_frailty' fits a rate per stratum, and takes up to {MOST_STRATA} strata, "
                f"not {len(data.rows.strata):,}. Merge strata, or use criterion='robust_logrank'."
            )
        description = f"exponential frailty score test, {information} information"
        return SplitRule(
            description,
            partial(exp_frailty, full=information == "full"),
            min_clusters=_least_clusters(data.rows),
            allows_for_clusters=True,
        )
    within = criterion == "stratified_logrank"
    description = "log-rank within clusters" if within else "log-rank for independent rows"
    return SplitRule(
        description, partial(log_rank, within_clusters=within), within, allows_for_clusters=within
    )


def _fitted_rule(description: str, build: Callable[[Outcome, Indices], Fitted], shortlist: Any) -> SplitRule:
    if shortlist is None:
        return SplitRule(description, build)
    size = settings.whole_number("shortlist", shortlist, 1)
    return SplitRule(
        f"{description}, at a shortlist of {size} cuts", partial(shortlisted, build=build, size=size)
    )


def _refuse_frailty_term(criterion: str, data: Dataset) -> None:
    if data.schema.formula and data.schema.formula.has_frailty:
        raise InputError(
            f"The formula asks for a frailty, which criterion={criterion!r} does not model. "
            "Write cluster(...) instead, or choose a frailty criterion."
        )


def competing_rule(criterion: str, causes: list[int], rho: float, data: Dataset) -> SplitRule:
    """The rule for a tree of the incidence of these causes."""
    settings.one_of("criterion", criterion, COMPETING_CRITERIA)
    _refuse_frailty_term(criterion, data)
    y = data.rows.y
    if y.entry is not None:
        raise InputError("CompetingRisksTree does not take entry times. ClusteredSurvivalTree does.")
    absent = [y.causes[cause - 1] for cause in causes if not (y.status[data.rows.weight > 0] == cause).any()]
    if absent:
        raise InputError(f"These rows have no event of the cause {listing(absent)}.")
    about = f"cause{'s' * (len(causes) > 1)} {', '.join(label(y.causes[cause - 1]) for cause in causes)}"
    is_clustered = _events_share_clusters(data.rows)
    about += "; over each cut's design effect" * is_clustered

    def rule(description: str, build: Callable[[Outcome, Indices], Criterion]) -> SplitRule:
        adjusted = partial(design_adjusted, build=build, is_clustered=is_clustered)
        return SplitRule(
            description,
            adjusted,
            min_clusters=_least_clusters(data.rows),
            allows_for_clusters=True,
            caps_optimism=is_clustered
            and len(causes) == 1
            and effective_clusters(data.rows) < ENOUGH_FOR_A_TREE,
            causes=tuple(causes),
        )

    if criterion == "fine_gray":
        settings.refuse_unused("rho", rho, 0.0, "with criterion='fine_gray'")
        if len(causes) > 1 or data.rows.strata:
            raise InputError("criterion='fine_gray' takes one cause and no strata. Set criterion='gray'.")
        return rule(f"Fine-Gray likelihood ratio, {about}", partial(fine_gray, cause=causes[0]))
    about = f"rho = {rho:g}, " * bool(rho) + about
    if len(causes) == 1:
        return rule(f"Gray's test, {about}", partial(gray, cause=causes[0], rho=rho))
    composite = rule(f"composite Gray test, {about}", partial(composite_gray, causes=causes, rho=rho))
    return replace(composite, min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS, df=len(causes))

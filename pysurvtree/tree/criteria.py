"""The split statistics by name, with what each needs of the data and of a child."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pysurvtree.arrays import Indices
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.errors import InputError, listing
from pysurvtree.kernels.criteria.composite_gray import composite_gray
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
from pysurvtree.kernels.exp_frailty_fit import MOST_STRATA
from pysurvtree.kernels.outcome import Outcome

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


@dataclass(frozen=True)
class SplitRule:
    """A criterion with its options set."""

    description: str
    build: Callable[[Outcome, Indices], Criterion]
    within_clusters: bool = False
    min_expected_events: float = 0.0
    min_clusters: int = 1
    df: int = 1


def clustered_rule(criterion: str, ties: str, information: str, shortlist: Any, data: Dataset) -> SplitRule:
    """The rule for a tree of a single kind of event, once the settings are found to suit the data."""
    settings.one_of("criterion", criterion, CLUSTERED_CRITERIA)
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
    if criterion == "robust_logrank":
        description = f"robust log-rank, {ties.title()} ties"
        return SplitRule(
            description,
            partial(robust_log_rank, efron=efron),
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        )
    if criterion == "robust_wald":
        rule = _fitted_rule(f"robust Wald, {ties.title()} ties", partial(robust_wald, efron=efron), shortlist)
        return replace(rule, min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS, min_clusters=_WALD_MIN_CLUSTERS)
    if criterion == "frailty_score":
        return SplitRule(
            f"gamma frailty score test, {ties.title()} ties",
            partial(frailty_score, efron=efron),
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        )
    if criterion == "gamma_frailty":
        return _fitted_rule(
            f"gamma frailty Wald, {ties.title()} ties", partial(gamma_frailty, efron=efron), shortlist
        )
    if criterion == "exp_frailty":
        if len(data.rows.strata) > MOST_STRATA:
            raise InputError(
                f"criterion='exp_frailty' fits a rate per stratum, and takes up to {MOST_STRATA} strata, "
                f"not {len(data.rows.strata):,}. Merge strata, or use criterion='robust_logrank'."
            )
        description = f"exponential frailty score test, {information} information"
        return SplitRule(description, partial(exp_frailty, full=information == "full"))
    within = criterion == "stratified_logrank"
    description = "log-rank within clusters" if within else "log-rank for independent rows"
    return SplitRule(description, partial(log_rank, within_clusters=within), within)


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
    about += "; clusters are used for resampling only" * data.rows.is_clustered
    if criterion == "fine_gray":
        settings.refuse_unused("rho", rho, 0.0, "with criterion='fine_gray'")
        if len(causes) > 1 or data.rows.strata:
            raise InputError("criterion='fine_gray' takes one cause and no strata. Set criterion='gray'.")
        return SplitRule(f"Fine-Gray likelihood ratio, {about}", partial(fine_gray, cause=causes[0]))
    about = f"rho = {rho:g}, " * bool(rho) + about
    if len(causes) == 1:
        return SplitRule(f"Gray's test, {about}", partial(gray, cause=causes[0], rho=rho))
    build = partial(composite_gray, causes=causes, rho=rho)
    return SplitRule(
        f"composite Gray test, {about}",
        build,
        min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        df=len(causes),
    )

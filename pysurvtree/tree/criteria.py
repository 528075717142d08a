"""The split statistics by name, with what each needs of the data and of a child."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pysurvtree.arrays import Indices
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.errors import InputError
from pysurvtree.kernels.criteria.exp_frailty import exp_frailty
from pysurvtree.kernels.criteria.interface import Criterion
from pysurvtree.kernels.criteria.log_rank import log_rank
from pysurvtree.kernels.criteria.robust_log_rank import robust_log_rank
from pysurvtree.kernels.exp_frailty_fit import MOST_STRATA
from pysurvtree.kernels.outcome import Outcome

CLUSTERED_CRITERIA = ("robust_logrank", "exp_frailty", "logrank", "stratified_logrank")


@dataclass(frozen=True)
class SplitRule:
    """A criterion with its options set."""

    description: str
    build: Callable[[Outcome, Indices], Criterion]
    within_clusters: bool = False
    min_expected_events: float = 0.0
    min_clusters: int = 1


def clustered_rule(criterion: str, ties: str, information: str, data: Dataset) -> SplitRule:
    """The rule for a tree of a single kind of event, once the settings are found to suit the data."""
    settings.one_of("criterion", criterion, CLUSTERED_CRITERIA)
    settings.one_of("ties", ties, ("efron", "breslow"))
    settings.one_of("information", information, ("reduced", "full"))
    if criterion != "robust_logrank":
        settings.refuse_unused("ties", ties, "efron", f"with criterion={criterion!r}")
    if criterion != "exp_frailty":
        settings.refuse_unused("information", information, "reduced", f"with criterion={criterion!r}")
        if data.schema.formula and data.schema.formula.has_frailty:
            raise InputError(
                f"The formula asks for a frailty, which criterion={criterion!r} does not model. "
                "Write cluster(...) instead, or set criterion='exp_frailty'."
            )
    if criterion in ("exp_frailty", "stratified_logrank") and not data.rows.is_clustered:
        raise InputError(
            f"criterion={criterion!r} needs clusters. Add cluster(id) to the formula, or pass cluster=."
        )
    if criterion == "robust_logrank":
        # A small child without events scores high however few were expected of it.
        build = partial(robust_log_rank, efron=ties == "efron")
        return SplitRule(f"robust log-rank, {ties.title()} ties", build, min_expected_events=5.0)
    if criterion == "exp_frailty":
        if len(data.rows.strata) > MOST_STRATA:
            raise InputError(
                f"criterion='exp_frailty' fits a rate per stratum, and takes up to {MOST_STRATA} strata, "
                f"not {len(data.rows.strata):,}. Merge strata, or use criterion='robust_logrank'."
            )
        build_frailty = partial(exp_frailty, full=information == "full")
        return SplitRule(f"exponential frailty score test, {information} information", build_frailty)
    within = criterion == "stratified_logrank"
    description = "log-rank within clusters" if within else "log-rank for independent rows"
    return SplitRule(description, partial(log_rank, within_clusters=within), within)

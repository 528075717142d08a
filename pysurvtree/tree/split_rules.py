"""From a criterion's row in the table, the settings and the data to the rule that the grower follows."""

import warnings
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, cast

import numpy as np

from pysurvtree.arrays import Flags
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.engine.growing import SplitRule
from pysurvtree.engine.partitioning import refuse_adjustment
from pysurvtree.engine.roles import KnownTerms, is_adjusted
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import Settings
from pysurvtree.kernels.criteria.design_effect import design_adjusted
from pysurvtree.kernels.criteria.shortlist import shortlisted
from pysurvtree.kernels.fits.exp_frailty_fit import MOST_STRATA
from pysurvtree.kernels.outcome import Covariates
from pysurvtree.nonparametric.effective_clusters import (
    ENOUGH_FOR_A_TREE,
    ENOUGH_TO_RESAMPLE,
    effective_clusters,
)
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA, Criterion, criterion_named

# The settings that only some criteria take, with their defaults.
_OPTIONS = {"ties": "efron", "information": "reduced", "shortlist": None, "rho": 0.0}
TWO_LEVELS = (
    "Events recur in subjects inside these clusters. A model of the clusters alone takes a subject's events as "
    "independent, and splits on noise. Name the subject as the cluster, and these clusters as strata: "
    "cluster(id) + strata(centre)."
)


def choose_criterion(chosen: Settings, data: Dataset) -> tuple[str, str]:
    """The criterion to use and, if it was left to the data, the reason."""
    criterion = chosen["criterion"]
    if settings.one_of("criterion", criterion, ("auto", *CLUSTERED_CRITERIA)) != "auto":
        return criterion, ""
    rows = data.rows
    if not events_share_clusters(rows):
        return "robust_logrank", "no cluster can have several events" if rows.is_clustered else ""
    n_clusters = effective_clusters(rows)
    if n_clusters >= ENOUGH_FOR_A_TREE:
        return "robust_logrank", f"{n_clusters:,.0f} effective clusters are enough for a robust variance"
    return (
        "frailty_score",
        f"{n_clusters:.3g} effective clusters are too few for a robust variance, which needs {ENOUGH_FOR_A_TREE}",
    )


def events_share_clusters(rows: Observations) -> bool:
    if rows.histories and rows.histories.are_clusters:
        return rows.has_recurrences or bool(np.bincount(rows.cluster, rows.y.event).max() > 1)
    return rows.n_clusters < len(rows)


def _least_clusters(rows: Observations) -> int:
    """Where clusters are few, the frailty's variance is too uncertain to judge a handful of them against the rest."""
    n_clusters = effective_clusters(rows) if events_share_clusters(rows) else ENOUGH_FOR_A_TREE
    return max(round(n_clusters / 5), 1) if n_clusters < ENOUGH_FOR_A_TREE else 1


def resamples_clusters(resample: str, rule: SplitRule, rows: Observations) -> bool:
    """A handful of clusters has too few different samples, and rows then serve better."""
    if settings.one_of("resample", resample, ("auto", "cluster", "row")) != "auto":
        return resample == "cluster"
    may_draw_rows = rule.allows_for_clusters and rows.histories is None and events_share_clusters(rows)
    return not may_draw_rows or effective_clusters(rows) >= ENOUGH_TO_RESAMPLE


def refuse_too_few_clusters(
    criterion: str, rule: SplitRule, rows: Observations, penalty: float, min_clusters: int
) -> None:
    """Refuse a robust criterion that would report no groups, whatever the effects. `penalty` is 0 without selection."""
    if not (rule.is_robust and rows.is_clustered and penalty):
        return
    fix = (
        "Leave the criterion at 'auto'"
        + ", or choose 'frailty_score'" * (criterion in CLUSTERED_CRITERIA)
        + "."
    )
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


def rule_from(
    name: str, criterion: Criterion, chosen: Settings, data: Dataset, **arguments: Any
) -> SplitRule:
    """`arguments` are all that a kernel of this kind of tree may ask for."""
    for option, default in _OPTIONS.items():
        if option not in criterion.options:
            settings.refuse_unused(option, chosen.get(option, default), default, f"with criterion={name!r}")
    if data.schema.formula and data.schema.formula.has_frailty and not criterion.models_frailty:
        raise InputError(
            f"The formula asks for a frailty, which criterion={name!r} does not model. "
            "Write cluster(...) instead, or choose a frailty criterion."
        )
    kernel = getattr(import_module(f"pysurvtree.kernels.criteria.{criterion.kernel}"), criterion.kernel)
    return SplitRule(
        criterion.title.format(ties=chosen.get("ties", "").title(), information=chosen.get("information")),
        partial(kernel, **{argument: arguments[argument] for argument in criterion.arguments}),
        within_clusters=criterion.within_clusters,
        min_expected_events=criterion.min_expected_events,
        min_clusters=criterion.min_clusters or _least_clusters(data.rows),
        is_robust=criterion.is_robust,
        allows_for_clusters=criterion.allows_for_clusters,
        caps_optimism=criterion.caps_optimism,
    )


def covariates_of(data: Dataset, treated: Flags | None = None) -> Covariates:
    known = KnownTerms.of(data)
    columns = known.matrix.T if treated is None else np.vstack([treated, known.matrix.T])
    spread = columns.std(axis=1, keepdims=True)
    return Covariates(
        np.ascontiguousarray(columns / np.where(spread > 0, spread, 1.0)),
        known.offset,
        np.empty(0, np.bool_) if treated is None else treated,
    )


def clustered_rule(name: str, chosen: Settings, data: Dataset) -> SplitRule:
    """The rule for a tree of a single kind of event, once the settings are found to suit the data."""
    criterion, rows = criterion_named(name, 0, is_adjusted(data.schema)), data.rows
    rule = rule_from(
        name,
        criterion,
        chosen,
        data,
        efron=settings.one_of("ties", chosen["ties"], ("efron", "breslow")) == "efron",
        full=settings.one_of("information", chosen["information"], ("reduced", "full")) == "full",
        weighted_counts=rows.has_sampling_weights,
        within_clusters=criterion.within_clusters,
        is_robust=criterion.is_robust,
        models_frailty=criterion.models_frailty,
    )
    if is_adjusted(data.schema):
        rule = replace(rule, covariates=covariates_of)
    if criterion.models_frailty or criterion.within_clusters:
        if not rows.is_clustered:
            raise InputError(
                f"criterion={name!r} needs clusters. Add cluster(id) to the formula, or pass cluster=."
            )
        if rows.recurs_within_clusters and criterion.refuses_nested_subjects:
            raise InputError(
                f"{TWO_LEVELS} With {ENOUGH_FOR_A_TREE} effective clusters the default allows for both."
            )
        if rows.recurs_within_clusters:
            warnings.warn(TWO_LEVELS, PysurvtreeWarning, stacklevel=5)
    if criterion.fits_stratum_rates and len(rows.strata) > MOST_STRATA:
        raise InputError(
            f"criterion={name!r} fits a rate per stratum, and takes up to {MOST_STRATA} strata, "
            f"not {len(rows.strata):,}. Merge strata, or use criterion='robust_logrank'."
        )
    if chosen["shortlist"] is None:
        return rule
    size = settings.whole_number("shortlist", chosen["shortlist"], 1)
    return replace(
        rule,
        description=f"{rule.description}, at a shortlist of {size} cuts",
        build=partial(shortlisted, build=cast(Any, rule.build), size=size),
    )


def competing_rule(name: str, chosen: Settings, causes: list[int], rho: float, data: Dataset) -> SplitRule:
    """The rule for a tree of the incidence of these causes."""
    refuse_adjustment(data.schema, "CompetingRisksTree")
    criterion = criterion_named(name, len(causes))
    rule = rule_from(name, criterion, chosen, data, cause=causes[0], causes=causes, rho=rho)
    y = data.rows.y
    if y.entry is not None:
        raise InputError("CompetingRisksTree does not take entry times. ClusteredSurvivalTree does.")
    absent = [y.causes[cause - 1] for cause in causes if not (y.status[data.rows.weight > 0] == cause).any()]
    if absent:
        raise InputError(f"These rows have no event of the cause {listing(absent)}.")
    if criterion.takes_one_cause_and_stratum and (len(causes) > 1 or data.rows.strata):
        raise InputError(f"criterion={name!r} takes one cause and no strata. Set criterion='gray'.")
    about = f"cause{'s' * (len(causes) > 1)} {', '.join(label(y.causes[cause - 1]) for cause in causes)}"
    is_clustered = events_share_clusters(data.rows)
    about += "; over each cut's design effect" * is_clustered
    return replace(
        rule,
        description=f"{rule.description}, {f'rho = {rho:g}, ' * bool(rho)}{about}",
        build=partial(design_adjusted, build=rule.build, is_clustered=is_clustered),
        df=len(causes),
        caps_optimism=is_clustered and len(causes) == 1 and effective_clusters(data.rows) < ENOUGH_FOR_A_TREE,
        causes=tuple(causes),
    )

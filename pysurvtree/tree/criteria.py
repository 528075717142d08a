"""The table of split criteria: all that fitting, printing, the commands and the audit know of each.

It imports no kernel, so that the commands' help can read it at once.
"""

from dataclasses import dataclass, replace

from pysurvtree.data.settings import one_of
from pysurvtree.errors import InputError, listing

# A variance from the rows' own residuals rates a small child without events highly, however few were expected.
_ROBUST_MIN_EXPECTED_EVENTS = 5.0
# With few clusters on a side, their residuals cancel at the fitted coefficient and the sandwich collapses.
_WALD_MIN_CLUSTERS, _INTERACTION_MIN_CLUSTERS = 20, 10
_FEWER_CUTS = "Or try fewer cuts, as with n_cuts=100 (--n-cuts 100)."


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """One row of the table.

    The R code sees a node's rows as `node`, the side of each as `node$z`, and the value of `r_null` as `null`. The
    audit fills in what stands in braces.
    """

    title: str  # as it is printed
    kernel: str  # the module in `kernels.criteria`, and the function in it that builds the criterion
    arguments: tuple[str, ...] = ()  # what that function takes beside the outcome and the rows
    options: tuple[str, ...] = ()  # which of ties, information, shortlist and rho have an effect
    min_expected_events: float = 0.0
    min_clusters: int | None = 1  # None for a fifth of the effective clusters, if those are few
    is_robust: bool = False  # the variance comes from the clusters' residuals
    models_frailty: bool = False
    within_clusters: bool = False  # each cluster has its own risk sets
    allows_for_clusters: bool = False  # by a model, so that rows may be resampled where clusters are few
    caps_optimism: bool = False  # the bootstrap may charge a split no more than Bonferroni's correction
    refuses_nested_subjects: bool = False  # subjects with recurrent events inside the clusters
    fits_stratum_rates: bool = False
    takes_one_cause_and_stratum: bool = False
    nanoseconds: float = 0.0  # per row and cut, if it must score every cut on all the rows
    faster: str = ""  # what to choose then
    for_several_causes: "Criterion | None" = None
    r_adjusted: str = ""  # its statistic with adjust() or offset(), if it takes them
    r_statistic: str
    r_null: str = "cox_null(coxph({outcome} ~ 1{strata}, node{weights}, ties = {ties}, robust = FALSE), node)"
    r_rough: str = ""  # a quicker statistic, for rival cuts that are far behind
    r_cost: int = 1  # of one statistic, in Cox fits
    tolerance: str = "closed form"  # as `crosscheck.tolerances` names them
    tolerance_floor: str = "1e-3"  # a statistic below it is compared by its absolute difference


CLUSTERED_CRITERIA = {
    "robust_logrank": Criterion(
        title="robust log-rank, {ties} ties",
        kernel="robust_log_rank",
        arguments=("efron",),
        options=("ties",),
        min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        is_robust=True,
        r_statistic="{robust_logrank}",
        r_adjusted="own_adjusted_robust_score(node, null)",
    ),
    "robust_wald": Criterion(
        title="robust Wald, {ties} ties",
        kernel="robust_wald",
        arguments=("efron",),
        options=("ties", "shortlist"),
        min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        min_clusters=_WALD_MIN_CLUSTERS,
        nanoseconds=3.0,
        faster="criterion='robust_logrank' tests the same hypothesis, in a time that grows only with the rows.",
        is_robust=True,
        r_statistic="wald(coxph({outcome} ~ z + cluster(id){strata}, node{weights}, ties = {ties}, control = tight))",
        tolerance="iterative",
    ),
    "frailty_score": Criterion(
        title="gamma frailty score test, {ties} ties",
        kernel="frailty_score",
        arguments=("efron",),
        options=("ties",),
        min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        min_clusters=None,
        models_frailty=True,
        allows_for_clusters=True,
        caps_optimism=True,
        refuses_nested_subjects=True,
        r_statistic="own_frailty_score(node, null)",
        r_null="own_frailty_null(node, {ties})",
        r_adjusted="own_frailty_score(node, null)",
        tolerance="frailty score",
    ),
    "exp_frailty": Criterion(
        title="exponential frailty score test, {information} information",
        kernel="exp_frailty",
        arguments=("full",),
        options=("information",),
        min_clusters=None,
        models_frailty=True,
        allows_for_clusters=True,
        fits_stratum_rates=True,
        r_statistic="own_exp_frailty_score(node, null, full = {full})",
        r_null="own_exp_frailty_null(node)",
        tolerance="exponential frailty",
    ),
    "gamma_frailty": Criterion(
        title="gamma frailty Wald, {ties} ties",
        kernel="gamma_frailty",
        arguments=("efron", "weighted_counts"),
        options=("ties", "shortlist"),
        min_clusters=None,
        models_frailty=True,
        nanoseconds=800.0,
        faster="criterion='frailty_score' tests the same model, in a time that grows only with the rows.",
        r_statistic="{frailty_wald}",
        r_rough="{rough_frailty_wald}",
        r_cost=10,
        tolerance="gamma frailty",
        tolerance_floor="1",
    ),
    "logrank": Criterion(
        title="log-rank for independent rows",
        kernel="log_rank",
        arguments=("within_clusters",),
        r_statistic="{logrank}",
        r_adjusted="adjusted_score(node, null)",
        r_null='cox_null(coxph({outcome} ~ 1{strata}, node{weights}, ties = "breslow", robust = FALSE), node)',
    ),
    "stratified_logrank": Criterion(
        title="log-rank within clusters",
        kernel="log_rank",
        arguments=("within_clusters",),
        within_clusters=True,
        allows_for_clusters=True,
        r_statistic="{logrank_within_clusters}",
        r_adjusted="adjusted_score(node, null)",
        r_null='cox_null(coxph({outcome} ~ strata(id){strata}, node{weights}, ties = "breslow", robust = FALSE), node)',
    ),
}
_GRAY = Criterion(
    title="Gray's test",
    kernel="gray",
    arguments=("cause", "rho"),
    options=("rho",),
    min_clusters=None,
    allows_for_clusters=True,
    nanoseconds=6.0,
    faster=f"criterion='fine_gray' is far faster, but takes one cause and no strata. {_FEWER_CUTS}",
    r_statistic="{gray}{design_effect}",
    r_null="own_fine_gray_null(node)",
)
COMPETING_CRITERIA = {
    "fine_gray": Criterion(
        title="Fine-Gray likelihood ratio",
        kernel="fine_gray",
        arguments=("cause",),
        min_clusters=None,
        allows_for_clusters=True,
        takes_one_cause_and_stratum=True,
        r_statistic="likelihood_ratio({fine_gray}){design_effect}",
        r_null="own_fine_gray_null(node)",
        tolerance="iterative",
    ),
    "gray": replace(
        _GRAY,
        for_several_causes=replace(
            _GRAY,
            title="composite Gray test",
            kernel="composite_gray",
            nanoseconds=12.0,
            faster=f"A tree for one cause with criterion='fine_gray' is far faster. {_FEWER_CUTS}",
            arguments=("causes", "rho"),
            min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS,
        ),
    ),
}


_INTERACTION = Criterion(
    title="interaction with the treatment, {ties} ties",
    kernel="interaction",
    arguments=("efron", "is_robust", "cause"),
    options=("ties",),
    min_expected_events=_ROBUST_MIN_EXPECTED_EVENTS * 2,
    nanoseconds=3.0,
    faster="Round cuts are few, and so are fast: try cut_digits=2 (--cut-digits 2).",
    r_statistic="interaction_score(node, null, robust = FALSE)",
    r_null="adjusted_null(node, {ties})",
    tolerance="adjusted score",
)
TREATMENT_CRITERIA = {
    "interaction": _INTERACTION,
    "robust_interaction": replace(
        _INTERACTION,
        title="robust interaction with the treatment, {ties} ties",
        is_robust=True,
        min_clusters=_INTERACTION_MIN_CLUSTERS,
        nanoseconds=8.0,
        r_statistic="interaction_score(node, null, robust = TRUE)",
    ),
    "stratified_interaction": replace(
        _INTERACTION,
        title="interaction with the treatment within clusters, {ties} ties",
        within_clusters=True,
        allows_for_clusters=True,
        min_clusters=None,
        r_null="adjusted_null(node, {ties}, within_clusters = TRUE)",
    ),
}


def _adjusted(name: str, plain: Criterion) -> Criterion:
    """The score test of the same kind, in a Cox model that holds the known predictors."""
    if not plain.r_adjusted:
        able = listing(one for one, row in CLUSTERED_CRITERIA.items() if row.r_adjusted)
        raise InputError(f"criterion={name!r} takes no adjust() or offset(). Those that do are {able}.")
    kind = "gamma frailty " * plain.models_frailty + "robust " * plain.is_robust
    within = ", within_clusters = TRUE" * plain.within_clusters
    return replace(
        plain,
        title=f"adjusted {kind}score test{' within clusters' * plain.within_clusters}, {{ties}} ties",
        kernel="adjusted_score",
        arguments=("efron", "is_robust", "models_frailty"),
        options=("ties",),
        r_statistic=plain.r_adjusted,
        r_null=plain.r_null if plain.models_frailty else f"adjusted_null(node, {{ties}}{within})",
        tolerance="adjusted score",
    )


def criterion_named(name: str, n_causes: int, is_adjusted: bool = False) -> Criterion:
    """`n_causes` is the number whose incidence the tree compares, and 0 for a tree of survival."""
    known = COMPETING_CRITERIA if n_causes else CLUSTERED_CRITERIA
    criterion = known[one_of("criterion", name, known)]
    if is_adjusted:
        return _adjusted(name, criterion)
    return criterion.for_several_causes if n_causes > 1 and criterion.for_several_causes else criterion

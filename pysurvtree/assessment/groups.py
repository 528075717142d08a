"""How prognostic groups fare on rows that did not form them."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.assessment.reading import Outcome
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.engine.hazard_ratios import LogRatios, log_ratios
from pysurvtree.engine.roles import Roles, require_complete
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator import door
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.estimator.model import FittedModel
from pysurvtree.nonparametric.risks import first_event_curve, risk_and_error, risk_limits
from pysurvtree.tree.amalgamation import MOST_LEAVES_UNASKED, FittedGroups, with_groups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each row helps to form the groups of the others, so the folds' errors are correlated. For a simple learner on noise,
# that doubles the variance of a contrast between groups. Without this, the test and the limits do not keep their level.
CROSS_FIT_VARIANCE = 2.0
_KEYS = ["model", "cause"]
GROUP_COLUMNS = [
    *_KEYS,
    *("time", "group", "n", "events", "hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"),
    *("risk", "risk_lower", "risk_upper", "predicted"),
]
TREND_COLUMNS = [*_KEYS, "hazard_ratio", "lower", "upper", "p_value"]
MEMBERSHIP_COLUMNS = ["model", "group", "held_out_group", "share"]


class Grouped(NamedTuple):
    """Some rows as a tree with groups reads them."""

    model: FittedModel  # the tree or its groups, whose risks are the predicted ones
    tree: FittedTree  # with its `grouping`
    data: Dataset
    held_out: Integers | None = None  # repeats x rows: each row's group by a tree that never saw it

    @property
    def final(self) -> Integers:
        return self.tree.groups_of(self.data)

    @property
    def n_groups(self) -> int:
        assert self.tree.grouping is not None
        return int(self.tree.grouping.of_node.max())

    @property
    def judged(self) -> Integers:
        """Repeats x rows."""
        return self.final[None] if self.held_out is None else self.held_out


def has_groups(model: Any, kept: Any) -> bool:
    if isinstance(model, FittedTree) and model.is_prognostic:
        return bool(model.grouping or (kept is not None and model.n_leaves <= MOST_LEAVES_UNASKED))
    return isinstance(model, FittedGroups)


def as_read_by(model: Any, X: Any, rows: Observations, strata: Any) -> Dataset:
    """The judged outcome, with the predictors and strata of a tree or of its groups."""
    own = strata if model.schema.strata and model.schema.formula is None else None
    stratum = model.schema.stratum_numbers(X, own, len(rows))
    return Dataset(model.schema, replace(rows, stratum=stratum, strata=model.schema.strata), model.values(X))


def grouped(model: Any, kept: Training | None, data: Dataset) -> Grouped:
    return Grouped(model, model.tree if isinstance(model, FittedGroups) else with_groups(model, kept), data)


@dataclass(frozen=True, repr=False)
class GroupAssessment:
    """How prognostic groups fare on rows that did not form them.

    `assess` and `cross_assess` return this alone for groups whose rows have entry times, since no other measure is
    valid then. Otherwise their `Assessment` has the same three tables.

    Attributes
    ----------
    groups : pandas.DataFrame
        A row for each `model`, `cause`, `time` and `group`. It has the group's rows `n` and its `events` of the
        cause at any time, its `hazard_ratio` against the first group that has events, and its observed `risk`
        by the time. Both have limits, as in `risk_lower` and `risk_upper`. `predicted` is the risk that the model
        claims for the group.
    trend : pandas.DataFrame
        For each `model` and `cause`, the `hazard_ratio` from one group to the next, with `lower`, `upper` and
        the `p_value` of its Wald test, which is the test for trend. After cross-fitting, it is 1 if the trend
        is reversed.
    membership : pandas.DataFrame
        After cross-fitting, the `share` of each `group` that the trees which never saw them put in each
        `held_out_group`. On new data it is empty.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> cgd = pst.datasets.load("cgd")
    >>> tree = pst.ClusteredSurvivalTree(max_leaves=2, selection="none", random_state=1)
    >>> groups = tree.fit_formula("Surv(tstart, tstop, status) ~ treat + sex + cluster(id)", cgd).amalgamate()
    >>> pst.assess(groups, times=200).groups[["group", "n", "risk", "predicted"]].round(2)
       group    n  risk  predicted
    0      1   83  0.13       0.13
    1      2  120  0.28       0.28
    """

    sources: dict[
        str, Callable[[], Grouped]
    ]  # a tree's groups may take a while, and are formed when they are wanted
    rows: Observations
    causes: list[int]
    times: Floats
    outcome: Outcome
    method: str  # in words
    conf_level: float

    @cached_property
    def by_model(self) -> dict[str, Grouped]:
        """Without the rows of weight zero."""
        used, found = self.rows.weight > 0, {}
        for name, source in self.sources.items():
            one = source()
            found[name] = one._replace(
                data=one.data.take(used), held_out=None if one.held_out is None else one.held_out[:, used]
            )
            adjusted = Roles.of(one.data.schema).adjusted
            require_complete(found[name].data, adjusted, "The groups' hazard ratios cannot be adjusted for")
        return found

    @property
    def counts(self) -> Counts:
        used = self.rows.weight > 0
        return Counts.of(self.rows.take(used), with_weight_zero=int((~used).sum()))

    def _targets(self) -> Iterator[tuple[dict[str, Any], Grouped, int]]:
        for name, one in self.by_model.items():
            for cause in self.causes:
                yield {"model": name, "cause": self.rows.y.causes[cause - 1]}, one, cause

    @cached_property
    def curves(self) -> dict[str, list[dict[int, Curve]]]:
        """For each model and repeat, those of the groups that have rows."""
        return {
            name: [_curves(one.data.rows, group) for group in one.judged]
            for name, one in self.by_model.items()
        }

    @cached_property
    def groups(self) -> pd.DataFrame:
        tables = [
            self._table(one, self.curves[keys["model"]], cause).assign(**keys)
            for keys, one, cause in self._targets()
        ]
        return (
            pd.concat(tables, ignore_index=True)[GROUP_COLUMNS]
            if tables
            else pd.DataFrame(columns=GROUP_COLUMNS)
        )

    def _table(self, one: Grouped, curves: list[dict[int, Curve]], cause: int) -> pd.DataFrame:
        rows, numbers = one.data.rows, np.arange(1, one.n_groups + 1)
        ratios = _of_groups(one, cause)
        lower, upper = ratios.limits(self.conf_level)
        claimed = _claimed(one, cause, self.times)
        tables = []
        for index, number in enumerate(numbers.tolist()):
            members = one.judged == number
            found = [
                (risk_and_error(own[number], cause, self.times), own[number])
                for own in curves
                if number in own
            ]
            risk, variance, n_clusters = *np.full((2, len(self.times)), np.nan), np.inf
            if found:
                risks, errors = np.swapaxes([values for values, _ in found], 0, 1)
                risk, variance = risks.mean(axis=0), _variance_of_mean(risks, errors, one)
                n_clusters = min(curve.n_clusters for _, curve in found)
            limits = risk_limits(risk, np.sqrt(variance), self.conf_level, n_clusters)
            columns = {
                "time": self.times,
                "group": number,
                "n": round(members.sum(axis=1).mean()),
                "events": round((members & (rows.y.status == cause)).sum(axis=1).mean()),
                "hazard_ratio": np.exp(ratios.coef[index]),
                "hazard_ratio_lower": lower[index],
                "hazard_ratio_upper": upper[index],
                "risk": risk,
                "risk_lower": limits[0],
                "risk_upper": limits[1],
                "predicted": claimed[index],
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables).sort_index(kind="stable")

    @cached_property
    def trend(self) -> pd.DataFrame:
        found = []
        for keys, one, cause in self._targets():
            if one.n_groups > 1:
                step = _of_trend(one, cause)
                # Leaving a fold out tilts the tree against that fold, so on noise a reversed trend is common.
                p_value = np.ones(1) if one.held_out is not None and step.coef[0] < 0 else step.p_value
                values = np.ravel([np.exp(step.coef), *step.limits(self.conf_level), p_value])
                found.append([*keys.values(), *values])
        return pd.DataFrame(found, columns=TREND_COLUMNS)

    def has_few_clusters(self, model: str, cause: int, is_trend: bool) -> bool:
        """Whether the limits of the hazard ratios, or of their trend, use Student's t."""
        return bool(
            np.isfinite((_of_trend if is_trend else _of_groups)(self.by_model[model], cause).df).any()
        )

    @cached_property
    def membership(self) -> pd.DataFrame:
        found = [
            (name, group, other, np.mean(one.held_out[:, one.final == group] == other))
            for name, one in self.by_model.items()
            if one.held_out is not None
            for group in np.unique(one.final)
            for other in range(1, one.n_groups + 1)
        ]
        return pd.DataFrame(found, columns=MEMBERSHIP_COLUMNS)

    def plot(self, **options: Any) -> "Figure":
        """Draw the curves of the groups on these rows, with the p-value of the trend.

        After cross-fitting they are the held-out groups of the first repeat. Strata are pooled.

        Parameters
        ----------
        **options : dict, optional
            The [options of every figure](../figures.md#options), such as `time_unit`, `max_time` and `bands`.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, with a panel for each model and cause.
        """
        if not self.sources:
            raise InputError(
                "None of these models has prognostic groups. Assess the result of a tree's amalgamate()."
            )
        return door.figure(self, FigureOptions.read(options))

    def to_frame(self) -> pd.DataFrame:
        """Give the groups' figures as a data frame.

        Returns
        -------
        pandas.DataFrame
            A copy of `groups`.
        """
        return self.groups.copy()

    def __repr__(self) -> str:
        return door.text(self)


def _curves(rows: Observations, group: Integers) -> dict[int, Curve]:
    first = rows.pooled()
    members = ((int(number), first.take(group == number).until_first_event()) for number in np.unique(group))
    return {number: first_event_curve(own) for number, own in members if len(own)}


def _claimed(one: Grouped, cause: int, times: Floats) -> Floats:
    """Groups x times: the model's mean prediction for the rows that it puts in each."""
    model, rows = one.model, one.data.rows
    label = None if len(model.causes) == 1 else rows.y.causes[cause - 1]
    with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
        risks = model.risk(one.data, times, model.meant_cause(label))
    weights = (rows.weight * ~rows.histories.after_event if rows.histories else rows.weight)[
        :, None
    ] * ~np.isnan(risks)
    members = 1.0 * (one.final == np.arange(1, one.n_groups + 1)[:, None])
    totals = members @ weights
    return np.asarray(members @ (weights * np.nan_to_num(risks)) / np.where(totals > 0, totals, np.nan))


def _ratios(data: Dataset, columns: Floats, cause: int) -> LogRatios:
    return log_ratios(data, columns, cause, of_incidence=len(data.rows.y.causes) > 1)


def _of_trend(one: Grouped, cause: int) -> LogRatios:
    return _combined([_ratios(one.data, 1.0 * group[:, None], cause) for group in one.judged], one)


def _of_groups(one: Grouped, cause: int) -> LogRatios:
    numbers, is_event = np.arange(1, one.n_groups + 1), one.data.rows.y.status == cause
    with_events = numbers[np.all([np.isin(numbers, group[is_event]) for group in one.judged], axis=0)]
    return _combined([_against_first(one, group, with_events, cause) for group in one.judged], one)


def _against_first(one: Grouped, group: Integers, with_events: Integers, cause: int) -> LogRatios:
    """A group without events has the ratio 0. Its rows then count for nothing, and are left out of the fit."""
    numbers = np.arange(1, one.n_groups + 1)
    coef, error, df = np.full((3, len(numbers)), np.nan)
    if len(with_events):
        coef[np.isin(numbers, group)], coef[with_events[0] - 1] = -np.inf, 0.0
    if len(others := with_events[1:]):
        used = np.isin(group, with_events)
        fitted = _ratios(one.data.take(used), 1.0 * (group[used, None] == others), cause)
        coef[others - 1], error[others - 1], df[others - 1] = fitted
    return LogRatios(coef, error, df)


def _variance_of_mean(estimates: Floats, errors: Floats, one: Grouped) -> Floats:
    """Over the repeats, which share their rows: that of one, and what the random folds add to their mean."""
    n_repeats, inflation = len(estimates), 1.0 if one.held_out is None else CROSS_FIT_VARIANCE
    with np.errstate(invalid="ignore"):
        return np.asarray(
            inflation * np.mean(errors**2, axis=0) + np.var(estimates, axis=0) / max(n_repeats - 1, 1)
        )


def _combined(repeats: list[LogRatios], one: Grouped) -> LogRatios:
    coef, error, df = np.swapaxes(repeats, 0, 1)
    return LogRatios(coef.mean(axis=0), np.sqrt(_variance_of_mean(coef, error, one)), df.min(axis=0))

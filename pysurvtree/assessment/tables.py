"""From predictions to the tables of an assessment.

With several repeats of a cross-validation, an estimate is the mean of theirs. Its variance is the mean of their
variances, plus that of the mean over the random splits.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.assessment import accuracy, calibration
from pysurvtree.assessment.calibration import DISTANCES, CalibrationCurve
from pysurvtree.assessment.predictions import Predictions
from pysurvtree.assessment.sample import Estimate, Target
from pysurvtree.metrics.calibration import risk_groups
from pysurvtree.metrics.pairs import ranks
from pysurvtree.nonparametric.cluster_variance import critical_value, pointwise_limits, two_sided_p_value

MEASURES = (
    "auc",
    "concordance",
    "brier",
    "ipa",
    "observed_expected",
    "calibration_intercept",
    "calibration_slope",
    *DISTANCES,
)
TREAT_ALL = "treat all"
_KEYS = ["model", "cause", "time"]
_PAIR_KEYS = ["model", "versus", "cause", "time"]
_N_CURVE_POINTS = 50
_MOST_GROUPS, _LEAST_IN_A_GROUP = 10, 30


class _Table:
    """Collects each repeat's estimate and variance under a key, and the contrasts between models."""

    def __init__(self, predictions: Predictions, level: float, what: str) -> None:
        self.sample, self.level, self.what = predictions.sample, level, what
        self.has_limits: dict[tuple[Any, ...], bool] = {}  # by cause and time
        self.estimates: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)
        self.differences: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)

    def key(self, target: Target, what: Any) -> tuple[Any, ...]:
        key = self.sample.y.causes[target.cause - 1], target.time, what
        self.has_limits[key[:2]] = target.has_limits
        return key

    def add(self, target: Target, what: Any, by_model: dict[str, Estimate]) -> None:
        key = self.key(target, what)
        drawn = {name: (one.value, self.sample.draws(one.influence)) for name, one in by_model.items()}
        for name, (value, draws) in drawn.items():
            self.estimates[name, *key].append((value, draws @ draws, np.nan, np.nan))
        for (versus, earlier), (name, later) in combinations(drawn.items(), 2):
            draws = later[1] - earlier[1]
            self.differences[name, versus, *key].append(
                (later[0] - earlier[0], draws @ draws, np.nan, np.nan)
            )

    def frame(self, of_differences: bool = False) -> pd.DataFrame:
        """Limits are symmetric, unless they were given."""
        found, keys = (self.differences, _PAIR_KEYS) if of_differences else (self.estimates, _KEYS)
        repeats = np.array(list(found.values())) if found else np.empty((0, 1, 4))
        estimate, variance, lower, upper = repeats.mean(axis=1).T
        if (n_repeats := repeats.shape[1]) > 1:
            variance = variance + repeats[:, :, 0].var(axis=1, ddof=1) / n_repeats
        error = np.where(np.isnan(estimate), np.nan, np.sqrt(variance))
        margin = critical_value(self.level, self.sample.few_clusters) * error
        table = pd.DataFrame(list(found), columns=[*keys, self.what]).assign(
            estimate=estimate,
            std_error=error,
            lower=np.where(np.isnan(lower), estimate - margin, lower),
            upper=np.where(np.isnan(upper), estimate + margin, upper),
        )
        if of_differences:
            table["p_value"] = two_sided_p_value(estimate, error, self.sample.few_clusters)
        is_rough = [not self.has_limits[key[-3:-1]] for key in found]
        table.loc[is_rough, table.columns.intersection(["lower", "upper", "p_value"])] = np.nan
        return table


def _targets(
    predictions: Predictions, times: Iterable[float]
) -> Iterator[tuple[Target, int, dict[str, Floats]]]:
    """Each cause, time and repeat, with the risks of the models that have predictions for it."""
    for index, cause in enumerate(predictions.causes):
        for time in times:
            target = Target(predictions.sample, cause, float(time))
            places = {name: np.flatnonzero(one.times == time) for name, one in predictions.risks.items()}
            for repeat in range(len(predictions.groups)):
                yield (
                    target,
                    repeat,
                    {
                        name: predictions.risks[name].values[repeat, index, place[0]]
                        for name, place in places.items()
                        if len(place)
                    },
                )


def _add_accuracy(
    table: _Table,
    predictions: Predictions,
    target: Target,
    repeat: int,
    risks: dict[str, Floats],
    is_full: bool,
) -> None:
    group = predictions.groups[repeat]
    rankings = {
        name: accuracy.Ranking(ranks(risk), group, predictions.risks[name].twins)
        for name, risk in risks.items()
    }
    table.add(target, "auc", {name: accuracy.auc(target, one) for name, one in rankings.items()})
    if is_full:
        table.add(
            target, "concordance", {name: accuracy.concordance(target, one) for name, one in rankings.items()}
        )
    scores = {name: accuracy.brier(target, risk) for name, risk in risks.items()}
    null = accuracy.brier(target, target.without_predictors(group))
    table.add(target, "brier", scores)
    table.add(target, "ipa", {name: accuracy.ipa(score, null) for name, score in scores.items()})


def _by_model(table: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
    place = {name: index for index, name in enumerate([*predictions.risks, TREAT_ALL])}
    keys = [column for column in ("model", "versus") if column in table]
    return table.sort_values(keys, key=lambda names: names.map(place), kind="stable", ignore_index=True)


def _within_range(table: pd.DataFrame) -> pd.DataFrame:
    """A ratio's limits are on the log scale, and the concordance's on the logit scale. Others are as in `Score`."""
    measure, limits = table["measure"], ["lower", "upper"]
    if len(ratios := table[measure == "observed_expected"]):
        estimate, upper = ratios["estimate"].to_numpy(), ratios["upper"].to_numpy()
        table.loc[ratios.index, limits] = np.transpose(pointwise_limits(estimate, upper - estimate, "log"))
    if len(shares := table[(measure == "concordance") & (table["std_error"] > 1e-12)]):
        estimate, upper = shares["estimate"].to_numpy(), shares["upper"].to_numpy()
        spread = np.outer((upper - estimate) / (estimate * (1 - estimate)), [-1, 1])
        table.loc[shares.index, limits] = special.expit(special.logit(estimate)[:, None] + spread)
    is_share = measure.isin(["auc", "concordance", "brier", *DISTANCES])
    table.loc[is_share, limits] = table.loc[is_share, limits].clip(0, 1)
    return table


def _curve_points(predictions: Predictions, name: str, target: Target) -> Floats:
    """The distinct risks if they are few, and else even steps across the middle 98%."""
    values = predictions.risks[name].values
    risks = values[:, predictions.causes.index(target.cause), predictions.times.tolist().index(target.time)]
    ascending = np.sort(risks, axis=None)
    if np.count_nonzero(np.diff(ascending)) < _N_CURVE_POINTS:
        return np.unique(ascending)
    ends = ascending[[len(ascending) // 100, -1 - len(ascending) // 100]]
    return np.unique(np.linspace(ends[0], ends[1], _N_CURVE_POINTS))


def main_tables(predictions: Predictions, level: float) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The scores, their contrasts, and the calibration curves."""
    table, curves = _Table(predictions, level, "measure"), _Table(predictions, level, "predicted")
    critical = critical_value(level, predictions.sample.few_clusters)
    for target, repeat, risks in _targets(predictions, predictions.times):
        _add_accuracy(table, predictions, target, repeat, risks, is_full=True)
        ratios = {name: calibration.observed_over_expected(target, risk) for name, risk in risks.items()}
        table.add(target, "observed_expected", ratios)
        lines = {name: calibration.intercept_and_slope(target, risk) for name, risk in risks.items()}
        table.add(target, "calibration_intercept", {name: line[0] for name, line in lines.items()})
        table.add(target, "calibration_slope", {name: line[1] for name, line in lines.items()})
        for name, risk in risks.items():
            curve, points = CalibrationCurve(target, risk), _curve_points(predictions, name, target)
            for measure, *found in zip(DISTANCES, *curve.distances(critical, level), strict=True):
                table.estimates[name, *table.key(target, measure)].append(tuple(found))
            for point, observed, variance in zip(points, *curve.at(points), strict=True):
                curves.estimates[name, *curves.key(target, point)].append(
                    (observed, variance, np.nan, np.nan)
                )
    smooth, shares = curves.frame().rename(columns={"estimate": "observed"}), ["observed", "lower", "upper"]
    smooth[shares] = smooth[shares].clip(0, 1)
    scores, contrasts, smooth = (
        _by_model(one, predictions)
        for one in (_within_range(table.frame()), table.frame(of_differences=True), smooth)
    )
    return scores, contrasts, smooth


def over_time(predictions: Predictions, level: float) -> pd.DataFrame:
    table = _Table(predictions, level, "measure")
    times = np.unique(np.concatenate([one.times for one in predictions.risks.values()]))
    for target, repeat, risks in _targets(predictions, times):
        _add_accuracy(table, predictions, target, repeat, risks, is_full=False)
    return _by_model(_within_range(table.frame()), predictions)


def _net_benefit(target: Target, is_treated: Any, threshold: float) -> Estimate:
    """The share that is treated and has the event, less that which is treated in vain, at the threshold's odds."""
    sample = target.sample
    if not np.any(is_treated):
        return sample.none._replace(value=0.0)
    risk = target.observed if np.all(is_treated) else target.risk_among(is_treated)
    share, gain = (
        sample.mean(is_treated * np.ones(len(sample.weight))),
        (risk.value - threshold) / (1 - threshold),
    )
    return Estimate(
        share.value * gain, share.influence * gain + share.value * risk.influence / (1 - threshold)
    )


def decision_curves(
    predictions: Predictions, level: float, thresholds: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The net benefits, and their contrasts with each other and with treating everyone."""
    table = _Table(predictions, level, "threshold")
    for target, _, risks in _targets(predictions, predictions.times):
        for threshold in thresholds.tolist():
            treated = {TREAT_ALL: True} | {name: risk > threshold for name, risk in risks.items()}
            table.add(
                target,
                threshold,
                {name: _net_benefit(target, one, threshold) for name, one in treated.items()},
            )
    return _by_model(table.frame(), predictions), _by_model(table.frame(of_differences=True), predictions)


def observed(predictions: Predictions) -> pd.DataFrame:
    sample, found = predictions.sample, []
    for target, repeat, _ in _targets(predictions, predictions.times):
        if repeat == 0:
            counts = int(target.is_case.sum()), int((sample.y.time >= target.time).sum())
            found.append((sample.y.causes[target.cause - 1], target.time, *counts, target.observed.value))
    return pd.DataFrame(found, columns=["cause", "time", "events", "n_risk", "risk"])


def calibration_groups(predictions: Predictions, level: float) -> pd.DataFrame:
    sample, found = predictions.sample, []
    n_groups = int(np.clip(len(sample.rows) // _LEAST_IN_A_GROUP, 1, _MOST_GROUPS))
    for target, repeat, risks in _targets(predictions, predictions.times):
        for name, risk in risks.items() if repeat == 0 else ():
            table = risk_groups(sample.rows, risk, target.time, target.cause, n_groups, level).reset_index()
            keys = {"model": name, "cause": sample.y.causes[target.cause - 1], "time": target.time}
            found.append(table.assign(**keys)[[*keys, *table]])
    return _by_model(pd.concat(found), predictions)

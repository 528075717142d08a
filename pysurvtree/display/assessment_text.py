"""An assessment's tables as a reader sees them, in print and on a page."""

from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd

from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.result import Assessment
from pysurvtree.data.columns import label, rows_where
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.tree.amalgamation import FittedGroups

# Each measure's name, and the value of perfect predictions.
MEASURE_NAMES = {
    "auc": ("AUC", 1),
    "concordance": ("Concordance", 1),
    "brier": ("Brier score", 0),
    "ipa": ("IPA", 1),
    "observed_expected": ("Observed / expected", 1),
    "calibration_intercept": ("Calibration intercept", 0),
    "calibration_slope": ("Calibration slope", 1),
    "ici": ("ICI", 0),
    "e50": ("E50", 0),
    "e90": ("E90", 0),
}
_CONTRASTED = ("auc", "concordance", "brier", "ipa")
_ENOUGH_EVENTS = 20


def with_limits(row: Any) -> str:
    """To three decimals, or to as many as it takes to show the width of the limits."""
    if np.isnan(row.estimate):
        return "–"
    width = row.upper - row.lower
    digits = int(np.clip(np.ceil(-np.log10(width)) + 1, 3, 6)) if width > 1e-9 else 3
    estimate, lower, upper = (f"{value:z.{digits}f}" for value in (row.estimate, row.lower, row.upper))
    return estimate if np.isnan(width) else f"{estimate} ({lower} to {upper})"


def p_value_text(p_value: float) -> str:
    return "–" if np.isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.{2 + (p_value < 0.1)}f}"


def target_name(result: Assessment, cause: Any, time: float) -> str:
    what = "The event" if len(result.outcome.coding.causes) == 1 else f"Cause {label(cause)}"
    return f"{what} by time {time:g}"


def sections(result: Assessment) -> list[dict[str, Any]]:
    """For each cause and time: a heading, and the scores and the main contrasts as text."""
    found = []
    for one in result.observed.to_dict("records"):
        scores, contrasts = (
            rows_where(table, cause=one["cause"], time=one["time"])
            for table in (result.scores, result.contrasts)
        )
        caution = " With so few, the limits are rough." * (min(one["events"], one["n_risk"]) < _ENOUGH_EVENTS)
        if scores["lower"].isna().all():
            caution = " So few give no limits."
        found.append(
            {
                "title": target_name(result, one["cause"], one["time"]),
                "counts": f"{one['events']:,} events, an observed risk of {one['risk']:.3f}, and {one['n_risk']:,} "
                f"rows still at risk.{caution}",
                "scores": [
                    [name, *map(with_limits, scores[scores["measure"] == measure].itertuples())]
                    for measure, (name, _) in MEASURE_NAMES.items()
                ],
                "contrasts": [
                    [
                        f"{row.model} − {row.versus}",
                        MEASURE_NAMES[str(row.measure)][0],
                        with_limits(row),
                        p_value_text(cast(float, row.p_value)),
                    ]
                    for row in contrasts[contrasts["measure"].isin(_CONTRASTED)].itertuples()
                ],
            }
        )
    return found


def about_limits(result: Assessment) -> str:
    sample = result.predictions.sample
    kind = "cluster-robust" if sample.rows.is_clustered else "for independent rows"
    few = f", by Student's t on {sample.few_clusters:.3g} effective clusters" * bool(
        np.isfinite(sample.few_clusters)
    )
    return f"{100 * result.conf_level:g}%, {kind}{few}"


def percent(risk: float, *limits: float) -> str:
    """To a tenth of a point if it is small."""
    if np.isnan(risk):
        return "–"
    shown = [f"{100 * value:.{int(risk < 0.0995)}f}" for value in (risk, *limits)]
    return f"{shown[0]}%" + (f" ({shown[1]} to {shown[2]})" if limits and not np.isnan(limits).any() else "")


def ratio_text(ratio: float, lower: float, upper: float) -> str:
    if np.isnan(ratio):
        return "–"
    shown = [
        f"{value:.2f}" if value < 100 else f"{value:,.0f}" if value < 1e6 else "Inf"
        for value in (ratio, lower, upper)
    ]
    if np.isnan(lower):
        return "1 (reference)" if ratio == 1 else "no events" if ratio == 0 else shown[0]
    return f"{shown[0]} ({shown[1]} to {shown[2]})"


def models_of_groups(result: Assessment) -> list[str]:
    """The models that are prognostic groups. A tree's are shown only if they are asked for."""
    return [name for name, one in result.predictions.risks.items() if one.source == FittedGroups.name]


def group_sections(result: GroupAssessment, models: list[str]) -> list[dict[str, Any]]:
    """For each model and cause: a table of text with a row for each group, and the trend in words."""
    found = []
    for name, cause in product(models, (result.rows.y.causes[number - 1] for number in result.causes)):
        own, judged = rows_where(result.groups, model=name, cause=cause), result.by_model[name]
        first = own.drop_duplicates("group")
        table = {
            "Group": first["group"].tolist(),
            "Rows": first["n"].tolist(),
            "Events": first["events"].tolist(),
        }
        for time in result.times:
            at = rows_where(own, time=time)
            table[f"Risk by {time:g}"] = [*map(percent, at["risk"], at["risk_lower"], at["risk_upper"])]
            table[f"{'Predicted' if judged.held_out is None else 'Apparent'}, {time:g}"] = [
                *map(percent, at["predicted"])
            ]
        kind = "subdistribution " * (len(result.rows.y.causes) > 1) + "hazard ratio"
        kind = "adjusted " * is_adjusted(judged.data.schema) + kind
        columns = (first[f"hazard_ratio{end}"] for end in ("", "_lower", "_upper"))
        table[kind.capitalize()] = [*map(ratio_text, *columns)]
        if judged.held_out is not None:
            stay = (
                rows_where(result.membership, model=name).query("group == held_out_group").set_index("group")
            )
            table["Same group"] = [percent(share) for share in stay["share"].reindex(first["group"])]
        trends = [
            f"From one group to the next, the {kind} is {ratio_text(*row[2:5])}, {p_value_clause(row[5])}."
            for row in rows_where(result.trend, model=name, cause=cause).to_numpy()
        ]
        title = (
            f"{'Groups' if judged.held_out is None else 'Held-out groups'}{f' of {name}' * (len(models) > 1)}"
        )
        title += f", cause {label(cause)}" * (len(result.rows.y.causes) > 1)
        found.append(
            {
                "title": title,
                "cause": cause,
                "table": table,
                "rows": list(zip(*table.values(), strict=True)),
                "trend": " ".join(trends),
            }
        )
    return found


def p_value_clause(p_value: float) -> str:
    text = p_value_text(p_value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def group_lines(result: GroupAssessment, models: list[str]) -> list[str]:
    lines = []
    for section in group_sections(result, models):
        lines += ["", section["title"], pd.DataFrame(section["table"]).to_string(index=False)]
        lines += filter(None, [section["trend"]])
    if len(result.membership):
        lines += [
            "Each row was ranked by a tree that never saw it. Apparent is the risk in the rows that formed the groups.",
            "Same group is the share of a group's rows that such a tree put in it too.",
        ]
    return lines


def group_assessment_text(result: GroupAssessment) -> str:
    kind = "cluster-robust" if result.rows.is_clustered else "for independent rows"
    heading = [result.method, str(result.counts), f"Limits: {100 * result.conf_level:g}%, {kind}"]
    note = "Note: With entry times, only the groups are judged, since censoring weights are not valid."
    return "\n".join([*heading, note, *group_lines(result, list(result.sources))])


def assessment_text(result: Assessment) -> str:
    risks = result.predictions.risks
    lines = [
        result.method,
        "Models: "
        + ", ".join(name if name == one.source else f"{name} ({one.source})" for name, one in risks.items()),
        str(result.predictions.counts),
        f"Limits: {about_limits(result)}",
        *(f"Note: {note}" for note in result.notes),
    ]
    lines += group_lines(result.of_groups, models) if (models := models_of_groups(result)) else []
    for section in sections(result):
        scores = pd.DataFrame(
            [row[1:] for row in section["scores"]], [row[0] for row in section["scores"]], list(risks)
        )
        lines += ["", f"{section['title']}: {section['counts']}", scores.to_string()]
        if section["contrasts"]:
            contrasts = pd.DataFrame(
                section["contrasts"], columns=["models", "measure", "difference", "p_value"]
            )
            lines += ["", contrasts.to_string(index=False)]
    return "\n".join(lines)

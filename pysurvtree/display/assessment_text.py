"""An assessment's tables as a reader sees them, in print and on a page."""

from typing import Any, cast

import numpy as np
import pandas as pd

from pysurvtree.assessment.result import Assessment
from pysurvtree.data.columns import label, rows_where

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

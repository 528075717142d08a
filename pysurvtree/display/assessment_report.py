"""The report on an assessment, and its part in the reports on trees and forests."""

from dataclasses import asdict
from functools import partial
from typing import Any

from pysurvtree.assessment.result import Assessment
from pysurvtree.display.assessment_text import about_limits, group_sections, models_of_groups, sections
from pysurvtree.display.findings import Findings, heading
from pysurvtree.display.pages import as_plain

_MOST_HEADLINES = 3


def assessment_values(result: Assessment) -> dict[str, Any]:
    shown, risks = sections(result), result.predictions.risks
    headlines = []
    for section in shown if len(risks) == 1 else ():
        area, _, _, gain = (row[1] for row in section["scores"][:4])
        title = section["title"][0].lower() + section["title"][1:]
        headlines.append(f"For {title}, the validated AUC is {area}, and the IPA {gain}.")
    return {
        "method": result.method,
        "models": {name: one.source for name, one in risks.items()},
        "limits": about_limits(result),
        "notes": result.notes,
        "headlines": headlines[-_MOST_HEADLINES:],
        "sections": shown,
        "observed": result.observed,
        "scores": result.scores,
        "calibration": result.calibration,
        "calibration_groups": result.calibration_groups,
    }


def assessment_findings(result: Assessment) -> Findings:
    tables = ("contrasts", "over_time", "net_benefit", "net_benefit_contrasts")
    values = {
        **heading("Assessment", result.method, repr(result)),
        "data": asdict(result.predictions.counts),
        **assessment_values(result),
        **{name: getattr(result, name) for name in tables},
    }
    drawings = {kind: partial(result.plot, kind) for kind in ("calibration", "time", "decision")}
    models = models_of_groups(result)
    values["group_sections"] = group_sections(result.of_groups, models)
    if models:
        values |= {name: getattr(result, name) for name in ("groups", "trend", "membership")}
        drawings["groups"] = partial(result.plot, "groups")
    return Findings("assessment", as_plain(values), dict(drawings))

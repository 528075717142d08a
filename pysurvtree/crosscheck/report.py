"""The result of an audit, as a table, text, JSON, a page and an R script."""

import math
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from pysurvtree.crosscheck.standalone import Standalone
from pysurvtree.crosscheck.tolerances import DEFINITION, TOLERANCES
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.writing import write_atomically
from pysurvtree.display.pages import timestamp, write_json, write_page
from pysurvtree.errors import InputError

COLUMNS = (
    "section",
    "check",
    "status",
    "ours",
    "reference",
    "difference",
    "tolerance",
    "kind",
    "source",
    "call",
    "note",
)
STATUSES = ("passed", "failed", "not run")
_MOST_PRINTED = 20


@dataclass(frozen=True, repr=False)
class Report:
    """`table` has one row per check. A check of many values shows the one that differs most."""

    subject: str
    table: pd.DataFrame
    not_checked: tuple[tuple[str, str], ...]  # what, and why
    warnings: tuple[str, ...]
    facts: dict[str, str]
    versions: dict[str, str]
    standalone: Standalone | None = None
    created: str = field(default_factory=timestamp)

    @property
    def counts(self) -> dict[str, int]:
        return {status: int((self.table["status"] == status).sum()) for status in STATUSES}

    @property
    def passed(self) -> bool:
        """Whether every check ran and passed."""
        return self.verdict == "PASSED"

    @property
    def verdict(self) -> str:
        """PASSED, FAILED, or INCOMPLETE if none failed but some could not run."""
        counts = self.counts
        return (
            "FAILED"
            if counts["failed"]
            else "INCOMPLETE"
            if counts["not run"] or not counts["passed"]
            else "PASSED"
        )

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        problems = self.table[self.table["status"] != "passed"].sort_values("status", kind="stable")
        lines = [f"{self.verdict}: {counts}", self.subject]
        for row in problems[:_MOST_PRINTED].to_dict("records"):
            values = (
                ""
                if math.isnan(row["difference"])
                else f" (pysurvtree {row['ours']:.10g}, reference {row['reference']:.10g})"
            )
            lines.append(f"{row['status']}: {row['section']}: {row['check']}{values} {row['note']}".strip())
        if len(problems) > _MOST_PRINTED:
            lines.append(f"and {len(problems) - _MOST_PRINTED} more in the table")
        lines += [f"Not checked: {what}. {why}" for what, why in self.not_checked]
        return "\n".join([*lines, *(f"R warned: {text}" for text in self.warnings[:_MOST_PRINTED])])

    def to_dict(self) -> dict[str, Any]:
        """Plain values. A number that is missing or infinite is None."""
        checks = [
            {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in row.items()
            }
            for row in self.table.to_dict("records")
        ]
        return {
            "verdict": self.verdict,
            "counts": self.counts,
            "subject": self.subject,
            "created": self.created,
            "facts": self.facts,
            "versions": self.versions,
            "difference": DEFINITION,
            "tolerances": {
                kind: found._asdict() for kind, found in TOLERANCES.items() if kind in set(self.table["kind"])
            },
            "not_checked": [{"what": what, "why": why} for what, why in self.not_checked],
            "warnings": list(self.warnings),
            "checks": checks,
        }

    def to_json(self, path: str | PathLike[str]) -> None:
        write_json(path, self.to_dict())

    def to_html(self, path: str | PathLike[str]) -> None:
        """One page that needs no other file."""
        write_page(path, "audit", self.to_dict())

    def to_script(
        self,
        path: str | PathLike[str],
        data: str | PathLike[str] | None = None,
        **reading: Any,
    ) -> None:
        """The audit as an R script.

        `data` is the file that the fit's data came from, read with `read_table`'s options, or a bundled data
        set's name. Without it, the script takes an .rds, .rda or plain CSV file as its argument.
        """
        if self.standalone is None:
            raise InputError("Only the audit of one fit can be written as a script.")
        write_atomically(path, self.standalone.text(data, ReadingOptions(**reading)).encode("ascii"))

"""The result of an audit, as a table, text, JSON, a page and an R script."""

import math
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from pysurvtree.crosscheck.standalone import Standalone
from pysurvtree.crosscheck.tolerances import DEFINITION, TOLERANCES
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.files.replacing import refuse_replacing_data
from pysurvtree.data.writing import are_one_file, write_atomically
from pysurvtree.display.pages import as_plain, timestamp, write_json, write_page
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
    """The result of an audit, as `validate` and `qualify` return it.

    Printing it shows the verdict, the checks that did not pass, what was not checked, R's warnings and the fit.
    In a condition, a report is true only if it passed.

    Attributes
    ----------
    verdict : str
        "PASSED" if every check ran and passed, "FAILED" if any failed, and "INCOMPLETE" if none failed but
        some could not run.
    passed : bool
        Whether every check ran and passed.
    counts : dict
        The numbers of checks under the keys "passed", "failed" and "not run".
    subject : str
        What was audited. For an estimator, it shows the settings that differ from the defaults, and any call of
        `prune`.
    printed_fit : str
        The estimator as it prints: a tree with its nodes, or a model's summary. It is empty for a curve or a test.
    settings : dict
        Each setting that the estimator was fitted with, as text.
    table : pandas.DataFrame
        A row for each check. A check of many values shows the one that differs most. The columns are:

        - `section` and `check`, which name the figure.
        - `status`, which is "passed", "failed" or "not run".
        - `ours` and `reference`, the values of pysurvtree and of the reference. They are NaN where they would
          be one person's time or one cluster's frailty.
        - `difference`, which is relative to the reference, or to a floor if that is near zero. Counts differ
          absolutely.
        - `tolerance`, the largest difference that passes, and the `kind` of computation that sets it.
        - `source` and `call`, which say where the reference comes from and give its code.
        - `note`, such as the reason why a check could not run.
    not_checked : tuple of (str, str)
        What the audit leaves out, each with the reason. These do not affect the verdict.
    warnings : tuple of str
        The warnings that R gave.
    facts : dict
        Text that identifies the audit, such as the formula, the size of the data, a hash of its columns and
        the seed.
    versions : dict
        The versions of Python, R and the packages that took part, by name.
    created : str
        The time at which the report was made.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> y = pst.Surv(eyes["futime"], eyes["status"])
    >>> report = pst.validate(pst.kaplan_meier(y, eyes["trt"]), {"y": y, "group": eyes["trt"]})
    >>> report.passed, report.counts["failed"]
    (True, 0)
    >>> report.to_html("audit.html")
    """

    subject: str
    table: pd.DataFrame
    not_checked: tuple[tuple[str, str], ...]  # what, and why
    warnings: tuple[str, ...]
    facts: dict[str, str]
    versions: dict[str, str]
    printed_fit: str = ""
    settings: dict[str, str] = field(default_factory=dict)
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
        if counts["failed"]:
            return "FAILED"
        return "INCOMPLETE" if counts["not run"] or not counts["passed"] else "PASSED"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        problems = self.table[self.table["status"] != "passed"].sort_values("status", kind="stable")
        lines = [f"{self.verdict}: {counts}", self.subject]
        lines += [f"Size: {size}"] if "by hand" in (size := self.facts.get("Size", "")) else []
        for row in problems[:_MOST_PRINTED].to_dict("records"):
            values = (
                ""
                if math.isnan(row["ours"]) and math.isnan(row["reference"])
                else f" (pysurvtree {row['ours']:.10g}, reference {row['reference']:.10g})"
            )
            lines.append(
                f"{row['status']}: {row['section']}: {row['check']}{values}{': ' * bool(row['note'])}{row['note']}"
            )
        if len(problems) > _MOST_PRINTED:
            lines.append(f"and {len(problems) - _MOST_PRINTED} more in the table")
        lines += [f"Not checked: {what}. {why}" for what, why in self.not_checked]
        lines += [f"R warned: {text}" for text in self.warnings[:_MOST_PRINTED]]
        return "\n".join([*lines, "", self.printed_fit]).rstrip()

    def to_dict(self) -> dict[str, Any]:
        """Give the report as plain values, in which a number that is missing or infinite is None.

        Returns
        -------
        dict
            The keys `verdict`, `counts`, `subject`, `printed_fit`, `settings`, `created`, `facts`, `versions`,
            `not_checked` and `warnings` hold the attributes of those names, and `checks` has a record for each
            row of `table`. `difference` says how differences are measured, and `tolerances` gives the value of
            each tolerance that was used, with its reason.
        """
        return {
            "verdict": self.verdict,
            "counts": self.counts,
            "subject": self.subject,
            "printed_fit": self.printed_fit,
            "settings": self.settings,
            "created": self.created,
            "facts": self.facts,
            "versions": self.versions,
            "difference": DEFINITION,
            "tolerances": {
                kind: found._asdict() for kind, found in TOLERANCES.items() if kind in set(self.table["kind"])
            },
            "not_checked": [{"what": what, "why": why} for what, why in self.not_checked],
            "warnings": list(self.warnings),
            "checks": as_plain(self.table.to_dict("records")),
        }

    def to_json(self, path: str | PathLike[str]) -> None:
        """Write the content of `to_dict` as a JSON file, which holds no rows of data and no cluster identifiers.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        """
        write_json(path, self.to_dict())

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report as one HTML page that needs no other file.

        The page has the content of `to_dict`, and so holds no rows of data and no cluster identifiers.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        """
        write_page(path, "audit", self.to_dict())

    def to_script(
        self,
        path: str | PathLike[str],
        data: str | PathLike[str] | None = None,
        *,
        test: str | PathLike[str] | None = None,
        **reading: Any,
    ) -> None:
        """Write the audit as an R script, so that someone without Python can repeat it with `Rscript`.

        The script contains the figures that it checks, including whole curves and a forest's out-of-bag
        predictions. So the file is readable by its owner alone, and you should share it only as you would
        share the data. Only the audit of one fit can be written as
        a script, so the report of `qualify` is refused.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        data : str or os.PathLike, optional
            The file that the fit's data came from, or the name of a bundled data set. The file must be
            delimited text, `.rds` or `.rda`, and the script looks for it in the folder in which it is run.
            Without `data`, the script takes an `.rds`, `.rda` or plain CSV file as its argument.
        test : str or os.PathLike, optional
            The file of the test sample, if `validate` was given one. Without `test`, the script takes that file
            as its second argument.
        **reading : dict, optional
            The options with which `read_table` read that file, if it needed any: `encoding`, `decimal` and
            `day_first`. Each is None by default, and is then detected.
        """
        if self.standalone is None:
            raise InputError("Only the audit of one fit can be written as a script.")
        if any(file and are_one_file(path, file) for file in (data, test)):
            raise InputError(f"The script would overwrite the data in {path}. Choose another name.")
        refuse_replacing_data(path)
        write_atomically(
            path, self.standalone.text(data, test, ReadingOptions(**reading)).encode("ascii"), private=True
        )

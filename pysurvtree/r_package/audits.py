"""Audits that R asks for.

They run in a fresh R process. In the user's own, the R package stands in for cmprsk, and would be compared with itself.
"""

import os
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.crosscheck.audit import RUN, audit
from pysurvtree.crosscheck.script import Script
from pysurvtree.errors import InputError, MissingSoftwareError
from pysurvtree.r.named.cmprsk import CrrRows
from pysurvtree.r.named.conventions import refuse_others
from pysurvtree.r.values import serialise
from pysurvtree.r_package.arguments import from_r

_PROGRAM = f"""
values <- unserialize(file("stdin", "rb"))
lacking <- values$packages[!vapply(values$packages, requireNamespace, TRUE, quietly = TRUE)]
if (length(lacking)) stop("The audit needs install.packages(", deparse(lacking), ").", call. = FALSE)
run <- function(data, test_data, packages, functions, statements, on_fit = function() NULL) {{{RUN}}}
writeBin(serialize(do.call(run, values), NULL, version = 2), "found")
"""


def _in_fresh_r(r: dict[str, str], script: Script, values: dict[str, Any]) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        Path(folder, "audit.R").write_text(_PROGRAM, encoding="ascii")
        done = subprocess.run(
            [r["program"], "--vanilla", "audit.R"],
            input=serialise(values),
            capture_output=True,
            cwd=folder,
            env=os.environ | {"R_LIBS": r["libraries"]},
        )
        if done.returncode:
            raise MissingSoftwareError(
                f"R could not run the audit. {done.stderr.decode(errors='replace').strip()}"
            )
        found: dict[str, Any] = from_r(Path(folder, "found").read_bytes())
    return found | {
        "warnings": np.atleast_1d([] if found["warnings"] is None else found["warnings"]).tolist()
    }


def validate(
    model: Any,
    data: Any,
    r: dict[str, str],
    report: str | None = None,
    budget: int = 1000,
    random_state: int = 1,
    test: Any = None,
    is_rfsrc: bool = False,
    **extras: Any,
) -> dict[str, Any]:
    columns = ("weights", "censoring_group", "censoring_time")
    refuse_others("validate", extras, [*columns, "report", "budget", "random_state", "test"], columns)
    found = audit(model, data, extras, test, budget, random_state, partial(_in_fresh_r, r), ())
    if is_rfsrc:
        why = "They are randomForestSRC's own measures, and the audit checks the estimator's scores."
        found = replace(
            found,
            not_checked=(*found.not_checked, ("err.rate and the other fields derived from the curves", why)),
        )
    if report is not None:
        found.to_html(report)
    return {
        "verdict": found.verdict,
        "passed": found.passed,
        "table": found.table,
        "not_checked": pd.DataFrame(list(found.not_checked), columns=["what", "why"], dtype=object),
        "versions": pd.Series(found.versions),
        "text": repr(found),
    }


def validate_crr(fit: dict[str, Any], given: dict[str, Any], **options: Any) -> dict[str, Any]:
    """A `crr` object has no model, so its call is fitted again, and must give its numbers."""
    rows = CrrRows.read(**{name.replace(".", "_"): value for name, value in given.items()})
    model = rows.fitted()
    for own, found in ((model.coef_, fit["coef"]), (model.covariance_, fit["var"])):
        if np.size(own) != np.size(found) or not np.allclose(
            np.ravel(own), np.ravel(found), rtol=1e-9, atol=0
        ):
            raise InputError(
                "The call of this fit now gives other numbers. Fit it again, with the present data."
            )
    groups = {} if rows.censoring_group is None else {"censoring_group": rows.censoring_group}
    return validate(model, {"X": rows.X, "y": rows.y, **groups}, **options)

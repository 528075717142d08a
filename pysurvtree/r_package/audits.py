"""Audits that R asks for.

They run in a fresh R process. In the user's own, the R package stands in for cmprsk, and would be compared with itself.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.crosscheck.audit import RUN, audit
from pysurvtree.crosscheck.of_r_names import (
    check_error_rate,
    check_forest_curves,
    check_gray_tests,
    check_same_result,
)
from pysurvtree.crosscheck.script import Script
from pysurvtree.errors import MissingSoftwareError
from pysurvtree.estimator.base import holding
from pysurvtree.nonparametric.incidence import cumulative_incidence
from pysurvtree.r.named.cmprsk import CrrRows, cuminc_rows
from pysurvtree.r.named.conventions import refuse_others
from pysurvtree.r.named.mst import MST, complete_rows, getTree
from pysurvtree.r.values import serialise
from pysurvtree.r_package.arguments import from_r, with_underscores

_WEIGHTS = "case.weights.of.MST"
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


def validate(model: Any, data: Any, **options: Any) -> dict[str, Any]:
    return _audited(model, data, None, None, **options)


def _audited(
    model: Any,
    data: Any,
    origin: str | None,
    add_checks: Callable[[Script], None] | None,
    /,
    r: dict[str, str],
    report: str | None = None,
    budget: int = 1000,
    random_state: int = 1,
    test: Any = None,
    **extras: Any,
) -> dict[str, Any]:
    """`origin` names the function whose result stands on this model."""
    columns = ("weights", "censoring_group", "censoring_time")
    refuse_others("validate", extras, [*columns, "report", "budget", "random_state", "test"], columns)
    found = audit(model, data, extras, test, budget, random_state, partial(_in_fresh_r, r), (), add_checks)
    if origin:
        found = replace(found, subject=f"{origin}, computed by {found.subject}")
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


def validate_rfsrc(
    model: Any, data: Any, fields: dict[str, Any], differing: str | None, **options: Any
) -> dict[str, Any]:
    def add_checks(script: Script) -> None:
        check_forest_curves(script, differing)
        check_error_rate(script, fields)

    return _audited(model, data, "rfsrc", add_checks, **options)


def validate_crr(given: dict[str, Any], differing: str, **options: Any) -> dict[str, Any]:
    """A `crr` object has no model, so its arguments are fitted again."""
    rows = CrrRows.read(**with_underscores(given))
    groups = {} if rows.censoring_group is None else {"censoring_group": rows.censoring_group}
    data, add_checks = {"X": rows.X, "y": rows.y, **groups}, partial(check_same_result, differing=differing)
    return _audited(rows.fitted(), data, "crr", add_checks, **options)


def validate_cuminc(tests: Any, given: dict[str, Any], differing: str, **options: Any) -> dict[str, Any]:
    rho = given.pop("rho")
    y, rows = cuminc_rows(**with_underscores(given))
    result = cumulative_incidence(y, rows.get("group"))

    def add_checks(script: Script) -> None:
        if tests is not None:
            strata = pd.factorize(rows["strata"])[0] if "strata" in rows else np.zeros(len(rows), int)
            check_gray_tests(script, np.asarray(tests, float), len(result.curves), strata, rho)
        check_same_result(script, differing)

    return _audited(result, {"y": y, "group": rows.get("group")}, "cuminc", add_checks, **options)


def validate_mst(given: dict[str, Any], differing: str, Ga: Any = "4", **options: Any) -> dict[str, Any]:
    """An `MST` object has no model either."""
    given = with_underscores(given)
    tree = getTree(MST(**given), Ga).tree
    model, schema = tree.model_, tree.model_.schema

    def used(rows: str, subset: Any = None) -> pd.DataFrame:
        data, weights = complete_rows(given["formula"], given[rows], given[f"weights_{rows}"], subset)
        return data.assign(**{_WEIGHTS: 1.0 if weights is None else weights})

    if schema.formula and schema.is_weighted:
        # An audit reads the weights of both samples from columns of one name.
        schema = replace(schema, formula=replace(schema.formula, weights=_WEIGHTS))
        tree = holding(tree, replace(model, schema=schema), tree.rows_)
    test = used("test") if model.is_cut_by_test else None
    add_checks = partial(check_same_result, differing=differing)
    return _audited(
        tree, used("data", given["subset"]), f"MST with Ga = {Ga}", add_checks, test=test, **options
    )

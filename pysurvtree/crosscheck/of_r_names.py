"""Checks of the figures that the functions with R's names add to those of the estimators beneath them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.crosscheck.of_forests import MOST_SCORED_ROWS
from pysurvtree.crosscheck.script import Script
from pysurvtree.r.code import literal


def check_same_result(script: Script, differing: str) -> None:
    """`differing` lists the fields in which the user's result is not that of the audited fit."""
    why = "The arguments have other values now, or the result was altered, or another package or version made it."
    script.section("The result")
    script.compared(
        "It is that of the audited fit",
        "The function was called again for this audit, and its result compared field by field",
        differing and f"These fields differ: {differing}. {why}",
    )


def check_forest_curves(script: Script, differing: str | None) -> None:
    if differing is None:
        script.leave_out("The curves in the result", "An anonymous forest has no rows to predict again.")
        return
    script.section("The result")
    script.compared(
        "Its curves and mortalities are those of the audited forest",
        "predict(fit), compared field by field",
        differing and f"These fields differ: {differing}.",
    )


def check_gray_tests(script: Script, tests: Floats, n_groups: int, strata: Integers, rho: float) -> None:
    """`tests` is the field of `cuminc`, as causes x 3."""
    script.section("Gray's tests")
    script.refit(f"cuminc(d$time, d$status, d$g, {literal(strata)}, {literal(rho)})$Tests")
    regular = np.flatnonzero(tests[:, 2] == n_groups - 1)
    if len(regular) < len(tests):
        script.leave_out("Tests that lack degrees of freedom", "cmprsk gives no statistic for them.")
    for column, name in enumerate(("Statistics", "P-values") if len(regular) else ()):
        script.check(name, tests[regular, column], f"fit[{literal(regular + 1)}, {column + 1}]")


def check_error_rate(script: Script, fields: Mapping[str, Any]) -> None:
    """`fields` are those of `rfsrc`, with only the last row of `err.rate`."""
    script.leave_out(
        "The importance, the errors of fewer trees, and fields such as the proximity",
        "They are randomForestSRC's own measures, and rest on all the trees and on random noise.",
    )
    outcome = fields["event.info"]
    if fields["err.rate"] is None:
        return
    if outcome["start.time"] is not None or len(outcome["time"]) > MOST_SCORED_ROWS:
        why = f"R's function for it takes no entry times, and at most {MOST_SCORED_ROWS:,} rows."
        script.leave_out("err.rate", why)
        return
    status = np.searchsorted(np.append(0, outcome["event.type"]), outcome["cens"])
    mortality = np.reshape(fields["predicted.oob"], (len(status), -1))
    script.section("err.rate")
    script.code(f"outcome <- data.frame(time = {literal(outcome['time'])}, status = {literal(status)})")
    script.check(
        "The fit's outcomes are those of the data",
        [0, 0],
        "colSums(abs(outcome[do.call(order, outcome), ] - d[order(d$time, d$status), names(outcome)]) > 1e-9 * max(d$time))",
        "count",
    )
    for cause, (ours, risk) in enumerate(zip(np.ravel(fields["err.rate"]), mortality.T, strict=True), 1):
        script.code(f"risk <- {literal(risk)}")
        script.refit(f"own_error_rate(outcome, risk, {cause}, {literal(fields['use.uno'])})")
        script.check(f"Event {cause}: the error of predicted.oob", ours, "fit")

"""`validate`: write the audit of a fitted object, run it in R, and collect the report."""

import platform
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import numpy as np
import pandas as pd
from tqdm import tqdm

import pysurvtree as pst
from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.result import Assessment
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.crosscheck import of_curves, of_models
from pysurvtree.crosscheck.inputs import Inputs, ModelData
from pysurvtree.crosscheck.of_assessments import audit_assessment
from pysurvtree.crosscheck.of_blends import audit_additive, audit_blend
from pysurvtree.crosscheck.of_forests import audit_forest
from pysurvtree.crosscheck.of_judged_groups import audit_judged_groups
from pysurvtree.crosscheck.of_trees import audit_groups, audit_tree
from pysurvtree.crosscheck.report import COLUMNS, Report
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.standalone import Reading, Standalone
from pysurvtree.data import settings
from pysurvtree.display.words import counted
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.door import adapter_for
from pysurvtree.estimator.model import FittedModel
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r.session import require_r, run_r
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree

# Each takes the estimator, so that its checks go through the methods that users call.
_OF_MODELS: dict[type, Callable[[Script, Any, ModelData], None]] = {
    FittedTree: audit_tree,
    FittedGroups: audit_groups,
    FittedForest: audit_forest,
    FittedAdditive: audit_additive,
    FittedBlend: audit_blend,
    FittedCox: of_models.audit_cox,
    FittedCauseSpecificCox: of_models.audit_cause_specific,
    FittedGammaFrailty: of_models.audit_gamma_frailty,
    FittedExponentialFrailty: of_models.audit_exponential_frailty,
    FittedFineGray: of_models.audit_fine_gray,
}
_OF_RESULTS: dict[type, Callable[[Script, Any, Any], Inputs]] = {
    KaplanMeier: of_curves.audit_survival,
    CauseCurves: of_curves.audit_cause_curves,
    ChiSquareTest: of_curves.audit_test,
    Assessment: audit_assessment,
    GroupAssessment: audit_judged_groups,
}
# The user's R session keeps its options and its random numbers, and its own variables cannot mask ours.
RUN = """
    kept <- options("contrasts", "na.action", "warn")
    seed <- get0(".Random.seed", globalenv())
    kinds <- RNGkind()
    on.exit({
        options(kept)
        suppressWarnings(do.call(RNGkind, as.list(kinds)))
        if (is.null(seed)) rm(".Random.seed", envir = globalenv()) else assign(".Random.seed", seed, globalenv())
    })
    for (package in packages) suppressMessages(library(package, character.only = TRUE))
    scope <- list2env(list(data = data, test_data = test_data), parent = parent.env(globalenv()))
    eval(parse(text = functions, keep.source = FALSE), scope)
    scope$audit$on_fit <- on_fit
    eval(parse(text = statements, keep.source = FALSE), scope)
    list(
        checks = scope$all_checks(), warnings = scope$audit$warnings, fits = scope$audit$fits,
        versions = c(as.character(getRversion()), sapply(packages, function(name) format(packageVersion(name))))
    )
"""


def validate(
    model: Any,
    data: Any,
    *,
    budget: int = 1000,
    random_state: int = 1,
    progress: bool | None = None,
    weights: Any = None,
    censoring_group: Any = None,
    censoring_time: Any = None,
    test: Any = None,
) -> Report:
    """Recompute a fitted estimator, a curve or a test in R, and report how the figures compare.

    Tests on other people's data do not show that your own result is right, so this audit runs on yours. R
    receives the columns as they are, and evaluates the formula and matches the factor levels by itself. Where
    R's packages have no counterpart, the reference is an R function that comes with pysurvtree but shares no
    code with the fit. [Validation](../validation.md#what-is-checked) lists the checks.

    An audit needs rpy2, and R with the packages survival and cmprsk. For a forest, R also needs pec and
    riskRegression, and for an assessment riskRegression. A formula with `rcs` needs rms.

    Parameters
    ----------
    model : estimator or assessment or curve or test
        A fitted tree, its groups, a forest or a regression model, or the result of a function such as
        `assess`, `kaplan_meier` or `gray_test`.
    data : pandas.DataFrame or dict
        The data of the fit. After `fit_formula`, that is the data frame. Otherwise it maps the original
        call's arguments to their values, as in `{"X": X, "y": y, "cluster": ids}` or
        `{"y": y, "group": arm}`. An assessment takes the rows that it judged: the data frame if its outcome, clusters
        and weights were all columns, and otherwise `{"y": y, "cluster": ids, "weights": weights}`.
    budget : int, default 1000
        About how many model fits R may spend on a tree or forest. A tree's own splits and leaves are always
        checked. The rest of the budget goes to pruned splits, resampled trees and the cut points that lost.
    random_state : int, default 1
        The seed for the samples of rival cut points, trees and rows that are checked.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only in a terminal.
    weights : array-like of shape (n_rows,), optional
        The case weights. They are needed only if `fit_formula` was given them as values, and not as a
        column's name.
    censoring_group : array-like of shape (n_rows,), optional
        The censoring groups of a `FineGray`. They are needed only if `fit_formula` was given them as values.
    censoring_time : array-like of shape (n_rows,), optional
        The censoring times of a forest. They are needed only if `fit_formula` was given them as values.
    test : pandas.DataFrame or dict, optional
        The test sample, if the fit of a tree was given one. Without it, the audit cannot recompute the figures
        from which the size was chosen, and says so.

    Returns
    -------
    Report
        The `verdict`, and a `table` with a row for each check. A figure that disagrees with R makes the
        verdict "FAILED", and raises no error.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes)
    >>> pst.validate(model, eyes).verdict
    'PASSED'
    """
    given = {"weights": weights, "censoring_group": censoring_group, "censoring_time": censoring_time}
    extras = {name: value for name, value in given.items() if value is not None}
    return audit(model, data, extras, test, budget, random_state, partial(_through_rpy2, progress), ("rpy2",))


def _through_rpy2(progress: bool | None, script: Script, values: dict[str, Any]) -> Any:
    require_r(script.packages)
    hidden = None if progress is None else not progress
    with tqdm(desc="Fits in R", total=script.planned_fits, leave=False, unit="fit", disable=hidden) as bar:
        return run_r(RUN, **values, on_fit=bar.update)


def audit(
    model: Any,
    data: Any,
    extras: dict[str, Any],
    test: Any,
    budget: int,
    random_state: int,
    run: Callable[[Script, dict[str, Any]], Any],
    bridges: tuple[str, ...],
    add_checks: Callable[[Script], None] | None = None,
) -> Report:
    """`run` gives the value of the R code `RUN` with these variables, by means of the Python packages `bridges`.

    `add_checks` writes those of the figures that a function with R's name has derived from the model.
    """
    script = Script(
        settings.whole_number("random_state", random_state, 0) % 2**31,
        settings.whole_number("budget", budget, 1),
    )
    inputs, test_inputs = _write(script, model, data, extras, test)
    if add_checks:
        add_checks(script)
    values = {
        "data": inputs.frame,
        "test_data": test_inputs.frame if test_inputs else np.nan,
        "packages": script.packages,
        "functions": [script.functions()],
        "statements": ["\n".join(script.statements)],
    }
    found = run(script, values)
    versions = {name: version(name) for name in ("pysurvtree", "numpy", "scipy", "pandas", "numba", *bridges)}
    fitted = _audited_fit(model)
    facts = {
        "Formula": fitted and fitted.schema.formula and fitted.schema.formula.text,
        "Data": str((fitted or model).counts).removeprefix("Data: ").replace("\n", ". "),
        "Size": isinstance(fitted, FittedTree) and _size(fitted),
        "SHA-256 of the columns": inputs.digest.sha256,
        "SHA-256 of the test sample": test_inputs and test_inputs.digest.sha256,
        "Renamed in R": "; ".join(f"{name} is {alias}" for name, alias in inputs.renamed.items()),
        "Seed": str(random_state),
        "Fits in R": f"{int(found['fits']):,}, with a budget of {budget:,}",
    }
    return Report(
        _subject(model),
        pd.DataFrame({column: np.atleast_1d(found["checks"][column]) for column in COLUMNS}),
        tuple(script.not_checked),
        tuple(
            text if count == 1 else f"{text} ({count} times)"
            for text, count in Counter(found["warnings"]).items()
        ),
        {name: text for name, text in facts.items() if text},
        {
            "Python": platform.python_version(),
            **versions,
            **dict(zip(["R", *script.packages], found["versions"], strict=True)),
        },
        printed_fit=str(model) if fitted else "",
        settings=_settings(fitted) if fitted else {},
        standalone=Standalone(script, Reading.of(inputs), Reading.of(test_inputs) if test_inputs else None),
    )


def _audited_fit(model: Any) -> FittedModel | None:
    """For groups, that of their tree."""
    fitted = model.model_ if isinstance(model, SurvivalEstimator) else None
    return fitted.tree if isinstance(fitted, FittedGroups) else fitted


def _write(
    script: Script, model: Any, data: Any, extras: dict[str, Any], test: Any
) -> tuple[Inputs, Inputs | None]:
    """Returns the columns for R, and those of any test sample."""
    fitted = _audited_fit(model)
    if test is not None and not (isinstance(fitted, FittedTree) and fitted.test_fingerprint):
        raise InputError(
            "validate takes test= only for a tree that has a record of a test sample given to its fit."
        )
    if isinstance(model, SurvivalEstimator):
        write = adapter_for(model.model_, _OF_MODELS, "audit")
        read = ModelData.read(model.model_.schema, data, extras)
        if test is not None:
            read = replace(
                read, test=ModelData.read(model.model_.schema, test, {}, model.model_.unknown_as_missing)
            )
        for part in filter(None, (read, read.test)):
            part.inputs.for_thresholds = isinstance(model.model_, FittedPartition | FittedBlend)
        # The fit has given its warnings already, and the audit's own predictions are no prognosis.
        with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
            write(script, model, read)
        return read.inputs, read.test.inputs if read.test else None
    if not isinstance(model, tuple(_OF_RESULTS)):
        raise InputError(
            f"validate takes a fitted pysurvtree estimator, an assessment, a curve or a test, "
            f"not {type(model).__name__}."
        )
    if extras:
        raise InputError("For an assessment, a curve or a test, pass all the columns in data.")
    return adapter_for(model, _OF_RESULTS, "audit")(script, model, data), None


def _subject(model: Any) -> str:
    if isinstance(model, KaplanMeier):
        return "Kaplan-Meier estimate"
    if isinstance(model, CauseCurves | ChiSquareTest | Assessment | GroupAssessment):
        return model.quantity if isinstance(model, CauseCurves) else model.method
    fitted = cast(FittedModel, _audited_fit(model))
    defaults, merged = getattr(pst, fitted.name)().get_params(), ""
    if fitted is not model.model_:
        n_groups, level = model.model_.grouping[1:]
        merged = f".amalgamate(n_groups={n_groups})" if n_groups else f".amalgamate(level={level})"
    changed = [f"{name}={text}" for name, text in _settings(fitted).items() if text != repr(defaults[name])]
    by_hand = (
        f".prune({fitted.n_leaves})" if isinstance(fitted, FittedTree) and fitted.is_pruned_by_hand else ""
    )
    return f"{fitted.name}({', '.join(changed)}){by_hand}{merged}"


def _settings(model: FittedModel) -> dict[str, str]:
    """Those that can affect a result, as text."""

    def is_object(name: str, value: Any) -> bool:
        has_functions = name in ("time_varying", "time_weights") and value is not None
        return has_functions or isinstance(value, np.random.Generator | np.random.RandomState)

    return {
        name: "..." if is_object(name, value) else repr(value)
        for name, value in model.settings.items()
        if name not in ("n_jobs", "progress")
    }


def _size(tree: FittedTree) -> str:
    leaves, chosen = (
        counted(tree.n_leaves, "leaf", "leaves"),
        tree.pruning_path["n_leaves"][tree.candidates.best],
    )
    if tree.is_pruned_by_hand:
        return f"{leaves}, set by hand with prune(). The settings chose {chosen}."
    return f"{leaves}, as the settings chose"

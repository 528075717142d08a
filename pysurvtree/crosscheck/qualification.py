"""Qualifying an installation: every estimator and criterion on the bundled data, against R and lifelines."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import pysurvtree as pst
from pysurvtree.crosscheck.audit import validate
from pysurvtree.crosscheck.of_forests import FOREST_PACKAGES
from pysurvtree.crosscheck.report import Report
from pysurvtree.crosscheck.script import PACKAGES
from pysurvtree.crosscheck.with_lifelines import compare_with_lifelines
from pysurvtree.display.for_lifelines import require_lifelines
from pysurvtree.r.session import require_r
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA

Case = Callable[[], tuple[Any, Any]]  # fits something, and returns it with its data

_BUDGET = 150
_EYES = "Surv(futime, status) ~ trt + age + risk + type + cluster(id)"
_ADJUSTED = "Surv(futime, status) ~ age + risk + type + adjust(trt) + cluster(id)"
_BLADDER = "Surv(stop, event) ~ rx + number + size + strata(enum) + cluster(id)"
_CGD = "Surv(tstart, tstop, status) ~ treat + age + hos.cat + cluster(id)"
_HOSPITALS = "Surv(tstop - tstart, status) ~ treat + age + cluster(center)"
_PBC = "Surv(time, status) ~ age + sex + log(bili) + albumin + chol"
_TRANSPLANT = "Surv(futime, event) ~ age + sex + abo + year"
_MGUS2 = "Surv(ifelse(pstat == 1, ptime, futime), ifelse(pstat == 1, 1, 2 * death)) ~ age + sex + hgb"


def _fit(estimator: Any, name: str, formula: str) -> tuple[Any, Any]:
    data = pst.datasets.load(name)
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        return estimator.fit_formula(formula, data), data


def _call(
    function: Any, name: str, time: str, status: str, options: dict[str, Any], **columns: str
) -> tuple[Any, Any]:
    data = pst.datasets.load(name)
    arguments = {
        "y": pst.Surv(data[time], data[status], entry=data.get("tstart")),
        **{role: data[column] for role, column in columns.items()},
    }
    return function(**arguments, **options), arguments


def cases() -> list[tuple[str, Case]]:
    """Each with the name of its data."""
    shallow: dict[str, Any] = {"selection": "none", "max_depth": 3}
    four_leaves: dict[str, Any] = shallow | {"max_depth": 2, "random_state": 1}
    fits = [
        *(
            (pst.ClusteredSurvivalTree(criterion, **shallow), "retinopathy", _EYES)
            for criterion in CLUSTERED_CRITERIA
        ),
        (pst.ClusteredSurvivalTree(random_state=1), "retinopathy", _EYES),
        (pst.ClusteredSurvivalTree(ties="breslow", pruning="segal", **shallow), "bladder", _BLADDER),
        (pst.ClusteredSurvivalTree("exp_frailty", information="full", **shallow), "cgd", _CGD),
        (pst.ClusteredSurvivalTree(**shallow), "cgd", _HOSPITALS),
        (pst.ClusteredSurvivalTree(cut_digits=1, **shallow), "retinopathy", _ADJUSTED),
        (pst.TreatmentTree(**four_leaves), "retinopathy", _EYES.replace("trt", "treatment(trt)")),
        (pst.TreatmentTree(**four_leaves), "cgd", _HOSPITALS.replace("treat", "treatment(treat)")),
        (pst.TreatmentTree(cause=2, **four_leaves), "mgus2", _MGUS2.replace("sex", "treatment(sex)")),
        (pst.CompetingRisksTree(cause=1, **shallow), "mgus2", _MGUS2),
        (pst.CompetingRisksTree("gray", cause="ltx", rho=1, **shallow), "transplant", _TRANSPLANT),
        (pst.CompetingRisksTree("gray", cause=[1, 2], selection="none", max_depth=1), "pbc", _PBC),
        (pst.CompetingRisksForest(50, random_state=1), "transplant", _TRANSPLANT),
        (
            pst.CompetingRisksForest(50, criterion="logrank", combine="sum", n_cuts=None, random_state=1),
            "pbc",
            _PBC,
        ),
        (pst.AdditiveCox(), "retinopathy", _EYES),
        (pst.CompetingRisksBlend(50, random_state=1), "pbc", _PBC),
        (pst.CoxModel(), "retinopathy", "Surv(futime, status) ~ trt * type + risk + cluster(id)"),
        (pst.CoxModel("breslow"), "bladder", _BLADDER),
        (pst.CoxModel(), "cgd", _CGD),
        (pst.CoxModel(), "cgd", _HOSPITALS),
        (pst.CoxModel(cause=2), "pbc", _PBC),
        (pst.GammaFrailtyCox(), "kidney", "Surv(time, status) ~ age + sex + frailty(id)"),
        (
            pst.GammaFrailtyCox("breslow", variance="exact"),
            "rats",
            "Surv(time, status) ~ rx + frailty(litter)",
        ),
        (pst.GammaFrailtyCox(), "cgd", _HOSPITALS),
        (pst.ExponentialFrailty(), "retinopathy", _EYES),
        (pst.FineGray(1), "mgus2", _MGUS2),
        (pst.FineGray("death"), "transplant", _TRANSPLANT),
    ]
    eyes, liver = ("retinopathy", "futime", "status"), ("transplant", "futime", "event")
    calls: list[tuple[Any, tuple[str, str, str], dict[str, Any], dict[str, str]]] = [
        (pst.kaplan_meier, eyes, {}, {"group": "trt", "cluster": "id"}),
        (pst.kaplan_meier, ("rats", "time", "status"), {"conf_type": "log-log"}, {"group": "sex"}),
        (pst.logrank_test, eyes, {}, {"group": "risk", "strata": "type"}),
        (pst.logrank_test, eyes, {}, {"group": "trt", "cluster": "id"}),
        (pst.logrank_test, ("cgd", "tstop", "status"), {}, {"group": "treat", "cluster": "center"}),
        (pst.mean_cumulative, ("cgd", "tstop", "status"), {}, {"group": "treat", "cluster": "id"}),
        (pst.cumulative_incidence, liver, {}, {"group": "abo"}),
        (pst.nelson_aalen, liver, {}, {}),
        (pst.gray_test, liver, {"cause": "ltx"}, {"group": "abo", "strata": "sex"}),
    ]
    return [
        *((name, partial(_fit, estimator, name, formula)) for estimator, name, formula in fits),
        *(
            (outcome[0], partial(_call, function, *outcome, options, **columns))
            for function, outcome, options, columns in calls
        ),
    ]


def qualify(progress: bool | None = None) -> Report:
    """Check a whole installation, by auditing every estimator and split criterion on the bundled data.

    Each fit, curve and test is recomputed in R by `validate`, with a budget of 150 fits for a tree or forest.
    Cox models, Kaplan-Meier curves and log-rank tests are also compared with those of lifelines. The run can
    take a few minutes.

    It needs rpy2 and lifelines, and R with the packages survival, cmprsk, pec and riskRegression.

    Parameters
    ----------
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only in a terminal.

    Returns
    -------
    Report
        All the checks in one report. For each audit, the `section` column of its `table` names the data set
        and what was fitted.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pst.qualify().to_html("qualification.html")  # doctest: +SKIP
    """
    require_r([*PACKAGES, *FOREST_PACKAGES])
    require_lifelines()
    tables, warned = [], []
    not_checked: dict[str, str] = {}
    versions: dict[str, str] = {}
    for name, case in tqdm(
        cases(), "Audits", leave=False, unit="audit", disable=None if progress is None else not progress
    ):
        report = validate(*case(), budget=_BUDGET, progress=False)
        title = f"{name}: {report.subject}"
        table = report.table
        tables.append(
            table.assign(
                section=title, check=np.char.add(table["section"].to_numpy(str), ": ") + table["check"]
            )
        )
        not_checked |= dict(report.not_checked[::-1])
        warned += [f"{title}: {text}" for text in report.warnings]
        versions |= report.versions
    return Report(
        "The installation",
        pd.concat([*tables, compare_with_lifelines()], ignore_index=True),
        tuple(sorted(not_checked.items())),
        tuple(warned),
        {
            "Data": "The data sets of R's survival package, as bundled",
            "Seed": "1",
            "Budget": f"{_BUDGET} fits in R per tree or forest",
        },
        versions | {"lifelines": version("lifelines")},
    )

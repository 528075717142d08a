"""Ctrl-C ends a fit. How soon is measured by `validation.tree_scaling`; here the work would go on for far longer."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.data.resampling import all_rows
from pysurvtree.datasets import simulate_competing
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA

ALL = "Surv(time, status) ~ ."
RESTORE = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


def interrupted(code, *arguments, cue, **environment):
    """The exit status, after Ctrl-C half a second from the cue."""
    command = [sys.executable, "-c", RESTORE + code, *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            next(line for line in process.stderr if cue in line)
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            return process.wait(60)
        finally:
            process.kill()


def test_a_command_ends(tmp_path):
    data = simulate_competing(n_rows=10_000, random_state=0)
    data.to_csv(tmp_path / "large.csv", index=False)
    pst.CompetingRisksForest(1).fit_formula(ALL, data[:100])
    settings = [
        "--trees=10000",
        "--all-cuts",
        "--max-features=20",
        "--min-samples-leaf=10",
        "--jobs=2",
        "--progress",
    ]
    command = ["forest", str(tmp_path / "large.csv"), ALL, *settings]
    assert interrupted("import pysurvtree.__main__", *command, cue="Growing") == 130


def test_a_program_ends_without_waiting_for_the_compiler(tmp_path):
    code = """import pysurvtree as pst
pst.ClusteredSurvivalTree("logrank").fit_formula("Surv(futime, status) ~ trt", pst.datasets.load("retinopathy"))"""
    assert interrupted(code, cue="compiling", NUMBA_CACHE_DIR=str(tmp_path)) == -signal.SIGINT
    assert not list(tmp_path.rglob("*_grow*.kernel"))


@pytest.mark.parametrize(
    "tree",
    [
        *(pst.ClusteredSurvivalTree(name) for name, row in CLUSTERED_CRITERIA.items() if row.nanoseconds),
        *(pst.CompetingRisksTree("gray", cause=cause) for cause in (1, [1, 2])),
    ],
    ids=repr,
)
def test_the_search_of_one_predictor_ends(tree):
    """Each would take minutes, or more."""
    data = simulate_competing(n_rows=300_000, n_noise=0, random_state=0).assign(
        id=lambda rows: rows.index // 4
    )
    is_competing = isinstance(tree, pst.CompetingRisksTree)
    formula = "Surv(time, status) ~ x1" if is_competing else "Surv(time, status == 1) ~ x1 | id"
    model = (
        tree.set_params(selection="none", max_depth=1, min_clusters=1).fit_formula(formula, data[:200]).model_
    )
    grower = model.grower(model.rows_from(None, data))
    search = threading.Thread(
        target=grower.grow, args=(all_rows(len(data)), np.random.default_rng(0)), daemon=True
    )
    search.start()
    search.join(0.5)
    assert search.is_alive()
    grower.halt[0] = True
    search.join(60)
    assert not search.is_alive()


def test_a_slow_fit_says_so_before_it_starts_and_names_the_faster_choice():
    data = simulate_competing(n_rows=50_000, random_state=0)
    tree = pst.CompetingRisksTree("gray", cause=1, n_jobs=1)
    # As an error, the warning keeps the fit from starting.
    with warnings.catch_warnings(action="error"):
        with pytest.raises(
            pst.PysurvtreeWarning, match=r"some \d+ hours.*criterion='fine_gray' is far faster"
        ):
            tree.fit_formula(ALL, data)
        with pytest.raises(pst.PysurvtreeWarning, match="minutes"):
            tree.set_params(n_cuts=500).fit_formula(ALL, data)
        assert tree.set_params(n_cuts=3, max_depth=1, selection="none").fit_formula(ALL, data).n_leaves_ == 2

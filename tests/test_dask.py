"""Results on a cluster of two worker processes on loopback equal those of one machine."""

import os
import signal
import threading
import time
from functools import partial

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pysurvtree as pst
from pysurvtree.cli.main import run
from pysurvtree.engine.workers import Workers
from tests.samples import RETINOPATHY
from validation import tree_selection

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            **settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def analysis(data):
    forest = pst.CompetingRisksForest(200, random_state=1).fit_formula(RETINOPATHY, data)
    tree = pst.ClusteredSurvivalTree(random_state=1).fit_formula(RETINOPATHY, data)
    return (
        forest.oob_cif([10, 40]),
        forest.importance("permutation"),
        pst.CompetingRisksBlend(20, random_state=1).fit_formula(RETINOPATHY, data).held_out_cif([10, 40]),
        tree.pruning_path_,
        tree.importance(n_trees=20),
        pst.cross_assess(pst.CoxModel(), RETINOPATHY, data, 36, n_repeats=1, random_state=1).scores[
            "estimate"
        ],
    )


@pytest.mark.parametrize("backend", ["dask", "loky"])
def test_forests_selection_and_importance(client, retinopathy, backend):
    expected, before = analysis(retinopathy), tasks_done(client)
    with joblib.parallel_config(backend=backend):
        found = analysis(retinopathy)
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)
    assert all(
        (count > before[worker]) == (backend == "dask") for worker, count in tasks_done(client).items()
    )


class Witness:
    """Stands for the data, and notes each process in which it arrives."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        with state["log"].open("a") as log:
            print(os.getpid(), file=log)


def slowly(data, item):
    time.sleep(0.15)  # long enough in all for Dask's memory manager to run twice
    return item


def test_the_data_reach_each_worker_once(client, tmp_path):
    with joblib.parallel_config(backend="dask"):
        assert list(
            Workers(-1, False).map(partial(slowly, Witness(tmp_path / "log")), range(60), "")
        ) == list(range(60))
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted(client.run(os.getpid).values())


def test_a_worker_is_killed_during_a_fit(client):
    data = pst.datasets.simulate_competing(n_rows=20_000, random_state=0)
    forest = pst.CompetingRisksForest(100, min_samples_leaf=10, max_features=5, random_state=1)
    expected = forest.fit_formula("Surv(time, status) ~ .", data).oob_mortality_
    (victim, pid), *_ = client.run(os.getpid).items()
    before, killed = tasks_done(client)[victim], []

    def kill():
        while tasks_done(client)[victim] < before + 3:
            time.sleep(0.01)
        os.kill(pid, signal.SIGKILL)
        killed.append(pid)

    threading.Thread(target=kill, daemon=True).start()
    with joblib.parallel_config(backend="dask"):
        forest.fit_formula("Surv(time, status) ~ .", data)
    assert killed
    assert_array_equal(forest.oob_mortality_, expected)
    client.wait_for_workers(2, timeout=60)


def test_the_scheduler_option_of_commands_and_studies(client, capsys):
    study = ["--quick", "--criterion=logrank", "--rule=default"]
    for command in (
        lambda *more: run(["tree", "retinopathy", RETINOPATHY, *more]),
        lambda *more: tree_selection.main([*study, *(more or ["--jobs=1"])], standalone_mode=False),
    ):
        command()
        expected, before = capsys.readouterr().out, pd.Series(tasks_done(client)).sum()
        command("--scheduler", client.scheduler.address)
        assert capsys.readouterr().out == expected
        assert pd.Series(tasks_done(client)).sum() > before

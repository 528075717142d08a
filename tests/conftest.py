import functools
import os
import sys
from pathlib import Path

import matplotlib
import pytest

import pysurvtree as pst

matplotlib.use("agg")


@functools.cache
def why_r_is_missing():
    try:
        from pysurvtree.r.session import run_r

        run_r("1")
    except Exception as error:
        return f"R with rpy2 is not available ({type(error).__name__}: {error})"
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("r") and why_r_is_missing():
        if os.environ.get("PYSURVTREE_REQUIRE_R"):
            pytest.fail(why_r_is_missing())
        pytest.skip(why_r_is_missing())


@pytest.fixture
def retinopathy():
    return pst.datasets.load("retinopathy")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def r_environment(tmp_path_factory):
    """The variables of an R process that finds our R package, and through it this Python."""
    from tests.against_r.fresh import r_program

    library = tmp_path_factory.mktemp("library")
    environment = os.environ | {"R_LIBS": str(library), "RETICULATE_PYTHON": sys.executable}
    result = r_program("R", "CMD", "INSTALL", Path(__file__).parents[1] / "r_compat", env=environment)
    assert result.returncode == 0, result.stderr
    return environment

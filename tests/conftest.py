import functools
import os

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

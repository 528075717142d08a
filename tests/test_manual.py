"""Every example in the manual runs, and prints what the manual says."""

import re

import pytest

import pysurvtree as pst
from tests.manual import PAGES, blocks, run_examples

NEED_R = ("validation", "exporting", "migration", "prediction")


@pytest.mark.filterwarnings("ignore::pysurvtree.PysurvtreeWarning")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.r] * (page.stem in NEED_R))
        for page in PAGES
        if blocks(page, "python", "r")
    ],
)
def test_examples(page, tmp_path, request):
    printed = [line.rstrip() for line in run_examples(page, tmp_path).splitlines()]
    for _, shown in blocks(page, "text"):
        assert shown in "\n".join([*printed, ""])
    if in_r := blocks(page, "r"):
        from tests.against_r.fresh import value_of

        value_of(
            "".join(code for _, code in in_r) + "TRUE", tmp_path, env=request.getfixturevalue("r_environment")
        )


def test_the_names_in_the_manual_exist():
    named = {name for page in PAGES for name in re.findall(r"\bpst\.(\w+)", page.read_text(encoding="utf-8"))}
    assert {name for name in named if not hasattr(pst, name)} == set()

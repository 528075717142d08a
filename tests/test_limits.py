"""Input past a stated limit is refused at once, and random input never gives anything but a clear error."""

import contextlib
import functools
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.syntax import deparse, parse
from tests.saved_examples import EXAMPLES, example_data, predictions
from tests.test_saving import FORMATS, rewritten

# The caps start once the libraries are loaded. Passing either one kills the process.
UNDER_CAPS = """
import resource, sys, time, numpy as np, pandas as pd, psutil, pysurvtree as pst
tree, cox, load, data = pst.ClusteredSurvivalTree(), pst.CoxModel(), pst.load, pst.datasets.load("retinopathy")
wide = data.assign(**{f"x{k}": data["age"] + k for k in range(60)})
many = pd.DataFrame({"futime": 1.0, "status": 1, "code": pd.Categorical(np.arange(200_000) // 2)})
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
outcome = "Surv(futime, status) ~ "
for attempt in (
    lambda: tree.fit_formula(outcome + "age + " * 10**6 + "age", data),
    lambda: tree.fit_formula(outcome + "(" * 40_000 + "age" + ")" * 40_000, data),
    lambda: tree.fit_formula(outcome + "I(" + "age + " * 10_000 + "age)", data),
    lambda: tree.fit_formula(outcome + "-" * 90_000 + "age", data),
    lambda: cox.fit_formula(outcome + "(. - id)^60", wide),
    lambda: cox.fit_formula(outcome + "factor(age) * factor(id) * factor(futime)", data),
    lambda: tree.fit_formula(outcome + "code", many),
    lambda: load(sys.argv[1]),
):
    try:
        attempt()
    except pst.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_time(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.pst", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("arrays.bin", b"")
        with archive.open("model.json", "w") as member:
            for _ in range(300):
                member.write(b" " * 2**20)
    result = subprocess.run(
        [sys.executable, "-c", UNDER_CAPS, tmp_path / "bomb.pst"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    limits = [
        "100,000 characters",
        "limit of 100.",
        "limit of 100.",
        "limit of 100.",
        "100,000 terms",
        "2,000",
        "limit is 2,000",
        "128 MiB",
    ]
    for line, limit in zip(result.stdout.splitlines(), limits, strict=True):
        assert limit in line


ATOMS = [
    "age",
    "trt",
    "eye",
    "id",
    "type",
    "futime",
    ".",
    "1",
    "0",
    "2.5",
    "1e999",
    "NA",
    "NULL",
    "T",
    "'left'",
    "`a b`",
    "c(1, 2)",
    "1:3",
]
SIGNS = ["+", "+", "-", "*", ":", "/", "^", "|", "&", "==", "<", "%in%", "%%", "~"]
FUNCTIONS = [
    "I",
    "log",
    "factor",
    "ordered",
    "relevel",
    "ifelse",
    "strata",
    "cluster",
    "frailty",
    "is.na",
    "pmin",
    "as.integer",
    "",
    "!",
    "-",
    "Surv",
]
KEYWORDS = ["", "", "", "", "ref = ", "levels = ", "labels = ", "x = ", "censored = "]


def random_expression(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.3:
        return rng.choice(ATOMS)
    if kind < 0.65:
        return f"{random_expression(rng, depth - 1)} {rng.choice(SIGNS)} {random_expression(rng, depth - 1)}"
    arguments = (
        rng.choice(KEYWORDS) + random_expression(rng, depth - 1)
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))
    )
    return f"{rng.choice(FUNCTIONS)}({', '.join(arguments)})"


@pytest.mark.parametrize("seed", range(3))
def test_a_random_formula_is_read_or_refused_and_prints_as_it_parses(retinopathy, seed):
    rng, data, n_read = np.random.default_rng(seed), retinopathy[:16], 0
    for _ in range(1500):
        outcome = (
            "futime, status"
            if rng.random() < 0.8
            else f"{random_expression(rng, 1)}, {random_expression(rng, 2)}"
        )
        text = f"Surv({outcome}) ~ {random_expression(rng, 3)}"
        if rng.random() < 0.2:
            place = rng.integers(len(text))
            text = text[:place] + rng.choice(list("()`'\"\\,=é\n\0 ")) + text[place + rng.integers(2) :]
        with contextlib.suppress(pst.InputError):
            expression = parse(text)
            assert repr(parse(deparse(expression))) == repr(expression), text
            assert len(Dataset.from_formula(text, data, None)) == len(data), text
            n_read += 1
    assert n_read > 150


ODD_VALUES = [None, -1, 0, 1, 2**31, 2**70, 1.5, "", "x", "log(", [], {}, [[]], True, {"$float": "nan"}]


def places_in(value):
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places_in(item)


def damage(rng, document, arrays):
    if rng.random() < 0.5:
        for place in rng.integers(len(arrays), size=rng.choice([1, 20])):
            arrays[place] = rng.choice([0, 1, 127, 255])
        return
    places = list(places_in(document))
    holder, key = places[rng.integers(len(places))]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_tampered_model_is_refused_or_predicts_without_a_crash(kind):
    """The checksums are made right again, so this reaches the checks behind them."""
    rng, rows, outcomes = np.random.default_rng(0), example_data()[:6], []
    folders = [folder for folder in FORMATS if (folder / f"{kind}.pst").exists()]
    for attempt in range(200):
        content = rewritten(
            folders[attempt // 2 % len(folders)] / f"{kind}{'-rows' * (attempt % 2)}.pst",
            functools.partial(damage, rng),
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                assert all(len(found) == len(rows) for found in predictions(pst.load(content), rows).values())
            outcomes.append("predicted")
        except pst.InputError:
            outcomes.append("refused")
    assert min(map(outcomes.count, ("predicted", "refused"))) > 20

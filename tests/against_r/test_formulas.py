import numpy as np
import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.design import Design
from pysurvtree.data.formula.evaluate import evaluate
from pysurvtree.data.formula.syntax import deparse, parse
from pysurvtree.r.session import run_r
from tests.samples import awkward_data

pytestmark = pytest.mark.r


@pytest.mark.parametrize(
    "right",
    [
        "smooth * colour + grade",
        "smooth:colour + stratum",
        "(smooth + stratum + colour)^2 - smooth:stratum",
        "stratum/smooth + factor(shared)",
        "smooth %in% stratum + stratum:grade + grade",
        "log(fraction) + I(smooth^2) + I(gappy > 3) + smooth^2",
        "relevel(factor(colour), ref = 'c') + `age group` + `age group`:smooth",
        "factor(whole, levels = c(3, 1, 2), labels = c('x', 'y', 'z')) + ordered(shared)",
    ],
)
def test_model_matrix(right):
    data = awkward_data(1, 300).dropna()
    data["age group"] = np.resize(["b", "A", "c"], len(data))
    dataset = Dataset.from_formula(f"Surv(time, status) ~ {right}", data, None)
    design = Design.learn(dataset)
    data["age group"] = pd.Categorical(data["age group"], ["A", "b", "c"])
    expected = run_r(f"x <- model.matrix(~ {right}, d)[, -1]; list(x = x, names = colnames(x))", d=data)
    assert design.names == expected["names"]
    np.testing.assert_allclose(design.matrix(dataset.values), expected["x"], atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "-smooth^2 + 2^-whole * 3 - 1 - 2",
        "2^whole^2/4/2",
        "gappy%%3 + smooth%/%0.3 * -2",
        "!gappy > 3 & smooth < 0 | whole == 2",
        'colour == "a" | gappy != 2',
        'colour %in% c("a", "b") + gappy %in% 2:4',
        'grade >= "mid"',
        "ifelse(gappy > 2, pmin(smooth, gappy, 1), log(fraction, base = 3))",
        "is.na(colour) * sqrt(abs(smooth)) + floor(smooth) + as.integer(smooth * 3)",
    ],
)
def test_expressions(text):
    data = awkward_data(2)
    expected = run_r(
        f"e <- quote({text}); list(value = as.numeric(eval(e, d)), text = deparse(e, 500))", d=data
    )
    np.testing.assert_allclose(
        evaluate(parse(text), data).to_numpy(float, na_value=np.nan), expected["value"]
    )
    assert [deparse(parse(text))] == expected["text"]


@pytest.mark.parametrize("suffix", ["rds", "rda"])
def test_r_files(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    save = "saveRDS(d, path)" if suffix == "rds" else "save(d, file = path)"
    run_r(
        f"d <- data.frame(n = c(1L, NA), f = ordered(c('b', NA), c('b', 'a')), day = as.Date('2020-01-31')); {save}",
        path=[str(path)],
    )
    data = pst.read_table(path)
    assert data["n"].isna().tolist() == data["f"].isna().tolist() == [False, True]
    assert (data["f"].cat.ordered, list(data["f"].cat.categories)) == (True, ["b", "a"])
    assert data["day"][0] == pd.Timestamp("2020-01-31")

import os
import subprocess
import sys

import pytest

from pysurvtree.cli.main import run
from pysurvtree.datasets import simulate_competing
from tests.samples import RETINOPATHY


def test_a_file_gives_the_same_as_the_bundled_data(retinopathy, tmp_path, capsys):
    retinopathy.sample(frac=1, random_state=0).to_csv(tmp_path / "eyes.csv", sep=";", decimal=",")
    pictures = {
        "--plot": "a.png",
        "--plot-groups": "b.svg",
        "--plot-selection": "c.pdf",
        "--plot-importance": "d.png",
    }
    formula = "Surv(futime, status) ~ trt + age + risk + cluster(id)"
    assert run(["tree", "retinopathy", formula, "--importance"]) == 0
    expected = capsys.readouterr().out
    assert "split statistic 26.34" in expected
    assert "prognostic groups" in expected
    assert (
        run(
            [
                "tree",
                str(tmp_path / "eyes.csv"),
                formula,
                *(f"{option}={tmp_path / name}" for option, name in pictures.items()),
            ]
        )
        == 0
    )
    assert capsys.readouterr().out == expected
    assert all((tmp_path / name).stat().st_size > 1000 for name in pictures.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["retinopaty", RETINOPATHY], "Did you mean 'retinopathy'"),
        (["retinopathy", "Surv(time, status) ~ age"], "no column 'time'"),
        (["retinopathy", RETINOPATHY, "--max-depth", "x"], "--max-depth"),
        (["retinopathy", RETINOPATHY, "--plot", "tree.doc"], "must end in"),
        (["retinopathy", RETINOPATHY, "--leaves", "500"], "No subtree"),
        (["retinopathy"], "FORMULA"),
    ],
)
def test_bad_input_is_one_line_and_status_two(arguments, message, capsys):
    assert run(["tree", *arguments]) == 2
    out, err = capsys.readouterr()
    (line,) = [line for line in err.splitlines() if "compiling" not in line]
    assert (out, message in line) == ("", True)


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=True
    )


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from pysurvtree.cli.main import run; run(['tree', '--help']); print(sorted(sys.modules))"
    )
    loaded = python(code).stdout
    assert not any(f"'{name}'" in loaded for name in ("numba", "matplotlib", "rpy2", "pandas"))


def test_only_the_first_run_compiles_and_only_what_it_needs(tmp_path):
    code = f"""
import pysurvtree as pst
from pysurvtree.kernels.growing import grow
pst.ClusteredSurvivalTree(n_resamples=2).fit_formula({RETINOPATHY!r}, pst.datasets.load("retinopathy")).amalgamate()
print([signature[1].instance_class.__name__ for signature in grow._grow.signatures])
"""
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stdout.strip() == "['RobustLogRank']"
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["fit", "retinopathy", "Surv(futime, status) ~ trt | id"], "Robust score test: 26.34"),
        (["fit", "cgd", "Surv(tstop - tstart, status) ~ treat + frailty(id)"], "Frailty variance: 1.3824"),
        (
            ["fit", "transplant", "Surv(futime, event) ~ abo", "--model=fine_gray", "--cause=ltx"],
            "cause ltx (636 events)",
        ),
        (
            ["tree", "transplant", "Surv(futime, event) ~ abo + year", "--cause=ltx"],
            "Fine-Gray likelihood ratio, cause ltx",
        ),
        (
            ["tree", "transplant", "Surv(futime, event) ~ abo + year", "--cause=ltx", "--cause=death"],
            "composite Gray test",
        ),
    ],
)
def test_models_and_competing_trees(arguments, expected, capsys):
    assert run(arguments) == 0
    assert expected in capsys.readouterr().out


def test_an_option_of_another_model_is_refused(capsys):
    assert run(["fit", "retinopathy", "Surv(futime, status) ~ trt", "--theta=1"]) == 2
    assert "--theta does not apply to CoxModel" in capsys.readouterr().err


def test_validate_without_r_says_what_to_install():
    code = "import sys; sys.modules['rpy2'] = None; from pysurvtree.cli.main import run; print(run(['validate']))"
    result = python(code)
    assert result.stdout.strip() == "2"
    assert "conda install -c conda-forge r-base rpy2 r-survival r-cmprsk" in result.stderr


def test_a_tree_with_too_many_leaves_for_groups_is_still_a_result(tmp_path, capsys):
    simulate_competing(n_rows=8000, random_state=0).to_csv(tmp_path / "large.csv", index=False)
    settings = ["--criterion=logrank", "--selection=none", "--max-depth=30"]
    assert run(["tree", str(tmp_path / "large.csv"), "Surv(time, status == 1) ~ x1 + x2", *settings]) == 0
    assert "No prognostic groups are formed of over 300 leaves" in capsys.readouterr().out

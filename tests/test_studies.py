"""Each study runs from end to end in its quick mode, and prints its tables."""

from importlib import import_module

import pytest
from click.testing import CliRunner


@pytest.mark.parametrize(
    ("study", "options", "n_tables"),
    [
        ("frailty_paper", ["--jobs=1"], 3),
        ("recurrence_paper", ["--jobs=1"], 3),
        ("defaults", ["--jobs=1"], 12),
        ("null_statistics", ["--jobs=1"], 2),
        ("assessment_coverage", ["--jobs=1"], 5),
        ("group_optimism", ["--jobs=1"], 2),
        ("treatment_trees", ["--jobs=1"], 1),
        ("importance_coverage", ["--jobs=1"], 1),
        pytest.param("forest_accuracy", ["--jobs=1"], 2, marks=pytest.mark.r),
        (
            "tree_selection",
            ["--jobs=1", "--challengers", "--criterion=exp_frailty", "--criterion=composite"],
            12,
        ),
        pytest.param("blend_accuracy", ["--jobs=1"], 2, marks=pytest.mark.r),
        ("additive_coverage", ["--jobs=1"], 1),
        ("variable_selection", ["--jobs=1"], 2),
        pytest.param("forest_paper", ["--jobs=1"], 2, marks=pytest.mark.r),
        pytest.param("audit_verdicts", [], 1, marks=pytest.mark.r),
        pytest.param("help_pages", ["--jobs=1"], 1, marks=pytest.mark.r),
        pytest.param("real_data", [], 1, marks=pytest.mark.r),
    ],
)
def test_quick_mode(study, options, n_tables):
    result = CliRunner().invoke(
        import_module(f"validation.{study}").main, ["--quick", *options], catch_exceptions=False
    )
    assert (result.exit_code, result.stdout.count("\n| --- |")) == (0, n_tables)
    assert not any(word in result.stdout for word in ("FAILED", "INCOMPLETE"))

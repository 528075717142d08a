"""Run the survival examples of randomForestSRC's and cmprsk's help pages under the originals, and under our R package.

The examples are read from the installed packages. R also needs pec, data.tree, DiagrammeR and fst for them.
"""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import joblib
import pandas as pd

from validation.measuring import print_table

ROOT = Path(__file__).parents[1]
_SEEDS = {"original": 8, "default": 4, "shifted": 4}
_QUICK_EXAMPLES = ("cuminc",)


def _run_all(folder: Path, quick: bool, jobs: int) -> None:
    environment = os.environ | {"R_LIBS": str(folder), "RETICULATE_PYTHON": sys.executable}

    def r(*arguments: object, check: bool = True) -> str:
        command = [
            "Rscript",
            Path(__file__).with_suffix(".R"),
            arguments[0],
            folder,
            *map(str, arguments[1:]),
        ]
        return subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, text=True, check=check
        ).stdout

    subprocess.run(
        ["R", "CMD", "INSTALL", ROOT / "r_compat"], env=environment, capture_output=True, check=True
    )
    examples = [name for name in r("extract").splitlines() if not quick or name in _QUICK_EXAMPLES]
    joblib.Parallel(jobs, prefer="threads")(
        joblib.delayed(r)("run", name, arm, 2 if quick else n_seeds, check=False)
        for arm, n_seeds in _SEEDS.items()
        for name in examples
        if not (folder / f"{name}.{arm}.rds").exists()
    )
    r("compare")


def _within(parts: pd.DataFrame) -> str:
    """Only of the parts that change with the original's seed."""
    ratios = parts.loc[parts["is_random"], "ratio"].dropna()
    return f"{(ratios <= 1).sum()} of {len(ratios)}" if len(ratios) else ""


def _by_example(outcomes: pd.DataFrame, parts: pd.DataFrame) -> list[dict]:
    rows = []
    for name, own in outcomes.groupby("example", sort=False):
        error = own.set_index("arm")["error"].fillna("").str.replace(r"\s+", " ", regex=True)
        default, shifted = (
            parts[(parts["example"] == name) & (parts["arm"] == arm)] for arm in ("default", "shifted")
        )
        row = {"Example": name, "Runs": "yes"}
        if error["original"] or error["default"]:
            row["Runs"] = (
                f"The original fails: {error['original']}" if error["original"] else f"No: {error['default']}"
            )
        elif len(default):
            row["Same name, class and shape"] = f"{default['problem'].isna().sum()} of {len(default)}"
            row |= {"Within the spread": _within(default), "With shifted weights": _within(shifted)}
        rows.append(row)
    return pd.DataFrame(rows).fillna("").to_dict("records")


def _differences(parts: pd.DataFrame) -> list[dict]:
    """By the last name in a part's path, with the original's weights."""
    parts = parts[parts["arm"] == "shifted"]
    field = (
        parts["path"]
        .str.replace(r"\$\d+", "", regex=True)
        .str.split(r"[$:]")
        .str[-1]
        .replace("", "a printed value")
    )
    differs = parts["problem"].notna() | (parts["ratio"] > 1)
    table = (
        parts.assign(differs=differs)
        .groupby(field.rename("Field"))
        .agg(
            **{
                "Differ": ("differs", "sum"),
                "Compared": ("differs", "size"),
                "In": ("problem", lambda problems: ", ".join(sorted(set(problems.dropna()))) or "value"),
                "Largest ratio": (
                    "ratio",
                    lambda ratios: f"{ratios.max():.1f}" if ratios.notna().any() else "",
                ),
            }
        )
    )
    return table[table["Differ"] > 0].reset_index().to_dict("records")


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Only show that the study runs. Its figures mean nothing.")
@click.option("--jobs", default=-1, help="Processes; all cores by default.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the results. Any in it are reused.",
)
def main(quick: bool, jobs: int, keep: Path | None) -> None:
    with nullcontext(keep) if keep else TemporaryDirectory() as name:
        folder = Path(name).resolve()
        folder.mkdir(exist_ok=True)
        _run_all(folder, quick, jobs)
        outcomes, parts = (pd.read_csv(folder / f"{table}.csv") for table in ("outcomes", "parts"))
    outcomes = outcomes[outcomes["example"].isin(_QUICK_EXAMPLES)] if quick else outcomes
    runs = outcomes.pivot(index="example", columns="arm", values="error").isna()
    n_both, n_original = (runs["original"] & runs["default"]).sum(), runs["original"].sum()
    print(f"{n_both} of the {n_original} examples that the original runs also run here.")
    for arm in ("default", "shifted"):
        own = parts[parts["arm"] == arm]
        alike = f"{own['problem'].isna().sum()} of {len(own)}"
        fixed = own.loc[~own["is_random"], "ratio"].dropna()
        print(
            f"{arm}: {alike} parts have the same form, and {(fixed <= 1).sum()} of {len(fixed)} fixed ones are equal."
        )
        print(f"{arm}: {_within(own)} random parts are within the spread.")
    print_table("Examples", _by_example(outcomes, parts))
    if differences := _differences(parts):
        print_table("Parts that differ, with the original's weights", differences)


if __name__ == "__main__":
    main()

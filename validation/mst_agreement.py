"""Compare `pst.r.MST` with what R's MST 2.2 returned. FOLDER holds learn.csv, test.csv and mst.json."""

import json
from pathlib import Path

import click
import pandas as pd

import pysurvtree as pst
from pysurvtree.r.session import run_r
from validation.measuring import print_table

FORMULA = "Surv(time, status) ~ x1 + x2 + x3 + x4 | id"
SETTINGS = {"minsplit": 100, "minevents": 10, "minbucket": 40, "maxdepth": 3, "sortTrees": False}
_WALD = """
    wald <- function(fit) coef(fit)^2 / fit$var[1]
    loose <- coxph(Surv(time, status) ~ z + frailty(id), d, eps = 1e-4, outer.max = 5)
    c(wald(loose), wald(coxph(Surv(time, status) ~ z + frailty(id, eps = 1e-10), d, outer.max = 100)))
"""


def weakest_gamma_split(tree: pst.ClusteredSurvivalTree, learning: pd.DataFrame) -> dict[str, object]:
    """The split that is pruned first, refitted in R with MST's few steps and with many."""
    nodes = tree.nodes_
    split = nodes.loc[nodes["statistic"].idxmin()]
    leaves = tree.apply(learning)
    rows = learning.assign(z=leaves == split["node"] + 1)[(leaves - split["node"] - 1) // 2 == 0]
    loose, tight = run_r(_WALD, d=rows)
    return {
        "Node": split["node"],
        "pysurvtree": split["statistic"],
        "`coxph`, stopped as in MST": loose,
        "`coxph`, converged": tight,
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    learning, test = (pd.read_csv(folder / f"{name}.csv") for name in ("learn", "test"))
    rows, fits = [], {}
    for method, theirs in json.loads((folder / "mst.json").read_text()).items():
        fits[method] = ours = pst.r.MST(FORMULA, learning, test, method=method, **SETTINGS)
        tree, table = (pd.DataFrame(theirs[name]) for name in ("initial_tree", "pruning_info"))
        found = ours.pruning_info.astype(float)
        same = {
            "Initial tree": ours.tree0.tree.nodes_[tree.columns].to_json() == tree.to_json(),
            "Order of pruning": found["node.rm"].equals(table["node.rm"]),
            "Chosen sizes": ours.best_tree_size.to_dict() == theirs["best_tree_size"],
        }
        gaps = {
            f"Largest difference in {symbol}": (found[name] - table[name]).abs().max()
            for name, symbol in (("alpha", "α"), ("G", "G"))
        }
        rows.append(
            {"MST's method": method}
            | {name: "same" if is_same else "OTHER" for name, is_same in same.items()}
            | gaps
        )
    print_table("Against MST 2.2", rows)
    print_table(
        "The weakest gamma-frailty split", [weakest_gamma_split(fits["gamma.frailty"].tree0.tree, learning)]
    )


if __name__ == "__main__":
    main()

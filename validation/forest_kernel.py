"""How near the forest's growth comes to the machine's limit, and whether its cut loop is in vector instructions.

The limit is a loop that only gathers a node's values of a predictor and compares each with one threshold, on the
very nodes of the grown trees. Growth does that for 10 thresholds, scores them for two causes, and divides the rows.
"""

import re

import click
import numba
import numpy as np

from pysurvtree.datasets import simulate_competing
from pysurvtree.engine.structure import Tree
from pysurvtree.forest.fitting import Trainer
from pysurvtree.kernels.criteria.few_cuts import few_cuts, left_variances
from validation.forest_speed import SETTINGS, SIZES, our_fit
from validation.measuring import print_setting, print_table, seconds

_N_TREES = 10


@numba.njit
def gather_and_compare(codes: np.ndarray, rows: np.ndarray, ends: np.ndarray, features: np.ndarray) -> int:
    count = start = 0
    for node in range(len(ends)):
        members, start = rows[start : ends[node]], ends[node]
        for feature in features[node]:
            threshold = codes[members[0], feature]
            for row in members:
                count += codes[row, feature] <= threshold
    return count


def per_row_and_predictor(n_rows: int) -> dict[str, object]:
    data = simulate_competing(n_rows=n_rows, random_state=1)
    model = our_fit(data, _N_TREES)
    forest, data, nodes = model.model_, model.rows_.data, []
    training, samples = data.training, [forest.sample(number, data) for number in range(_N_TREES)]
    for member, sample in zip(forest.ensemble.members, samples, strict=True):
        tree = Tree(member.nodes)
        leaves = tree.apply(training.data.values[sample])
        nodes += [
            sample[(node <= leaves) & (leaves < tree.branch_end[node])]
            for node in np.flatnonzero(tree.is_split)
        ]
    rows, ends = np.concatenate(nodes), np.cumsum([len(node) for node in nodes])
    features = np.random.default_rng(0).integers(
        20, size=(len(ends), SETTINGS["max_features"]), dtype=np.uint32
    )
    workspace = (
        Trainer(forest.settings, data, forest.sampler, forest.entropy)
        .grower(forest.chosen)
        .workspace(samples[0])
    )
    jobs = {
        "Growing a tree (ns)": lambda: [workspace.grow(sample, np.ones(1, np.uint64)) for sample in samples],
        "Lower bound (ns)": lambda: gather_and_compare(training.predictors.codes, rows, ends, features),
    }
    return {"Observations": f"{n_rows:,}"} | {
        name: 1e9 * seconds(job, 5) / len(rows) / features.shape[1] for name, job in jobs.items()
    }


def instructions_of_the_cut_loop() -> dict[str, object]:
    @numba.njit
    def cut_loop(few, leaver, values, n_steps, variances):
        left_variances(few, leaver, values[0], values[1], values[2], n_steps, variances)

    cut_loop(few_cuts(1, 1), np.zeros(1, np.uint32), np.zeros((3, 1)), 0, np.zeros(16))
    arithmetic = re.findall(
        r"^\s+v?(?:fn?m(?:add|sub)\d*|add|sub|mul)([ps])d\s",
        cut_loop.inspect_asm(cut_loop.signatures[0]),
        re.MULTILINE,
    )
    return {"vector": arithmetic.count("p"), "scalar": arithmetic.count("s")}


@click.command(help=__doc__)
def main() -> None:
    print_setting()
    print_table("Per observation and predictor at a node", [per_row_and_predictor(size) for size in SIZES])
    print_table("Floating-point instructions in the cut loop, on x86", [instructions_of_the_cut_loop()])


if __name__ == "__main__":
    main()

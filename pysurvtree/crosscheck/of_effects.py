"""The audit of a treatment tree's leaves. It follows that of the tree's nodes, whose rows are in `members`."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Integers
from pysurvtree.crosscheck.inputs import ModelData
from pysurvtree.crosscheck.model_audit import N_PREDICTED_ROWS
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.r.code import literal
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree


def check_effects(
    script: Script, tree: Any, references: References, data: ModelData, learning: Integers
) -> None:
    model: FittedTreatmentTree = tree.model_
    script.section("The treatment's effects")
    options = f"{literal(model.settings['ties'])}, {literal(model.within_clusters)}, kind"
    for node, effect in enumerate(model.node_effects.itertuples()):
        name, rows, df = f"Node {node + 1}: ", f"rows_of({node + 1})", model.effects[2, node]
        counted = f"with({rows}, c(sum(1 - arm), sum(arm), sum(event * (1 - arm)), sum(event * arm)))"
        script.check(name + "rows and events of the arms", model.arm_counts[node], counted, "count")
        if np.isnan(model.effects[0, node]):
            script.leave_out(
                "Effects that have no estimate", "A coefficient of the node's Cox model is infinite."
            )
            continue
        script.refit(f"treatment_effect({rows}, {options})")
        script.check(name + "hazard ratio", effect.hazard_ratio, "exp(fit[1])", "iterative")
        if not np.isinf(df):
            script.leave_out(
                "Errors of effects that rest on few clusters", "They are corrected as CoxModel's are."
            )
            continue
        script.check(name + "standard error", effect.std_error, "fit[2]", "iterative")
        limits = f"exp(fit[1] + c(-1, 1) * qnorm(0.975) * fit[2] * {literal(model.widening if node else 1)})"
        script.check(name + "limits", [effect.lower, effect.upper], limits, "iterative")
    if model.n_leaves > 1:
        script.leave_out(
            "The factor that widens the leaves' limits",
            "It rests on bootstrap trees. A simulation checks it.",
        )
    script.section("Leaves")
    script.code("in_arm <- function(leaf, number) transform(subset(rows_of(leaf), arm == number), s = 1)")
    if references.rows.has_recurrences:
        script.code("d$after <- after_event(transform(d, s = 1))")
    for leaf, curves in (*model.curves.items(), *model.mean_curves.items()):
        for arm, curve in curves.items():
            name = f"Node {leaf + 1}, {'treated' if arm else 'control'}: "
            references.check_curve(script, name, curve, f"in_arm({leaf + 1}, {arm})")
    script.section("Predictions")
    sampled = np.random.default_rng(script.seed).permutation(learning)[:N_PREDICTED_ROWS]
    leaves = f"vapply(match({literal(sampled + 1)}, d$row), leaf_of, 0)"
    ratios = f"{literal(model.relative_risk)}[{leaves}]"
    script.check(
        "Sampled rows get their leaves' hazard ratios",
        tree.predict(data.X.iloc[sampled]),
        ratios,
        individual="TRUE",
    )

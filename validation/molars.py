"""The molars as a dentist would want them: a few groups with round cuts, against the default tree and a Cox model."""

from pathlib import Path

import click

import pysurvtree as pst
from pysurvtree.display.assessment_text import with_limits
from validation.measuring import print_table
from validation.tree_speed import PREDICTORS, read_molars

TIME, N_GROUPS = 3.0, 5
# What the predictors that the small tree uses measure.
NAMES = {
    "x4": "mean_pocket_depth",
    "x7": "max_attachment_loss",
    "x12": "newly_decayed_surfaces",
    "x14": "decayed_or_filled_surfaces",
    "x21": "decay",
    "x43": "share_of_teeth_decayed",
    "x48": "age",
}
FORMULA = f"Surv(time, event) ~ {' + '.join(NAMES.get(name, name) for name in PREDICTORS)} + cluster(id)"
# No implant, pontic or missing tooth was lost, so their coefficients are infinite. x47 follows from other counts.
COX_FORMULA = f"{FORMULA} - x17 - x18 - x19 - x47"


@click.command(help=__doc__)
@click.argument("teeth", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--figures", type=click.Path(file_okay=False, exists=True, path_type=Path), help="A folder for them."
)
def main(teeth: Path, figures: Path | None) -> None:
    molars = read_molars(teeth).rename(columns=NAMES)
    small = pst.ClusteredSurvivalTree(max_leaves=10, cut_digits=1, random_state=1).fit_formula(
        FORMULA, molars
    )
    default = pst.ClusteredSurvivalTree(random_state=1).fit_formula(FORMULA, molars)
    groups = small.amalgamate(n_groups=N_GROUPS)
    honest = pst.assess(groups, times=TIME)
    print(groups, repr(honest), sep="\n\n")
    models = {
        f"Default tree, {default.n_leaves_} leaves": default,
        f"Tree with round cuts, {small.n_leaves_} leaves": small,
        f"Its {N_GROUPS} groups": groups,
        "Cox model of 47 predictors": pst.CoxModel().fit_formula(COX_FORMULA, molars),
    }
    result, first = (
        pst.cross_assess(models, None, molars, TIME, n_repeats=2, random_state=1),
        next(iter(models)),
    )
    scores = result.scores.set_index(["model", "measure"])
    contrasts = result.contrasts.query("versus == @first and measure == 'concordance'").set_index("model")
    table: list[dict[str, object]] = [
        {
            "Model": name,
            "Concordance": with_limits(scores.loc[name, "concordance"]),
            "Less the default tree's": "" if name == first else with_limits(contrasts.loc[name]),
            "IPA": with_limits(scores.loc[name, "ipa"]),
        }
        for name in models
    ]
    print_table(f"{result.method}, by {TIME:g} years", table)
    if figures:
        options = {"time_unit": "years", "counting": "teeth"}
        groups.plot_tree(time=TIME, **options).savefig(figures / "molars-tree.png", dpi=110)
        honest.plot("groups", max_time=5, as_risk=True, ylabel="Risk of losing the tooth", **options).savefig(
            figures / "molars-groups.png"
        )


if __name__ == "__main__":
    main()

"""The R code of a tree's criterion: its row in the table, filled in for the data at hand."""

from dataclasses import dataclass
from typing import Self

from pysurvtree.crosscheck.model_audit import MOST_CLUSTERS_IN_FULL
from pysurvtree.crosscheck.references import References
from pysurvtree.r.code import literal
from pysurvtree.tree.criteria import Criterion
from pysurvtree.tree.fitted import FittedTree

_TOO_MANY_FRAILTIES = f"With weights the reference needs R's full frailty block, which is too slow beyond {MOST_CLUSTERS_IN_FULL} clusters."


@dataclass(frozen=True)
class SplitCalls:
    criterion: Criterion
    null_model: str
    rough: str
    statistic: str | None  # None if R has no reference for these data
    why_none: str = ""

    @property
    def accuracy(self) -> dict[str, str]:
        """The options of a check of a statistic."""
        return {"tolerance": self.criterion.tolerance, "scale": self.criterion.tolerance_floor}

    @property
    def shown(self) -> str:
        """For a check whose R function calls the statistic, so that the report names it."""
        return literal(self.statistic)

    @classmethod
    def of(cls, model: FittedTree, references: References) -> Self:
        criterion = model.facts
        if not model.is_prognostic:
            return cls(
                criterion,
                criterion.r_null.format(ties=literal(model.settings["ties"])),
                "",
                criterion.r_statistic,
            )
        code, lacking = (_for_incidence if model.prognosis.causes else _for_survival)(model, references)
        code |= {
            "outcome": references.inputs.outcome,
            "strata": references.inputs.strata_term,
            "weights": references.weights,
        }
        shared = criterion, criterion.r_null.format_map(code), criterion.r_rough.format_map(code)
        try:
            return cls(*shared, criterion.r_statistic.format_map(code))
        except KeyError as error:
            return cls(*shared, None, lacking[error.args[0]])


def _for_survival(model: FittedTree, references: References) -> tuple[dict[str, str], dict[str, str]]:
    """The code for each name in braces, and the reason for each that has none."""
    ties, inputs = model.settings["ties"], references.inputs
    frailty = f"_frailty({inputs.outcome} ~ z{inputs.strata_term}, node, {literal(ties)}"
    code = {
        "ties": literal(ties),
        "full": literal(model.settings["information"] == "full"),
        "robust_logrank": references.robust_logrank("z", "node", ties),
        "logrank": references.logrank("z", "node"),
        "logrank_within_clusters": references.logrank("z", "node", within_clusters=True),
        "rough_frailty_wald": "" if references.rows.is_weighted else f"wald(rough{frailty}))",
    }
    if not references.rows.is_weighted:
        return code | {"frailty_wald": f"wald(converged{frailty}))"}, {}
    if references.rows.n_clusters > MOST_CLUSTERS_IN_FULL:
        return code, {"frailty_wald": _TOO_MANY_FRAILTIES}
    if references.frailty_is_faulty(ties):
        return code | {
            "frailty_wald": f"own_sparse_wald(own_gamma_frailty(node, cbind(z = node$z), {literal(ties)}))"
        }, {}
    return code | {"frailty_wald": f"own_sparse_wald(converged{frailty}, sparse = FALSE))"}, {}


def _for_incidence(model: FittedTree, references: References) -> tuple[dict[str, str], dict[str, str]]:
    causes = model.prognosis.causes
    crr = f"crr(time, status, z, failcode = {causes[0]}, gtol = 1e-12, maxiter = 100, variance = FALSE)"
    code = {
        "design_effect": " / own_cut_design_effect(node, null$expected)" * references.rows.is_clustered,
        "fine_gray": f"with({references.copies('node')}, {crr})"
        if references.has_whole_weights
        else "own_fine_gray(node, cbind(node$z))",
    }
    return code | {"gray": references.gray("z", "node", causes, float(model.settings["rho"]))}, {}

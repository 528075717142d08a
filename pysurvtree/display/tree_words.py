"""What a tree's report tells a clinician, in plain words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.data.columns import label, rows_where
from pysurvtree.display.assessment_text import p_value_clause, percent, ratio_text
from pysurvtree.display.text import assumption, known_terms_text, ratio_name
from pysurvtree.display.words import counted
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.rules import Condition

_LIMITS = "The range in brackets holds the true value with 95% confidence."


def when(time: float, unit: str | None) -> str:
    return f"by {time:,.10g} {unit}" if unit else f"by time {time:,.10g}"


def rule_in_words(conditions: list[Condition]) -> str:
    return ", and ".join(one.in_words for one in conditions) or "everyone"


def _event(model: FittedTree, cause: Any) -> str:
    if model.prognosis.causes:
        return cause if isinstance(cause, str) else f"cause {label(cause)}"
    return "a first event" if model.counts.has_recurrences else "the event"


def _cautions(model: FittedTree) -> list[str]:
    notes = ["The risks are for all the strata together."] * bool(model.schema.strata)
    terms = known_terms_text(model)
    adjusted = (
        f"The hazard ratios are adjusted for {terms}. The risks are not: each is the average of its rows."
    )
    return notes + [adjusted] * bool(terms)


@dataclass(frozen=True)
class GroupWords:
    groups: FittedGroups
    judged: GroupAssessment | None
    why_not: str  # if there are no validated figures
    unit: str | None
    noun: str  # what a row is, in the plural

    @property
    def _causes(self) -> list[Any]:
        return [] if self.judged is None else self.judged.groups["cause"].unique().tolist()

    def _risks(self, cause: Any) -> dict[float, pd.DataFrame]:
        assert self.judged is not None
        return {time: rows_where(self.judged.groups, cause=cause, time=time) for time in self.judged.times}

    def lead(self) -> str:
        n_groups, tree = len(self.groups.table), self.groups.tree
        if n_groups == 1:
            return "The analysis found no groups whose prognosis differs reliably."
        sentences = [
            f"The analysis sorts the {self.noun} into {n_groups} groups, from the best prognosis to the worst."
        ]
        if self.judged is None:
            none = "There are no validated figures, and all those below come from the rows that formed the groups."
            return " ".join([*sentences, none, self.why_not])
        for cause in self._causes:
            risks = self._risks(cause)
            time = max(risks, key=lambda one: (risks[one]["risk"].notna().all(), one))
            best, worst = (percent(risk) for risk in risks[time]["risk"].iloc[[0, -1]])
            if "–" not in (best, worst):
                sentences.append(
                    f"In {self.noun} that the tree had not seen, the risk of {_event(tree, cause)} "
                    f"{when(time, self.unit)} was {best} in group 1 and {worst} in group {n_groups}."
                )
            trend = rows_where(self.judged.trend, cause=cause).iloc[0]
            verdict = (
                "is more than chance would give" if trend["p_value"] < 0.05 else "could be due to chance"
            )
            terms = known_terms_text(tree)
            subject = f"Those risks are not adjusted. After adjustment for {terms}, the" if terms else "The"
            if not np.isnan(trend["p_value"]):
                sentences.append(
                    f"{subject} trend across the groups {verdict} ({p_value_clause(trend['p_value'])})."
                )
        if not (self.judged.trend["p_value"] < 0.05).any():
            sentences.append("So these groups are not confirmed, and should not guide decisions.")
        return " ".join(sentences)

    def tables(self) -> list[dict[str, Any]]:
        table = self.groups.table
        sizes = {"Group": table.index.tolist(), self.noun.capitalize(): [f"{n:,}" for n in table["n"]]}
        if self.judged is None:
            apparent = {
                "Events": [f"{n:,}" for n in table["events"]],
                "Observed over expected": [f"{ratio:.2f}" for ratio in table["risk"]],
            }
            return [{"title": "", "columns": sizes | apparent}]
        stays = self.judged.membership.query("group == held_out_group")["share"]
        tables = []
        for cause in self._causes:
            columns: dict[str, Any] = dict(sizes)
            for time, own in self._risks(cause).items():
                columns[f"Validated risk {when(time, self.unit)}"] = [
                    *map(percent, own["risk"], own["risk_lower"], own["risk_upper"])
                ]
            if len(table) > 1:
                columns[ratio_name(self.groups.tree).capitalize()] = [
                    *map(ratio_text, *(own[f"hazard_ratio{end}"] for end in ("", "_lower", "_upper")))
                ]
                columns["Same group"] = [*map(percent, stays)]
            title = f"The risk of {_event(self.groups.tree, cause)}" * bool(self.groups.prognosis.causes)
            tables.append({"title": title, "columns": columns})
        return tables

    def notes(self) -> list[str]:
        if self.judged is None or len(self.groups.table) == 1:
            return _cautions(self.groups.tree)
        meaning = (
            "A subdistribution hazard ratio above 1 means a higher risk than in the reference group."
            if self.groups.prognosis.causes
            else "The hazard ratio says how many times as fast events occur as in the reference group."
        )
        return [
            f"Groups always look better in the {self.noun} that formed them. So the whole analysis was repeated, each "
            f"time without a part of the {self.noun}, and those were then sorted by a tree that had never seen them. "
            "The validated risks are those of these held-out groups, which have about the same sizes. "
            f"{_LIMITS} A dash means that follow-up was too short to tell.",
            f"{meaning} Same group is the share of a group's {self.noun} that those other trees put in the same "
            "group. If it is low, another study would probably draw that group differently.",
            *_cautions(self.groups.tree),
        ]

    def outcome(self, group: int) -> dict[str, Any]:
        """What the form shows."""
        lines = []
        for cause in self._causes:
            for time, own in self._risks(cause).items():
                row = own.iloc[group - 1]
                lines.append(
                    f"Validated risk of {_event(self.groups.tree, cause)} {when(time, self.unit)}: "
                    f"{percent(*row[['risk', 'risk_lower', 'risk_upper']])}. "
                    f"In the {self.noun} that formed the group it was {percent(row['predicted'])}."
                )
        return {"title": f"Group {group} of {len(self.groups.table)}", "lines": lines}

    def whole(self) -> dict[str, Any]:
        rules = [[*map(rule_in_words, own)] for own in self.groups.rule_parts.values()]
        return {"lead": self.lead(), "tables": self.tables(), "rules": rules, "notes": self.notes()}


@dataclass(frozen=True)
class TreatmentWords:
    model: FittedTreatmentTree
    effects: pd.DataFrame  # by leaf and time
    times: Floats
    unit: str | None
    noun: str  # what a row is, in the plural

    @property
    def _arms(self) -> list[str]:
        name = self.model.schema.encoding.names[self.model.arms.feature]
        return [f"{name} = {arm}" for arm in self.model.arms.labels]

    def _figures(self) -> dict[str, list[str]]:
        first, (control, treated) = self.effects.drop_duplicates("node"), self._arms
        columns = {
            ratio_name(self.model).capitalize(): [
                *map(ratio_text, first["hazard_ratio"], first["lower"], first["upper"])
            ]
        }
        for time in self.times:
            own, by = rows_where(self.effects, time=time), when(time, self.unit)
            columns[f"Risk {by} with {control}"] = [*map(percent, own["risk_control"])]
            columns[f"Risk {by} with {treated}"] = [*map(percent, own["risk_treated"])]
            benefits = 100 * own[["benefit", "benefit_lower", "benefit_upper"]].to_numpy()
            columns[f"Benefit {by}, in points"] = [
                "–" if np.isnan(row).any() else "{:.0f} ({:.0f} to {:.0f})".format(*row.round() + 0.0)
                for row in benefits
            ]
        return columns

    def outcome(self, place: int) -> dict[str, Any]:
        lines = [f"{name}: {cells[place]}" for name, cells in self._figures().items()]
        return {"title": f"Subgroup {place + 1} of {self.model.n_leaves}", "lines": lines}

    def whole(self) -> dict[str, Any]:
        model, (control, treated), first = self.model, self._arms, self.effects.drop_duplicates("node")
        overall = ratio_text(*model.node_effects[["hazard_ratio", "lower", "upper"]].iloc[0])
        event = _event(model, model.meant_cause(None))
        lead = f"Overall, the {ratio_name(model)} of {treated} against {control} for {event} is {overall}. "
        lead += (
            "The analysis found no subgroups in which the effect differs reliably. "
            "That does not show that there are none."
            if model.n_leaves == 1
            else f"The tree has {counted(model.n_leaves, 'subgroup')}. They were searched for, "
            "so their effects are likely to differ less in a new trial, "
            "which should confirm them before they guide treatment."
        )
        scores = model.pruning_path.set_index("n_leaves")["score"]
        if model.n_leaves > 1 and not scores[model.n_leaves] > scores[1]:
            lead += " This size was set by hand, and no validation shows that the subgroups differ by more than chance."
        sizes = {
            "Subgroup": list(range(1, model.n_leaves + 1)),
            self.noun.capitalize(): [f"{n:,}" for n in first["n_control"] + first["n_treated"]],
        }
        notes = [
            f"With a hazard ratio under 1, events are slower with {treated}. "
            f"The benefit is the risk with {control} less that with {treated}. "
            f"{_LIMITS}{' It allows for the search.' * (model.n_leaves > 1)}",
            assumption(model),
            *_cautions(model),
        ]
        rules = [[rule_in_words(model.wording.conditions(leaf))] for leaf in model.tree.leaves]
        return {"lead": lead, "columns": sizes | self._figures(), "rules": rules, "notes": notes}

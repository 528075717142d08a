"""The R calls that two-sample statistics and curves must equal, for whichever rows they are given."""

from dataclasses import dataclass

import numpy as np

from pysurvtree.crosscheck.inputs import Inputs
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.r.code import literal


@dataclass(frozen=True)
class References:
    """Methods take R code for a data frame of rows, and return R code."""

    inputs: Inputs
    rows: Observations

    @property
    def has_whole_weights(self) -> bool:
        return not (self.rows.weight % 1).any()

    @property
    def weights(self) -> str:
        return ", weights = w" if self.rows.is_weighted else ""

    def frailty_is_faulty(self, ties: str) -> bool:
        """R's penalised fit is wrong with weights, entry times and Efron's rule for tied events together."""
        y = self.rows.y
        has_ties = len(np.unique(y.time[y.event])) < y.event.sum()
        return bool(ties == "efron" and has_ties and y.entry is not None and self.rows.is_weighted)

    def copies(self, data: str) -> str:
        return f"repeated({data})" if self.rows.is_weighted else data

    def cox(self, terms: str, data: str, ties: str, options: str = "control = tight") -> str:
        formula = f"{self.inputs.outcome} ~ {terms}{self.inputs.strata_term}"
        return f"coxph({formula}, {data}{self.weights}, ties = {literal(ties)}, {options})"

    @property
    def null_model(self) -> str:
        """Of all the rows, for the events that each is expected to have."""
        return f"cox_null({self.cox('1', 'd', 'breslow', 'robust = FALSE')}, d)"

    def robust_logrank(self, group: str, data: str, ties: str) -> str:
        # The test needs no estimate, and a group without events has none.
        return f"{self.cox(f'{group} + cluster(id)', data, ties, 'iter.max = 0')}$rscore"

    def logrank(self, group: str, data: str, within_clusters: bool = False) -> str:
        if self.rows.y.entry is not None or not self.has_whole_weights:
            strata = f", paste({data}$s, {data}$id)" * within_clusters
            return f"own_logrank({data}, {data}${group}{strata})$chisq"
        strata = " + strata(s, id)" if within_clusters else self.inputs.strata_term
        return f"survdiff(Surv(time, event) ~ {group}{strata}, {self.copies(data)})$chisq"

    def gray(self, group: str, data: str, causes: tuple[int, ...], rho: float) -> str:
        """With several causes, the groups are in `z`."""
        if len(causes) > 1:
            return f"own_composite_gray({data}, {literal(causes)}, {literal(rho)})"
        return self._gray_of_one(group, data, str(causes[0]), rho)

    def _gray_of_one(self, group: str, data: str, cause: str, rho: float) -> str:
        if not self.has_whole_weights:
            return f"own_gray({data}, {data}${group}, {cause}, {literal(rho)})"
        test = f"cuminc(time, status, {group}, s, rho = {literal(rho)})"
        return f"gray_statistic(with({self.copies(data)}, {test}), {cause})"

    @property
    def kind(self) -> str:
        """What the corrections for few clusters and few events need to know of the rows."""
        rows = self.rows
        subjects = bool(rows.histories and rows.histories.are_clusters)
        return literal(
            {
                "clustered": rows.is_clustered,
                "sampled": rows.has_sampling_weights,
                "subjects": subjects,
                "chained": rows.histories is not None,
            }
        )

    def corrected_logrank(self, group: str, data: str, ties: str | None) -> str:
        """Without `ties`, it is not the robust test."""
        return f"own_corrected_logrank({data}, {data}${group}, {literal(ties)}, {literal(ties is not None)}, {self.kind})"

    def corrected_gray(self, data: str, causes: tuple[int, ...], rho: float) -> str:
        """For the two groups in `z`."""
        single = self._gray_of_one("z", "d", "causes", rho)
        uncorrected = f"function(d, causes) if (length(causes) > 1) own_composite_gray(d, causes, {literal(rho)}) else {single}"
        return f"own_corrected_gray({data}, {literal(causes)}, {literal(rho)}, {uncorrected}, {self.kind})"

    def survfit(self, outcome: str, data: str, options: str = "") -> str:
        """Curves count rows by their weights as given."""
        robust = ", cluster = id" if self.rows.needs_robust_errors else ", robust = FALSE"
        return f"survfit({outcome} ~ 1, {data}{', weights = given' * self.rows.is_weighted}{robust}{options})"

    def first_events(self, data: str) -> str:
        return f"subset({data}, !after)" if self.rows.has_recurrences else data

    def check_curve(self, script: Script, name: str, curve: SurvivalCurve | CauseCurve, data: str) -> None:
        if curve.borrows:
            script.leave_out(
                "Groups' and arms' curves that borrow hazard", "They are built as a prognostic leaf's are."
            )
        elif isinstance(curve, SurvivalCurve):
            self.check_survival(script, name, curve, data)
        elif curve.is_probability or len(curve.time) == 0:
            self.check_incidence(script, name, curve, data)
        else:
            self.check_hazard(script, name, curve, data)

    def check_hazard(self, script: Script, name: str, curve: CauseCurve, data: str) -> None:
        for index, cause in enumerate(self.inputs.coding.causes):
            script.refit(self.survfit(self.inputs.outcome.replace("event", f"status == {index + 1}"), data))
            for what, ours, field in (
                ("hazard", curve.estimate, "cumhaz"),
                ("variance", curve.variance, "std.chaz^2"),
            ):
                reference = f"step_values(fit$time, fit${field}, event_times({data}))"
                script.check(f"{name}{what} of {label(cause)}", ours[index], reference)

    def check_survival(
        self, script: Script, name: str, curve: SurvivalCurve, data: str, options: str = ""
    ) -> None:
        script.refit(self.survfit(self.inputs.outcome, self.first_events(data), options))
        # A tree from a file without rows has only the times of events, and the last.
        kept = "" if curve.entries.size else "[fit$n.event > 0 | fit$time == max(fit$time)]"
        script.check(f"{name}times", curve.time, f"fit$time{kept}", individual="TRUE")
        script.check(f"{name}at risk", curve.n_risk, f"fit$n.risk{kept}")
        script.check(f"{name}survival", curve.survival, f"fit$surv{kept}")
        variance = f"while_alive(fit, summary(fit, censored = TRUE)$std.err^2){kept}"
        script.check(f"{name}variance", curve.std_error**2, variance)

    def check_incidence(self, script: Script, name: str, curve: CauseCurve, data: str) -> None:
        if len(curve.time) == 0:
            script.check(f"{name}event times", 0, f"length(event_times({data}))", "count")
            return
        times = f"event_times({data})"
        script.check(f"{name}event times", curve.time, times, individual="TRUE")
        is_robust = self.rows.needs_robust_errors
        by_cuminc = not is_robust and self.rows.y.entry is None
        outcome = self.inputs.outcome.replace("event", f"factor(status, 0:{len(curve.estimate)})")
        if by_cuminc:
            script.refit(f"with({self.copies(data)}, cuminc(time, status))")
        elif is_robust and self.rows.y.entry is None:
            script.refit(self.survfit(outcome, data, ", id = row"))
        else:
            script.refit(f"survfit({outcome} ~ 1, {data}{self.weights}, id = row, se.fit = FALSE)")
            script.leave_out(
                "Variances of the incidence",
                "cuminc takes no entry times, and survfit then uses another estimator.",
            )
        for number, (cause, estimate) in enumerate(
            zip(self.inputs.coding.causes, curve.estimate, strict=True), 1
        ):
            read = "incidence_of" if by_cuminc else "state_of"
            script.check(f"{name}incidence of {label(cause)}", estimate, f"{read}(fit, {number}, {times})")
            if self.rows.y.entry is None and np.any(estimate):
                script.check(
                    f"{name}variance for {label(cause)}",
                    curve.variance[number - 1],
                    f'{read}(fit, {number}, {times}, "var")'
                    if by_cuminc
                    else f'{read}(fit, {number}, {times}, "std.err")^2',
                )

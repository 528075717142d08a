"""The user's columns as they go to R, and the R code that makes the rows of the analysis from them.

R evaluates the formula's expressions and matches the levels by itself, so a fault in our encoding shows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.crosscheck.digest import Digest
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import (
    as_column,
    combine_levels,
    factorise,
    is_category,
    is_logical,
    is_missing,
    label,
)
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.fingerprint import Columns, plain_numbers
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.evaluate import TRUTH_LETTERS, id_name
from pysurvtree.data.formula.model import (
    Formula,
    has_names,
    is_strata,
    outcome_parts,
    require_frame,
    variable_name,
)
from pysurvtree.data.formula.syntax import Expression, Symbol, symbols
from pysurvtree.data.numerals import as_measured
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.predictors import Predictor, column_named
from pysurvtree.data.status import StatusCoding
from pysurvtree.data.surv import as_surv
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator.model import FittedModel
from pysurvtree.nonparametric.kaplan_meier import group_column
from pysurvtree.r.code import Names, expression_code, literal
from pysurvtree.tree.fitted import FittedTree

# No variable, column or argument of the audit's R code starts so, and so no name of the user's can mask one.
PREDICTOR_PREFIX = "x."
_N_TIMES = 12
FINGERPRINT = "Fingerprint of all the columns, taken during the fit"
_ROLE_OF_ARGUMENT = {
    "cluster": "id",
    "strata": "s",
    "sample_weight": "w",
    "weights": "w",
    "group": "g",
    "censoring_group": "g",
    "censoring_time": "until",
}


@dataclass
class Inputs:
    """`roles` are the expressions of `table`'s columns that give the time, the status, and so on."""

    table: pd.DataFrame
    roles: dict[str, Expression]
    coding: StatusCoding
    strata: tuple[str, ...] = ()
    strata_parts: tuple[Expression, ...] = ()  # of a formula
    predictors: dict[Predictor, Expression] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    for_thresholds: bool = False  # whether the predictors are those of a tree or forest
    formula: Formula | None = None
    # Further columns of a tree's rows, each from the code of the others.
    derived: dict[str, Callable[[dict[str, str]], str]] = field(default_factory=dict)
    _aliases: Names = field(default_factory=Names)

    @property
    def outcome(self) -> str:
        return "Surv(entry, time, event)" if "entry" in self.roles else "Surv(time, event)"

    @property
    def strata_term(self) -> str:
        return " + strata(s)" if len(self.strata) > 1 else ""

    @cached_property
    def columns(self) -> dict[str, str]:
        """The user's columns that the analysis reads, with their names in R."""
        used = set().union(
            *map(symbols, [*self.roles.values(), *self.strata_parts, *self.predictors.values()])
        )
        names = Names([*TRUTH_LETTERS, "data"])
        return {
            name: names[name]
            for name in sorted(used)
            if name in self.table.columns or name not in TRUTH_LETTERS
        }

    @cached_property
    def frame(self) -> pd.DataFrame:
        """What R receives."""
        return pd.DataFrame({alias: self._for_r(name)[1] for name, alias in self.columns.items()})

    @cached_property
    def digest(self) -> Digest:
        return Digest.of(self.frame)

    @property
    def renamed(self) -> dict[str, str]:
        """The predictors whose names R could not take as they are, with their names in R."""
        aliases = {predictor.name: self.alias(predictor.name) for predictor in self.predictors}
        return {name: alias for name, alias in aliases.items() if alias != PREDICTOR_PREFIX + name}

    def alias(self, predictor: str) -> str:
        """A predictor's name in R."""
        return self._aliases[PREDICTOR_PREFIX + predictor]

    def _for_r(self, name: str) -> tuple[str, pd.Series]:
        column = column_named(self.table, name).reset_index(drop=True)
        ids = [*(self.roles[role] for role in self.roles.keys() & {"id", "s", "g"}), *self.strata_parts]
        if name not in map(id_name, ids):
            column = as_measured(column)
        if (numbers := plain_numbers(column)) is not None:
            if is_logical(column):
                return "logical", column.astype("boolean")
            return {"M": "date", "m": "duration"}.get(column.dtype.kind, "number"), pd.Series(numbers)
        others = [
            *(part for role, part in self.roles.items() if role != "id"),
            *self.strata_parts,
            *self.predictors.values(),
        ]
        # Ids go as text, so that no list of them enters a script.
        if is_category(column) and any(name in symbols(part) for part in others):
            return "factor", column.cat.rename_categories([label(level) for level in factorise(column)[1]])
        texts = [
            None if missing else label(value)
            for value, missing in zip(column, is_missing(column), strict=True)
        ]
        return "text", pd.Series(texts, dtype=object)

    def reading_code(self) -> str:
        """An R expression that makes `frame` from `table` as it was read from a file."""
        parts = []
        for name, alias in self.columns.items():
            kind, column = self._for_r(name)
            header = literal(str(column_named(self.table, name).name))
            code = f"column(table, {header}, {literal('text' if kind == 'factor' else kind)}, layout)"
            if kind == "factor":
                levels, ordered = literal(list(column.cat.categories)), literal(bool(column.cat.ordered))
                code = f"categories({code}, {levels}, {ordered})"
            parts.append(f"\n  {alias} = {code}")
        return f"list2DF(list({','.join(parts)}\n))"

    def _variable_code(self, variable: Expression) -> str:
        """A regression's is as the user wrote it. A tree's has our centres and breaks, which its test sample needs."""
        form = self.formula.as_learnt(variable) if self.formula else variable
        if is_strata(variable):
            return self._crossed_code(variable.arguments, has_names(form))
        return expression_code(form if self.for_thresholds else variable, self.columns)

    def _crossed_code(self, parts: tuple[Expression, ...], with_names: bool) -> str:
        names = [variable_name(part) * with_names for part in parts]
        return f"crossed({literal(names)}, {', '.join(map(self._variable_code, parts))})"

    def write_rows(
        self, script: Script, rows: Observations, causes: list[int], complete: bool = False
    ) -> None:
        """Make `d`, in which `event` marks these causes. With `complete`, rows with a missing predictor go."""
        script.section("Data")
        script.code(f"d <- NULL\nsampling_weights <- {literal(rows.has_sampling_weights)}")
        script.code(self.digest.check("Digest of the columns", "data"))
        script.prepare("Reading the columns", f"d <- {self.rows_code(script, rows, causes, complete)}")

    def rows_code(
        self,
        script: Script,
        rows: Observations,
        causes: list[int],
        complete: bool = False,
        unknown_as_missing: bool = False,
    ) -> str:
        """An R expression that makes the rows of the analysis from `data`."""
        code = {role: expression_code(part, self.columns) for role, part in self.roles.items()}
        labels = [label(cause) for cause in self.coding.causes]
        censored = None if self.coding.censored is None else label(self.coding.censored)
        code["status"] = f"cause_codes({code['status']}, {literal(censored)}, {literal(labels)})"
        code["id"] = f"numbered({code['id']})" if "id" in code else "seq_len(nrow(data))"
        if self.strata_parts:
            code["s"] = self._crossed_code(self.strata_parts, with_names=True)
        code["s"] = f"codes_of({code['s']}, {literal(self.strata)})" if self.strata else "1"
        if "g" in code:
            code["g"] = (
                f"match(as_label({code['g']}), {literal(self.groups)})"
                if self.groups
                else f"numbered({code['g']})"
            )
        code.setdefault("w", "1")
        for role in code.keys() & {"time", "entry", "w", "until"}:
            code[role] = f"as_number({code[role]})"
        lenient = ", unknown_as_missing = TRUE" * unknown_as_missing
        for predictor, part in self.predictors.items():
            value = self._variable_code(part)
            code[self.alias(predictor.name)] = (
                f"as_columns({value})"
                if is_basis(part)
                else (f"merge_close(as_number({value}))" if self.for_thresholds else f"as_number({value})")
                if predictor.levels is None
                else f"categories({value}, {literal(predictor.levels)}, {literal(predictor.ordered)}{lenient})"
            )
        code |= {name: derive(code) for name, derive in self.derived.items()}
        columns = "".join(f"\n  {name} = {value}," for name, value in code.items())
        kept = "d$w > 0" + " & complete.cases(d)" * complete
        return (
            f"local({{\nd <- merge_times(with(data, data.frame({columns}\n  row = seq_len(nrow(data))\n)))\n"
            f"d$event <- d$status %in% {literal(causes)}\n{_subjects_code(script, rows)}\n"
            f"d <- {'droplevels' * complete}(d[{kept}, ])\n"
            f"d$given <- d$w\n{'d$w <- rescaled(d); ' * rows.has_sampling_weights}d\n}})"
        )


def _subjects_code(script: Script, rows: Observations) -> str:
    if rows.histories is None:
        return "d$subject <- d$row\nd$after <- FALSE"
    if not rows.histories.are_clusters:
        script.leave_out(
            "Which rows are one subject's",
            "No column names the subjects, so R is told how we chained the rows.",
        )
    subject = "d$id" if rows.histories.are_clusters else literal(rows.histories.subject)
    return f"d$subject <- {subject}\nd$after <- after_event(d)"


def check_counts(script: Script, counts: Counts) -> None:
    script.check("Rows", counts.n_rows, "nrow(d)", "count")
    script.check("Events", counts.n_events, "sum(d$status > 0)", "count")
    script.check("Sum of the times", counts.total_time, "sum(d$time)", "closed form")
    if counts.n_clusters:
        script.check("Clusters", counts.n_clusters, "length(unique(d$id))", "count")


def from_arguments(arguments: Any, needed: set[str], X: pd.DataFrame | None = None) -> Inputs:
    """From a mapping of the arguments of a call. `needed` are those that it had, beside `y`."""
    given = (
        {name for name, value in arguments.items() if value is not None}
        if isinstance(arguments, Mapping)
        else None
    )
    if given != {"y", *needed}:
        shown = ", ".join(f'"{name}": ...' for name in sorted({"y", *needed}))
        raise InputError(
            f"Without a formula, data must hold the arguments of the original call: {{{shown}}}."
        )
    y = as_surv(arguments["y"])
    if X is not None and len(X) != len(y):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)}.")
    inputs = Inputs(
        pd.DataFrame(index=range(len(y))) if X is None else X.reset_index(drop=True), {}, y.coding
    )
    for role, values in y.to_frame().items():
        _add_column(inputs, str(role), str(role), values)
    for name in sorted(needed - {"X"}):
        values = arguments[name]
        values = group_column(values) if name == "group" else values
        column = combine_levels(values) if name == "strata" and isinstance(values, pd.DataFrame) else values
        _add_column(inputs, _ROLE_OF_ARGUMENT[name], name, column)
    return inputs


def _add_column(inputs: Inputs, role: str, name: str, values: Any) -> None:
    while name in inputs.table.columns:
        name += "_"
    inputs.table = inputs.table.assign(**{name: as_column(values, name, len(inputs.table)).array})
    inputs.roles[role] = Symbol(name)


@dataclass(frozen=True)
class ModelData:
    """An estimator's data, for R and as the estimator reads them."""

    inputs: Inputs
    dataset: Dataset
    X: pd.DataFrame
    strata: pd.Series | None  # as `predict` takes them
    columns: Columns  # all that a fit takes from them
    test: "ModelData | None" = None  # a tree's own test sample

    @classmethod
    def read(
        cls, schema: Schema, data: Any, extras: dict[str, Any], unknown_as_missing: bool = False
    ) -> "ModelData":
        """`extras` are the arguments of `fit_formula` that were given as values, not as columns' names."""
        formula, names = schema.formula, schema.encoding.names
        if formula is None:
            _refuse_extras(extras, set())
            has = {
                "X": True,
                "cluster": schema.is_clustered,
                "strata": schema.strata,
                "sample_weight": schema.is_weighted,
            }
            X = (
                schema.encoding.columns_of(data["X"])
                if isinstance(data, Mapping) and "X" in data
                else pd.DataFrame()
            )
            inputs = from_arguments(
                data, {*(name for name in has if has[name]), *schema.extra_columns}, X if len(X) else None
            )
            rows = Observations.read(
                data["y"], data.get("cluster"), data.get("strata"), data.get("sample_weight")
            )
            variables: list[Expression] = [Symbol(name) for name in names]
        else:
            data = require_frame(data)
            X, variables = data, formula.variables
            entry, time, status, _ = outcome_parts(formula.outcome)
            roles = {"entry": entry, "time": time, "status": status, "id": formula.cluster}
            inputs = Inputs(
                data.rename(columns=str), {role: part for role, part in roles.items() if part}, schema.coding
            )
            columns = ({"weights": formula.weights} if schema.is_weighted else {}) | schema.extra_columns
            _refuse_extras(extras, {name for name, column in columns.items() if column is None})
            for name, column in columns.items():
                if column is None:
                    _add_column(inputs, _ROLE_OF_ARGUMENT[name], name, extras[name])
                else:
                    inputs.roles[_ROLE_OF_ARGUMENT[name]] = Symbol(column)
            inputs.strata_parts, inputs.formula = formula.strata, formula
            rows = formula.observations(data, extras.get("weights"), schema.coding)
        inputs.coding, inputs.strata = schema.coding, rows.strata
        inputs.predictors = dict(zip(schema.encoding.predictors, variables, strict=True))
        strata = inputs.table[variable_name(inputs.roles["s"])] if "s" in inputs.roles else None
        own = {
            name: column_named(inputs.table, variable_name(inputs.roles[_ROLE_OF_ARGUMENT[name]]))
            for name in schema.extra_columns
        }
        dataset = Dataset(schema, rows, schema.values(X, unknown_as_missing))
        return cls(inputs, dataset, X, strata, schema.columns_read(X, rows, own))

    @cached_property
    def difference(self) -> str:
        """How they differ from the data of the fit, in words. Empty if they do not, or if the fit cannot tell."""
        fingerprint = self.dataset.schema.fingerprint
        return fingerprint.difference(self.columns) if fingerprint else ""

    @property
    def is_usable(self) -> Flags:
        """The rows that a regression keeps."""
        return np.asarray((self.dataset.rows.weight > 0) & ~np.isnan(self.dataset.values).any(axis=1))

    @property
    def spread_times(self) -> Floats:
        """A few times between the observed ones, where no rounding can move them across a step."""
        observed = np.unique(self.dataset.rows.y.time)
        between = np.append((observed[1:] + observed[:-1]) / 2, 2 * observed[-1] + 1)
        return np.unique(np.quantile(between, np.linspace(0, 1, _N_TIMES), method="lower"))


def check_rows_of_fit(script: Script, model: FittedModel, data: ModelData) -> None:
    """The fit's own record of its data is compared here, and R's digest ties a script to these same data."""
    check_counts(script, model.counts)
    name = "Same data as the fit"
    if model.schema.fingerprint:
        script.compared(name, FINGERPRINT, data.difference)
    elif isinstance(model, FittedPartition):
        within_clusters = isinstance(model, FittedTree) and model.within_clusters
        is_same = (
            Training.of_fit(data.dataset.with_positive_weight(), model.digest, within_clusters).digest
            == model.digest
        )
        script.compared(name, "Digest of the rows in a file of format 1", "" if is_same else "They differ.")
    else:
        script.leave_out(
            name, "A regression in a file of format 1 has no record of its data but its results."
        )


def _refuse_extras(extras: dict[str, Any], needed: set[str]) -> None:
    if needed - extras.keys():
        raise InputError(
            f"The fit was given {listing(sorted(needed - extras.keys()))} as values. Pass them to validate too."
        )
    if extras.keys() - needed:
        raise InputError(
            f"validate takes {listing(sorted(extras.keys() - needed))} only if fit_formula was given them as values."
        )

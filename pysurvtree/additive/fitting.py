"""From settings and data to a fitted additive Cox model."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pysurvtree.additive.fitted import AdditiveRows, FittedAdditive
from pysurvtree.additive.hazards import Hazards
from pysurvtree.additive.one_thread import on_one_thread
from pysurvtree.additive.penalties import Layout
from pysurvtree.additive.solving import MOST_SMOOTH_TERMS, Solution, solve
from pysurvtree.additive.terms import Terms
from pysurvtree.additive.uncertainty import Uncertainty
from pysurvtree.arrays import Flags, Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.syntax import deparse
from pysurvtree.data.observations import Counts
from pysurvtree.engine.partitioning import refuse_adjustment, takes_unknown_as_missing
from pysurvtree.engine.roles import Roles
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import Settings
from pysurvtree.memory import require_room

AUTO = "auto"
LEAST_PENALTY = 1e-6
# Each step factorises a square matrix with a side of the rows or the columns, whichever are fewer.
LARGEST_SIDE = 5_000
# Root mean squares of the last change in the log hazards. Scores need less than coefficients do.
_CONVERGED, _CONVERGED_IN_A_FOLD = 1e-11, 1e-5


@dataclass(frozen=True)
class Problem:
    """The rows up to each subject's first event, with their columns."""

    settings: Settings
    data: Dataset
    is_used: Flags  # of the rows that it was made from
    terms: Terms
    matrix: Floats

    @classmethod
    def of(cls, chosen: Settings, data: Dataset, terms: Terms) -> Self:
        """`data` has positive weights."""
        is_used, used = _until_first_event(data)
        return cls(chosen, used, is_used, terms, terms.matrix(used.values))

    def _solve(self, kept: Flags | slice, tolerance: float) -> tuple[list[Solution], Hazards]:
        rows, matrix, layout = self.data.rows.take(kept), self.matrix[kept], Layout.of(self.terms.blocks)
        penalty, causes = self.settings["penalty"], range(1, len(rows.y.causes) + 1)
        variance = None if penalty == AUTO else np.full(len(layout.size), 1 / penalty)
        solutions = [solve(rows, cause, matrix, layout, variance, tolerance) for cause in causes]
        return solutions, Hazards.of(rows, matrix, np.column_stack([one.coef for one in solutions]))

    @on_one_thread()
    def hazards_of(self, kept: Flags) -> Hazards:
        """A fit to some of the rows, whose penalties know nothing of the others."""
        return self._solve(kept, _CONVERGED_IN_A_FOLD)[1]

    @on_one_thread()
    def fit(self, n_with_weight_zero: int) -> FittedAdditive:
        solutions, hazards = self._solve(slice(None), _CONVERGED)
        rows, owns = self.data.rows, map(self.terms.columns_of, range(len(self.terms.terms)))
        squares = [rows.weight @ (self.matrix[:, own] @ hazards.coef[own]) ** 2 for own in owns]
        left_out = {"with_weight_zero": n_with_weight_zero, "after_a_first_event": int((~self.is_used).sum())}
        return FittedAdditive(
            settings=self.settings,
            schema=self.data.schema,
            counts=replace(
                Counts.of(rows, self.data.values, **left_out), has_recurrences=not self.is_used.all()
            ),
            terms=self.terms,
            hazards=hazards,
            penalties=np.column_stack([one.penalties for one in solutions]),
            uncertainty=tuple(Uncertainty.of(one, self.terms) for one in solutions),
            spread=np.sqrt(np.array(squares) / rows.weight.sum()),
            end_of_follow_up=float(rows.y.time.max()),
        )


def _until_first_event(data: Dataset) -> tuple[Flags, Dataset]:
    is_used = data.rows.is_until_first_event
    return is_used, data if is_used.all() else data.take(is_used)


def learn_terms(chosen: Settings, data: Dataset, n_copies: int) -> Terms:
    """Refuse them if they are too many. `n_copies` of their matrix will be needed at once."""
    data = _until_first_event(data)[1]
    terms = Terms.learn(data, chosen["clip"], chosen["smooth"])
    layout = Layout.of(terms.blocks)
    n_columns = terms.n_columns - layout.size[layout.is_smooth][MOST_SMOOTH_TERMS:].sum() * (
        chosen["penalty"] == AUTO
    )
    if min(len(data), n_columns) > LARGEST_SIDE:
        raise InputError(
            f"The additive model has {n_columns:,} columns for {len(data):,} rows, and only one of these may be "
            f"over {LARGEST_SIDE:,}. Use fewer predictors or categories, or CompetingRisksForest."
        )
    require_room((n_copies, len(data), terms.n_columns), "Use fewer predictors, or CompetingRisksForest.")
    return terms


def check_settings(chosen: Settings) -> None:
    takes_unknown_as_missing(chosen)
    if isinstance(chosen["penalty"], str):
        settings.one_of("penalty", chosen["penalty"], (AUTO,))
    else:
        settings.number("penalty", chosen["penalty"], LEAST_PENALTY)
    for name in ("smooth", "clip"):
        if not isinstance(chosen[name], bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {chosen[name]!r}.")


def check_terms(given: Dataset, model: str) -> None:
    """Refuse what a formula may hold for other models."""
    schema, formula = given.schema, given.schema.formula
    refuse_adjustment(schema, model)
    if given.rows.strata:
        raise InputError(f"{model} does not take strata. Use that column as a predictor.")
    if formula and formula.has_frailty:
        raise InputError(f"{model} does not model a frailty. Write cluster(...) instead.")
    roles = Roles.of(schema, None)
    if roles.treatment is not None:
        raise InputError(
            "Only TreatmentTree takes treatment(). Use that, or write the column as a predictor."
        )
    if not roles.split:
        raise InputError("There are no predictors. Give at least one.")
    for term in formula.split_terms if formula else ():
        names = [deparse(variable) for variable in term]
        if len(term) > 1:
            raise InputError(
                f"{model} takes no interaction such as {':'.join(names)}. Write {' + '.join(names)}, and "
                f"I({' * '.join(names)}) for a product. The forest in a blend finds interactions by itself."
            )
        if is_basis(term[0]):
            raise InputError(
                f"{model} finds the shape of an effect by itself. For {names[0]}, write the plain predictor."
            )


def fit_additive(chosen: Settings, given: Dataset) -> tuple[FittedAdditive, AdditiveRows]:
    check_settings(chosen)
    check_terms(given, FittedAdditive.name)
    given.rows.require_events()
    given.rows.y.require_clear_causes()
    used = given.with_positive_weight()
    problem = Problem.of(chosen, used, learn_terms(chosen, used, 4))
    names = zip(given.schema.encoding.names, problem.terms.terms, strict=True)
    if constant := [name for name, term in names if not term.blocks]:
        message = f"No two rows differ in {listing(constant)}, which therefore has no effect in the model."
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    return problem.fit(len(given) - len(used)), AdditiveRows(used)

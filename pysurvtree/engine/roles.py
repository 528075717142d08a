"""What each of a tree's variables is for: to be split on, to be adjusted for, or as the treatment."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.design import Design
from pysurvtree.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Roles:
    """By their places among the predictors."""

    split: tuple[int, ...]
    adjusted: tuple[int, ...] = ()  # in `adjust()` or `offset()`
    treatment: int | None = None

    @classmethod
    def of(cls, schema: Schema, treatment: str | None = None) -> Self:
        """`treatment` names a column of a fit without a formula."""
        formula, names = schema.formula, schema.encoding.names
        if formula is None:
            if treatment is not None and treatment not in names:
                raise InputError(
                    f"X has no column {treatment!r} for the treatment. {suggestion(treatment, names)}"
                )
            arm = None if treatment is None else names.index(treatment)
            return cls(tuple(index for index in range(len(names)) if index != arm), (), arm)
        place = {variable: index for index, variable in enumerate(formula.variables)}
        split = {place[term[0]] for term in formula.split_terms}
        adjusted = {place[variable] for term in formula.known_terms for variable in term}
        return cls(
            tuple(sorted(split)),
            tuple(sorted(adjusted)),
            place[formula.treatment] if formula.treatment else None,
        )


class KnownTerms(NamedTuple):
    """The model matrix of `adjust()`, and the sum of the offsets."""

    names: list[str]
    matrix: Floats
    offset: Floats

    @classmethod
    def of(cls, data: Dataset) -> "KnownTerms":
        formula = data.schema.formula
        if not (formula and formula.known_terms):
            return cls([], np.empty((len(data), 0)), np.zeros(len(data)))
        require_complete(data, Roles.of(data.schema).adjusted, "A tree cannot adjust for")
        schema = replace(data.schema, formula=replace(formula, terms=formula.known_terms))
        design = Design.learn(replace(data, schema=schema))
        return cls(design.names, design.matrix(data.values), design.offset(data.values))


def is_adjusted(schema: Schema) -> bool:
    return bool(schema.formula and schema.formula.known_terms)


def require_complete(data: Dataset, features: tuple[int, ...], problem: str) -> None:
    is_missing = np.isnan(data.values[:, features])
    if is_missing.any():
        names = listing(
            data.schema.encoding.names[features[one]] for one in np.flatnonzero(is_missing.any(axis=0))
        )
        raise InputError(
            f"{problem} a missing value, and {is_missing.any(axis=1).sum():,} of {len(data):,} rows lack {names}. "
            "Fill those values in, or leave out the rows."
        )

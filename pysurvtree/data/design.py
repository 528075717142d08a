"""The model matrix of a regression, with R's contrasts and column names."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.bases import basis_columns, column_suffixes, is_basis
from pysurvtree.data.formula.model import is_offset, is_strata, variable_name
from pysurvtree.data.formula.syntax import Call, Expression, deparse
from pysurvtree.data.predictors import Predictor
from pysurvtree.errors import InputError, listing

MOST_COLUMNS = 2_000


@dataclass(frozen=True)
class Coding:
    """How one predictor enters one term."""

    feature: int
    names: tuple[str, ...]
    contrasts: Floats | None  # levels x columns, NaN for a level without rows; None for numbers
    basis: Call | None = None  # a spline or polynomial, with its knots or coefficients

    def columns(self, values: Floats) -> Floats:
        column = values[:, self.feature]
        if self.basis:
            return basis_columns(self.basis, column)
        if self.contrasts is None:
            return column[:, None]
        padded = np.vstack([self.contrasts, np.full(len(self.names), np.nan)])
        return np.asarray(padded[np.nan_to_num(column, nan=-1).astype(int)])


@dataclass(frozen=True)
class Design:
    """The terms of a model. There is no intercept column."""

    terms: tuple[tuple[Coding, ...], ...]
    offsets: tuple[int, ...] = ()  # the predictors whose coefficient is 1

    @classmethod
    def learn(cls, data: Dataset) -> Self:
        """`data` has no missing predictors."""
        predictors, formula = data.schema.encoding.predictors, data.schema.formula
        feature_of = {predictor.name: index for index, predictor in enumerate(predictors)}
        terms = [{index: predictor.name} for index, predictor in enumerate(predictors)]
        forms: dict[int, Expression] = {}
        if formula:
            forms = {feature_of[variable_name(one)]: formula.as_learnt(one) for one in formula.variables}
            terms = [
                {feature_of[variable_name(part)]: deparse(part) for part in term}
                for term in formula.terms
                if not is_offset(term[0])
            ]
        # The baseline hazards are the main effects of strata.
        strata = [{feature: ""} for feature, form in forms.items() if is_strata(form)]
        codings = []
        for place, term in enumerate(terms):
            # R gives a factor all its levels in a term, unless the rest of that term came earlier.
            has_margin = {
                feature: len(term) == 1
                or any(term.keys() - {feature} <= earlier.keys() for earlier in strata + terms[:place])
                for feature in term
            }
            codings.append(
                tuple(
                    Coding(feature, tuple(name + suffix for suffix in column_suffixes(form)), None, form)
                    if (form := forms.get(feature)) and is_basis(form)
                    else _coding(
                        feature, name, predictors[feature], data.values[:, feature], has_margin[feature]
                    )
                    for feature, name in term.items()
                )
            )
        if sum(np.prod([float(len(coding.names)) for coding in term]) for term in codings) > MOST_COLUMNS:
            raise InputError(
                f"The model has more than the limit of {MOST_COLUMNS:,} coefficients. Use fewer terms."
            )
        return cls(tuple(codings), tuple(feature for feature, form in forms.items() if is_offset(form)))

    def term_columns(self, predictors: list[str]) -> dict[str, slice]:
        """Each term's columns of the matrix, by its name."""
        ends = np.cumsum([math.prod(len(coding.names) for coding in term) for term in self.terms]).tolist()
        return {
            ":".join(predictors[coding.feature] for coding in term): slice(start, end)
            for term, start, end in zip(self.terms, [0, *ends], ends, strict=False)
        }

    def columns_of(self, part: "Design") -> list[int]:
        """The places in the matrix of the columns of some of these terms."""
        names = self.names
        return [names.index(name) for name in part.names]

    def offset(self, values: Floats) -> Floats:
        return np.asarray(values[:, list(self.offsets)].sum(axis=1))

    @property
    def names(self) -> list[str]:
        def cross(left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(f"{one}:{other}" for other in right for one in left)

        return [name for term in self.terms for name in reduce(cross, (coding.names for coding in term))]

    def matrix(self, values: Floats) -> Floats:
        """Rows x coefficients; NaN where a predictor is missing."""

        def cross(left: Floats, right: Floats) -> Floats:
            return (right[:, :, None] * left[:, None, :]).reshape(len(left), right.shape[1] * left.shape[1])

        blocks = [reduce(cross, (coding.columns(values) for coding in term)) for term in self.terms]
        return np.hstack([np.empty((len(values), 0)), *blocks])

    def refuse_unfitted_levels(self, values: Floats, predictors: tuple[Predictor, ...]) -> None:
        """A level that was declared but had no rows has no coefficient."""
        for coding in (coding for term in self.terms for coding in term if coding.contrasts is not None):
            predictor, column = predictors[coding.feature], values[:, coding.feature]
            unfitted = np.unique(column[np.isnan(coding.columns(values)[:, 0]) & ~np.isnan(column)])
            if predictor.levels and len(unfitted):
                levels = listing(predictor.levels[int(code)] for code in unfitted)
                raise InputError(
                    f"The predictor {predictor.name!r} has the level {levels}, which no fitted row had."
                )


def _coding(feature: int, name: str, predictor: Predictor, column: Floats, by_contrasts: bool) -> Coding:
    if predictor.levels is None:
        return Coding(feature, (name,), None)
    used = np.unique(column).astype(int)
    if len(used) < 2:
        raise InputError(f"The predictor {name!r} has only one level in these rows. Leave it out.")
    if by_contrasts and predictor.ordered:
        suffixes = [
            (".L", ".Q", ".C")[degree - 1] if degree < 4 else f"^{degree}" for degree in range(1, len(used))
        ]
        of_used = _orthogonal_polynomials(len(used))
    else:
        suffixes = [predictor.levels[level] for level in used[int(by_contrasts) :]]
        of_used = np.eye(len(used))[:, int(by_contrasts) :]
    contrasts = np.full((len(predictor.levels), len(suffixes)), np.nan)
    contrasts[used] = of_used
    return Coding(feature, tuple(name + suffix for suffix in suffixes), contrasts)


def _orthogonal_polynomials(n_levels: int) -> Floats:
    """R's `contr.poly`."""
    basis, triangle = np.linalg.qr(
        np.polynomial.legendre.legvander(np.linspace(-1, 1, n_levels), n_levels - 1)
    )
    return np.asarray(basis * np.sign(np.diag(triangle)), dtype=float)[:, 1:]

"""A regression's `terms`, through which R's functions read the rows of the fit and new rows.

Their `predvars` call `model_variable.R`, which takes columns from the new rows alone and reads them by Python's rules.
"""

import math
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import is_strata
from pysurvtree.data.formula.syntax import Call, Constant, Expression, deparse
from pysurvtree.r import variables
from pysurvtree.r.recipes import source
from pysurvtree.r.values import Environment, Function, Value, call, classed
from pysurvtree.r.variables import Variable
from pysurvtree.regression.fitted import FittedRegression

Model = TypeVar("Model", bound=FittedRegression)
_MISCODED = "R miscodes new rows if a factor interacts with strata. Fit with columns of 0 and 1, or predict in Python."


class ModelTerms:
    """A frailty is the last term, because survival's methods mistake the columns of any that follow it."""

    def __init__(self, model: FittedRegression, data: Dataset | None, has_frailty: bool = False) -> None:
        self.model, design, written = model, model.design, model.schema.variables
        values = data.values if data else None
        codings = {coding.feature: coding for term in design.terms for coding in term}
        self.strata = variables.strata(model, data)
        found = {one.written: one for one in self.strata}
        for feature in (*codings, *design.offsets):
            if not is_strata(written[feature]):
                found[written[feature]] = variables.predictor(model, feature, codings.get(feature), values)
        own = [tuple(written[coding.feature] for coding in term) for term in design.terms]
        self.terms: list[tuple[Expression, ...]] = sorted(
            [*own, *((one.written,) for one in self.strata)], key=len
        )
        self.offsets = [written[feature] for feature in design.offsets]
        self.sizes = {
            term: math.prod(len(coding.names) for coding in codings)
            for term, codings in zip(own, design.terms, strict=True)
        }
        if has_frailty and data:
            frailty = variables.frailty(model, data)
            found[frailty.written], self.sizes[frailty.written,] = frailty, 1
            self.terms.append((frailty.written,))
        self.response = variables.response(model, data)
        self.right = {one: found[one] for one in _in_order([*self.terms, *zip(self.offsets)])}
        self.variables = [self.response, *self.right.values()]

    @property
    def formula(self) -> Call:
        summands = [*(reduce(partial(call, ":"), term) for term in self.terms), *self.offsets]
        return call("~", self.response.written, reduce(partial(call, "+"), summands or [Constant(1.0)]))

    def label(self, term: tuple[Expression, ...]) -> str:
        return ":".join(self.right[one].label for one in term)

    @property
    def column_names(self) -> list[str]:
        """As R names the columns of its model matrix."""
        names = []
        for term in self.model.design.terms:
            own = [
                self._names(self.right[self.model.schema.variables[one.feature]], one.names) for one in term
            ]
            names += reduce(lambda left, right: [f"{a}:{b}" for b in right for a in left], own)
        return names

    @staticmethod
    def _names(variable: Variable, ours: tuple[str, ...]) -> list[str]:
        if is_strata(variable.written) and variable.levels:
            return [variable.label + level for level in variable.levels[-len(ours) :]]
        # A fit from a data frame without a formula has no back-quotes in its names.
        prefix = deparse(variable.written)
        return [variable.label + name[len(prefix) :] if name.startswith(prefix) else name for name in ours]

    @property
    def assign(self) -> dict[str, Any]:
        """Each term's columns, from 1."""
        ends = np.cumsum([0, *self.sizes.values()]) + 1
        return {
            self.label(term): np.arange(*span) for term, span in zip(self.sizes, pairwise(ends), strict=True)
        }

    @property
    def term_of_columns(self) -> Any:
        numbers = np.array([self.terms.index(term) + 1 for term in self.sizes], int)
        return np.repeat(numbers, np.array([*self.sizes.values()], int))

    def fields(self, facts: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
        """`facts` are for `model_variable.R`, and `more` are other variables of the formula's environment."""
        facts = facts | {"recipes": tuple(one.recipe | {"written": one.written} for one in self.variables)}
        more = more | ({"strata": Function(source("model_strata"))} if self.strata else {})
        facts |= {
            "has.offset": bool(self.offsets),
            "without.new.rows": _MISCODED if self._is_miscoded else None,
        }
        environment = Environment(more | {".fit": facts, ".variable": Function(source("model_variable"))})
        formula = self.formula
        levels = {one.name: np.array(one.levels, object) for one in self.variables if one.levels}
        return {
            "terms": classed(
                formula, "terms", "formula", **self._attributes(), **{".Environment": environment}
            ),
            "formula": classed(formula, "formula", **{".Environment": environment}),
            "assign": self.assign,
            "xlevels": levels or None,
            "contrasts": {one.name: one.contrasts for one in self.variables if one.contrasts} or None,
        }

    @property
    def _is_miscoded(self) -> bool:
        """Whether a factor interacts with strata. For new rows R drops their main effect, which changes its columns."""
        return any(
            any(map(is_strata, term)) and any(self.right[one].contrasts for one in term if not is_strata(one))
            for term in self.terms
        )

    def _attributes(self) -> dict[str, Any]:
        labels = np.array([*map(self.label, self.terms)], object)
        place = {one: number for number, one in enumerate(self.right, 2)}
        factors = np.zeros((len(self.variables), len(self.terms)), np.int32)
        for column, term in enumerate(self.terms):
            for one in term:
                # 2 gives a factor all its levels, as in `Design.learn`.
                has_margin = len(term) == 1 or any(
                    {*term} - {one} <= {*other} for other in self.terms[:column]
                )
                factors[place[one] - 1, column] = 2 - has_margin
        specials = {
            name: [place[one] for one in place if getattr(one, "function", None) == name] or None
            for name in ("strata", "tt", "frailty", "ridge", "pspline")
        }
        readers = [
            call(".variable", call("environment"), number) for number in range(1, len(self.variables) + 1)
        ]
        names = np.array([one.label for one in self.variables], object), labels
        return {
            "variables": call("list", *(one.written for one in self.variables)),
            "offset": [place[one] for one in self.offsets] or None,
            "factors": Value(factors, {"dimnames": names}) if self.terms else np.empty(0, np.int32),
            "term.labels": labels,
            "specials": specials,
            "order": np.array([*map(len, self.terms)], np.int32),
            "intercept": 1,
            "response": 1,
            "predvars": call("list", *readers),
            "dataClasses": Value(
                [one.data_class for one in self.variables],
                {"names": np.array([one.name for one in self.variables], object)},
            ),
        }


def _in_order(terms: list[tuple[Expression, ...]]) -> list[Expression]:
    """As they first appear, unless an interaction has them otherwise: R crosses its columns in this order."""
    pending = list(dict.fromkeys(one for term in terms for one in term))
    before = {pair for term in terms for pair in pairwise(term)}
    ordered: list[Expression] = []

    def add(one: Expression) -> None:
        if one not in ordered:
            for earlier in (other for other in pending if (other, one) in before):
                add(earlier)
            ordered.append(one)

    for one in pending:
        add(one)
    return ordered


def in_order_of_r(model: Model) -> Model:
    """The same fit, with the variables of each interaction in the order in which the terms first name them.

    R builds the terms again in that order when it drops strata or a frailty, as from `a:b + b + strata(c)`.
    """
    features = list(dict.fromkeys(coding.feature for term in model.design.terms for coding in term))
    terms = tuple(
        tuple(sorted(term, key=lambda one: features.index(one.feature))) for term in model.design.terms
    )
    order: list[int] = []
    for old, new in zip(model.design.terms, terms, strict=True):
        places = np.arange(math.prod(len(one.names) for one in old)).reshape(
            [len(one.names) for one in old], order="F"
        )
        axes = [[one.feature for one in old].index(coding.feature) for coding in new]
        order += (len(order) + places.transpose(axes).ravel("F")).tolist()
    design = replace(model.design, terms=terms)
    if design.names == model.design.names:
        return model
    matrices = {
        name: getattr(model, name)[np.ix_(order, order)]
        for name in ("covariance", "naive_covariance")
        if hasattr(model, name)
    }
    return replace(model, design=design, coef=model.coef[order], coef_names=design.names, **matrices)

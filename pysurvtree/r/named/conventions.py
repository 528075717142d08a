"""R's lists and arguments, as the R-named functions have them."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Integers
from pysurvtree.data.columns import is_missing
from pysurvtree.data.formula.evaluate import evaluate_on_new_rows
from pysurvtree.data.formula.model import Formula, outcome_parts, variable_name
from pysurvtree.data.formula.syntax import symbols
from pysurvtree.data.headers import has_column
from pysurvtree.errors import InputError, PysurvtreeWarning, suggestion
from pysurvtree.r.values import Value, classed


class Result(Mapping[str, Any]):
    """An R list, as the functions with R's names return it.

    It is a read-only mapping from R's names to the fields. A field is also an attribute, with an underscore
    for each dot, so `fit["time.interest"]` is also `fit.time_interest`. Each function's entry lists its
    fields.

    Attributes
    ----------
    model : estimator or None
        The estimator that did the work: a `FineGray` after `crr`, and a `CompetingRisksForest` after `rfsrc`,
        `vimp` and a forest's `predict`. After the other functions it is None.
    classes : tuple of str
        The classes that the list has when it is exported to R.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.crr(pbc["time"], pbc["status"], pbc[["age", "bili"]], failcode=2)
    >>> fit["loglik.null"] == fit.loglik_null
    True
    >>> fit.model.coef_names_
    ['age', 'bili']
    """

    def __init__(self, fields: dict[str, Any], *classes: str, model: Any = None) -> None:
        self._fields = fields
        self.classes = classes
        self.model = model

    def __getitem__(self, name: str) -> Any:
        value = self._fields[name]
        return value.data if isinstance(value, Value) else value

    def __getattr__(self, name: str) -> Any:
        fields = {key.replace(".", "_"): key for key in self.__dict__.get("_fields", ())}
        if name not in fields:
            raise AttributeError(f"The result has no field {name!r}. {suggestion(name, fields)}")
        return self[fields[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        fields = f"Fields: {', '.join(self)}"
        return fields if self.model is None else f"{self.model}\n\n{fields}"

    def with_fields(self, others: "Result") -> "Result":
        return Result(self._fields | others._fields, *others.classes, model=self.model)

    def only(self, names: Iterable[str]) -> "Result":
        return Result({name: self._fields[name] for name in names}, *self.classes, model=self.model)

    def described(self) -> Any:
        return classed(self._fields, *self.classes) if self.classes else self._fields


def refuse_others(
    function: str, others: dict[str, Any], known: Iterable[str], harmless: Iterable[str] = (), **only: Any
) -> None:
    """`harmless` arguments cannot change the result. Those in `only` are supported at that one value."""
    for name, value in others.items():
        if name in harmless or (name in only and np.ndim(value) == 0 and value == only[name]):
            continue
        if name in only:
            raise InputError(f"{function} supports {name} only at {only[name]!r}.")
        raise InputError(f"{function} does not support the argument {name!r}. {suggestion(name, known)}")


def subset_rows(subset: Any, n_rows: int) -> Integers:
    """The places that R's `subset` means: true and false, or rows' numbers from 1, negative to leave them out."""
    if subset is None:
        return np.arange(n_rows)
    given = pd.Series(np.atleast_1d(subset))
    if pd.api.types.infer_dtype(given) == "boolean" and len(given) == n_rows:
        return np.flatnonzero(given.to_numpy(bool, na_value=False))
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(float)
    if (
        given.dtype.kind == "b"
        or not np.isin(np.abs(numbers), np.arange(1, n_rows + 1)).all()
        or len(set(numbers > 0)) != 1
    ):
        raise InputError(
            f"subset must be true or false for each of the {n_rows} rows, or numbers of rows from 1."
        )
    places = np.abs(numbers).astype(np.int64) - 1
    return np.asarray(places if numbers[0] > 0 else np.setdiff1d(np.arange(n_rows), places))


def outcome_frame(formula: Formula, data: pd.DataFrame) -> pd.DataFrame:
    """No columns, unless the data have the outcome."""
    has_outcome = all(has_column(name, data.columns) for name in symbols(formula.outcome))
    parts = outcome_parts(formula.outcome)[1:3] if has_outcome else ()
    return pd.DataFrame({variable_name(part): evaluate_on_new_rows(part, data) for part in parts}, data.index)


def is_complete(table: pd.DataFrame) -> Flags:
    missing = [is_missing(column) for _, column in table.items()]
    return np.asarray(~np.any([np.zeros(len(table), bool), *missing], axis=0))


def n_undecided(subset: Any) -> int:
    """The rows whose `subset` is NA, which R leaves out as missing."""
    return 0 if subset is None else int(pd.isna(np.atleast_1d(subset)).sum())


def warn_of_omitted(complete: Flags, fix: str = "") -> None:
    if not complete.all():
        message = f"{(~complete).sum():,} of {len(complete):,} rows were left out for missing values. {fix}"
        warnings.warn(message.strip(), PysurvtreeWarning, stacklevel=4)


def as_seed(seed: Any) -> int | None:
    """randomForestSRC's seeds are negative."""
    return None if seed is None else abs(int(seed))

"""The errors and warnings that pysurvtree raises on purpose."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 8


class InputError(ValueError):
    """The data or a setting cannot be used.

    This is a `ValueError`. Its message names the cause, and the rows or the fix.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pst.datasets.load("rat")
    Traceback (most recent call last):
        ...
    pysurvtree.errors.InputError: There is no bundled data set 'rat'. Did you mean 'rats'?
    """


class FitError(InputError):
    """The model has no finite estimate on these data.

    This is an `InputError`. It is raised for an infinite coefficient, a collinear column or a fit that does not
    converge.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> rats = pst.datasets.load("rats")
    >>> pst.CoxModel().fit_formula("Surv(time, status) ~ rx + I(1 - rx)", rats)
    Traceback (most recent call last):
        ...
    pysurvtree.errors.FitError: No coefficient can be estimated for 'I(1 - rx)': among the rows at risk it
    is constant within strata, or collinear with earlier predictors. Remove it.
    """


class MissingSoftwareError(InputError):
    """R, or a package, is not installed. The message says how to install it."""


class PysurvtreeWarning(UserWarning):
    """The result is right, but probably not what was wanted.

    This is a `UserWarning`, and the base of the package's other warnings.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> import warnings
    >>> pbc = pst.datasets.load("pbc")
    >>> with warnings.catch_warnings(action="error", category=pst.PysurvtreeWarning):
    ...     pst.CoxModel().fit_formula("Surv(time, status == 2) ~ chol", pbc)
    Traceback (most recent call last):
        ...
    pysurvtree.errors.PysurvtreeWarning: 134 of 418 rows were left out for missing values in 'chol'.
    """


class FixedValuesWarning(PysurvtreeWarning):
    """A curve was predicted from one row, though the predictors change in time.

    Such a curve holds the row's values fixed from time 0, so it is not a subject's prognosis. `predict_path`
    follows a subject's rows instead. This is a `PysurvtreeWarning`, and can be silenced alone where fixed
    values are what is wanted.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> import warnings
    >>> cgd = pst.datasets.load("cgd")  # enum is one more than the number of infections so far
    >>> model = pst.CoxModel().fit_formula("Surv(tstart, tstop, status) ~ enum + cluster(id)", cgd)
    >>> with warnings.catch_warnings(action="always", record=True) as caught:
    ...     survival = model.predict_survival(cgd[:1], 300)
    >>> caught[0].category
    <class 'pysurvtree.errors.FixedValuesWarning'>
    """


def listing(items: Iterable[object]) -> str:
    """The first few items, quoted if they are text, for a message."""
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(wrong.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else f"The choices are {listing(names)}."

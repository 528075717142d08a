"""The errors and warnings that pysurvtree raises on purpose."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 8


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the fix."""


class FitError(InputError):
    """The model has no finite estimate on these data."""


class MissingSoftwareError(InputError):
    """R, or a package, is not installed. The message says how to install it."""


class PysurvtreeWarning(UserWarning):
    """The result is right, but probably not what was wanted."""


class FixedValuesWarning(PysurvtreeWarning):
    """A curve was predicted from one row, though the predictors change in time."""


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

"""What a status column means: which value is censoring, and which are causes."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes
from pysurvtree.data.columns import factorise, label, refuse_missing, refuse_respellings
from pysurvtree.data.numerals import as_measured
from pysurvtree.errors import InputError, listing

_PLAINLY_CENSORED = frozenset({"cens", "censor", "censored", "censoring", "right censored", "right-censored"})


class Infer(enum.Enum):
    """The default of `censored=`, for which None already means that nothing is censored."""

    INFER = "infer"


@dataclass(frozen=True)
class StatusCoding:
    """The user's labels for censoring and for each cause."""

    censored: Any  # None if nothing can be censored
    causes: tuple[Any, ...]
    assumes_one_event: bool = False  # codes 1/2 were read as R's Surv reads them

    @property
    def is_logical(self) -> bool:
        """True equals 1, but a condition such as status == 2 need not be about the cause 1."""
        return [label(cause) for cause in self.causes] == [label(True)]

    def __str__(self) -> str:
        censoring = "no censoring" if self.censored is None else f"{label(self.censored)} = censored"
        if len(self.causes) == 1:
            return f"{censoring}, {label(self.causes[0])} = event"
        return f"{censoring}, causes {', '.join(map(label, self.causes)) or 'none'}"


def _plain(level: Any) -> Any:
    """A level as the number or truth value that it spells, if it does."""
    if isinstance(level, str):
        if level.upper() in ("TRUE", "FALSE"):
            return level.upper() == "TRUE"
        try:
            level = float(level)
        except ValueError:
            return level
    return int(level) if isinstance(level, float) and level.is_integer() else level


def _is_plainly_censored(level: Any) -> bool:
    return str(level).strip().casefold() in _PLAINLY_CENSORED


def _infer(levels: list[Any]) -> StatusCoding:
    if all(isinstance(level, bool) for level in levels):
        return StatusCoding(False, (True,))
    if any(isinstance(level, str) for level in levels):
        plainly = [level for level in levels if _is_plainly_censored(level)]
        if len(plainly) != 1:
            raise InputError(
                f"The status holds {listing(levels)}. Say which one means censored, "
                f"as in Surv(time, status, censored={levels[0]!r})."
            )
        return StatusCoding(plainly[0], tuple(level for level in levels if level != plainly[0]))
    odd = [level for level in levels if not isinstance(level, int) or level < 0]
    if odd:
        raise InputError(
            f"The status holds {listing(odd)}, but its codes must be whole numbers from 0. "
            "Check the order of the arguments: Surv(time, status)."
        )
    if 0 in levels:
        return StatusCoding(0, tuple(level for level in levels if level != 0) or (1,))
    if levels == [1]:
        return StatusCoding(0, (1,))
    if set(levels) <= {1, 2}:
        return StatusCoding(1, (2,), assumes_one_event=True)
    raise InputError(
        f"The status holds {listing(levels)} and no 0. Say which code means censored, as in "
        f"Surv(time, status, censored={levels[0]}), or that none does: censored=None (NULL in a formula)."
    )


def read_status(status: pd.Series, censored: Any) -> tuple[Codes, StatusCoding]:
    """0 for each censored row, else its cause's number from 1, and what those numbers stand for.

    `censored` may be a fitted model's coding, so that new rows are read as the model's were.
    """
    if np.ndim(censored):
        raise InputError(
            f"Only one code can mean censored, not {listing(list(censored))}. Recode the status."
        )
    status = as_measured(status)
    refuse_missing(status, "The status")
    codes, declared = factorise(status)
    refuse_respellings(status, [*map(_plain, declared)], "The status")
    declared = [_plain(level) for level in declared]
    distinct = list(dict.fromkeys(declared))
    # Numbered causes ascend even in a factor with another order, so that their places never surprise.
    in_order = distinct if any(isinstance(level, str) for level in distinct) else sorted(distinct)
    present = {declared[code] for code in np.unique(codes)}
    levels = [level for level in in_order if level in present]
    if censored is Infer.INFER:
        # A level declared for censoring says how to read the others, even if no row has it.
        telling = [level for level in in_order if level in (0, *levels) or _is_plainly_censored(level)]
        coding = _infer(in_order if len(levels) == 1 else telling)
    elif isinstance(censored, StatusCoding):
        coding = censored
        unknown = [level for level in levels if level not in (coding.censored, *coding.causes)]
        if unknown:
            raise InputError(f"The status holds {listing(unknown)}, but the model was fitted with {coding}.")
    else:
        censored = _plain(censored.item() if isinstance(censored, np.generic) else censored)
        # A 0 that never occurs is data without censoring. Anything else that never occurs is a slip.
        if censored not in (None, 0, *declared):
            raise InputError(
                f"censored={censored!r} does not occur in the status, which holds {listing(levels)}."
            )
        coding = StatusCoding(censored, tuple(level for level in levels if level != censored))
    number = {cause: index + 1 for index, cause in enumerate(coding.causes)}
    return np.array([number.get(level, 0) for level in declared], np.int32)[codes], coding

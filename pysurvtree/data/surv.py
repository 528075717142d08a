"""The outcome of a survival analysis."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data.columns import as_column, as_numbers, label, refuse_rows, require_same_order
from pysurvtree.data.status import Infer, StatusCoding, read_status
from pysurvtree.errors import InputError, listing

_ROUNDING = float(np.sqrt(np.finfo(float).eps))


class Surv:
    """A right-censored outcome: follow-up times, their status and, optionally, entry times.

    It stands for R's `Surv(time, status)`, or with entry times for `Surv(entry, time, status)`. The status may
    name several competing causes. Times that differ only by rounding are merged, as `survival::aeqSurv` merges
    them. `len(y)` is the number of rows, and `y[rows]` chooses rows by position or by a mask.

    Parameters
    ----------
    time : array-like of shape (n_rows,)
        Each row's time of event or censoring. It may not be missing, negative or infinite. Durations count in
        days.
    status : array-like of shape (n_rows,)
        Truth values, whole numbers or text. Every value but the one for censoring is a cause, and keeps its
        label.
    entry : array-like of shape (n_rows,), optional
        The time after which each row is at risk, for delayed entry or start-stop rows. It must be earlier than
        `time`.
    censored : label or None, optional
        The status that means censored, or None if nothing is censored. If it is left out, that is False, 0 or a
        level such as "censored". The codes 1 and 2 alone are read as in R, with 1 for censored, but an analysis
        of competing causes asks for `censored` then.

    Attributes
    ----------
    time : ndarray of shape (n_rows,)
        The times of event or censoring.
    entry : ndarray of shape (n_rows,) or None
        The entry times.
    status : ndarray of shape (n_rows,)
        0 for a censored row, and otherwise the place of its cause in `causes`, from 1.
    causes : tuple
        The labels of the kinds of event.
    event : ndarray of shape (n_rows,)
        Whether each row ends in an event of any cause.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> waiting = pst.datasets.load("transplant")
    >>> y = pst.Surv(waiting["futime"], waiting["event"])
    >>> y.causes
    ('death', 'ltx', 'withdraw')
    >>> y[:3].to_frame()
         time status
    0  1197.0  death
    1    28.0    ltx
    2    85.0    ltx
    """

    time: Floats
    entry: Floats | None
    status: Codes  # 0 for censored, else the cause's place in `causes`, from 1
    coding: StatusCoding
    index: pd.Index | None  # of the pandas columns that it was made from

    def __init__(self, time: Any, status: Any, *, entry: Any = None, censored: Any = Infer.INFER) -> None:
        require_same_order(time, status, entry)
        self.index = time.index if isinstance(time, pd.Series) else None
        exits = as_column(time, "The time")
        if len(exits) == 0:
            raise InputError("The data have no rows.")
        self.time = _read_times(exits, "The time")
        self.status, self.coding = read_status(as_column(status, "The status", len(exits)), censored)
        if entry is None:
            self.time, self.entry = _merge_near_ties(self.time), None
            return
        entries = _read_times(as_column(entry, "The entry time", len(exits)), "The entry time")
        self.entry, self.time = np.split(_merge_near_ties(np.concatenate([entries, self.time])), 2)
        refuse_rows(exits, self.entry >= self.time, "The time is not later than the entry time")

    @property
    def causes(self) -> tuple[Any, ...]:
        """The labels of the kinds of event."""
        return self.coding.causes

    @property
    def event(self) -> Flags:
        """Whether each row ends in an event of any cause."""
        return self.status > 0

    @property
    def shape(self) -> tuple[int]:
        return (len(self.time),)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, key: Any) -> "Surv":
        """The chosen rows. They keep the meaning of the status that the whole column had."""
        chosen = np.atleast_1d(np.arange(len(self))[key])
        entry = None if self.entry is None else self.entry[chosen]
        y = Surv.from_codes(self.time[chosen], entry, self.status[chosen], self.coding)
        # After a shuffle, the user may have renumbered the rows of X, so their labels prove nothing.
        if self.index is not None and (np.diff(chosen) > 0).all():
            y.index = self.index[chosen]
        return y

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """A structured array that `as_surv` reads back. Some of scikit-learn's tools turn `y` into an array."""
        columns = self.to_frame()[["status", "time", *["entry"] * (self.entry is not None)]]
        records = np.asarray(columns.to_records(index=False))
        return records.view(np.dtype(records.dtype.descr, metadata={"coding": self.coding}))

    @classmethod
    def from_codes(cls, time: Floats, entry: Floats | None, status: Codes, coding: StatusCoding) -> "Surv":
        """From the arrays of an outcome that has been read before."""
        y = object.__new__(cls)
        y.time, y.entry, y.status, y.coding, y.index = time, entry, status, coding, None
        return y

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the outcome.

        Returns
        -------
        pandas.DataFrame
            The columns `entry` (if there are entry times), `time` and `status`. The status has its own labels.
        """
        labels = np.array([self.coding.censored, *self.causes], dtype=object)
        entry = {} if self.entry is None else {"entry": self.entry}
        return pd.DataFrame({**entry, "time": self.time, "status": labels[self.status]}).infer_objects()

    def __repr__(self) -> str:
        entry = "" if self.entry is None else ", with entry times"
        return f"<Surv: {len(self):,} rows, {self.event.sum():,} events ({self.coding}){entry}>"

    def require_clear_causes(self) -> None:
        """Refuse codes 1/2 without `censored=`, which could be two causes or R's censored and event."""
        if self.coding.assumes_one_event:
            raise InputError(
                "The status codes 1 and 2 may be two causes, or censored and event. Say which: "
                "Surv(time, status, censored=1), or censored=None (NULL in a formula) for two causes."
            )

    def cause_number(self, cause: Any) -> int:
        """The code in `status` of a cause, given by its label. None will do when there is only one."""
        self.require_clear_causes()
        return cause_number(self.causes, cause)

    def only(self, number: int) -> "Surv":
        """The outcome of one cause, by its code in `status`, with the others as censoring."""
        single = self[:]
        single.status, single.coding = (self.status == number).astype(np.int32), StatusCoding(False, (True,))
        return single

    def require_one_event_type(self) -> None:
        """Refuse competing causes, for a model of a single event."""
        if len(self.causes) > 1:
            example = self.causes[1]
            shown = f'"{example}"' if isinstance(example, str) else label(example)
            raise InputError(
                f"The status has several causes ({listing(self.causes)}), and this model takes one kind of "
                f"event. Choose one, as in Surv(time, status == {shown})."
            )


def cause_number(causes: tuple[Any, ...], cause: Any) -> int:
    """A cause's place among the causes, from 1."""
    if cause is None and len(causes) == 1:
        return 1
    for number, known in enumerate(causes, 1):
        if np.ndim(cause) == 0 and (known == cause or label(known) == label(cause)):
            return number
    raise InputError(f"cause must be one of the causes {listing(causes)}, not {cause!r}.")


def cause_numbers(causes: tuple[Any, ...], cause: Any) -> list[int]:
    """`cause_number` for one cause or a list of them."""
    numbers = [cause_number(causes, one) for one in (cause if np.ndim(cause) else [cause])]
    if not numbers or len(set(numbers)) < len(numbers):
        raise InputError(f"cause must list different causes among {listing(causes)}, not {cause!r}.")
    return numbers


def as_surv(y: Any, fitted: StatusCoding | None = None) -> Surv:
    """A `Surv`, or a structured array in scikit-survival's layout: the status, then the time.

    An array does not say what its status means, so it is read as a model's own was, if that is `fitted`.
    """
    if isinstance(y, Surv):
        return y
    names: tuple[str, ...] = (y.dtype.names or ()) if isinstance(y, np.ndarray) else ()
    if len(names) == 2 or names == ("status", "time", "entry"):
        status, time = names[:2]
        if y.dtype[time].kind == "b" or (y.dtype[status].kind == "f" and y.dtype[time].kind != "f"):
            status, time = time, status
        coding = (
            (y.dtype.metadata or {}).get("coding") or (y.dtype[status].kind != "b" and fitted) or Infer.INFER
        )
        return Surv(y[time], y[status], entry=y["entry"] if len(names) == 3 else None, censored=coding)
    raise InputError(
        f"y must be pysurvtree.Surv(time, status) or a structured array, not {type(y).__name__}."
    )


def _read_times(column: pd.Series, name: str) -> Floats:
    times = as_numbers(column, name)
    refuse_rows(column, np.isnan(times), f"{name} is missing")
    refuse_rows(column, times < 0, f"{name} is negative")
    refuse_rows(column, np.isinf(times), f"{name} is infinite")
    return times


def _merge_near_ties(times: Floats) -> Floats:
    distinct, inverse = np.unique(times, return_inverse=True)
    starts_anew = np.append(True, np.diff(distinct) > _ROUNDING * max(1.0, distinct.mean()))
    return np.asarray(distinct[starts_anew][np.cumsum(starts_anew) - 1][inverse])

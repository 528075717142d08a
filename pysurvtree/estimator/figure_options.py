"""The options that all figures of curves take."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from pysurvtree.data import settings
from pysurvtree.data.times import read_time, read_times
from pysurvtree.errors import InputError, suggestion

_MOST_TICKS = 20


@dataclass(frozen=True)
class FigureOptions:
    """None leaves the choice to the figure. `docs/figures.md` describes each."""

    bands: bool | None = None
    at_risk: bool | None = None
    censoring_marks: bool = False
    p_value: bool | None = None
    as_risk: bool | None = None
    max_time: float | None = None
    ticks: tuple[float, ...] | None = None
    ylim: tuple[float, float] | None = None
    time_unit: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    counting: str | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise InputError(f"A figure has no option {name!r}. {suggestion(name, known)}")
            is_flag, is_text = name in known[:5], name in known[-4:]
            if (is_flag and value not in (None, True, False)) or (
                is_text and not isinstance(value, str | None)
            ):
                raise InputError(f"{name} must be {'True or False' if is_flag else 'text'}, not {value!r}.")
        options = cls(**given)
        if options.time_unit and options.xlabel:
            raise InputError(
                "xlabel replaces the whole label, so put the unit in it and leave out time_unit."
            )
        if options.max_time is not None:
            options = replace(options, max_time=read_time("max_time", options.max_time))
            if not options.max_time:
                raise InputError("max_time must be above 0.")
        if options.ticks is not None:
            options = replace(options, ticks=tuple(np.unique(read_times(options.ticks)).tolist()))
            if not 1 <= len(options.ticks or ()) <= _MOST_TICKS:
                raise InputError(f"There may be 1 to {_MOST_TICKS} ticks.")
        if options.ylim is not None:
            limits = [settings.number("Each end of ylim", end) for end in np.ravel(options.ylim).tolist()]
            if len(limits) != 2 or limits[0] >= limits[1]:
                raise InputError(
                    f"ylim must be a lower and a higher value, as in (0, 0.2), not {options.ylim!r}."
                )
        return options

    @property
    def time_label(self) -> str:
        return (
            self.xlabel
            if self.xlabel is not None
            else f"Time ({self.time_unit})"
            if self.time_unit
            else "Time"
        )

"""Recognising columns of dates. An order of day and month that the file does not show is never guessed."""

from datetime import datetime

import numpy as np
import pandas as pd

ISO = "ISO8601"
_CLEAR = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d%b%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_BY_DAY_FIRST = {True: ("%d/%m/%Y", "%d-%m-%Y"), False: ("%m/%d/%Y", "%m-%d-%Y")}
_CLOCKS = ("", " %H:%M", " %H:%M:%S")
_ISO_PATTERN = r"\d{4}-\d\d?-\d\d?(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"


def as_dates(cells: pd.Series, form: str) -> pd.Series:
    """A cell that is no date in this form is missing."""
    near = pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    dates = near.to_numpy().astype("datetime64[us]")
    # pandas 2 parses only the years 1677 to 2262, and registries write 9999-12-31 for "not yet".
    is_left = np.isnat(dates) & cells.notna().to_numpy()
    far = {cell: _one_date(cell, form) for cell in cells[is_left].unique()}
    dates[is_left] = np.array([far[cell] for cell in cells[is_left]], "datetime64[us]")
    return pd.Series(dates, cells.index)


def _one_date(cell: str, form: str) -> datetime | None:
    try:
        return (
            datetime.fromisoformat(cell.removesuffix("Z")) if form == ISO else datetime.strptime(cell, form)
        )
    except ValueError:
        return None


def _format_of(cells: pd.Series, dates: tuple[str, ...]) -> str | None:
    for form in (date + clock for date in dates for clock in _CLOCKS):
        try:
            datetime.strptime(cells.iloc[0], form)
        except ValueError:
            continue
        if as_dates(cells, form).notna().all():
            return form
    return None


def date_formats(columns: dict[int, pd.Series], day_first: bool | None) -> dict[int, str]:
    """The format of each column whose distinct texts are all dates, by its place."""
    formats: dict[int, str] = {}
    by_order: dict[bool, dict[int, str]] = {True: {}, False: {}}
    for place, cells in columns.items():
        if cells.empty or not cells[:1].str.contains(r"\d{4}").all():
            continue
        if cells.str.fullmatch(_ISO_PATTERN).all() and as_dates(cells, ISO).notna().all():
            formats[place] = ISO
            continue
        if form := _format_of(cells, (*_CLEAR, "%m.%d.%Y" if day_first is False else "%d.%m.%Y")):
            formats[place] = form
        for order, found in by_order.items():
            if form := _format_of(cells, _BY_DAY_FIRST[order]):
                found[place] = form
    # One file has one order, so a day above 12 in any column settles it for all.
    fitting = [order for order, found in by_order.items() if found.keys() >= by_order[not order].keys()]
    if day_first is None and len(fitting) == 1:
        day_first = fitting[0]
    return formats if day_first is None else formats | by_order[day_first]

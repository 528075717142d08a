"""Recognising columns of dates. An order of day and month that the file does not show is never guessed."""

from datetime import datetime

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
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def _format_of(cells: pd.Series, dates: tuple[str, ...]) -> str | None:
    for form in (date + clock for date in dates for clock in _CLOCKS):
        try:
            datetime.strptime(cells.iloc[0], form)
        except ValueError:
            continue
        if as_dates(cells, form).notna().all():
            return form
    return None


def date_formats(columns: dict[str, pd.Series], day_first: bool | None) -> dict[str, str]:
    """The format of each column of text that is all dates."""
    formats: dict[str, str] = {}
    by_order: dict[bool, dict[str, str]] = {True: {}, False: {}}
    for name, column in columns.items():
        cells = column.dropna().drop_duplicates()
        if cells.empty or not cells[:1].str.contains(r"\d{4}").all():
            continue
        if cells.str.fullmatch(_ISO_PATTERN).all() and as_dates(cells, ISO).notna().all():
            formats[name] = ISO
        elif form := _format_of(cells, (*_CLEAR, "%m.%d.%Y" if day_first is False else "%d.%m.%Y")):
            formats[name] = form
        for order, found in by_order.items():
            if form := _format_of(cells, _BY_DAY_FIRST[order]):
                found[name] = form
    # One file has one order, so a day above 12 in any column settles it for all.
    fitting = [order for order, found in by_order.items() if found.keys() >= by_order[not order].keys()]
    if day_first is None and len(fitting) == 1:
        day_first = fitting[0]
    return formats if day_first is None else formats | by_order[day_first]

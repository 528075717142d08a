"""The files of SPSS, Stata and SAS."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import pandas as pd

from pysurvtree.data.columns import label, with_timestamps
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.unreadable import unreadable
from pysurvtree.errors import MissingSoftwareError


def optional_library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise MissingSoftwareError(
            f"This kind of file needs a library. Run 'pip install {name.partition('.')[0]}'."
        ) from None


def read_statistical(path: Path, options: ReadingOptions) -> pd.DataFrame:
    options.allow_only("encoding")
    library, kind = optional_library("pyreadstat"), path.suffix.lower()[1:]
    read = getattr(library, f"read_{ {'zsav': 'sav', 'xpt': 'xport'}.get(kind, kind) }")
    encoding = {"encoding": options.encoding} if options.encoding else {}
    table, about = _despite_impossible_dates(partial(read, path, **encoding))
    labels = about.variable_value_labels
    # SAS keeps value labels in a catalogue of formats.
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] * (kind == "sas7bdat")
    if catalogue := next(filter(Path.is_file, catalogues), None):
        formats = library.read_sas7bcat(catalogue, **encoding)[1].value_labels
        labels = {name: formats[used] for name, used in about.variable_to_label.items() if used in formats}
    for name, own in labels.items():
        table[name] = with_value_labels(table[name], own, about.variable_measure.get(name) == "ordinal")
    return pd.DataFrame({name: with_timestamps(column) for name, column in table.items()})


def _despite_impossible_dates(read: Callable[..., Any]) -> tuple[pd.DataFrame, Any]:
    """The library gives up on a whole file for one date beyond the year 9999, and does not say where it is."""
    with suppress(OverflowError):
        return cast(tuple[pd.DataFrame, Any], read())
    table, about = read(disable_datetime_conversion=True)
    for name in table.select_dtypes("number"):
        try:
            table[name] = read(usecols=[name])[0][name]
        except OverflowError:
            table[name] = unreadable(
                "holds a date outside the years 1 to 9999. Correct or empty it.", len(table)
            )
    return table, about


def with_value_labels(column: pd.Series, labels: dict[Any, str], ordered: bool = False) -> pd.Series:
    """A factor in the order of the codes, if most values have labels. The others stand for themselves."""
    values = column.mask(column.isin([""])).dropna().unique().tolist()
    labelled = [value for value in values if value in labels]
    plain = [value for value in values if value not in labels]
    if not labelled:
        return column
    if len(plain) >= len(labelled) and len(plain) > 1 and not isinstance(plain[0], str):
        # Labels within a scale only describe it. One that stands apart, such as 99 for unknown, is no number.
        apart = {
            code: labels[code]
            for code in labelled
            if not max(min(plain) - 1, min(*plain, 0)) <= code <= max(plain) + 1
        }
        return column.astype(object).map(lambda value: apart.get(value, value)) if apart else column
    # Labels of missing values, such as Stata's .a, are of another type than the codes.
    alike = [code for code in labels if isinstance(code, str) == isinstance(values[0], str) and code == code]
    codes = sorted({*values, *alike})
    names = pd.Series([str(labels.get(code, label(code))).strip() for code in codes], codes)
    # Two codes with one label stay apart.
    names = names.mask(names.duplicated(keep=False), names + [f" ({label(code)})" for code in codes])
    return column.map(names).astype(pd.CategoricalDtype(names.tolist(), ordered))

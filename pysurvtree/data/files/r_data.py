"""R's data files."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.files.statistical import with_value_labels
from pysurvtree.errors import InputError, listing


def _dates(days: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(_numbers(days), unit="D")


def _moments(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(_numbers(seconds), unit="s")


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    """What haven makes of a column from SPSS, Stata or SAS."""
    labels = attributes["labels"].to_series() if "labels" in attributes else {}
    return with_value_labels(pd.Series(values), {code: name for name, code in labels.items()}).array


def _outcome(matrix: Any, attributes: Mapping[str, Any]) -> NoReturn:
    raise InputError("A column is a Surv object. Save its time and status as columns of their own.")


def _numbers(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)


def read_r_objects(source: Any, is_rds: bool) -> Any:
    """What an R file holds, from its path or as a binary file."""
    import rdata

    parsed = rdata.parser.parse_file(source, extension=".rds" if is_rds else ".rda")
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": _dates,
        "POSIXct": _moments,
        "haven_labelled": _labelled,
        "Surv": _outcome,
    }
    with warnings.catch_warnings():
        # A tibble's extra classes have no constructor, and need none.
        warnings.filterwarnings("ignore", "Missing constructor")
        return rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")


def read_r_table(path: Path, options: ReadingOptions) -> pd.DataFrame:
    options.allow_only()
    content = read_r_objects(path, path.suffix.lower() == ".rds")
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if len(frames) != 1:
        raise InputError(
            f"It must hold one data frame, but holds {listing(frames) or 'none'}. Use saveRDS on one."
        )
    return next(iter(frames.values()))

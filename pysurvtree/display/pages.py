"""Reports as self-contained HTML pages, and as JSON. All text that enters a page is escaped."""

import json
from datetime import UTC, datetime
from os import PathLike
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.files.replacing import refuse_replacing_data
from pysurvtree.data.writing import write_atomically

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pysurvtree.display"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_plain(value: Any) -> Any:
    """For JSON. A number that is missing or infinite is None."""
    if isinstance(value, pd.DataFrame):
        return as_plain((value.reset_index() if any(value.index.names) else value).to_dict("records"))
    if isinstance(value, dict):
        return {label(name): as_plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value is pd.NA or (isinstance(value, float) and not np.isfinite(value)) else value


def write_page(path: str | PathLike[str], template: str, values: dict[str, Any]) -> None:
    refuse_replacing_data(path)
    write_atomically(
        path, _TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace")
    )


def write_json(path: str | PathLike[str], values: dict[str, Any]) -> None:
    refuse_replacing_data(path)
    write_atomically(path, json.dumps(values, indent=1, allow_nan=False).encode())


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")

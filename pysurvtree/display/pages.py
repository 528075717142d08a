"""Reports as self-contained HTML pages, and as JSON. All text that enters a page is escaped."""

import json
from datetime import UTC, datetime
from os import PathLike
from typing import Any

import jinja2

from pysurvtree.data.writing import write_atomically

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pysurvtree.display"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: str | PathLike[str], template: str, values: dict[str, Any]) -> None:
    write_atomically(
        path, _TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace")
    )


def write_json(path: str | PathLike[str], values: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(values, indent=1, allow_nan=False).encode())


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")

"""Parquet files, column by column, so that one which cannot be read does not stop the others."""

from base64 import b64decode
from pathlib import Path
from typing import Any

import pandas as pd

from pysurvtree.data.columns import is_category
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.files.statistical import optional_library
from pysurvtree.data.unreadable import table_of, unreadable


def read_parquet(path: Path, options: ReadingOptions) -> pd.DataFrame:
    options.allow_only()
    arrow, parquet = optional_library("pyarrow"), optional_library("pyarrow.parquet")
    # Spark's timestamps would wrap around in nanoseconds.
    with parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        table, stored = file.read(), (file.metadata.metadata or {}).get(b"ARROW:schema")
    # Only the writer's own schema says that a column of numbers held categories.
    schema = arrow.ipc.read_schema(arrow.py_buffer(b64decode(stored))) if stored else table.schema
    about = schema.pandas_metadata or {}
    described = {column["field_name"]: column for column in about.get("columns", ())}
    names, columns = [], []
    for index in about.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:  # stored only as its range
            names.append(str(index["name"]))
            columns.append(pd.Series(range(index["start"], index["stop"], index["step"])))
    for field, values in zip(schema, table.columns, strict=True):
        description = described.get(field.name, {"name": field.name})
        if description["name"] is not None:  # else pandas' row labels
            names.append(field.name)
            columns.append(_column(values, field.type, description.get("numpy_type", ""), arrow.types))
    return table_of(names, columns, table.num_rows)


def _column(values: Any, written: Any, pandas_type: str, kinds: Any) -> pd.Series:
    if pandas_type.startswith("period"):
        return unreadable("holds periods. Convert it to dates or numbers.", len(values))
    if kinds.is_nested(getattr(values.type, "storage_type", values.type)):
        return unreadable("holds lists or records. Make plain columns of it, or leave it out.", len(values))
    # As floats, long ids would lose their last digits.
    exact = pd.Int64Dtype() if kinds.is_int64(values.type) and values.null_count else None
    try:
        column: pd.Series = values.to_pandas(date_as_object=False, types_mapper=lambda kind: exact)
    except (ValueError, LookupError, NotImplementedError) as error:
        return unreadable(f"has values of the type {values.type} that cannot be read: {error}.", len(values))
    if kinds.is_dictionary(written) and not is_category(column):
        return column.astype(pd.CategoricalDtype(ordered=written.ordered))
    return column

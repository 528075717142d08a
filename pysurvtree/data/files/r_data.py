"""R's data frames, and the files that hold them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.files import r_format
from pysurvtree.data.files.options import ReadingOptions
from pysurvtree.data.files.r_format import Node, unserialise
from pysurvtree.data.files.r_vectors import NotReadable, Vectors, expanded
from pysurvtree.data.files.statistical import with_value_labels
from pysurvtree.data.unreadable import table_of, unreadable
from pysurvtree.errors import InputError, listing

# Classes whose stored values are what as.numeric or as.character gives. Any other might encode them, as bit does.
_PLAIN = {
    *("AsIs", "array", "character", "double", "integer", "logical", "matrix", "noquote", "numeric", "table", "ts"),
    *("difftime", "glue", "hms", "integer64", "ITime", "units"),
    *("haven_labelled", "haven_labelled_spss", "labelled", "labelled_spss", "vctrs_vctr"),
}  # fmt: skip
_FIXES = {
    "Surv": "is a Surv object. Save its time and status as columns of their own.",
    "POSIXlt": "is a POSIXlt, whose moments depend on R's time zones. Convert it with as.POSIXct.",
    "data.frame": "is itself a data frame. Make plain columns of it, or leave it out.",
}
_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6}


@dataclass(frozen=True)
class Frames(Vectors):
    """Reads the data frames of one file."""

    def is_frame(self, node: Node) -> bool:
        return "data.frame" in self.words(node, "class")

    def frame(self, node: Node) -> pd.DataFrame:
        node = expanded(node)
        rows = expanded(node.attributes["row.names"])
        # Rows without names are stored as NA and their number.
        is_count = rows.kind == r_format.INTEGER and list(rows.value[:1]) == [r_format.NA_INTEGER]
        n_rows = abs(int(rows.value[1])) if is_count else len(rows.value)
        columns = []
        for item in node.value:
            try:
                columns.append(self.column(item))
                if len(columns[-1]) != n_rows:
                    columns[-1] = unreadable(f"has {len(columns[-1])} values for {n_rows} rows.", n_rows)
            except NotReadable as problem:
                columns.append(unreadable(str(problem), n_rows))
        return table_of(self.words(node, "names") or [""] * len(columns), columns, n_rows)

    def column(self, node: Node) -> pd.Series:
        classes = self.words(node, "class")
        for name in _FIXES.keys() & classes:
            raise NotReadable(_FIXES[name])
        if any(size != 1 for size in self.shape(node)[1:]):
            raise NotReadable("is a matrix. Make plain columns of it, or leave it out.")
        values = self.values(node)
        if "factor" in classes:
            return self.factor(values, self.values(node.attributes["levels"]), "ordered" in classes)
        if values.dtype.kind != "O":
            for name in _MICROSECONDS.keys() & classes:
                return _moments(np.ma.filled(values.astype(float), np.nan), _MICROSECONDS[name])
        if "difftime" in classes and (unit := self.words(node, "units")) not in ([], ["days"]):
            # R's models would take its numbers as they are, whereas ours and their exports count durations in days.
            raise NotReadable(
                f"is a duration in {unit[0]}, not days. Convert it with as.numeric, in the units that you want."
            )
        if not _PLAIN.issuperset(classes):
            raise NotReadable(
                f"has the class {listing(classes)}, whose values only R can tell. "
                "Convert it with as.numeric or as.character."
            )
        return self.labelled(_series(values), node.attributes)

    def factor(self, codes: Any, levels: np.ndarray, ordered: bool) -> pd.Series:
        is_named = pd.notna(levels)
        places = np.ma.filled(codes, 0).astype(int)
        if len(set(levels)) < len(levels) or ((places < 0) | (places > len(levels))).any():
            raise NotReadable("is a factor whose levels are repeated or lacking. Make it again with factor.")
        if np.isin(places - 1, np.flatnonzero(~is_named)).any():
            # R takes such rows for missing in some functions and not in others.
            raise NotReadable("has NA as a level. Give that level a name, or make it missing with factor.")
        renumbered = np.append(-1, np.cumsum(is_named) - 1)[places]
        return pd.Series(pd.Categorical.from_codes(renumbered, pd.Index(levels[is_named]), ordered))

    def labelled(self, column: pd.Series, attributes: dict[str, Node]) -> pd.Series:
        """What haven makes of a column from SPSS, Stata or SAS."""

        def without_missing(values: pd.Series) -> pd.Series:
            if "na_values" in attributes:
                values = values.mask(values.isin(self.values(attributes["na_values"]).tolist()))
            if "na_range" in attributes:
                low, high = self.values(attributes["na_range"]).tolist()
                values = values.mask(values.between(low, high).fillna(False))
            return values

        column = without_missing(column)
        if "labels" not in attributes or not (names := self.words(attributes["labels"], "names")):
            return column
        codes = without_missing(_series(self.values(attributes["labels"])))
        labels = {code: name for code, name in zip(codes.tolist(), names, strict=True) if pd.notna(code)}
        return with_value_labels(column, labels)


def _series(values: Any) -> pd.Series:
    if not np.ma.is_masked(values):
        return pd.Series(np.asarray(values))
    nullable = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
    return pd.Series(nullable(values.data, values.mask))


def _moments(counts: np.ndarray, microseconds: float) -> pd.Series:
    """In microseconds, since nanoseconds reach only the year 2262."""
    if (np.abs(counts) >= 2**62 / microseconds).any():
        raise NotReadable("holds an infinite date. Replace it with NA or with a real date.")
    return pd.Series(np.round(counts * microseconds).astype("datetime64[us]"))


def read_r(content: bytes, encoding: str | None = None) -> tuple[Node, Frames]:
    """What R serialised, and the reader of its parts."""
    node, declared = unserialise(content)
    # In the C locale, R declares ASCII and passes other bytes on as they are.
    is_silent = declared in (None, "", "unknown", "ANSI_X3.4-1968", "US-ASCII", "ASCII")
    return node, Frames(encoding or ("utf-8" if is_silent else str(declared)))


def is_saved_data_frame(path: Path) -> bool:
    """Whether the file is what `saveRDS` makes of a data frame."""
    try:
        node, reader = read_r(path.read_bytes())
    except Exception:  # whatever is wrong with it, it is no data file that we could have read
        return False
    return reader.is_frame(node)


def read_r_table(path: Path, options: ReadingOptions) -> pd.DataFrame:
    options.allow_only("encoding")
    node, reader = read_r(path.read_bytes(), options.encoding)
    objects = list(node.pairs()) or [(path.stem, node)]
    if node.kind == r_format.LIST and "class" not in node.attributes:
        objects = list(zip(reader.words(node, "names"), node.value, strict=False))
    frames = [(name, item) for name, item in objects if reader.is_frame(item)]
    if len(frames) != 1:
        names = listing(name for name, _ in frames)
        raise InputError(f"It must hold one data frame, but holds {names or 'none'}. Use saveRDS on one.")
    return reader.frame(frames[0][1])

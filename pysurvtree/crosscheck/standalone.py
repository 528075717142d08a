"""An audit as one R file, which reads the data by itself."""

import codecs
from dataclasses import asdict, dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from pysurvtree import datasets
from pysurvtree.crosscheck.script import Script, r_source
from pysurvtree.data.files.cells import MISSING_MARKS
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.files.reading import R_ENDINGS, read_with_layout
from pysurvtree.errors import InputError
from pysurvtree.r.code import literal

_HEADER = """\
# An audit of a fit by pysurvtree {version}. It needs R and the packages below, and no Python:
#
#     Rscript audit.R [DATA]
#
# It prints the verdict, and its exit status is 0 only if every check passed. The functions come first.
# In the checks at the end, pysurvtree's figure stands before the R call that recomputes it.
"""
_ICONV_NAMES = {"utf-8-sig": "UTF-8", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "iso8859-1": "latin1"}


@dataclass(frozen=True)
class Standalone:
    script: Script
    reading_code: str

    def text(self, data: str | PathLike[str] | None, options: ReadingOptions) -> str:
        layout, source = None, "NA"
        if isinstance(data, str) and data in datasets.NAMES and not Path(data).is_file():
            source = f"survival::{data}"
        elif data is not None:
            layout, source = read_with_layout(data, options)[1], literal(Path(data).name)
            if layout is None and Path(data).suffix.lower() not in R_ENDINGS:
                raise InputError(f"Plain R cannot read {data}. For a script, save the data as CSV or .rds.")
        fields = asdict(layout or TextLayout())
        codec = codecs.lookup(fields["encoding"]).name
        fields |= {"encoding": _ICONV_NAMES.get(codec, codec.upper()), "missing": MISSING_MARKS}
        fields |= {
            "dated": list(fields["date_formats"]),
            "date_formats": list(fields["date_formats"].values()),
        }
        return "\n".join(
            [
                _HEADER.format(version=version("pysurvtree")),
                self.script.functions(),
                r_source("files"),
                f"layout <- {literal(fields)}",
                "arguments <- commandArgs(trailingOnly = TRUE)",
                f"table <- read_data(if (length(arguments)) arguments[1] else {source}, layout)",
                self.reading_code,
                *self.script.statements,
                "\nconclude()\n",
            ]
        )

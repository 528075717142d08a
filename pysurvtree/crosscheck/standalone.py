"""An audit as one R file, which reads the data by itself."""

import codecs
from dataclasses import asdict, dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Self

from pysurvtree import datasets
from pysurvtree.crosscheck.digest import Digest
from pysurvtree.crosscheck.inputs import Inputs
from pysurvtree.crosscheck.script import Script, r_source
from pysurvtree.data.files.cells import MISSING_MARKS
from pysurvtree.data.files.options import ReadingOptions, TextLayout
from pysurvtree.data.files.reading import BINARY_ENDINGS, R_ENDINGS, read_with_layout
from pysurvtree.errors import InputError
from pysurvtree.r.code import literal

_HEADER = """\
# An audit of a fit by pysurvtree {version}. It needs R and the packages below, and no Python:
#
#     Rscript audit.R [DATA]{test}
#
# It prints the verdict, and its exit status is 0 only if every check passed. The functions come first.
# In the checks at the end, pysurvtree's figure stands before the R call that recomputes it.
"""
_ICONV_NAMES = {"utf-8-sig": "UTF-8", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "iso8859-1": "latin1"}


def require_readable_in_r(file: str | PathLike[str]) -> None:
    if Path(file).suffix.lower() in BINARY_ENDINGS - set(R_ENDINGS):
        raise InputError(f"Plain R cannot read {file}. For a script, save the data as CSV or .rds.")


@dataclass(frozen=True)
class Reading:
    """How R makes the audited columns from a file."""

    columns_code: str
    digest: Digest

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        return cls(inputs.reading_code(), inputs.digest)

    def code(
        self, variable: str, argument: int, file: str | PathLike[str] | None, options: ReadingOptions
    ) -> str:
        """The script's argument of this number, if it is given, replaces the file."""
        layout, source = None, "NA"
        if isinstance(file, str) and file in datasets.NAMES and not Path(file).is_file():
            source = f"survival::{file}"
        elif file is not None:
            require_readable_in_r(file)
            layout, source = read_with_layout(file, options)[1], literal(Path(file).name)
        fields = asdict(layout or TextLayout())
        codec = codecs.lookup(fields["encoding"]).name
        fields |= {"encoding": _ICONV_NAMES.get(codec, codec.upper()), "missing": MISSING_MARKS}
        fields |= {
            "dated": list(fields["date_formats"]),
            "date_formats": list(fields["date_formats"].values()),
        }
        return "\n".join(
            [
                f"layout <- {literal(fields)}",
                f"table <- read_data(if (length(arguments) >= {argument}) arguments[{argument}] else {source}, layout)",
                f"{variable} <- or_failed({self.columns_code})",
                f"{variable} <- {self.digest.in_order(variable)}",
            ]
        )


@dataclass(frozen=True)
class Standalone:
    script: Script
    data: Reading
    test: Reading | None

    def text(
        self, data: str | PathLike[str] | None, test: str | PathLike[str] | None, options: ReadingOptions
    ) -> str:
        if test is not None and self.test is None:
            raise InputError("This audit has no test sample, so its script takes no test=.")
        return "\n".join(
            [
                _HEADER.format(version=version("pysurvtree"), test=" [TEST_SAMPLE]" * bool(self.test)),
                self.script.functions(),
                r_source("files"),
                "arguments <- commandArgs(trailingOnly = TRUE)",
                self.data.code("data", 1, data, options),
                *([self.test.code("test_data", 2, test, options)] if self.test else []),
                *self.script.statements,
                "\nconclude()\n",
            ]
        )

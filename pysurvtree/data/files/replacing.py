"""A slip in the name of an output must not cost a study its data."""

from os import PathLike
from pathlib import Path

from pysurvtree.data.files.r_data import is_saved_data_frame
from pysurvtree.data.files.reading import BINARY_ENDINGS
from pysurvtree.errors import InputError


def refuse_replacing_data(path: str | PathLike[str]) -> None:
    """For an output that is no table. Models are exported to .rds too, so there the content decides."""
    path = Path(path)
    if not path.is_file():
        return
    ending = path.suffix.lower()
    if is_saved_data_frame(path) if ending == ".rds" else ending in {*BINARY_ENDINGS, ".csv", ".tsv"}:
        raise InputError(
            f"{path} is a data file, so it is not replaced. Choose another name, or delete it first."
        )

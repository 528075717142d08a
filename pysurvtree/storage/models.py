"""Saving and loading estimators. Loading runs no code from the file."""

from importlib.metadata import version
from os import PathLike
from typing import Any, BinaryIO

import pysurvtree as pst
from pysurvtree.data.observations import Counts
from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError
from pysurvtree.storage import archive, parts
from pysurvtree.storage.forests import restore_forest, save_forest
from pysurvtree.storage.migration import from_format_1
from pysurvtree.storage.regression import RESULTS, restore_regression, save_regression
from pysurvtree.storage.trees import restore_tree, save_tree

FORMAT = 2
_TREES = ("ClusteredSurvivalTree", "CompetingRisksTree")
_KINDS = (*_TREES, "CompetingRisksForest", *RESULTS)


def to_bytes(model: Any, with_rows: bool) -> bytes:
    model._require_fitted()
    kind = next(name for name in _KINDS if isinstance(model, getattr(pst, name)))
    if kind in RESULTS:
        fit = save_regression(model, kind, with_rows)
    else:
        fit = save_tree(model, with_rows) if kind in _TREES else save_forest(model, with_rows)
    return archive.pack(
        {
            "format": FORMAT,
            "written_by": f"pysurvtree {version('pysurvtree')}",
            "estimator": kind,
            "settings": {name: parts.save_setting(value) for name, value in model.get_params().items()},
            "schema": parts.save_schema(model.schema_),
            "counts": vars(model.counts_),
            "fit": fit,
        }
    )


def save(model: Any, path: str | PathLike[str], with_rows: bool) -> None:
    write_atomically(path, to_bytes(model, with_rows))


def load(path: str | PathLike[str] | BinaryIO) -> Any:
    """The estimator that its `save` method wrote."""
    try:
        document = archive.unpack(path)
        if document["format"] > FORMAT:
            raise InputError(
                f"It has format {document['format']}, and this version reads up to {FORMAT}. Upgrade pysurvtree."
            )
        return _restore(from_format_1(document) if document["format"] == 1 else document)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path} cannot be loaded. {error}") from None
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is not a saved pysurvtree model ({type(error).__name__}: {error})."
        ) from None


def _restore(document: parts.Saved) -> Any:
    kind, fit = _KINDS[_KINDS.index(document["estimator"])], document["fit"]
    model = getattr(pst, kind)(
        **{name: parts.read_setting(value) for name, value in document["settings"].items()}
    )
    schema = parts.read_schema(document["schema"])
    model.counts_ = Counts(**document["counts"])
    if kind in RESULTS:
        restore_regression(model, kind, fit, schema)
    elif kind in _TREES:
        restore_tree(model, fit, schema)
    else:
        restore_forest(model, fit, schema)
    model._keep_schema(schema)
    # What cannot be printed is damaged, and should not fail later with an obscure error.
    if model.__dict__.get("fitted_") is None or kind in _TREES:
        str(model)
    return model

"""Saving and loading estimators. Loading runs no code from the file."""

import warnings
from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from typing import Any, BinaryIO, NamedTuple

import pysurvtree as pst
from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.data.files.replacing import refuse_replacing_data
from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator import door
from pysurvtree.estimator.base import holding, settings_of
from pysurvtree.estimator.door import Adapters, adapter_for
from pysurvtree.estimator.model import FittedModel
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.storage import archive, parts
from pysurvtree.storage.additive import read_additive, read_blend, save_additive, save_blend
from pysurvtree.storage.fields import Saved
from pysurvtree.storage.forests import read_forest, save_forest
from pysurvtree.storage.groups import read_groups, save_groups
from pysurvtree.storage.migration import from_format_1
from pysurvtree.storage.patient_data import refuse_forest_without_rows
from pysurvtree.storage.regression import (
    read_cause_specific,
    read_regression,
    save_cause_specific,
    save_regression,
)
from pysurvtree.storage.trees import read_tree, save_tree
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.clustered import FittedClusteredTree
from pysurvtree.tree.competing import FittedCompetingTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

FORMAT = 2


class Kind(NamedTuple):
    # Takes the model, the rows that were kept, and whether to save those.
    save: Callable[[Any, Any, bool], Saved]
    read: Callable[[Any, Saved, dict[str, Any]], tuple[Any, Any]]  # gives the model and any rows


def _save_groups(model: FittedGroups, rows: Any, with_rows: bool) -> Saved:
    return save_groups(model, rows, with_rows, lambda tree: _document(tree, None, False))


def _read_groups(kind: Any, saved: Saved, shared: dict[str, Any]) -> tuple[Any, Any]:
    return read_groups(saved, shared, _restore(saved["tree"]).model_)


def _save_blend(model: FittedBlend, rows: Any, with_rows: bool) -> Saved:
    return save_blend(model, rows, _document)


def _read_blend(kind: Any, saved: Saved, shared: dict[str, Any]) -> tuple[Any, Any]:
    return read_blend(saved, shared, _restore(saved["forest"]), _restore(saved["additive"]))


KINDS: dict[type[FittedModel], Kind] = {
    FittedClusteredTree: Kind(save_tree, read_tree),
    FittedCompetingTree: Kind(save_tree, read_tree),
    FittedTreatmentTree: Kind(save_tree, read_tree),
    FittedGroups: Kind(_save_groups, _read_groups),
    FittedForest: Kind(save_forest, read_forest),
    FittedAdditive: Kind(save_additive, read_additive),
    FittedBlend: Kind(_save_blend, _read_blend),
    FittedCox: Kind(save_regression, read_regression),
    FittedGammaFrailty: Kind(save_regression, read_regression),
    FittedExponentialFrailty: Kind(save_regression, read_regression),
    FittedFineGray: Kind(save_regression, read_regression),
    FittedCauseSpecificCox: Kind(save_cause_specific, read_cause_specific),
}


def to_bytes(model: FittedModel, rows: Any, with_rows: bool) -> bytes:
    heading = {"format": FORMAT, "written_by": f"pysurvtree {version('pysurvtree')}"}
    return archive.pack(heading | _document(model, rows, with_rows))


def _document(model: FittedModel, rows: Any, with_rows: bool) -> Saved:
    kind = adapter_for(model, KINDS, "saved file")
    return {
        "estimator": model.name,
        "settings": {name: parts.save_setting(value) for name, value in model.settings.items()},
        "schema": parts.save_schema(model.schema),
        "counts": parts.COUNTS.write(model.counts),
        "fit": kind.save(model, rows, with_rows),
    }


def save(model: FittedModel, rows: Any, with_rows: bool, path: str | PathLike[str]) -> None:
    refuse_forest_without_rows(type(model), with_rows)
    # A forest from an older file may have no rows to add, and must not be trapped in that file.
    rows_are_lost = isinstance(model, FittedForest) and rows is None
    if rows_are_lost:
        warnings.warn(
            "This forest was loaded from a file without its rows, so the new file lacks them too. "
            "It is patient data all the same.",
            PysurvtreeWarning,
            stacklevel=4,
        )
    refuse_replacing_data(path)
    write_atomically(path, to_bytes(model, rows, with_rows and not rows_are_lost), private=with_rows)


ADAPTERS: Adapters = dict.fromkeys(KINDS, save)


def load(path: str | PathLike[str] | BinaryIO) -> Any:
    """Read an estimator from the file that its `save` method wrote.

    The estimator predicts exactly as it did before it was saved. Loading runs no code from the file. For that
    reason functions, such as those in `time_varying` and `time_weights`, are not saved, and must be set again
    before a refit.

    A file that cannot be read, is damaged or has a newer format raises `InputError`.

    Parameters
    ----------
    path : str or os.PathLike or binary file
        The file, by its name or already open for reading.

    Returns
    -------
    estimator
        The fitted estimator, with its settings. Unless it was saved with `rows=True`,
        it lacks the rows of its fit, and the methods that need those take them as `data=`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes).save("cox.pst")
    >>> pst.load("cox.pst").coef_.round(3)
    array([-0.777])
    """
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


def _restore(document: Saved) -> Any:
    by_name = {model_type.name: model_type for model_type in KINDS}
    if document["estimator"] not in by_name:
        raise InputError(
            f"It holds a {document['estimator']}, and this version reads {listing(by_name)}. Upgrade pysurvtree."
        )
    model_type = by_name[document["estimator"]]
    estimator = getattr(pst, model_type.name)(
        **{name: parts.read_setting(value) for name, value in document["settings"].items()}
    )
    shared = {
        "settings": settings_of(estimator),
        "schema": parts.read_schema(document["schema"]),
        "counts": parts.COUNTS.read(document["counts"], {}),
    }
    model, rows = KINDS[model_type].read(model_type, document["fit"], shared)
    # What cannot be printed is damaged, and should not fail later with an obscure error.
    door.text(model, None)
    return holding(estimator, model, rows)

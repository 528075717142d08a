"""Predicted incidence that remembers which cause is which."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats


class IncidenceArray(np.ndarray):
    """Predicted cumulative incidence, as a NumPy array of rows × causes × times that knows its causes.

    The `predict_cif` of trees and forests and `cause_specific_incidence` return it, and the metrics find a
    cause in it by its label. A copy, or a choice of rows or times that keeps all three axes, keeps the labels.
    Any other result has none.

    Attributes
    ----------
    causes : tuple or None
        The causes' labels, in the order of the second axis.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> models = [pst.CoxModel(cause=j).fit_formula("Surv(time, status) ~ age", pbc) for j in (2, 1)]
    >>> cif = pst.cause_specific_incidence(models, pbc, [1000, 2000, 3000])
    >>> cif.shape, cif[:10].causes
    ((418, 2, 3), (2, 1))
    """

    causes: tuple[Any, ...] | None = None

    def __getitem__(self, key: Any) -> Any:
        found, parts = np.asarray(self)[key], key if isinstance(key, tuple) else (key,)
        keeps_causes = len(parts) == 1 or (isinstance(parts[1], slice) and parts[1] == slice(None))
        moves_axes = any(part is None or part is Ellipsis for part in parts)
        if self.causes and found.ndim == 3 and keeps_causes and not moves_axes:
            return labelled(found, self.causes)
        return found

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def copy(self, order: Any = "C") -> Any:
        return labelled(np.array(self, order=order), self.causes)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return labelled, (np.asarray(self), self.causes)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def labelled(incidence: Floats, causes: Iterable[Any] | None) -> Floats:
    array = incidence.view(IncidenceArray)
    array.causes = None if causes is None else tuple(causes)
    return array

"""A result for R that goes with an estimator, which R keeps in its saved form."""

from typing import Any, NamedTuple

from pysurvtree.storage.models import to_bytes


class WithModel(NamedTuple):
    value: Any
    estimator: Any

    def saved(self) -> bytes:
        return to_bytes(self.estimator.model_, self.estimator.rows_, self.estimator.rows_ is not None)

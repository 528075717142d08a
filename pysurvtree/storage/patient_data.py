"""Which models give back their rows, and so are written only when the user asks for the rows."""

from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.errors import InputError
from pysurvtree.forest.fitted import FittedForest


def refuse_forest_without_rows(model_type: type, with_rows: bool) -> None:
    """Takes the type of the fitted model, so that a command can refuse before it fits."""
    if issubclass(model_type, FittedForest | FittedBlend) and not with_rows:
        raise InputError(
            f"A {'forest' if model_type is FittedForest else 'blend, like its forest,'} is patient data, because "
            "its small leaves give back the rows that it was grown on. "
            "To write it all the same, pass rows=True, or --with-rows to a command."
        )

"""The one function that the R package calls."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from pysurvtree.errors import InputError
from pysurvtree.r.named.conventions import Result
from pysurvtree.r.values import serialise
from pysurvtree.r_package import originals
from pysurvtree.r_package.answers import WithModel
from pysurvtree.r_package.arguments import from_r, with_underscores
from pysurvtree.r_package.spelling import as_in_r


def _run(function: str, given: dict[str, Any]) -> Any:
    arguments = with_underscores(given)
    if function not in originals.FUNCTIONS:
        # These take seconds to import, which a migrated script need not wait for.
        from pysurvtree.r_package import native

        return native.FUNCTIONS[function](**arguments)
    if "forest" in arguments.get("object", ()):
        arguments["object"] = Result(arguments["object"], model=arguments["object"]["forest"].pop("model"))
    return originals.FUNCTIONS[function](**arguments)


def _columns(given: dict[str, Any]) -> Iterator[str]:
    for value in given.values():
        yield from value.columns if isinstance(value, pd.DataFrame) else ()


def call(function: str, serialised: bytearray) -> dict[str, Any]:
    """The answer has the function's `value`, any saved `model` and its `warnings`, or else an `error`."""
    given: dict[str, Any] = {}

    def spelt(message: object) -> str:
        spellings = originals.spellings(function) if function in originals.FUNCTIONS else {}
        return as_in_r(
            str(message), spellings | {name.replace(".", "_"): name for name in given}, set(_columns(given))
        )

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            given = from_r(bytes(serialised))
            result = _run(function, given)
            has_model = isinstance(result, WithModel)
            answer = {
                "value": bytearray(serialise(result.value if has_model else result)),
                "model": bytearray(result.saved()) if has_model else None,
            }
        except InputError as error:
            return {"error": spelt(error)}
    return answer | {"warnings": list(dict.fromkeys(spelt(warning.message) for warning in caught))}

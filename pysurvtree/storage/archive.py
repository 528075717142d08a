"""The container of a saved model: a zip file with one JSON document and its arrays' bytes."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from pysurvtree.errors import InputError
from pysurvtree.memory import require_room

LARGEST_DOCUMENT, LARGEST_ARRAYS = 2**27, 2**35  # bytes, unpacked
_DOCUMENT, _ARRAYS = "model.json", "arrays.bin"
_TYPES = ("<f8", "<i8", "<i4", "<u4", "|u1", "|b1")


def pack(document: Mapping[str, Any]) -> bytes:
    """`document` holds mappings with text keys, sequences, arrays, numbers, text and None."""
    arrays: list[np.ndarray] = []
    size = 0

    def plain(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.ndarray):
            arrays.append(np.ascontiguousarray(value, value.dtype.newbyteorder("<")))
            size += value.nbytes
            return {"$array": arrays[-1].dtype.str, "shape": value.shape, "offset": size - value.nbytes}
        if isinstance(value, Mapping):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        return {"$float": repr(value)} if isinstance(value, float) and not math.isfinite(value) else value

    text = json.dumps(plain(document), allow_nan=False)
    _refuse_oversize(len(text), size)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        # Doubles hardly compress, and a forest has millions.
        with archive.open(_ARRAYS, "w", force_zip64=True) as member:
            for array in arrays:
                member.write(array.tobytes())
    return content.getvalue()


def unpack(file: Any) -> dict[str, Any]:
    """The document in a path or binary file. A damaged one raises errors of many kinds."""
    with zipfile.ZipFile(file) as archive:
        sizes = [archive.getinfo(name).file_size for name in (_DOCUMENT, _ARRAYS)]
        _refuse_oversize(*sizes)
        require_room((3 * sizes[0] + sizes[1] // 4,), "Load the model on a larger machine.")
        with archive.open(_DOCUMENT) as document, archive.open(_ARRAYS) as arrays:
            text, content = document.read(sizes[0] + 1), arrays.read(sizes[1] + 1)
    unclaimed = len(content)

    def restored(value: dict[str, Any]) -> Any:
        nonlocal unclaimed
        if "$array" not in value:
            return float(value["$float"]) if "$float" in value else value
        kind = np.dtype(_TYPES[_TYPES.index(value["$array"])])
        array = np.frombuffer(content, kind, math.prod(value["shape"]), value["offset"]).reshape(
            value["shape"]
        )
        unclaimed -= array.nbytes
        if unclaimed < 0:
            raise ValueError("its arrays overlap")
        return array.view(np.uint8) != 0 if kind.kind == "b" else array.astype(kind.newbyteorder("="))

    return dict(json.loads(text, object_hook=restored))


def _refuse_oversize(document: int, arrays: int) -> None:
    if document > LARGEST_DOCUMENT or arrays > LARGEST_ARRAYS:
        raise InputError(
            f"A saved model may hold {LARGEST_DOCUMENT // 2**20} MiB of description and "
            f"{LARGEST_ARRAYS // 2**30} GiB of arrays, unpacked. This one is larger."
        )

"""Writing a file so that a failure leaves the old one whole."""

import secrets
from os import PathLike
from pathlib import Path

from pysurvtree.errors import InputError


def write_atomically(path: str | PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        try:
            draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None

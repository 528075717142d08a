"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
from os import PathLike
from pathlib import Path

from pysurvtree.errors import InputError


def write_atomically(path: str | PathLike[str], content: bytes, *, private: bool = False) -> None:
    """A `private` file, which is one that holds rows, is readable by its owner alone from its creation on."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # Replacing a device or a pipe, such as /dev/stdout, would destroy it.
            Path(path).write_bytes(content)
            return
        target = Path(path).resolve()
        mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
        draft = target.parent / f".{secrets.token_hex(8)}.part"
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def are_one_file(one: str | PathLike[str], other: str | PathLike[str]) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)

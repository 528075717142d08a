"""Compiled kernels on disk. Whatever happens to the files costs only a compilation."""

import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class _CheckedFiles:
    """One file for each signature, in place of numba's index and numbered files.

    numba would run damaged machine code. And it writes its index before the code, so after a failed write
    the index can point to the code of another signature.
    """

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self.stem, self.source_stamp = stem, source_stamp

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((self.source_stamp, key)).encode()).hexdigest()
        return Path(f"{self.stem}.{digest[:16]}.kernel")

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, entry = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if hashlib.sha256(entry).digest() != checksum:
            return None
        saved_key, code = pickle.loads(entry)
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        """A file that is half written, by a failure or by another process, fails its checksum."""
        entry, path = serialize.dumps((key, code)), self._path(key)
        path.unlink(missing_ok=True)  # it may be one that we cannot write to
        path.write_bytes(hashlib.sha256(entry).digest() + entry)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache of one function, with its files in `folder`."""

    has_complained = False

    def __init__(self, function: Any, folder: str) -> None:
        super().__init__(function)
        self.folder = folder
        self._cache_file = _CheckedFiles(
            Path(folder, self._impl.filename_base), self._impl.locator.get_source_stamp()
        )

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            if not KernelCache.has_complained:
                KernelCache.has_complained = True
                print(
                    f"pysurvtree cannot keep its compiled kernels in {self.folder}: {error.strerror}. "
                    "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder.",
                    file=sys.stderr,
                )

"""How kernels are compiled, cached and announced."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

from pysurvtree.kernels.cache import KernelCache
from pysurvtree.threads import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so numba's reference counting is switched off: it would cost an atomic
# operation per array and call. Division by zero gives inf or NaN, as in NumPy.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str | None:
    """A writable folder for this exact version of the kernels, if there is one.

    numba only notices changes to a function's own file, so after an upgrade it would keep running
    old callees. Naming the folder after all the sources rules that out.
    """
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("pysurvtree")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    compiled.compile = partial(interruptibly, compiled.compile)
    if _CACHE_FOLDER:
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _CACHE_FOLDER
        # numba raises this if it can make no subfolder, as on a full disk.
        with suppress(RuntimeError):
            compiled._cache = KernelCache(function, _CACHE_FOLDER)  # noqa: SLF001
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Called from Python, it runs as plain Python."""
    # Unless it is told, numba merges all that an `inlined` function calls as well, which slows the compilation.
    return cast(Function, numba.extending.register_jitable(forceinline=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `helper` for hot loops, which the compiler must merge into its callers."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def tuple_method(name: str, default: Any = None, **options: bool) -> Callable[..., Any]:
    """Make a function that calls a method of its first argument, as numba knows no methods of named tuples.

    The function `default` serves the tuples that lack the method.
    """

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(type(owner), name, default)(owner, *arguments)

    register = numba.extending.overload(call, jit_options=_OPTIONS | options, strict=False)
    register(lambda owner, *arguments: getattr(owner.instance_class, name, default))
    return call


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.announced and module.startswith("pysurvtree."):
            self.announced = True
            later = (
                "Later runs reuse them."
                if _CACHE_FOLDER
                else "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
            )
            print(f"pysurvtree is compiling the kernels for this analysis. {later}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())

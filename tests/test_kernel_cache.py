"""A fault in the cache of compiled kernels costs a compilation, and nothing else."""

import resource
import shutil
from contextlib import contextmanager

import numba
import pytest
from numba.core import caching

from pysurvtree.kernels import compiler
from pysurvtree.kernels.cache import KernelCache


def triple(value):
    return 3 * value


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "_CACHE_FOLDER", str(tmp_path / "kernels"))
    monkeypatch.setattr(KernelCache, "has_complained", False)
    return tmp_path / "kernels"


def compilations(kernel=None):
    """In one run with two signatures. A new kernel knows only what is on disk, as in a new process."""
    kernel = kernel or compiler.kernel(triple)
    assert (kernel(2), kernel(0.5)) == (6, 1.5)
    return sum(kernel.stats.cache_misses.values())


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def with_a_flipped_bit(content):
    """In the machine code, where unpickling notices nothing."""
    place = content.index(b"\x7fELF") + 70 if b"\x7fELF" in content else len(content) // 4
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@contextmanager
def disk_that_fills():
    """Writes really fail halfway, also for root, whom permissions do not bind."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda content: content[: len(content) // 2],
        lambda _: b"rubbish" * 99,
        with_a_flipped_bit,
    ],
    ids=["empty", "truncated", "rubbish", "one bit"],
)
def test_a_damaged_cache_heals(folder, damage):
    assert (compilations(), compilations()) == (2, 0)
    for path in files(folder):
        path.write_bytes(damage(path.read_bytes()))
    assert (compilations(), compilations()) == (2, 0)


def test_the_code_of_another_signature_is_never_run(folder):
    compilations()
    shutil.copy(*files(folder))
    assert (compilations(), compilations()) == (1, 0)


def test_a_full_disk_is_mentioned_once_and_the_run_goes_on(folder, capsys):
    with disk_that_fills():
        n_compiled = compilations()
    assert (n_compiled, capsys.readouterr().err.count("cannot keep")) == (2, 1)
    assert (compilations(), compilations()) == (2, 0)


def test_a_folder_that_becomes_unusable_during_a_run(folder):
    kernel = compiler.kernel(triple)
    shutil.rmtree(folder)
    folder.write_text("in the way")
    assert compilations(kernel) == 2


def test_no_room_even_for_a_subfolder(folder, monkeypatch):
    def full(locator):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", full)
    users_folder = numba.config.CACHE_DIR
    assert compilations() == 2
    assert users_folder == numba.config.CACHE_DIR

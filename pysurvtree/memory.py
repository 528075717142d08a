"""Refusing an array that would not fit, before any of it is allocated."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from pysurvtree.errors import InputError

FEWER_ROWS_OR_TIMES = "Ask for fewer times, or for the rows in batches."

_PROCESS = Path("/proc/self")
# Reading the limits takes longer than a small prediction, and no process lives that close to its limit.
_FEWEST_BYTES_CHECKED = 2**20


class _Accounts(NamedTuple):
    """Where one version of Linux's control groups keeps a group's figures, with those of the groups in it."""

    limit: str
    usage: str
    statistics_prefix: str


_ACCOUNTS = {
    "cgroup2": _Accounts("memory.max", "memory.current", ""),
    "cgroup": _Accounts("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_room(shape: tuple[int, ...], fix: str) -> None:
    """`shape` counts doubles."""
    needed = 8 * math.prod(shape)
    if needed < _FEWEST_BYTES_CHECKED:
        return
    on_machine = psutil.virtual_memory().available
    available = min([on_machine, *_room_under_limits()])
    if needed > available:
        where = " under the limit of this container or job" if available < on_machine else ""
        raise InputError(
            f"This needs {_size(needed)} of memory, and {_size(available)} are free{where}. {fix}"
        )


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"


def _room_under_limits() -> Iterator[int]:
    """psutil sees the whole machine, but a process is killed at the limit of any group that it is in."""
    for folder, accounts in _groups():
        # A group without a limit lacks these files, or has "max" for a number.
        with suppress(OSError, ValueError):
            limit, usage = (int((folder / name).read_text()) for name in (accounts.limit, accounts.usage))
            yield max(limit - usage + _page_cache(folder, accounts), 0)


def _page_cache(folder: Path, accounts: _Accounts) -> int:
    """Files that were read count as used, but give way. Shared memory does not, and is on neither list."""
    lists = [f"{accounts.statistics_prefix}{name}" for name in ("active_file", "inactive_file")]
    statistics = (line.partition(" ") for line in _lines(folder / "memory.stat"))
    return sum(int(value) for name, _, value in statistics if name in lists)


def _groups() -> Iterator[tuple[Path, _Accounts]]:
    """The folders of this process's group, and of those around it as far as they can be seen."""
    own = {}
    for line in _lines(_PROCESS / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _lines(_PROCESS / "mountinfo"):
        mount, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind not in own or (kind == "cgroup" and "memory" not in options):
            continue
        # A container mounts only its own part of the hierarchy, which starts at `top`.
        top, place = (Path(_unescaped(field)) for field in mount.split(" ")[3:5])
        if own[kind].is_relative_to(top) and ".." not in (group_path := own[kind].relative_to(top)).parts:
            yield from ((place / part, _ACCOUNTS[kind]) for part in (group_path, *group_path.parents))


def _unescaped(field: str) -> str:
    """The table of mounts writes spaces and backslashes, which systemd's names have, in octal."""
    return field.replace("\\040", " ").replace("\\134", "\\")


def _lines(path: Path) -> list[str]:
    """Systems other than Linux lack these files."""
    try:
        return path.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []

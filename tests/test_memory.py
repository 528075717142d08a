"""The memory guard under a container's limit, on mock files of Linux's control groups."""

from types import SimpleNamespace

import psutil
import pytest

from pysurvtree import memory
from pysurvtree.errors import InputError

MB, MACHINE, NO_LIMIT_IN_V1 = 10**6, 64_000, 9223372036854771712


def v2(limit, used, **statistics):
    return {
        "memory.max": "max" if limit is None else limit * MB,
        "memory.current": used * MB,
        "memory.stat": "\n".join(f"{name} {size * MB}" for name, size in statistics.items()),
    }


def v1(limit, used, **statistics):
    return {
        "memory.limit_in_bytes": NO_LIMIT_IN_V1 if limit is None else limit * MB,
        "memory.usage_in_bytes": used * MB,
        "memory.stat": v2(limit, used, **statistics)["memory.stat"],
    }


V2 = "30 25 0:26 / {}/v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "40 36 0:36 / {}/v1 rw,relatime - cgroup cgroup rw,memory"
CPU = "37 36 0:33 / {}/cpu rw,relatime - cgroup cgroup rw,cpu,cpuacct"
# Each: the process's groups, the mounts, the groups' files, and the megabytes that are free.
CASES = {
    "a container": ("0::/", [V2], {"v2": v2(2000, 500)}, 1500),
    "no limit": ("0::/job", [V2], {"v2/job": v2(None, 500)}, MACHINE),
    "a limit above the machine's memory": ("0::/", [V2], {"v2": v2(2 * MACHINE, 500)}, MACHINE),
    "page cache gives way, and shared memory does not": (
        "0::/",
        [V2],
        {"v2": v2(2000, 1900, anon=400, file=1500, shmem=300, active_file=500, inactive_file=700)},
        1300,
    ),
    "a limit two groups up": (
        "0::/job/step/task",
        [V2],
        {"v2/job": v2(1000, 300), "v2/job/step/task": v2(None, 100), "v2/other": v2(10, 5)},
        700,
    ),
    "neighbours have filled the wider group": (
        "0::/pod/ours",
        [V2],
        {"v2/pod": v2(8000, 7800), "v2/pod/ours": v2(2000, 100)},
        200,
    ),
    "over the limit": ("0::/", [V2], {"v2": v2(1000, 1010)}, 0),
    "version 1 beside an empty version 2": (
        "5:cpu,cpuacct:/other\n4:memory:/job/task\n1:name=systemd:/other\n0::/",
        [CPU, V1, V2],
        {
            "v1": v1(None, 9000),
            "v1/job": v1(3000, 2500, inactive_file=1, total_inactive_file=400, total_active_file=100),
            "v1/job/task": v1(None, 2000),
            "v1/other": v1(10, 5),
        },
        1000,
    ),
    "version 1 without a limit": ("4:memory:/", [V1], {"v1": v1(None, 9000)}, MACHINE),
    "a container that mounts only its own group": (
        "4:memory:/docker/a\\x2db c/task",
        [V1.replace(" / ", " /docker/a\\134x2db\\040c ")],
        {"v1": v1(2000, 500), "v1/task": v1(900, 100)},
        800,
    ),
    "a mount of someone else's group": (
        "4:memory:/ours",
        [V1.replace(" / ", " /theirs ")],
        {"v1": v1(10, 5)},
        MACHINE,
    ),
    "a process outside its namespace's group": ("0::/../ours", [V2], {"v2": v2(10, 5)}, MACHINE),
    "no statistics": ("0::/", [V2], {"v2": {"memory.max": 900 * MB, "memory.current": 100 * MB}}, 800),
    "not Linux": (None, [], {}, MACHINE),
}


@pytest.mark.parametrize(("own", "mounts", "groups", "free"), CASES.values(), ids=CASES)
def test_the_guard_allows_what_is_free_and_no_more(own, mounts, groups, free, tmp_path, monkeypatch):
    table = "\n".join(["20 1 8:1 / / rw - ext4 /dev/sda1 rw", *(line.format(tmp_path) for line in mounts)])
    process = {"self": {"cgroup": own, "mountinfo": table}} if own else {}
    for folder, files in (groups | process).items():
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / folder / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE * MB))

    memory.require_room((free, MB // 8), "Ask for less.")
    with pytest.raises(InputError, match=r"Ask for less\.") as refusal:
        memory.require_room((free + 2, MB // 8), "Ask for less.")
    assert ("container" in str(refusal.value)) == (free < MACHINE)
    assert (f"and {free} MB" if free < 1000 else f"and {free / 1000:.1f} GB") in str(refusal.value)

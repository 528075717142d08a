"""Timing and reporting for the benchmarks."""

import gc
import os
import platform
import re
import resource
import sys
import time
from collections.abc import Callable
from importlib.metadata import version

_FIGURE = re.compile(r"[-+\d.,e ±%]*|n/a")


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The median time of a job. The caller warms the kernels first."""
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def peak_gigabytes() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def print_setting(*packages: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("pysurvtree", "numba", *packages))
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}",
        flush=True,
    )


def print_table(title: str, rows: list[dict[str, object]]) -> None:
    """As Markdown, for the manual, with the columns of figures aligned to the right."""
    names = list(rows[0])
    cells = [
        [f"{row[name]:,.4g}" if isinstance(row[name], float) else str(row[name]) for name in names]
        for row in rows
    ]
    rules = ["---"] + [
        "---:" if all(_FIGURE.fullmatch(line[index]) for line in cells) else "---"
        for index in range(1, len(names))
    ]
    lines = [f"| {' | '.join(line)} |" for line in (names, rules, *cells)]
    print("", title, "", *lines, sep="\n", flush=True)

"""The cores and the memory that this process may use. `root` is the file system's, for tests."""

import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_ROOT = Path("/")
_FEW_CPUS = 4  # up to this many are all used, since a small virtual machine's may be shown as hyperthreads


class Ram(NamedTuple):
    free: int  # in bytes, counting the page cache
    total: int


def ram(root: Path = _ROOT) -> Ram:
    """Within a container's limit, if there is one."""
    memory = psutil.virtual_memory()
    limit = _read(root / "sys/fs/cgroup/memory.max")
    total = min(memory.total, int(limit)) if limit.isdigit() else memory.total
    return Ram(min(memory.available, total), total)


def default_threads(root: Path = _ROOT, usable: set[int] | None = None) -> int:
    """One thread a physical core, as hyperthreads share its bandwidth. An efficiency core would stall the rest."""
    if sys.platform == "darwin":
        asked = subprocess.run(["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"], capture_output=True)
        return int(asked.stdout.strip() or psutil.cpu_count(logical=False) or 1)
    usable = usable or os.sched_getaffinity(0)
    fast = usable - _cpu_list(_read(root / "sys/devices/cpu_atom/cpus")) or usable
    cores = {_read(root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in fast}
    threads = len(fast) if len(usable) <= _FEW_CPUS else len(cores)
    quota, _, period = _read(root / "sys/fs/cgroup/cpu.max").partition(" ")
    return min(threads, math.ceil(int(quota) / int(period))) if quota.isdigit() else threads


def _cpu_list(text: str) -> set[int]:
    """Reads a list such as 0-3,8."""
    ranges = [part.split("-") for part in text.split(",") if part]
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text().strip()
    return ""

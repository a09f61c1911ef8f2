import sys

import pytest

from thinkstrict.engine.worker.fitting.machine import default_threads, ram

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's files")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.fixture
def laptop(tmp_path):
    """Six performance cores with hyperthreads, and eight efficiency cores."""
    siblings = {cpu: f"{cpu // 2 * 2}-{cpu // 2 * 2 + 1}" if cpu < 12 else cpu for cpu in range(20)}
    write(tmp_path, {f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": s for n, s in siblings.items()})
    write(tmp_path, {"sys/devices/cpu_atom/cpus": "12-19", "sys/fs/cgroup/cpu.max": "max 100000"})
    return tmp_path


@pytest.mark.parametrize(("usable", "threads"), [(range(20), 6), (range(6), 3), (range(12, 20), 8), (range(2), 2)])
def test_the_default_is_a_thread_for_each_usable_performance_core(laptop, usable, threads):
    assert default_threads(laptop, set(usable)) == threads


def test_a_containers_limits_count(laptop):
    write(laptop, {"sys/fs/cgroup/cpu.max": "150000 100000", "sys/fs/cgroup/memory.max": 1 << 20})
    assert default_threads(laptop, set(range(20))) == 2
    assert ram(laptop) == (1 << 20, 1 << 20)

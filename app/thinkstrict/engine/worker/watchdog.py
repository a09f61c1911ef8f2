"""Keeps the worker's loop going when one job's work does not come back.

A call into llama.cpp can't be interrupted, and killing the worker would end every other stream. So the thread is
left where it is, at the lowest priority, and a new one carries on with the other jobs. The worker retires once it
is idle, which ends the thread that was left.
"""

import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

import psutil

from thinkstrict.engine.threads import Interrupted
from thinkstrict.engine.worker.cpu_budget import TICK, CpuBudget

_ALIVE_EVERY = 10  # ticks
# Past either of these, a worker that is never idle starts no more jobs, so that it can retire.
_MOST_STUCK = 4
_LONGEST_STUCK = 600.0
_MOST_GROWTH = 2 << 30  # bytes that stuck threads may allocate before the worker ends at once


class Watchdog:
    def __init__(self, cpu_budget: CpuBudget, work: Callable[[int | None], None], alive: Callable[[], None]) -> None:
        """`work` is the loop, and is told which job overran when it is started again. The worker ends with it."""
        self._cpu_budget = cpu_budget
        self._work = work
        self._alive = alive
        self._relieved: set[threading.Thread] = set()
        self._returned: set[threading.Thread] = set()
        self._since: float | None = None
        self._memory = 0

    @property
    def intervened(self) -> bool:
        return self._since is not None

    @property
    def overdue(self) -> bool:
        if self._since is None or not self._stuck:
            return False
        return self._stuck >= _MOST_STUCK or time.monotonic() - self._since > _LONGEST_STUCK

    @property
    def _stuck(self) -> int:
        return len(self._relieved - self._returned)

    def run(self) -> NoReturn:
        """The loop starts in the thread that loaded the model: OpenMP is slower once a second has a team of its own."""
        threading.Thread(target=self._watch, daemon=True).start()
        self._shift(None)
        while True:
            time.sleep(3600)

    def _shift(self, overrun: int | None) -> None:
        try:
            self._cpu_budget.take_over()
            self._work(overrun)
        except Interrupted:
            self._returned.add(threading.current_thread())
            return
        except BrokenPipeError:
            pass  # the server has gone
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _watch(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            while True:
                self._alive()
                for _ in range(_ALIVE_EVERY):
                    time.sleep(TICK)
                    thread = self._cpu_budget.thread
                    if (overrun := self._cpu_budget.sample()) is not None:
                        self._relieve(thread, overrun)
                if self._stuck and _resident() - self._memory > _MOST_GROWTH:
                    os._exit(1)

    def _relieve(self, thread: threading.Thread, overrun: int) -> None:
        if self._since is None:
            self._since, self._memory = time.monotonic(), _resident()
        self._relieved.add(thread)
        if sys.platform == "linux" and thread.native_id:  # elsewhere a priority belongs to the whole process
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread.native_id, 19)
        threading.Thread(target=self._shift, args=(overrun,), daemon=True).start()


def _resident() -> int:
    return psutil.Process().memory_info().rss

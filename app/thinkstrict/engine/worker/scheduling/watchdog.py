"""Keeps the worker's loop running when one job gets stuck, as in matching a pathological grammar.

A call into llama.cpp can't be interrupted, and killing the worker would end every other stream. So the stuck thread is
abandoned at the lowest priority, and a new thread runs the loop for the other jobs. Once the worker is idle it retires
(exits and is restarted), which ends the stuck thread.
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
from thinkstrict.engine.worker.scheduling.cpu_budget import TICK, CpuBudget

_ALIVE_EVERY = 10  # ticks
# With this many stuck threads, or after this many seconds, a busy worker stops admitting jobs so that it can retire.
_MOST_STUCK = 4
_LONGEST_STUCK = 600.0
_MOST_GROWTH = 2 << 30  # bytes that stuck threads may allocate before the worker exits at once


class Watchdog:
    def __init__(self, cpu_budget: CpuBudget, work: Callable[[int | None], None], alive: Callable[[], None]) -> None:
        """`work` is the loop, and the worker exits when it returns. `alive` sends a heartbeat.

        When the loop is restarted in a new thread, `work` is given the id of the job that overran.
        """
        self._cpu_budget = cpu_budget
        self._work = work
        self._alive = alive
        self._abandoned: set[threading.Thread] = set()
        self._returned: set[threading.Thread] = set()
        self._first_overrun_at: float | None = None
        self._memory_at_overrun = 0

    @property
    def intervened(self) -> bool:
        """Whether a thread has been replaced, in which case the worker retires once it is idle."""
        return self._first_overrun_at is not None

    @property
    def overdue(self) -> bool:
        """Whether the worker should stop admitting jobs, so that it can retire."""
        if self._first_overrun_at is None or not self._stuck:
            return False
        return self._stuck >= _MOST_STUCK or time.monotonic() - self._first_overrun_at > _LONGEST_STUCK

    @property
    def _stuck(self) -> int:
        return len(self._abandoned - self._returned)

    def run(self) -> NoReturn:
        """Runs the loop in the thread that loaded the model, since OpenMP slows down once a second thread uses it."""
        threading.Thread(target=self._watch, daemon=True).start()
        self._run_loop(None)
        while True:
            time.sleep(3600)

    def _run_loop(self, overrun: int | None) -> None:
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
                        self._replace_thread(thread, overrun)
                if self._stuck and _resident() - self._memory_at_overrun > _MOST_GROWTH:
                    os._exit(1)

    def _replace_thread(self, thread: threading.Thread, overrun: int) -> None:
        if self._first_overrun_at is None:
            self._first_overrun_at, self._memory_at_overrun = time.monotonic(), _resident()
        self._abandoned.add(thread)
        if sys.platform == "linux" and thread.native_id:  # elsewhere a priority belongs to the whole process
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread.native_id, 19)
        threading.Thread(target=self._run_loop, args=(overrun,), daemon=True).start()


def _resident() -> int:
    return psutil.Process().memory_info().rss

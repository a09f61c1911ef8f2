"""Notes which job the scheduler is working for, so that another thread can find the one that takes too long.

No check of a grammar can bound llama.cpp's matcher, whose cost can double with each character of one token. So the
cost is watched instead, whatever its cause. It is sampled, which costs a turn no look at a clock.
"""

import threading

from thinkstrict.engine.threads import Interrupted, clock_of, interrupt

#: A job may take this many seconds of the scheduler's time, and earns some back with each turn that it finishes.
ALLOWANCE = 3.0
EARNED = 0.05
TICK = 0.1


class CpuBudget:
    """`with cpu_budget.of(job_id):` wraps work that touches only that job, so it can be abandoned at any point."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._job: int | None = None
        self._debts: dict[int, float] = {}
        self._dismissed: set[threading.Thread] = set()
        self.take_over()

    def take_over(self) -> None:
        """The calling thread is the one that runs the scheduler from now on."""
        with self._lock:
            self.thread = threading.current_thread()
            self._clock = clock_of(threading.get_ident())
            self._read = self._clock()

    def of(self, job_id: int) -> "CpuBudget":
        self._job = job_id
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._dismissed and threading.current_thread() in self._dismissed:
                raise Interrupted
            if self._job in self._debts and (debt := self._debts.pop(self._job) - EARNED) > 0:
                self._debts[self._job] = debt
            self._job = None

    def forget(self, job_id: int) -> None:
        with self._lock:
            self._debts.pop(job_id, None)

    def sample(self) -> int | None:
        """Called each `TICK`. If a job has overrun, its turn's thread is dismissed for good, and the job returned."""
        with self._lock:
            if self.thread in self._dismissed:
                return None
            before, self._read = self._read, self._clock()
            if (job_id := self._job) is None:
                return None
            # A late sample says little about who used all the time since the last.
            self._debts[job_id] = self._debts.get(job_id, 0.0) + min(self._read - before, 2 * TICK)
            if self._debts[job_id] < ALLOWANCE:
                return None
            self._job = None
            self._dismissed.add(self.thread)
            interrupt(self.thread.ident or 0)
            return job_id

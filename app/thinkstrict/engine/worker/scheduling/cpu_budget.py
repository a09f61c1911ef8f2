"""Charges the scheduler's CPU time to jobs, so that the watchdog can find a job that takes too long.

No static check can rule out a pathological grammar: the cost of llama.cpp's matcher can double with each character of
one token. So the time is measured instead, whatever its cause. The watchdog samples it, as a profiler does, so the
scheduler itself never has to read a clock.
"""

import threading

from thinkstrict.engine.threads import Interrupted, clock_of, interrupt

#: The seconds of the scheduler's CPU time that a job may use. Each `with` block that it finishes refunds `EARNED`.
ALLOWANCE = 3.0
EARNED = 0.05
TICK = 0.1  # seconds between samples


class CpuBudget:
    """`with cpu_budget.of(job_id):` wraps work that touches only that job, so it can be abandoned at any point."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._job: int | None = None
        self._used: dict[int, float] = {}
        self._interrupted: set[threading.Thread] = set()
        self.take_over()

    def take_over(self) -> None:
        """Makes the calling thread the one that is timed, since it runs the scheduler from now on."""
        with self._lock:
            self.thread = threading.current_thread()
            self._clock = clock_of(threading.get_ident())
            self._last_reading = self._clock()

    def of(self, job_id: int) -> "CpuBudget":
        self._job = job_id
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._interrupted and threading.current_thread() in self._interrupted:
                raise Interrupted
            if self._job in self._used and (used := self._used.pop(self._job) - EARNED) > 0:
                self._used[self._job] = used
            self._job = None

    def forget(self, job_id: int) -> None:
        with self._lock:
            self._used.pop(job_id, None)

    def sample(self) -> int | None:
        """Charges the current job, each `TICK`. If it is over budget, interrupts the thread and returns the job's id.

        That thread never runs the scheduler again.
        """
        with self._lock:
            if self.thread in self._interrupted:
                return None
            before, self._last_reading = self._last_reading, self._clock()
            if (job_id := self._job) is None:
                return None
            # The charge is capped, since other jobs may have used much of the time before a late sample.
            self._used[job_id] = self._used.get(job_id, 0.0) + min(self._last_reading - before, 2 * TICK)
            if self._used[job_id] < ALLOWANCE:
                return None
            self._job = None
            self._interrupted.add(self.thread)
            interrupt(self.thread.ident or 0)
            return job_id

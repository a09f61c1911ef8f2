"""The worker's entry point and main loop. It is a process of its own, since llama.cpp aborts on some errors."""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections import deque
from typing import Any, BinaryIO

import psutil

from thinkstrict.engine.protocol.events import Failed
from thinkstrict.engine.protocol.messages import HEADER, Alive, AnswerNow, Cancel, Command, NotStarted, Retiring, Submit
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.cpu_budget import ALLOWANCE, TICK
from thinkstrict.engine.worker.llama.devices import gpus
from thinkstrict.engine.worker.llama.library import LlamaError
from thinkstrict.engine.worker.llama.model import LlamaBackend
from thinkstrict.engine.worker.reporter import Reporter
from thinkstrict.engine.worker.scheduler import Scheduler
from thinkstrict.engine.worker.watchdog import Watchdog

_COMMAND_SECONDS = 0.05  # the time that commands may take between two steps
_PR_SET_PDEATHSIG = 1
_TOO_COSTLY = Failed(
    "grammar",
    f"the constraint is too costly: loading, matching or validating it passed the limit of {ALLOWANCE:g} seconds; "
    "rewrite it so that a text can be read in fewer ways, or make it or the prefill smaller",
)


class Loop:
    """Alternates between handling the server's commands and stepping the scheduler."""

    def __init__(self, scheduler: Scheduler, commands: "queue.SimpleQueue[Command]", reporter: Reporter) -> None:
        self._scheduler = scheduler
        self._commands = commands
        self._reporter = reporter
        self._backlog: deque[Command] = deque()
        self.watchdog = Watchdog(scheduler.cpu_budget, self._serve, lambda: reporter.send(Alive()))

    def _serve(self, overrun: int | None) -> None:
        """Loops until the worker retires. `overrun` is the job whose stuck thread this thread replaces, if any."""
        scheduler, watchdog = self._scheduler, self.watchdog
        if overrun is not None:
            scheduler.abandon(overrun, _TOO_COSTLY)
            self._reporter.report(list(scheduler.running))
            time.sleep(TICK)  # lets the server cancel that request's other choices, which would overrun too
        while not (watchdog.intervened and not (scheduler.running if watchdog.overdue else scheduler.busy)):
            self._take_commands()
            if not watchdog.overdue:
                scheduler.admit()
            self._reporter.report(list(scheduler.running))
            scheduler.step()
            self._reporter.report(list(scheduler.running))
        self._reporter.send(Retiring())

    def _take_commands(self) -> None:
        """Handles cancellations at once, and other commands for a limited time, so that running jobs don't stall."""
        while not (self._commands.empty() and (self._backlog or self._scheduler.busy)):
            command = self._commands.get()
            if isinstance(command, Cancel):
                self._backlog = deque(each for each in self._backlog if each.job_id != command.job_id)
                self._handle(command)
                if not self._scheduler.busy:
                    break
            else:
                self._backlog.append(command)
        until = time.monotonic() + _COMMAND_SECONDS
        while self._backlog and time.monotonic() < until:
            self._handle(self._backlog.popleft())

    def _handle(self, command: Command) -> None:
        scheduler = self._scheduler
        match command:
            case Submit(job_id, job):
                scheduler.submit(job_id, job)
            case Cancel(job_id):
                scheduler.remove(job_id)
            case AnswerNow(job_id):
                scheduler.answer_now(job_id)
        self._reporter.report(list(scheduler.running))


def _listen(pipe: BinaryIO, commands: "queue.SimpleQueue[Any]") -> None:
    """Queues the server's messages. When the server exits or dies the pipe closes, and the worker exits at once."""
    try:
        while header := pipe.read(HEADER):
            commands.put(pickle.loads(pipe.read(int.from_bytes(header))))
    finally:
        os._exit(0)


def _refuse_oversized(settings: Settings) -> None:
    """llama.cpp uses mmap, so a model that is larger than memory would load, and then read the disk for each token."""
    size, memory = settings.path.stat().st_size if settings.path.is_file() else 0, psutil.virtual_memory().total
    if size > memory and not (settings.gpu_layers and gpus()):
        raise LlamaError(
            f"{settings.path} needs {size / 2**30:.1f} GiB of memory, and this machine has {memory / 2**30:.1f}; "
            "use a smaller model or a smaller quantisation"
        )


def main() -> None:
    if sys.platform == "linux":  # a worker that is suspended, or stuck holding the GIL, can't see its pipe close
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    reporter = Reporter(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing that a library prints may enter the pipe
    commands: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(sys.stdin.fileno()), "rb"), commands), daemon=True).start()
    settings: Settings = commands.get()
    try:
        _refuse_oversized(settings)
        backend = LlamaBackend(settings)
    except LlamaError as error:
        reporter.send(NotStarted(str(error)))
        return
    reporter.send(backend.info)
    Loop(Scheduler(backend, settings.parallel, reporter.add), commands, reporter).watchdog.run()


if __name__ == "__main__":
    main()

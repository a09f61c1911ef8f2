"""The process that owns the model. llama.cpp aborts on some errors, and this is all that then dies."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import Any, BinaryIO

from app.engine.backend import Settings
from app.engine.events import Answer, Event, Thought
from app.engine.llama.library import LlamaError
from app.engine.llama.model import LlamaBackend
from app.engine.messages import HEADER, AnswerNow, Cancel, NotStarted, Order, Report, Submit, pack
from app.engine.scheduler import Scheduler

# Waking the server takes a core from the model, so a fast model's text is sent a few tokens at a time.
_TEXT_EVERY = 0.04
_ALIVE_EVERY = 1.0


class Reporter:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._events: list[tuple[int, Event]] = []
        self._running: list[int] = []
        self._sent = 0.0
        self._urgent = False

    def send(self, message: object) -> None:
        self._pipe.write(pack(message))
        self._pipe.flush()

    def add(self, job_id: int, event: Event) -> None:
        self._events.append((job_id, event))
        self._urgent = self._urgent or not isinstance(event, Thought | Answer)

    def report(self, running: list[int]) -> None:
        now = time.monotonic()
        if (
            self._urgent
            or running != self._running
            or now - self._sent > (_TEXT_EVERY if self._events else _ALIVE_EVERY)
        ):
            self.send(Report(self._events, running))
            self._events, self._running, self._urgent = [], running, False
            self._sent = now


def serve(scheduler: Scheduler, orders: "queue.SimpleQueue[Order]", reporter: Reporter) -> None:
    while True:
        while not (orders.empty() and scheduler.busy):
            match orders.get():
                case Submit(job_id, job):
                    scheduler.submit(job_id, job)
                case Cancel(job_id):
                    scheduler.remove(job_id)
                case AnswerNow(job_id):
                    scheduler.answer_now(job_id)
            reporter.report(scheduler.running)
        scheduler.admit()
        reporter.report(scheduler.running)
        scheduler.step()
        reporter.report(scheduler.running)


def _listen(pipe: BinaryIO, orders: "queue.SimpleQueue[Any]") -> None:
    """The pipe closes when the server goes, however it goes, and the worker then goes too, even in mid-pass."""
    try:
        while header := pipe.read(HEADER):
            orders.put(pickle.loads(pipe.read(int.from_bytes(header))))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    reporter = Reporter(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing that a library prints may enter the pipe
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(sys.stdin.fileno()), "rb"), orders), daemon=True).start()
    settings: Settings = orders.get()
    try:
        backend = LlamaBackend(settings)
    except LlamaError as error:
        reporter.send(NotStarted(str(error)))
        return
    reporter.send(backend.info)
    serve(Scheduler(backend, settings.parallel, reporter.add), orders, reporter)


if __name__ == "__main__":
    main()

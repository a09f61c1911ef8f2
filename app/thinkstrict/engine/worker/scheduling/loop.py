"""The worker's main loop."""

import queue
import time
from collections import deque

from thinkstrict.engine.protocol.events import Failed
from thinkstrict.engine.protocol.messages import Alive, AnswerNow, Cancel, Command, Retiring, Stopped, Submit
from thinkstrict.engine.worker.llama.errors import LlamaError
from thinkstrict.engine.worker.scheduling.cpu_budget import ALLOWANCE, TICK
from thinkstrict.engine.worker.scheduling.reporter import Reporter
from thinkstrict.engine.worker.scheduling.scheduler import Scheduler
from thinkstrict.engine.worker.scheduling.watchdog import Watchdog

_COMMAND_SECONDS = 0.05  # the time that commands may take between two steps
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
            try:
                scheduler.step()
            except LlamaError as error:  # the device may be in any state, so a new worker takes over
                self._reporter.send(Stopped(str(error)))
                return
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

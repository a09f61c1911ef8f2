"""The server's side of the engine: starts the worker, passes jobs to it, and replaces it when it dies or hangs."""

import asyncio
import contextlib
import itertools
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app.engine.backend import ModelInfo, Settings
from app.engine.events import Accepted, Done, Event, Failed
from app.engine.job import Job
from app.engine.messages import HEADER, AnswerNow, Cancel, NotStarted, Report, Submit, pack

#: A worker that has jobs and says nothing for this many seconds has hung. One pass of a large model can take long.
PATIENCE = 180.0
_LONGEST_PAUSE = 30.0

log = logging.getLogger(__name__)


class EngineError(RuntimeError):
    """The model did not load. The message says why."""


@dataclass
class Ticket:
    """A job in the engine's hands."""

    job_id: int
    job: Job
    deliver: Callable[[Event], None]
    accepted: bool = False
    replayable: bool = True  # it has not run yet, and has not been sent to a second worker


class Engine:
    info: ModelInfo

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ready = False
        self._tickets: dict[int, Ticket] = {}
        self._ids = itertools.count()
        self._heard = 0.0
        self._process: asyncio.subprocess.Process | None = None
        self._keeper: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self._spawn()
        self._keeper = asyncio.create_task(self._keep())

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        await self._kill()
        for ticket in list(self._tickets.values()):
            self._deliver(ticket.job_id, Failed("worker", "the server is shutting down"))

    def submit(self, job: Job, deliver: Callable[[Event], None]) -> Ticket:
        ticket = Ticket(next(self._ids), job, deliver)
        if not self.ready:
            ticket.deliver(Failed("worker", "the model's process is restarting; try again in a moment"))
            return ticket
        if not self._tickets:
            self._heard = time.monotonic()
        self._tickets[ticket.job_id] = ticket
        self._send(Submit(ticket.job_id, job))
        return ticket

    def cancel(self, ticket: Ticket) -> None:
        """Frees the job's slot. A job that has ended is left alone."""
        if self._tickets.pop(ticket.job_id, None):
            self._send(Cancel(ticket.job_id))

    def answer_now(self, ticket: Ticket) -> None:
        self._send(AnswerNow(ticket.job_id))

    def _send(self, message: object) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(pack(message))

    async def _receive(self) -> object:
        assert self._process and self._process.stdout
        header = await self._process.stdout.readexactly(HEADER)
        return pickle.loads(await self._process.stdout.readexactly(int.from_bytes(header)))

    async def _spawn(self) -> None:
        # -P: a user's own `app` in the working folder must not be taken for ours.
        command = [sys.executable, "-P", "-m", "app.engine.worker"]
        paths = [str(Path(__file__).parents[2]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        # numpy's BLAS threads would only spin beside the model's.
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, env=env)
        self._send(self.settings)
        try:
            greeting = await self._receive()
        except asyncio.IncompleteReadError:
            greeting = NotStarted(
                f"the process died while it loaded {self.settings.path}; if memory ran out, "
                "use a smaller model, a smaller --ctx or fewer --gpu-layers"
            )
        if isinstance(greeting, NotStarted):
            await self._kill()
            raise EngineError(greeting.reason)
        assert isinstance(greeting, ModelInfo)
        self.info, self.ready, self._heard = greeting, True, time.monotonic()

    async def _kill(self) -> None:
        self.ready = False
        if process := self._process:
            self._process = None
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _keep(self) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            fate = await self._relay()
            log.error("the model's process %s; starting another", fate)
            await self._kill()
            self._fail(f"the model's process {fate} during this request; try again", spare_waiting=True)
            pause = 0.0 if time.monotonic() - began > _LONGEST_PAUSE else pause
            while not self.ready:
                await asyncio.sleep(pause)
                pause = min(2 * pause + 0.25, _LONGEST_PAUSE)
                try:
                    await self._spawn()
                except EngineError as error:
                    log.error("%s", error)
                    self._fail(f"the model did not load again: {error}", spare_waiting=False)
            for ticket in self._tickets.values():
                ticket.replayable = False
                self._send(Submit(ticket.job_id, ticket.job))

    async def _relay(self) -> str:
        """Hands out the worker's events until it is lost, and says how it was."""
        watch = asyncio.create_task(self._watch())
        try:
            while isinstance(report := await self._receive(), Report):
                self._heard = time.monotonic()
                for job_id in self._tickets.keys() & report.running:
                    self._tickets[job_id].replayable = False
                for job_id, event in report.events:
                    self._deliver(job_id, event)
        except asyncio.IncompleteReadError:
            pass
        finally:
            hung = watch.done()
            watch.cancel()
        return "hung" if hung else "died"

    async def _watch(self) -> None:
        while not self._tickets or time.monotonic() - self._heard < PATIENCE:
            await asyncio.sleep(1)
        if self._process:
            self._process.kill()

    def _deliver(self, job_id: int, event: Event) -> None:
        ticket = self._tickets.get(job_id)
        if ticket is None or (isinstance(event, Accepted) and ticket.accepted):
            return
        ticket.accepted = True
        ticket.deliver(event)
        if isinstance(event, Done | Failed):
            del self._tickets[job_id]

    def _fail(self, message: str, *, spare_waiting: bool) -> None:
        for ticket in list(self._tickets.values()):
            if not (spare_waiting and ticket.replayable):
                self._deliver(ticket.job_id, Failed("worker", message))

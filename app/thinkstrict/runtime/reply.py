"""A request in flight: submits its jobs to the engine, streams their output, and totals the usage."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack

from thinkstrict.engine.process.engine import Ticket
from thinkstrict.engine.protocol.events import Accepted, Done, Event, Failed, Usage
from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Ask
from thinkstrict.prompt.prompter import Plan
from thinkstrict.runtime import limits
from thinkstrict.runtime.choice import Choice, Piece
from thinkstrict.runtime.compiling import compiled
from thinkstrict.runtime.failures import error_of
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.host import Host, Loaded
from thinkstrict.runtime.report import Report


class Reply:
    _loaded: Loaded

    def __init__(self, host: Host, group: AskGroup, prefix: str, alias: str | None = None) -> None:
        """The reply's id starts with `prefix`. Until `close`, "answer now" finds the request by that id or `alias`."""
        self.id = prefix + secrets.token_hex(12)
        self.created = int(time.time())
        self.group = group
        self.choices: list[Choice] = []
        self.prompt_tokens = 0
        self.error: RequestError | None = None
        self._host = host
        self._cleanup = ExitStack()  # releases the model and the place in the queue
        self._notes: list[str] = []
        self._answers_now = False
        self._tickets: list[Ticket] = []
        self._events: asyncio.Queue[tuple[int, Event]] = asyncio.Queue()
        self._buffered: list[tuple[int, Event]] = []  # output that came while `start` waited for other jobs
        names = [self.id, alias] if alias else [self.id]
        self._at_once = len(group.asks)
        if group.in_turns:  # one for each slot, and one that is ready to follow it
            self._at_once = min(self._at_once, 2 * host.loaded.engine.settings.parallel)
        self._cleanup.callback(host.in_flight.add(names, self._at_once, self.answer_now))

    @property
    def model(self) -> str:
        return self._loaded.name

    async def start(self) -> None:
        """Returns once the engine has accepted the jobs, so a refusal is raised before any output is sent.

        Of a group that goes in turns, those are only the first few.
        """
        self._loaded, self._notes = await self._host.enter(self.group.model)
        self._cleanup.callback(self._host.leave)
        await self._submit(waiting := self._at_once)
        while waiting:
            index, event = await self._next_event()
            if isinstance(event, Accepted):
                waiting -= 1
            else:
                self._buffered.append((index, event))

    async def pieces(self) -> AsyncIterator[tuple[int, Piece]]:
        """Yields (choice index, piece). Each choice ends with a `Done`. A failure raises `RequestError`."""
        begun = ended = 0
        while ended < len(self.group.asks):
            await self._submit(ended + self._at_once)
            for index in range(begun, len(self.choices)):
                for piece in self.choices[index].begin():
                    yield index, piece
            begun = len(self.choices)
            index, event = self._buffered.pop(0) if self._buffered else await self._next_event()
            ended += isinstance(event, Done)
            if not isinstance(event, Accepted | Failed):
                for piece in self.choices[index].take(event):
                    yield index, piece

    async def finish(self) -> None:
        """Runs the stream to its end, for a reply that is not streamed."""
        async for _ in self.pieces():
            pass

    def answer_now(self) -> None:
        self._answers_now = True  # for jobs that are still being compiled
        for ticket in self._tickets:
            self._loaded.engine.answer_now(ticket)

    def close(self) -> None:
        for ticket in self._tickets:
            self._loaded.engine.cancel(ticket)
        self._cleanup.close()

    @property
    def usage(self) -> Usage:
        """The total over all choices. A prompt counts once, however many choices it has."""
        each = [choice.done.usage for choice in self.choices]
        return Usage(
            prompt_tokens=self.prompt_tokens,
            cached_tokens=sum(usage.cached_tokens for usage in each[:: self.group.copies]),
            thought_tokens=sum(usage.thought_tokens for usage in each),
            answer_tokens=sum(usage.answer_tokens for usage in each),
            prompt_seconds=max(usage.prompt_seconds for usage in each),
            reply_seconds=max(usage.reply_seconds for usage in each),
            passes=max(usage.passes for usage in each),
            drafted_tokens=sum(usage.drafted_tokens for usage in each),
            kept_tokens=sum(usage.kept_tokens for usage in each),
            trials=sum(usage.trials for usage in each),
            settled_thoughts=sum(usage.settled_thoughts for usage in each),
        )

    def report(self) -> Report:
        """The `thinkstrict` object of a finished reply."""
        plan, constraint = self.choices[0].plan, self.group.asks[0].constraint
        grammar = plan.job.grammar
        residual = grammar.residual if grammar else ()
        called = plan.calling and (not constraint or self.choices[0].said.calls or "constraint" in plan.unused)
        unused = [field for part in sorted(plan.unused) for field in self.group.spellings.get(part, ())]
        notes = [note for choice in self.choices for note in (*choice.plan.notes, *choice.done.notes)]
        return {
            "constraint": "tools" if called else constraint.kind if constraint else None,
            "valid": all(choice.done.finish_reason == "stop" for choice in self.choices) if grammar else None,
            "thought_ended_by": self.choices[0].done.thought_ended_by,
            "residual": [{"pointer": each.pointer, "keyword": each.keyword} for each in residual],
            "overruled": list(dict.fromkeys(each for choice in self.choices for each in choice.done.overruled)),
            "ignored": list(dict.fromkeys([*self.group.ignored, *unused])),
            "notes": list(dict.fromkeys([*self._notes, *self.group.notes, *notes])),
            **self.choices[0].report(),
        }

    async def _submit(self, end: int) -> None:
        """Submits the asks before `end` that have not been yet."""
        if not (asks := self.group.asks[len(self.choices) : end]):
            return
        plans = await compiled(lambda: self._plan(asks))
        for ask, plan in zip(asks, plans, strict=True):
            self.choices.append(Choice(plan, self.group, ask.raw))
            self._tickets.append(self._loaded.engine.submit(plan.job, self._event_callback(len(self._tickets))))
            if self._answers_now:
                self._loaded.engine.answer_now(self._tickets[-1])

    def _plan(self, asks: Sequence[Ask]) -> list[Plan]:
        limits.refuse_large_constraint(asks[0].constraint, asks[0].tools)
        return [self._loaded.prompter.plan(ask) for ask in asks]

    def _event_callback(self, index: int) -> Callable[[Event], None]:
        return lambda event: self._events.put_nowait((index, event))

    async def _next_event(self) -> tuple[int, Event]:
        index, event = await self._events.get()
        if isinstance(event, Failed):
            self.error = error_of(event)
            raise self.error
        if isinstance(event, Accepted) and index % self.group.copies == 0:
            self.prompt_tokens += event.prompt_tokens
        return index, event

"""Runs the turns of the open chat, and saves each one that is kept."""

import asyncio
import time
from dataclasses import dataclass

from thinkstrict_tui.chat import Chat, Prefill, Reply, Turn
from thinkstrict_tui.client import Client
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.history import History
from thinkstrict_tui.request import Body, request_body


@dataclass(frozen=True)
class Edit:
    """A reply as the user changed it, and the point from which the model is to carry on."""

    thought: str
    answer: str
    in_answer: bool
    offset: int


class Conversation:
    def __init__(self, client: Client, history: History, chat: Chat) -> None:
        self.client, self.history, self.chat = client, history, chat
        self.running: Turn | None = None
        self._began = 0.0
        self._earlier: list[Turn] = []
        self._streams: list[asyncio.Task[None]] = []

    @property
    def turns(self) -> list[Turn]:
        """What is on the screen. A turn that is being replaced stays in the chat until its successor has ended."""
        return [*self._earlier, self.running] if self.running else self.chat.turns

    @property
    def seconds(self) -> float | None:
        """How long the running turn has taken so far."""
        return time.monotonic() - self._began if self.running else None

    @property
    def is_thinking(self) -> bool:
        return bool(self._thinking())

    def change(self, **settings: object) -> None:
        self.chat.settings = self.chat.settings.model_copy(update=settings)

    def start(self, turn: Turn, *, replace: bool) -> None:
        """`finish` must be awaited next. A constraint that can't be read is a `Problem`, and nothing starts."""
        earlier = self.chat.turns[:-1] if replace else self.chat.turns
        bodies = [request_body(earlier, turn, reply) for reply in turn.replies]
        self.running, self._earlier, self._began = turn, earlier, time.monotonic()
        self._streams = [asyncio.create_task(self._stream(*pair)) for pair in zip(bodies, turn.replies, strict=True)]

    async def finish(self) -> bool:
        """Waits for the running turn, and says whether it was kept. One with nothing from the model is not."""
        assert self.running
        turn = self.running
        try:
            await asyncio.wait(self._streams)
        finally:  # also when the user quits in mid-reply
            self.cancel()
            self.running = None
            for reply in turn.replies:
                reply.state = "cancelled" if reply.state == "running" else reply.state
            if kept := any(reply.state in ("finished", "cut") or not reply.is_empty for reply in turn.replies):
                self.chat.turns = [*self._earlier, turn]
                self.history.save(self.chat)
        return kept

    def cancel(self) -> None:
        for stream in self._streams:
            stream.cancel()

    async def answer_now(self) -> None:
        for reply in self._thinking():
            await self.client.answer_now(reply)

    def continuation(self, edit: Edit) -> Turn:
        """The last turn again, under its own constraint, with what precedes the edit's point as the prefill."""
        last = self.chat.turns[-1]
        if edit.in_answer:
            prefill = Prefill(thought=edit.thought, answer=edit.answer[: edit.offset])
            # A prefill with no answer leaves its thought open, so a budget of nothing has to close it.
            budget = None if prefill.answer else 0
            changes: dict[str, object] = {"think": bool(edit.thought), "budget": budget}
        else:
            prefill, changes = Prefill(thought=edit.thought[: edit.offset]), {"think": True}
        return Turn.asking(last.prompt, last.constraint, self.chat.settings.model_copy(update=changes), prefill)

    def last_request(self) -> Body:
        *earlier, last = self.turns
        return request_body(earlier, last, last.replies[0])

    def _thinking(self) -> list[Reply]:
        replies = self.running.replies if self.running else []
        return [
            each for each in replies if each.state == "running" and each.id and each.settings.think and not each.answer
        ]

    async def _stream(self, body: Body, reply: Reply) -> None:
        try:
            await self.client.stream(body, reply)
        except Problem as problem:
            reply.state, reply.error = "failed", str(problem)

"""Sends the worker's events to the server. Text is batched, since waking the server takes a core from the model."""

import threading
import time
from typing import BinaryIO

from thinkstrict.engine.protocol.events import Answer, Event, Thought
from thinkstrict.engine.protocol.messages import StepOutput, pack

_TEXT_EVERY = 0.1
_PROGRESS_EVERY = 1.0


class Reporter:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._writing = threading.Lock()
        self._events: dict[int, list[Event]] = {}
        self._running: list[int] = []
        self._begun: set[int] = set()  # running jobs that have produced text; a job's first text is sent at once
        self._sent = 0.0
        self._urgent = False

    def send(self, message: object) -> None:
        with self._writing:
            self._pipe.write(pack(message))
            self._pipe.flush()

    def add(self, job_id: int, event: Event) -> None:
        events = self._events.setdefault(job_id, [])
        match events[-1:], event:
            case [Thought(before)], Thought(text):
                events[-1] = Thought(before + text)
            case [Answer(before, earlier)], Answer(text, logprobs):
                events[-1] = Answer(before + text, earlier + logprobs)
            case _, Thought() | Answer():
                events.append(event)
                self._urgent = self._urgent or job_id not in self._begun
                self._begun.add(job_id)
            case _:
                events.append(event)
                self._urgent = True

    def report(self, running: list[int]) -> None:
        now = time.monotonic()
        due = now - self._sent > (_TEXT_EVERY if self._events else _PROGRESS_EVERY)
        if due or self._urgent or running != self._running:
            self.send(
                StepOutput([(job_id, each) for job_id, events in self._events.items() for each in events], running)
            )
            self._events, self._running, self._urgent, self._sent = {}, running, False, now
            self._begun.intersection_update(running)

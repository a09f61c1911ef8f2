"""A streaming parser for the tool calls in an answer. The grammar has already ensured that they are well formed."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from thinkstrict.engine.protocol.events import Answer
from thinkstrict.engine.scanner import Scanner
from thinkstrict.prompt.call_format import CallFormat


@dataclass(frozen=True)
class CallStart:
    index: int
    id: str
    name: str


@dataclass(frozen=True)
class CallArguments:
    index: int
    text: str


@dataclass(frozen=True)
class Calling:
    """Which tool calls an answer may hold, in what syntax, and where."""

    format: CallFormat
    names: tuple[str, ...]
    after_prose: bool  # prose may come first; otherwise calls come at the very start or not at all
    answer_open: str = ""  # the tag that the model writes if it answers instead of calling; it is stripped


class CallReader:
    def __init__(self, calling: Calling) -> None:
        self._calling = calling
        self._starts = {calling.format.first + name + calling.format.middle: name for name in calling.names}
        self._scanner = Scanner(self._starts)
        self._wrapper = calling.answer_open
        self._blank = True
        self._depth: int | None = None  # of the braces in the arguments being read
        self._in_string = self._escaped = False
        self.count = 0

    def push(self, text: str) -> Iterator[Answer | CallStart | CallArguments]:
        while text:
            if self._depth is not None:
                end = self._arguments_end(text)
                yield CallArguments(self.count - 1, text[:end])
                text = text[end:]
                continue
            prose, start, text = self._scanner.push(text)
            if prose and not self.count:
                if not self._calling.after_prose:  # prose has begun, so whatever looks like a call is just text
                    prose += (start or "") + text + self._scanner.flush()
                    self._scanner, start, text = Scanner([]), None, ""
                yield from self._prose(prose)
            if start is not None:
                yield self._start(self._starts[start])

    def finish(self) -> Iterator[Answer]:
        held = self._scanner.flush()
        if not self.count and not (self._calling.after_prose and held.startswith(self._calling.format.trigger)):
            yield from self._prose(held)

    def _start(self, name: str) -> CallStart:
        format = self._calling.format
        self._starts = {(format.join or format.first) + each + format.middle: each for each in self._calling.names}
        self._scanner = Scanner(self._starts)
        self._depth = 0
        self.count += 1
        return CallStart(self.count - 1, f"call_{secrets.token_hex(12)}", name)

    def _prose(self, text: str) -> Iterator[Answer]:
        text, self._wrapper = text[len(self._wrapper) :], self._wrapper[len(text) :]
        if self._blank and self._calling.after_prose:
            text = text.lstrip()
        if text:
            self._blank = False
            yield Answer(text)

    def _arguments_end(self, text: str) -> int:
        assert self._depth is not None
        for offset, character in enumerate(text):
            if self._in_string:
                self._in_string = self._escaped or character != '"'
                self._escaped = not self._escaped and character == "\\"
            elif character == '"':
                self._in_string = True
            elif character in "{}":
                self._depth += 1 if character == "{" else -1
                if not self._depth:
                    self._depth = None
                    return offset + 1
        return len(text)

"""Finds the JSON values in an answer as it is written, and reads each with the cursor."""

import copy
from collections.abc import Iterator

from grammars.cursor import JsonCursor, Lexeme
from grammars.gbnf.blocks import is_composed
from grammars.gbnf.surroundings import VALUE_STARTS, Alive, Surroundings
from grammars.grammar import Grammar
from grammars.subschemas import Subschema


class JsonValues:
    """A schema's grammar is one value. A composed grammar says where its values start, as a tool's arguments do.

    The value that starts at `answer_at` is the answer, and has the pointer "". The others are /calls/0, /calls/1...
    """

    def __init__(self, grammar: Grammar, answer_at: int | None = 0) -> None:
        self.cursor: JsonCursor | None = None  # inside a value
        self.calls = 0  # values other than the answer that have ended
        self.has_answered = False  # the value that is the answer has ended
        self.schemas = tuple(check.schema for check in grammar.checks[:1])  # those that the latest value may have
        self.offset = 0
        self._answer_at = answer_at
        self._around = Surroundings(grammar) if grammar.checks and is_composed(grammar) else None
        self._alive: Alive = self._around.start if self._around else frozenset()  # parses that are not in the value
        self._after_value: Alive = frozenset()
        self._in_call = False
        self._character = b""  # one that is not whole yet
        if grammar.checks and not self._around:
            self.cursor = JsonCursor(Subschema.root(grammar.checks[0].nodes))

    @property
    def is_certain(self) -> bool:
        """Whether the text can only be the cursor's value. `{"name": ` may begin an answer or, in Llama 3, a call."""
        return not self._alive

    def fork(self) -> "JsonValues":
        other = copy.copy(self)
        other.cursor = self.cursor and self.cursor.fork()
        return other

    def read(self, data: bytes) -> Iterator[Lexeme]:
        start, end = self.offset, self.offset + len(data)
        while self.offset < end:
            if self._alive:
                yield from self._read_byte(data[self.offset - start : self.offset - start + 1])
            elif cursor := self.cursor:
                yield from cursor.read(data[self.offset - start :])
                self.offset = cursor.offset
                self._leave_if_done(cursor)
            else:
                self.offset = end

    def _read_byte(self, byte: bytes) -> Iterator[Lexeme]:
        assert self._around
        if (cursor := self.cursor) and cursor.pending == "scalar" and not cursor.containers:
            self.cursor = None  # it might as well be text, and has no keys
        if byte.decode("latin-1") in VALUE_STARTS and (values := self._around.values(self._alive)):
            schemas = {check.schema: check.nodes for checks, _ in values for check in checks}
            subschema = Subschema.root(next(iter(schemas.values()))) if len(schemas) == 1 else None
            self.schemas, self._in_call = tuple(schemas), self.offset != self._answer_at
            self.cursor = JsonCursor(subschema, self.offset, f"/calls/{self.calls}" if self._in_call else "")
            self._after_value = frozenset(after for _, after in values)
        self._character += byte
        if character := self._character.decode(errors="ignore"):
            self._alive, self._character = self._around.after(self._alive, character), b""
        self.offset += 1
        if cursor := self.cursor:
            yield from cursor.read(byte)
            self._leave_if_done(cursor)

    def _leave_if_done(self, cursor: JsonCursor) -> None:
        if cursor.done:
            self.cursor, self._alive = None, self._alive | self._after_value
            self.calls += self._in_call
            self.has_answered |= not self._in_call

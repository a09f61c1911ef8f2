"""The one JSON lexer. It reads bytes as they come, and knows the pointer, the subschema and the keys seen.

It checks nothing, since a grammar or a parser does that. So it also reads text that stops anywhere, or is not JSON.
"""

import copy
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from grammars.subschemas import ObjectNode, Subschema

Role = Literal["key", "string", "scalar", "open", "close", "comma", "colon"]

WHITESPACE = b" \t\r\n"
_MARKS: dict[int, Role] = {ord("{"): "open", ord("["): "open", ord("}"): "close", ord("]"): "close"}
_MARKS |= {ord(","): "comma", ord(":"): "colon"}
_STRING_BODY = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_SCALAR_BODY = re.compile(rb'[^][{},:" \t\r\n]*')
# Outside any container, other text may follow a scalar at once, as in `12</count>`.
_LONE_SCALAR = re.compile(rb"true|false|null|[-\d][-+.\deE]*|[a-z]+|.", re.DOTALL)


class Lexeme(NamedTuple):
    role: Role
    start: int
    end: int
    text: bytes
    pointer: str  # of the value that it is, names, opens or closes. A comma's is that of its container
    depth: int
    value_start: int  # for "close", where the container began

    @property
    def ends_value(self) -> bool:
        return self.role in ("string", "scalar", "close")


@dataclass
class Container:
    """An object or array that is open."""

    start: int
    is_object: bool
    pointer: str
    subschema: Subschema
    step: str | int | None = None  # the key or index of the current member. None while a key is awaited
    keys: dict[str, bytes] = field(default_factory=dict)  # those seen, each with its spelling
    repeated: bool = False  # the current key is one of the earlier ones
    previous_end: int = 0  # where the member before the current one ended, or else the opening bracket
    has_previous: bool = False

    @property
    def alternatives(self) -> list[ObjectNode]:
        """Those of the subschema that allow the keys seen."""
        return self.subschema.objects(self.keys)


class JsonCursor:
    def __init__(self, subschema: Subschema | None = None, offset: int = 0, pointer: str = "") -> None:
        """The value starts at `offset` of some larger text, and `pointer` goes before each pointer into it."""
        self.offset = offset
        self.containers: list[Container] = []
        self.closed: Container | None = None  # the one that was closed last
        self.done = False  # a whole value has been read
        self.pending: Role | None = None  # the role of a lexeme that has begun and not ended
        self.pending_text = b""
        self.expects_value = True
        self._root, self._root_pointer = subschema or Subschema(), pointer
        self._scanned = 0  # bytes of a pending string that are known not to end it
        self._value_end = offset

    @property
    def pointer(self) -> str:
        """Of the value that is being read, or is to come. While a key is awaited, of the object."""
        if not self.containers:
            return self._root_pointer
        top = self.containers[-1]
        return top.pointer if top.step is None else below(top.pointer, top.step)

    @property
    def subschema(self) -> Subschema:
        if not self.containers:
            return self._root
        top = self.containers[-1]
        return (
            top.subschema.item(top.step)
            if isinstance(top.step, int)
            else top.subschema.member(top.keys, top.step or "")
        )

    @property
    def path(self) -> tuple[str | int, ...]:
        """The steps from the whole value to `pointer`."""
        return tuple(each.step for each in self.containers if each.step is not None)

    @property
    def at_key(self) -> bool:
        """Whether a key has begun or is awaited."""
        return bool(self.containers) and self.containers[-1].step is None

    @property
    def in_string(self) -> bool:
        return self.pending in ("key", "string")

    def fork(self) -> "JsonCursor":
        other = copy.copy(self)
        other.containers = [replace(each, keys=dict(each.keys)) for each in self.containers]
        return other

    def read(self, data: bytes) -> Iterator[Lexeme]:
        """Yields each lexeme as it ends, with the cursor just past it. Bytes after a whole value are left unread."""
        at = 0
        while at < len(data) and not self.done:
            if self.pending is None and (data[at] in WHITESPACE or data[at] in _MARKS):
                at, self.offset = at + 1, self.offset + 1
                if role := _MARKS.get(data[at - 1]):
                    yield self._mark(role, data[at - 1 : at])
                continue
            if self.pending is None:
                self.pending = "scalar" if data[at] != ord('"') else "key" if self.at_key else "string"
                self._scanned, self.expects_value = 1, False
            size, ended = self._extent(data, at)
            self.pending_text += data[at : at + size]
            at, self.offset = at + size, self.offset + size
            if ended:
                yield from self.flush()

    def flush(self) -> Iterator[Lexeme]:
        """Ends the pending lexeme, as the end of the text does."""
        if (role := self.pending) is None:
            return
        text, self.pending, self.pending_text = self.pending_text, None, b""
        if role == "key":
            top, key = self.containers[-1], string_value(text)
            top.step, top.repeated = key, key in top.keys
            top.keys.setdefault(key, text)
        else:
            self._value_end, self.done = self.offset, not self.containers
        start = self.offset - len(text)
        yield Lexeme(role, start, self.offset, text, self.pointer, len(self.containers), start)

    def _extent(self, data: bytes, at: int) -> tuple[int, bool]:
        """How many bytes from `at` belong to the pending lexeme, and whether it ends there."""
        held = len(self.pending_text)
        # Only a lexeme that spans two reads is copied.
        text, origin = (self.pending_text + data[at:], 0) if held else (data, at)
        if self.pending == "scalar":
            found = (_SCALAR_BODY if self.containers else _LONE_SCALAR).match(text, origin)
            end = found.end() if found else origin
            return max(end - origin - held, 0), end < len(text)
        found = _STRING_BODY.match(text, origin + self._scanned)
        end = found.end() if found else origin
        self._scanned = end - origin
        ended = text[end : end + 1] == b'"'
        return (end + 1 if ended else len(text)) - origin - held, ended

    def _mark(self, role: Role, text: bytes) -> Lexeme:
        start, pointer, containers = self.offset - 1, self.pointer, self.containers
        self.expects_value = role == "colon" or text == b"["
        if role == "open":
            is_object = text == b"{"
            containers.append(
                Container(start, is_object, pointer, self.subschema, None if is_object else 0, previous_end=self.offset)
            )
            return Lexeme(role, start, self.offset, text, pointer, len(containers) - 1, start)
        if role == "close" and containers:
            closed = self.closed = containers.pop()
            self._value_end, self.done = self.offset, not containers
            return Lexeme(role, start, self.offset, text, closed.pointer, len(containers), closed.start)
        if role == "comma" and containers:
            top = containers[-1]
            top.step = top.step + 1 if isinstance(top.step, int) else None
            top.previous_end, top.has_previous, top.repeated = self._value_end, True, False
            pointer, self.expects_value = top.pointer, not top.is_object
        return Lexeme(role, start, self.offset, text, pointer, len(containers), start)


def lexemes(text: bytes) -> Iterator[Lexeme]:
    """Those of the first value in a text, which may stop anywhere."""
    cursor = JsonCursor()
    yield from cursor.read(text)
    yield from cursor.flush()


def below(pointer: str, step: str | int) -> str:
    return f"{pointer}/{str(step).replace('~', '~0').replace('/', '~1')}"


def string_value(text: bytes) -> str:
    """The string that this spells. One that is unfinished, or has a faulty escape, is taken as it stands."""
    try:
        return str(json.loads(text.decode(errors="surrogatepass"), strict=False))
    except ValueError:
        return text.decode(errors="ignore").removeprefix('"').removesuffix('"')

"""An answer's values as a tree of spans, with what the schema says at each."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Protocol

from grammars import Grammar
from grammars.cursor import JsonCursor, Lexeme, string_value
from grammars.json_values import JsonValues
from grammars.schema.grounding import Hold, hold_at
from thinkstrict.trust.folding import letters
from thinkstrict.trust.moments import moments_of

Scalar = str | Decimal | bool | None

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_MONTH = re.compile(r"\d{4}-(?:0[1-9]|1[0-2])")


class Format(Protocol):
    """What kind of text an answer is. The engine's `AnswerFormat` describes each part."""

    @property
    def kind(self) -> str: ...
    @property
    def open(self) -> str: ...
    @property
    def json_at(self) -> int | None: ...


@dataclass(eq=False)
class Value:
    pointer: str
    start: int
    end: int
    lead: int  # where the member before it ended, or else the container's bracket
    member_start: int  # of its key, if it has one
    step: str | int | None = None  # its key or index
    hold: Hold = Hold(None, "other")  # noqa: RUF009
    nullable: bool = False
    optional: bool = False  # it is a key that is not required, or an item of a list
    scalar: Scalar = None
    members: list["Value"] | None = None  # None for a scalar
    declared: list[str] = field(default_factory=list)  # an object's keys in its schema

    @property
    def left_out(self) -> list[str]:
        given = {each.step for each in self.members or ()}
        return [key for key in self.declared if key not in given]

    @property
    def is_absent(self) -> bool:
        return self.members is None and is_blank(self.scalar)

    @property
    def is_quote(self) -> bool:
        """Whether it is a free string, which is meant to be copied from the source."""
        return self.hold.kind == "free" and isinstance(self.scalar, str)

    @property
    def is_code(self) -> bool:
        """Whether it is a string under a pattern or a format, and no date or time. It is meant to be copied too."""
        if self.hold.kind != "code" or not isinstance(self.scalar, str):
            return False
        return not (moments_of(self.scalar) or _MONTH.fullmatch(self.scalar))

    @property
    def is_copied(self) -> bool:
        return self.is_quote or self.is_code

    def walk(self) -> Iterator["Value"]:
        pending = [self]
        while pending:
            yield (value := pending.pop())
            pending += reversed(value.members or ())


def is_blank(scalar: Scalar) -> bool:
    return scalar is None or (isinstance(scalar, str) and not letters(scalar) and not scalar.strip(" \t\r\n-–—?./_"))


def number_in(text: str) -> Decimal | None:
    """The number that a string is, as JSON would write it."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def scalar_of(text: bytes) -> Scalar:
    if text.startswith(b'"'):
        return string_value(text)
    if text in (b"null", b"true", b"false"):
        return json.loads(text)  # type: ignore[no-any-return]
    try:
        return number if (number := Decimal(text.decode())).is_finite() else text.decode()
    except (InvalidOperation, UnicodeDecodeError):
        return text.decode(errors="ignore")


def read_values(grammar: Grammar, format: Format, text: bytes) -> list[Value]:
    """The answer's value, or else each call's arguments. A text that was cut short gives the scalars that it has."""
    reader, roots, key_start = JsonValues(grammar, format.json_at), list[Value](), 0
    open: list[Value] = []
    for lexeme in reader.read(text):
        assert reader.cursor
        del open[lexeme.depth + (lexeme.role == "close") :]
        if lexeme.role == "key":
            key_start = lexeme.start
        elif lexeme.role == "close" and open and (closed := reader.cursor.closed):
            open[-1].end = lexeme.end
            open[-1].declared = list(closed.alternatives[0].keys) if closed.is_object else []
        elif lexeme.role in ("open", "string", "scalar"):
            if not open:  # an earlier one with this pointer turned out to be other text
                roots = [each for each in roots if each.pointer != lexeme.pointer]
            value = _value(lexeme, reader.cursor, reader.schemas, key_start)
            siblings = open[-1].members if open else roots
            assert siblings is not None
            siblings.append(value)
            open += [value] * (lexeme.role == "open")
    start = len(format.open.encode())
    if roots or format.kind not in ("json", "choice", "regex") or not (whole := text[start:].strip()):
        return roots
    scalar = scalar_of(whole) if format.kind == "json" else whole.decode(errors="ignore")
    return [Value("", start, len(text.rstrip()), start, start, scalar=scalar)]


def _value(lexeme: Lexeme, cursor: JsonCursor, schemas: tuple[str, ...], key_start: int) -> Value:
    value = Value(lexeme.pointer, lexeme.start, lexeme.end, lexeme.start, lexeme.start)
    value.hold = hold_at(schemas, cursor.path[: lexeme.depth])
    if lexeme.role == "open":
        value.members = []
    else:
        value.scalar = scalar_of(lexeme.text)
    subschema = cursor.containers[-1].subschema if lexeme.role == "open" else cursor.subschema
    value.nullable = any(node.nullable for node in subschema.alternatives)
    if lexeme.depth:
        holder = cursor.containers[lexeme.depth - 1]
        value.step, value.lead = holder.step, holder.previous_end
        if holder.is_object:
            value.member_start = key_start
            value.optional = not all(holder.step in each.required for each in holder.alternatives)
        else:
            value.optional = not any(node.prefix_items for node in holder.subschema.alternatives)
    return value

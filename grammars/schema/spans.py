"""Parses JSON text, keeping each value's span in the text and each number's exact digits."""

import json
import re
from decimal import Decimal
from typing import Any

from grammars.schema.places import below

Span = tuple[int, int]

_GAP = re.compile(r"[ \t\r\n]*")


class JsonArray(list[Any]):
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.verdicts: dict[object, Any] = {}  # the validator's memo: one result for each schema


class JsonObject(dict[str, Any]):
    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}
        self.key_spans: dict[str, Span] = {}
        self.verdicts: dict[object, Any] = {}


class RepeatedKeyError(Exception):
    def __init__(self, holder: JsonObject, span: Span, pointer: str) -> None:
        self.holder = holder
        self.span = span
        self.pointer = pointer


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


_SCALARS = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant)


def parse(text: str) -> tuple[Any, Span]:
    """The value and its span. Raises ValueError if the text is not JSON, and RepeatedKeyError."""
    start = _skip(text, 0)
    value, end = _value(text, start, "")
    if _skip(text, end) < len(text):
        raise json.JSONDecodeError("Text follows the value", text, _skip(text, end))
    return value, (start, end)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _past(text: str, at: int, mark: str) -> int:
    if not text.startswith(mark, at):
        raise json.JSONDecodeError(f"Expecting {mark!r}", text, at)
    return _skip(text, at + 1)


def _value(text: str, at: int, pointer: str) -> tuple[Any, int]:
    if not text.startswith(("[", "{"), at):
        return _SCALARS.raw_decode(text, at)
    holder, closer = (JsonArray(), "]") if text[at] == "[" else (JsonObject(), "}")
    assert isinstance(holder, JsonArray | JsonObject)
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        start = _past(text, at, ",") if holder else at
        if isinstance(holder, JsonArray):
            item, end = _value(text, start, f"{pointer}/{len(holder)}")
            holder.append(item)
            holder.spans.append((start, end))
        else:
            _past(text, start, '"')
            key, end = _SCALARS.raw_decode(text, start)
            if key in holder:
                raise RepeatedKeyError(holder, (start, end), below(pointer, key))
            holder.key_spans[key] = (start, end)
            start = _past(text, _skip(text, end), ":")
            holder[key], end = _value(text, start, below(pointer, key))
            holder.spans[key] = (start, end)
        at = _skip(text, end)
    return holder, at + 1

"""Parses JSON text, keeping each value's span in bytes and each number's exact digits."""

import json
from decimal import Decimal
from typing import Any

from grammars.cursor import lexemes, string_value

Span = tuple[int, int]


class JsonArray(list[Any]):
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.verdicts: dict[object, Any] = {}  # the validator's cache, so that it checks a value once for each schema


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


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant)


def parse(text: str) -> tuple[Any, Span]:
    """The value and its span. Raises ValueError if the text is not JSON, and RepeatedKeyError."""
    _DECODER.decode(text)
    top = JsonArray()
    holders: list[JsonArray | JsonObject] = [top]
    for lexeme in lexemes(text.encode(errors="surrogatepass")):
        holder, span = holders[-1], (lexeme.value_start, lexeme.end)
        if lexeme.role == "open":
            holders.append(JsonObject() if lexeme.text == b"{" else JsonArray())
        elif lexeme.role == "key" and isinstance(holder, JsonObject):
            if (key := string_value(lexeme.text)) in holder:
                raise RepeatedKeyError(holder, span, lexeme.pointer)
            holder.key_spans[key] = span
        elif lexeme.ends_value:
            value = (
                holders.pop() if lexeme.role == "close" else _DECODER.decode(lexeme.text.decode(errors="surrogatepass"))
            )
            _add(holders[-1], value, span)
    return top[0], top.spans[0]


def _add(holder: JsonArray | JsonObject, value: Any, span: Span) -> None:
    if isinstance(holder, JsonArray):
        holder.append(value)
        holder.spans.append(span)
    else:
        key = next(reversed(holder.key_spans))
        holder[key], holder.spans[key] = value, span

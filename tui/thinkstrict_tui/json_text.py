"""Reads JSON that may stop anywhere, as tokens that know their place, and lays it out."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Role = Literal["key", "string", "scalar", "punctuation"]

_TOKEN = re.compile(r'"(?:[^"\\]|\\.?)*+"?|[][{},:]|[^][{},:"\s]+', re.DOTALL)
_OPENERS, _CLOSERS = ("{", "["), ("}", "]")


@dataclass(frozen=True)
class Token:
    text: str
    role: Role
    pointer: str  # of the value that it is, names, opens or closes
    offset: int
    depth: int


def tokens(source: str) -> Iterator[Token]:
    steps: list[int | str] = []  # an index for each open array, and a key for each open object
    previous = ""
    for found in _TOKEN.finditer(source):
        text = found[0]
        role: Role = "string" if text[0] == '"' else "punctuation" if text in "{}[],:" else "scalar"
        if steps and text in _CLOSERS:
            steps.pop()
        elif steps and isinstance(steps[-1], int):
            steps[-1] += text == ","
        elif steps and role == "string" and previous != ":":
            role, steps[-1] = "key", _step(text)
        yield Token(text, role, "".join(f"/{step}" for step in steps), found.start(), len(steps))
        if text in _OPENERS:
            steps.append(0 if text == "[" else "")
        previous = text


def indented(source: str) -> Iterator[tuple[str, Token]]:
    """Each token, after the whitespace that goes before it."""
    previous = ""
    for token in tokens(source):
        opened, closing = previous in _OPENERS, token.text in _CLOSERS
        if previous == "," or opened != closing:
            yield "\n" + "  " * token.depth, token
        else:
            yield " " * (previous == ":"), token
        previous = token.text


def line_of(source: str, pointer: str) -> int | None:
    offset = next((token.offset for token in tokens(source) if token.pointer == pointer), None)
    return None if offset is None else source.count("\n", 0, offset) + 1


def _step(key: str) -> str:
    try:
        return str(json.loads(key)).replace("~", "~0").replace("/", "~1")
    except ValueError:  # the text stops inside this key
        return ""

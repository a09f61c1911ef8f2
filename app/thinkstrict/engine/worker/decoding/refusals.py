"""Notices when the grammar refuses most of the model's probability, and tells which value that is about."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grammars.cursor import WHITESPACE, below
from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.engine.worker.decoding.closed_set import GOES_ON
from thinkstrict.engine.worker.decoding.sampling import likeliest
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.decoding.steering import END
from thinkstrict.engine.worker.tokens import Logits

_WEIGHED = 16  # tokens, at a step whose likeliest one was refused
_MOST = 0.5
_NUMBER_AND_COMMA = re.compile(rb"-?[\d.]+,\Z")


class Place(NamedTuple):
    """The value that a refusal is about."""

    pointer: str
    before: bytes | None = None  # the answer up to the start of a scalar. None for a container, which is not probed
    is_json: bool = True


def refused_value(
    state: DecodingState, format: AnswerFormat, logits: Logits, allows: Callable[[int], bool]
) -> tuple[Place, int] | None:
    """The value in which over half of the probability is refused, and the likeliest of those tokens."""
    refused: defaultdict[str, list[tuple[Place, int]]] = defaultdict(list)
    for token in likeliest(logits, _WEIGHED).tolist():
        if allows(token):
            continue
        if place := _place(state, format, END if token in state.vocabulary.ends else state.piece(token)):
            refused[place.pointer].append((place, token))
    if not refused:
        return None
    weights = np.exp(logits - logits.max())
    likeliest_value = max(refused.values(), key=lambda each: sum(weights[token] for _, token in each))
    return likeliest_value[0] if sum(weights[token] for _, token in likeliest_value) > _MOST * weights.sum() else None


def _place(state: DecodingState, format: AnswerFormat, piece: bytes) -> Place | None:
    """None if the token is refused for its whitespace, for a key, or for the punctuation of an object."""
    opening = format.open.encode()
    if not state.cursor or not state.cursor.containers:
        if format.kind not in ("json", "choice", "regex") or state.values.calls or not state.text.startswith(opening):
            return None
        if not state.cursor and format.calls and state.text and format.calls.markup.encode().startswith(state.text[:2]):
            return None  # a call has begun
        is_container = (
            format.kind == "json"
            and not state.text[len(opening) :]
            and not set(state.matcher.next_bytes()) & set(b'"-0123456789tfn')
        )
        if format.kind == "choice" and state.matcher.can_end() and not GOES_ON.match(state.text[-1:] + piece):
            return None  # it has chosen, and would give its reasons
        if not is_container:
            return Place("", opening, is_json=False)
    if place := _in_longer_number(state, piece):
        return place
    matcher, values, text = state.matcher.clone(), state.values.fork(), bytearray(state.text)
    for byte in (bytes([each]) for each in piece):
        if not (values.cursor and values.cursor.in_string):
            space = b" " * matcher.feed(b" ") if text.endswith((b",", b":")) else b""
            text += space
            list(values.read(space))
            if byte in WHITESPACE:
                continue
        if not matcher.feed(byte):
            break
        text += byte
        list(values.read(byte))
    else:
        return None
    cursor = values.cursor
    if not cursor or not cursor.containers or cursor.at_key:
        return None
    top = cursor.containers[-1]
    if cursor.pending == "string" or (cursor.pending and byte not in b",]}\0"):
        return Place(cursor.pointer, bytes(text[: -len(cursor.pending_text)]))
    if cursor.expects_value and byte != b"]":
        return Place(cursor.pointer, None if byte in b"[{" else bytes(text))
    if cursor.pending and not set(matcher.next_bytes()) & set(b",]}"):  # the number is not long enough
        return Place(cursor.pointer, bytes(text[: -len(cursor.pending_text)]))
    return Place(top.pointer) if not top.is_object and byte in b",]" else None  # one more item, or one fewer


def _in_longer_number(state: DecodingState, piece: bytes) -> Place | None:
    """A space after a number may lead on to `130 + 20`, and a digit after its comma makes it `1,237`."""
    cursor = state.cursor
    if not cursor or not cursor.containers:
        return None
    if piece == b" " and cursor.pending == "scalar" and cursor.pending_text[-1:].isdigit():
        return Place(cursor.pointer, bytes(state.text[: -len(cursor.pending_text)]))
    top = cursor.containers[-1]
    if piece[:1].isdigit() and cursor.at_key and not cursor.pending and top.keys:
        number = _NUMBER_AND_COMMA.search(state.text, max(0, len(state.text) - 64))
        return number and Place(below(top.pointer, list(top.keys)[-1]), bytes(state.text[: number.start()]))
    return None

"""Finds the values of a JSON answer in which the grammar refused most of the model's probability."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from thinkstrict.engine.worker.decoding.sampling import Logits, likeliest
from thinkstrict.engine.worker.kv_cache import common_prefix
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_WEIGHED = 16  # tokens, at a step whose likeliest one was refused
_MOST = 0.5
_SPACE = b" \t\r\n"
_END = b"\0"
_ANY_BYTE = range(256)
_MORE_OF_A_NUMBER = b"0123456789.eE"
_LEXEMES = re.compile(rb'"(?:[^"\\]|\\.)*"|[\[\]{},:]|[^\s"\[\]{},:]+')
_OUTSIDE_STRINGS = re.compile(rb'(?:[^"]++|"(?:[^"\\]++|\\.)*+")*+')


@dataclass(frozen=True)
class _Refusal:
    step: int  # the answer's length when the token was refused
    taken: bytes  # the start of it that the grammar did allow
    byte: int  # the first that it did not
    probability: float


class Overrulings:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._refusals: list[_Refusal] = []

    def note(self, logits: Logits, matcher: Matcher, text: bytes) -> None:
        """Called at a step whose likeliest token is illegal, with the text that the matcher has passed."""
        weights = np.exp(logits - logits.max())
        total = float(weights.sum())
        in_string = _OUTSIDE_STRINGS.fullmatch(text) is None
        for token in likeliest(logits, _WEIGHED).tolist():
            piece = _END if token in self._vocabulary.ends else self._vocabulary.pieces[token]
            if not matcher.allows(token) and (refused := _first_refused(matcher.clone(), piece, in_string)):
                self._refusals.append(_Refusal(len(text), *refused, float(weights[token]) / total))

    def cut(self, length: int) -> None:
        self._refusals = [refusal for refusal in self._refusals if refusal.step < length]

    def pointers(self, answer: bytes) -> tuple[str, ...]:
        by_offset = defaultdict(list)
        for refusal in self._refusals:
            # It is placed where the wanted token and the answer part, unless the token went on to another value.
            shared = common_prefix(refusal.taken, answer[refusal.step : refusal.step + len(refusal.taken)])
            if not set(refusal.taken[shared:]) & set(b'",:]}'):
                by_offset[refusal.step + shared].append(refusal)
        shares: defaultdict[tuple[int, str], float] = defaultdict(float)
        for offsets, telling, pointer in _values(answer) if by_offset else ():
            for refusal in (each for offset in offsets for each in by_offset.get(offset, ())):
                shares[refusal.step, pointer] += refusal.probability * (refusal.byte in telling)
        return tuple(dict.fromkeys(pointer for (_, pointer), share in shares.items() if share > _MOST))


def _first_refused(position: Matcher, piece: bytes, in_string: bool) -> tuple[bytes, int] | None:
    """What the grammar takes of a token, and the byte that it refuses. None if only the token's layout is wrong."""
    taken = b""
    for byte in piece:
        if not in_string:
            taken += b" " * position.feed(b" ")
        if in_string or byte not in _SPACE:
            if not position.feed(bytes([byte])):
                return taken, byte
            taken += bytes([byte])
            in_string ^= byte == ord('"')
    return None


def _values(answer: bytes) -> Iterator[tuple[range, Container[int], str]]:
    """Offsets, the refused bytes that there say something of a value, and that value's pointer. Keys are left out."""
    path: list[str | int] = []
    lexemes = list(_LEXEMES.finditer(answer))
    for lexeme, following in zip(lexemes, [*lexemes[1:], None], strict=True):
        text, (start, end) = lexeme[0], lexeme.span()
        index = path[-1] if path else None
        if text in (b",", b"]") and isinstance(index, int):  # the model wanted one more item, or one fewer
            yield range(start, end), b",]", _pointer(path[:-1])
            path[-1] = index + 1
        if text in (b"[", b"{"):
            path.append(0 if text == b"[" else "")
        elif text in (b"]", b"}"):
            path.pop()
        elif following and following[0] == b":":
            path[-1] = json.loads(text)
        elif text not in (b",", b":"):
            yield range(start, end), _ANY_BYTE, _pointer(path)
            yield range(end, end + text[-1:].isdigit()), _MORE_OF_A_NUMBER, _pointer(path)


def _pointer(path: list[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)

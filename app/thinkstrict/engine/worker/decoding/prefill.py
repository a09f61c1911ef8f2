"""Joins a prefill to what the model writes next, and passes it through the grammar."""

import re

import numpy as np

from thinkstrict.engine.protocol.events import JobError
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_JSON_PIECES = re.compile(rb'(?P<space>[ \t\r\n]+)|"(?:[^"\\]|\\.?)*"?|[^" \t\r\n]+', re.DOTALL)
_SHOWN_BYTES = 24


def heal(vocabulary: Vocabulary, prefill: str, markers: frozenset[int] = frozenset()) -> tuple[list[int], bytes]:
    """The prefill's tokens but the last, and that one's bytes, with which the model's first token must begin.

    A model that has only ever seen `":` as one token is lost after a lone `"`.
    """
    tokens = vocabulary.encode_markup(prefill) if markers else []
    if not markers or not vocabulary.specials_in([prefill]) <= markers:
        tokens = vocabulary.encode_text(prefill)
    if not tokens or vocabulary.ragged[tokens[-1]] or not prefill.encode().endswith(vocabulary.pieces[tokens[-1]]):
        return tokens, b""
    return tokens[:-1], vocabulary.pieces[tokens[-1]]


def require_prefix(vocabulary: Vocabulary, logits: Logits, owed: bytes) -> None:
    if owed:
        tokens = vocabulary.starting_with(owed)
        kept = logits[tokens]
        logits[:] = -np.inf
        logits[tokens] = kept


def pass_prefill(matcher: Matcher, prefill: bytes, *, json: bool) -> None:
    """Moves the matcher past the prefill, or says where the grammar can't follow it."""
    for piece in _JSON_PIECES.finditer(prefill) if json else re.finditer(rb".+", prefill, re.DOTALL):
        taken = matcher.feed(piece[0])
        # The grammar bounds whitespace so that a model can't run away in it. A prefill may have any amount.
        spare = piece.lastgroup == "space" and (taken or not piece.start() or matcher.can_end())
        if taken < len(piece[0]) and not spare:
            before = prefill[: piece.start() + taken].decode(errors="ignore")
            found = prefill.decode()[len(before)]
            raise JobError(
                "prefill",
                f"the constraint can't continue the prefill: at offset {len(before)} it has {found!r}, "
                f"where {_expected(matcher)} was expected: {_around(prefill.decode(), len(before))}",
            )


def _around(text: str, offset: int) -> str:
    """The text near an offset, on one line and with a mark before that character, as in `{"age": ▶x}`."""
    start, end = max(0, offset - _SHOWN_BYTES), offset + _SHOWN_BYTES
    shown = f"{text[start:offset]}▶{text[offset:end]}"
    escaped = "".join(each if each.isprintable() else repr(each)[1:-1] for each in shown)
    return "…" * (start > 0) + escaped + "…" * (end < len(text))


def _expected(matcher: Matcher) -> str:
    options = matcher.next_bytes()
    if len(options) == 1 and not matcher.can_end():
        text = b""
        while len(options) == 1 and len(text) < _SHOWN_BYTES and not matcher.can_end():
            text += options
            matcher.feed(options)
            options = matcher.next_bytes()
        return repr(text.decode(errors="ignore"))
    plain = bytes(byte for byte in options if byte < 128).decode()
    names = [f"one of {plain[:_SHOWN_BYTES]!r}{'…' * (len(plain) > _SHOWN_BYTES)}"] if plain else []
    names += ["a character outside ASCII"] * (len(plain) < len(options)) + ["the end"] * matcher.can_end()
    return " or ".join(names)

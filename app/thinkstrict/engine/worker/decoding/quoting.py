"""The token filter of a grounded answer: a free string may only go on as some passage of the sources does.

It compares letters and digits, so the model may keep its own case and punctuation. Whether the passage means the same
is judged once the answer is whole. A string that can't go on as a quote, as under a long `minLength`, is let go.
"""

import codecs
import json
import re
from collections.abc import Callable

import numpy as np

from grammars.cursor import string_value
from grammars.schema.grounding import Hold, hold_at
from thinkstrict.engine.worker.decoding.sampling import keep_only, likeliest
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.folding import letters
from thinkstrict.trust.quotes import Quotes
from thinkstrict.trust.values import is_blank

_CANDIDATES = 256
_CLOSERS = 16
_MOST_MARKS = 4  # in a row that the source does not have there
_MOST_REFUSALS = 4  # in a row, after which the string is closed if it can be
_HALF_ESCAPE = re.compile(rb"(?<!\\)((?:\\\\)*)(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?\Z")


class QuoteFilter:
    def __init__(self, quotes: Quotes, is_held: Callable[[Hold], bool]) -> None:
        self._quotes = quotes
        self._is_held = is_held
        self._refusals = 0
        self._is_steered = False  # in the string that is open

    def allows(self, state: DecodingState, token: int) -> bool:
        """A model may say that there is no value with a blank string, but is not steered into one."""
        cursor = state.cursor
        in_string = cursor is not None and cursor.pending == "string"
        is_loose = cursor and in_string and not self._is_begun(cursor.pending_text)
        self._is_steered &= in_string
        allowed = bool(is_loose) or self.fits(state, state.piece(token), may_be_blank=not self._is_steered)
        self._refusals = 0 if allowed else self._refusals + 1
        self._is_steered |= not allowed
        return allowed

    def restrict(self, state: DecodingState, logits: Logits) -> None:
        """Leaves the likeliest tokens that fit, and those that copy the source or close the string."""
        vocabulary, closer = state.vocabulary, state.translation.closer if state.translation else b'"'
        quotes = vocabulary.starting_with(closer[:1])
        closers = quotes[likeliest(logits[quotes], _CLOSERS)].tolist()
        closers += vocabulary.encode_markup(closer.decode(errors="ignore"))[:1]
        others = [*likeliest(logits, _CANDIDATES).tolist(), *self._copying(state)]
        fitting: list[int] = []
        for tokens in [closers] * (self._refusals >= _MOST_REFUSALS) + [closers + others]:
            legal = (each for each in dict.fromkeys(tokens) if state.position.allows(each))
            fitting = fitting or [each for each in legal if self.fits(state, state.piece(each), may_be_blank=False)]
        keep_only(logits, np.array(fitting, dtype=np.intp))

    def _copying(self, state: DecodingState) -> list[int]:
        if not state.cursor or state.cursor.pending != "string":
            return []
        begun, half = _decoded(state.cursor.pending_text)
        passages = (self._quotes.text[at : at + 16] for at in self._quotes.continuations(begun))
        # The model may have written the punctuation that comes next.
        texts = {text for each in passages for text in (each, re.sub(r"^\W+", "", each))}
        spelled = (spelling for each in sorted(texts) for spelling in _spellings(each))
        return [
            token
            for each in spelled
            if each.startswith(half)
            for token in state.vocabulary.spell(each[len(half) :])[:1]
        ]

    def fits(self, state: DecodingState, more: bytes, *, may_be_blank: bool = True) -> bool:
        values = state.values.fork()

        def is_quoted() -> bool:
            assert values.cursor
            hold = hold_at(values.schemas, values.cursor.path)
            return values.is_certain and hold.kind == "free" and self._is_held(hold)

        for lexeme in values.read(more):
            if lexeme.role == "string" and is_quoted():
                text = string_value(lexeme.text)
                is_quote = any(self._quotes.matches(text)) and self._quotes.has_symbols_of(text)
                if not (is_quote or (may_be_blank and is_blank(text))):
                    return False
        cursor = values.cursor
        return not (cursor and cursor.pending == "string" and is_quoted()) or self._is_begun(cursor.pending_text)

    def _is_begun(self, pending: bytes) -> bool:
        begun, half = _decoded(pending)
        tail, source = begun[-_MOST_MARKS - 1 :], self._quotes.text
        if len(tail) > _MOST_MARKS and not letters(tail) and tail not in source:
            return False
        if not self._quotes.has_symbols_of(begun):
            return False
        if half and not letters(begun):
            return any(half in each for each in _spellings(source))
        ahead = (source[at : at + _MOST_MARKS] for at in self._quotes.continuations(begun))
        return any(half in each for text in ahead for each in _spellings(text))


def _spellings(text: str) -> list[bytes]:
    """Inside a JSON string: as UTF-8, and with escapes."""
    return [json.dumps(text, ensure_ascii=escaped)[1:-1].encode() for escaped in (False, True)]


def _decoded(pending: bytes) -> tuple[str, bytes]:
    """The text of a string that has begun, and the bytes of a character or an escape that is not whole yet."""
    _, size = codecs.utf_8_decode(pending, "ignore", False)
    if b"\\" in pending[-12:] and (escape := _HALF_ESCAPE.search(pending)) and escape.end(1) < size:
        return string_value(pending[: escape.end(1)] + b'"'), pending[escape.end(1) :].lower()
    return string_value(pending[:size] + b'"'), pending[size:]

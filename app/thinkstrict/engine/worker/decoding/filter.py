"""Says which tokens may come next: those that the matcher allows, that keep the text UTF-8, or that end it."""

import codecs
from collections.abc import Set

import numpy as np

from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.decoding.steering import Steering
from thinkstrict.engine.worker.tokens import Mask, Tokens

_FEW_BYTES = 12


class GrammarFilter:
    """The sampler's `TokenFilter`. The answer replaces `state` when it rolls back."""

    def __init__(self, state: DecodingState, format: AnswerFormat, ends: Set[int], steering: Steering) -> None:
        self.state, self.steering, self.ends = state, steering, ends
        self._format = format
        self._vocabulary = vocabulary = state.vocabulary
        # A model that is done writes its closing tag, not end-of-text, so the start of that tag counts as an end.
        close = format.close.encode()
        starts = (space + close[:size] for space in (b"", b" ", b"\n") for size in range(1, len(close) + 1))
        self._tag_starts = {token for start in starts for token in vocabulary.spell(start)[:1]}
        self._closers: Tokens = np.fromiter({*ends, *self._tag_starts}, dtype=np.intp)
        self._odd = vocabulary.ragged.copy()  # tokens that the matcher alone can't judge
        self._odd[self._closers] = True

    @property
    def owed(self) -> bytes:
        return self.steering.owed(self.state.text)

    def can_end(self) -> bool:
        state = self.state
        if state.half_character or self.owed or not state.matcher.can_end():
            return False
        return self._format.kind != "prose" or bool(state.text.strip())

    def allows(self, token: int) -> bool:
        verdict = self._fits(token) if self.state.translation else self.state.matcher.allows(token)
        return self._review(token, verdict) if self._odd[token] or self.state.half_character else verdict

    def allowed(self, tokens: Tokens) -> Mask:
        if self.state.translation:
            return np.array([self.allows(token) for token in tokens.tolist()], dtype=np.bool_)
        verdicts = self.state.matcher.allowed(tokens)
        for place in range(len(tokens)) if self.state.half_character else np.flatnonzero(self._odd[tokens]):
            verdicts[place] = self._review(int(tokens[place]), bool(verdicts[place]))
        return verdicts

    def plausible(self) -> Mask:
        """Goes by a token's first byte and, if few are allowed, its second: half of all tokens start with a space."""
        matcher = self.state.position
        pairs = np.zeros((256, 256), dtype=np.bool_)
        firsts = matcher.next_bytes()
        pairs[list(firsts)] = len(firsts) > _FEW_BYTES
        for first in firsts if len(firsts) <= _FEW_BYTES else ():
            ahead = matcher.clone()
            ahead.feed(bytes([first]))
            pairs[first, [0, *ahead.next_bytes(), *self._vocabulary.bytes_without_token]] = True
        mask = pairs.ravel().take(self._vocabulary.first_pairs)
        mask[self._closers] = True
        return mask

    def _fits(self, token: int) -> bool:
        state = self.state
        assert state.translation
        meanings = state.translation.meanings(token)
        return any(
            self.steering.admits(state.text, each) and _is_utf8(state.half_character + each) for each in meanings
        )

    def _review(self, token: int, verdict: bool) -> bool:
        if token in self.ends or (token in self._tag_starts and not verdict):
            return self.can_end()
        state = self.state
        return verdict and bool(state.translation or _is_utf8(state.half_character + self._vocabulary.pieces[token]))


def _is_utf8(data: bytes) -> bool:
    """Whether these bytes begin valid text. The matcher lets overlong forms through, and stops reading at a NUL."""
    try:
        codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    return b"\0" not in data

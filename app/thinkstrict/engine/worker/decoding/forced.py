"""Tokenises text that the grammar forces, instead of letting the model choose its tokens.

A model that wanted another key would write this one in whatever fragments are legal: `s`, `enti`, `ment`.
The text is the same, but it costs more passes, and the model then reads tokens that it was never trained on.
"""

from grammars.cursor import JsonCursor
from thinkstrict.engine.worker.llama.matcher import Position
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_LOOK_AHEAD = 48  # bytes, which is more than a token has
_MOST_CHECKED = 256


def may_skip_logits(cursor: JsonCursor, text: bytes) -> bool:
    """Inside a key, but not right after `1,`, where they show whether the model meant `1,237`."""
    return cursor.at_key and not (text[-1:] == b"," and text[-2:-1].isdigit())


class Speller:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._known = b""  # the start of the forced text at the matcher's place
        self._whole = False  # a choice follows it

    def token(self, matcher: Position) -> int | None:
        """The next token, or None if the model has a choice, even only of a token that goes past the forced text."""
        vocabulary = self._vocabulary
        forced = self._forced(matcher)
        if not forced:
            return None
        longer = vocabulary.starting_with(forced)
        if len(longer) > _MOST_CHECKED or any(vocabulary.pieces[t] != forced for t in longer[matcher.allowed(longer)]):
            return None
        for token in vocabulary.encode_markup(forced.decode(errors="ignore"))[:1]:
            if forced.startswith(vocabulary.pieces[token]):
                return token
        return None

    def passed(self, piece: bytes) -> None:
        self._known = self._known[len(piece) :]
        self._whole = self._whole and bool(self._known)

    def _forced(self, matcher: Position) -> bytes:
        if not self._whole and len(self._known) < _LOOK_AHEAD:
            ahead = matcher.clone()
            ahead.feed(self._known)
            while len(self._known) < 2 * _LOOK_AHEAD and len(only := ahead.next_bytes()) == 1 and not ahead.can_end():
                self._known += only
                ahead.feed(only)
            self._whole = len(self._known) < 2 * _LOOK_AHEAD
        return self._known

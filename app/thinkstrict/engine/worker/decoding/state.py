"""The state of a constrained answer. It can be forked and rolled back, which redraws and probes both do.

The KV cache is the one part that is not here: its sequence truncates it to whatever `tokens` still shares with it.
"""

import codecs
import copy
from bisect import bisect_right
from collections.abc import Callable

from grammars.cursor import JsonCursor, Lexeme
from grammars.json_values import JsonValues
from thinkstrict.engine.worker.decoding.output import Output
from thinkstrict.engine.worker.decoding.translation import Translation
from thinkstrict.engine.worker.llama.matcher import Matcher, Position
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary


class DecodingState:
    def __init__(self, vocabulary: Vocabulary, matcher: Matcher, values: JsonValues, output: Output) -> None:
        self.vocabulary = vocabulary
        self.matcher = matcher
        self.values = values
        self.output = output
        self.text = bytearray()  # the prefill, and then what the model wrote
        self.tokens: list[int] = []
        self.ends: list[int] = []  # of each token in `text`
        self.half_character = b""
        self.repeated_key: Lexeme | None = None  # the first, until it is taken back
        self.translation: Translation | None = None  # if set, `text` has JSON where the tokens have tagged parameters
        self._undecided: frozenset[int] = frozenset()  # the numbers of tokens after which that was undecided
        self._origin: DecodingState | None = None

    @property
    def cursor(self) -> JsonCursor | None:
        """Inside a JSON value."""
        return self.values.cursor

    @property
    def position(self) -> Position:
        """It says which tokens may come next, where `matcher` says how `text` may go on."""
        return self.translation or self.matcher

    def piece(self, token: int) -> bytes:
        """What the token would add to `text`, whether or not the grammar allows it."""
        if not (translation := self.translation):
            return self.vocabulary.pieces[token]
        return next(iter(translation.meanings(token) or translation.unchecked().meanings(token)), b"")

    def free_reader(self) -> Callable[[int], bytes | None]:
        """Gives the text of each token in turn that might be written from here, with no grammar."""
        return self.translation.unchecked().take if self.translation else self.vocabulary.pieces.__getitem__

    def set_origin(self) -> None:
        """Rolling back goes no further than here."""
        self._origin = self.fork()

    def fork(self) -> "DecodingState":
        other = copy.copy(self)
        other.matcher, other.values, other.output = self.matcher.clone(), self.values.fork(), self.output.fork()
        other.text, other.tokens, other.ends = bytearray(self.text), list(self.tokens), list(self.ends)
        other.translation = self.translation and self.translation.clone()
        return other

    def rolled_back(self, length: int) -> "DecodingState":
        """The state after the tokens that lie wholly within the first `length` bytes. A matcher can't step back."""
        count = bisect_right(self.ends, length)
        while count in self._undecided:
            count -= 1
        return self.after(count)

    def after(self, count: int) -> "DecodingState":
        """The state after the first `count` tokens."""
        assert self._origin
        other = self._origin.fork()
        other._origin = self._origin
        for token in self.tokens[:count]:
            other.append(token)
        return other

    def at(self, length: int) -> "DecodingState":
        """The state after exactly `length` bytes, to look at. Its `tokens` may stop short of that."""
        other = self.rolled_back(length)
        other.feed(bytes(self.text[len(other.text) : length]))
        return other

    def append(self, token: int) -> bool:
        """Moves past the token, if the grammar allows it."""
        if self.translation:
            if (meant := self.translation.take(token)) is None:
                return False
            self.feed(meant)
            self._undecided |= {len(self.tokens) + 1} if self.translation.is_undecided else set()
        elif self.matcher.accept(token):
            self.read(self.vocabulary.pieces[token])
        else:
            return False
        self.tokens.append(token)
        self.ends.append(len(self.text))
        return True

    def feed(self, data: bytes) -> bool:
        """Moves past as many of these bytes as the grammar allows, and says whether that was all."""
        taken = self.matcher.feed(data)
        self.read(data[:taken])
        return taken == len(data)

    def read(self, data: bytes) -> None:
        """Moves everything but the matcher."""
        self.text += data
        if self.half_character or not data.isascii():
            pending = self.half_character + data
            self.half_character = pending[codecs.utf_8_decode(pending, "ignore", False)[1] :]
        values = self.values
        for lexeme in values.read(data):
            assert values.cursor
            if values.is_certain or not lexeme.ends_value:
                self.output.take(lexeme, values.cursor, self.text)
            else:
                self.output.abandon()
            if lexeme.role == "key" and values.is_certain and values.cursor.containers[-1].repeated:
                self.repeated_key = self.repeated_key or lexeme
        if values.cursor:
            self.output.value_began(values.cursor, self.text)

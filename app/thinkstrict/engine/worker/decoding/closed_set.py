"""The options of an enum, a choice or a boolean, and the ways in which a model may spell each."""

import functools
import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grammars.cursor import WHITESPACE, string_value
from thinkstrict.engine.worker.decoding.steering import END
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.tokens import Tokens, common_prefix

#: An option's last byte, and one that may make it another value.
GOES_ON = re.compile(rb"(?s).[\w+#%-]|\d[.,]")
_GAPS, _GAPS_AND_HYPHENS = bytes.maketrans(b"_", b" "), bytes.maketrans(b"_-", b"  ")
_MANY = 256  # spellings. Among more, those that share a token with an earlier one are not tokenised themselves
_MOST_TOLD_APART = 64
_LOOK_AHEAD = 96  # bytes


class _Spelling(NamedTuple):
    text: bytes
    option: int
    is_closed: bool  # it shows its own end, as `"fuel"` and `true` do, and `fuel` and `12` don't


class ClosedSet:
    """It reads the model's own text, so it knows spellings that the grammar would refuse, such as `Yes` for `yes`."""

    def __init__(self, options: tuple[str, ...], vocabulary: Vocabulary, *, is_json: bool, is_field: bool) -> None:
        """`options` are as the grammar has them, and so JSON texts if `is_json`."""
        self.texts = [each.encode() for each in options]
        self.names = _names(self.texts) if is_json else list(options)
        self.vocabulary, self.is_json = vocabulary, is_json
        self._gaps = _GAPS if any("-" in each for each in options) else _GAPS_AND_HYPHENS
        self._is_loose = len(set(map(self._folded, self.texts))) == len(options)
        spellings = [
            _Spelling(text, option, is_json and not text[-1:].isdigit()) for option, text in enumerate(self.texts)
        ]
        spellings += [other for each in spellings for other in _respelled(each, is_json=is_json, is_field=is_field)]
        self._by_key = {self._key(each.text): each for each in reversed(spellings)}
        self._keys = sorted(self._by_key)
        self._options: Tokens = np.array([self._by_key[key].option for key in self._keys], dtype=np.intp)
        #: In a field whose options differ in their first tokens, that token is taken to decide.
        self.is_told_apart = is_field and len(options) <= _MOST_TOLD_APART and all(map(self._has_own_start, self.texts))

    def begun(self, text: bytes) -> Tokens:
        """The options that this text may go on to spell."""
        places = self._places(self._key(text))
        found = self._options[places.start : places.stop]
        return np.unique(found) if len(found) > 1 else found

    def ended(self, text: bytes, added: int) -> int | None:
        """The option whose ending is in the last `added` bytes of the text."""
        key = self._key(text)
        text = text[len(text) - len(key) :]
        for size in range(len(key), max(len(key) - added, 0) - 1, -1):
            if not (spelling := self._by_key.get(key[:size])):
                continue
            if size == len(key):
                has_ended = spelling.is_closed and len(self._places(key)) == 1
            elif self._places(key[: size + 1]):
                has_ended = False
            else:
                has_ended = spelling.is_closed or self._is_ending(text[:size][-1:], text[size : size + 1])
            return spelling.option if has_ended else None
        return None

    def has_content(self, text: bytes) -> bool:
        """Whether it has more than the space and the quote that lead up to an option."""
        return self._key(text) not in (b"", b'"')

    def next_tokens(self, text: bytes, lead: bytes) -> set[int]:
        """The token with which the tokeniser would go on, for each spelling. `lead` is usual before an option."""
        key, found = self._key(text), set()
        places = self._places(key)
        place = places.start
        while place < places.stop:
            rest = self._by_key[self._keys[place]].text.lstrip(WHITESPACE)[len(key) :]
            place += 1
            for token in self._tokenised(rest if text else lead + rest)[:1]:
                found.add(token)
                if len(places) > _MANY:
                    place = max(place, self._places(self._key(text + self.vocabulary.pieces[token])).stop)
        return found

    def sure_tokens(self, text: bytes) -> list[int]:
        """Those that follow in every spelling that begins so, and after which there is still something to read."""
        key = self._key(text)
        places = self._places(key)
        first, last = self._keys[places[0]], self._keys[places[-1]]
        spelling = self._by_key[first]
        tokens = self._tokenised(spelling.text.lstrip(WHITESPACE)[len(key) : common_prefix(first, last)])
        return tokens if first == last and not spelling.is_closed else tokens[:-1]

    def _key(self, text: bytes) -> bytes:
        if self._is_loose:
            return self._folded(text)
        return text.lstrip(WHITESPACE) if self.is_json else text

    def _folded(self, text: bytes) -> bytes:
        return text.lstrip(WHITESPACE).lower().translate(self._gaps)

    def _places(self, key: bytes) -> range:
        low = bisect_left(self._keys, key)
        return range(low, bisect_left(self._keys, key + b"\xff\xff", low))

    def _is_ending(self, last: bytes, following: bytes) -> bool:
        if following == END or (self.is_json and following == b","):
            return True
        return bool(last) and not GOES_ON.match(last + following)

    def _tokenised(self, text: bytes) -> list[int]:
        try:
            return self.vocabulary.encode_text(text[:_LOOK_AHEAD].decode()) if text else []
        except UnicodeDecodeError:
            return self.vocabulary.spell(text[:_LOOK_AHEAD])

    def _has_own_start(self, option: bytes) -> bool:
        text = b""
        for token in self._tokenised(b" " + option):
            text += self.vocabulary.pieces[token]
            if self.has_content(text):
                break
        return len(self.begun(text)) == 1


closed_set = functools.lru_cache(maxsize=256)(ClosedSet)


def _respelled(own: _Spelling, *, is_json: bool, is_field: bool) -> Iterator[_Spelling]:
    """With escapes, or as a float. A whole answer may also have quotes that it should lack, or lack them."""
    if not is_json:
        yield _Spelling(b'"%s"' % own.text, own.option, is_closed=True)
    elif own.text.startswith(b'"'):
        yield own._replace(text=json.dumps(string_value(own.text)).encode())
        if not is_field and own.text[1:-1].strip():
            yield _Spelling(own.text[1:-1], own.option, is_closed=False)
    elif not own.is_closed:
        yield own._replace(text=repr(float(own.text)).encode())


def _names(texts: list[bytes]) -> list[str]:
    """A string's own text, or else JSON. Where two would clash, as `"true"` and `true` do, all are JSON."""
    names = [
        string_value(each).encode(errors="replace").decode() if each[:1] == b'"' else each.decode() for each in texts
    ]
    return names if len(set(names)) == len(names) else [each.decode() for each in texts]

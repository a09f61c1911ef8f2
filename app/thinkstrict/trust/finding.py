"""Finds every passage of the sources that says a value. Each index is built once, when it is first needed."""

import datetime
import functools
import itertools
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import regex
from babel import Locale

from thinkstrict.trust.folding import Folded, letters, occurrences, plain
from thinkstrict.trust.gist import GRADE, gist
from thinkstrict.trust.languages import Languages
from thinkstrict.trust.moments import Moments, moments_of
from thinkstrict.trust.number_words import MOST_IN_WORDS, NumberWords
from thinkstrict.trust.numerals import Numeral, numerals
from thinkstrict.trust.quotes import Quotes
from thinkstrict.trust.sources import Sources, Span
from thinkstrict.trust.values import Scalar, number_in

_MOST_MARKS = 3  # that a passage may gain on each side
_GRADE = regex.compile(GRADE, regex.IGNORECASE)
_IN_A_CODE = re.compile(r"0\d|(?<=[^\W\d])\d+(?![\d.,])")  # as in a phone number, or in A4
_ADDRESS = re.compile(r"\S+@\S+|\w+://\S+")
_ADDRESS_BEFORE, _ADDRESS_AFTER = re.compile(r"\w[-._+@]\Z"), re.compile(r"[-._+@/]\w")


class Passage(NamedTuple):
    start: int
    end: int
    is_loose: bool = False  # the value is there in another case, in words, in a code or without its year


class Finder:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.quotes = Quotes(sources.text)
        self._text = sources.text
        self._found: dict[tuple[type, Scalar, bool], list[Passage]] = {}

    def find(self, value: Scalar, *, is_code: bool = False) -> list[Passage]:
        """In the order of the text. A code has a pattern or a format, which may have made it drop spaces."""
        if (key := (type(value), value, is_code)) not in self._found:
            self._found[key] = sorted(set(self._passages(value, is_code)))
        return self._found[key]

    def short_years(self, date: datetime.date) -> set[int]:
        return self._moments.short_years(date)

    def numbers_in_words(self, most: int) -> list[tuple[int, Span]]:
        """Those from 2 to `most`, ordinals too. "One" is too often no number."""
        sought = itertools.product(range(2, most + 1), (False, True))
        return [(n, each[:2]) for n, kind in sought for each in self._placed(self._words.find(n, is_ordinal=kind))]

    @functools.cached_property
    def numerals(self) -> list[Numeral]:
        """With their spans in the sources' own text."""
        folded = self._plain
        return [
            Numeral(folded.origin(start), folded.after(end), values) for start, end, values in numerals(folded.text)
        ]

    @functools.cached_property
    def _plain(self) -> Folded:
        return Folded(self._text, plain)

    @functools.cached_property
    def _languages(self) -> Languages:
        return Languages(self.sources)

    @functools.cached_property
    def _words(self) -> NumberWords:
        return NumberWords(self._plain, self._languages)

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments(self._plain, self._languages, self._words)

    @functools.cached_property
    def _by_value(self) -> dict[Decimal, list[Passage]]:
        passages = defaultdict(list)
        for start, end, values in self.numerals:
            for value in values:
                passages[value].append(Passage(start, end, is_loose=bool(_IN_A_CODE.match(self._text, start))))
        return passages

    def _passages(self, value: Scalar, is_code: bool) -> list[Passage]:
        if isinstance(value, Decimal):
            return self._number(value)
        if not isinstance(value, str):
            return []
        number = number_in(value)
        found = self._quoted(value, is_code, is_number=number is not None)
        for moment in moments_of(value):
            full, yearless = self._moments.find(moment)
            found += self._placed(full) + self._placed(yearless, is_loose=True)
        if not found and number is not None:
            return self._number(number)
        return found or (self._currency(value) if is_code else [])

    def _number(self, value: Decimal) -> list[Passage]:
        is_spelled = value.copy_abs() <= MOST_IN_WORDS and value == value.to_integral_value()
        in_words = self._placed(self._words.find(int(value)), is_loose=True) if is_spelled else []
        return self._by_value.get(value, []) + in_words

    def _currency(self, code: str) -> list[Passage]:
        """`€` and "euros" say EUR."""
        english = Locale("en")
        if code not in english.currencies:
            return []
        symbol, name = english.currency_symbols.get(code, code), english.currencies[code].split()[-1]
        spans = [(at, at + len(symbol)) for at in occurrences(self._text, symbol) if not symbol.isalpha()]
        spans += [*self.quotes.matches(name), *self.quotes.matches(f"{name}s")]
        return [Passage(*each, is_loose=True) for each in spans]

    def _placed(self, spans: Iterable[Span], *, is_loose: bool = False) -> list[Passage]:
        """From the plain text to the sources' own."""
        return [Passage(*own, is_loose) for span in spans if (own := self._plain.span(*span))]

    def _quoted(self, value: str, is_code: bool, *, is_number: bool) -> list[Passage]:
        wanted, is_address = gist(value), bool(_ADDRESS.fullmatch(value))
        bare = _without_spaces(value)

        @functools.cache
        def says_it(passage: str) -> bool:
            if is_address:
                return _without_spaces(passage) == bare
            return gist(passage) == wanted or (is_code and _without_spaces(passage) == bare)

        found = []
        for match in self.quotes.matches(value):
            for start, end in self._widened(match, value):
                passage = self._text[start:end]
                if says_it(passage):
                    if not (self._is_part(start, end, is_number) or (is_address and self._in_address(start, end))):
                        found.append(Passage(start, end, is_loose=passage != value))
                    break
        return found

    def _widened(self, match: Span, value: str) -> Iterable[Span]:
        """A match of letters with the marks that both sides have around it, and then with more of the source's."""
        text, (start, end), value = self._text, match, value.strip()
        if letters(value):
            start -= _shared_marks(value[: _marks(value)][::-1], text[max(0, start - len(value)) : start][::-1])
            end += _shared_marks(value[len(value) - _marks(value[::-1]) :], text[end : end + len(value)])
        yield start, end
        left, right = _marks(text[max(0, start - _MOST_MARKS) : start][::-1]), _marks(text[end : end + _MOST_MARKS])
        for before, after in sorted(itertools.product(range(left + 1), range(right + 1)), key=sum)[1:]:
            yield start - before, end + after

    def _is_part(self, start: int, end: int, is_number: bool) -> bool:
        """Whether the passage cuts a number, or the mark off `A-`. After a name, a space parts two numbers."""
        for offset in (start, end):
            if any(each.isdigit() for each in self._text[max(0, offset - 1) : offset + 2]):
                place = bisect_right(self.numerals, offset - 1, key=lambda each: each.start) - 1
                is_inside = place >= 0 and offset < self.numerals[place].end
                if is_inside and (is_number or not any(each.isspace() for each in self._text[offset - 1 : offset + 1])):
                    return True
        return bool(_GRADE.match(self._text, end))

    def _in_address(self, start: int, end: int) -> bool:
        return bool(
            _ADDRESS_BEFORE.search(self._text, max(0, start - 2), start) or _ADDRESS_AFTER.match(self._text, end)
        )


def _without_spaces(text: str) -> str:
    return "".join(plain(text).split())


def _marks(text: str) -> int:
    """How many characters come before the first letter or digit."""
    return next((place for place, each in enumerate(text) if letters(each)), len(text))


def _shared_marks(first: str, second: str) -> int:
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: plain(pair[0]) == plain(pair[1]), pairs))

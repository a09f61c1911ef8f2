"""Finds a number that a text spells in words, by CLDR's rules for the text's own language."""

import contextlib
import functools
import itertools
from collections.abc import Iterator

import regex
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from thinkstrict.trust.folding import Folded, occurrences, plain
from thinkstrict.trust.languages import Languages
from thinkstrict.trust.sources import Span

MOST_IN_WORDS = 10**9
_WORD = regex.compile(r"\p{Han}|[^\W\p{Han}]+|[^\s-]")  # a mark is a word, so that no number runs on past one
_REACH = 40  # characters, for two words
_STEMS = (*range(1, 21), *range(30, 101, 10))
#: Between them, their spellings have each pair of words that can follow each other in a number.
_SAMPLES = (
    *range(-20, 130),
    *(each for scale in (100, 1000, 10**6) for stem in _STEMS for each in (stem * scale, 2 * scale + stem)),
)
_KNOWN = frozenset(RbnfEngine.get_supported_languages())


class NumberWords:
    """Spans are in the plain text."""

    def __init__(self, text: Folded, languages: Languages) -> None:
        self._text, self._languages = text, languages
        self._spaced = text.text.replace("-", " ").replace("\n", " ")

    def find(self, number: int, *, is_ordinal: bool = False) -> list[Span]:
        purpose = FormatPurpose.ORDINAL if is_ordinal else FormatPurpose.CARDINAL
        ends: dict[int, int] = {}
        for language in self._languages.all & _KNOWN:
            for start, end in self._spelled(_spellings(number, language, purpose)):
                is_own = language in self._languages.at(self._text.origin(start))
                if is_own and not self._runs_on(start, end, language):
                    ends[start] = max(end, ends.get(start, 0))
        return sorted(ends.items())

    def _spelled(self, spellings: frozenset[str]) -> Iterator[Span]:
        for spelling in spellings:
            for start in occurrences(self._spaced, spelling):
                if self._text.span(start, start + len(spelling)):
                    yield start, start + len(spelling)

    def _runs_on(self, start: int, end: int, language: str) -> bool:
        """Whether it is part of a longer number, as both words of "twenty-one" are."""
        text, joins = self._text.text, _joins(language)
        own = _WORD.findall(text[start:end])
        before, after = _WORD.findall(text[max(0, start - _REACH) : start]), _WORD.findall(text[end : end + _REACH])
        around = [(*before[-size:], own[0]) for size in (1, 2)] + [(own[-1], *after[:size]) for size in (1, 2)]
        return any(each in joins for each in around)


@functools.cache
def _engine(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)


@functools.lru_cache(maxsize=4096)
def _spellings(number: int, language: str, purpose: FormatPurpose) -> frozenset[str]:
    """Some languages have no ordinals or negative numbers in CLDR. Two ASCII letters would be found anywhere."""
    words: set[str] = set()
    with contextlib.suppress(ValueError, RbnfError):
        words.update(map(plain, _engine(language).format_number(number, purpose).text_by_ruleset.values()))
    if language == "en":  # the British form, which the library does not give
        words |= {regex.sub(r"(hundred|thousand) (?=[a-z-]+$)(?!thousand|million)", r"\1 and ", each) for each in words}
    return frozenset(each.replace("-", " ") for each in words if len(each) > 2 or not each.isascii())


@functools.cache
def _joins(language: str) -> frozenset[tuple[str, ...]]:
    """The runs of two or three words inside a number, such as `twenty one` or `vingt et un`, but not `et un`."""
    samples = itertools.product(_SAMPLES, (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL))
    numbers = [_WORD.findall(each) for number, purpose in samples for each in _spellings(number, language, purpose)]
    outer = {words[place] for words in numbers for place in (0, -1)}
    runs = (tuple(words[at : at + size]) for words in numbers for size in (2, 3) for at in range(len(words) - size + 1))
    return frozenset(run for run in runs if run[0] in outer and run[-1] in outer)

"""A text with the differences that don't matter folded away, which can map a match back to the text as it was."""

import functools
import unicodedata
from collections.abc import Callable, Iterator

import numpy as np

from thinkstrict.trust.sources import BREAK, Span

_MARKS = {"\u2212": "-", "’": "'", "\u066b": ".", "\u066c": ","}  # a minus, and the Arabic separators
#: What keeps 10² and 1½ from being read as 102 and 11/2.
_LEADS = {"<super>": "^", "<fraction>": " "}


@functools.lru_cache(maxsize=1 << 16)
def _plain(character: str) -> str:
    if (digit := unicodedata.decimal(character, None)) is not None:
        return str(digit)
    if character in _MARKS or unicodedata.category(character) == "Pd":
        return _MARKS.get(character, "-")
    lead = _LEADS.get(unicodedata.decomposition(character).partition(" ")[0], "") if character.isnumeric() else ""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return lead + "".join(each for each in parts if not _is_accent(each) and unicodedata.category(each) != "Cf")


@functools.lru_cache(maxsize=1 << 16)
def _letters(character: str) -> str:
    return "".join(each for each in _plain(character) if unicodedata.category(each)[0] in "LMN" or each == BREAK)


def _is_accent(character: str) -> bool:
    return "\u0300" <= character <= "\u036f" or "\ufe00" <= character <= "\ufe0f"  # or a variation selector


def plain(text: str) -> str:
    """Without case, accents or compatibility forms, and with any script's digits and any dash as ASCII."""
    return "".join(map(_plain, text))


def letters(text: str) -> str:
    """As `plain`, with only the letters and digits."""
    return "".join(map(_letters, text))


class Folded:
    def __init__(self, original: str, fold: Callable[[str], str]) -> None:
        self._original = original
        codes, places = np.unique(np.frombuffer(original.encode("utf-32-le"), np.uint32), return_inverse=True)
        table = {code: fold(chr(code)) for code in codes.tolist()}
        self.text = original.translate(table)
        lengths = np.array([len(each) for each in table.values()], np.intp)[places]
        self._origins = np.repeat(np.arange(len(original)), lengths)

    def occurrences(self, part: str) -> Iterator[int]:
        return occurrences(self.text, part)

    def origin(self, offset: int) -> int:
        return int(self._origins[offset])

    def start_at(self, offset: int) -> int | None:
        """The offset in the original, or None if that is inside a character or a word."""
        start = self.origin(offset)
        is_inside = offset > 0 and self._origins[offset - 1] == start
        return None if is_inside or is_mid_word(self._original, start) else start

    def after(self, offset: int) -> int:
        """The offset in the original just past the character that ends at `offset`, and past its accents."""
        end = int(self._origins[offset - 1]) + 1
        while end < len(self._original) and _is_accent(self._original[end]):
            end += 1
        return end

    def span(self, start: int, end: int) -> Span | None:
        """The original's span for a match, if it is of whole words."""
        first, last = self.start_at(start), self.after(end)
        is_inside = end < len(self.text) and self._origins[end] == self._origins[end - 1]
        return None if first is None or is_inside or is_mid_word(self._original, last) else (first, last)


def occurrences(text: str, part: str) -> Iterator[int]:
    start = text.find(part) if part else -1
    while start >= 0:
        yield start
        start = text.find(part, start + 1)


def is_mid_word(text: str, offset: int) -> bool:
    """Scripts without case either have no spaces or join their particles to words, so a word can end anywhere."""
    if not 0 < offset < len(text):
        return False
    before, after = text[offset - 1], text[offset]
    if before.isdigit() or after.isdigit():
        return before.isdigit() and after.isdigit()
    if before.islower() and after.isupper():  # two words that lost the space between them
        return False
    return all(each.islower() or each.isupper() or _is_accent(each) for each in (before, after))

"""Puts Arabic and Hebrew, which a page holds as it is seen, in the order in which it is read."""

import itertools
from collections.abc import Sequence

import regex

_FROM_RIGHT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_FROM_LEFT = regex.compile(r"\p{Bidi_Class=L}")
_UNIT = regex.compile(r"[\p{Bidi_Class=L}\d]+(?:[-.,:/][\p{Bidi_Class=L}\d]+)*%?|.", regex.DOTALL)


def is_from_right(text: str) -> bool:
    if text.isascii() or not _FROM_RIGHT.search(text):
        return False
    return 2 * len(_FROM_RIGHT.findall(text)) >= len(_FROM_LEFT.findall(text))


def has_from_right(text: str) -> bool:
    return not text.isascii() and bool(_FROM_RIGHT.search(text))


def spelled(glyphs: Sequence[str]) -> str:
    """A word that is read from the right, of its glyphs from left to right. A number in it keeps its order."""
    units = _UNIT.findall("".join(glyph[::-1] if has_from_right(glyph) else glyph for glyph in glyphs))
    return "".join(reversed(units))


def reading_order(words: Sequence[str], *, is_mirrored: bool) -> list[int]:
    """The indexes of a line's words, which are given from left to right."""
    if not is_from_right(line := "".join(words)) and not (is_mirrored and has_from_right(line)):
        return _with_runs_reversed([_way(word) for word in words], -1)
    order = _with_runs_reversed([_way(word) for word in reversed(words)], 1)
    return [len(words) - 1 - index for index in order]


def _way(word: str) -> int:
    return -1 if has_from_right(word) else int(bool(_FROM_LEFT.search(word)))


def _with_runs_reversed(ways: list[int], other: int) -> list[int]:
    """A run goes from the first word that runs the `other` way to the last, with the numbers between them."""
    order = list(range(len(ways)))
    for _, group in itertools.groupby(range(len(ways)), lambda index: ways[index] == -other):
        if run := [index for index in group if ways[index] == other]:
            order[run[0] : run[-1] + 1] = reversed(range(run[0], run[-1] + 1))
    return order

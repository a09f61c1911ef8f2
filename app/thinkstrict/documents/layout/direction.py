"""Puts Arabic and Hebrew, which a page holds as it is seen, in the order in which it is read."""

import itertools
from collections.abc import Sequence

import regex

_FROM_RIGHT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_FROM_LEFT = regex.compile(r"\p{Bidi_Class=L}")
_UNIT = regex.compile(r"[\p{Bidi_Class=L}\d]+(?:[-.,:/][\p{Bidi_Class=L}\d]+)*%?|.", regex.DOTALL)
_ALEF_LAM = regex.compile("^([\u0622\u0623\u0625\u0627])(\u0644)$")  # as a ligature it is lam, then alef
_LEADING_STOP = regex.compile(r"^([.,:;])(.+)")
_FIRST_BRACKET, _LAST_BRACKET = regex.compile(r"^[)\]](?=\w)"), regex.compile(r"(?<=\S)[(\[](?=[.,:;]?$)")
_MIRRORED = str.maketrans("()[]", ")(][")


def is_from_right(text: str) -> bool:
    if text.isascii() or not _FROM_RIGHT.search(text):
        return False
    return 2 * len(_FROM_RIGHT.findall(text)) >= len(_FROM_LEFT.findall(text))


def has_from_right(text: str) -> bool:
    return not text.isascii() and bool(_FROM_RIGHT.search(text))


def spelled(glyphs: Sequence[str]) -> str:
    """A word that is read from the right, of its glyphs from left to right. A number in it keeps its order."""
    ligatures = (_ALEF_LAM.sub(r"\2\1", glyph) for glyph in glyphs)
    units = _UNIT.findall("".join(glyph[::-1] if has_from_right(glyph) else glyph for glyph in ligatures))
    return "".join(reversed(units))


def _punctuated(word: str) -> str:
    """A word of a line that is read from the right, with its stop at its end and its brackets facing inwards."""
    if not has_from_right(word):
        word = _LEADING_STOP.sub(r"\2\1", word)
    word = _FIRST_BRACKET.sub(lambda found: found[0].translate(_MIRRORED), word)
    return _LAST_BRACKET.sub(lambda found: found[0].translate(_MIRRORED), word)


def in_order(words: Sequence[str], *, is_mirrored: bool) -> list[tuple[int, str]]:
    """A line's words, which are given from left to right, as they are read. Each has the index that it had."""
    line = "".join(words)
    if not is_from_right(line) and not (is_mirrored and has_from_right(line)):
        return [(at, words[at]) for at in _with_runs_reversed([_way(word) for word in words], -1)]
    order = (len(words) - 1 - at for at in _with_runs_reversed([_way(word) for word in reversed(words)], 1))
    return [(at, _punctuated(words[at])) for at in order]


def _way(word: str) -> int:
    return -1 if has_from_right(word) else int(bool(_FROM_LEFT.search(word)))


def _with_runs_reversed(ways: list[int], other: int) -> list[int]:
    """A run goes from the first word that runs the `other` way to the last, with the numbers between them."""
    order = list(range(len(ways)))
    for _, group in itertools.groupby(range(len(ways)), lambda index: ways[index] == -other):
        if run := [index for index in group if ways[index] == other]:
            order[run[0] : run[-1] + 1] = reversed(range(run[0], run[-1] + 1))
    return order

"""Joins words into cells, and cells into lines. Gaps are measured in ems, the size of the font."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import regex

WIDE = 2.5  # ems. No justified line has a gap of this width
_VALUE = regex.compile(
    r"[-−+(]?(?:\p{Sc}|\p{Lu}{2,3}(?= |\d*[.,]\d))? ?[-−]?[.,]?\d[\d.,'/: -]*(?:[%\p{Sc}]|\p{L}{1,3})?[-)]?"
)
_NUMBER = regex.compile(r"[-−+(]?\p{Sc}?\d[\d.,']*[%\p{Sc})-]?")
_CENTS = regex.compile(r"\d[.,]\d\d$")


class Level(NamedTuple):
    """A word, on a page that is turned so that it is level."""

    text: str
    left: float
    right: float
    middle: float
    size: float
    order: int  # among the page's words
    follows: bool
    is_drawn: bool  # whether `order` tells when it was drawn. OCR can't know
    is_mirrored: bool


@dataclass(frozen=True)
class Cell:
    """Words with no wide gap between them: a table's cell, a label, or a line of prose."""

    words: tuple[Level, ...]
    left: float
    right: float
    middle: float
    size: float
    is_whole: bool = False  # it is known to be all of a table's cell, however near its neighbours are

    @classmethod
    def of(cls, words: Iterable[Level]) -> "Cell":
        ordered = sorted(words, key=lambda word: word.left)
        main = max(ordered, key=lambda word: len(word.text))
        return cls(tuple(ordered), ordered[0].left, max(word.right for word in ordered), main.middle, main.size)

    @functools.cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @functools.cached_property
    def is_value(self) -> bool:
        """A number or a date, perhaps with a short unit."""
        return bool(_VALUE.fullmatch(self.text))

    @property
    def is_label(self) -> bool:
        return self.text.endswith((":", "："))

    @property
    def is_drawn(self) -> bool:
        return self.words[0].is_drawn

    @property
    def order(self) -> int:
        return self.words[0].order

    def overlaps(self, left: float, right: float) -> bool:
        return min(self.right, right) - max(self.left, left) > 0.3 * min(self.size, self.right - self.left)

    def is_beside(self, other: "Cell") -> bool:
        return abs(self.middle - other.middle) < 0.55 * max(self.size, other.size)

    def joined(self, other: "Cell") -> "Cell":
        main = max(self, other, key=lambda cell: cell.right - cell.left)
        return replace(main, words=self.words + other.words, left=self.left, right=max(self.right, other.right))


Line = list[Cell]  # from left to right


def cells_of(words: list[Level]) -> list[Cell]:
    """In the order of the words."""
    runs: list[list[Level]] = []
    left = right = 0.0
    for word in words:
        if runs and _goes_on(runs[-1][-1], word, max(word.left - right, left - word.right)):
            runs[-1].append(word)
            left, right = min(left, word.left), max(right, word.right)
        else:
            runs.append([word])
            left, right = word.left, word.right
    return [Cell.of(run) for run in runs]


def _goes_on(last: Level, word: Level, gap: float) -> bool:
    size = max(last.size, word.size)
    if abs(word.middle - last.middle) > 0.5 * size or gap > WIDE * size:
        return False
    if not (word.is_drawn or word.follows):
        return False
    if _NUMBER.fullmatch(last.text) and _NUMBER.fullmatch(word.text):  # one number in groups, or two cells
        return gap < 0.75 * size and not _CENTS.search(last.text)
    return word.follows or gap < size


def lines_of(cells: Iterable[Cell]) -> list[Line]:
    lines: list[Line] = []
    for cell in sorted(cells, key=lambda each: each.middle):
        if lines and _belongs(cell, lines[-1]):
            lines[-1].append(cell)
        else:
            lines.append([cell])
    return [_closed_up(sorted(line, key=lambda cell: cell.left)) for line in lines]


def _belongs(cell: Cell, line: Line) -> bool:
    """The line may slope, so the nearest of its cells decides."""
    nearest = min(line, key=lambda other: max(other.left - cell.right, cell.left - other.right))
    if cell.overlaps(nearest.left + cell.size, nearest.right - cell.size):  # as a value is, on a row of dots
        return cell.middle - nearest.middle < 0.35 * min(cell.size, nearest.size)
    return cell.is_beside(nearest) and cell.middle - line[0].middle < max(cell.size, line[0].size)


def _closed_up(line: Line) -> Line:
    """Joins what was drawn apart and stands together."""
    closed = line[:1]
    for cell in line[1:]:
        last = closed[-1]
        gap = (cell.left - last.right) / max(cell.size, last.size)
        is_apart = (cell.is_whole and last.is_whole) or (cell.is_value and last.is_value)
        if (gap < 0.5 and not is_apart) or cell.text.startswith(":"):
            closed[-1] = last.joined(cell)
        else:
            closed.append(cell)
    return closed

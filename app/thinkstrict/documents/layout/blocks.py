"""Finds the blocks that stand side by side, such as two addresses or columns of prose, and takes them in turn.

When in doubt it leaves the lines whole, since a table that is read column by column loses its meaning.
"""

import itertools
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from thinkstrict.documents.layout.cells import Cell, Line, lines_of

_GUTTER = 0.55  # ems, at least
_MOST_CELLS = 6  # in the first line. More are a table's row, and a long table would be searched from each
_POSTCODE = regex.compile(r"\b\d{4,6} \p{Lu}\p{L}|\p{L},? \p{Lu}{2,3},? \d{4,5}\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b")
_LABELLED = regex.compile(r"\p{L}[ .]?[:：] ?\S")


class _Sides(NamedTuple):
    """Some lines' cells on each side of a gutter, line by line."""

    left: list[Line]
    right: list[Line]

    @property
    def pairs(self) -> list[tuple[Cell, Cell]]:
        return [(left[-1], right[0]) for left, right in zip(*self, strict=True) if left and right]


def blocks(cells: list[Cell]) -> Iterator[list[Line]]:
    lines = lines_of(cells)
    start = at = 0
    while at < len(lines):
        if sides := _side_by_side(lines[at:]):
            yield from [lines[start:at]] if start < at else []
            for side in sides:
                yield from blocks(list(itertools.chain(*side)))
            start = at = at + len(sides.left)
        else:
            at += 1
    yield from [lines[start:]] if start < len(lines) else []


def _side_by_side(lines: list[Line]) -> _Sides | None:
    """The blocks that start on the first line."""
    if len(lines[0]) > _MOST_CELLS:
        return None
    for gutter in _gutters(lines[:3]):
        whole = _beside(lines, *gutter)
        for cut, are_blocks in _SIGNS:
            count = cut(whole, lines)
            sides = _Sides(whole.left[:count], whole.right[:count])
            if _face_each_other(sides) and are_blocks(sides):
                return sides
    return None


def _gutters(lines: list[Line]) -> list[tuple[float, float]]:
    """The widest first."""
    cells = sorted(itertools.chain(*lines), key=lambda cell: cell.left)
    reaches = itertools.accumulate((cell.right for cell in cells), max)
    gaps = [(reach, cell.left) for reach, cell in zip(reaches, cells[1:], strict=False) if cell.left > reach]
    return sorted(gaps, key=lambda gap: gap[0] - gap[1])[:4]


def _beside(lines: list[Line], left: float, right: float) -> _Sides:
    """As far down as the gutter runs."""
    sides = _Sides([], [])
    for line in lines[: _until_gap(lines, 4)]:
        count = sum(cell.left - left < right - cell.right for cell in line)
        left = max([left, *(cell.right for cell in line[:count])])
        right = min([right, *(cell.left for cell in line[count:])])
        if right - left < _GUTTER * line[0].size:
            break
        sides.left.append(line[:count])
        sides.right.append(line[count:])
    return sides


def _until_gap(lines: list[Line], ems: float) -> int:
    for count, (above, line) in enumerate(itertools.pairwise(lines), 1):
        if line[0].middle - above[0].middle > ems * max(line[0].size, above[0].size):
            return count
    return len(lines)


def _face_each_other(sides: _Sides) -> bool:
    """Each side has two lines beside the other's, and they are not labels with their values."""
    left, right = ([line[0] for line in side if line] for side in sides)
    if not (left and right and _count_beside(left, right) > 1 and _count_beside(right, left) > 1):
        return False
    labels = sum(line[-1].is_label for line in sides.left if line)
    return 2 * labels <= len(left) and 2 * sum(cell.is_value for cell in right) < len(right)


def _count_beside(cells: list[Cell], others: list[Cell]) -> int:
    return sum(others[0].middle - cell.size < cell.middle < others[-1].middle + cell.size for cell in cells)


def _while_drawn_apart(sides: _Sides, _: list[Line]) -> int:
    """The lines of which one side was drawn before the other was begun."""
    orders: tuple[list[int], list[int]] = [], []
    for count, halves in enumerate(zip(*sides, strict=True)):
        for half, seen in zip(halves, orders, strict=True):
            if not all(cell.is_drawn for cell in half):
                return count
            seen += (cell.order for cell in half)
        left, right = orders
        if left and right and max(left) > min(right) and max(right) > min(left):
            return count
    return len(sides.left)


def _until_table(sides: _Sides, _: list[Line]) -> int:
    """The lines before a row of one, whose columns may leave the same gutter by chance."""

    def is_row(left: Line, right: Line) -> bool:
        has_cells = min(len(left), len(right)) > 1 and not any(cell.is_label for cell in left + right)
        return has_cells or bool(left and right and right[0].is_value)

    return next((count for count, halves in enumerate(zip(*sides, strict=True)) if is_row(*halves)), len(sides.left))


def _while_close(sides: _Sides, lines: list[Line]) -> int:
    """A heading may stand further from its block than the block's lines do from each other."""
    count = min(_until_table(sides, lines), _until_gap(lines, 2.6))
    pitches = [line[0].middle - above[0].middle for above, line in itertools.pairwise(lines[:count])]
    gaps = (
        at + 1 for at in range(1, len(pitches)) if pitches[at] > max(1.7 * pitches[at - 1], 1.8 * lines[at][0].size)
    )
    return next(gaps, count)


def _are_unrelated(sides: _Sides) -> bool:
    """Their lines are not level with each other, as a table's are."""
    level = sum(abs(left.middle - right.middle) < 0.15 * left.size for left, right in sides.pairs)
    return level < 0.85 * min(sum(map(bool, side)) for side in sides) or _stand_alone(sides) or _are_prose(sides)


def _stand_alone(sides: _Sides) -> bool:
    """Each is an address, or has labels of its own."""

    def is_address(texts: list[str]) -> bool:
        return 0 < sum(bool(_POSTCODE.search(text)) for text in texts) <= min(2, len(texts) / 2) and len(texts) < 12

    both = [[" ".join(cell.text for cell in line) for line in side if line] for side in sides]
    labelled = [
        statistics.fmean(bool(_LABELLED.search(text)) for text in texts) for texts in both if not is_address(texts)
    ]
    return all(share >= (0.5 if len(labelled) < 2 else 0.6) for share in labelled)


def _are_prose(sides: _Sides) -> bool:
    """On each side, most lines fill their column and many go on with a sentence."""

    def is_prose(cells: list[Cell]) -> bool:
        widths = [cell.right - cell.left for cell in cells]
        width = statistics.median(widths)
        is_full = width > 9 * cells[0].size and width > 0.7 * sorted(widths)[len(widths) * 9 // 10]
        return is_full and 3 * sum(cell.text[0].isalpha() and not cell.text[0].isupper() for cell in cells) > len(cells)

    left, right = [line[-1] for line in sides.left if line], [line[0] for line in sides.right if line]
    return is_prose(left) and is_prose(right)


#: How far the blocks might reach, and what then shows that they are blocks.
_SIGNS: tuple[tuple[Callable[[_Sides, list[Line]], int], Callable[[_Sides], bool]], ...] = (
    (_while_drawn_apart, _are_unrelated),
    (_until_table, _are_prose),
    (_while_close, _stand_alone),
)

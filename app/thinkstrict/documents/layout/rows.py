"""Brings a table's row onto one line, where its cells wrap or stand at different heights.

The page alone does not tell a wrapped cell from two rows. The order of drawing does: a program draws all the lines of
a cell, and then goes back up for the next one.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from thinkstrict.documents.layout.cells import Cell

Stack = list[Cell]  # lines that were drawn one after another, each just under the last

_LEADING = 1.45  # ems from line to line in one cell, at most
_NARROW = 11  # ems. The lines of such a column are always joined
_FULL = 0.6  # of a column. A line that would be shorter, even with the next word, was ended on purpose


def with_whole_rows(cells: list[Cell]) -> list[Cell]:
    rows = list(_rows(_stacks(cells)))
    edge = max(cell.right for cell in cells)
    result: list[Cell] = []
    for number, row in enumerate(rows):
        near = [stack for other in rows[max(0, number - 1) : number + 2] if other is not row for stack in other]
        result += _on_one_line(row, edge) if _is_row(row, near) else itertools.chain(*row)
    return result


def _stacks(cells: list[Cell]) -> list[Stack]:
    stacks: list[Stack] = []
    for cell in cells:
        if stacks and _is_under(stacks[-1][-1], cell):
            stacks[-1].append(cell)
        else:
            stacks.append([cell])
    return stacks


def _is_under(last: Cell, cell: Cell) -> bool:
    is_next_line = 0.7 * cell.size < cell.middle - last.middle < _LEADING * max(cell.size, last.size)
    is_complete = (last.is_label and cell.is_label) or (last.is_value and cell.is_value)
    return is_next_line and cell.is_drawn and cell.overlaps(last.left, last.right) and not is_complete


def _sides(stack: Stack) -> tuple[float, float]:
    return min(cell.left for cell in stack), max(cell.right for cell in stack)


def _distance(stack: Stack, other: Stack) -> float:
    """Down the page, in ems. It is 0 or less if they have a line in common."""
    return max(stack[0].middle - other[-1].middle, other[0].middle - stack[-1].middle) / stack[0].size


def _rows(stacks: list[Stack]) -> Iterator[list[Stack]]:
    row: list[Stack] = []
    for stack in stacks:
        if row and not _is_next_cell(stack, row):
            yield row
            row = []
        row.append(stack)
    yield row


def _is_next_cell(stack: Stack, row: list[Stack]) -> bool:
    if not stack[0].is_drawn or not row[0][0].is_drawn:
        return False
    if any(cell.overlaps(*_sides(other)) for other in row for cell in stack):
        return False
    distance = min(_distance(stack, other) for other in row)
    is_onward = _sides(stack)[0] > _sides(row[-1])[0]
    return distance < 0.5 or (is_onward and distance < (_LEADING if len(row) > 2 or len(stack) > 1 else 0.9))


def _is_row(row: list[Stack], near: list[Stack]) -> bool:
    """It is not, if its stacks are blocks of text or whole columns, or if it was drawn line by line."""
    if len(row) < 2:
        return False
    if any(_distance(other, stack) < 0.5 and other[0].overlaps(*_sides(stack)) for other in near for stack in row):
        return False
    if min(map(len, row)) > 1:  # as only a header is
        return len(row) > 2 and all(len(stack) < 4 and not any(cell.is_value for cell in stack) for stack in row)
    cells = list(itertools.chain(*row))
    steps = [(cell.middle - last.middle) / cell.size for last, cell in itertools.pairwise(cells)]
    return min(steps) < -0.3 or len(cells) == len(row) or (len(row) > 2 and len(row[0]) == 1)


def _on_one_line(row: list[Stack], edge: float) -> Iterator[Cell]:
    row = sorted(row, key=_sides)
    if len(row) == 2 and len(row[0]) == 1:  # a label goes before the first line of its text
        yield from (replace(row[0][0], middle=row[1][0].middle, is_whole=True), *row[1])
        return
    shortest = min(map(len, row))
    heights = sorted(stack[0].middle for stack in row if len(stack) == shortest)
    middle = heights[(len(heights) - 1) // 2]
    edges = [_sides(stack)[0] for stack in row[1:]] + [edge]
    for stack, right in zip(row, edges, strict=True):
        paragraphs = _paragraphs(stack, right - _sides(stack)[0])
        main = min(paragraphs, key=lambda lines: min(abs(line.middle - middle) for line in lines))
        for lines in paragraphs:
            words = tuple(word for line in lines for word in line.words)
            yield Cell(words, *_sides(lines), middle if lines is main else lines[0].middle, lines[0].size, True)


def _paragraphs(stack: Stack, width: float) -> list[Stack]:
    paragraphs = [stack[:1]]
    for last, cell in itertools.pairwise(stack):
        with_next_word = last.right - last.left + cell.size / 2 + cell.words[0].right - cell.words[0].left
        if with_next_word > _FULL * width or width < _NARROW * cell.size:
            paragraphs[-1].append(cell)
        else:
            paragraphs.append([cell])
    return paragraphs

"""Writes a block's lines. Cells are parted by `|`, and a table keeps its empty ones, so each is under its heading."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import regex

from thinkstrict.documents.layout import direction
from thinkstrict.documents.layout.cells import WIDE, Cell, Level, Line

Column = tuple[float, float]  # its left and right
Parts = Iterator[Level | str]

_MARKER = regex.compile(
    r"\(?(?:\d{1,2}(?:\.\d{1,2})*|\p{L}|[ivxIVX]{1,5})[.)]|\d{1,2}(?:\.\d{1,2})+|[^\p{Lu}\p{Lo}\d]|\[[ x]\]"
)
_TICKS = ("[x]", "[ ]")
_MOST_NOTES = 8  # lines of one cell, between two rows of a table


def written(lines: list[Line]) -> Parts:
    lines = _split_by_neighbours([_with_marker(line) for line in lines])
    breaks = _paragraph_breaks(lines)
    at = 0
    while at < len(lines):
        count, columns = _table(lines, at)
        if at:
            yield "\n\n" if at in breaks else "\n"
        if columns:
            yield from _rows(lines[at : at + count], columns)
        else:
            yield from _plain(lines[at])
        at += count


def _with_marker(line: Line) -> Line:
    """A list's number goes with its text, and a box to tick with the label that is nearest."""
    line = list(line)
    for at in reversed([at for at, cell in enumerate(line) if cell.text in _TICKS]):
        pairs = [left for left in (at - 1, at) if 0 <= left < len(line) - 1]
        gaps = {left: line[left + 1].left - line[left].right for left in pairs}
        if gaps and gaps[left := min(gaps, key=gaps.__getitem__)] < 1.2 * line[at].size:
            line[left : left + 2] = [line[left].joined(line[left + 1])]
    if len(line) == 2 and _MARKER.fullmatch(line[0].text) and not line[1].is_value:
        return [line[0].joined(line[1])]
    return line


def _pitch(above: Line, line: Line) -> float:
    return (line[0].middle - above[0].middle) / min(line[0].size, above[0].size)


def _paragraph_breaks(lines: list[Line]) -> set[int]:
    """The lines that have more room above them than their neighbours have."""
    pitches = list(itertools.starmap(_pitch, itertools.pairwise(lines)))
    near = (min(pitches[max(0, at - 2) : at + 3]) for at in range(len(pitches)))
    return {
        at
        for at, (pitch, least) in enumerate(zip(pitches, near, strict=True), 1)
        if pitch > min(4, max(1.7, 1.4 * least))
    }


def _split_by_neighbours(lines: list[Line]) -> list[Line]:
    """Cells can be as close as words are. Then a row above or below shows where they part."""
    lines = list(lines)
    rows = [at for at, line in enumerate(lines) if len(line) > 1]
    downwards = [pair for step in (1, 2) for pair in zip(rows, rows[step:], strict=False)]
    for at, other in [*downwards, *(pair[::-1] for pair in reversed(downwards))]:
        if abs(at - other) <= 3:
            lines[other] = [part for cell in lines[other] for part in _split(cell, lines[at])]
    return lines


def _split(cell: Cell, row: Line) -> Iterator[Cell]:
    under = [other for other in row if cell.overlaps(other.left, other.right)] if cell.words[1:] else []
    if len(under) > 1 and all(a.left < b.left for a, b in itertools.pairwise(cell.words)):
        first, second = under[:2]
        for at, (last, word) in enumerate(itertools.pairwise(cell.words), 1):
            is_between = last.right < second.left and word.left > first.right
            is_level = min(abs(last.right - first.right), abs(word.left - second.left), abs(word.right - second.right))
            has_number = not word.is_drawn and (word.text[-1].isdigit() or last.text[-1].isdigit())
            may_part = word.left - last.right > 0.75 * cell.size or not word.follows or has_number
            if is_between and may_part and is_level < 0.5 * cell.size:
                yield replace(Cell.of(cell.words[:at]), is_whole=True)
                yield from _split(Cell.of(cell.words[at:]), under[1:])
                return
    yield cell


def _table(lines: list[Line], start: int) -> tuple[int, list[Column]]:
    """The number of lines and the columns of the table that starts here. If none does, one line and no columns."""
    columns = [(cell.left, cell.right) for cell in lines[start]]
    if len(columns) < 2 or (len(columns) == 2 and lines[start][0].is_label):
        return 1, []
    rows = [start]
    for at in range(start + 1, len(lines)):
        line = lines[at]
        is_far = _pitch(lines[at - 1], line) > (8 if len(columns) > 3 else 4.5)
        if is_far or at - rows[-1] > (_MOST_NOTES if len(columns) > 2 else 1) + 1:
            break
        if len(line) == 1:
            if line[0].size > 1.25 * lines[rows[-1]][-1].size and _pitch(lines[at - 1], line) > 2.5:  # a heading
                break
            if at == rows[-1] + 1 and line[0].is_value and _places(line, columns):
                rows.append(at)
            continue
        is_apart = at > rows[-1] + 1 or _pitch(lines[at - 1], line) > 3.5
        wider = _with_line(columns, line)
        ends_values = _has_value(lines[rows[-1]]) and (is_apart or _pitch(lines[at - 1], line) > 2.2)
        if _is_header(line) and (len(line) > len(lines[start]) or ends_values):
            break
        if is_apart and len(line) == 2 and not _lines_up(line[0], [lines[row] for row in rows]):
            continue
        may_widen = len(rows) < 3 or not (is_apart or len(line) >= len(lines[start]) > 3)
        if wider and (len(wider) == len(columns) or may_widen):
            columns = wider
            rows.append(at)
        elif len(line) > 3 or len(columns) < 4 or len(rows) < 2:
            break
    table = [lines[at] for at in rows]
    if not _has_value(table[0]):
        columns = _with_headings(columns, table)
    if len(rows) < 2 or len(columns) < 3 or _are_labelled_values(table, columns):
        return 1, []
    return rows[-1] + 1 - start, columns


def _lines_up(cell: Cell, rows: list[Line]) -> bool:
    return any(abs(cell.left - other.left) < 0.3 * cell.size for row in rows for other in row)


def _has_value(line: Line) -> bool:
    return any(cell.is_value for cell in line)


def _is_header(line: Line) -> bool:
    return len(line) > 2 and not any(letter.isdigit() for cell in line for letter in cell.text)


def _are_labelled_values(rows: list[Line], columns: list[Column]) -> bool:
    """Such as a list of totals, in which a third cell here and there makes no column."""
    end_alike = all(row[-1].overlaps(*columns[-1]) for row in rows)
    return end_alike and not _is_header(rows[0]) and 2 * sum(len(row) == 2 for row in rows) > len(rows)


def _with_line(columns: list[Column], line: Line) -> list[Column] | None:
    """None if it does not fit: a cell spans two columns, or two share one."""
    result = list(columns)
    taken: set[int] = set()
    for cell in line:
        over = [at for at, column in enumerate(columns) if cell.overlaps(*column)]
        if len(over) > 1 or taken.intersection(over):
            return None
        if over:
            taken.add(at := over[0])
            result[at] = min(cell.left, columns[at][0]), max(cell.right, columns[at][1])
        else:
            result.append((cell.left, cell.right))
    # A row has most of its cells where the others have theirs.
    return sorted(result) if 2 * len(taken) >= min(len(line), len(columns)) else None


def _with_headings(columns: list[Column], rows: list[Line]) -> list[Column]:
    """A heading with nothing under it belongs to the values beside it that have none, as when it alone is centred."""
    columns = list(columns)

    def lacks(lines: list[Line], at: int) -> bool:
        return not any(cell.overlaps(*columns[at]) for line in lines for cell in line)

    while pairs := [
        at
        for at in range(len(columns) - 1)
        if any(lacks(rows[1:], head) and lacks(rows[:1], body) for head, body in ((at, at + 1), (at + 1, at)))
    ]:
        run = [at for count, at in enumerate(pairs) if at == pairs[0] + count]
        # Where headings and values alternate, the nearest is often the wrong one: text is set left, and numbers right.
        at = run[0] if len(run) % 2 else min(run, key=lambda at: columns[at + 1][0] - columns[at][1])
        columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
    return columns


def _places(line: Line, columns: list[Column]) -> list[int] | None:
    over = [[at for at, column in enumerate(columns) if cell.overlaps(*column)] for cell in line]
    if any(len(each) != 1 for each in over) or len({each[0] for each in over}) < len(line):
        return None
    return [each[0] for each in over]


def _with_numbers_raised(lines: list[Line], columns: list[Column]) -> list[Line]:
    """A tall row's number may stand beside a later line of its text, which is then no row of its own."""
    lines = list(lines)
    unnumbered = None
    for at, line in enumerate(lines[1:], 1):
        if not line[0].overlaps(*columns[0]):
            unnumbered = at if len(line) > 2 and _has_value(line) else unnumbered
        elif not line[0].text.isdigit() or len(line) != 2 or line[1].is_value:
            unnumbered = None
        elif unnumbered is None:  # the numbers are those of headings
            break
        else:
            lines[unnumbered], lines[at], unnumbered = [line[0], *lines[unnumbered]], line[1:], None
    return lines


def _is_remark(line: Line, columns: list[Column]) -> bool:
    """Text between the rows, or a total under them. With empty cells around it, it would look like one more row."""
    if len(line) == 1:
        return not line[0].is_value
    if len(line) > 2 or line[0].is_value or not line[1].overlaps(*columns[-1]):
        return False
    return line[0].is_label or (len(columns) > 3 and line[0].overlaps(*columns[-2]))


def _rows(lines: list[Line], columns: list[Column]) -> Parts:
    lines = _with_numbers_raised(lines, columns)
    places = [None if _is_remark(line, columns) else _places(line, columns) for line in lines]
    has_border = any(each and (each[0] > 0 or each[-1] < len(columns) - 1) for each in places)
    for number, (line, own) in enumerate(zip(lines, places, strict=True)):
        yield from "\n" if number else ""
        if not own:
            yield from _plain(line)
            continue
        cells = dict(zip(own, line, strict=True))
        for at in range(len(columns)):
            yield " |" if at else "|" if has_border else ""
            if at in cells:
                yield " " if at or has_border else ""
                yield from _words(cells[at])
        yield " |" if has_border else ""


def _plain(line: Line) -> Parts:
    yield from _words(line[0])
    for last, cell in itertools.pairwise(line):
        is_close = cell.left - last.right < WIDE / 2 * cell.size and not (cell.is_value and last.is_value)
        is_its_value = last.is_label and not cell.is_label
        yield " " if is_its_value or (is_close and not (cell.is_whole or last.is_whole)) else " | "
        yield from _words(cell)


def _words(cell: Cell) -> Parts:
    words = list(cell.words)
    if words[0].is_mirrored or direction.has_from_right(cell.text):
        words = _in_reading_order(words)
    yield words[0]
    for last, word in itertools.pairwise(words):
        if last.text.endswith("-") and last.text != "-" and word.middle - last.middle > 0.6 * word.size:
            yield word
        elif not word.text == last.text == ".":  # a row of spaced dots
            yield from (" ", word)


def _in_reading_order(words: list[Level]) -> list[Level]:
    """A wrapped cell has several lines, and each is ordered by itself."""
    ends = [at for at in range(1, len(words)) if words[at].middle - words[at - 1].middle > 0.6 * words[at].size]
    ordered: list[Level] = []
    for start, end in itertools.pairwise([0, *ends, len(words)]):
        line = words[start:end][:: -1 if words[0].is_mirrored else 1]
        order = direction.in_order([word.text for word in line], is_mirrored=words[0].is_mirrored)
        ordered += (line[at]._replace(text=text) for at, text in order)
    return ordered

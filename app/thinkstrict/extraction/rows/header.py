"""Finds a table's header: the line that has the prompt's fields, which also tells what the delimiter is."""

import csv
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from thinkstrict.errors import RunError
from thinkstrict.extraction.rows.template import folded, listed

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # in a table of one column, a comma is part of the text
HEADER_WITHIN = 30  # lines
_SAMPLE = 10  # further lines, which show what the rows look like


@dataclass(frozen=True)
class Header:
    """A reading of the record that starts at `line`."""

    line: int
    last_line: int
    cells: list[str]
    delimiter: str
    has_one_line_rows: bool = False  # so a quote that is still open at a line's end is text

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))


def find_header(lines: Callable[[], Iterable[str]], name: str, fields: Sequence[str]) -> Header:
    top = list(itertools.islice(lines(), HEADER_WITHIN + _SAMPLE))
    numbers = range(1, min(len(top), HEADER_WITHIN) + 1)
    candidates = [_reading(top, number, delimiter) for number in numbers for delimiter in DELIMITERS]
    wanted = set(map(folded, fields))
    fitting = [header for header in candidates if wanted <= set(map(folded, header.cells))]
    if not fitting:
        nearest = max(candidates, key=lambda each: (len(wanted & set(map(folded, each.cells))), each.width > 1))
        raise RunError(_no_column(name, fields, nearest))
    header = min(fitting, key=lambda each: (each.line, -each.width))
    if earlier := _true_header(header, candidates, top):
        advice = f"if line {header.line} is the header, remove the lines above it"
        raise RunError(f"{_no_column(name, fields, earlier)}; {advice}")
    for other in fitting:
        if header.width == 1 < other.width and _heads_a_table(other, top):
            raise RunError(f"{name}: line {header.line} or {other.line} could be the header; remove the title")
    for field in fields:
        if header.cells.count(field) != 1 and list(map(folded, header.cells)).count(folded(field)) > 1:
            raise RunError(f"{name}, line {header.line}: two columns could be {{{field}}}; rename one")
    if len(header.cells) == 1:
        return replace(header, delimiter=NO_DELIMITER)
    if header.delimiter == "\t":  # many programs write tabs with no quoting at all
        body = (line for line in itertools.islice(lines(), header.last_line, None) if line.strip())
        return replace(header, has_one_line_rows=all(line.count("\t") == len(header.cells) - 1 for line in body))
    return header


def _no_column(name: str, fields: Sequence[str], nearest: Header) -> str:
    missing = [f"{{{field}}}" for field in fields if folded(field) not in map(folded, nearest.cells)]
    return f"{name} has no column for {listed(missing)} of --prompt; line {nearest.line} has: {listed(nearest.cells)}"


def _reading(top: list[str], number: int, delimiter: str) -> Header:
    """A quoted cell may go on over several lines. If it is not closed properly, the line is read alone."""
    for lines, strict in ((top[number - 1 :], True), (top[number - 1 : number], False)):
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            continue
        return Header(number, number + reader.line_num - 1, cells, delimiter)
    return Header(number, number, [], delimiter)


def _rows_below(header: Header, top: list[str]) -> list[list[str]]:
    rows, number = [], header.last_line + 1
    while number <= len(top):
        row = _reading(top, number, header.delimiter)
        if row.width:
            rows.append(row.cells)
        number = row.last_line + 1
    return rows


def _heads_a_table(header: Header, top: list[str]) -> bool:
    rows = _rows_below(header, top)
    return 2 * sum(len(row) > 1 for row in rows) > len(rows)


def _true_header(found: Header, candidates: list[Header], top: list[str]) -> Header | None:
    """An earlier line that is as wide, if `found` may be just a row under it that happens to hold a field's name."""
    above = [each for each in candidates if each.delimiter == found.delimiter and each.last_line < found.line]
    wide = [each for each in above if each.width >= max(2, found.width)]
    if not wide:
        return None
    rows = _rows_below(found, top)
    for place, cell in enumerate(found.cells):  # a word over a column of numbers or dates is a heading
        column = [row[place] for row in rows if place < len(row) and row[place]]
        if cell and column and not _has_digit(cell) and all(map(_has_digit, column)):
            return None
    is_apart = not any(each.width for each in above if each.last_line == found.line - 1)
    return None if is_apart and not any(cell.isdigit() for cell in found.cells) else wide[0]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))

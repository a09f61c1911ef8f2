"""Reads the rows of a CSV file under its header."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence

from thinkstrict.errors import RunError
from thinkstrict.extraction.rows.header import NO_DELIMITER, Header
from thinkstrict.extraction.rows.record import Record
from thinkstrict.extraction.rows.template import folded

LONGEST_CELL = 2**26
_UNCLOSED = 'a quoted cell does not end at its closing quote; inside a cell, write " as ""'


def _split(lines: Iterable[str], name: str, header: Header) -> Iterator[tuple[int, list[str] | None]]:
    """Yields each row's first line and its cells, or None where they can't be told apart."""
    csv.field_size_limit(LONGEST_CELL)
    body, line, delimiter = itertools.islice(lines, header.last_line, None), header.last_line + 1, header.delimiter
    for text in body:
        rest = () if header.has_one_line_rows else body
        reader = csv.reader(itertools.chain([text], rest), delimiter=delimiter, skipinitialspace=True, strict=True)
        cells: list[str] | None
        try:
            cells = next(reader)
        except csv.Error:
            if reader.line_num > 1:  # so there is no telling where the next row starts
                raise RunError(f"{name}, line {line}: {_UNCLOSED}") from None
            cells = text.removesuffix("\n").split(delimiter) if delimiter in ("\t", NO_DELIMITER) else None
        if delimiter == "\t" and any("\n" in cell and "\t" in cell for cell in cells or ()):
            advice = "if they are separate rows, remove the quote or save the file as CSV"
            raise RunError(f"{name}, line {line}: a quote joins {reader.line_num} lines into one cell; {advice}")
        yield line, cells
        line += reader.line_num


def read_table(lines: Iterable[str], name: str, header: Header, fields: Sequence[str]) -> Iterator[Record]:
    for line, cells in _split(lines, name, header):
        if cells is None:
            yield Record(line, error=_UNCLOSED)
            continue
        repeated = header.width > 1 and list(map(folded, cells)) == list(map(folded, header.cells))
        if repeated or not any(cell.strip() for cell in cells):
            continue
        if len(cells) == 1 and any(folded(field) != folded(header.cells[0]) for field in fields):
            yield Record(line, error=f"one cell under {len(header.cells)} columns; remove it if it is a remark")
        else:
            yield _record(line, cells, header.cells)


def _record(line: int, cells: list[str], names: list[str]) -> Record:
    if any(cell.strip() for cell in cells[len(names) :]):
        return Record(line, error=f"{len(cells)} cells under {len(names)} columns; quote a cell that has the delimiter")
    return Record(line, {name: cells[at] if at < len(cells) else "" for name, at in by_name(names, cells).items()})


def by_name(names: list[str], cells: list[str]) -> dict[str, int]:
    """The index of each of a row's values. One whose heading is empty or taken is named by its column."""
    found: dict[str, int] = {}
    for index, (name, cell) in enumerate(itertools.zip_longest(names, cells, fillvalue="")):
        if name or cell.strip():
            found[name if name and name not in found else f"{name} (column {index + 1})".lstrip()] = index
    return found

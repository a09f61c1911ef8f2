"""Reads CSV. The header is the line that has the prompt's fields, which also tells what the delimiter is."""

import contextlib
import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from thinkstrict.cli.batch.record import Record
from thinkstrict.cli.batch.template import folded, listed
from thinkstrict.cli.errors import CommandError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # in a table of one column, a comma is part of the text
_HEADER_WITHIN = 30  # lines
_LONGEST_CELL = 2**26


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    delimiter: str

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))


def find_header(lines: Iterable[str], name: str, fields: Sequence[str]) -> Header:
    top = list(itertools.islice(lines, _HEADER_WITHIN))
    candidates = [header for number, line in enumerate(top, 1) for header in _readings(number, line)]
    wanted = set(map(folded, fields))
    fitting = [header for header in candidates if wanted <= set(map(folded, header.cells))]
    if not fitting:
        nearest = max(candidates, key=lambda each: (len(wanted & set(map(folded, each.cells))), each.width > 1))
        missing = [f"{{{field}}}" for field in fields if folded(field) not in map(folded, nearest.cells)]
        raise CommandError(
            f"{name} has no column for {listed(missing)} of --prompt; line {nearest.line} has: {listed(nearest.cells)}"
        )
    header = min(fitting, key=lambda each: (each.line, -each.width))
    for other in fitting:
        if header.width == 1 < other.width:
            raise CommandError(f"{name}: line {header.line} or {other.line} could be the header; remove the title")
    for field in fields:
        if header.cells.count(field) != 1 and list(map(folded, header.cells)).count(folded(field)) > 1:
            raise CommandError(f"{name}, line {header.line}: two columns could be {{{field}}}; rename one")
    return header if len(header.cells) > 1 else Header(header.line, header.cells, _NO_DELIMITER)


def _readings(number: int, line: str) -> list[Header]:
    readings = []
    for delimiter in _DELIMITERS:
        with contextlib.suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            readings.append(Header(number, [cell.strip() for cell in cells], delimiter))
    return readings or [Header(number, [], _NO_DELIMITER)]


def read_table(lines: Iterable[str], name: str, header: Header, fields: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_CELL)
    body = itertools.islice(lines, header.line, None)
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error:
            fault = 'a quoted cell does not end at its closing quote; inside a cell, write " as ""'
            if header.line + reader.line_num > line:  # so there is no telling where the next row starts
                raise CommandError(f"{name}, line {line}: {fault}") from None
            yield Record(line, error=fault)
            continue
        if cells is None:
            return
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
    values: dict[str, str] = {}
    for place, (name, cell) in enumerate(itertools.zip_longest(names, cells, fillvalue=""), 1):
        if name or cell.strip():
            values[name if name and name not in values else f"{name} (column {place})".lstrip()] = cell
    return Record(line, values, json.dumps(values, ensure_ascii=False))

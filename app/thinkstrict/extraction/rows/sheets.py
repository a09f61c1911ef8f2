"""Reads the rows of a workbook's sheet under its header."""

import csv
import io
import itertools
import logging
import pickle
from collections.abc import Iterator, Sequence
from typing import IO

from thinkstrict.documents.document import refuse_over
from thinkstrict.documents.unpacking import package_of, unpacked_size
from thinkstrict.documents.workbook import Cell, Sheet, as_number, reading, unformatted, visible_sheets
from thinkstrict.errors import RunError
from thinkstrict.extraction.rows.delimited import by_name
from thinkstrict.extraction.rows.header import find_header
from thinkstrict.extraction.rows.record import Record
from thinkstrict.extraction.rows.template import folded

MOST_UNPACKED = 500_000_000  # bytes. More than a document may have, as only one row is held at a time

log = logging.getLogger(__name__)


def sheets_of(file: IO[bytes]) -> Iterator[Sheet]:
    with reading(), package_of(file, ".xlsx") as package:
        refuse_over(unpacked_size(package), MOST_UNPACKED, "bytes, unpacked")
    return visible_sheets(file)


def shown_rows(sheet: Sheet) -> dict[int, list[str]]:
    """By number."""
    return {number: _texts(cells) for number, cells in sheet.rows()}


class SheetRows:
    """They are kept in `store`, since they are read several times, and a workbook is slow to read."""

    def __init__(self, sheet: Sheet, store: IO[bytes], name: str, fields: Sequence[str]) -> None:
        self._store, self._fields = store, set(map(folded, fields))
        store.truncate(store.seek(0))
        self._count, self._hidden = 0, 0
        for row in sheet.rows():
            pickle.dump(row, store)
            self._count += 1
            self._hidden += row[0] in sheet.hidden_rows
        if not self._count:
            raise RunError(f"{name} is empty")
        self.header_line = find_header(self._lines, name, fields).line
        header = next(cells for number, cells in self._rows() if number == self.header_line)
        self._names = [text.strip() for text in _texts(header)]

    def records(self) -> Iterator[Record]:
        headings = list(map(folded, self._names))
        for number, cells in self._rows():
            texts = _texts(cells)
            if number <= self.header_line or (sum(map(bool, headings)) > 1 and list(map(folded, texts)) == headings):
                continue
            columns = by_name(self._names, texts)
            own = {name: cells.get(column + 1, Cell("")) for name, column in columns.items()}
            fault = next(
                (cell.fault for name, cell in own.items() if cell.fault and folded(name) in self._fields), None
            )
            numbers = {name: unformatted(as_number(cell.value)) for name, cell in own.items()}
            typed = {name: [number, own[name].format] for name, number in numbers.items() if number}
            yield Record(number, {name: cell.text for name, cell in own.items()}, fault, typed)

    def log_notes(self, name: str) -> None:
        if self._hidden:
            log.info(f"note: {name} has rows that are hidden or filtered out, and they are asked too")
        faults = (cell.fault for _, cells in self._rows() for cell in cells.values() if cell.fault)
        if fault := next(faults, None):
            log.info(f"note: in {name}, {fault}")

    def _rows(self) -> Iterator[tuple[int, dict[int, Cell]]]:
        self._store.seek(0)
        return (pickle.load(self._store) for _ in range(self._count))

    def _lines(self) -> Iterator[str]:
        """A line of CSV for each row, so that the header is found by the same rules."""
        last = 0
        for number, cells in self._rows():
            yield from itertools.repeat("\n", number - last - 1)
            texts = (" ".join(text.split()) for text in _texts(cells))
            csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(texts)
            yield line.getvalue()
            last = number


def _texts(cells: dict[int, Cell]) -> list[str]:
    return [cells[column].text if column in cells else "" for column in range(1, max(cells) + 1)]

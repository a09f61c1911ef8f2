"""Finds a table in a sheet that a person may have sorted and extended: its header, its columns and its rows."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from thinkstrict.extraction.pairing import paired
from thinkstrict.extraction.rows.header import HEADER_WITHIN
from thinkstrict.extraction.rows.template import folded
from thinkstrict.extraction.tables.book import Book, Formula, Sheet, UnsafeError, place
from thinkstrict.extraction.tables.spelling import Spelling, as_shown
from thinkstrict.extraction.tables.table import MAIN, Heading, Table, key_of
from thinkstrict.extraction.tables.xlsx_book import title_of


@dataclass
class Grid:
    sheet: Sheet
    top: int = 1  # the header's row
    header: Mapping[str, Heading] = field(default_factory=dict)  # those of the table's headings that are there
    columns: dict[str, int] = field(default_factory=dict)
    keys: dict[int, str] = field(default_factory=dict)  # of the rows that are the table's
    strangers: list[int] = field(default_factory=list)  # the other rows
    items: dict[int, dict[Any, Any]] = field(default_factory=dict)  # on a list's sheet, each row's cells by path

    @functools.cached_property
    def fields(self) -> dict[str, Heading]:
        return {name: each for name, each in self.header.items() if each.role == "field"}

    def cell(self, row: int, name: str) -> Any:
        return self.sheet.rows.get(row, {}).get(self.columns.get(name, 0))

    def value(self, row: int, name: str) -> Any:
        """A formula gives its result, or itself if none was saved."""
        cell = self.cell(row, name)
        return self.sheet.result(row, self.columns[name]) if isinstance(cell, Formula) else cell

    def place(self, row: int, name: str | None = None) -> str:
        return place(self.sheet, row, self.columns[name] if name else None)


def find_grid(book: Book, table: Table, name: str) -> Grid | None:
    """A sheet is known by its title or, if it was renamed, by its headings."""
    header, title = table.header_of(name), table.titles.get(name, title_of(name))
    titled = [each for each in book.sheets if book.is_text or each.title == title]
    grids = [grid for each in titled or book.sheets if (grid := _headed(each, header))]
    if not titled:  # a list's headings may all be among the main sheet's
        others = {table.titles.get(each, title_of(each)) for each in (MAIN, *table.lists)}
        grids = [each for each in grids if each.sheet.title not in others and len(each.columns) == len(header)]
    if len(grids) > 1:
        raise UnsafeError(
            f"sheets {' and '.join(each.sheet.title for each in grids)} could both be {title}; name one so"
        )
    if not grids and (titled or name == MAIN):
        where = "it has" if book.is_text or not titled else f"sheet {title} has"
        raise UnsafeError(f"{where} no header with the columns {', '.join(header):.200}; put that back")
    if grids:
        _find_rows(grids[0], table, name, book.delimiter)
    return next(iter(grids), None)


def _headed(sheet: Sheet, header: Mapping[str, Heading]) -> Grid | None:
    found = [(_columns(cells, header), top) for top, cells in sheet.rows.items() if top <= HEADER_WITHIN]
    columns, top = max(found, key=lambda each: len(each[0]), default=({}, 0))
    if len(columns) < 2:
        return None
    for name, places in columns.items():
        if len(places) > 1:
            raise UnsafeError(f"{place(sheet, top)} has two columns {name}; rename yours")
    return Grid(sheet, top, {name: header[name] for name in columns}, {name: each[0] for name, each in columns.items()})


def _columns(cells: Mapping[int, Any], header: Mapping[str, Heading]) -> dict[str, list[int]]:
    """A heading that is not there to the letter is looked for in another case or spacing."""
    exact: dict[str, list[int]] = {}
    for column, cell in cells.items():
        exact.setdefault(as_shown(cell), []).append(column)
    names = {name: as_shown(name) for name in header}
    loose = {folded(text): places for text, places in exact.items() if text not in names.values()}
    found = {name: exact.get(text) or loose.pop(folded(text), None) for name, text in names.items()}
    return {name: places for name, places in found.items() if places}


def _find_rows(grid: Grid, table: Table, name: str, delimiter: str) -> None:
    rows, key = (
        [row for row, cells in grid.sheet.rows.items() if row > grid.top and cells],
        key_of(table.header_of(name)),
    )
    if key in grid.columns:
        keys = {as_shown(row.name): each for each, row in table.rows.items()}
        keys |= {row.name: each for each, row in table.rows.items()}
        for row in rows:
            cell = grid.cell(row, key)
            if found := keys.get(cell) or keys.get(re.sub(r"(?<=\d)[.,]0+$", "", as_shown(cell))):
                grid.keys[row] = found
    elif name == MAIN and any(each.role == "input" for each in grid.header.values()):
        grid.keys = dict(sorted(_by_inputs(grid, rows, table, Spelling(delimiter))))
    else:
        raise UnsafeError(f"{grid.place(grid.top)} has no column {key}, which tells the rows apart; put that back")
    grid.strangers = [row for row in rows if row not in grid.keys]


def _by_inputs(grid: Grid, rows: list[int], table: Table, spelling: Spelling) -> Iterator[tuple[int, str]]:
    """For a batch's table with no `row` column. Rows with the same input are told apart by their answers."""
    inputs = [name for name, each in grid.header.items() if each.role == "input"]
    values = {key: table.values(row) for key, row in table.rows.items()}

    def likeness(row: int, key: str) -> float:
        def fits(name: str) -> bool:
            return spelling.is_same(grid.cell(row, name), values[key][name], grid.header[name].column.format)

        return all(map(fits, inputs)) and (1 if all(map(fits, grid.fields)) else 0.5)

    groups: dict[object, tuple[list[int], list[str]]] = {}
    for row in rows:
        groups.setdefault(tuple(as_shown(grid.cell(row, name)) for name in inputs), ([], []))[0].append(row)
    for key, own in values.items():
        groups.setdefault(tuple(as_shown(own[name]) for name in inputs), ([], []))[1].append(key)
    rest: tuple[list[int], list[str]] = ([], [])
    for own_rows, keys in groups.values():
        if own_rows and keys:
            yield from ((own_rows[one], keys[other]) for one, other in paired(own_rows, keys, likeness).items())
        else:  # their cells were respelled
            rest[0].extend(own_rows)
            rest[1].extend(keys)
    yield from ((rest[0][one], rest[1][other]) for one, other in paired(*rest, likeness).items())

"""Reads what a person has changed in a table's fields, and finds what can't be taken as a correction."""

import contextlib
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from thinkstrict.extraction.columns import Column, Layout
from thinkstrict.extraction.exact import Number
from thinkstrict.extraction.pairing import paired
from thinkstrict.extraction.pointers import Path
from thinkstrict.extraction.tables.book import Book, Formula, UnsafeError
from thinkstrict.extraction.tables.grid import Grid, find_grid
from thinkstrict.extraction.tables.spelling import Spelling, as_shown
from thinkstrict.extraction.tables.table import MAIN, Table, Typed

_MOST_COMPARED = 10_000  # pairs of a strange row and a missing one


class Edits:
    def __init__(self, book: Book, edition: Table, *, is_newest: bool) -> None:
        """`edition` is what the book showed when it was written."""
        self.book, self.edition, self._is_newest = book, edition, is_newest
        self.corrections: dict[str, dict[Path, Any]] = {}  # by key
        self.problems: list[str] = []
        names = [MAIN, *([] if book.is_text else edition.lists)]
        self.grids = {name: grid for name in names if (grid := find_grid(book, edition, name))}
        main = self.grids[MAIN]
        self.values = {key: edition.values(row) for key, row in edition.rows.items()}
        cells = (
            (main.cell(row, name), self.values[key][name], each.column)
            for row, key in main.keys.items()
            for name, each in main.fields.items()
        )
        self.spelling = Spelling(book.delimiter, cells)
        self._counts: dict[tuple[str, str], int] = {}  # of the items on a list's sheet, by its name and their key
        self._present = set(main.keys.values())
        for name, grid in self.grids.items():
            if name != MAIN:
                with self._noting():
                    self._read_list(name, grid)
        self._read_main(main)
        self._refuse_mixed_rows(main)

    def is_same(self, grid: Grid, row: int, name: str, value: Any) -> bool:
        """A formula that was saved without its result changes nothing, until a spreadsheet has worked that out."""
        cell = grid.value(row, name)
        return isinstance(cell, Formula) or self.spelling.is_same(cell, value, grid.header[name].column.format)

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except UnsafeError as error:
            self.problems.append(str(error))

    def _earlier(self, key: str) -> list[Any]:
        """An older copy of the table lacks corrections that were made since, and so does not take them back."""
        return [] if self._is_newest else self.edition.rows[key].first

    def _read_main(self, grid: Grid) -> None:
        for key, rows in _rows_by_key(grid).items():
            with self._noting():
                if len(rows) > 1:
                    name = self.edition.rows[key].name
                    raise UnsafeError(f"{grid.place(rows[0])} and row {rows[1]} are both for {name}; keep one")
                grid.sheet.check_row(rows[0], grid.top, _needed(grid))
                for name, heading in grid.fields.items():
                    with self._noting():
                        self._read_cell(grid, rows[0], name, heading.column)
        missing = [key for key in self.edition.rows if key not in self._present]
        typed = [row for row in grid.strangers if missing and _is_typed(grid, row)]
        for row in typed:
            with self._noting():
                is_foreign = len(typed) * len(missing) > _MOST_COMPARED
                if twin := next((each for each in missing if is_foreign or self._resembles(grid, row, each)), None):
                    cause = f"may be that of {self.edition.rows[twin].name}, which is missing, but is not named so"
                    raise UnsafeError(f"{grid.place(row)} {cause}; put its name back")

    def _refuse_mixed_rows(self, grid: Grid) -> None:
        """If only some columns were sorted, or the keys were renumbered, each moved cell would look like an edit."""
        inputs = [name for name, each in grid.header.items() if each.role == "input"]
        fields = [name for name, each in grid.fields.items() if not (each.column.items or each.column.options)]
        for names, least in ((inputs, 1), (fields, 2)):  # one field alone may well be corrected to another row's value
            written = {key: tuple(_mark(self._written(key, name)) for name in names) for key in grid.keys.values()}
            found = {
                key: tuple(_mark(self._as_read(grid, row, name)) for name in names) for row, key in grid.keys.items()
            }
            changed = {key for key in found if sum(map(str.__ne__, found[key], written[key])) >= least}
            left = {written[key]: key for key in changed}
            for row, key in grid.keys.items():
                if key in changed and (other := left.get(found[key])):
                    cause = f"has the cells of {self.edition.rows[other].name}, as if only some columns were sorted"
                    raise UnsafeError(
                        f"{grid.place(row)} {cause}; undo that or, if it is meant, do one row in each run"
                    )

    def _as_read(self, grid: Grid, row: int, name: str) -> Any:
        key, heading = grid.keys[row], grid.header[name]
        if heading.role == "field":
            return self.corrections.get(key, {}).get(heading.column.path, self.values[key][name])
        if self.is_same(grid, row, name, self.values[key][name]):
            return self._written(key, name)
        return _exact(grid.cell(row, name))

    def _written(self, key: str, name: str) -> Any:
        value = self.values[key][name]
        return _exact(value.value) if isinstance(value, Typed) and not self.book.is_text else value

    def _resembles(self, grid: Grid, row: int, key: str) -> bool:
        values = self.values[key]
        names = [name for name, each in grid.header.items() if each.role in ("input", "field") and values[name]]
        return bool(names) and 2 * sum(self.is_same(grid, row, name, values[name]) for name in names) >= len(names)

    def _read_cell(self, grid: Grid, row: int, name: str, column: Column) -> None:
        key = grid.keys[row]
        known = [
            self.values[key][name],
            *(self.edition.layout.cells(each).get(column.path) for each in self._earlier(key)),
        ]
        if column.items and not self.book.is_text and (known[0] is None or isinstance(known[0], list)):
            counts = {"", str(self._counts.get((name, key))), *(str(len(each or ())) for each in known)}
            if not isinstance(cell := grid.cell(row, name), Formula) and as_shown(cell) not in counts:
                raise UnsafeError(f"{grid.place(row, name)} only counts the rows on the list's own sheet; change those")
        elif not any(self.is_same(grid, row, name, each) for each in known):
            value = self._value(grid, row, name, known[0])
            if value != known[0] or type(value) is not type(known[0]):
                self.corrections.setdefault(key, {})[column.path] = value

    def _value(self, grid: Grid, row: int, name: str, old: Any) -> Any:
        try:
            return self.spelling.read(grid.value(row, name), old, grid.header[name].column)
        except ValueError as error:
            raise UnsafeError(f"{grid.place(row, name)}: {error}") from None

    def _read_list(self, name: str, grid: Grid) -> None:
        for row in grid.strangers:  # one with a formula is taken for a total
            if _is_typed(grid, row) and not any(isinstance(grid.cell(row, each), Formula) for each in grid.fields):
                key = next(iter(self.edition.header_of(name)))
                raise UnsafeError(f"{grid.place(row)} has no {key} that the main sheet has; give it one")
        rows = _rows_by_key(grid)
        for key in self.edition.rows:
            if key in rows or key in self._present:  # if all of a row is gone, it was deleted, and not corrected
                with self._noting():
                    self._read_items(name, grid, key, rows.get(key, []))

    def _read_items(self, name: str, grid: Grid, key: str, rows: list[int]) -> None:
        layout, column = self.edition.items_of(name), self.edition.lists[name]
        for row in rows:
            grid.sheet.check_row(row, grid.top, _needed(grid))
        self._counts[name, key] = len(rows)
        old = self.edition.items(name, self.edition.rows[key].answer)
        for known in (old, *(self.edition.items(name, each) for each in self._earlier(key))):
            items = self._items(grid, layout, rows, known)
            if list(items.values()) == known:
                break
        else:
            items = self._items(grid, layout, rows, old)
            if fault := column.fault(list(items.values())):
                where = grid.place(rows[0]) if rows else f"sheet {grid.sheet.title}"
                raise UnsafeError(
                    f"{where}: the {name} of {self.edition.rows[key].name} don't fit the schema ({fault})"
                )
            self.corrections.setdefault(key, {})[column.path] = list(items.values())
        grid.items |= {row: layout.cells(item) for row, item in items.items()}

    def _items(self, grid: Grid, layout: Layout, rows: list[int], old: list[Any]) -> dict[int, Any]:
        """By row. If the rows were sorted, the items keep the order that they had, and new ones go last."""
        cells = list(map(layout.cells, old))

        def likeness(row: int, own: dict[Path, Any]) -> float:
            pairs = [(name, own.get(each.column.path)) for name, each in grid.fields.items()]
            given = [(name, value) for name, value in pairs if value is not None or grid.cell(row, name) is not None]
            return sum(self.is_same(grid, row, *each) for each in given) / len(given) if given else 1

        pairs, items = paired(rows, cells, likeness), {}
        is_in_order = list(pairs.values()) == sorted(pairs.values())
        for index in sorted(range(len(rows)), key=lambda each: each if is_in_order else pairs.get(each, len(old))):
            row, (item, own) = rows[index], (old[pairs[index]], cells[pairs[index]]) if index in pairs else (None, {})
            for name, heading in grid.fields.items():
                if not self.is_same(grid, row, name, was := own.get(heading.column.path)):
                    item = layout.with_cell(item, heading.column.path, self._value(grid, row, name, was))
            if index in pairs or item is not None:
                items[row] = item
        return items


def _rows_by_key(grid: Grid) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, key in grid.keys.items():
        rows.setdefault(key, []).append(row)
    return rows


def _exact(cell: Any) -> Any:
    return Number(cell) if type(cell) in (int, float) else cell


def _mark(value: Any) -> str:
    """What tells one row's value from another's. A truth value does not, as many rows have the same."""
    if isinstance(value, bool):
        return ""
    return str(Decimal(value).normalize()) if isinstance(value, Number) else as_shown(value)


def _needed(grid: Grid) -> list[int]:
    return [grid.columns[name] for name, each in grid.header.items() if each.role != "own"]


def _is_typed(grid: Grid, row: int) -> bool:
    cells = (grid.cell(row, name) for name in grid.fields)
    return any(as_shown(cell) for cell in cells if not isinstance(cell, Formula))

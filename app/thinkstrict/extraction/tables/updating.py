"""Brings a book up to date with a table, and leaves all in it that is a person's own."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from thinkstrict.extraction import exact
from thinkstrict.extraction.pairing import paired, shared
from thinkstrict.extraction.pointers import is_within
from thinkstrict.extraction.tables.book import Book, Formula, UnsafeError, place
from thinkstrict.extraction.tables.edits import Edits
from thinkstrict.extraction.tables.grid import Grid
from thinkstrict.extraction.tables.shifting import Shift
from thinkstrict.extraction.tables.spelling import as_shown
from thinkstrict.extraction.tables.table import MAIN, OWN, Table, key_of, remark_at

_Token = tuple[str, int]  # a row's key and, on a list's sheet, an item's index
_SAME_ITEM = 0.5  # the least share of its cells that an item keeps in a new answer, for its row to stay with it


def update(book: Book, table: Table, edits: Edits | None) -> None:
    """`edits` are those that were read from the book, or None if it is a new one."""
    for name in [MAIN, *([] if book.is_text else table.lists)]:
        grid = edits.grids.get(name) if edits else None
        updater = _Updater(grid or Grid(book.add(name)), table, name, edits, is_text=book.is_text)
        updater.run()
        table.titles[name] = updater.sheet.title


class _Updater:
    """Of one sheet. Its `grid` keeps the places that were read, and `_rows` and `_columns` have the new ones."""

    def __init__(self, grid: Grid, table: Table, name: str, edits: Edits | None, *, is_text: bool) -> None:
        self.sheet, self._grid, self._table, self._name, self._edits = grid.sheet, grid, table, name, edits
        self._is_text, self._header = is_text, table.header_of(name)
        self._old = edits.edition.rows if edits else {}
        self._lines = {
            line.strip() for row in self._old.values() for each in row.remarks.values() for line in each.splitlines()
        }
        self._comments = {at: text for at in self.sheet.commented() if (text := self._own_comment(*at))}
        self._commented_rows = {row for row, _ in self._comments}

    def run(self) -> None:
        wanted = dict(self._wanted())
        present = dict(self._present_rows() if self._name == MAIN else self._present_items())
        columns = dict(self._present_columns())
        rows = Shift(present, list(wanted), self._grid.top + 1, group=lambda token: token[0])
        places = Shift(columns, list(self._header), 1)
        if rows or places:
            self.sheet.shift(rows, places)
        old_rows, old_columns = ({token: at for at, token in each.items()} for each in (present, columns))
        for name in self._header.keys() - old_columns.keys():
            self.sheet.head(self._grid.top, places.places[name], name)
        for token, (values, remarks, start) in wanted.items():
            row, old_row = rows.places[token], old_rows.get(token, 0)
            old = self._old_values(old_row)
            for name, heading in self._header.items():
                column, value = places.places[name], values[name]
                if heading.column.items and isinstance(value, list) and not self._is_text:
                    value = exact.Number(len(value))
                if not old_row or self._grid.cell(old_row, name) is None:
                    if not (heading.role == "input" and old.get(name) and name in self._grid.columns):
                        self.sheet.write(row, column, value, heading.column.format)
                else:
                    self._rewrite(old_row, name, old.get(name), values[name], (row, column, value))
                if heading.role == "field":
                    remark = remark_at(remarks, start + heading.column.pointer) if remarks else ""
                    self.sheet.mark(row, column, remark, self._comments.get((old_row, old_columns.get(name, 0)), ""))

    def _rewrite(self, old_row: int, name: str, old: Any, new: Any, cell: tuple[int, int, Any]) -> None:
        """A cell that is not empty."""
        assert self._edits
        heading, typed = self._header[name], self._grid.cell(old_row, name)
        if isinstance(typed, Formula) and typed.text != old:
            if heading.role == "field" and not heading.column.items and old != new:
                raise UnsafeError(
                    f"{self._grid.place(old_row, name)} has a formula, and its answer has changed; clear it"
                )
        elif heading.role == "own":
            own = _without(as_shown(typed), old or "", OWN[heading.source])
            if new or own != as_shown(typed):
                self.sheet.write(*cell[:2], OWN[heading.source].join(filter(None, (new, own))))
        elif heading.role != "input" or self._edits.is_same(self._grid, old_row, name, old):
            self.sheet.write(*cell, heading.column.format)

    def _wanted(self) -> Iterator[tuple[_Token, tuple[Mapping[str, Any], Mapping[str, str], str]]]:
        """Each row's values by heading, its remarks, and the pointer that its fields start from."""
        for key, row in self._table.rows.items():
            if self._name == MAIN:
                yield (key, 0), (self._table.values(row), row.remarks, "")
                continue
            pointer, layout = self._table.lists[self._name].pointer, self._table.items_of(self._name)
            remarks: dict[str, dict[str, str]] = {}  # by index
            for each, text in row.remarks.items():
                if is_within(each, pointer):
                    remarks.setdefault(each.removeprefix(f"{pointer}/").partition("/")[0], {})[each] = text
            for index, item in enumerate(self._table.items(self._name, row.answer)):
                values = self._by_heading(layout.cells(item)) | {key_of(self._header): row.name}
                yield (key, index), (values, remarks.get(str(index), {}), f"{pointer}/{index}")

    def _by_heading(self, cells: Mapping[Any, Any]) -> dict[str, Any]:
        return {name: cells.get(each.column.path) for name, each in self._header.items() if each.role == "field"}

    def _old_values(self, row: int) -> Mapping[str, Any]:
        if not self._edits or row not in self._grid.keys:
            return {}
        if self._name == MAIN:
            return self._edits.edition.values(self._old[self._grid.keys[row]])
        return self._by_heading(self._grid.items.get(row, {}))

    def _present_rows(self) -> Iterator[tuple[int, Hashable]]:
        """The row of a file that has left the run stays as the person's own, if they have put anything in it."""
        grid = self._grid
        for row, key in grid.keys.items():
            if key in self._table.rows or not (self._has_own_cells(row) or self._old[key].first):
                yield row, (key, 0)
        keys = {as_shown(row.name): key for key, row in self._table.rows.items() if key not in self._old}
        for row in grid.strangers:
            if key := keys.pop(as_shown(grid.cell(row, key_of(self._header))), ""):
                if any(grid.cell(row, name) is not None for name in grid.fields):
                    cause = f"was typed for {self._table.rows[key].name}, which now has an answer"
                    raise UnsafeError(f"{grid.place(row)} {cause}; rename that row or remove it")
                yield row, (key, 0)

    def _present_items(self) -> Iterator[tuple[int, Hashable]]:
        grid, layout = self._grid, self._table.items_of(self._name)
        rows: dict[str, list[int]] = {}
        for row in grid.items:
            rows.setdefault(grid.keys[row], []).append(row)
        tokens: dict[int, Hashable] = {}
        for key, own in rows.items():
            items = self._table.items(self._name, self._table.rows[key].answer) if key in self._table.rows else []
            old, new = [grid.items[row] for row in own], list(map(layout.cells, items))
            pairs = paired(old, new, shared).items()
            tokens |= {own[one]: (key, other) for one, other in pairs if shared(old[one], new[other]) >= _SAME_ITEM}
        for row, key in grid.keys.items():
            if row in tokens or not self._has_own_cells(row):
                yield row, tokens.get(row, row)
            elif row in grid.items:
                cause = f"has cells of yours, and its item is no longer in the answer for {self._old[key].name}"
                raise UnsafeError(f"{grid.place(row)} {cause}; move them, or change a cell of the item to keep it")

    def _present_columns(self) -> Iterator[tuple[int, Hashable]]:
        """That of a field which the schema no longer has stays as the person's own, if they have put anything in it."""
        grid = self._grid
        used = {column for _, column in self._comments}
        used |= {
            column
            for row, cells in self.sheet.rows.items()
            if row != grid.top and row not in grid.keys
            for column in cells
        }
        for name, column in grid.columns.items():
            if name in self._header and self._header[name].role != grid.header[name].role and self._is_edited(name):
                raise self._taken_name(column, name)
            has_formula = any(isinstance(grid.cell(row, name), Formula) for row in grid.keys)
            if name in self._header or not (column in used or has_formula or grid.header[name].role != "field"):
                yield column, name
        for column, cell in self.sheet.rows.get(grid.top, {}).items():
            if column not in grid.columns.values() and (name := as_shown(cell)) in self._header:
                if any(column in self.sheet.rows[row] for row in grid.keys):
                    raise self._taken_name(column, name)
                yield column, name

    def _is_edited(self, name: str) -> bool:
        grid, edits = self._grid, self._edits
        return any(edits and not edits.is_same(grid, row, name, self._old_values(row).get(name)) for row in grid.keys)

    def _taken_name(self, column: int, name: str) -> UnsafeError:
        where = place(self.sheet, self._grid.top, column)
        return UnsafeError(f"{where}: {name} is now a field's name too, and you have typed in this column; rename it")

    def _has_own_cells(self, row: int) -> bool:
        grid, old = self._grid, self._old_values(row)
        cells = self.sheet.rows[row]
        own = ((name, OWN[each.source]) for name, each in grid.header.items() if each.role == "own")
        return (
            row in self._commented_rows
            or bool(cells.keys() - grid.columns.values())
            or any(isinstance(each, Formula) for each in cells.values())
            or any(_without(as_shown(grid.cell(row, name)), old[name], between) for name, between in own)
        )

    def _own_comment(self, row: int, column: int) -> str:
        text = self.sheet.comment(row, column).replace("\r\n", "\n")
        if text.strip() not in self._lines and row in self._grid.keys:
            for remark in self._old[self._grid.keys[row]].remarks.values():  # the person may have typed right after it
                text = text.replace(remark, "")
        return "\n".join(line for line in text.splitlines() if line.strip() not in self._lines).strip()


def _without(text: str, ours: str, between: str) -> str:
    """What a person has added to a cell of ours."""
    ours = as_shown(ours)
    if ours and (text == ours or text.startswith((f"{ours}{between}", f"{ours} ", f"{ours}\n"))):
        return text.removeprefix(ours).removeprefix(between).strip()
    return between.join(each for each in text.split(between) if each not in ours.split(between))

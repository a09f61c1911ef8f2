"""What a run's last tables showed. An edit is a cell that differs from that, and not from the newest answer.

Several are kept, since a spreadsheet that had a table open may save it over a newer one. This is a stored format.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thinkstrict.extraction import exact
from thinkstrict.extraction.storage import read_stored, replacing
from thinkstrict.extraction.tables.book import Book, UnsafeError
from thinkstrict.extraction.tables.grid import Grid, find_grid
from thinkstrict.extraction.tables.spelling import Spelling
from thinkstrict.extraction.tables.table import MAIN, ShownRow, Table

VERSION = 1
_MOST_KEPT = 16  # of runs, and as many of `review`, which would soon push out the one that a spreadsheet has open
_STORED = ("id", "kind", "schema", "titles", "digest", "has_labels", "is_of_review")


def read_editions(path: Path) -> list[Table]:
    """The newest first. Each of the others is stored as the rows in which it differs from the one before."""
    editions: list[Table] = []
    rows: dict[str, ShownRow] = {}
    for each in (read_stored(path, VERSION) or {}).get("editions", ()):
        own = {key: row and ShownRow(**row) for key, row in each["rows"].items()}
        rows = {key: row for key, row in (rows | own).items() if row}
        editions.append(Table(**each | {"rows": rows}))
    return editions


def write_editions(path: Path, editions: list[Table]) -> None:
    stored, newer = [], dict[str, ShownRow]()
    counts = Counter[bool]()
    for each in editions:
        counts[each.is_of_review] += 1
        if counts[each.is_of_review] > _MOST_KEPT:
            continue
        rows: dict[str, Any] = {key: vars(row) for key, row in each.rows.items() if row != newer.get(key)}
        rows |= dict.fromkeys(newer.keys() - each.rows.keys())
        stored.append({name: getattr(each, name) for name in _STORED} | {"rows": rows})
        newer = each.rows
    with replacing(path) as draft:
        draft.write_text(exact.dumps({"version": VERSION, "editions": stored}), "utf-8", "backslashreplace")


def edition_of(book: Book, editions: list[Table], record: Path) -> Table:
    """A workbook names its edition. Any other file is of the newest, unless it lacks what that one brought."""
    if book.edition and (named := [each for each in editions if each.id == book.edition]):
        return named[0]
    if book.edition and all(each.id for each in editions):
        raise UnsafeError("it is the table of another run, or too old a copy of this one's")
    found = editions[0]
    for newer, older in itertools.pairwise(editions):
        rows = {key for key, row in newer.rows.items() if key not in older.rows or older.rows[key].name != row.name}
        columns = newer.header.keys() - older.header.keys()
        grid = find_grid(book, newer, MAIN)
        assert grid
        if rows.intersection(grid.keys.values()) or columns & grid.columns.keys():
            break
        changed = list(_changed_cells(grid, newer, older, Spelling(book.delimiter)))
        if any(is_new for _, is_new in changed):
            break
        if rows or columns:
            found = older
        elif changed:
            raise UnsafeError(
                f"{changed[0][0]} has the value that it had before the last run. If you typed that, delete {record}; "
                "if this is an older copy of the table, move it away"
            )
    return found


def _changed_cells(grid: Grid, newer: Table, older: Table, spelling: Spelling) -> Iterator[tuple[str, bool]]:
    """Each cell that has the value of only one of the two editions, with whether that is the newer."""
    for row, key in grid.keys.items():
        if newer.rows[key] != older.rows[key]:
            values = [each.values(each.rows[key]) for each in (newer, older)]
            for name, heading in grid.header.items():
                cell = grid.cell(row, name)
                is_new, is_old = (spelling.is_same(cell, each.get(name), heading.column.format) for each in values)
                # A person may clear a note, or leave one standing, whichever edition they have.
                if is_new != is_old and (heading.role == "field" or (is_new and cell is not None)):
                    yield grid.place(row, name), is_new

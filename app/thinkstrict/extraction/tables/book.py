"""What reading back and updating need of a table's file. Rows and columns count from 1."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from openpyxl.utils import get_column_letter

from thinkstrict.extraction.tables.shifting import Shift


class UnsafeError(Exception):
    """Something in the file can't be carried over. The message says what, where, and what to do."""


class Formula(NamedTuple):
    text: str


class Sheet(Protocol):
    title: str
    rows: dict[int, dict[int, Any]]  # the cells that are not empty, as they were read

    def result(self, row: int, column: int) -> Any:
        """What was saved with a formula, or the formula itself if nothing was."""

    def comment(self, row: int, column: int) -> str: ...

    def commented(self) -> Collection[tuple[int, int]]: ...

    def check_row(self, row: int, header: int, columns: Collection[int]) -> None:
        """Raises if these cells of the row may not be under their headings."""

    def shift(self, rows: Shift, columns: Shift) -> None:
        """Inserts and deletes, as a spreadsheet does."""

    def head(self, row: int, column: int, name: str) -> None: ...

    def write(self, row: int, column: int, value: Any, format: str | None = None) -> None: ...

    def mark(self, row: int, column: int, remark: str, comment: str) -> None:
        """Shades a cell that has a remark, and puts that before the person's own comment."""


class Book(Protocol):
    is_text: bool  # a CSV: one sheet, whose cells have no types
    delimiter: str  # of a CSV, as it was read
    edition: str
    losses: list[str]  # what saving it would drop
    is_changed: bool

    @property
    def sheets(self) -> Sequence[Sheet]: ...

    def add(self, name: str) -> Sheet: ...

    def save(self, path: Path, edition: str) -> None: ...


def place(sheet: Sheet, row: int, column: int | None = None) -> str:
    cell = f"cell {get_column_letter(column)}{row}" if column else f"row {row}"
    return f"sheet {sheet.title}, {cell}" if sheet.title else cell

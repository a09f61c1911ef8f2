"""Writes a table as an Excel workbook, and reads a workbook's sheets as text."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from thinkstrict.documents.columns import name_at, name_of
from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.exact import Number, dumps
from thinkstrict.documents.tables import Cell, Line, Table

_SHADE = PatternFill("solid", fgColor="FFE699")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MOST_COMMENTED = 8  # fields in one cell
# Excel's own limits.
_DIGITS, _LONGEST_TEXT, _LONGEST_TITLE, _MOST_ROWS, _FIRST_YEAR = 15, 32_767, 31, 1_048_576, 1900


class _Sheet:
    def __init__(self, book: openpyxl.Workbook, title: str, header: list[str]) -> None:
        # openpyxl numbers a title that is taken, so room is left for that.
        self._sheet = book.create_sheet(re.sub(r"[][\\/*?:'\x00-\x1f]", "_", title)[: _LONGEST_TITLE - 3])
        self._sheet.freeze_panes, self._rows = "B2", 1
        for column, name in enumerate(header, 1):
            self._sheet.column_dimensions[get_column_letter(column)].width = min(max(20, len(name) + 2), 60)
        cells = [self._cell(Cell(name)) for name in header]
        for cell in cells:
            cell.font = Font(bold=True)
        self._sheet.append(cells)

    def add(self, row: list[Cell]) -> None:
        self._rows += 1
        if self._rows > _MOST_ROWS:
            raise DocumentError(f"would be over Excel's limit of {_MOST_ROWS:,} rows; write a .csv")
        self._sheet.append([self._cell(each) for each in row])

    def _cell(self, given: Cell) -> Any:
        value, number_format = _typed(given.value, given.format)
        cell = WriteOnlyCell(self._sheet, _cleaned(value) if isinstance(value, str) else value)
        if isinstance(value, str):
            cell.data_type = "s"  # and so never a formula
        if number_format:
            cell.number_format = number_format
        if given.doubts:
            remarks = "\n".join(_remark(*each) for each in given.doubts[:_MOST_COMMENTED])
            cell.fill, cell.comment = _SHADE, Comment(_cleaned(remarks), "thinkstrict", height=120, width=360)
        return cell


def write_xlsx(table: Table, path: Path) -> None:
    book, lists = openpyxl.Workbook(write_only=True), table.layout.lists
    header = table.header()
    main = _Sheet(book, "answers", header)
    sheets = {name_of(each): _Sheet(book, name_of(each), [table.key, *lists[each].names]) for each in lists}
    for line in table.lines():
        main.add(
            [_counted(cell) if name in sheets else cell for name, cell in zip(header, table.row(line), strict=True)]
        )
        for name, row in table.items(line):
            sheets[name].add(row)
    book.save(path)


def _counted(cell: Cell) -> Cell:
    """A list that has its own sheet is shown as its length."""
    return cell._replace(value=len(cell.value)) if isinstance(cell.value, list) else cell


def _typed(value: Any, format: str | None) -> tuple[Any, str | None]:
    """The value for a cell, and its number format. What Excel would round or shift stays text."""
    if isinstance(value, Number):
        number = Decimal(value)
        fits = len(value.replace(".", "").strip("-0")) <= _DIGITS and abs(number.adjusted()) < _DIGITS
        places = len(value.partition(".")[2]) if value.lstrip("-").replace(".", "").isdigit() else None
        shown = None if places is None else "0" + "." * bool(places) + "0" * places
        return (number, shown) if fits else (str(value), None)
    if isinstance(value, str) and format in ("date", "date-time"):
        with contextlib.suppress(ValueError):
            if (moment := datetime.fromisoformat(value)).year >= _FIRST_YEAR:
                if format == "date":
                    return moment.date(), "yyyy-mm-dd"
                return moment.replace(tzinfo=None), f'yyyy-mm-dd hh:mm:ss"{moment: %z}"'  # Excel has no time zones
    if isinstance(value, list) and all(isinstance(each, str) and ";" not in each for each in value):
        return "; ".join(value), None
    return dumps(value) if isinstance(value, dict | list) else value, None


def _cleaned(text: str) -> str:
    text = _NOT_XML.sub("\ufffd", text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


def _remark(pointer: str, field: Line) -> str:
    facts = [f"{name_at(pointer)}: confidence {float(field['confidence']):.2f}."]
    if evidence := field["evidence"]:
        place = f"Page {evidence['page']}" if "page" in evidence else "The text"
        facts.append(f"{place} says: {evidence['text']:.300}")
    else:
        facts.append("No evidence was found.")
    return " ".join(facts + ([f"The model wanted: {field['wanted']:.100}"] if "wanted" in field else []))


def read_sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yields the title and the rows of each visible sheet. A formula gives the value that was saved with it."""
    with _reading():
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    with contextlib.closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    with _reading():
        for row in sheet.iter_rows(values_only=True):
            yield list(map(_shown, row))


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that are not needed here
            yield
    except Exception as error:  # openpyxl lets the errors of its zip and XML readers through
        raise DocumentError(f"is damaged, is locked with a password, or is not XLSX: {error!s:.200}") from None


def _shown(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else f"{value:.{_DIGITS}g}" if isinstance(value, float) else str(value)

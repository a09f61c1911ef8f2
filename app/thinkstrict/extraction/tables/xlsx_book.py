"""A table as an Excel workbook."""

import contextlib
import functools
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.comments import Comment
from openpyxl.packaging.custom import StringProperty
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from thinkstrict.extraction import exact
from thinkstrict.extraction.tables.book import Formula, UnsafeError, place
from thinkstrict.extraction.tables.shifting import MOST_ROWS, Shift
from thinkstrict.extraction.tables.table import Typed, cleaned
from thinkstrict.extraction.tables.xlsx_shifting import shift_sheet

DIGITS, _LONGEST_TEXT, _LONGEST_TITLE, _FIRST_YEAR = 15, 32_767, 31, 1900  # Excel's own limits
_SHADE = PatternFill("solid", fgColor="FFE699")
_EDITION = "thinkstrict edition"  # a custom property, which spreadsheets keep
_TRUTHS = {"=TRUE()": True, "=FALSE()": False}  # as LibreOffice saves them
#: The parts of a workbook that openpyxl keeps, or that hold nothing of a person's. It would drop or damage any other.
_SAFE = re.compile(
    r"\[Content_Types\]\.xml|.*\.rels|.*/|(docProps|customXml|\[trash\])/.*|xl/(workbook|styles|sharedStrings|calcChain)\.xml"
    r"|xl/(metadata|comments.*|drawings/.*\.vml|worksheets/[^/]*|(theme|tables|printerSettings|externalLinks|persons)/.*)"
)
_NAMES = {"chart": "a chart", "media": "a picture", "pivot": "a pivot table", "threaded": "a threaded comment"}


class XlsxBook:
    is_text, delimiter = False, ""

    def __init__(self, data: bytes | None = None) -> None:
        self._data = data
        self.losses: list[str] = []
        self.is_changed = False
        if data:
            self.workbook, self.losses = _load(data, rich_text=True)
            self.losses += _unsafe_parts(data)
        else:
            self.workbook = openpyxl.Workbook()
            self.workbook.remove(self.workbook.worksheets[0])
        self.sheets = [XlsxSheet(self, each) for each in self.workbook.worksheets]
        self._properties = self.workbook.custom_doc_props
        self.edition = str(self._properties[_EDITION].value) if _EDITION in self._properties.names else ""

    @functools.cached_property
    def results(self) -> Any:
        """The workbook with the values that were saved with its formulas."""
        return _load(self._data or b"", data_only=True)[0]

    def add(self, name: str) -> "XlsxSheet":
        sheet = self.workbook.create_sheet(title_of(name))
        sheet.freeze_panes = "B2"
        return XlsxSheet(self, sheet)

    def save(self, path: Path, edition: str) -> None:
        if _EDITION in self._properties.names:
            del self._properties[_EDITION]
        self._properties.append(StringProperty(_EDITION, edition))
        for sheet in self.workbook.worksheets:
            for cell in sheet._cells.values():
                if cell.comment:  # openpyxl does not read their sizes
                    cell.comment.height, cell.comment.width = 120, 360
        self.workbook.save(path)


class XlsxSheet:
    """It uses openpyxl's `_cells`, since the public ways to a cell create each empty one on the way."""

    def __init__(self, book: XlsxBook, sheet: Any) -> None:
        self._book, self._sheet, self.title = book, sheet, sheet.title
        self.rows: dict[int, dict[int, Any]] = {}
        for (row, column), cell in sorted(sheet._cells.items()):
            if cell.value is not None:
                self.rows.setdefault(row, {})[column] = _value(cell)
        self._merged = [each.bounds for each in sheet.merged_cells.ranges]

    def result(self, row: int, column: int) -> Any:
        cell = self._book.results[self.title].cell(row, column)
        if cell.data_type == "e":
            raise UnsafeError(f"{place(self, row, column)} gives {cell.value}; fix its formula")
        return self.rows[row][column] if cell.value is None else cell.value

    def comment(self, row: int, column: int) -> str:
        cell = self._sheet._cells.get((row, column))
        return str(cell.comment.text) if cell is not None and cell.comment else ""

    def commented(self) -> Collection[tuple[int, int]]:
        return [at for at, cell in self._sheet._cells.items() if cell.comment]

    def check_row(self, row: int, header: int, columns: Collection[int]) -> None:
        for left, top, right, bottom in self._merged:
            if top <= row <= bottom and any(left <= column <= right for column in columns):
                raise UnsafeError(f"{place(self, top, left)} is merged with others; unmerge it")

    def shift(self, rows: Shift, columns: Shift) -> None:
        self._book.is_changed = True
        shift_sheet(self._sheet, rows, columns)

    def head(self, row: int, column: int, name: str) -> None:
        self.write(row, column, name)
        self._sheet.cell(row, column).font = Font(bold=True)
        if not any(each.min <= column <= each.max for each in self._sheet.column_dimensions.values() if each.min):
            self._sheet.column_dimensions[get_column_letter(column)].width = min(max(20, len(name) + 2), 60)

    def write(self, row: int, column: int, value: Any, format: str | None = None) -> None:
        typed, number_format = as_cell(value, format)
        old = self._sheet._cells.get((row, column))
        if _is_equal(None if old is None else _value(old), typed):
            return
        if row > MOST_ROWS:
            raise UnsafeError(f"it would be over Excel's limit of {MOST_ROWS:,} rows; write a .csv")
        self._book.is_changed = True
        cell = self._sheet.cell(row, column)
        cell.value = typed
        if isinstance(typed, str):
            cell.data_type = "s"  # and so never a formula
        if number_format:
            cell.number_format = number_format

    def mark(self, row: int, column: int, remark: str, comment: str) -> None:
        if not remark and (row, column) not in self._sheet._cells:
            return
        cell, text = self._sheet.cell(row, column), _fitted("\n".join(filter(None, (remark, comment))))
        if text.split() != self.comment(row, column).split():
            self._book.is_changed = True
            author = cell.comment.author if comment else "thinkstrict"
            cell.comment = Comment(text, author) if text else None
        fill = cell.fill.fill_type and str(cell.fill.fgColor.rgb)[-6:] if cell.has_style else None
        if (remark and not fill) or (not remark and fill == _SHADE.fgColor.rgb[-6:]):  # a person's own colour stays
            self._book.is_changed = True
            cell.fill = _SHADE if remark else PatternFill()


def title_of(name: str) -> str:
    """openpyxl numbers a title that is taken, so room is left for that."""
    return re.sub(r"[][\\/*?:'\x00-\x1f]", "_", name or "answers")[: _LONGEST_TITLE - 3]


def as_cell(value: Any, format: str | None) -> tuple[Any, str | None]:
    """The value for a cell, and its number format. What Excel would round or shift stays text."""
    if isinstance(value, Typed):
        return value.value, value.number_format
    if isinstance(value, exact.Number):
        number = Decimal(value)
        if len(value.replace(".", "").strip("-0")) > DIGITS or abs(number.adjusted()) >= DIGITS:
            return str(value), "@"
        places = len(value.partition(".")[2]) if value.lstrip("-").replace(".", "").isdigit() else None
        return number, None if places is None else f"0.{'0' * places}".removesuffix(".")
    if isinstance(value, str) and format in ("date", "date-time"):
        with contextlib.suppress(ValueError):
            if (moment := datetime.fromisoformat(value)).year >= _FIRST_YEAR:
                time = f' hh:mm:ss"{moment: %z}"' if format == "date-time" else ""  # Excel has no time zones
                return moment.replace(tzinfo=None), f"yyyy-mm-dd{time}"
    if isinstance(value, list) and all(type(each) is str and ";" not in each for each in value):
        value = "; ".join(value)
    elif isinstance(value, dict | list):
        value = exact.dumps(value)
    if not isinstance(value, str):
        return value, None
    # In a cell of text, a spreadsheet takes a corrected code as it is typed, with its zeros.
    return _fitted(value) or None, "@" if re.fullmatch(r"[\d\s.,:/+-]+", value) else None


def _value(cell: Any) -> Any:
    if cell.data_type == "f":
        text = str(getattr(cell.value, "text", cell.value))
        return _TRUTHS.get(text, Formula(text))
    return str(cell.value) if isinstance(cell.value, list) else cell.value  # a list is text in several fonts


def _is_equal(cell: Any, typed: Any) -> bool:
    if isinstance(typed, Decimal):
        return type(cell) in (int, float) and cell == float(typed)
    if isinstance(typed, str) and isinstance(cell, str):
        return cell.splitlines() == typed.splitlines()
    return type(cell) is type(typed) and cell == typed


def _fitted(text: str) -> str:
    text = cleaned(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


def _load(data: bytes, **options: bool) -> tuple[Any, list[str]]:
    """Also returns what openpyxl warns that it leaves out."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            workbook = openpyxl.load_workbook(io.BytesIO(data), **options)
    except Exception as error:  # openpyxl lets the errors of its zip and XML readers through
        raise UnsafeError(f"it is damaged, is locked with a password, or is not XLSX ({error!s:.200})") from None
    said = dict.fromkeys(str(each.message) for each in caught or () if each.category is UserWarning)
    return workbook, [f"saving it would lose something ({each})" for each in said if "default" not in each]


def _unsafe_parts(data: bytes) -> Iterator[str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [each for each in archive.namelist() if not _SAFE.fullmatch(each)]
        found = {
            next((name for word, name in _NAMES.items() if word in each), ""): each
            for each in parts
            if "drawings/" not in each
        }
        drawn = [each for each in parts if "drawings/" in each and b"Anchor" in archive.read(each)]  # some are empty
    if drawn and not found:
        found["a shape"] = drawn[0]
    for name, part in found.items():
        yield f"saving it would lose {name or 'a part'} ({part}); keep that in a workbook of its own"

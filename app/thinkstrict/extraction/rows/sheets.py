"""Reads a workbook's sheets as text."""

import contextlib
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import IO, Any

import openpyxl

from thinkstrict.documents.document import DocumentError

_DIGITS = 15  # that Excel keeps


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

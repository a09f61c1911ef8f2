"""A batch's input: read once to check and count it, and again as it is asked, so that memory stays flat."""

import contextlib
import csv
import functools
import io
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pydantic_core

from thinkstrict.documents.document import DocumentError
from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction.rows.delimited import read_table
from thinkstrict.extraction.rows.header import find_header
from thinkstrict.extraction.rows.json_lines import read_json_lines
from thinkstrict.extraction.rows.record import Record
from thinkstrict.extraction.rows.template import RowError, Template

if TYPE_CHECKING:
    from thinkstrict.documents.workbook import Sheet

log = logging.getLogger(__name__)

_IS_TABLE = {".csv": True, ".tsv": True, ".jsonl": False, ".ndjson": False, ".json": False}
_GIVEN = "rows"  # the name of those that come from no file
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Row:
    number: int
    values: dict[str, Any] | None  # None where it can't be read
    prompt: str = ""
    error: str | None = None
    cells: dict[str, list[str]] = field(default_factory=dict)  # of a workbook, as `Result.cells` has them


class RowSource:
    def __init__(self, name: str, template: Template, records: Callable[[], Iterator[Record]], unit: str) -> None:
        """`unit` is what a record's place is counted in."""
        self.name, self.template = name, template
        self._records, self._unit = records, unit
        self.count = self._check()

    def rows(self) -> Iterator[Row]:
        for number, record in enumerate(self._records(), 1):
            try:
                if record.values is None or record.error:
                    raise RowError(record.error)
                yield Row(number, record.values, self.template.fill(record.values), cells=record.cells)
            except RowError as error:
                place = "" if self.name == _GIVEN else f"{self._unit} {record.line}: "
                yield Row(number, record.values, error=f"{place}{error}", cells=record.cells)

    def unformatted(self) -> Iterator[dict[str, Any] | None]:
        """A workbook's rows with no number formats, which is how a run stored them before its lines had `cells`."""
        return iter(())

    def _check(self) -> int:
        """Finds what is wrong with the file as a whole before a model is loaded, not hours later."""
        count, usable, first_error = 0, False, None
        for row in self.rows():
            count, usable, first_error = row.number, usable or not row.error, first_error or row.error
        if count and not usable:
            raise RunError(f"{self.name} has no row that can be asked; {first_error}")
        return count


class _SheetSource(RowSource):
    def __init__(self, sheet: "Sheet", store: IO[bytes], name: str, template: Template) -> None:
        from thinkstrict.extraction.rows.sheets import SheetRows

        self._sheet, rows = sheet, SheetRows(sheet, store, name, template.fields)
        super().__init__(name, template, rows.records, "row")
        _note_header(name, rows.header_line)
        rows.log_notes(name)

    def unformatted(self) -> Iterator[dict[str, Any] | None]:
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
            csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(self._sheet.unformatted_rows())
            lines, fields = functools.partial(_lines, text, self.name), self.template.fields
            header = find_header(lines, self.name, fields)
            yield from (record.values for record in read_table(lines(), self.name, header, fields))


def _text_source(text: IO[str], name: str, template: Template, *, is_table: bool | None) -> RowSource:
    lines = functools.partial(_lines, text, name)
    opening = next((line.lstrip() for line in lines() if line.strip()), None)
    if opening is None and name != _GIVEN:
        raise RunError(f"{name} is empty")
    if str(opening).startswith(("{", "[")) if is_table is None else not is_table:
        return RowSource(name, template, lambda: read_json_lines(lines(), name), "line")
    header = find_header(lines, name, template.fields)
    source = RowSource(name, template, lambda: read_table(lines(), name, header, template.fields), "line")
    _note_header(name, header.line)
    return source


def _note_header(name: str, line: int) -> None:
    if line > 1:
        log.info(f"note: the header of {name} is line {line}; what is above it is left out")


def _lines(text: IO[str], name: str) -> Iterator[str]:
    text.seek(0)
    encoding = str(getattr(text, "encoding", "")).removesuffix("-sig").upper()
    advice = f"is not {encoding}; save it as UTF-8, or give --encoding, such as cp1252 or utf-16"
    try:
        for number, line in enumerate(iter(text.readline, ""), 1):
            if _UNDECODED.search(line):
                raise RunError(f"{name}, line {number}, {advice}")
            yield line
    except UnicodeError:
        raise RunError(f"{name} {advice}") from None


@contextlib.contextmanager
def open_source(rows: Any, encoding: str, template: Template) -> Iterator[RowSource]:
    """It reads a copy, since a pipe can be read only once, and a file may be saved again during the run."""
    is_path, is_stream = isinstance(rows, str | os.PathLike), isinstance(rows, io.BufferedIOBase)
    name = os.fspath(rows) if is_path else "standard input" if is_stream else _GIVEN
    suffix = Path(name).suffix.lower() if is_path or is_stream else ".jsonl"
    with tempfile.TemporaryFile() as copy:
        try:
            if is_path or is_stream:
                with contextlib.nullcontext(rows) if is_stream else Path(name).expanduser().open("rb") as file:
                    shutil.copyfileobj(file, copy)
            else:
                copy.writelines(map(_as_line, _dicts(rows)))
                encoding = "utf-8"
        except IsADirectoryError:
            raise RunError(f"{name} is a folder; for a folder of documents, use thinkstrict extract") from None
        except OSError as error:
            raise RunError(f"{name} can't be read: {error.strerror}") from None
        if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise RunError(f"{name} is a kind of workbook that is not read; save it as .xlsx or .csv")
        if suffix in (".pdf", ".docx", ".eml", ".msg"):
            raise RunError(f"{name} is a document, and not a table of rows; use thinkstrict extract")
        if suffix in (".xlsx", ".xlsm"):
            from thinkstrict.extraction.rows.sheets import sheets_of  # with openpyxl, which is slow to import

            with tempfile.TemporaryFile() as store:
                try:
                    source = _first_fitting_sheet(sheets_of(copy), store, name, template)
                except DocumentError as error:
                    raise RunError(f"{name} {error}") from None
                yield source
        else:
            with io.TextIOWrapper(copy, encoding, errors="surrogateescape") as decoded:
                yield _text_source(decoded, name, template, is_table=_IS_TABLE.get(suffix))


def _dicts(rows: Any) -> Iterable[Any]:
    """A frame is known by its methods, so that neither library is needed."""
    if hasattr(rows, "iter_rows"):  # polars
        rows = rows.iter_rows(named=True)
    elif hasattr(rows, "notna") and hasattr(rows, "columns"):  # pandas, which has several kinds of missing value
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if isinstance(rows, bytes | Mapping) or not isinstance(rows, Iterable):
        raise ArgumentError(f"rows must be a file's path, a data frame or dicts, not a {type(rows).__name__}", "rows")
    return rows


def _as_line(row: Any) -> bytes:
    if not isinstance(row, Mapping):
        raise ArgumentError(f"rows: each must be a dict, such as {{'text': '…'}}, and one is {row!r:.80}", "rows")
    try:
        return pydantic_core.to_json(dict(row), inf_nan_mode="null", fallback=_as_json) + b"\n"
    except ValueError as error:
        raise ArgumentError(f"rows: {row!r:.80} can't be written as JSON: {error}", "rows") from None


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # numpy's numbers and arrays have that


def _first_fitting_sheet(sheets: Iterator["Sheet"], store: IO[bytes], name: str, template: Template) -> RowSource:
    refusals = []
    for sheet in sheets:
        try:
            source = _SheetSource(sheet, store, f"{name} (sheet {sheet.title})", template)
        except RunError as error:
            refusals.append(error)
            continue
        if refusals or any(sheets):
            log.info(f"note: of the sheets of {name}, only {sheet.title} is read")
        return source
    raise refusals[0] if refusals else RunError(f"{name} has no visible sheet")

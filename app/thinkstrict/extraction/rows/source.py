"""A batch's input: read once to check and count it, and again as it is asked, so that memory stays flat."""

import contextlib
import csv
import io
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pydantic_core

from thinkstrict.documents.document import DocumentError
from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction.rows.delimited import read_table
from thinkstrict.extraction.rows.header import find_header
from thinkstrict.extraction.rows.json_lines import read_json_lines
from thinkstrict.extraction.rows.template import RowError, Template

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


class RowSource:
    def __init__(self, text: IO[str], name: str, template: Template, *, is_table: bool | None) -> None:
        self.name = name
        self.template = template
        self._text = text
        opening = next((line.lstrip() for line in self._lines() if line.strip()), None)
        if opening is None and name != _GIVEN:
            raise RunError(f"{name} is empty")
        is_table = not str(opening).startswith(("{", "[")) if is_table is None else is_table
        self._header = find_header(self._lines, name, template.fields) if is_table else None
        self.count = self._check()
        if self._header and self._header.line > 1:
            log.info(f"note: the header of {name} is line {self._header.line}; what is above it is left out")

    def rows(self) -> Iterator[Row]:
        lines, name, fields = self._lines(), self.name, self.template.fields
        records = read_table(lines, name, self._header, fields) if self._header else read_json_lines(lines, name)
        for number, record in enumerate(records, 1):
            try:
                if record.values is None:
                    raise RowError(record.error)
                yield Row(number, record.values, self.template.fill(record.values))
            except RowError as error:
                yield Row(number, record.values, error=str(error) if name == _GIVEN else f"line {record.line}: {error}")

    def _check(self) -> int:
        """Finds what is wrong with the file as a whole before a model is loaded, not hours later."""
        count, usable, first_error = 0, False, None
        for row in self.rows():
            count, usable, first_error = row.number, usable or not row.error, first_error or row.error
        if count and not usable:
            raise RunError(f"{self.name} has no row that can be asked; {first_error}")
        return count

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        encoding = str(getattr(self._text, "encoding", "")).removesuffix("-sig").upper()
        advice = f"is not {encoding}; save it as UTF-8, or give --encoding, such as cp1252 or utf-16"
        try:
            for number, line in enumerate(iter(self._text.readline, ""), 1):
                if _UNDECODED.search(line):
                    raise RunError(f"{self.name}, line {number}, {advice}")
                yield line
        except UnicodeError:
            raise RunError(f"{self.name} {advice}") from None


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
        if suffix in (".pdf", ".docx", ".eml"):
            raise RunError(f"{name} is a document, and not a table of rows; use thinkstrict extract")
        if suffix in (".xlsx", ".xlsm"):
            with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
                yield _first_fitting_sheet(copy, text, name, template)
        else:
            with io.TextIOWrapper(copy, encoding, errors="surrogateescape") as decoded:
                yield RowSource(decoded, name, template, is_table=_IS_TABLE.get(suffix))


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


def _first_fitting_sheet(book: IO[bytes], text: IO[str], name: str, template: Template) -> RowSource:
    """A sheet is written to `text` as CSV, and so is read by the same rules."""
    from thinkstrict.extraction.rows.sheets import read_sheets

    refusals = []
    try:
        for title, rows in (sheets := read_sheets(book)):
            text.truncate(text.seek(0))
            csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
            try:
                source = RowSource(text, f"{name} (sheet {title})", template, is_table=True)
            except RunError as error:
                refusals.append(error)
                continue
            if refusals or any(sheets):
                log.info(f"note: of the sheets of {name}, only {title} is read")
            return source
    except DocumentError as error:
        raise RunError(f"{name} {error}") from None
    raise refusals[0] if refusals else RunError(f"{name} has no visible sheet")

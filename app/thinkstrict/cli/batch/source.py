"""A batch's input: read once to check and count it, and again as it is asked, so that memory stays flat."""

import codecs
import contextlib
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from thinkstrict.cli.batch.json_lines import read_json_lines
from thinkstrict.cli.batch.record import Record
from thinkstrict.cli.batch.table import find_header, read_table
from thinkstrict.cli.batch.template import RowError, Template
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label
from thinkstrict.cli.terminal import say

_IS_TABLE = {".csv": True, ".tsv": True, ".jsonl": False, ".ndjson": False, ".json": False}
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Row:
    number: int
    record: Record
    prompt: str = ""
    error: str | None = None


class Source:
    def __init__(self, text: IO[str], name: str, template: Template) -> None:
        self.name = name
        self.template = template
        self._text = text
        opening = next((line.lstrip() for line in self._lines() if line.strip()), None)
        if opening is None:
            raise CommandError(f"{name} is empty")
        is_table = _IS_TABLE.get(Path(name).suffix.lower(), not opening.startswith(("{", "[")))
        self._header = find_header(self._lines(), name, template.fields) if is_table else None
        self.count = self._check()
        if self._header and self._header.line > 1:
            say(f"note: the header of {name} is line {self._header.line}; what is above it is left out")

    def rows(self) -> Iterator[Row]:
        lines, name, fields = self._lines(), self.name, self.template.fields
        records = read_table(lines, name, self._header, fields) if self._header else read_json_lines(lines, name)
        for number, record in enumerate(records, 1):
            try:
                if record.values is None:
                    raise RowError(record.error)
                yield Row(number, record, self.template.fill(record.values))
            except RowError as error:
                yield Row(number, record, error=f"line {record.line}: {error}")

    def _check(self) -> int:
        """Finds what is wrong with the file as a whole before a model is loaded, not hours later."""
        count, usable, first_error = 0, False, None
        for row in self.rows():
            count, usable, first_error = row.number, usable or not row.error, first_error or row.error
        if count and not usable:
            raise CommandError(f"{self.name} has no row that can be asked; {first_error}")
        return count

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        encoding = str(getattr(self._text, "encoding", "")).removesuffix("-sig").upper()
        advice = f"is not {encoding}; save it as UTF-8, or give --encoding, such as cp1252 or utf-16"
        try:
            for number, line in enumerate(iter(self._text.readline, ""), 1):
                if _UNDECODED.search(line):
                    raise CommandError(f"{self.name}, line {number}, {advice}")
                yield line
        except UnicodeError:
            raise CommandError(f"{self.name} {advice}") from None


@contextlib.contextmanager
def open_source(name: str, encoding: str, template: Template) -> Iterator[Source]:
    with contextlib.ExitStack() as stack:
        try:
            encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            file: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            if name == "-" or not file.seekable():  # a pipe can be read only once
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            text = stack.enter_context(io.TextIOWrapper(file, encoding, errors="surrogateescape"))
        except LookupError:
            raise CommandError(f"--encoding {encoding} is unknown; try utf-8, utf-16 or cp1252") from None
        except OSError as error:
            raise CommandError(f"{label(name)} can't be read: {error.strerror}") from None
        yield Source(text, label(name), template)

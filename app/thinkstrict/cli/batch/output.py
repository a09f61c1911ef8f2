"""A batch's JSON Lines file, which is the only record of how far it has come, and the table that is made from it."""

import codecs
import contextlib
import fcntl
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from thinkstrict.cli.batch.line import foreign, is_start_of_line
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.batch.tally import Tally
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.question import Question
from thinkstrict.cli.terminal import say, show
from thinkstrict.documents import exact
from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.tables import Table, write_csv

_ELSEWHERE = "choose another --output"


class Output:
    def __init__(self, path: Path | None = None, file: IO[bytes] | None = None, table: Path | None = None) -> None:
        self.path, self.table = path, table
        self._file = file
        self.is_resumable = bool(path and path.is_file())  # not so a pipe or a device

    def write(self, line: str) -> None:
        if not (self.path and self._file):
            show(line)
            return
        data = line.encode()
        with _naming(self.path):
            while data:
                data = data[self._file.write(data) :]

    def stored(self, job: str, check: Callable[[Any], str | None]) -> Iterator[tuple[int, Any]]:
        """Yields each line's offset and value. `check` says why one does not belong, and then nothing is changed."""
        if not (self.is_resumable and self.path and self._file):
            return
        offset, line = 0, b"\n"
        with _naming(self.path), self.path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if text := _content(line):
                    try:
                        fields = json.loads(text)
                    except (ValueError, RecursionError):
                        if not line.endswith(b"\n") and is_start_of_line(text):  # torn by a kill
                            self._file.truncate(offset)
                            return
                        fields = None
                    if fault := foreign(fields, job) or check(fields):
                        raise CommandError(f"{self.path}, line {number}: {fault}; {_ELSEWHERE}")
                    yield offset, fields
                offset += len(line)
            if not line.endswith(b"\n"):
                self._file.write(b"\n")

    def write_table(self, question: Question, inputs: Sequence[str] | None = None) -> None:
        def lines() -> Iterator[Any]:
            with path.open("rb") as file:
                yield from (exact.loads(text) for line in file if line.endswith(b"\n") and (text := _content(line)))

        if self.table and (path := self.path or Path()).is_file():
            table = Table(lines, question.schema.value if question.schema else True, inputs)
            with replacing(self.table) as draft:
                if self.table.suffix.lower() == ".csv":
                    write_csv(table, draft)
                else:
                    from thinkstrict.documents.workbooks import write_xlsx

                    write_xlsx(table, draft)


@contextlib.contextmanager
def open_output(path: Path | None) -> Iterator[Output]:
    if path is None or str(path) == "-":
        yield Output()
        return
    with contextlib.ExitStack() as stack:
        with _naming(path):
            lines, table = _lines_and_table(path)
            # Unbuffered, so that a line is the system's to keep as soon as it is written.
            output = Output(lines, file := stack.enter_context(lines.open("ab", buffering=0)), table)
            try:
                if output.is_resumable:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CommandError(f"another batch is writing {path}; wait for it, or {_ELSEWHERE}") from None
        yield output


def resume(output: Output, job: str, rows: Iterator[Row], tally: Tally) -> None:
    """Takes from `rows` those that the file has already, and counts them."""

    def mismatch(fields: Any) -> str | None:
        if (row := next(rows, None)) and fields["row"] != row.number:
            return f"this is row {fields['row']} where {row.number} belongs, so lines were moved or removed"
        # A row that could not be read then has a null input, and may be readable now.
        if row is None or fields["input"] not in (json.loads(row.record.json), None):
            return f"this is from a different job, whose row {fields['row']} is not the input's"
        return None

    for _, fields in output.stored(job, mismatch):
        tally.add("error" in fields, fields.get("thinkstrict"))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which then takes this one's place at once, so that a kill leaves one or the other."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.draft")
    with _naming(path):
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _lines_and_table(path: Path) -> tuple[Path, Path | None]:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        return path, None
    lines = path.with_name(f"{path.name}.jsonl")
    if not path.exists():
        return lines, path
    if not path.is_file():
        raise CommandError(f"{path} is not an ordinary file, so a table can't take its place; {_ELSEWHERE}")
    with path.open("rb") as file:
        start = _content(file.read(64))
    if is_start_of_line(start):  # the first release wrote JSON Lines under any name
        say(f"note: {path} holds JSON Lines, and goes on as that; for a table, rename it to {lines.name} and rerun")
        return path, None
    if start and not lines.exists():
        raise CommandError(f"{path} exists, and has no {lines.name} to be made from; remove it, or {_ELSEWHERE}")
    return lines, path


def _content(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{path} can't be written: {error.strerror}") from None
    except DocumentError as error:
        raise CommandError(f"{path} {error}") from None

"""A batch's output file, which is also the only record of how far the batch has come."""

import codecs
import contextlib
import fcntl
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from thinkstrict.cli.batch.line import VERSION, opening
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.batch.tally import Tally
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.terminal import show

_ELSEWHERE = "choose another --output"


@contextlib.contextmanager
def open_output(path: Path | None, job: str, rows: Iterator[Row], tally: Tally) -> Iterator[Callable[[str], None]]:
    """Yields the function that writes a line. Rows that the file has already are taken from `rows` and counted."""
    if path is None or str(path) == "-":
        yield show
        return
    resumable = path.is_file() or not path.exists()  # not so a pipe or a device
    with contextlib.ExitStack() as stack:
        with _naming(path):
            # Unbuffered, so that a line is the system's to keep as soon as it is written.
            file = stack.enter_context(path.open("ab", buffering=0))
            if resumable:
                _lock(file, path)
                _resume(file, path, job, rows, tally)

        def write(line: str) -> None:
            data = line.encode()
            with _naming(path):
                while data:
                    data = data[file.write(data) :]

        yield write


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{path} can't be written: {error.strerror}") from None


def _lock(file: IO[bytes], path: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CommandError(f"another batch is writing {path}; wait for it, or {_ELSEWHERE}") from None


def _resume(file: IO[bytes], path: Path, job: str, rows: Iterator[Row], tally: Tally) -> None:
    """Changes nothing unless every line is this job's."""
    kept, line = 0, b"\n"
    with path.open("rb") as stored:
        for number, line in enumerate(stored, 1):
            if text := line.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    fields = json.loads(text)
                except (ValueError, RecursionError):
                    start = opening(tally.rows + 1)
                    if not line.endswith(b"\n") and start.startswith(text[: len(start)]):  # torn by a kill
                        file.truncate(kept)
                        return
                    fields = None
                if fault := _mismatch(fields, job, next(rows, None)):
                    raise CommandError(f"{path}, line {number}: {fault}; {_ELSEWHERE}")
                tally.add("error" in fields, fields.get("thinkstrict"))
            kept += len(line)
    if not line.endswith(b"\n"):
        file.write(b"\n")


def _mismatch(fields: Any, job: str, row: Row | None) -> str | None:
    if not isinstance(fields, dict) or not {"row", "input", "job", "version"} <= fields.keys():
        return "this is not a line that batch wrote"
    if fields["version"] != VERSION:
        return f"this is version {fields['version']} of the format, from a later thinkstrict"
    if fields["job"] != job:
        return "this is from a different job, with another prompt, constraint, model or option"
    if row and fields["row"] != row.number:
        return f"this is row {fields['row']} where {row.number} belongs, so lines were moved or removed"
    if row is None or fields["input"] != row.record.values:
        return f"this is from a different job, whose row {fields['row']} is not the input's"
    return None

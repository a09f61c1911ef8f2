"""A run's JSON Lines file. Lines are appended as they come, and a row's last one counts. One run holds its lock."""

import codecs
import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from thinkstrict.errors import RunError
from thinkstrict.extraction import exact
from thinkstrict.extraction.result import VERSION, Result
from thinkstrict.extraction.storage import ELSEWHERE, as_line, naming, replacing

_OPENING = b'{"row": '


class Lines:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._end: int | None = None  # of the last whole line, if a torn one may follow it
        with naming(path):
            while not self._is_at_path(file := _locked(path)):  # the run before replaced it just as it let go
                file.close()
            self._file, self._reader = file, path.open("rb")

    def close(self) -> None:
        self._reader.close()
        self._file.close()

    def scan(self) -> Iterator[tuple[int, int, Any]]:
        """Yields each line's number, offset and value."""
        offset = 0
        with naming(self.path, "read"), self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if text := _content(line):
                    try:
                        value = json.loads(text)
                    except (ValueError, RecursionError):
                        if not line.endswith(b"\n") and starts_a_line(text):  # torn by a kill or a full disk
                            break
                        value = None
                    if fault := _foreign(value):
                        raise RunError(f"{self.path}, line {number}: {fault}; {ELSEWHERE}")
                    yield number, offset, value
                offset += len(line)
        self._end = offset

    def read(self, offset: int) -> Result[Any]:
        self._reader.seek(offset)
        text = _content(self._reader.readline()).decode()
        return Result.from_line(json.loads(text), exact.loads(text))

    def append(self, result: Result[Any]) -> int:
        """Returns the line's offset. It is not buffered, so it is the system's to keep as soon as this returns."""
        self.mend()
        self._end = offset = self._file.seek(0, os.SEEK_END)
        data = as_line(result.to_line()).encode()
        with naming(self.path):
            while data:
                data = data[self._file.write(data) :]
        self._end = None
        return offset

    def mend(self) -> None:
        """Drops a torn line, and ends one that lacks only its line break."""
        if self._end is not None:
            with naming(self.path):
                if self._end < os.fstat(self._file.fileno()).st_size:
                    self._file.truncate(self._end)
                if self._end and os.pread(self._file.fileno(), 1, self._end - 1) != b"\n":
                    self._file.write(b"\n")
            self._end = None
            self._read_afresh()

    def rewrite(self, results: Iterable[Result[Any]]) -> None:
        """The new file is locked before it takes the old one's place, so that no other run gets in between."""
        with replacing(self.path) as draft:
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(as_line(each.to_line()) for each in results)
            locked = _locked(draft)
        self._file.close()
        self._file = locked
        self._read_afresh()

    def _read_afresh(self) -> None:
        self._reader.close()
        self._reader = self.path.open("rb")

    def _is_at_path(self, file: IO[bytes]) -> bool:
        return os.path.samestat(os.fstat(file.fileno()), self.path.stat())


def _locked(path: Path) -> IO[bytes]:
    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise RunError(f"another batch is writing {path}; wait for it, or {ELSEWHERE}") from None
    return file


def starts_a_line(text: bytes) -> bool:
    text = _content(text)
    return bool(text and (_OPENING.startswith(text) or re.match(rb'\{"row": \d+(, "input": |[, "input:]*$)', text)))


def _foreign(line: Any) -> str | None:
    if not isinstance(line, dict) or not {"row", "input", "job", "version"} <= line.keys():
        return "this is not a line that batch wrote"
    if line["version"] != VERSION:
        return f"this is version {line['version']} of the format, from a later thinkstrict"
    return None


def _content(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()

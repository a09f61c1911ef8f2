"""A run's JSON Lines file. Lines are appended as they come, and a row's last one counts. One run holds its lock."""

import codecs
import fcntl
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from thinkstrict.errors import RunError
from thinkstrict.extraction import exact
from thinkstrict.extraction.result import VERSION, Piece, Result, id_of
from thinkstrict.extraction.storage import ELSEWHERE, as_line, naming, replacing

_OPENING = b'{"row": '


class _Place(NamedTuple):
    offset: int
    order: Any  # a row's number, or a file's name and the piece of it


class Lines:
    """The results as the model gave them, by their keys. Only their offsets are kept in memory."""

    def __init__(self, path: Path, *, is_locked: bool = True) -> None:
        """Without the lock, it can only be read."""
        self.path = path
        self._file: IO[bytes]
        self._end: int | None = None  # of the last whole line, if a torn one may follow it
        if not is_locked:
            with naming(path, "read"):
                self._file = self._reader = path.open("rb")
            return
        with naming(path):
            while not self._is_at_path(file := _locked(path)):  # the run before replaced it just as it let go
                file.close()
            self._file, self._reader = file, path.open("rb")

    def close(self) -> None:
        self._reader.close()
        self._file.close()

    def index(self, is_of_files: bool, guess_path: Callable[[str], str]) -> None:
        """Reads the file through. `guess_path` is for a file's line that has only its name."""
        self._is_of_files, self._guess_path = is_of_files, guess_path
        self._places: dict[str, _Place] = {}
        self._firsts: dict[str, int] = {}  # the offsets of the lines that later ones have replaced
        self._last: Any = None
        self._is_tidy = True
        self.jobs: set[str] = set()
        for number, offset, line in self._scan():
            self.jobs.add(line["job"])
            if is_of_files and (id := id_of(line)):
                self._place(id, offset, _order(line["input"]))
                self._is_tidy &= "path" in line and line["row"] == len(self)
            elif is_of_files:
                raise self._refusal(number, "this is a line of batch, and not of extract")
            elif line["row"] in range(1, len(self) + 2):
                self._place(str(line["row"]), offset, line["row"])
            else:
                fault = f"this is row {line['row']} where {len(self) + 1} belongs"
                raise self._refusal(number, f"{fault}, so lines were moved or removed")

    def starts_with_a_file(self) -> bool:
        return any(id_of(line) for _, _, line in itertools.islice(self._scan(), 1))

    def places(self) -> dict[str, tuple[int, int]]:
        """By key, in order. A row's place changes whenever its line does."""
        file = os.fstat(self._reader.fileno()).st_ino
        return {key: (file, each.offset) for key, each in sorted(self._places.items(), key=lambda each: each[1].order)}

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Result[Any]]:
        return (self._read(each.offset) for each in sorted(self._places.values(), key=lambda each: each.order))

    def get(self, key: str) -> Result[Any] | None:
        return self._read(self._places[key].offset) if key in self._places else None

    def replaced(self) -> list[Result[Any]]:
        """The first line of each row that has a later one, as after a kill."""
        return list(map(self._read, self._firsts.values()))

    def add(self, result: Result[Any]) -> None:
        """It is not buffered, so it is the system's to keep as soon as this returns."""
        if (stored := self.get(result.key)) and stored == replace(result, row=stored.row):
            return
        self._mend()
        self._end = offset = self._file.seek(0, os.SEEK_END)
        data = as_line(result.to_line()).encode()
        with naming(self.path):
            while data:
                data = data[self._file.write(data) :]
        self._end = None
        self._place(result.key, offset, _order(result.exact_input) if result.id else result.row)

    def drop(self, key: str) -> None:
        del self._places[key]
        self._is_tidy = False

    def tidy(self) -> None:
        """Sorts the lines, and drops the replaced ones. The new file is locked first, so no other run gets in."""
        self._mend()
        if self._is_tidy:
            return
        with replacing(self.path) as draft:
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(as_line(replace(each, row=row).to_line()) for row, each in enumerate(self, 1))
            locked = _locked(draft)
        self._file.close()
        self._file = locked
        self._read_afresh()
        self.index(self._is_of_files, self._guess_path)

    def _place(self, key: str, offset: int, order: Any) -> None:
        if key in self._places:
            self._firsts.setdefault(key, self._places[key].offset)
        self._is_tidy &= key not in self._places and (self._last is None or self._last < order)
        self._places[key], self._last = _Place(offset, order), order

    def _refusal(self, number: int, fault: str) -> RunError:
        return RunError(f"{self.path}, line {number}: {fault}; {ELSEWHERE}")

    def _scan(self) -> Iterator[tuple[int, int, Any]]:
        """Yields each line's number, offset and value."""
        offset = self._reader.seek(0)
        with naming(self.path, "read"):
            for number, line in enumerate(self._reader, 1):
                if text := _content(line):
                    try:
                        value = json.loads(text)
                    except (ValueError, RecursionError):
                        if not line.endswith(b"\n") and starts_a_line(text):  # torn by a kill or a full disk
                            break
                        value = None
                    if fault := _foreign(value):
                        raise self._refusal(number, fault)
                    yield number, offset, value
                offset += len(line)
        self._end = offset

    def _read(self, offset: int) -> Result[Any]:
        self._reader.seek(offset)
        text = _content(self._reader.readline()).decode()
        result = Result.from_line(json.loads(text), exact.loads(text))
        if not self._is_of_files:  # though a row of a batch may have just the keys of a file
            return replace(result, id="") if result.id else result
        return result if result.path else replace(result, path=self._guess_path(result.name))

    def _mend(self) -> None:
        """Drops a torn line, and ends one that lacks only its line break."""
        if self._end is not None:
            with naming(self.path):
                if self._end < os.fstat(self._file.fileno()).st_size:
                    self._file.truncate(self._end)
                if self._end and os.pread(self._file.fileno(), 1, self._end - 1) != b"\n":
                    self._file.write(b"\n")
            self._end = None
            self._read_afresh()

    def _read_afresh(self) -> None:
        self._reader.close()
        self._reader = self.path.open("rb")

    def _is_at_path(self, file: IO[bytes]) -> bool:
        return os.path.samestat(os.fstat(file.fileno()), self.path.stat())


def _order(members: Mapping[str, Any]) -> tuple[str, str, int]:
    return members["file"], *Piece.of(members).order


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

"""A run's labels: what a person corrected, one line for each input. This is a stored format, and people edit it too."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from thinkstrict.errors import RunError
from thinkstrict.extraction import exact, pointers
from thinkstrict.extraction.json_faults import json_fault
from thinkstrict.extraction.storage import as_line, naming, replacing

VERSION = 1
_EXAMPLE = '{"file": "a.pdf", "answer": {"total": 119.0}}'


class Subject(NamedTuple):
    """What a label is about. One that a person wrote may leave either part empty, and then fits any."""

    content: str  # a file's digest, or a row's cells
    place: str  # the file's path, or the row's number

    @classmethod
    def of(cls, members: Mapping[str, Any]) -> "Subject":
        if "file" in members:
            return cls(str(members.get("sha256") or "").lower(), os.path.normpath(members["file"]))
        return cls(json.dumps(members["input"], sort_keys=True), str(members.get("row", "")))


class Labels:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Subject, dict[str, Any]] = {}  # whole, so that a key which is not ours stays
        self._contents: dict[str, list[str]] = defaultdict(list)  # that have had a label, by place
        self._is_saved = True
        self._stamp: object = None
        self.refresh()

    def __len__(self) -> int:
        return len(self._lines)

    def refresh(self) -> None:
        """Reads the file again if a person or another program has written it meanwhile."""
        if self._is_saved and self._stamp != (stamp := _stamp(self._path)):
            self._lines.clear()
            self._contents.clear()
            for _, line in label_lines(self._path) if stamp else ():
                self._merge(line)
            self._stamp = stamp

    def answers(self, subject: Subject) -> list[Any]:
        """The labelled values of this input. A later one wins."""
        fitting = dict.fromkeys([subject._replace(content=""), subject._replace(place=""), subject])
        return [self._lines[each]["answer"] for each in fitting if each in self._lines]

    def outdated(self, subject: Subject) -> list[Any]:
        """Those of what the file held before."""
        others = (each for each in self._contents.get(subject.place, ()) if each not in (subject.content, ""))
        return [self._lines[Subject(each, subject.place)]["answer"] for each in others]

    def add(self, about: Mapping[str, Any], path: pointers.Path, cell: Any, how: str) -> None:
        for key in reversed(path):
            cell = {key: cell}
        self._merge({**about, "answer": cell, "how": {pointers.pointer_to(path): how}, "version": VERSION})
        self._is_saved = False

    def move(self, places: Mapping[Subject, str]) -> None:
        """Has labels follow their renamed files, all at once, as two may have swapped their names."""
        moved = [(self._lines.pop(each), place) for each, place in places.items() if each in self._lines]
        for line, place in moved:
            self._contents[(old := Subject.of(line)).place].remove(old.content)
            self._merge(line | {"file": place})
            self._is_saved = False

    def strays(self, files: Iterable[Subject]) -> dict[str, Subject]:
        """By content, the labels of files that are not among these."""
        present = set(files)
        return {each.content: each for each, line in self._lines.items() if each not in present and line.get("sha256")}

    def save(self) -> None:
        if not self._is_saved:
            with replacing(self._path) as draft, draft.open("w", encoding="utf-8") as file:
                file.writelines(map(as_line, self._lines.values()))
            self._is_saved, self._stamp = True, _stamp(self._path)

    def _merge(self, line: dict[str, Any]) -> None:
        if (subject := Subject.of(line)) not in self._lines:
            self._contents[subject.place].append(subject.content)
        wholes = {f"/answer{pointer}" for pointer in line.get("how", ())}
        self._lines[subject] = _merged(self._lines.get(subject), line, wholes)


def label_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its number."""
    with naming(path, "read"):
        lines = path.read_bytes().splitlines()
    for number, data in enumerate(lines, 1):
        try:
            if text := data.decode("utf-8-sig").strip():
                if text.startswith("[") or text == "{":
                    raise ValueError("this is JSON, but not one label a line; convert it with jq -c")
                yield number, checked_label(exact.typed(text))
        except UnicodeDecodeError:
            raise RunError(f"{path}, line {number}, is not UTF-8; save it as that") from None
        except json.JSONDecodeError as error:
            raise RunError(f"{path}, line {number}, column {error.colno}: {json_fault(error)}") from None
        except (ValueError, RecursionError) as error:
            raise RunError(f"{path}, line {number}: {error}") from None


def checked_label(line: Any) -> dict[str, Any]:
    if not (isinstance(line, dict) and "answer" in line and (isinstance(line.get("file"), str) or "input" in line)):
        raise ValueError(f'a label has an "answer", and a "file" or an "input", as in {_EXAMPLE}')
    if str(line.get("version", VERSION)) != str(VERSION):
        raise ValueError(f"this is version {line['version']} of the format, from a later thinkstrict")
    if not isinstance(line.get("how", {}), dict) or not isinstance(line.get("file", ""), str):
        raise ValueError('"file" must be a path, and "how" an object, as in {"/total": "corrected"}')
    return line


def _merged(old: Any, new: Any, wholes: set[str], path: pointers.Path = ()) -> Any:
    """`wholes` are the pointers of the cells, each of which replaces the old one even if it is an object."""
    if not (isinstance(old, dict) and isinstance(new, dict)) or pointers.pointer_to(path) in wholes:
        return new
    return old | {key: _merged(old.get(key), each, wholes, (*path, key)) for key, each in new.items()}


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None

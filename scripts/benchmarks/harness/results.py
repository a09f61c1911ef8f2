"""Appends results to a JSON Lines file, so that an interrupted run can resume, and formats tables and charts."""

import json
import sys
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from scripts.benchmarks.harness.client import Json


class Results:
    def __init__(self, path: Path, setting: Json | None = None, in_words: str = "setting") -> None:
        """A `setting` is stored with each result, and a file that was begun with another is refused."""
        path.touch()
        self._path = path
        self._writing = threading.Lock()
        self.all: list[Json] = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        self._stamp = {"setting": setting} if setting else {}
        if setting and any(each["setting"] != setting for each in self.all):
            sys.exit(f"{path} is from another {in_words}; name a new file")

    def add(self, together: list[Json]) -> None:
        together = [self._stamp | each for each in together]
        with self._writing, self._path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps(each) + "\n" for each in together))
            self.all += together


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in [header, ["---"] * len(header), *lines])


def svg(width: int, height: int, shapes: Iterable[str]) -> str:
    size = f'width="{width}" height="{height}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])

"""Appends results to a JSON Lines file, so that an interrupted run can resume, and formats Markdown tables."""

import json
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from scripts.benchmarks.harness.client import Json


class Results:
    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._writing = threading.Lock()
        self.all: list[Json] = [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    def add(self, together: list[Json]) -> None:
        with self._writing, self._path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps(each) + "\n" for each in together))
            self.all += together


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in [header, ["---"] * len(header), *lines])

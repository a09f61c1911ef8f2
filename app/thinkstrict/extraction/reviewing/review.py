"""One sitting over a stored run. Each method first takes in what others have stored, and any thread may call it."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from cachetools import LRUCache

from thinkstrict.errors import Error
from thinkstrict.extraction.result import Result
from thinkstrict.extraction.reviewing.form import Form, Json
from thinkstrict.extraction.reviewing.listing import AT_ONCE, Listing
from thinkstrict.extraction.reviewing.next_command import next_command
from thinkstrict.extraction.reviewing.source import Sheet, Source, piece_of, source_of_file, source_of_row
from thinkstrict.extraction.reviewing.steps import Step, marks_of, undoing
from thinkstrict.extraction.reviewing.upkeep import Upkeep
from thinkstrict.extraction.run import Run, about
from thinkstrict.extraction.storage import stamp_of

_DOCUMENTS_KEPT = 4


class MissingError(Error):
    """The run has no such row or page."""


class Review:
    def __init__(self, output: Path) -> None:
        self._run = Run(output, is_locked=False)
        self._listing, self.upkeep = Listing(self._run), Upkeep(self._run)
        self._lock = threading.RLock()
        self._sources: LRUCache[object, Source] = LRUCache(_DOCUMENTS_KEPT)

    def __enter__(self) -> Self:
        self.upkeep.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The table gets the last steps."""
        self.upkeep.close()
        self._run.lines.close()

    def rows(self, search: str, only: str, start: int, count: int, current: str | None = None) -> Json:
        """A stretch of the list, with the counts, and the place in it of the `current` row."""
        with self._fresh() as run:
            self._listing.catch_up()
            rows = self._listing.rows(search, only)
            names = ("key", "name", "status", "doubts", "preview")
            return {
                "name": run.output.name,
                "unit": "document" if run.task.kind == "extract" else "row",
                "stamp": str((run.stamp, run.labels.stamp)),
                "counts": self._listing.counts(),
                "table": run.table and {"is_due": self.upkeep.is_due, "problems": self.upkeep.problems},
                "found": len(rows),
                "index": next((index for index, row in enumerate(rows) if row.key == current), None),
                "rows": [{name: getattr(row, name) for name in names} for row in rows[start : start + count]],
            }

    def neighbours(self, search: str, only: str, current: str | None) -> Json:
        """The rows before and after this one in the list, and the next that is left to check, going round."""
        with self._fresh():
            self._listing.catch_up()
            rows = self._listing.rows(search, only, with_key=current)
            index = next((index for index, row in enumerate(rows) if row.key == current), None)
            before, after = ([], rows) if index is None else (rows[:index], rows[index + 1 :])
            return {
                "before": before[-1].key if before else None,
                "after": after[0].key if after else None,
                "left": next((row.key for row in [*after, *before] if row.is_left), None),
                "is_whole": self._listing.is_whole,
            }

    def sample(self, size: int) -> Json:
        with self._fresh():
            self._listing.catch_up(40 * AT_ONCE)  # the person is waiting for just this
            values = [
                {"key": each.key, "cell": each.cell, "is_done": each.is_done} for each in self._listing.sample(size)
            ]
            return {"values": values, "is_whole": self._listing.is_whole}

    def form(self, key: str) -> Json:
        with self._fresh() as run:
            return Form(run, self._stored(key)).to_json()

    def take(self, key: str, steps: list[Step]) -> Json:
        """Saves all the steps or none. Returns the row as it is then, and the steps that undo these."""
        with self._fresh() as run:
            with run.labels.changing():
                before, stamp = Form(run, stored := self._stored(key)), run.labels.stamp
                marks = {path: mark for step in steps for path, mark in marks_of(before, step).items()}
                for path, mark in marks.items():
                    run.labels.put(about(stored), path, mark)
            self._listing.note_step(key, stamp)
            after = Form(run, stored)
            return {"row": after.to_json(), "undo": [asdict(undoing(before, after, path)) for path in marks]}

    def source(self, key: str) -> Json:
        stored, source = self._source(key)
        return source.to_json(stored)

    def find(self, key: str, text: str) -> list[Any]:
        return self._source(key)[1].find(text)

    def sheet(self, key: str, index: int) -> Sheet:
        sheets = self._source(key)[1].sheets
        if index not in range(len(sheets)):
            raise MissingError("this document has no such page")
        return sheets[index]

    def outcome(self) -> Json:
        """How right the run was, and how to go on."""
        from thinkstrict.extraction.evaluation.figures import figures_of_corrections

        with Run(self._run.output, is_locked=False) as run:  # of its own, as a large one takes seconds
            figures = figures_of_corrections(run) or {"right": 0, "of": 0, "picked": 0, "estimate": None}
            score = {name: figures[name] for name in ("right", "of", "estimate")}
            score["is_fair"] = bool(figures["of"] and not figures["picked"])
            return {"score": score, "command": next_command(run), "table": run.table and str(run.table)}

    @contextlib.contextmanager
    def _fresh(self) -> Iterator[Run]:
        with self._lock:
            self._run.refresh()
            yield self._run

    def _stored(self, key: str) -> Result[Any]:
        if not (stored := self._run.lines.get(key)):
            raise MissingError("this row is no longer in the run")
        return stored

    def _source(self, key: str) -> tuple[Result[Any], Source]:
        with self._fresh() as run:
            stored = self._stored(key)
            if not stored.id:
                return stored, source_of_row(run, stored)
            version = stored.path, stored.exact_input["sha256"], stamp_of(run.folder / stored.path)
            source = self._sources.get(version)
        if source is None:
            source = source_of_file(run, stored)  # which may take long, and must hold up no step
            with self._lock:
                self._sources[version] = source
        return stored, piece_of(source, stored)

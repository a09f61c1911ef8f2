"""Keeps a run's table in step with its labels during a review, in a thread of its own, since a large one takes long."""

import functools
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from thinkstrict.errors import RunError
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.storage import LABELS, beside, naming, spreadsheet_locks, stamp_of

if TYPE_CHECKING:
    from thinkstrict.extraction.tables.keeper import TableKeeper

_LOOK_EVERY = 0.5  # seconds
_HEAD_START = 0.0005  # seconds a row, in which the page opens before a large table is first read
_PAUSE = 2.0  # seconds without a step before the table is written, or longer if writing it took longer


class Upkeep:
    def __init__(self, run: Run) -> None:
        self._output, self._table = run.output, run.table
        self.problems: list[str] = []  # why the table was left as it is
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="thinkstrict-table", daemon=True)
        self._read: object = ()  # the table's stamp, when its edits were last taken
        self._updated = None if run.labels else self._state()  # a run with no label is only looked at
        self._pause = _PAUSE
        self._head_start = len(run.lines) * _HEAD_START

    def start(self) -> None:
        if self._table:
            self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self.update()
        if "_run" in vars(self):
            self._run.lines.close()

    @property
    def is_due(self) -> bool:
        return self._table is not None and self._updated != self._state()

    def update(self) -> None:
        with self._lock:
            if not self._table:
                return
            self._take_edits()
            if not self.is_due:
                return
            began, (table, locks, labels) = time.monotonic(), self._state()
            try:
                self._run.refresh()
                self.problems = self._keeper().try_update() if self._run.lines else []
                labels = self._run.labels.stamp
            except RunError as error:
                self.problems = [str(error)]
            self._read = table if self.problems else stamp_of(self._table)
            self._updated = self._read, locks, labels
            self._pause = max(_PAUSE, 2 * (time.monotonic() - began))

    def table(self) -> tuple[str, bytes]:
        """Its name and its content. If the run has no table that is up to date, this is a new one."""
        from thinkstrict.extraction.tables.table import Table
        from thinkstrict.extraction.tables.updating import update
        from thinkstrict.extraction.tables.xlsx_book import XlsxBook

        self.update()
        if self._table and self._table.exists() and not self.problems:
            with naming(self._table, "read"):
                return self._table.name, self._table.read_bytes()
        with self._lock, tempfile.TemporaryDirectory() as folder:
            self._run.refresh()
            update(book := XlsxBook(), Table.of(self._run.task, self._run.results()), None)
            with naming(path := Path(folder, "table.xlsx")):
                book.save(path, "copy")
                return f"{self._output.stem}-answers.xlsx", path.read_bytes()

    @functools.cached_property
    def _run(self) -> Run:
        return Run(self._output, is_locked=False)

    def _keeper(self) -> "TableKeeper":
        from thinkstrict.extraction.tables.keeper import TableKeeper  # with openpyxl, which is slow to import

        return TableKeeper(self._run, is_reviewing=True)

    def _state(self) -> tuple[object, object, object]:
        locks = [each.exists() for each in spreadsheet_locks(self._output)]
        return stamp_of(self._output), locks, stamp_of(beside(self._output, LABELS))

    def _take_edits(self) -> None:
        if self._read != (stamp := stamp_of(self._output)):
            self._read = stamp
            try:
                self._keeper().read()
            except RunError as error:
                self.problems = [str(error)]

    def _watch(self) -> None:
        self._stop.wait(self._head_start)
        state, since = self._state(), time.monotonic()
        while not self._stop.wait(_LOOK_EVERY):
            with self._lock:
                self._take_edits()
            if state != (now := self._state()):
                state, since = now, time.monotonic()
            elif self.is_due and time.monotonic() - since >= self._pause:
                self.update()

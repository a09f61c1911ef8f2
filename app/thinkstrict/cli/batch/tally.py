"""Counts a batch's rows, and shows how far it has come: a bar on a terminal, and a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from thinkstrict.cli.errors import FailedRowsError
from thinkstrict.cli.terminal import say
from thinkstrict.runtime.report import Report, doubtful

_LOG_EVERY = 10.0  # seconds


@dataclass
class Tally:
    total: int
    rows: int = 0
    failed: int = 0
    overruled: int = 0
    to_check: int = 0
    unit: str = "row"

    def add(self, failed: bool, report: Report | None) -> None:
        self.rows += 1
        self.failed += failed
        self.overruled += bool(report and report.get("overruled"))
        self.to_check += bool(not failed and doubtful(report))

    def conclude(self) -> None:
        counts = f"{self.rows - self.failed:,} of {self.total:,} {self.unit}s answered, {self.failed:,} failed"
        counts += f"; {self.to_check:,} worth checking, for a field with low confidence" * bool(self.to_check)
        counts += f"; in {self.overruled:,} the grammar overruled the model" * bool(self.overruled)
        if self.failed:
            raise FailedRowsError(counts)
        say(counts)

    def estimate(self, fresh: int, seconds: float) -> str:
        """From the `fresh` rows of this run, since those that were resumed took no time."""
        place = f"{self.rows:,}/{self.total:,} {self.unit}s" + f", {self.failed:,} failed" * bool(self.failed)
        if not fresh:
            return place
        return f"{place}, about {timedelta(seconds=round((self.total - self.rows) * seconds / fresh))} left"


@contextlib.contextmanager
def progress(tally: Tally, *, on_stdout: bool) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each row."""
    began = logged = time.monotonic()
    resumed = tally.rows

    def state() -> str:
        return tally.estimate(tally.rows - resumed, time.monotonic() - began)

    def log() -> None:
        nonlocal logged
        if time.monotonic() - logged >= _LOG_EVERY:
            logged = time.monotonic()
            say(state())

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_interactive or (on_stdout and sys.stdout.isatty()):  # the lines would run through a bar
        yield log
        return
    columns = BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task(state(), total=tally.total, completed=tally.rows)
        yield lambda: bar.update(task, description=state(), completed=tally.rows)

"""Counts a run's results, and says how far it has come."""

import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from thinkstrict.extraction.result import Result


@dataclass
class Tally:
    total: int
    rows: int = 0
    failed: int = 0
    overruled: int = 0
    to_check: int = 0
    unit: str = "row"

    def add(self, result: Result[Any]) -> None:
        self.rows += 1
        self.failed += bool(result.error)
        self.overruled += bool(result.report and result.report.get("overruled"))
        self.to_check += bool(not result.error and result.doubts)

    def summary(self) -> str:
        counts = [f"{self.rows - self.failed:,} of {self.total:,} {self.unit}s answered, {self.failed:,} failed"]
        if self.to_check:
            counts.append(f"{self.to_check:,} worth checking, for a doubtful field")
        if self.overruled:
            counts.append(f"in {self.overruled:,} the grammar overruled the model")
        return "; ".join(counts)

    def ending(self, output: object) -> str:
        """The summary and, if a stored run has something to check, the command for that."""
        if not (output and (self.failed or self.to_check)):
            return self.summary()
        return f"{self.summary()}. To check them: thinkstrict review {shlex.quote(str(output))}"

    def estimate(self, fresh: int, seconds: float) -> str:
        """From the `fresh` rows of this run, since those that were resumed took no time."""
        facts = [f"{self.rows:,}/{self.total:,} {self.unit}s"]
        if self.failed:
            facts.append(f"{self.failed:,} failed")
        if fresh:
            facts.append(f"about {timedelta(seconds=round((self.total - self.rows) * seconds / fresh))} left")
        return ", ".join(facts)

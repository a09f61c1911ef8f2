"""A record of the input, as each format's reader gives it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Record:
    line: int
    values: dict[str, Any] | None = None  # None where it can't be read
    error: str | None = None
    cells: dict[str, list[str]] = field(default_factory=dict)  # of a workbook, as `Result.cells` has them

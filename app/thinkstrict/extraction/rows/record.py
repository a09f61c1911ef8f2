"""A record of the input, as either format's reader gives it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Record:
    line: int
    values: dict[str, Any] | None = None  # None where it can't be read
    error: str | None = None

"""Keeps the last few labelled sets that `ask` was given, so that a loop of calls reads and indexes its set once."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction.storage import LABELS, beside
from thinkstrict.extraction.teaching import Teacher

_KEPT = LRUCache[bytes, Teacher](4)
_LOCK = threading.Lock()


def teacher_for(given: Any, schema: Any) -> Teacher:
    key = hashlib.sha256(ascii([_stamp(given), schema]).encode()).digest()
    with _LOCK:
        if key not in _KEPT:
            teacher = Teacher(given, schema)
            try:
                teacher.teach("")  # which reads the set, so that a fault is reported before a model is loaded
            except RunError as error:
                raise ArgumentError(f"examples: {error}", "examples") from None
            _KEPT[key] = teacher
        return _KEPT[key]


def _stamp(given: Any) -> Any:
    """It changes when the set does."""
    if not isinstance(given, str | os.PathLike):
        return given
    path = Path(given).expanduser().absolute()
    stats = [each.stat() for each in (path, beside(path, LABELS)) if each.exists()]
    return [str(path), *((each.st_mtime_ns, each.st_size) for each in stats)]

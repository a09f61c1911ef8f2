"""The server that a trial is run on: the small model, with its memory capped."""

import resource
import signal
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from scripts.launch import Launched, launched, serve
from thinkstrict.models.catalog import load_catalog
from thinkstrict.models.store import fetch

MEMORY_CAP = 4 << 30  # of address space, for each process


def small_model() -> Path:
    return fetch(load_catalog().resolve("smollm2-135m"))


def cap_memory() -> None:
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def subject(*options: str) -> AbstractContextManager[Launched]:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # unwinds, so that the server is stopped too
    return launched(serve("--model", small_model(), "--threads", 1, *options), preexec_fn=cap_memory)

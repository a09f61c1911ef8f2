"""Starts the server that a trial is run on."""

import contextlib
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from app.models.catalog import load_catalog
from app.models.store import fetch

MEMORY_CAP = 4 << 30  # of address space, for each process


@dataclass(frozen=True)
class Subject:
    url: str
    process: psutil.Process
    log: Path

    def worker(self) -> psutil.Process | None:
        return next(iter(self.process.children()), None)


def small_model() -> Path:
    return fetch(load_catalog().resolve("smollm2-135m"))


def cap_memory() -> None:
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


@contextlib.contextmanager
def subject(*options: str) -> Iterator[Subject]:
    command = [sys.executable, "-m", "app.cli.main", "serve", "--model", str(small_model()), "--port", "0"]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that the server is ended too
    with tempfile.NamedTemporaryFile("a") as sink:
        log = Path(sink.name)
        process = subprocess.Popen([*command, "--threads", "1", *options], stderr=sink, preexec_fn=cap_memory)
        try:
            while not (found := re.search(r"serving on (\S+)/v1", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield Subject(found[1], psutil.Process(process.pid), log)
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()

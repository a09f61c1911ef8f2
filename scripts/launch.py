"""Starts a server for a test, a trial or a benchmark, and stops it afterwards."""

import contextlib
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from scripts.bootstrap.project import ROOT

COMMAND = [sys.executable, "-m", "thinkstrict"]
_READY = re.compile(r"(?:serving|listening) on (http://127\.0\.0\.1:\d+)[/\s]")  # ours, and llama-server's
_GRACE = 20


@dataclass(frozen=True)
class Launched:
    url: str
    process: psutil.Popen
    log_file: Path

    def log(self) -> str:
        return self.log_file.read_text()

    def worker(self) -> psutil.Process | None:
        return next(iter(self.process.children()), None)


def serve(*options: object) -> list[str]:
    return [*COMMAND, "serve", "--port", "0", *map(str, options)]


@contextlib.contextmanager
def launched(command: list[str], **popen: Any) -> Iterator[Launched]:
    with tempfile.NamedTemporaryFile("a") as sink:
        log = Path(sink.name)
        process = psutil.Popen(command, cwd=ROOT, stdout=sink, stderr=sink, **popen)
        try:
            while not (found := _READY.search(log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield Launched(found[1], process, log)
        finally:
            for end in (process.terminate, process.kill):
                with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                    end()
                    process.wait(_GRACE)

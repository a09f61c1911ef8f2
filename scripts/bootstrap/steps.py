"""Runs one step of set-up: announces it, logs its output, and prints the end of the log if it fails."""

import re
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from scripts.bootstrap.project import cache

_NINJA_PROGRESS = re.compile(r"\s*\[(\d+)/(\d+)\]")


class SetupError(Exception):
    """Set-up can't go on. The message says what to do."""


def say(text: str) -> None:
    print(f"set-up: {text}", file=sys.stderr, flush=True)  # stdout belongs to the command that follows


def run(doing: str, command: Sequence[str | Path], remedy: str, env: Mapping[str, str] | None = None) -> None:
    say(doing)
    log = cache() / "setup.log"
    tail: deque[str] = deque(maxlen=20)
    tenths = 0
    with (
        log.open("w", encoding="utf-8", buffering=1) as out,
        subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as child,
    ):
        for line in child.stdout or ():
            out.write(line)
            tail.append(line.rstrip()[:300])
            if (count := _NINJA_PROGRESS.match(line)) and 10 * int(count[1]) // int(count[2]) > tenths:
                tenths = 10 * int(count[1]) // int(count[2])
                say(f"  {count[1]} of {count[2]} files")
    if child.returncode < 0:
        raise KeyboardInterrupt  # killed, so it may have left its work half done
    if child.returncode:
        print(*tail, sep="\n", file=sys.stderr)
        raise SetupError(f"that step failed; {remedy}. Its whole output is in {log}")

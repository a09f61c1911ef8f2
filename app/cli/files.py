"""Reads the files that commands are given."""

import json
import sys
from pathlib import Path
from typing import Any

from app.cli.errors import CommandError


def read_text(name: str) -> str:
    """`-` is standard input."""
    try:
        return (sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CommandError(f"{name} can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CommandError(f"{name} is not UTF-8; save it as that") from None


def read_schema(name: str) -> Any:
    try:
        return json.loads(read_text(name))
    except json.JSONDecodeError as error:
        raise CommandError(f"{name}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None

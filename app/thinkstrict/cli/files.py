"""Reads the files that commands are given."""

import json
import sys
from pathlib import Path
from typing import Any

from thinkstrict.cli.errors import CommandError
from thinkstrict.extraction.json_faults import json_fault


def label(name: str) -> str:
    return "standard input" if name == "-" else name


def read_text(name: str) -> str:
    """`-` is standard input."""
    try:
        return decoded(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes(), name)
    except OSError as error:
        raise CommandError(f"{label(name)} can't be read: {error.strerror}") from None


def decoded(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise CommandError(f"{label(name)} is not UTF-8; save it as that") from None


def read_json(name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for key, value in pairs:
            if kept.setdefault(key, value) != value:
                raise ValueError(f"the key {key!r} is given twice in one object; keep one")
        return kept

    def no_constant(word: str) -> None:
        raise ValueError(f"{word} is not a JSON number")

    try:
        return json.loads(read_text(name), object_pairs_hook=without_repeats, parse_constant=no_constant)
    except json.JSONDecodeError as error:
        raise CommandError(f"{label(name)}, line {error.lineno}, column {error.colno}: {json_fault(error)}") from None
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{label(name)}: {error}") from None

"""Reads the files that commands are given."""

import codecs
import json
import sys
from pathlib import Path
from typing import Any

from thinkstrict.cli.errors import CommandError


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


def codec(encoding: str) -> str:
    """The codec for --encoding."""
    try:
        "".encode(encoding)
    except LookupError:
        raise CommandError(f"--encoding {encoding} is unknown; try utf-8, utf-16 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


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


_SLIPS = {
    "/": "JSON has no comments",
    "#": "JSON has no comments",
    "'": 'JSON is quoted with "',
    "“": 'JSON is quoted with ", not with curly quotes',
    "`": "remove the Markdown fence",
    "\xa0": "this is a no-break space",
}


def json_fault(error: json.JSONDecodeError) -> str:
    """The parser's words, or the slip of hand that they come from."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not after:
        return "not JSON (it is empty)"
    if (before.endswith(",") and after.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "not JSON (a comma after the last item)"
    return f"not JSON ({_SLIPS.get(after[:1], error.msg.removesuffix(' at'))})"

"""The limits on a request, and the refusal for each. docs/operation.md has them in one table."""

import json
from typing import Any

from thinkstrict.prompt.ask import Constraint, Tools
from thinkstrict.server.errors import ApiError

BODY_BYTES = 16 << 20
JSON_VALUES = 250_000
JSON_DEPTH = 200  # the parser's own
FIELDS = 256
CONSTRAINT_BYTES = 2 << 20
TOOLS = 1024
MESSAGES = 10_000
COMPILE_SECONDS = 10.0
QUEUED_CHOICES = 1024
STALL_SECONDS = 60.0


def too_large(what: str, limit: int, unit: str, advice: str, param: str | None = None) -> ApiError:
    return ApiError(f"{what} is over the limit of {limit:,} {unit}; {advice}", param, 413, "too_large")


def refuse_many_values(text: bytes, name: str) -> None:
    """Counted before the text is parsed, since `{},` takes 3 bytes in a body and 70 in memory."""
    if len(text) <= JSON_VALUES or _separators(text) <= JSON_VALUES:
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has at most four quotes: its own and its key's.
    if unescaped.count(b'"') > 4 * JSON_VALUES or _separators(b"".join(unescaped.split(b'"')[::2])) > JSON_VALUES:
        raise too_large(name, JSON_VALUES, "JSON values", "send less in one request")


def _separators(text: bytes) -> int:
    return sum(map(text.count, b",[{"))


def refuse_crowded(fields: dict[str, Any]) -> None:
    """Checked before the fields are, since that happens on the event loop."""
    if len(fields) > FIELDS:
        raise too_large("the body", FIELDS, "fields", "leave out those that have no effect")
    for name, limit, unit in (
        ("tools", TOOLS, "tools"),
        ("messages", MESSAGES, "messages"),
        ("input", MESSAGES, "items"),
    ):
        if isinstance(fields.get(name), list) and len(fields[name]) > limit:
            raise too_large(name, limit, unit, "send those that this request needs", name)


def refuse_large_constraint(constraint: Constraint | None, tools: Tools | None = None) -> None:
    if constraint and _size(constraint.value) > CONSTRAINT_BYTES:
        advice = "remove the parts that this answer does not need"
        raise too_large(constraint.origin, CONSTRAINT_BYTES, "bytes for a constraint", advice, constraint.origin)
    if tools and sum(_size(tool.parameters) for tool in tools.shown) > CONSTRAINT_BYTES:
        raise too_large("tools", CONSTRAINT_BYTES, "bytes for a constraint", "send fewer of them", "tools")


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())

"""The limits on a request's body, and the checks that enforce them. docs/operation.md lists them in one table."""

from typing import Any

from thinkstrict.runtime.limits import too_large

BODY_BYTES = 16 << 20
JSON_VALUES = 250_000
JSON_DEPTH = 200  # enforced by pydantic's JSON parser
FIELDS = 256
TOOLS = 1024
MESSAGES = 10_000
STALL_SECONDS = 60.0


def refuse_many_values(text: bytes, name: str) -> None:
    """Counts values before the text is parsed, since `{},` takes 3 bytes in a body and 70 once parsed."""
    if len(text) <= JSON_VALUES or _count_separators(text) <= JSON_VALUES:
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has at most four quotes: its own and its key's.
    if unescaped.count(b'"') > 4 * JSON_VALUES or _count_separators(b"".join(unescaped.split(b'"')[::2])) > JSON_VALUES:
        raise too_large(name, JSON_VALUES, "JSON values", "send less in one request")


def _count_separators(text: bytes) -> int:
    return sum(map(text.count, b",[{"))


def refuse_crowded(fields: dict[str, Any]) -> None:
    """Refuses too many fields, tools or messages. It runs before validation, which blocks the event loop."""
    if len(fields) > FIELDS:
        raise too_large("the body", FIELDS, "fields", "leave out those that have no effect")
    for name, limit, unit in (
        ("tools", TOOLS, "tools"),
        ("messages", MESSAGES, "messages"),
        ("input", MESSAGES, "items"),
    ):
        if isinstance(fields.get(name), list) and len(fields[name]) > limit:
            raise too_large(name, limit, unit, "send those that this request needs", name)

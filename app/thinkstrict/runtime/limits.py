"""The limits on the work that requests may ask for. docs/operation.md has them in one table."""

import json

from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Constraint, Tools

CONSTRAINT_BYTES = 2 << 20
COMPILE_SECONDS = 10.0
QUEUED_CHOICES = 1024


def too_large(what: str, limit: int, unit: str, advice: str, param: str | None = None) -> RequestError:
    return RequestError(f"{what} is over the limit of {limit:,} {unit}; {advice}", param, "too_large")


def refuse_large_constraint(constraint: Constraint | None, tools: Tools | None = None) -> None:
    if constraint and _size(constraint.value) > CONSTRAINT_BYTES:
        advice = "remove the parts that this answer does not need"
        raise too_large(constraint.origin, CONSTRAINT_BYTES, "bytes for a constraint", advice, constraint.origin)
    if tools and sum(_size(tool.parameters) for tool in tools.shown) > CONSTRAINT_BYTES:
        raise too_large("tools", CONSTRAINT_BYTES, "bytes for a constraint", "send fewer of them", "tools")


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())

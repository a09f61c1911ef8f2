"""JSON in which a number keeps its digits, where a float would round `0.1234567890123456789` and shorten `19.90`."""

import json
from typing import Any


class Number(str):
    """A number as it was written."""


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_int=Number, parse_float=Number)


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dumps(str(key))}: {dumps(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)

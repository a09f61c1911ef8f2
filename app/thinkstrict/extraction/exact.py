"""JSON in which a number keeps its digits, where a float would round `0.1234567890123456789` and shorten `19.90`."""

import json
from typing import Any


class Number(str):
    """A number as it was written."""


_DECODER, _ENCODER = json.JSONDecoder(parse_int=Number, parse_float=Number), json.JSONEncoder(ensure_ascii=False)


def loads(text: str) -> Any:
    return _DECODER.decode(text)


def typed(text: str) -> Any:
    """What a person wrote, in which Python's NaN and Infinity are a ValueError."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not a JSON number")

    return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=refuse)


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_ENCODER.encode(key)}: {dumps(each)}" for key, each in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return value if isinstance(value, Number) else _ENCODER.encode(value)


def plain(value: Any) -> Any:
    """With Python's own numbers."""
    return json.loads(dumps(value))

"""Writes the value that a class's validators returned as JSON, in the model's own spelling wherever it is unchanged."""

import json
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import TypeAdapter

from thinkstrict.client.errors import AnswerError
from thinkstrict.client.reply import Reply


class _Number(str):
    """A number as the model wrote it, such as `19.90`."""


def restated(adapter: TypeAdapter[Any], reply: Reply[Any]) -> str:
    try:
        value = adapter.dump_python(reply.value, mode="json", by_alias=True, round_trip=True, warnings=False)
    except Exception as error:  # a serialiser is the user's code too
        failed = replace(reply, value=None)
        raise AnswerError(f"what the validators returned can't be written as JSON: {error}", failed) from error
    return _write(value, json.loads(reply.text, parse_int=_Number, parse_float=_Number))


def _write(value: Any, written: Any) -> str:
    if isinstance(value, dict):
        members = written if isinstance(written, dict) else {}
        return "{" + ", ".join(f"{_write(key, None)}: {_write(value[key], members.get(key))}" for key in value) + "}"
    if isinstance(value, list):
        items = written if isinstance(written, list) and len(written) == len(value) else [None] * len(value)
        return "[" + ", ".join(map(_write, value, items)) + "]"
    # pydantic writes a Decimal as a string, and 5 as 5.0 where the field is a float.
    return (
        written if isinstance(written, _Number) and _equals(value, written) else json.dumps(value, ensure_ascii=False)
    )


def _equals(value: Any, number: _Number) -> bool:
    try:
        return float(number) == value if isinstance(value, float) else Decimal(str(value)) == Decimal(number)
    except InvalidOperation:
        return False

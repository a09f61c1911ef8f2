"""Writes the value that a class's validators returned as JSON, in the model's own spelling wherever it is unchanged."""

from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import TypeAdapter

from thinkstrict.client.decimals import with_unquoted_decimals
from thinkstrict.extraction import exact
from thinkstrict.replies import AnswerError, Reply


def restated(adapter: TypeAdapter[Any], reply: Reply[Any]) -> str:
    try:
        value = adapter.dump_python(reply.value, mode="json", by_alias=True, round_trip=True, warnings=False)
    except Exception as error:  # a serialiser is the user's code too
        failed = replace(reply, value=None)
        raise AnswerError(f"what the validators returned can't be written as JSON: {error}", failed) from error
    return exact.dumps(_respelled(with_unquoted_decimals(adapter, value), exact.loads(reply.text)))


def _respelled(value: Any, written: Any) -> Any:
    if isinstance(value, dict):
        members = written if isinstance(written, dict) else {}
        return {key: _respelled(each, members.get(key)) for key, each in value.items()}
    if isinstance(value, list):
        items = written if isinstance(written, list) and len(written) == len(value) else [None] * len(value)
        return list(map(_respelled, value, items))
    if isinstance(value, exact.Number):  # a Decimal, whose places count: a validator may have made 19.90 of 19.9
        is_same = isinstance(written, exact.Number) and Decimal(written).as_tuple() == Decimal(value).as_tuple()
        return written if is_same else value
    # pydantic writes 5 as 5.0 where the field is a float.
    return written if isinstance(written, exact.Number) and _equals(value, written) else value


def _equals(value: Any, number: exact.Number) -> bool:
    try:
        return float(number) == value if isinstance(value, float) else Decimal(str(value)) == Decimal(number)
    except InvalidOperation:
        return False

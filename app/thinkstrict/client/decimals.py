"""Holds a type's `Decimal` fields to JSON numbers, and carries their digits past pydantic, which would read a float."""

import functools
import json
import math
import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from grammars.decimal_fields import DECIMAL, decimal_schema
from thinkstrict.extraction import exact

if TYPE_CHECKING:
    from thinkstrict.client.decimal_values import DecimalValues

_RANGE = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(E[+-][0-9]+)?")


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        given: dict[str, Any] = dict(schema)
        limits = {
            keyword: _plain(given[name]) for name, keyword in _RANGE.items() if math.isfinite(given.get(name, math.inf))
        }
        return decimal_schema({"type": "number"} | limits, schema.get("max_digits"), schema.get("decimal_places"))

    def encode_default(self, dft: Any) -> Any:
        return _plain(dft) if isinstance(dft, Decimal) and dft.is_finite() else super().encode_default(dft)


def _plain(number: Decimal | float) -> float:
    return int(number) if number == int(number) else float(number)


@functools.lru_cache(maxsize=64)
def json_schema_of(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    return adapter.json_schema(schema_generator=_Generator)


def with_quoted_decimals(adapter: TypeAdapter[Any], answer: str) -> str:
    """The answer for pydantic to validate. It keeps the digits of a string, and of an integer."""

    def quoted(value: Any) -> Any:
        return str(value) if isinstance(value, exact.Number) and not value.lstrip("-").isdigit() else value

    decimals = _decimals_of(adapter)
    return exact.dumps(decimals.changed(exact.loads(answer), quoted)) if decimals else answer


def with_unquoted_decimals(adapter: TypeAdapter[Any], dumped: Any) -> Any:
    """Pydantic writes a `Decimal` as a string, where the schema has a number."""

    def unquoted(value: Any) -> Any:
        return exact.Number(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value

    decimals = _decimals_of(adapter)
    return decimals.changed(dumped, unquoted) if decimals else dumped


@functools.lru_cache(maxsize=64)
def _decimals_of(adapter: TypeAdapter[Any]) -> "DecimalValues | None":
    if DECIMAL not in json.dumps(schema := json_schema_of(adapter)):
        return None
    from thinkstrict.client.decimal_values import DecimalValues  # it loads the schema libraries

    return DecimalValues(schema)

"""Presumes the schema of a run that stored none, as those of the first release did, from its answers."""

import re
from collections.abc import Iterable
from typing import Any

from thinkstrict.extraction.exact import Number

_TYPES = {dict: "object", list: "array", Number: "number", bool: "boolean", str: "string"}
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", re.ASCII)


def presumed_schema(values: Iterable[Any]) -> dict[str, Any]:
    """It takes each of these values, and null anywhere."""
    given = [each for each in values if each is not None]
    if not given:
        return {}
    schema: dict[str, Any] = {"type": [*dict.fromkeys(_TYPES[type(each)] for each in given), "null"]}
    objects = [each for each in given if isinstance(each, dict)]
    if keys := dict.fromkeys(key for each in objects for key in each):
        schema["properties"] = {key: presumed_schema(each.get(key) for each in objects) for key in keys}
    if "array" in schema["type"]:
        schema["items"] = presumed_schema(item for each in given if isinstance(each, list) for item in each)
    if all(type(each) is str and _DATE.fullmatch(each) for each in given):
        schema["format"] = "date"
    return schema

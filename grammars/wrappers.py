"""Unwraps OpenAI's `{"name": …, "schema": …}`. People pass it as a schema, and as one it would admit anything."""

from typing import Any


def is_wrapper(value: Any) -> bool:
    return isinstance(value, dict) and "schema" in value and value.keys() <= {"name", "schema", "strict", "description"}


def unwrapped(value: Any) -> Any:
    """The schema in a saved `response_format` or its `json_schema`, with the wrapper's description."""
    if isinstance(value, dict) and value.get("type") == "json_schema":
        value = value.get("json_schema") or {key: item for key, item in value.items() if key != "type"}
    if not is_wrapper(value):
        return value
    schema = value["schema"]
    described = isinstance(schema, dict) and "description" in value
    return {"description": value["description"]} | schema if described else schema

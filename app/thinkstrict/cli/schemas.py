"""Reads what `--schema` names: a JSON file, a run's settings, or a pydantic class, which validates answers too."""

from typing import Any

from pydantic import TypeAdapter

from grammars.wrappers import unwrapped
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_json
from thinkstrict.client.classes import find_class
from thinkstrict.extraction.storage import TASK


def read_schema(name: str) -> TypeAdapter[Any] | dict[str, Any] | bool:
    if adapter := find_class(name):
        return adapter
    value = read_json(name)
    value = value.get("schema") if name.endswith(TASK) and isinstance(value, dict) else unwrapped(value)
    if not isinstance(value, dict | bool):
        raise CommandError(f"{label(name)} is JSON, but not a schema, which is an object")
    return value

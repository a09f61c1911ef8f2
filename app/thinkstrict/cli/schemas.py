"""Reads what `--schema` names: a JSON file, or a pydantic class, which then validates each answer too."""

from typing import Any

from pydantic import TypeAdapter

from grammars.wrappers import unwrapped
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_json
from thinkstrict.client.classes import find_class


def read_schema(name: str) -> TypeAdapter[Any] | dict[str, Any] | bool:
    if adapter := find_class(name):
        return adapter
    value = unwrapped(read_json(name))
    if not isinstance(value, dict | bool):
        raise CommandError(f"{label(name)} is JSON, but not a schema, which is an object")
    return value

"""Reads what `--schema` names: a JSON file, or a pydantic class, which then validates each answer too."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from grammars.wrappers import unwrapped
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_json
from thinkstrict.client.classes import find_class
from thinkstrict.client.decimals import json_schema_of


@dataclass(frozen=True)
class Schema:
    value: Any  # the JSON schema
    adapter: TypeAdapter[Any] | None = None


def read_schema(name: str) -> Schema:
    if adapter := find_class(name):
        return Schema(json_schema_of(adapter), adapter)
    value = unwrapped(read_json(name))
    if not isinstance(value, dict | bool):
        raise CommandError(f"{label(name)} is JSON, but not a schema, which is an object")
    return Schema(value)

"""Refuses an example of the answer, such as `{"name": "string"}`, which as a schema would admit anything."""

import json
from decimal import Decimal
from typing import Any

from grammars.schema.formats import FORMAT_HINTS
from grammars.schema.forms import FORMS, TYPE_NAMES, meant_keyword
from grammars.schema.places import refusal

#: Each with the type of its value. With another value, as in `{"id": 7}`, the key is a field of an example.
_ANNOTATIONS: dict[str, Any] = {
    **dict.fromkeys(("title", "description", "id", "contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    **dict.fromkeys(("definitions", "externalDocs", "xml"), dict),
    **dict.fromkeys(("default", "example", "examples", "contentSchema"), object),
}
_VALUE_TYPES: dict[type, str] = {bool: "boolean", int: "integer", float: "number", Decimal: "number", str: "string"}
_NAMED_FORMATS = ("date", "time", "date-time", "email", "uri", "uuid")
_LONGEST_SHOWN = 4000


def refuse_example(schema: Any) -> None:
    if is_example(schema):
        raise refusal("#", f"this is an example of an answer, and not a JSON schema; {_advice(schema)}")


def example_note(part: dict[str, Any], pointer: str) -> str | None:
    """For a part of a schema. Published schemas have such slips and many stray keys, and must still compile."""
    if is_example(part) and _names_types(part):
        return f"{pointer}: this is an example, and not a schema, so it is not enforced; {_advice(part)}"
    return None


def _advice(example: dict[str, Any]) -> str:
    meant = json.dumps(_object_schema(example), ensure_ascii=False, default=float)
    return f"write {meant}" if len(meant) <= _LONGEST_SHOWN else f"write {meant[:_LONGEST_SHOWN]}…"


def is_example(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    keywords = {key for key, value in schema.items() if _constrains(key, value)}
    fields = [value for key, value in schema.items() if key not in FORMS and _is_field(key, value)]
    if keywords == {"type"}:  # a field may be called that too, as in {"name": "string", "type": "string"}
        own = (value for key, value in schema.items() if key not in _ANNOTATIONS and key != "type")
        return any(map(_is_type_name, own)) and all(map(_names_types, schema.values()))
    return not keywords and bool(fields)


def _constrains(key: str, value: Any) -> bool:
    """`items` and `format` are usual names for fields too, and are told apart by their values."""
    if key == "items":
        members = value if isinstance(value, list) else [value]
        return any(isinstance(each, dict | bool) and not is_example(each) for each in members)
    if key == "format":
        return isinstance(value, str) and value in FORMAT_HINTS
    return key in FORMS and FORMS[key].fits(Decimal(value) if isinstance(value, float) else value)


def _is_field(key: str, value: Any) -> bool:
    if key in _ANNOTATIONS:
        return _is_type_name(value) or not isinstance(value, _ANNOTATIONS[key])
    return not (key.startswith(("$", "x-")) or meant_keyword(key))


def _is_type_name(value: Any) -> bool:
    return isinstance(value, str) and value in TYPE_NAMES


def _names_types(value: Any) -> bool:
    members = list(value.values()) if isinstance(value, dict) else value
    return bool(members) and all(map(_names_types, members)) if isinstance(members, list) else _is_type_name(value)


def _object_schema(example: dict[str, Any]) -> dict[str, Any]:
    properties = {key: _schema_of(value) for key, value in example.items() if key != "$schema"}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _schema_of(value: Any) -> Any:
    if isinstance(value, dict):
        is_schema = any(_constrains(*each) for each in value.items()) and not is_example(value)
        return value if is_schema else _object_schema(value) if value else {"type": "object"}
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(value[0])} if value else {"type": "array"}
    if value is None:
        return {"type": ["string", "null"]}
    if value in _NAMED_FORMATS:
        return {"type": "string", "format": value}
    return {"type": TYPE_NAMES.get(str(value).lower(), _VALUE_TYPES[type(value)])}

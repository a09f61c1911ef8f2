"""A schema in one line."""

import re
from typing import Any

from thinkstrict.errors import ArgumentError

_TYPES: dict[str, dict[str, str]] = {
    **{name: {"type": "string"} for name in ("text", "string", "str")},
    **{name: {"type": "number"} for name in ("number", "float")},
    **{name: {"type": "integer"} for name in ("integer", "int")},
    **{name: {"type": "boolean"} for name in ("bool", "boolean")},
    **{name: {"type": "string", "format": name} for name in ("date", "time", "date-time", "email")},
}
_ENTRY = re.compile(
    r"""
    (?P<head>[^,:\n]*)
    (?: : [ \t]* (?: (?P<quote>["']) (?P<quoted>.*?) (?P=quote) [ \t\r]* | (?P<plain>[^,\n]*) ) )?
    (?:[,\n]|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_STEP = re.compile(r"([^\s.|\[\]\"']+)(\[\])?")
_EXAMPLE = "'seller, total number: with tax, kind bill|credit, items[].name'"


def fields(line: str) -> dict[str, Any]:
    """The JSON schema for a line such as `seller, date date, total number: with tax, kind bill|credit, items[].name`.

    Each field has a name, a type (text if left out) and a description, in quotes if it has a comma. Any may be null.
    """
    if not isinstance(line, str):
        raise _refusal(f"give one text, such as {_EXAMPLE}")
    root = _object()
    for entry in _ENTRY.finditer(line):
        description = entry["quoted"] or (entry["plain"] or "").strip()
        if entry["head"].strip() or description:
            if not entry["quoted"] and description.startswith(('"', "'")):
                raise _refusal(f"the description of {entry['head'].strip()} must end at its closing quote")
            name, kind = (*entry["head"].split(maxsplit=1), "", "")[:2]
            _add(root, name, _value(name, kind.strip()), description)
    if not root["properties"]:
        raise _refusal(f"name at least one, as in {_EXAMPLE}")
    return root


def _value(name: str, kind: str) -> dict[str, Any]:
    if "|" in kind:
        options = [each.strip() for each in kind.split("|")]
        if not all(options):
            raise _refusal(f"{name} has an empty option in {kind}")
        return {"type": "string", "enum": list(dict.fromkeys(options))}
    if (found := _TYPES.get(kind.lower() or "text")) is None:
        kinds = "text, number, integer, bool, date, time, date-time, email, or options such as bill|credit"
        advice = "Join the words of a name with _, and put a description that has a comma in quotes"
        raise _refusal(f"{name} has the type {kind!r}, and the types are {kinds}. {advice}")
    return dict(found)


def _add(holder: dict[str, Any], name: str, value: dict[str, Any], description: str) -> None:
    steps = [_STEP.fullmatch(each) for each in name.split(".")]
    for number, step in enumerate(steps, 1):
        if step is None:
            raise _refusal(f"{name!r} is not a name such as total, seller.name or items[].amount")
        key, is_last = step[1], number == len(steps)
        inner = value if is_last else _object()
        own = _nullable({"type": "array", "items": inner} if step[2] else inner)
        if key not in holder["properties"]:
            holder["properties"][key] = own | ({"description": description} if is_last and description else {})
            holder["required"].append(key)
        elif is_last or holder["properties"][key]["type"] != own["type"]:
            raise _refusal(f"{key} is given twice, or as two kinds of value")
        holder = holder["properties"][key].get("items", holder["properties"][key])
        if not is_last and "properties" not in holder:
            raise _refusal(f"{key} is given as two kinds of value")


def _object() -> dict[str, Any]:
    return {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    return schema | {"type": [schema["type"], "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})


def _refusal(cause: str) -> ArgumentError:
    return ArgumentError(f"fields: {cause}", "fields")

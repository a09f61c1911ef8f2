"""Describes tools so that the template shows all of them. Many templates walk a schema, and know only part of it."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from grammars.schema.references import linked, target_of
from thinkstrict.prompt.ask import Tool
from thinkstrict.prompt.constraints import dump
from thinkstrict.prompt.template import QUESTION, Template

Specification = dict[str, Any]

_MOST_DEPTH, _MOST_NODES = 6, 2000
_TYPES: dict[type, str] = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_NO_PARAMETERS: dict[str, Any] = {"type": "object", "properties": {}}
_AWKWARD = {
    "type": "object",
    "properties": {
        "a": {"$ref": "#/$defs/A"},
        "b": {"type": ["string", "null"]},
        "c": {"enum": [1, 2], "default": 1},
    },
    "$defs": {"A": {"type": "object", "properties": {"NESTED": {"type": "string"}}}},
}


def specification(tool: Tool) -> Specification:
    return _specification(tool.name, tool.description, {**_NO_PARAMETERS, **(tool.parameters or {})})


class ToolList:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._shows_any_schema = "NESTED" in self._shown(_specification("NAME", "D", _AWKWARD))
        self._bare = self._shown(_specification("NAME", "", _NO_PARAMETERS))

    def fitted(self, whole: Specification) -> Specification:
        """In the plainest keywords. If the template still drops a key or an option, the description has the schema."""
        if self._shows_any_schema:
            return whole
        name, description, schema = whole["function"].values()
        try:
            plain = _Simplifier().simplified(linked(schema), 0)
            words = list(islice(_words(plain), _MOST_NODES))
        except (TypeError, AttributeError):  # the schema of a tool that can't be called has not been checked
            plain, words = _NO_PARAMETERS, [dump(schema)]
        shown = self._shown(_specification("NAME", "", plain))
        if not all(shown.count(word) > self._bare.count(word) for word in words):
            description = f"{description} Its parameters, as JSON Schema: {dump(schema)}".lstrip()
        return _specification(name, description, plain if shown else _NO_PARAMETERS)

    def _shown(self, tool: Specification) -> str:
        return self._template.probe([QUESTION], tools=[tool])


def _specification(name: str, description: str, parameters: Mapping[str, Any]) -> Specification:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


class _Simplifier:
    """Follows `$ref`s, and gives each schema one `type` and a description. Only the prompt uses the result."""

    def __init__(self) -> None:
        self._nodes = 0

    def simplified(self, schema: Any, depth: int) -> dict[str, Any]:
        self._nodes += 1
        if not isinstance(schema, Mapping) or depth > _MOST_DEPTH or self._nodes > _MOST_NODES:
            return {"type": "object", "description": ""}
        plain = self._flattened(schema)
        plain |= {"enum": [plain.pop("const")]} if "const" in plain else {}
        declared = plain.get("type") or [_TYPES.get(type(each), "string") for each in plain.get("enum", ())]
        kinds = [declared] if isinstance(declared, str) else declared
        plain["type"] = next((each for each in kinds if each != "null"), "array" if "items" in plain else "object")
        plain |= {"nullable": True} if "null" in kinds else {}
        if "default" in plain and ("enum" in plain or "oneOf" in plain) and not isinstance(plain["default"], str):
            plain["default"] = json.dumps(plain["default"])
        if "properties" in plain:
            plain["properties"] = {key: self.simplified(each, depth + 1) for key, each in plain["properties"].items()}
        if "items" in plain:
            plain["items"] = self.simplified(plain["items"], depth + 1)
        return {"description": ""} | plain if depth else plain

    def _flattened(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        plain = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
        for _ in range(_MOST_DEPTH):
            keyword = next((each for each in ("$ref", "anyOf", "oneOf", "allOf") if each in plain), "")
            branches = [target_of(plain)] if keyword == "$ref" else plain.get(keyword, [])
            others = [each for each in branches if each != {"type": "null"}]
            if len(others) != 1 or not isinstance(others[0], Mapping):
                break
            del plain[keyword]
            plain = {**others[0], **plain} | ({"nullable": True} if len(branches) > 1 else {})
        return plain


def _words(schema: Mapping[str, Any]) -> Iterator[str]:
    """The keys and options that a model has to see. A union that is left stands for itself, and is seldom shown."""
    yield from (each for each in ("anyOf", "oneOf", "allOf", "$ref") if each in schema)
    yield from (str(each) for each in schema.get("enum", ()) if each is not None)
    for key, each in schema.get("properties", {}).items():
        yield key
        yield from _words(each)
    yield from _words(schema["items"]) if "items" in schema else ()

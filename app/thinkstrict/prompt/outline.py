"""Writes an object's schema as a list of its keys, which a small model follows better than JSON Schema.

Shown the JSON, a model fills in every key, and often copies a description as the value. A schema that is more than
nested keys and plain keywords has no outline, and is shown as JSON.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from grammars.decimal_fields import DECIMAL, MAX_DIGITS
from grammars.schema.drafts import GROUNDED
from grammars.schema.references import linked, target_of

_UNSAID = {"title", "description", "$defs", "definitions", "$schema", "$id", "$comment", "nullable", GROUNDED}
_UNSAID |= {"$anchor", "$dynamicAnchor", DECIMAL}
_SAID = ("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_SAID_TOO = ("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "default", "examples")
_KNOWN = {
    *_UNSAID,
    *_SAID,
    *_SAID_TOO,
    "type",
    "enum",
    "const",
    "properties",
    "required",
    "additionalProperties",
    "items",
    MAX_DIGITS,
}
_MOST_LINES = 400
_MOST_DEPTH = 8


class Outline(NamedTuple):
    text: str
    has_null: bool


class _NotPlainError(Exception):
    pass


def outline(schema: Any, *, null_for_absent: bool) -> Outline | None:
    """With `null_for_absent`, an optional key is shown as one that may be null: a model won't leave a key out."""
    writer = _Writer(null_for_absent)
    try:
        root = writer.resolved(linked(schema))
        if root.get("type", "object") != "object" or root.get("nullable"):
            return None
        lines = writer.keys(root, 0)
    except _NotPlainError:
        return None
    head = [_one_line(root.get("description", "")), "Answer with a JSON object that has these keys:"]
    return Outline("\n".join([*filter(None, head), *lines]), writer.has_null) if lines else None


class _Writer:
    def __init__(self, null_for_absent: bool) -> None:
        self._null_for_absent = null_for_absent
        self._lines = 0
        self.has_null = False

    def resolved(self, schema: Any, depth: int = 0) -> dict[str, Any]:
        """The schema with its `$ref` followed, and with a union of one schema and null as `nullable`."""
        if not isinstance(schema, Mapping) or depth > _MOST_DEPTH:
            raise _NotPlainError
        rest = dict(schema)
        if MAX_DIGITS in rest:
            rest.pop("anyOf", None)
        inner: Any = {}
        if "$ref" in rest:
            inner = target_of(rest)
            del rest["$ref"]
        elif keyword := next((each for each in ("anyOf", "oneOf", "allOf") if each in rest), None):
            branches = rest.pop(keyword)
            others = [each for each in branches if each != {"type": "null"}]
            inner = others[0] if len(others) == 1 else None
            rest |= {"nullable": True} if len(others) < len(branches) else {}
        inner = inner if inner == {} else self.resolved(inner, depth + 1)
        extra = rest.get("additionalProperties", False)
        if rest.keys() - _KNOWN or (rest.keys() & inner.keys()) - _UNSAID or extra not in (True, False):
            raise _NotPlainError
        return {**inner, **rest}

    def keys(self, schema: Mapping[str, Any], depth: int) -> list[str]:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        self._lines += len(properties)
        if depth > _MOST_DEPTH or self._lines > _MOST_LINES or set(required) - properties.keys():
            raise _NotPlainError
        lines = []
        for name, each in properties.items():
            value = inner = self.resolved(each)
            is_optional = name not in required
            traits = [*self._traits(value, may_be_null=is_optional and self._null_for_absent)]
            traits += ["optional"] * (is_optional and not self._null_for_absent)
            descriptions = [value.get("description")]
            for _ in range(_MOST_DEPTH):
                if "items" in inner:
                    inner = self.resolved(inner["items"])
                    traits.append(f"each item: {', '.join(self._traits(inner, may_be_null=False))}")
                    descriptions.append(inner.get("description"))
            if "items" in inner:
                raise _NotPlainError
            description = " ".join(map(_one_line, filter(None, descriptions)))
            lines.append(
                f"{'  ' * depth}- {_dump(name)} ({', '.join(traits)})" + f": {description}" * bool(description)
            )
            lines += self.keys(inner, depth + 1)
        return lines

    def _traits(self, schema: Mapping[str, Any], *, may_be_null: bool) -> Iterator[str]:
        declared = schema.get("type", [])
        kinds = [declared] if isinstance(declared, str) else list(declared)
        if "enum" in schema or "const" in schema:
            kinds = [_dump(each) for each in schema.get("enum", [schema.get("const")])]
        kinds = kinds or ["object" if "properties" in schema else "any value"]
        kinds += ["null"] * bool((may_be_null or schema.get("nullable")) and "null" not in kinds)
        self.has_null |= "null" in kinds
        yield " or ".join(kinds)
        if MAX_DIGITS in schema:
            yield f"at most {schema[MAX_DIGITS]} digits"
        for keyword in (*_SAID, *_SAID_TOO):
            if (value := schema.get(keyword)) is not None:
                yield f"{keyword} {value if keyword in ('format', 'pattern') else _dump(value)}"


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _one_line(text: object) -> str:
    return " ".join(str(text).split())

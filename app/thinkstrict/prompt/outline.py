"""Writes a schema in plain words, and an object's as a list of its keys. A small model follows that better than JSON.

Shown JSON Schema, a model fills in every key, copies a description as the value, or wraps a bare value in an object. A
schema that is more than nested keys, lists and plain keywords has no outline, and is shown as JSON.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from grammars.decimal_fields import DECIMAL, MAX_DIGITS
from grammars.schema.drafts import GROUNDED
from grammars.schema.references import linked, target_of

_MEANINGS = "x-thinkstrict-meanings"  # only in a resolved schema: each value of an enum, with what it means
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
    _MEANINGS,
}
_MOST_LINES = 400
_MOST_DEPTH = 8

_SCALARS = {
    "string": "a JSON string in double quotes",
    "integer": "a whole JSON number in digits",
    "number": "a JSON number in digits",
    "boolean": "the JSON value true or false",
}
_BEGIN_WITH_QUOTE = 'Begin your answer with the double quote (").'
_OR_NULL = "If the answer is not given, write only null instead."


class Outline(NamedTuple):
    text: str
    has_null: bool  # some key may be null
    is_choice: bool  # the whole answer is one of some strings


class _NotPlainError(Exception):
    pass


def outline(schema: Any, *, null_for_absent: bool) -> Outline | None:
    """With `null_for_absent`, an optional key is shown as one that may be null: a model won't leave a key out."""
    writer = _Writer(null_for_absent)
    try:
        root = writer.resolved(linked(schema))
        phrase, lines = writer.value(root, 0)
    except _NotPlainError:
        return None
    # Left to itself, a model writes an option or a text bare, and puts any other value in an object.
    head = f"Answer with {phrase}" if _kinds(root) == ["object"] else f"Answer with only {phrase}"
    if not lines:
        head += "."
    if _kinds(root) == ["string"]:
        lines.append(_BEGIN_WITH_QUOTE)
    if _is_nullable(root):
        lines.append(_OR_NULL)
    text = "\n".join(filter(None, [_one_line(root.get("description", "")), head, *lines]))
    return Outline(
        text, writer.has_null, _kinds(root) == ["string"] and bool(_options(root)) and not _is_nullable(root)
    )


class _Writer:
    def __init__(self, null_for_absent: bool) -> None:
        self._null_for_absent = null_for_absent
        self._lines = 0
        self.has_null = False

    def resolved(self, schema: Any, depth: int = 0) -> dict[str, Any]:
        """The schema with its `$ref` followed, a union with null as `nullable`, and one of constants as an enum."""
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
            is_enum = keyword != "allOf" and len(others) > 1 and all(map(_is_one_option, others))
            inner = _as_enum(others) if is_enum else others[0] if len(others) == 1 else None
            rest |= {"nullable": True} if len(others) < len(branches) else {}
        inner = inner if inner == {} else self.resolved(inner, depth + 1)
        extra = rest.get("additionalProperties", False)
        if rest.keys() - _KNOWN or (rest.keys() & inner.keys()) - _UNSAID or extra not in (True, False):
            raise _NotPlainError
        return {**inner, **rest}

    def value(self, schema: Mapping[str, Any], depth: int) -> tuple[str, list[str]]:
        """What a value that has no key is, apart from null. If lines of keys follow, the phrase leads up to them."""
        kinds, limits = _kinds(schema), ", ".join(_limits(schema))
        aside = f" ({limits})" if limits else ""
        if kinds == ["object"] and (lines := self.keys(schema, 0)):
            return "a JSON object that has these keys:", lines
        if options := [_dump(each) for each in _options(schema) if each is not None]:
            noun = "strings, in its double quotes" if kinds == ["string"] else "values"
            if meanings := _meanings(schema):
                return f"one of these JSON {noun}:", [f"- {each}" for each in meanings]
            return f"one of these JSON {noun}: {', '.join(options)}", []
        if kinds == ["array"] and depth < _MOST_DEPTH:
            array = f"a JSON array in square brackets{aside}"
            if schema.get("items", True) in (True, {}):
                return array, []
            item = self.resolved(schema["items"])
            phrase, lines = self.value(item, depth + 1)
            described = f" ({_one_line(item['description'])})" if item.get("description") else ""
            return f"{array}. Each item{described} is {'null or ' if _is_nullable(item) else ''}{phrase}", lines
        if kinds and all(each in _SCALARS for each in kinds):
            return ", or ".join(_SCALARS[each] for each in kinds) + aside, []
        raise _NotPlainError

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
            lines += [f"{'  ' * (depth + 1)}- the value {each}" for each in _meanings(inner)]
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
        yield from _limits(schema)


def _is_one_option(schema: Any) -> bool:
    return (
        isinstance(schema, Mapping) and "const" in schema and schema.keys() <= {"const", "type", "title", "description"}
    )


def _as_enum(branches: list[Mapping[str, Any]]) -> dict[str, Any]:
    """A union of constants, which is how JSON Schema gives each option a description."""
    options = [each["const"] for each in branches]
    meanings = [_one_line(each.get("description") or each.get("title") or "") for each in branches]
    lines = [
        f"{_dump(option)}: {meaning}" if meaning else _dump(option)
        for option, meaning in zip(options, meanings, strict=True)
    ]
    return {"enum": options, _MEANINGS: tuple(lines)} if any(meanings) else {"enum": options}


def _meanings(schema: Mapping[str, Any]) -> tuple[str, ...]:
    """A user's schema may have any keyword, but never a tuple."""
    found = schema.get(_MEANINGS)
    return found if isinstance(found, tuple) else ()


def _limits(schema: Mapping[str, Any]) -> Iterator[str]:
    if MAX_DIGITS in schema:
        yield f"at most {schema[MAX_DIGITS]} digits"
    for keyword in (*_SAID, *_SAID_TOO):
        if (value := schema.get(keyword)) is not None:
            yield f"{keyword} {value if keyword in ('format', 'pattern') else _dump(value)}"


def _options(schema: Mapping[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _declared_types(schema: Mapping[str, Any]) -> list[str]:
    declared = schema.get("type", "object" if "properties" in schema else "array" if "items" in schema else [])
    return [declared] if isinstance(declared, str) else list(declared)


def _kinds(schema: Mapping[str, Any]) -> list[str]:
    """The types that a value may have, apart from null."""
    options = [each for each in _options(schema) if each is not None]
    if options and all(isinstance(each, str) for each in options):
        return ["string"]
    return [each for each in _declared_types(schema) if each != "null"]


def _is_nullable(schema: Mapping[str, Any]) -> bool:
    options = _options(schema)
    return bool(schema.get("nullable")) or (None in options if options else "null" in _declared_types(schema))


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _one_line(text: object) -> str:
    return " ".join(str(text).split())

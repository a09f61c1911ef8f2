"""The keywords that constrain a value, and the form that each one's own value must have."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
#: The type that a name stands for, also where it is Python's.
TYPE_NAMES = {name: name for name in TYPES} | {
    "dict": "object",
    "list": "array",
    "str": "string",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
}
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def _is_number(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value.is_finite())


def is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_types(value: Any) -> bool:
    return all(name in TYPES for name in (value if isinstance(value, list) else [value]))


class Form(NamedTuple):
    fits: Callable[[Any], bool]
    wording: str


_COUNT = Form(lambda value: _is_number(value) and value >= 0 and value == int(value), "a whole number, 0 or more")
_NUMBER = Form(_is_number, "a finite number")
_EXCLUSIVE = Form(lambda value: isinstance(value, bool) or _is_number(value), "a finite number")
_FLAG = Form(lambda value: isinstance(value, bool), "true or false")
_TEXT = Form(lambda value: isinstance(value, str), "text")
_MAP = Form(lambda value: isinstance(value, dict), "an object")
_LIST = Form(lambda value: isinstance(value, list), "a list")
_ANYTHING = Form(lambda value: True, "")

ONE_SCHEMA = {"not", "if", "then", "else", "items", "additionalItems", "unevaluatedItems", "contains"}
ONE_SCHEMA |= {"additionalProperties", "unevaluatedProperties", "propertyNames"}
SCHEMA_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems"}
SCHEMA_MAPS = {"properties", "patternProperties", "dependencies", "dependentSchemas", "dependentRequired"}

FORMS: dict[str, Form] = {
    "type": Form(_is_types, f"one of {', '.join(TYPES)}, or a list of them"),
    "required": Form(is_names, "a list of property names, beside `properties`"),
    "multipleOf": Form(lambda value: _is_number(value) and value > 0, "a number above 0"),
    **{f"{end}{noun}": _COUNT for end in ("min", "max") for noun in ("Length", "Items", "Properties", "Contains")},
    **dict.fromkeys(("minimum", "maximum"), _NUMBER),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), _EXCLUSIVE),
    **dict.fromkeys(("pattern", "format"), _TEXT),
    **dict.fromkeys(("enum", *SCHEMA_LISTS), _LIST),
    **dict.fromkeys(SCHEMA_MAPS, _MAP),
    **dict.fromkeys(("const", "discriminator", "nullable", *ONE_SCHEMA, *REFERENCES), _ANYTHING),
    "uniqueItems": _FLAG,
}

#: The keyword that was probably meant, by lower-case name: for `min_length`, say, or draft 3's `divisibleBy`.
_MEANT = {keyword.lower(): keyword for keyword in FORMS} | {
    "divisibleby": "multipleOf",
    "extends": "allOf",
    "disallow": "not",
}


def meant_keyword(word: str) -> str | None:
    return _MEANT.get(word.lower().replace("_", ""))

"""Extends `jsonschema` with ECMA-262 patterns, exact decimals, our formats, and errors that point at one value."""

import math
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from grammars.automata.pattern import pattern_of
from grammars.automata.syntax import PatternError, parse
from grammars.schema.drafts import DEPENDENCIES, Link, Node, Schema, in_place
from grammars.schema.formats import FORMAT_HINTS, REGEX_FORMAT, format_pattern
from grammars.schema.spans import JsonArray, JsonObject

Errors = Iterator[ValidationError]

#: At the end of an error's path, this marks a fault in the last key itself, and not in its value.
KEY: Any = None
_FARTHEST_EXPONENT = 5000


def _place_of(value: Any, path: Iterable[str | int | None]) -> tuple[float, int]:
    """Sorts errors by where the faulty text ends, so a value comes after everything inside it."""
    start, end = 0, math.inf
    for step in path:
        if step is KEY:
            return start, 0
        (start, end), value = value.spans[step], value[step]
    return end, -start


def earliest(value: Any, errors: Iterable[ValidationError]) -> ValidationError | None:
    return min(errors, key=lambda error: _place_of(value, error.path), default=None)


def _reference(validator: Any, link: Link, value: Any, node: Node) -> Errors:
    # Memoised, or a recursive union would validate a value once for each path to it.
    verdicts = value.verdicts if isinstance(value, JsonArray | JsonObject) else {}
    if link not in verdicts:
        verdicts[link] = earliest(value, validator.descend(value, link.schema))
    if error := verdicts[link]:
        yield ValidationError(error.message, validator=error.validator, path=error.path)


def _branches(validator: Any, branches: list[Schema], value: Any, *, exactly_one: bool) -> Errors:
    errors, passed = [], 0
    for branch in branches:
        if error := earliest(value, validator.descend(value, branch)):
            errors.append(error)
        elif not exactly_one:
            return
        else:
            passed += 1
    if passed > 1:
        yield ValidationError(f"the value fits {passed} of the alternatives, and may fit only one")
    elif not passed:
        # The branch that fails latest in the text is the one that the answer was following.
        inner = [error for error in errors if error.validator != "type" or error.path]
        last = max(inner, key=lambda error: _place_of(value, error.path), default=None)
        yield last or ValidationError("the value fits none of the alternatives")


def _multiple_of(validator: Any, unit: int | Decimal, value: Any, node: Node) -> Errors:
    if validator.is_type(value, "number") and value:
        too_far = abs(Decimal(value).adjusted()) > _FARTHEST_EXPONENT
        if too_far or Fraction(value) % Fraction(unit):
            yield ValidationError(f"{value} is not a multiple of {unit}")


def _pattern(validator: Any, source: str, value: Any, node: Node) -> Errors:
    if isinstance(value, str) and not pattern_of(source).matches(value):
        yield ValidationError(f"{value!r} does not match {source}")


def _is_regex(text: str) -> bool:
    try:
        parse(text)
    except PatternError:
        return False
    return True


def _format(validator: Any, name: str, value: Any, node: Node) -> Errors:
    if isinstance(value, str) and not (_is_regex if name == REGEX_FORMAT else format_pattern(name).matches)(value):
        yield ValidationError(f"{value!r} is not a {name} ({FORMAT_HINTS[name]})")


def _comparable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _comparable(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return (bool, value) if isinstance(value, bool) else value


def _unique_items(validator: Any, unique: bool, value: Any, node: Node) -> Errors:
    first: dict[Hashable, int] = {}
    for index, item in enumerate(value if unique and isinstance(value, list) else ()):
        if (earlier := first.setdefault(_comparable(item), index)) != index:
            yield ValidationError(f"item {index} repeats item {earlier}", path=[index])
            return


def _members(validator: Any, schema: Schema, value: Any, keys: Iterable[str | int]) -> Errors:
    for key in keys:
        if schema is not False:
            yield from validator.descend(value[key], schema, path=key)
        elif isinstance(key, str):
            yield ValidationError(f"the key {key!r} is not allowed", path=[key, KEY])
        else:
            yield ValidationError(f"there may be no item {key}")


def _matching(source: str, value: Any) -> list[str]:
    return [key for key in value if pattern_of(source).matches(key)] if isinstance(value, dict) else []


def _listed(node: Node, value: dict[str, Any]) -> set[str]:
    matched = {key for source in node.get("patternProperties", ()) for key in _matching(source, value)}
    return matched | node.get("properties", {}).keys()  # type: ignore[no-any-return]


def _pattern_properties(validator: Any, patterns: dict[str, Schema], value: Any, node: Node) -> Errors:
    for source, schema in patterns.items():
        yield from _members(validator, schema, value, _matching(source, value))


def _additional_properties(validator: Any, schema: Schema, value: Any, node: Node) -> Errors:
    if isinstance(value, dict):
        listed = _listed(node, value)
        yield from _members(validator, schema, value, [key for key in value if key not in listed])


def _property_names(validator: Any, schema: Schema, value: Any, node: Node) -> Errors:
    for key in value if isinstance(value, dict) else ():
        for error in validator.descend(key, schema):
            yield ValidationError(f"as a key, {error.message}", path=[key, KEY])


def _evaluated(validator: Any, node: Schema, value: Any, keyword: str, *, outermost: bool = False) -> set[Any]:
    """The keys or indices that are evaluated by `node`, or by those of its subschemas that the value satisfies."""
    if isinstance(node, bool):
        return set()
    members = set(value) if isinstance(value, dict) else set(range(len(value)))
    if ("additionalProperties" if isinstance(value, dict) else "items") in node or (keyword in node and not outermost):
        return members

    def meets(schema: Schema, member: Any) -> bool:
        return next(validator.descend(member, schema), None) is None

    found: set[Any] = _listed(node, value) if isinstance(value, dict) else set(range(len(node.get("prefixItems", ()))))
    if isinstance(value, list) and "contains" in node:
        found |= {index for index in members if meets(node["contains"], value[index])}
    applied = [each for via, each in in_place(node) if via in ("allOf", "anyOf", "oneOf", "if") and meets(each, value)]
    if "if" in node:
        applied.append(node.get("then" if meets(node["if"], value) else "else", True))
    if "$ref" in node:
        applied.append(node["$ref"].schema)
    if isinstance(value, dict):
        applied += [each for via in DEPENDENCIES for name, each in node.get(via, {}).items() if name in value]
    return found.union(*(_evaluated(validator, each, value, keyword) for each in applied))


def _unevaluated(keyword: str, kind: type) -> Any:
    def check(validator: Any, schema: Schema, value: Any, node: Node) -> Errors:
        if isinstance(value, kind):
            seen = _evaluated(validator, node, value, keyword, outermost=True)
            members = value if isinstance(value, dict) else range(len(value))  # type: ignore[arg-type]
            yield from _members(validator, schema, value, [key for key in members if key not in seen])

    return check


def _is_integer(checker: object, value: Any) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())


Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "$ref": _reference,
        "anyOf": lambda validator, branches, value, node: _branches(validator, branches, value, exactly_one=False),
        "oneOf": lambda validator, branches, value, node: _branches(validator, branches, value, exactly_one=True),
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "format": _format,
        "uniqueItems": _unique_items,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "propertyNames": _property_names,
        "unevaluatedProperties": _unevaluated("unevaluatedProperties", dict),
        "unevaluatedItems": _unevaluated("unevaluatedItems", list),
        **dict.fromkeys(DEPENDENCIES, Draft202012Validator.VALIDATORS["dependentSchemas"]),
    },
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", _is_integer),
)

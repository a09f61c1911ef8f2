"""Finds the values of an answer that its schema marks as a `Decimal`."""

from collections.abc import Callable, Iterable
from typing import Any

from grammars.decimal_fields import DECIMAL
from grammars.schema.references import linked, target_of
from thinkstrict.extraction import exact

_UNIONS = ("anyOf", "oneOf", "allOf")


class DecimalValues:
    def __init__(self, schema: Any) -> None:
        self._schema = linked(schema)

    def changed(self, value: Any, change: Callable[[Any], Any]) -> Any:
        """`value` with `change` applied to each scalar that only a `Decimal` can take."""
        return _at_decimals(value, [self._schema], change)


def _at_decimals(value: Any, schemas: Iterable[Any], change: Callable[[Any], Any]) -> Any:
    """`schemas` are the alternatives for `value`."""
    branches = _branches(schemas)
    if isinstance(value, dict):
        objects = [each for each in branches if _may_be(value, each)]
        return {
            key: _at_decimals(member, [_member(each, key) for each in objects], change) for key, member in value.items()
        }
    if isinstance(value, list):
        arrays = [each for each in branches if each.get("type") == "array"]
        return [_at_decimals(item, [_item(each, at) for each in arrays], change) for at, item in enumerate(value)]
    takers = [each for each in branches if _takes_digits(each)]
    return change(value) if takers and all(DECIMAL in each for each in takers) else value


def _branches(schemas: Iterable[Any]) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    queue = list(schemas)
    for schema in queue:
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            queue += [] if DECIMAL in schema else [each for keyword in _UNIONS for each in schema.get(keyword, ())]
            queue.append(target_of(schema))
    return list(found.values())


def _may_be(value: dict[str, Any], schema: dict[str, Any]) -> bool:
    """Tells the classes of a union apart, by their required keys and their tags."""
    properties = schema.get("properties", {})
    tags = {key: each["const"] for key, each in properties.items() if isinstance(each, dict) and "const" in each}
    return (
        schema.get("type") == "object"
        and value.keys() >= set(schema.get("required", ()))
        and all(exact.dumps(value.get(key, tag)) == exact.dumps(tag) for key, tag in tags.items())
    )


def _member(schema: dict[str, Any], key: str) -> Any:
    others = next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))
    return schema.get("properties", {}).get(key, others)


def _item(schema: dict[str, Any], index: int) -> Any:
    prefix = schema.get("prefixItems", ())
    return prefix[index] if index < len(prefix) else schema.get("items")


def _takes_digits(schema: dict[str, Any]) -> bool:
    """Whether a number with a fraction fits, either bare or in quotes."""
    is_free_text = schema.get("type") == "string" and not schema.keys() & {"enum", "const", "format"}
    return schema.get("type") == "number" or is_free_text

"""The single values inside a cell, and which of them is which after a list was changed."""

from decimal import Decimal
from typing import Any

from grammars.cursor import below
from thinkstrict.extraction.exact import Number
from thinkstrict.extraction.pairing import paired, shared


def leaves(value: Any, pointer: str = "") -> dict[str, Any]:
    """By their pointers from the cell."""
    if not isinstance(value, dict | list):
        return {pointer: value}
    steps = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for step, each in steps for inner, leaf in leaves(each, below(pointer, step)).items()}


def origins(old: Any, new: Any) -> dict[str, str]:
    """For each value of the new cell, its pointer in the old one. Those of an item that was added have none."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return {inner: inner for inner in leaves(new)}
    before, after = list(map(leaves, old)), list(map(leaves, new))
    pairs = paired(after, before, shared).items()
    return {f"/{one}{inner}": f"/{other}{inner}" for one, other in pairs for inner in after[one] | before[other]}


def is_same(one: Any, other: Any) -> bool:
    """19.9 is 19.90, and a key that is left out is null."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(is_same(one.get(key), other.get(key)) for key in one.keys() | other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, Number) and isinstance(other, Number):
        return Decimal(one) == Decimal(other)
    return type(one) is type(other) and one == other

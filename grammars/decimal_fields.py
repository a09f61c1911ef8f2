"""The schema of a pydantic `Decimal` as a JSON number. Pydantic's own also admits a string, such as "13.80 EUR"."""

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

#: Annotations: that the number is read as a `Decimal`, and the limit that the `anyOf` beside it spells out.
DECIMAL, MAX_DIGITS = "x-decimal", "x-max-digits"
#: How pydantic 2.12 and 2.13 begin the string's pattern. Other releases give none, just as for `float | str`.
_PATTERN_START = r"^(?!^[-+.]*$)[+-]?0*"
_MOST_PLACES = 20  # a grammar admits no more


def decimal_schema(number: dict[str, Any], max_digits: int | None, places: int | None) -> dict[str, Any]:
    """`number` is the schema of a number with the field's range."""
    schema = number | {DECIMAL: True}
    if places is not None:
        places = places if max_digits is None else min(places, max_digits)
        return schema | _limits(number, None if max_digits is None else max_digits - places, places)
    if max_digits is not None:
        splits = [_limits({}, max_digits - each, each) for each in range(min(max_digits, _MOST_PLACES) + 1)]
        return schema | {MAX_DIGITS: max_digits, "anyOf": splits}
    return schema


def _limits(number: dict[str, Any], whole_digits: int | None, places: int) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    if whole_digits is not None:
        limit = 10**whole_digits
        if number.get("minimum", -limit) <= -limit:
            limits["exclusiveMinimum"] = max(-limit, number.get("exclusiveMinimum", -limit))
        if number.get("maximum", limit) >= limit:
            limits["exclusiveMaximum"] = min(limit, number.get("exclusiveMaximum", limit))
    if places <= _MOST_PLACES:
        own = Fraction(Decimal(str(number.get("multipleOf", f"1e-{places}"))))
        limits["multipleOf"] = own.numerator / math.gcd(own.denominator, 10**places)
    return limits


def without_decimal_string(schema: dict[str, Any]) -> dict[str, Any]:
    """If this is pydantic's union for a `Decimal`, and can be told from other unions, its number alone."""
    match schema.get("anyOf"):
        case [{"type": "number"} as number, {"type": "string", "pattern": str(pattern)}, *others]:
            if not (pattern.startswith(_PATTERN_START) and _has_only_limits(number)):
                return schema
            digits = re.search(r"\{1,(\d{1,2})\}0\*\$\)", pattern)  # which counts the point too
            places = re.search(r"\\d\{0,(\d{1,2})\}0\*\$", pattern)
            held = decimal_schema(number, int(digits[1]) - 1 if digits else None, int(places[1]) if places else None)
            rest = {key: value for key, value in schema.items() if key != "anyOf"}
            return rest | ({"anyOf": [held, *others]} if others else held)
    return schema


def _has_only_limits(number: dict[str, Any]) -> bool:
    limits = (value for keyword, value in number.items() if keyword != "type")
    return all(type(each) in (int, float) and abs(each) <= sys.float_info.max for each in limits)
